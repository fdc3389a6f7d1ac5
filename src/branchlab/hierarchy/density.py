"""Build the density tree that HDBSCAN* and FLASC share, from pyflasc's spanning tree."""

from typing import Any, NamedTuple

import numpy as np
from flasc._hdbscan import _hdbscan_space_tree_mst
from joblib import Parallel
from sklearn.neighbors import KDTree

from branchlab.hierarchy.linkage import build_single_linkage
from branchlab.hierarchy.tree import Tree

# The sizes at which a single-tree neighbour search was measured to be faster than the libraries' dual-tree one.
MIN_SINGLE_TREE_POINTS = 2000
MAX_SINGLE_TREE_FEATURES = 10


class DensityOptions(NamedTuple):
    """The parameters of a Euclidean density tree. All except ``min_samples`` mainly affect tie-breaking."""

    min_samples: int
    algorithm: str = "best"
    leaf_size: int = 40
    approx_min_span_tree: bool = True
    n_jobs: int = 1


class DensityHierarchy(NamedTuple):
    """Single linkage under mutual reachability, with the edges from which FLASC builds its branch graphs."""

    tree: Tree
    spanning_edges: np.ndarray
    spanning_weights: np.ndarray
    neighbors: np.ndarray


def build_density_hierarchy(X: np.ndarray, options: DensityOptions) -> DensityHierarchy:
    """Build the hierarchy of the validated points ``X``.

    The library's spanning tree is approximate and its ties depend on its search order, so no other
    algorithm reproduces its labels. The private function is called because the estimators would also cut
    the tree.
    """
    min_samples = min(options.min_samples, len(X) - 1)
    search_tree, n_jobs = KDTree(X, leaf_size=options.leaf_size, metric="euclidean"), options.n_jobs
    if (untied_neighbors := _find_untied_neighbors(search_tree, min_samples + 1)) is not None:
        search_tree, n_jobs = _PrecomputedSearch(X, leaf_size=options.leaf_size), 1
        search_tree.neighbors = untied_neighbors
    spanning, _, neighbors = _hdbscan_space_tree_mst(
        search_tree,
        min_samples=min_samples,
        metric="euclidean",
        algorithm=options.algorithm,
        leaf_size=options.leaf_size,
        approx_min_span_tree=options.approx_min_span_tree,
        thread_pool=Parallel(n_jobs=n_jobs, max_nbytes=None),
    )
    edges, weights = spanning[:, :2].astype(np.int64), spanning[:, 2].copy()
    return DensityHierarchy(build_single_linkage(edges, weights), edges, weights, neighbors)


class _PrecomputedSearch(KDTree):
    """A k-d tree that answers the library's one query, for the neighbours of all its points, with ``neighbors``."""

    neighbors: tuple[np.ndarray, np.ndarray]

    def query(self, *_: Any, **__: Any) -> tuple[np.ndarray, np.ndarray]:
        return self.neighbors


def _find_untied_neighbors(tree: KDTree, count: int) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the distances and indices of each point's ``count`` nearest points, or None to let the library search.

    The library's dual-tree search takes 50 times as long on 10 times the points. Any exact search can
    replace it, unless a tie makes the result depend on the search order.
    """
    points, order, _, _ = tree.get_arrays()
    if len(points) <= max(MIN_SINGLE_TREE_POINTS, count) or points.shape[1] > MAX_SINGLE_TREE_FEATURES:
        return None
    distances, indices = tree.query(points[order], count + 1)  # in tree order, for memory locality
    positions = np.argsort(order)
    return (distances[positions, :count], indices[positions, :count]) if np.diff(distances).all() else None
