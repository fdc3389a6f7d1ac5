"""The graph of all pairs within a radius, traversed through a k-d tree instead of stored edges.

Its memory is linear in the number of points, and its results equal those on ``build_radius_graph``.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.neighbors import KDTree

from branchlab._utils.numba import compile_kernel

LEAF_SIZE = 12
MAX_DEPTH = 64  # of the balanced k-d tree, and thus of a traversal's stack


class ImplicitGraph(NamedTuple):
    """A k-d tree in heap order: node ``i`` has the children ``2i + 1`` and ``2i + 2``, or none.

    Node ``i`` holds ``points[starts[i]:stops[i]]``, in the box from ``lows[i]`` to ``highs[i]``.
    ``points`` is permuted, and ``indices`` holds the original index at each position.
    """

    points: np.ndarray
    indices: np.ndarray
    starts: np.ndarray
    stops: np.ndarray
    lows: np.ndarray
    highs: np.ndarray
    radius: float


def build_implicit_graph(points: np.ndarray, radius: float) -> ImplicitGraph:
    """Index the graph that connects all points within ``radius`` of each other."""
    _, indices, nodes, (lows, highs) = KDTree(points, LEAF_SIZE).get_arrays()
    return ImplicitGraph(
        points[indices], indices, nodes["idx_start"].copy(), nodes["idx_end"].copy(), lows, highs, radius
    )


def find_spanning_edges(graph: ImplicitGraph, levels: np.ndarray) -> np.ndarray:
    """Return the edges that ``build_level_set_tree`` would select from the whole graph, some of them twice."""
    n, levels = len(levels), levels[graph.indices]
    search_order, components, keys = np.argsort(levels), np.arange(n), np.empty(0, np.int64)
    while components.max() > 0:  # Boruvka's algorithm
        new_keys = _find_lightest_edge_keys(graph, levels, search_order, components)
        if not len(new_keys):
            break
        keys = np.append(keys, new_keys)  # two components may select the same edge
        forest = coo_array((np.ones(len(keys), bool), np.divmod(keys, n)), shape=(n, n))
        components = connected_components(forest, directed=False)[1][graph.indices].astype(np.int64)
    return np.column_stack(np.divmod(keys, n)).astype(np.int32)


def find_nearest_sources(graph: ImplicitGraph, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return what ``graphs.find_nearest_sources`` does. Equal rows of ``sources`` share one search."""
    unique_sources, row_indices = np.unique(sources, axis=0, return_inverse=True)
    positions = np.argsort(graph.indices)
    searches = [_search_breadth_first(graph, np.where(row < 0, -1, positions[row])) for row in unique_sources]
    nearest, hops = (
        np.array(arrays)[np.ix_(row_indices.ravel(), positions)] for arrays in zip(*searches, strict=True)
    )
    return nearest, hops


@compile_kernel
def _is_edge(points: np.ndarray, a: int, b: int, radius: float) -> bool:
    squared_distance = 0.0
    for column in range(points.shape[1]):
        squared_distance += (points[a, column] - points[b, column]) ** 2
    return np.sqrt(squared_distance) <= radius


@compile_kernel
def _intersects_box(
    points: np.ndarray, point: int, lows: np.ndarray, highs: np.ndarray, node: int, radius: float
) -> bool:
    """Rounding is monotonic, so this is true whenever ``_is_edge`` is for any point of ``node``."""
    squared_distance = 0.0
    for column in range(points.shape[1]):
        value = points[point, column]
        squared_distance += max(lows[node, column] - value, value - highs[node, column], 0.0) ** 2
    return np.sqrt(squared_distance) <= radius


