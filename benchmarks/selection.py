"""Compare rules that select a setting without labels: ``python benchmarks/selection.py [DIRECTORY]``.

The rows are mean ARIs on the study's stars with its FLASC grid, on Gaussian blobs with k-means, and on each
kind of dataset in DIRECTORY (see ``public_datasets.py``) with 14 HDBSCAN* settings.
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from flasc import FLASC
from hdbscan import HDBSCAN, validity_index
from public_datasets import list_datasets
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from tqdm import tqdm

import branchlab as bl
from branchlab.baselines.presets import PUBLISHED_ALGORITHMS
from branchlab.study.generation import generate_datasets
from branchlab.sweeps.grid import expand_grid

HDBSCAN_GRID = {
    "min_cluster_size": [5, 10, 15, 25, 50, 100, 200],
    "cluster_selection_method": ["eom", "leaf"],
}
MAX_DBCV_ROWS = 2000  # its time and memory are quadratic


def iterate_cases(directory: Path | None, star_repeats: int) -> Iterator[tuple]:
    """Yield a group name, an estimator, a grid, the points, and the reference labellings with -1 for unscored rows."""
    study, published = bl.Study(repeats=star_repeats), PUBLISHED_ALGORITHMS["FLASC"]
    for _, X, y in generate_datasets(study.families["star"], study.list_dataset_keys("star")):
        yield "stars, FLASC", FLASC(**published.fixed), published.grid, X, [y]
    for seed in range(30):
        X, y = make_blobs(300, 2 + 6 * (seed % 2), centers=2 + seed % 5, random_state=seed)
        yield "blobs, k-means", KMeans(random_state=0), {"n_clusters": range(2, 9)}, X, [y]
    for _, kind, X, references in list_datasets(directory) if directory else []:
        yield f"{kind}s, HDBSCAN\\*", HDBSCAN(min_samples=5), HDBSCAN_GRID, X, references


def compute_dbcv(X: np.ndarray, labels: np.ndarray) -> float:
    """Return hdbscan's DBCV on a sample, in which a group of under three rows counts as noise."""
    rows = np.random.default_rng(0).permutation(len(X))[:MAX_DBCV_ROWS]
    groups, indices, sizes = np.unique(labels[rows], return_inverse=True, return_counts=True)
    is_kept = (groups >= 0) & (sizes >= 3)
    if is_kept.sum() < 2:
        return -np.inf
    with warnings.catch_warnings(action="ignore"):
        score = validity_index(X[rows], np.where(is_kept, is_kept.cumsum() - 1, -1)[indices])
    return float(np.nan_to_num(score, nan=-1))


def score_rules(
    estimator, grid, X: np.ndarray, references: list[np.ndarray], with_dbcv: bool
) -> dict[str, float]:
    """Return the ARI of the setting that each rule selects, against its closest reference."""
    result = bl.sweep(estimator, grid, X, assign_centers=True, n_resamples=8, n_jobs=1)
    aris = np.array(
        [
            max(bl.adjusted_rand_index(y[y >= 0], labels[y >= 0]) for y in references)
            for labels in result.labels
        ]
    )
    stability = result.table["stability"].where(result.table["n_groups"] > 1, -1)
    scores = {
        "`best_index`": aris[result.best_index],
        "stability alone": aris[stability.argmax()],
        "average setting": aris.mean(),
        "best by labels": aris.max(),
    }
    if with_dbcv:
        partitions, indices = np.unique(result.labels, axis=0, return_index=True)
        scores["DBCV"] = aris[indices[np.argmax([compute_dbcv(X, labels) for labels in partitions])]]
    if with_dbcv and isinstance(estimator, HDBSCAN):
        models = [
            clone(estimator).set_params(gen_min_span_tree=True, **setting) for setting in expand_grid(grid)
        ]
        with warnings.catch_warnings(action="ignore"):
            validities = pd.Series([model.fit(X).relative_validity_ for model in models])
        scores["`relative_validity_`"] = aris[
            validities.where(result.table["n_groups"] > 1, -np.inf).argmax()
        ]
    return scores


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, nargs="?")
    parser.add_argument("--star-repeats", type=int, default=10)
    parser.add_argument("--no-dbcv", action="store_true", help="skip DBCV, which takes most of the time")
    arguments = parser.parse_args()
    cases = list(iterate_cases(arguments.directory, arguments.star_repeats))
    groups = pd.DataFrame(
        {"datasets": name} | score_rules(*case, not arguments.no_dbcv)
        for name, *case in tqdm(cases, disable=None)
    ).groupby("datasets", sort=False)
    means = groups.mean()
    print("| datasets | " + " | ".join(means) + " |\n" + "|---" * (means.shape[1] + 1) + "|")
    for name, row in means.iterrows():
        print(
            f"| {groups.size()[name]:,} {name} | "
            + " | ".join("" if np.isnan(value) else f"{value:.3f}" for value in row)
            + " |"
        )
