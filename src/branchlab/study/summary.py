"""Aggregate and select the rows of a study's results."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from branchlab._utils.validation import check_known_names
from branchlab.baselines.presets import COMPARED_SETTINGS
from branchlab.metrics.spread import CENTROID_COLUMNS, POOL_COLUMNS, centroid_spread
from branchlab.study.store.schema import KEY_COLUMNS, NO_CONDITION

CONDITION_COLUMNS = ["branch_length", "noise_ratio"]
EXAMPLE_DATASET = {"branch_length": 18, "noise_ratio": 0.47, "repeat": 4}
CHUNK_FIT_COUNT = 50_000  # the approximate number of fits whose centroids are in memory at once
MIN_STANDARD_ERROR = 1e-12  # anything smaller is rounding error in the mean of equal scores
SCORE_RANGES = {"ari": (-0.5, 1), "lead": (-1.5, 1.5), "purity": (0, 1), "spread": (0, np.inf)}


def summarize(results: pd.DataFrame, by: str | Sequence[str] = ("algorithm", "setting")) -> pd.DataFrame:
    """Average a study's results, or any subset of their rows.

    Parameters
    ----------
    results : pandas.DataFrame
        Rows from ``Study.run`` or ``load_results``.
    by : str or sequence of str, default ("algorithm", "setting")
        The columns to group by.

    Returns
    -------
    pandas.DataFrame
        One row per group, with ``n_fits``, ``n_failed`` (a failed fit scores an ARI of 0), the Bayes
        ``ceiling``, the mean ``ari`` and ``spread`` with their 95% intervals (``ari_low``, ``ari_high``,
        ...), ``spread_median``, and ``spread_p95`` (the 95th percentile within each length and noise ratio,
        averaged). An undefined value, such as the spread of a single repeat or the interval of
        identical scores, is NaN.

    Examples
    --------
    >>> import branchlab as bl
    >>> study = bl.Study(lengths=5, noise_ratios=0.2, repeats=2, algorithms=["Ward"])
    >>> bl.summarize(study.run("study", n_jobs=1))["n_fits"].tolist()
    [2]
    """
    by = [by] if isinstance(by, str) else list(by)
    check_known_names(by, results.columns, "column")
    return compute_summary(results, by, weigh_families_equally=False)


def compute_summary(results: pd.DataFrame, by: list[str], *, weigh_families_equally: bool) -> pd.DataFrame:
    """Compute the table of ``summarize``. ``weigh_families_equally`` applies to ``ari`` and ``spread``."""
    groups = results.groupby(by, sort=False, dropna=False, observed=True)
    # A table's subsamples overlap, so in a mean over several families each table is one observation.
    is_pooled_table = (results["branch_length"] == NO_CONDITION) & (groups["family"].transform("nunique") > 1)
    observations = results[["family", *KEY_COLUMNS]].assign(repeat=results["repeat"].mask(is_pooled_table, 0))
    fits = results[[*POOL_COLUMNS, "repeat", *CENTROID_COLUMNS]].assign(
        group=groups.ngroup(),
        dataset=_get_group_indices(observations, ["family", *KEY_COLUMNS]),
        condition=_get_group_indices(results, ["family", *CONDITION_COLUMNS]),
        stratum=_get_group_indices(results, ["family"]) if weigh_families_equally else 0,
    )
    # A large study has millions of centroids, so they are processed in chunks that no pool spans.
    block_indices = fits.groupby(["family", "branch_length"], observed=True).ngroup()
    blocks_per_chunk = max(CHUNK_FIT_COUNT * block_indices.nunique() // max(len(fits), 1), 1)
    chunks = [chunk for _, chunk in fits.groupby(block_indices // blocks_per_chunk)] or [fits]
    spread = pd.concat(
        centroid_spread(chunk)[["group", "dataset", "condition", "stratum", "centroid_spread"]]
        for chunk in chunks
    )
    percentiles = spread.groupby(["group", "condition"])["centroid_spread"].quantile(0.95)
    table = groups.agg(
        n_fits=("ari", "size"), n_failed=("error", "count"), ceiling=("ceiling", "mean")
    ).reset_index()
    return table.assign(
        **compute_mean_interval(
            results["ari"].fillna(0), fits["group"], fits["dataset"], "ari", fits["stratum"]
        ),
        **compute_mean_interval(
            spread["centroid_spread"], spread["group"], spread["dataset"], "spread", spread["stratum"]
        ),
        spread_median=spread.groupby("group")["centroid_spread"].median(),
        spread_p95=percentiles.groupby("group").mean(),
    )


def compute_mean_interval(
    values: pd.Series, groups: pd.Series, datasets: pd.Series, name: str, strata: ArrayLike = 0
) -> dict[str, pd.Series]:
    """Return each group's mean and 95% t interval, as the columns ``name``, ``name_low`` and ``name_high``.

    Each of a group's ``strata`` has the same weight. The values of one dataset are not independent, so the
    standard error is clustered by dataset. With one stratum and one value per dataset, this is the ordinary t
    interval. It is clipped to the range of the score ``name``. If all datasets have the same mean, there is no
    estimate of the error, and the bounds are NaN.
    """
    keys = [groups.to_numpy(), np.broadcast_to(strata, len(values)), datasets.to_numpy()]
    per_dataset = values.groupby(keys).agg(["sum", "count"]).query("count > 0")
    per_dataset = per_dataset.div(per_dataset["count"].groupby(level=[0, 1]).transform("sum"), axis=0)
    totals, n = per_dataset.groupby(level=0).sum(), per_dataset.groupby(level=0).size()
    mean = totals["sum"] / totals["count"]
    squared_residuals = (
        ((per_dataset["sum"] - per_dataset["count"].mul(mean, level=0)) ** 2).groupby(level=0).sum()
    )
    half_width = stdtrit(n - 1, 0.975) * np.sqrt(squared_residuals * n / (n - 1)) / totals["count"]
    half_width = half_width.where(np.sqrt(squared_residuals) / totals["count"] > MIN_STANDARD_ERROR)
    low, high = ((mean + sign * half_width).clip(*SCORE_RANGES.get(name, ())) for sign in (-1, 1))
    return {name: mean, f"{name}_low": low, f"{name}_high": high}


def select_first_family(table: pd.DataFrame) -> pd.DataFrame:
    """Select the rows of the first family, which the study's figures show."""
    is_first = table["family"] == table["family"].iloc[0]
    return table if is_first.all() else table[is_first]


