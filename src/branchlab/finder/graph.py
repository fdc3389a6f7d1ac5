"""The neighbour graph of a sample, and the basins of its density estimate."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from branchlab._utils.numba import compile_kernel
from branchlab._utils.sampling import draw_rows
from branchlab.hierarchy.neighbors import Neighbors, build_reachability_tree, find_neighbors

SEARCH_SAMPLE_SIZE = 2500  # The most rows of a skeleton, a spanning tree or one side of a valley.
NEIGHBOR_COUNT = 10
MIN_CLUSTER_SIZE = 5
# Of a saddle to the median core radius, below which two groups touch. Two planar Gaussians do up to 5.5 SDs apart.
TOUCHING_HEIGHT_RATIO = 2.0


class NeighborGraph(NamedTuple):
    """A connected, undirected graph. Each edge is stored in both directions, sorted by source and length.

    ``query`` lists each point and its nearest neighbours, and ``components`` labels the sets that those connect.
    ``core_radii`` is each point's RMS distance to its neighbours, which decreases with the density.
    ``heights`` is each edge's mutual reachability: the maximum of its length and its two core radii.
    """

    points: np.ndarray
    query: Neighbors
    components: np.ndarray
    core_radii: np.ndarray
    offsets: np.ndarray
    sources: np.ndarray
    targets: np.ndarray
    lengths: np.ndarray
    heights: np.ndarray
    affinities: np.ndarray

    @property
    def neighbors(self) -> np.ndarray:
        return self.query.indices[:, 1:]

    def get_ends(self, edges: int | np.ndarray) -> np.ndarray:
        """Return the sources and the targets of one or more edges."""
        return np.array([self.sources[edges], self.targets[edges]])

    def compute_median_radius(self, rows: np.ndarray) -> float:
        """Return the median core radius of ``rows``, which is positive."""
        return np.sort(self.core_radii[rows])[len(rows) // 2] or float(np.finfo(np.float32).tiny)

    def traverse_group(self, labels: np.ndarray, start: int, max_count: int) -> np.ndarray:
        """List up to ``max_count`` points with the label of ``start``, in breadth-first order from it."""
        queue, is_open = np.full(max_count, start), labels == labels[start]
        return queue[: _traverse_group(self.offsets, self.targets, is_open, queue)]


def build_neighbor_graph(points: np.ndarray, neighbors: Neighbors | None = None) -> NeighborGraph:
    """Join each of at least two points to its nearest neighbours, and the components that remain by a spanning tree.

    ``neighbors`` is a query of the points against themselves, if the caller already has one.
    """
    point_count = len(points)
    neighbors = neighbors or find_neighbors(points, points, NEIGHBOR_COUNT + 1)
    indices, distances = (values[:, : NEIGHBOR_COUNT + 1] for values in neighbors)
    core_radii, bandwidths = compute_core_radii(distances), distances[:, :MIN_CLUSTER_SIZE][:, -1]
    starts = np.repeat(np.arange(point_count), indices.shape[1])
    ends, lengths = indices.ravel(), distances.ravel()
    components = label_components(point_count, starts, ends)
    if components.any():
        bridges = _find_bridges(points, bandwidths, components)
        starts, ends = np.append(starts, bridges[:, 0]), np.append(ends, bridges[:, 1])
        lengths = np.append(lengths, np.linalg.norm(points[bridges[:, 0]] - points[bridges[:, 1]], axis=1))
    is_one_way = np.ones(len(starts), bool)
    is_one_way[: indices.size] = (
        (indices[indices] != np.arange(point_count)[:, None, None]).all(axis=2).ravel()
    )
    sources, targets = np.append(starts, ends[is_one_way]), np.append(ends, starts[is_one_way])
    lengths = np.append(lengths, lengths[is_one_way])
    order = np.lexsort([lengths, sources])
    order = order[(sources != targets)[order]]
    sources, targets, lengths = sources[order], targets[order], lengths[order]
    variances = np.square(np.minimum(bandwidths[sources], bandwidths[targets])) + np.finfo(np.float32).tiny
    return NeighborGraph(
        points.astype(np.float64),
        Neighbors(indices, distances),
        components,
        core_radii,
        np.searchsorted(sources, np.arange(point_count + 1)),
        sources,
        targets,
        lengths,
        np.maximum(lengths, np.maximum(core_radii[sources], core_radii[targets])),
        np.exp(-np.square(lengths) / (2 * variances)),
    )


def _find_bridges(points: np.ndarray, core_radii: np.ndarray, components: np.ndarray) -> np.ndarray:
    """Return the edges between components in the spanning tree of a sample that includes every component."""
    rows = draw_rows(np.arange(len(points)), SEARCH_SAMPLE_SIZE, np.random.default_rng(0))
    rows = np.union1d(rows, np.unique(components, return_index=True)[1])
    edges = rows[build_reachability_tree(points[rows], core_radii[rows])]
    return edges[components[edges[:, 0]] != components[edges[:, 1]]]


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
def _traverse_group(offsets: np.ndarray, targets: np.ndarray, is_open: np.ndarray, queue: np.ndarray) -> int:
    """Fill ``queue`` with the open points that its first entry reaches, and return their number."""
    head, count = 0, 1
    is_open[queue[0]] = False
    while head < count:
        for edge in range(offsets[queue[head]], offsets[queue[head] + 1]):
            if is_open[targets[edge]] and count < len(queue):
                queue[count] = targets[edge]
                is_open[targets[edge]] = False
                count += 1
        head += 1
    return count