@compile_kernel
def _find_lightest_edge_keys(
    graph: ImplicitGraph, levels: np.ndarray, search_order: np.ndarray, components: np.ndarray
) -> np.ndarray:
    """Return the key ``low * n + high`` of the edge that leaves each component with the least (weight, key).

    A node's minimum level and minimum index bound both from below, which prunes most of each search.
    """
    points, indices, starts, stops, lows, highs, radius = graph
    n, node_count = len(points), len(starts)
    min_levels, min_indices = np.full(node_count, np.inf), np.full(node_count, n)
    node_components = np.empty(node_count, np.int64)  # -1 if a node spans several components
    for node in range(node_count):
        node_components[node] = components[starts[node]]
        for point in range(starts[node], stops[node]):
            min_levels[node] = min(min_levels[node], levels[point])
            min_indices[node] = min(min_indices[node], indices[point])
            if components[point] != node_components[node]:
                node_components[node] = -1

    best_weights, best_keys = np.full(n, np.inf), np.full(n, n * n)
    stack = np.empty(MAX_DEPTH, np.int64)
    for point in search_order:
        component, level, index = components[point], levels[point], indices[point]
        best = (best_weights[component], best_keys[component])
        stack[0], stack_size = 0, 1
        while stack_size:
            stack_size -= 1
            node = stack[stack_size]
            if (
                node_components[node] == component
                or _get_edge_rank(level, index, min_levels[node], min_indices[node], n) >= best
                or not _intersects_box(points, point, lows, highs, node, radius)
            ):
                continue
            first, second = 2 * node + 1, 2 * node + 2
            if first < node_count:
                if _get_edge_rank(level, index, min_levels[second], min_indices[second], n) < _get_edge_rank(
                    level, index, min_levels[first], min_indices[first], n
                ):
                    first, second = second, first
                stack[stack_size], stack[stack_size + 1] = second, first
                stack_size += 2
                continue
            for other in range(starts[node], stops[node]):
                rank = _get_edge_rank(level, index, levels[other], indices[other], n)
                if components[other] != component and rank < best and _is_edge(points, point, other, radius):
                    best = rank
        best_weights[component], best_keys[component] = best
    return best_keys[best_keys < n * n]


@compile_kernel
def _get_edge_rank(
    level: float, index: int, other_level: float, other_index: int, n: int
) -> tuple[float, int]:
    """Return an edge's (weight, key). Neither decreases as ``other_level`` or ``other_index`` increases."""
    return max(level, other_level), min(index, other_index) * n + max(index, other_index)


@compile_kernel
def _search_breadth_first(graph: ImplicitGraph, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Search from the positions ``sources``. A node whose points have all been visited is skipped."""
    points, _, starts, stops, lows, highs, radius = graph
    n, node_count = len(points), len(starts)
    nearest, hops, queue = np.full(n, -1), np.zeros(n, np.int64), np.empty(n, np.int64)
    is_exhausted, stack = np.zeros(node_count, np.bool_), np.empty(MAX_DEPTH, np.int64)
    head = tail = 0
    for source_index, point in enumerate(sources):
        if point >= 0:
            nearest[point], queue[tail] = source_index, point
            tail += 1
    while head < tail < n:
        point = queue[head]
        head += 1
        stack[0], stack_size = 0, 1
        while stack_size:
            stack_size -= 1
            node = stack[stack_size]
            if is_exhausted[node] or not _intersects_box(points, point, lows, highs, node, radius):
                continue
            if 2 * node + 1 < node_count:
                stack[stack_size], stack[stack_size + 1] = 2 * node + 1, 2 * node + 2
                stack_size += 2
                continue
            is_exhausted[node] = True
            for other in range(starts[node], stops[node]):
                if nearest[other] >= 0:
                    continue
                if _is_edge(points, point, other, radius):
                    nearest[other], hops[other], queue[tail] = nearest[point], hops[point] + 1, other
                    tail += 1
                else:
                    is_exhausted[node] = False
            while node and is_exhausted[node]:
                node = (node - 1) // 2
                is_exhausted[node] = is_exhausted[2 * node + 1] and is_exhausted[2 * node + 2]
    return nearest, hops
