"""The weighted neighbour graph of some points, and the linear algebra on it."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array, csr_array
from scipy.sparse.csgraph import connected_components

from branchlab._utils.numba import compile_kernel
from branchlab.hierarchy.neighbors import build_reachability_tree, find_neighbors

# A point has about the square root of half the point count as neighbours, within these limits.
_MIN_NEIGHBOR_COUNT, _MAX_NEIGHBOR_COUNT = 8, 30
# Two components are joined if their gap is within these multiples of their larger RMS radius, and of the larger
# neighbourhood radius at the gap. The stages of public time courses reach 1.4 and 2.2.
_MAX_GAP_SPREADS, _MAX_GAP_RADII = 1.5, 3
_SOLVER_TOLERANCE = 1e-20  # Of the squared residual. A solution may span eight orders of magnitude.
_STOP_PROBABILITY = 0.003  # Per step of a random walk, which then crosses a graph of a few thousand points.


class Graph(NamedTuple):
    """A symmetric matrix of edge weights and its row sums, with each point's neighbourhood and its radius.

    A row of ``neighbors`` starts with the point itself.
    """

    weights: csr_array
    degrees: np.ndarray
    radii: np.ndarray
    neighbors: np.ndarray

    @property
    def neighbor_count(self) -> int:
        return self.neighbors.shape[1] - 1

    @property
    def sources(self) -> np.ndarray:
        """The row of each stored weight."""
        return np.repeat(np.arange(len(self.degrees)), np.diff(self.weights.indptr))

    def scale_weights(self, factors: np.ndarray) -> "Graph":
        """Multiply each stored weight by its factor, which must be the same in both directions of an edge."""
        weights = replace_weights(self.weights, self.weights.data * factors)
        return self._replace(weights=weights, degrees=weights.sum(axis=1))

    def select_points(self, is_selected: np.ndarray) -> "Graph":
        """Keep the selected points, which must be whole components."""
        weights, neighbors = (
            self.weights[is_selected][:, is_selected],
            (is_selected.cumsum() - 1)[self.neighbors[is_selected]],
        )
        return Graph(weights, self.degrees[is_selected], self.radii[is_selected], neighbors)

    def smooth_values(self, values: np.ndarray) -> np.ndarray:
        """Return the weighted mean of ``values`` over each point's neighbours."""
        return ((self.weights @ values).T / self.degrees).T

    def compute_conductance(self, rows: np.ndarray) -> float:
        """Return the fraction of the edge weight of ``rows`` that leads to other points."""
        inner_weights = self.weights @ np.bincount(rows, minlength=len(self.degrees)).astype(float)
        return 1 - inner_weights[rows].sum() / self.degrees[rows].sum()

    def compute_log_resolvent(self, rows: np.ndarray) -> np.ndarray:
        """Return the log of the expected visits per unit degree of a random walk that starts beside ``rows``.

        The walk stops at each step with a small probability. The result falls with the distance from
        ``rows`` like a geodesic, but sums over all paths, so one spurious edge hardly changes it.
        """
        source = self.weights @ (np.bincount(rows, minlength=len(self.degrees)) / self.degrees / len(rows))
        visits = solve_laplacian(self.weights, (1 + _STOP_PROBABILITY) * self.degrees, source)
        return np.log(np.maximum(visits, np.finfo(float).tiny))


def get_neighbor_count(point_count: int, factor: float = 1.0) -> int:
    """Return ``factor`` times the default number of neighbours in a graph of ``point_count`` points."""
    count = factor * min(np.sqrt(point_count / 2), _MAX_NEIGHBOR_COUNT)
    return min(max(int(count), _MIN_NEIGHBOR_COUNT), point_count - 1)


def replace_weights(matrix: csr_array, values: np.ndarray) -> csr_array:
    """Return a matrix with the edges of ``matrix`` and these stored values."""
    return csr_array((values, matrix.indices.copy(), matrix.indptr), matrix.shape)


def compute_edge_lengths(points: np.ndarray, matrix: csr_array) -> np.ndarray:
    """Return the Euclidean length of each stored edge."""
    return _compute_edge_lengths(points, matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32))


def symmetrize_edges(indices: np.ndarray, weights: np.ndarray) -> csr_array:
    """Return the sum of the directed graph from each row to its ``indices`` and of its transpose."""
    offsets = np.arange(len(indices) + 1, dtype=np.int32) * indices.shape[1]
    arrays, shape = (weights.ravel(), indices.ravel().astype(np.int32), offsets), (len(indices), len(indices))
    return csr_array(arrays, shape) + csc_array(arrays, shape)


