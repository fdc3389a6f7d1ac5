"""Geodesic distances through a cluster, after cutting each loop of its neighbour graph where it is weakest."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra, minimum_spanning_tree

from branchlab._utils.numba import compile_kernel
from branchlab.finder.graph import TOUCHING_HEIGHT_RATIO, NeighborGraph
from branchlab.hierarchy.neighbors import find_neighbors

_MAX_LOOP_COUNT = 8
_CANDIDATE_COUNT = 16  # The widest cycles, which are checked for a hole.
_MAX_EDGE_RATIO = 1.6  # An edge is kept if it is within this multiple of the core radius at both of its ends.
_MIN_HOLE_RATIO = 2.0  # A hole's radius over the median core radius around it.


class Geodesics(NamedTuple):
    """The remaining edges, each point's distance from the centre, and the two points at each loop's cut."""

    edges: np.ndarray
    depths: np.ndarray
    cuts: list[np.ndarray]


def compute_geodesics(graph: NeighborGraph) -> Geodesics:
    """Measure distances from the middle of the longest path, through mutual neighbours.

    A cut is listed only if its two sides touch. Otherwise the cycle was an arm that passes near another.
    """
    edges, cuts = _select_edges(graph), []
    for loop_count in range(_MAX_LOOP_COUNT + 1):
        matrix = _build_matrix(graph, edges, graph.lengths)
        from_first, from_second = _measure_from_ends(graph, matrix)
        center = np.argmin(from_first**2 + from_second**2)
        depths, parents = dijkstra(matrix, indices=center, return_predecessors=True)
        cycle = _find_loop(graph, edges, depths, parents) if loop_count < _MAX_LOOP_COUNT else []
        if not cycle:
            break
        is_cut = _find_min_cut(graph, edges, matrix, cycle)
        if not is_cut.any():
            break
        saddle = edges[is_cut][graph.heights[edges[is_cut]].argmin()]
        if graph.heights[saddle] < TOUCHING_HEIGHT_RATIO * np.median(graph.core_radii[cycle]):
            cuts.append(graph.points[graph.get_ends(saddle)])
        edges = edges[~is_cut]
    return Geodesics(np.column_stack([graph.sources[edges], graph.targets[edges]]), depths, cuts)


def order_along_diameter(graph: NeighborGraph) -> np.ndarray:
    """Sort the points from one end of the graph's longest geodesic to the other."""
    matrix = _build_matrix(graph, np.arange(len(graph.sources)), graph.lengths)
    return np.argsort(np.subtract(*_measure_from_ends(graph, matrix)), kind="stable")


def find_spanning_edges(graph: NeighborGraph, weights: np.ndarray) -> np.ndarray:
    """Mark the edges of a minimum spanning tree, in both directions."""
    tree = minimum_spanning_tree(_build_matrix(graph, np.flatnonzero(graph.sources < graph.targets), weights))
    return (tree + tree.T)[graph.sources, graph.targets] > 0


def _measure_from_ends(graph: NeighborGraph, matrix: csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Return the distances from each of two points that are about the farthest apart."""
    from_first = dijkstra(matrix, indices=dijkstra(matrix, indices=graph.core_radii.argmin()).argmax())
    return from_first, dijkstra(matrix, indices=from_first.argmax())


def _select_edges(graph: NeighborGraph) -> np.ndarray:
    """List the edges between mutual neighbours, and those of a spanning tree, in both directions."""
    sources, targets = graph.sources, graph.targets
    is_kept = graph.lengths <= _MAX_EDGE_RATIO * np.minimum(
        graph.core_radii[sources], graph.core_radii[targets]
    )
    return np.flatnonzero(is_kept | find_spanning_edges(graph, graph.lengths))


def _build_matrix(graph: NeighborGraph, edges: np.ndarray, weights: np.ndarray) -> csr_array:
    count = len(graph.points)
    offsets = np.searchsorted(graph.sources[edges], np.arange(count + 1)).astype(np.int32)
    return csr_array((weights[edges] + 1e-30, graph.targets[edges].astype(np.int32), offsets), (count, count))


def _find_loop(graph: NeighborGraph, edges: np.ndarray, depths: np.ndarray, parents: np.ndarray) -> list[int]:
    """Return the vertices of a cycle around a hole, or none. Each edge closes a cycle with the geodesic tree."""
    sources, targets = graph.sources[edges], graph.targets[edges]
    edges = edges[(sources < targets) & (parents[sources] != targets) & (parents[targets] != sources)]
    if not len(edges):
        return []
    widths, pairs = _measure_cycles(graph.points, graph.sources[edges], graph.targets[edges], depths, parents)
    widest = np.argsort(-widths, kind="stable")[:_CANDIDATE_COUNT]
    hole_radii = find_neighbors(graph.points[pairs[widest]].mean(axis=1), graph.points, 1).distances[:, 0]
    first, second = ([end] for end in graph.get_ends(edges[widest[hole_radii.argmax()]]).tolist())
    while first[-1] != second[-1]:
        deeper = first if depths[first[-1]] >= depths[second[-1]] and parents[first[-1]] >= 0 else second
        deeper.append(parents[deeper[-1]])
    cycle = first + second[-2::-1]
    return cycle if hole_radii.max() > _MIN_HOLE_RATIO * np.median(graph.core_radii[cycle]) else []


def _find_min_cut(graph: NeighborGraph, edges: np.ndarray, matrix: csr_array, cycle: list[int]) -> np.ndarray:
    """Assign each point to its nearest vertex of ``cycle``, and mark the edges across the weakest position."""
    positions = np.zeros(len(graph.points), np.int64)
    positions[cycle] = np.arange(len(cycle))
    positions = positions[dijkstra(matrix, indices=cycle, min_only=True, return_predecessors=True)[2]]
    low, high = np.sort([positions[graph.sources[edges]], positions[graph.targets[edges]]], axis=0)
    candidates = np.arange(len(cycle))[:, None]
    crosses = ((low <= candidates) & (candidates < high)) ^ (2 * (high - low) > len(cycle))
    return crosses[crosses.sum(axis=1).argmin()]


@compile_kernel
def _measure_cycles(
    points: np.ndarray, sources: np.ndarray, targets: np.ndarray, depths: np.ndarray, parents: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Follow both ends of each edge to their common ancestor. Return the widest pair and its squared distance."""
    widths, pairs = np.zeros(len(sources)), np.zeros((len(sources), 2), np.int64)
    for edge in range(len(sources)):
        first, second = sources[edge], targets[edge]
        while first != second:
            width = 0.0
            for column in range(points.shape[1]):
                width += (points[first, column] - points[second, column]) ** 2
            if width > widths[edge]:
                widths[edge], pairs[edge, 0], pairs[edge, 1] = width, first, second
            if depths[first] >= depths[second] and parents[first] >= 0:
                first = parents[first]
            else:
                second = parents[second]
    return widths, pairs
