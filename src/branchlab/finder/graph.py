"""The neighbour graph of a sample, and the basins of its density estimate."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from branchlab._utils.numba import compile_kernel
from branchlab.hierarchy.neighbors import Neighbors, build_reachability_tree, find_neighbors

NEIGHBOR_COUNT = 10
MIN_CLUSTER_SIZE = 5
# Of a saddle to the median core radius, below which two groups touch. Two planar Gaussians do up to 5.5 SDs apart.
TOUCHING_HEIGHT_RATIO = 2.0


class NeighborGraph(NamedTuple):
    """A connected, undirected graph. Each edge is stored in both directions, sorted by source and length.

    ``core_radii`` is each point's RMS distance to its neighbours, which decreases with the density.
    ``heights`` is each edge's mutual reachability: the maximum of its length and its two core radii.
    """

    points: np.ndarray
    neighbors: np.ndarray
    core_radii: np.ndarray
    offsets: np.ndarray
    sources: np.ndarray
    targets: np.ndarray
    lengths: np.ndarray
    heights: np.ndarray
    affinities: np.ndarray

    def get_ends(self, edge: int) -> np.ndarray:
        """Return the source and the target of an edge."""
        return np.array([self.sources[edge], self.targets[edge]])

    def traverse_group(self, labels: np.ndarray, start: int, max_count: int) -> np.ndarray:
        """List up to ``max_count`` points with the label of ``start``, in breadth-first order from it."""
        return _traverse_group(self.offsets, self.targets, labels, start, max_count)


def build_neighbor_graph(points: np.ndarray, neighbors: Neighbors | None = None) -> NeighborGraph:
    """Join each of at least two points to its nearest neighbours, plus a spanning tree if that leaves components.

    ``neighbors`` is a query of the points against themselves, if the caller already has one.
    """
    point_count = len(points)
    neighbors = neighbors or find_neighbors(points, points, NEIGHBOR_COUNT + 1)
    indices, distances = (values[:, : NEIGHBOR_COUNT + 1] for values in neighbors)
    core_radii = compute_core_radii(distances)
    bandwidths = distances[:, :MIN_CLUSTER_SIZE][:, -1]
    starts = np.repeat(np.arange(point_count), indices.shape[1])
    ends, lengths = indices.ravel(), distances.ravel()
    offsets, targets, edge_lengths = _build_adjacency(point_count, starts, ends, lengths)
    if len(_traverse_group(offsets, targets, np.zeros(point_count, np.int64), 0, point_count)) < point_count:
        tree_starts, tree_ends = build_reachability_tree(points, bandwidths).T
        lengths = np.append(lengths, np.linalg.norm(points[tree_starts] - points[tree_ends], axis=1))
        starts, ends = np.append(starts, tree_starts), np.append(ends, tree_ends)
        offsets, targets, edge_lengths = _build_adjacency(point_count, starts, ends, lengths)
    sources, lengths = np.repeat(np.arange(point_count), np.diff(offsets)), edge_lengths
    variances = np.square(np.minimum(bandwidths[sources], bandwidths[targets])) + np.finfo(np.float32).tiny
    return NeighborGraph(
        points.astype(np.float64),
        indices[:, 1:],
        core_radii,
        offsets,
        sources,
        targets,
        lengths,
        np.maximum(lengths, np.maximum(core_radii[sources], core_radii[targets])),
        np.exp(-np.square(lengths) / (2 * variances)),
    )


def restrict_neighbors(points: np.ndarray, neighbors: Neighbors, rows: np.ndarray) -> Neighbors:
    """Derive the query of ``points[rows]`` against themselves from that of all ``points``.

    Only the rows that lose too many of their neighbours are queried again.
    """
    new_indices, count = np.full(len(points), -1), min(NEIGHBOR_COUNT + 1, len(rows))
    new_indices[rows] = np.arange(len(rows))
    candidates = new_indices[neighbors.indices[rows]]
    ranks = (candidates >= 0).cumsum(axis=1)
    is_stale = ranks[:, -1] < count
    is_kept = (candidates >= 0) & (ranks <= count) & ~is_stale[:, None]
    indices, distances = np.empty((len(rows), count), np.int64), np.empty((len(rows), count))
    indices[~is_stale] = candidates[is_kept].reshape(-1, count)
    distances[~is_stale] = neighbors.distances[rows][is_kept].reshape(-1, count)
    if is_stale.any():
        indices[is_stale], distances[is_stale] = find_neighbors(points[rows[is_stale]], points[rows], count)
    return Neighbors(indices, distances)


def compute_core_radii(distances: np.ndarray) -> np.ndarray:
    """Return each point's RMS distance to its neighbours, given a query of the points against themselves."""
    distances = distances[:, 1 : NEIGHBOR_COUNT + 1]
    return np.sqrt(np.square(distances).sum(axis=1) / max(distances.shape[1], 1))