def select_compared_fits(results: pd.DataFrame) -> pd.DataFrame:
    """Select one setting per algorithm: the published one if the grid has it, or else the best by mean ARI."""
    selected = []
    for name, fits in results.groupby("algorithm", sort=False, observed=True):
        published = COMPARED_SETTINGS.get(name, {})
        matches = (fits.reindex(columns=list(published)) == pd.Series(published, dtype=object)).all(axis=1)
        candidates = fits[matches] if matches.any() else fits
        best = candidates["ari"].fillna(0).groupby(candidates["setting"], sort=False).mean().idxmax()
        selected.append(candidates[candidates["setting"] == best])
    return pd.concat(selected)


def select_example_rows(table: pd.DataFrame, columns: Sequence[str] = tuple(EXAMPLE_DATASET)) -> pd.DataFrame:
    """Select the rows of the published example dataset, or of the nearest dataset in ``table``."""
    for name in columns:
        table = table[table[name] == table[name].iloc[np.argmin(abs(table[name] - EXAMPLE_DATASET[name]))]]
    return table


def _get_group_indices(results: pd.DataFrame, columns: Sequence[str]) -> pd.Series:
    return results.groupby(list(columns), sort=False, observed=True).ngroup()


def select_evenly_spaced(values: list[float] | pd.Series, max_count: int) -> list[float]:
    """Select up to ``max_count`` unique values at evenly spaced ranks, including the minimum and maximum."""
    unique_values = np.unique(values)
    return unique_values[
        np.unique(np.linspace(0, len(unique_values) - 1, max_count).round().astype(int))
    ].tolist()


def compute_purity_by_condition(scores: pd.DataFrame) -> pd.DataFrame:
    """Return the mean purity of each tree (columns) at each length and noise ratio (rows)."""
    return scores.pivot_table("purity", CONDITION_COLUMNS, "tree")
