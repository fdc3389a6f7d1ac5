"""Graphs over points, as int32 edge arrays of shape (m, 2), and their traversal."""

from typing import NamedTuple

import numpy as np

from branchlab._utils.numba import compile_kernel


class Adjacency(NamedTuple):
    """The neighbours of point ``i`` are ``neighbors[starts[i]:starts[i + 1]]``."""

    starts: np.ndarray
    neighbors: np.ndarray


def build_radius_graph(points: np.ndarray, radius: float) -> np.ndarray:
    """Connect all points within ``radius`` of each other. A large graph is counted before it is allocated."""
    axis = int(np.ptp(points, axis=0).argmax())
    order = np.argsort(points[:, axis])
    edges = np.empty((64 * len(points) + 1, 2), np.int32)
    edge_count = _collect_close_pairs(points[order], order, axis, radius, edges)
    if edge_count >= len(edges):
        edges = np.empty((edge_count + 1, 2), np.int32)
        _collect_close_pairs(points[order], order, axis, radius, edges)
    return edges[:edge_count]


@compile_kernel
def build_adjacency(edges: np.ndarray, n_points: int) -> Adjacency:
    """Convert an edge array to compressed adjacency lists."""
    starts = np.zeros(n_points + 1, np.int64)
    for edge in range(len(edges)):
        starts[edges[edge, 0]] += 1
        starts[edges[edge, 1]] += 1
    for point in range(n_points):
        starts[point + 1] += starts[point]
    neighbors = np.empty(2 * len(edges), np.int32)
    for edge in range(len(edges)):
        for side in range(2):
            point = edges[edge, side]
            starts[point] -= 1
            neighbors[starts[point]] = edges[edge, 1 - side]
    return Adjacency(starts, neighbors)


@compile_kernel
def find_nearest_sources(graph: Adjacency, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row of ``sources`` (padded with -1), return each point's nearest source and its hop count.

    Each row is one multi-source breadth-first search. The queue stays ordered by source within each depth,
    so the lowest source index wins a tie. An unreachable point gets the source -1.
    """
    n = len(graph.starts) - 1
    nearest, hops = np.empty((len(sources), n), np.int64), np.empty((len(sources), n), np.int64)
    queue = np.empty(n, np.int64)
    for row in range(len(sources)):
        owners, depth = nearest[row], hops[row]
        owners[:] = -1
        head = tail = 0
        for source_index in range(sources.shape[1]):
            point = sources[row, source_index]
            if point >= 0:
                owners[point], depth[point], queue[tail] = source_index, 0, point
                tail += 1
        while head < tail < n:
            point = queue[head]
            head += 1
            for slot in range(graph.starts[point], graph.starts[point + 1]):
                other = graph.neighbors[slot]
                if owners[other] < 0:
                    owners[other], depth[other], queue[tail] = owners[point], depth[point] + 1, other
                    tail += 1
    return nearest, hops


@compile_kernel
def _collect_close_pairs(
    points: np.ndarray, point_indices: np.ndarray, axis: int, radius: float, edges: np.ndarray
) -> int:
    """Count the pairs within ``radius`` among points sorted along ``axis``, and store as many as ``edges`` holds."""
    edge_count, overflow_slot = 0, len(edges) - 1
    for a in range(len(points)):
        for b in range(a + 1, len(points)):
            if points[b, axis] - points[a, axis] > radius:
                break
            squared_distance = 0.0
            for column in range(points.shape[1]):
                squared_distance += (points[a, column] - points[b, column]) ** 2
            # Writing unconditionally, and then advancing the count, avoids an unpredictable branch.
            slot = min(edge_count, overflow_slot)
            edges[slot, 0], edges[slot, 1] = point_indices[a], point_indices[b]
            edge_count += np.sqrt(squared_distance) <= radius
    return edge_count