def label_components(node_count: int, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Label the connected components of an undirected graph that is given as an edge list."""
    matrix = coo_array((np.ones(len(sources), bool), (sources, targets)), (node_count, node_count))
    return connected_components(matrix, directed=False)[1].astype(np.int64)


def find_basins(graph: NeighborGraph) -> np.ndarray:
    """Label each point by the density peak that it reaches through successively denser neighbours.

    Only the nearest ``MIN_CLUSTER_SIZE - 1`` are followed, so that a cluster of that size has its own peak.
    """
    indices, candidates = np.arange(len(graph.points)), graph.neighbors[:, : MIN_CLUSTER_SIZE - 1]
    is_denser = graph.core_radii[candidates] < graph.core_radii[:, None]
    parents = np.where(is_denser.any(axis=1), candidates[indices, is_denser.argmax(axis=1)], indices)
    while (parents[parents] != parents).any():
        parents = parents[parents]
    return np.unique(parents, return_inverse=True)[1]


def find_saddles(graph: NeighborGraph, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each pair of adjacent labels, return the lowest edge between them and their summed affinity.

    An edge leads from the smaller label to the larger. The label -1 is adjacent to none.
    """
    source_labels, target_labels = labels[graph.sources], labels[graph.targets]
    edges = np.flatnonzero((source_labels >= 0) & (source_labels < target_labels))
    edges = edges[np.lexsort([-graph.affinities[edges], graph.heights[edges]])]
    keys = source_labels[edges] * len(labels) + target_labels[edges]
    _, first, pair_indices = np.unique(keys, return_index=True, return_inverse=True)
    return edges[first], np.bincount(pair_indices, graph.affinities[edges])


@compile_kernel
def _build_adjacency(
    node_count: int, starts: np.ndarray, ends: np.ndarray, lengths: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the offsets, targets and lengths of the distinct edges in both directions, sorted at each node."""
    offsets, degrees = np.zeros(node_count + 1, np.int64), np.zeros(node_count, np.int64)
    for edge in range(len(starts)):
        offsets[starts[edge] + 1] += 1
        offsets[ends[edge] + 1] += 1
    for node in range(node_count):
        offsets[node + 1] += offsets[node]
    targets, values = np.zeros(2 * len(starts), np.int64), np.zeros(2 * len(starts))
    for edge in range(len(starts)):
        for source, target in ((starts[edge], ends[edge]), (ends[edge], starts[edge])):
            first, slot, is_new = offsets[source], offsets[source] + degrees[source], source != target
            for other in range(first, slot):
                is_new &= targets[other] != target
            if is_new:
                while slot > first and (values[slot - 1], targets[slot - 1]) > (lengths[edge], target):
                    targets[slot], values[slot] = targets[slot - 1], values[slot - 1]
                    slot -= 1
                targets[slot], values[slot] = target, lengths[edge]
                degrees[source] += 1
    count = 0
    for node in range(node_count):
        first, offsets[node] = offsets[node], count
        for slot in range(first, first + degrees[node]):
            targets[count], values[count] = targets[slot], values[slot]
            count += 1
    offsets[node_count] = count
    return offsets, targets[:count], values[:count]


@compile_kernel
def _traverse_group(
    offsets: np.ndarray, targets: np.ndarray, labels: np.ndarray, start: int, max_count: int
) -> np.ndarray:
    queue, is_visited = np.empty(max_count, np.int64), np.zeros(len(labels), np.bool_)
    queue[0], is_visited[start] = start, True
    head, count = 0, 1
    while head < count < max_count:
        for edge in range(offsets[queue[head]], offsets[queue[head] + 1]):
            target = targets[edge]
            if labels[target] == labels[start] and not is_visited[target] and count < max_count:
                queue[count], is_visited[target] = target, True
                count += 1
        head += 1
    return queue[:count]
