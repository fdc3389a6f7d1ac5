"""Measure how far a method's centroids move between repeats."""

import numpy as np
import pandas as pd

from branchlab.errors import InputError

POOL_COLUMNS = ["algorithm", "setting", "family", "seed", "branch_length", "noise_ratio"]
CENTROID_COLUMNS = ["centroids", "centroid_arms"]


def centroid_spread(results: pd.DataFrame) -> pd.DataFrame:
    """Compute the spread of every centroid in a study's results, or in any subset of their rows.

    Each centroid is matched to the nearest true centroid of its dataset. Over the repeats of one length,
    noise ratio, algorithm and setting, an arm's *root* is the mean of its matched centroids. A centroid's
    spread is its distance to that root, divided by the branch length.

    Parameters
    ----------
    results : pandas.DataFrame
        Rows from ``Study.run`` or ``load_results``.

    Returns
    -------
    pandas.DataFrame
        One row per centroid, with the columns of its fit, and ``arm``, ``centroid_0``, ``centroid_1``,
        ``root_0``, ``root_1`` and ``centroid_spread``. A fit without groups has no row. The spread is NaN
        if only one repeat has a centroid on that arm, and for a table, which has no branch length.

    Examples
    --------
    >>> import branchlab as bl
    >>> study = bl.Study(lengths=5, noise_ratios=0.2, repeats=2, algorithms=["Ward"])
    >>> len(bl.centroid_spread(study.run("study", n_jobs=1)))
    6
    """
    missing = [name for name in [*POOL_COLUMNS, "repeat", *CENTROID_COLUMNS] if name not in results]
    if missing:
        raise InputError(
            f"centroid_spread needs a study's results, but the column {missing[0]!r} is missing."
        )
    if results["family"].nunique() > 1:  # families may differ in their number of columns
        families = results.groupby("family", sort=False, observed=True)
        return pd.concat([centroid_spread(rows) for _, rows in families], ignore_index=True)
    fit_indices = np.repeat(np.arange(len(results)), results["centroid_arms"].map(len).to_numpy(int))
    spread = results.drop(columns=CENTROID_COLUMNS)
    # The categorical dtype avoids copying each fit's strings for each of its centroids.
    text_columns = spread.select_dtypes(["object", "string"]).columns
    spread = spread.astype(dict.fromkeys(text_columns, "category")).take(fit_indices).reset_index(drop=True)
    arms = np.concatenate([np.empty(0, np.int32), *results["centroid_arms"]])
    centroids = np.concatenate([np.empty(0), *results["centroids"]]).reshape(
        len(fit_indices), -1 if len(fit_indices) else 2
    )
    pools = results.groupby(POOL_COLUMNS, sort=False, observed=True).ngroup().to_numpy()[fit_indices]
    roots, distances = compute_root_distances(
        centroids, pools * (int(arms.max(initial=0)) + 1) + arms, spread["repeat"].to_numpy()
    )
    columns = {
        "arm": arms,
        **{f"centroid_{axis}": column for axis, column in enumerate(centroids.T)},
        **{f"root_{axis}": column for axis, column in enumerate(roots.T)},
        "centroid_spread": distances / spread["branch_length"].where(spread["branch_length"] > 0),
    }
    return pd.concat([spread.drop(columns=list(columns), errors="ignore"), pd.DataFrame(columns)], axis=1)


def compute_root_distances(
    centroids: np.ndarray, pools: np.ndarray, repeats: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean of each centroid's pool, and the distance to it, which is NaN if the pool has one repeat."""
    sizes = np.bincount(pools)
    roots = np.column_stack([np.bincount(pools, column)[pools] / sizes[pools] for column in centroids.T])
    reference_repeats = np.zeros(len(sizes), np.int64)
    reference_repeats[pools] = repeats
    has_multiple_repeats = np.bincount(pools, repeats != reference_repeats[pools]) > 0
    return roots, np.where(has_multiple_repeats[pools], np.linalg.norm(centroids - roots, axis=1), np.nan)
