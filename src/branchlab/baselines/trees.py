"""Build and score the trees of FLASC, HDBSCAN*, Ward linkage, average linkage and random merges."""

import json
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist

from branchlab._utils.sampling import sample_rows
from branchlab._utils.validation import check_known_names
from branchlab.baselines.planning import create_plan
from branchlab.baselines.presets import COMPARED_SETTINGS, PUBLISHED_ALGORITHMS
from branchlab.errors import InputError
from branchlab.hierarchy.cache import HierarchyCache
from branchlab.hierarchy.convert import as_tree
from branchlab.hierarchy.joined import join_trees
from branchlab.hierarchy.tree import Tree, merge_tied_nodes
from branchlab.metrics.ari import compute_row_aris
from branchlab.metrics.hierarchical import dasgupta_cost, dendrogram_purity, tree_sampling_divergence
from branchlab.metrics.neighbors import neighbor_graph
from branchlab.sweeps.options import SharedSetting, parse_shared_setting
from branchlab.sweeps.shared import CutBatch

# Ward and average linkage hold two copies of all pairwise distances: 200 MB at this size.
MAX_POINTS = 5000

TreeSettings = Mapping[str, Mapping[str, Any]]


class CutTree(NamedTuple):
    """A method's tree, and the flat labels that the method extracts from it."""

    tree: Tree
    labels: np.ndarray


def build_trees(
    X: np.ndarray, n_groups: int, settings: TreeSettings | None = None, random_state: Any = 0
) -> dict[str, CutTree]:
    """Build the five trees of the validated points ``X``.

    FLASC (with centres assigned) and HDBSCAN* select their own labels. The others are cut into
    ``n_groups``.
    """
    check_known_names(settings or {}, COMPARED_SETTINGS, "tree in settings")
    hierarchies, trees = HierarchyCache(X), {}
    for name in COMPARED_SETTINGS:
        setting = _parse_compared_setting(
            name, json.dumps(dict((settings or {}).get(name, {})), default=np.generic.item)
        )
        tree = hierarchies.get_density(setting.density).tree
        if setting.graph is not None:
            clusters = hierarchies.get_branches(setting.density, setting.cluster_cut, setting.graph)
            tree = join_trees(tree, [(cluster.rows, cluster.tree) for cluster in clusters])
        labels, _ = CutBatch([setting], assign_centers=True).run(hierarchies, search_job_count=1)
        trees[name] = CutTree(merge_tied_nodes(tree), labels[0])
    distances = pdist(X)
    for name, merges in (
        ("Ward", linkage(distances, "ward")),
        ("Average", linkage(distances, "average")),
        ("Random", _build_random_linkage(len(X), np.random.default_rng(random_state))),
    ):
        trees[name] = CutTree(as_tree(merges), fcluster(merges, n_groups, "maxclust") - 1)
    return trees


def compute_tree_scores(
    X: np.ndarray,
    classes: np.ndarray | None,
    n_neighbors: int,
    settings: TreeSettings | None,
    max_points: int,
    seed: int,
) -> list[dict]:
    """Return a row of scores for each tree of the validated points ``X``. See ``score_trees``."""
    rng = np.random.default_rng(seed)
    rows = sample_rows(X, max_points, seed) if len(X) > max_points else np.arange(len(X))
    rows = rows[np.lexsort(X[rows].T)]  # the libraries break ties by row order
    X, n = X[rows], len(rows)
    classes = None if classes is None else pd.factorize(classes[rows])[0]
    graph = sparse.triu(neighbor_graph(X, n_neighbors, mode="similarity"))
    weights, edges = graph.data, np.column_stack(graph.coords).astype(np.int64)
    trees = build_trees(X, 1 if classes is None else classes.max() + 1, settings, rng)
    scores = [
        {
            "tree": name,
            "n_points": n,
            "dasgupta": dasgupta_cost(tree, weights, edges, "similarity") / (n * weights.sum()),
            "divergence": tree_sampling_divergence(tree, weights, edges, normalized=True),
        }
        for name, (tree, _) in trees.items()
    ]
    if classes is not None:
        aris = compute_row_aris(classes, np.stack([labels for _, labels in trees.values()], dtype=np.int64))
        for row, (tree, _), ari in zip(scores, trees.values(), aris, strict=True):
            row.update(purity=dendrogram_purity(tree, classes) if classes.max() + 1 < n else np.nan, ari=ari)
    return scores


@lru_cache(maxsize=8)
def _parse_compared_setting(name: str, overrides: str) -> SharedSetting:
    """Validate the compared setting of ``name`` with ``overrides``, which are JSON so that calls can be cached."""
    setting = COMPARED_SETTINGS[name] | json.loads(overrides)
    estimator = create_plan(PUBLISHED_ALGORITHMS[name]).estimator
    check_known_names(setting, estimator.get_params(), f"{name} parameter")
    shared = parse_shared_setting(estimator, estimator.get_params() | setting)
    if shared is None:
        raise InputError(
            f"{name} with {overrides} requires a library fit. Fit it, and score the fitted model."
        )
    return shared


def _build_random_linkage(n: int, rng: np.random.Generator) -> np.ndarray:
    """Build a linkage matrix by repeatedly merging two uniformly random clusters."""
    clusters, sizes, merges = list(range(n)), [1] * n, []
    remaining_counts = np.arange(n, 1, -1)
    for step, (i, j) in enumerate(
        zip(rng.integers(remaining_counts).tolist(), rng.integers(remaining_counts - 1).tolist(), strict=True)
    ):
        clusters[i], clusters[-1] = clusters[-1], clusters[i]
        a, b = clusters.pop(), clusters[j]
        clusters[j] = n + step
        sizes.append(sizes[a] + sizes[b])
        merges.append((a, b, step + 1, sizes[-1]))
    return np.array(merges, float)
