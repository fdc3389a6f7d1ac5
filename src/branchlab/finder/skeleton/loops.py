"""Geodesic distances through a cluster, after cutting each loop of its neighbour graph where it is weakest."""

import heapq
from typing import NamedTuple

import numpy as np

from branchlab._utils.numba import compile_kernel
from branchlab.finder.graph import TOUCHING_HEIGHT_RATIO, NeighborGraph
from branchlab.hierarchy.neighbors import find_neighbors

_MAX_LOOP_COUNT = 8
_CANDIDATE_COUNT = 16  # The widest cycles, which are checked for a hole.
_MAX_EDGE_RATIO = 2.0  # A short edge is within this multiple of the core radius at both of its ends.
_MIN_HOLE_RATIO = 2.0  # A hole's radius over the median core radius around it.


class Geodesics(NamedTuple):
    """The remaining edges, each point's distance from the centre, and the two points at each loop's cut."""

    edges: np.ndarray
    depths: np.ndarray
    cuts: list[np.ndarray]


def compute_geodesics(graph: NeighborGraph) -> Geodesics:
    """Measure distances from the middle of the longest path.

    A cut is listed only if its two sides touch. Otherwise the cycle was an arm that passes near another.
    """
    is_kept, cuts = _select_edges(graph), []
    for loop_count in range(_MAX_LOOP_COUNT + 1):
        edges, lengths = np.flatnonzero(is_kept), np.where(is_kept, graph.lengths, np.inf)
        depths, parents = find_shortest_paths(graph, lengths, [_find_center(graph, lengths)])
        cycle = _find_loop(graph, edges, depths, parents) if loop_count < _MAX_LOOP_COUNT else []
        if not cycle:
            break
        is_cut = _find_min_cut(graph, edges, lengths, cycle)
        if not is_cut.any():
            break
        saddle = edges[is_cut][graph.heights[edges[is_cut]].argmin()]
        if graph.heights[saddle] < TOUCHING_HEIGHT_RATIO * np.median(graph.core_radii[cycle]):
            cuts.append(graph.points[graph.get_ends(saddle)])
        is_kept[edges[is_cut]] = False
    return Geodesics(np.column_stack([graph.sources[edges], graph.targets[edges]]), depths, cuts)


def find_shortest_paths(
    graph: NeighborGraph, lengths: np.ndarray, sources: list
) -> tuple[np.ndarray, np.ndarray]:
    """Return each point's distance from the nearest of ``sources``, and its predecessor or -1.

    Unlike SciPy's Dijkstra, this releases the GIL, so resamples run in parallel.
    """
    depths, parents = np.full(len(graph.points), np.inf), np.full(len(graph.points), -1)
    depths[sources] = 0
    _run_dijkstra(graph.offsets, graph.targets, lengths, np.array(sources), depths, parents)
    return depths, parents


def _select_edges(graph: NeighborGraph) -> np.ndarray:
    """Mark the short edges, and the long edges that connect them. Others may join two turns of a spiral."""
    sources, targets, radii = graph.sources, graph.targets, graph.core_radii
    is_short = graph.lengths <= _MAX_EDGE_RATIO * np.minimum(radii[sources], radii[targets])
    parents = find_shortest_paths(graph, np.where(is_short, 0, graph.lengths), [radii.argmin()])[1]
    return is_short | (parents[sources] == targets) | (parents[targets] == sources)


def _find_center(graph: NeighborGraph, lengths: np.ndarray) -> np.integer:
    """Return the point halfway between two points that are about the farthest apart."""
    from_densest = find_shortest_paths(graph, lengths, [graph.core_radii.argmin()])[0]
    from_first = find_shortest_paths(graph, lengths, [from_densest.argmax()])[0]
    from_second = find_shortest_paths(graph, lengths, [from_first.argmax()])[0]
    return np.argmin(from_first**2 + from_second**2)


def _find_loop(graph: NeighborGraph, edges: np.ndarray, depths: np.ndarray, parents: np.ndarray) -> list[int]:
    """Return the vertices of a cycle around a hole, or none. Each edge closes a cycle with the geodesic tree."""
    sources, targets = graph.sources[edges], graph.targets[edges]
    edges = edges[(sources < targets) & (parents[sources] != targets) & (parents[targets] != sources)]
    if not len(edges):
        return []
    widths, pairs = np.zeros(len(edges)), np.column_stack([graph.sources[edges], graph.targets[edges]])
    _find_widest_pairs(graph.points, depths, parents, pairs, widths)
    widest = np.flatnonzero(widths >= np.sort(widths)[-_CANDIDATE_COUNT:][0])
    widest = widest[np.argsort(-widths[widest], kind="stable")[:_CANDIDATE_COUNT]]
    hole_radii = find_neighbors(graph.points[pairs[widest]].mean(axis=1), graph.points, 1).distances[:, 0]
    first, second = ([end] for end in graph.get_ends(edges[widest[hole_radii.argmax()]]).tolist())
    while first[-1] != second[-1]:
        deeper = first if depths[first[-1]] >= depths[second[-1]] and parents[first[-1]] >= 0 else second
        deeper.append(parents[deeper[-1]])
    cycle = first + second[-2::-1]
    return cycle if hole_radii.max() > _MIN_HOLE_RATIO * np.median(graph.core_radii[cycle]) else []


def _find_min_cut(
    graph: NeighborGraph, edges: np.ndarray, lengths: np.ndarray, cycle: list[int]
) -> np.ndarray:
    """Assign each point to its nearest vertex of ``cycle``, and mark the edges across the weakest position."""
    positions = np.zeros(len(graph.points), np.int64)
    positions[cycle] = np.arange(len(cycle))
    depths, parents = find_shortest_paths(graph, lengths, cycle)
    for point in np.argsort(depths, kind="stable"):
        if parents[point] >= 0:
            positions[point] = positions[parents[point]]
    low, high = np.sort([positions[graph.sources[edges]], positions[graph.targets[edges]]], axis=0)
    candidates = np.arange(len(cycle))[:, None]
    crosses = ((low <= candidates) & (candidates < high)) ^ (2 * (high - low) > len(cycle))
    return crosses[crosses.sum(axis=1).argmin()]


@compile_kernel
def _run_dijkstra(
    offsets: np.ndarray,
    targets: np.ndarray,
    lengths: np.ndarray,
    sources: np.ndarray,
    depths: np.ndarray,
    parents: np.ndarray,
) -> None:
    heap = [(0.0, source) for source in sources]
    while heap:
        depth, point = heapq.heappop(heap)
        if depth == depths[point]:
            for edge in range(offsets[point], offsets[point + 1]):
                target = targets[edge]
                if depth + lengths[edge] < depths[target]:
                    depths[target], parents[target] = depth + lengths[edge], point
                    heapq.heappush(heap, (depths[target], target))


@compile_kernel
def _find_widest_pairs(
    points: np.ndarray, depths: np.ndarray, parents: np.ndarray, pairs: np.ndarray, widths: np.ndarray
) -> None:
    """Follow each pair to its common ancestor. Store the widest pair on the way, and its squared distance."""
    for edge in range(len(pairs)):
        first, second = pairs[edge, 0], pairs[edge, 1]
        while first != second:
            width = 0.0
            for column in range(points.shape[1]):
                offset = points[first, column] - points[second, column]
                width += offset * offset
            if width > widths[edge]:
                widths[edge], pairs[edge, 0], pairs[edge, 1] = width, first, second
            if depths[first] >= depths[second] and parents[first] >= 0:
                first = parents[first]
            else:
                second = parents[second]