def build_graph(
    points: np.ndarray, starts: np.ndarray, required_rows: np.ndarray, neighbor_factor: float = 1.0
) -> tuple[Graph, np.ndarray]:
    """Join two or more points to their neighbours. Also return which points are connected to ``starts``.

    An edge's weight falls with the neighbour's rank, and rises with the Jaccard index of the two neighbourhoods.
    Components are joined across narrow gaps, and across the gaps between ``starts`` and ``required_rows``.
    """
    neighbor_count = get_neighbor_count(len(points), neighbor_factor)
    indices, distances = find_neighbors(points, points, neighbor_count + 1)
    overlaps = np.sqrt(_compute_overlaps(indices)[:, 1:] / np.arange(2, neighbor_count + 2))
    weights, radii = symmetrize_edges(indices[:, 1:], overlaps), distances[:, -1]
    components, bridges = find_bridges(points, weights)
    is_connected = np.ones(len(points), bool)
    if len(bridges):
        spreads = np.array(
            [points[components == index].var(axis=0).sum() for index in range(components.max() + 1)]
        )
        limits = np.minimum(
            _MAX_GAP_SPREADS * np.sqrt(spreads)[components[bridges]].max(axis=1),
            _MAX_GAP_RADII * radii[bridges].max(axis=1),
        )
        ratios = np.linalg.norm(np.subtract(*points[bridges.T]), axis=1) / limits
        is_kept = np.ones(len(bridges), bool)
        for index in np.argsort(-ratios)[: np.count_nonzero(ratios > 1)]:
            is_kept[index] = False
            is_kept[index] = not _find_connected(components, bridges[is_kept], starts)[required_rows].all()
        is_connected = _find_connected(components, bridges[is_kept], starts)
        weights = add_edges(weights, bridges[is_kept], overlaps.max())
    return Graph(weights, weights.sum(axis=1), radii, indices), is_connected


def find_bridges(points: np.ndarray, weights: csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Return each point's component, and the pairs of points that join all components by the shortest gaps."""
    count, components = connected_components(weights, connection="strong")
    edges = build_reachability_tree(points, np.zeros(len(points))) if count > 1 else np.empty((0, 2), int)
    return components, edges[components[edges[:, 0]] != components[edges[:, 1]]]


def add_edges(weights: csr_array, edges: np.ndarray, weight: float) -> csr_array:
    """Add ``weight`` between each pair of points in ``edges``, in both directions."""
    ends = np.vstack([edges, edges[:, ::-1]]).astype(np.int32)
    return (
        weights + csr_array((np.full(len(ends), weight), tuple(ends.T)), weights.shape)
        if len(ends)
        else weights
    )


def solve_laplacian(weights: csr_array, diagonal: np.ndarray, source: np.ndarray) -> np.ndarray:
    """Solve ``(diag(diagonal) - weights) @ x = source`` by preconditioned conjugate gradients."""
    offsets, targets = (values.astype(np.uint32) for values in (weights.indptr, weights.indices))
    return _run_conjugate_gradients(offsets, targets, weights.data, diagonal, np.array(source))


def _find_connected(components: np.ndarray, bridges: np.ndarray, starts: np.ndarray) -> np.ndarray:
    matrix = csr_array((np.ones(len(bridges)), tuple(components[bridges.T])), (components.max() + 1,) * 2)
    labels = connected_components(matrix, directed=False)[1][components]
    return np.isin(labels, labels[starts])


@compile_kernel
def _compute_overlaps(indices: np.ndarray) -> np.ndarray:
    """Return the Jaccard index of each point's neighbourhood with that of each of its neighbours."""
    overlaps, last_owners = np.empty(indices.shape), np.zeros(len(indices), np.int64)
    count = indices.shape[1]
    for point in range(len(indices)):
        for rank in range(count):
            last_owners[indices[point, rank]] = point + 1
        for rank in range(count):
            shared_count = 0
            for other in range(count):
                shared_count += last_owners[indices[indices[point, rank], other]] == point + 1
            overlaps[point, rank] = shared_count / (2 * count - shared_count)
    return overlaps


@compile_kernel
def _compute_edge_lengths(points: np.ndarray, offsets: np.ndarray, targets: np.ndarray) -> np.ndarray:
    lengths = np.empty(len(targets))
    for point in range(len(points)):
        for edge in range(offsets[point], offsets[point + 1]):
            total = np.float32(0)
            for column in range(points.shape[1]):
                step = points[point, column] - points[targets[edge], column]
                total += step * step
            lengths[edge] = np.sqrt(total)
    return lengths


@compile_kernel
def _run_conjugate_gradients(
    offsets: np.ndarray, targets: np.ndarray, weights: np.ndarray, diagonal: np.ndarray, residual: np.ndarray
) -> np.ndarray:
    """SciPy's solver would hold the GIL between its products, and refits run in threads."""
    count = len(diagonal)
    solution, direction, product = np.zeros(count), np.zeros(count), np.zeros(count)
    initial_norm, previous_norm = 0.0, np.inf
    for _ in range(10 * count):
        norm = curvature = 0.0
        for point in range(count):
            norm += residual[point] * residual[point] / diagonal[point]
        initial_norm = initial_norm or norm
        if not norm > _SOLVER_TOLERANCE * initial_norm:
            break
        for point in range(count):
            direction[point] = residual[point] / diagonal[point] + norm / previous_norm * direction[point]
        for point in range(count):
            total = diagonal[point] * direction[point]
            for edge in range(offsets[point], offsets[point + 1]):
                total -= weights[edge] * direction[targets[edge]]
            product[point] = total
            curvature += total * direction[point]
        for point in range(count):
            solution[point] += norm / curvature * direction[point]
            residual[point] -= norm / curvature * product[point]
        previous_norm = norm
    return solution
