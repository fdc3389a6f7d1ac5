"""Score trajectories on public data: ``python benchmarks/trajectory.py DIRECTORY ...``.

Each DIRECTORY is as in ``public_datasets.py``, and ``docs/trajectories.md`` defines the scores. ``--method`` scores
a peer, which needs the extra ``benchmark``. SimplePPT runs as in scFates, on Palantir's multiscale diffusion space.
A peer's row lies at its nearest node, and its fate is the first tip beyond that node.
"""

import argparse
import warnings
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from public_datasets import read_datasets
from scipy.sparse.csgraph import dijkstra
from scipy.spatial.distance import cdist
from scipy.stats import spearmanr

import branchlab as bl
from branchlab.trajectory.inference import infer_trajectory

CONFIDENT_SUPPORT = 0.9


class Ordering(NamedTuple):
    pseudotime: np.ndarray
    fates: np.ndarray
    support: np.ndarray

    @property
    def likeliest(self) -> np.ndarray:
        return np.where(self.fates.max(axis=1) > 0, self.fates.argmax(axis=1), -1)


def run_branchlab(X: np.ndarray, root: int, **options: Any) -> Ordering:
    result = infer_trajectory(X, root, **options)
    return Ordering(
        result.pseudotime,
        result.fate_probabilities.fillna(0).to_numpy(),
        result.lineages["support"].to_numpy(),
    )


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
    ends = tips[tips != nearest[root]]
    return Ordering(times[nearest], 1.0 * (fates[nearest, None] == ends), np.full(len(ends), np.nan))


def correlate_times(first: np.ndarray, second: np.ndarray) -> float:
    """Return Spearman's rho. A row without a time in ``first`` ranks last, and one in ``second`` is left out."""
    is_known = ~np.isnan(second)
    return spearmanr(np.nan_to_num(first[is_known], nan=np.inf), second[is_known])[0]


def score_tips(
    ordering: Ordering, labels: np.ndarray, true_tips: list[str], true_count: int
) -> dict[str, float]:
    """Name each lineage by the last quarter of its rows, from 5 to 20 of them, and compare the names with the tips."""
    by_time, names = np.argsort(-ordering.pseudotime, kind="stable"), []
    for lineage in range(len(ordering.support)):
        rows = by_time[ordering.likeliest[by_time] == lineage]
        counts = Counter(sorted(labels[rows[: np.clip(len(rows) // 4, 5, 20)]]))
        names.append(max(counts, key=counts.__getitem__, default=""))

    def count_correct(selected_names: np.ndarray) -> int:
        # Several true lineages may share one label, such as the last day of a time course.
        counts = [np.count_nonzero(selected_names == tip) for tip in true_tips]
        return np.count_nonzero(counts) if len(counts) == true_count else min(sum(counts), true_count)

    confident = np.array(names)[ordering.support >= CONFIDENT_SUPPORT]
    return {
        "tip F1": 2 * count_correct(np.array(names)) / (true_count + len(names)),
        "confident precision": count_correct(confident) / len(confident) if len(confident) else np.nan,
        "confident recall": count_correct(confident) / true_count,
    }


def score_dataset(
    method: Callable[..., Ordering], entry: Any, arrays: dict[str, np.ndarray]
) -> dict[str, float]:
    X, root, labels = arrays["X"], int(arrays["root"]), arrays["references"][0]
    ordering, tip_labels, scores = method(X, root), entry.tip_labels.split(";"), {}
    true_tips = [label for label in tip_labels if label != labels[root]]
    if getattr(entry, "tip_confidence", "") != "low":
        scores |= score_tips(
            ordering, labels, true_tips, int(float(entry.tip_count)) - (labels[root] in tip_labels)
        )
    if entry.kind == "tree" and len(true_tips) > 1:
        is_scored = np.isin(labels, true_tips)
        codes = pd.factorize(labels[is_scored])[0]
        scores["fate ARI"] = bl.adjusted_rand_index(codes, ordering.likeliest[is_scored])
        if method is run_branchlab:
            centers = [np.median(X[labels == tip], axis=0) for tip in true_tips]
            distances = np.where(labels == np.array(true_tips)[:, None], cdist(centers, X), np.inf)
            guided = run_branchlab(
                X, root, tips=dict(zip(true_tips, distances.argmin(axis=1), strict=True)), n_resamples=0
            )
            scores["fate ARI, given tips"] = bl.adjusted_rand_index(codes, guided.likeliest[is_scored])
    if "time" in arrays:
        scores["rho with time"] = correlate_times(ordering.pseudotime, arrays["time"])
    is_kept = np.isin(
        np.arange(len(X)), [root, *np.random.default_rng(0).permutation(len(X))[: len(X) * 4 // 5]]
    )
    refit = method(X[is_kept, :20] if X.shape[1] == 30 else X[is_kept], int(is_kept[:root].sum()))
    scores["rho with a refit"] = correlate_times(
        refit.pseudotime, np.nan_to_num(ordering.pseudotime[is_kept], nan=np.inf)
    )
    return scores


def score_cycle(arrays: dict[str, np.ndarray]) -> dict[str, float]:
    phases = np.nan_to_num(np.exp(1j * infer_trajectory(arrays["X"], 0, cyclic=True, n_resamples=0).phase))
    return {
        "phase cosine": max(
            abs(np.mean(each * np.exp(1j * arrays["time"]))) for each in (phases, phases.conj())
        )
    }


def main() -> None:
    methods = {"branchlab": run_branchlab, "SimplePPT": run_simpleppt, "ElPiGraph": run_elpigraph}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", type=Path, nargs="+")
    parser.add_argument("--method", default="branchlab", choices=list(methods))
    options, records = parser.parse_args(), {}
    warnings.simplefilter("ignore", bl.errors.TrajectoryWarning)
    for entry, arrays in (each for directory in options.directories for each in read_datasets(directory)):
        if "root" in arrays:
            records[entry.name] = score_dataset(methods[options.method], entry, arrays)
        elif entry.kind == "cycle" and options.method == "branchlab":
            records[entry.name] = score_cycle(arrays)
    table = pd.DataFrame(records).T
    print(table.round(2).to_string(na_rep=""), table.agg(["mean", "count"]).T.round(3), sep="\n\n")


if __name__ == "__main__":
    main()
