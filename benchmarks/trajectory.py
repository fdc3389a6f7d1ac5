"""Trajectories beside SimplePPT and ElPiGraph: ``python benchmarks/trajectory.py DIRECTORY``.

DIRECTORY is as in ``public_datasets.py``. The peers need the extra ``benchmark``. SimplePPT runs as in scFates,
on Palantir's multiscale diffusion space. A peer's row lies at its nearest node, and its fate is the first tip
beyond that node. Times are the sums over the datasets, without resamples or compilation.
"""

import argparse
import sys
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from public_datasets import read_datasets
from scipy.sparse.csgraph import dijkstra
from scipy.spatial.distance import cdist
from scipy.stats import spearmanr
from timing import measure_command

import branchlab as bl

LARGE_SCRIPT = """
import branchlab as bl
X = bl.make_tree(points_per_arm=142_858, n_features=10, random_state=0)[0]
bl.BranchFinder().fit(X).infer_trajectory(0)
"""


class Ordering(NamedTuple):
    pseudotime: np.ndarray
    fates: np.ndarray
    tip_count: int


def run_finder(X: np.ndarray, root: int) -> Ordering:
    trajectory = bl.BranchFinder(n_resamples=0).fit(X).infer_trajectory(root)
    probabilities = trajectory.fate_probabilities.fillna(0).to_numpy()
    fates = np.where(probabilities.any(axis=1), probabilities.argmax(axis=1), -1)
    return Ordering(trajectory.pseudotime, fates, trajectory.n_tips)


def run_simpleppt(X: np.ndarray, root: int) -> Ordering:
    import palantir
    import simpleppt

    simpleppt.settings.verbosity = 0
    space = palantir.utils.determine_multiscale_space(
        palantir.utils.run_diffusion_maps(pd.DataFrame(X))
    ).to_numpy()
    tree = simpleppt.ppt(space, Nodes=min(200, len(X) // 2), lam=100, sigma=0.1, seed=0, progress=False)
    return order_rows(space, tree.F.T, tree.B > 0, root)


def run_elpigraph(X: np.ndarray, root: int) -> Ordering:
    from elpigraph import computeElasticPrincipalTree

    tree = computeElasticPrincipalTree(X, NumNodes=30)[0]
    nodes, adjacency = tree["NodePositions"], np.zeros((len(tree["NodePositions"]),) * 2, bool)
    adjacency[tuple(tree["Edges"][0].T)] = True
    return order_rows(X, nodes, adjacency | adjacency.T, root)


def order_rows(X: np.ndarray, nodes: np.ndarray, adjacency: np.ndarray, root: int) -> Ordering:
    nearest = cdist(X, nodes).argmin(axis=1)
    weights = adjacency * (cdist(nodes, nodes) + 1e-7)
    times, parents = dijkstra(weights, indices=nearest[root], return_predecessors=True)
    tips, fates = np.flatnonzero(adjacency.sum(axis=1) == 1), np.full(len(nodes), -1)
    for tip in tips[tips != nearest[root]]:
        node = tip
        while node >= 0 and fates[node] < 0:
            fates[node], node = tip, parents[node]
    return Ordering(times[nearest], fates[nearest], len(tips))


def score_ordering(ordering: Ordering, entry: Any, arrays: dict[str, np.ndarray]) -> dict[str, float]:
    """Score the tips, the fates of rows with a tip label other than the root's, and the order in time."""
    scores, labels = (
        {"right number of tips": ordering.tip_count == int(entry.tip_count)},
        arrays["references"][0],
    )
    is_scored = np.isin(labels, entry.tip_labels.split(";")) & (labels != labels[arrays["root"]])
    if entry.kind == "tree" and len(set(labels[is_scored])) > 1:
        codes = pd.factorize(labels[is_scored])[0]
        scores["ARI of fates"] = bl.adjusted_rand_index(codes, ordering.fates[is_scored])
    if "time" in arrays:
        is_known, times = np.isfinite(arrays["time"]), np.nan_to_num(ordering.pseudotime, nan=np.inf)
        scores["Spearman's rho with time"] = np.nan_to_num(
            spearmanr(times[is_known], arrays["time"][is_known])[0]
        )
    return scores


def main() -> None:
    methods = {"BranchFinder": run_finder, "SimplePPT": run_simpleppt, "ElPiGraph": run_elpigraph}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--methods", nargs="*", default=list(methods), choices=list(methods))
    options = parser.parse_args()
    datasets = [(entry, arrays) for entry, arrays in read_datasets(options.directory) if "root" in arrays]
    columns = {}
    for name in options.methods:
        tables = [(arrays["X"], int(arrays["root"])) for _, arrays in datasets]
        methods[name](*tables[0])
        start = perf_counter()
        orderings = [methods[name](*table) for table in tables]
        seconds = perf_counter() - start
        scores = [
            score_ordering(ordering, *dataset) for ordering, dataset in zip(orderings, datasets, strict=True)
        ]
        columns[name] = pd.DataFrame(scores).astype(float).mean().to_dict() | {"seconds": seconds}
    print(pd.DataFrame(columns).round(3).to_string())
    seconds, gigabytes = measure_command(sys.executable, "-c", LARGE_SCRIPT)
    print(
        f"A million rows in 10 columns, with resamples, in a new process: {seconds:.1f} s, {gigabytes:.2f} GB"
    )


if __name__ == "__main__":
    main()
