"""Single linkage over a graph, with ties broken as hdbscan and FLASC break them."""

import numpy as np

from branchlab._utils.numba import compile_kernel
from branchlab.hierarchy.tree import Tree, build_binary_tree


def build_single_linkage(spanning_edges: np.ndarray, weights: np.ndarray, *, stable: bool = False) -> Tree:
    """Merge along the edges of a spanning tree in order of increasing weight.

    Ties are frequent and affect the labels. By default they are broken by the unstable sort that the
    libraries use, which depends on the processor. ``stable`` breaks them by edge order.
    """
    order = np.argsort(weights, stable=stable)
    children = spanning_edges[order].astype(np.int64, order="C", copy=False)
    _replace_points_with_nodes(children, np.arange(2 * len(children) + 1))
    return build_binary_tree(children, weights[order])


def build_level_set_tree(edges: np.ndarray, levels: np.ndarray, *, stable: bool = False) -> Tree:
    """Build the merge tree of a connected graph whose vertices are added in order of increasing level."""
    # One type of array for all callers, because each further type is another compilation.
    keys = _find_spanning_edge_keys(np.ascontiguousarray(edges, np.int32), levels, np.arange(len(levels)))
    spanning = np.column_stack(np.divmod(np.sort(keys), len(levels)))
    return build_single_linkage(
        spanning, np.maximum(levels[spanning[:, 0]], levels[spanning[:, 1]]), stable=stable
    )


@compile_kernel
def _find_representative(representatives: np.ndarray, member: int | np.integer) -> int:
    while representatives[member] != member:
        representatives[member] = representatives[representatives[member]]
        member = representatives[member]
    return int(member)


@compile_kernel
def _replace_points_with_nodes(edges: np.ndarray, representatives: np.ndarray) -> None:
    """Replace each edge's endpoints with the two nodes that it merges. ``representatives`` starts as a range."""
    for merge in range(len(edges)):
        for side in range(2):
            child = _find_representative(representatives, edges[merge, side])
            edges[merge, side] = child
            representatives[child] = len(edges) + 1 + merge


@compile_kernel
def _find_spanning_edge_keys(
    edges: np.ndarray, levels: np.ndarray, representatives: np.ndarray
) -> np.ndarray:
    """Find the minimum spanning tree by Boruvka's algorithm, as edge keys ``low * n + high``.

    An edge's weight is the higher level of its endpoints. The lower key wins a tie, which gives the tree of
    SciPy's stable Kruskal without sorting the edges. Duplicate edges and self-loops are allowed.
    ``representatives`` is the union-find array, in which each point initially represents itself.
    """
    n = len(levels)
    best_weight = np.empty(n)
    best_key = np.empty(n, np.int64)
    keys = np.empty(n - 1, np.int64)
    edge_count, previous_count = 0, -1
    while previous_count < edge_count < n - 1:
        previous_count = edge_count
        for point in range(n):
            representatives[point] = _find_representative(representatives, point)
            best_weight[point] = np.inf
            best_key[point] = n * n
        for edge in range(len(edges)):
            a, b = edges[edge, 0], edges[edge, 1]
            if representatives[a] != representatives[b]:
                weight = max(levels[a], levels[b])
                key = min(a, b) * n + max(a, b)
                for component in (representatives[a], representatives[b]):
                    if (weight < best_weight[component]) | (
                        (weight == best_weight[component]) & (key < best_key[component])
                    ):
                        best_weight[component] = weight
                        best_key[component] = key
        for key in best_key:
            if key < n * n:
                low, high = (
                    _find_representative(representatives, key // n),
                    _find_representative(representatives, key % n),
                )
                if low != high:
                    representatives[low] = high
                    keys[edge_count] = key
                    edge_count += 1
    return keys[:edge_count]
