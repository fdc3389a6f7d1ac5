"""Fit a skeleton to points by alternating projection and penalised least squares.

Points are passed as ``columns``, the transposed table in single precision, so that the kernels vectorise
over points. ``docs/finder.md`` states the objective.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from branchlab._utils.numba import compile_kernel
from branchlab.finder.skeleton.geometry import Skeleton

# These quantiles of a half-normal variable are 1.25 SDs apart, and those of a chi variable 1.3 to 1.5.
_WIDTH_QUANTILES, _QUANTILE_RANGE = np.array([0.15, 0.5, 0.85]), 1.3
_MIN_RELATIVE_WIDTH = 1e-3  # Of the skeleton's length, for data without noise.
NOISE_WIDTHS = 3  # A point or a node within this many widths of a path is explained by its noise.
INLIER_WIDTHS = 4  # A point farther than this beyond the median distance does not move the skeleton.
_MIN_POINTS_PER_EDGE = 8
_MAX_EDGE_COUNT = 80
_DAMPING = 0.01  # In points. It holds a node in place that no point projects onto.
_SMOOTHING_DIVISOR = 3  # A path's bending penalty is weighted by its point count over this.
_MIN_BENDING = (
    1e-4  # Added to a path's bending, in variances. A small value lets a path become exactly straight.
)
_FORK_EXCLUSION_WIDTHS = 1.5  # In the final fit, points this close to a fork are ignored.


@dataclass(frozen=True)
class Projection:
    """Each point's nearest position on a skeleton: the edge, the fraction along it, and the distance."""

    columns: np.ndarray
    skeleton: Skeleton
    edges: np.ndarray
    fractions: np.ndarray
    squared_distances: np.ndarray

    @cached_property
    def _median_and_width(self) -> tuple[float, float]:
        ranks = (len(self.edges) * _WIDTH_QUANTILES).astype(int)
        low, median, high = np.sqrt(np.sort(self.squared_distances)[ranks]).tolist()
        return median, max((high - low) / _QUANTILE_RANGE, self.skeleton.length * _MIN_RELATIVE_WIDTH, 1e-12)

    @property
    def width(self) -> float:
        """The noise SD in one direction. Distances to a line vary by about that much in any dimension."""
        return self._median_and_width[1]

    @property
    def spacing(self) -> float:
        """The length of an edge: two widths, or more where that would leave it too few points."""
        return max(2 * self.width, self.skeleton.length / count_edges(len(self.edges)))

    def compute_radius(self, widths: float) -> float:
        """Return the distance that lies this many widths beyond the median point's."""
        return self._median_and_width[0] + widths * self.width

    @cached_property
    def paths(self) -> np.ndarray:
        return self.skeleton.edge_paths[self.edges]

    @cached_property
    def is_inlier(self) -> np.ndarray:
        return self.squared_distances < self.compute_radius(INLIER_WIDTHS) ** 2

    @cached_property
    def path_sizes(self) -> np.ndarray:
        """The number of inliers on each path."""
        return np.bincount(self.paths[self.is_inlier], minlength=len(self.skeleton.paths))

    def compute_arc_lengths(self) -> np.ndarray:
        """Return each point's distance along the skeleton's edges, taken in order, from the first node."""
        lengths = self.skeleton.edge_lengths
        return lengths.cumsum()[self.edges] - (1 - self.fractions) * lengths[self.edges]

    def compute_likelihood_ratio(self, other: "Projection") -> float:
        """Return twice the log-likelihood ratio to ``other``, for points spread evenly along a skeleton.

        The distance of an outlier is capped at the inlier radius.
        """
        limit = min(self.compute_radius(INLIER_WIDTHS), other.compute_radius(INLIER_WIDTHS)) ** 2
        width = min(self.width, other.width)
        losses = [np.minimum(fit.squared_distances, limit).sum(dtype=np.float64) for fit in (other, self)]
        length_ratio = (self.skeleton.length + width) / (other.skeleton.length + width)
        return (losses[0] - losses[1]) / width**2 - 2 * len(self.edges) * np.log(length_ratio)


def count_edges(point_count: int) -> float:
    """Return the maximum number of edges in a skeleton of ``point_count`` points."""
    return min(point_count / _MIN_POINTS_PER_EDGE, _MAX_EDGE_COUNT)


def project_points(columns: np.ndarray, skeleton: Skeleton) -> Projection:
    """Find each point's nearest position on the skeleton."""
    return Projection(columns, skeleton, *_compute_projection(columns, skeleton.nodes, skeleton.edges))


def fit_skeleton(columns: np.ndarray, skeleton: Skeleton, round_count: int = 2) -> Projection:
    """Fit smooth paths, with edges as short as the noise and the number of points allow."""
    fit = project_points(columns, skeleton)
    for _ in range(round_count):
        fit = optimize_nodes(columns, fit.skeleton.resample_nodes(fit.spacing))
    return fit


def finalize_fit(fit: Projection) -> Projection:
    """Refit a skeleton whose topology is decided, with flexible paths and each fork placed by its arms alone.

    The points around a fork would pull it into the thickest arm, so as to cover that arm twice.
    """
    return optimize_nodes(fit.columns, fit.skeleton, 16, is_final=True) if fit.skeleton.forks else fit


def optimize_nodes(
    columns: np.ndarray, skeleton: Skeleton, iteration_count: int = 5, is_final: bool = False
) -> Projection:
    """Move the nodes so that the skeleton runs through the points. Every node must be on a path.

    Squared distances are traded against the logarithm of each path's length, which keeps it out of empty
    space, and the logarithm of its bending, so that it either bends freely or becomes straight. The method
    is iteratively reweighted least squares.
    """
    fit, nodes, edges = project_points(columns, skeleton), skeleton.nodes, skeleton.edges
    variance, squared_radius = fit.width**2, fit.compute_radius(INLIER_WIDTHS) ** 2
    density = columns.shape[1] / (skeleton.length + fit.width)
    tensions = variance / 2 * density / (skeleton.edge_lengths + fit.width)
    bending_weights = variance * (fit.path_sizes / _SMOOTHING_DIVISOR + 2 * len(columns))
    nearest, fractions, squared_distances = fit.edges, fit.fractions, fit.squared_distances
    min_bending = variance  # The first iteration is flexible, so that a straight path can acquire a bend.
    for _ in range(iteration_count):
        is_used = squared_distances < squared_radius
        for fork in skeleton.forks if is_final else ():
            squared_offsets = np.square(columns - nodes[fork, :, None]).sum(axis=0) - squared_distances
            is_used &= squared_offsets >= _FORK_EXCLUSION_WIDTHS**2 * variance
        matrix, sums = np.zeros((len(nodes), len(nodes))), _DAMPING * nodes
        _add_penalties(nodes, edges, skeleton.edge_paths, tensions, bending_weights, min_bending, matrix)
        _add_points(columns, edges, nearest, fractions, is_used, matrix, sums)
        nodes = np.linalg.solve(matrix, sums)
        nearest, fractions, squared_distances = _compute_projection(columns, nodes, edges)
        min_bending = variance if is_final else variance * _MIN_BENDING
    return Projection(columns, Skeleton(nodes, skeleton.paths), nearest, fractions, squared_distances)


def _compute_projection(columns: np.ndarray, nodes: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, ...]:
    count = columns.shape[1]
    outputs = np.zeros(count, np.int32), np.zeros(count, np.float32), np.full(count, np.inf, np.float32)
    buffers = np.empty(count, np.float32), np.empty(count, np.float32)
    _project_points(columns, nodes.astype(np.float32), edges, *buffers, *outputs)
    return outputs


@compile_kernel
def _project_points(
    columns: np.ndarray,
    nodes: np.ndarray,
    edges: np.ndarray,
    to_start: np.ndarray,
    to_end: np.ndarray,
    nearest: np.ndarray,
    fractions: np.ndarray,
    squared_distances: np.ndarray,
) -> None:
    """Project by the law of cosines, so that consecutive edges share the distances to their common node."""
    zero, one = np.float32(0), np.float32(1)
    # Edges tie at their common node. The margin gives a tie to the first edge, whatever the rounding.
    margin = np.float32(1.0001)
    for edge in range(len(edges)):
        start, end = edges[edge, 0], edges[edge, 1]
        for side in range(1 if edge and start == edges[edge - 1, 1] else 0, 2):
            to_start, to_end = to_end, to_start
            for point in range(len(to_end)):
                to_end[point] = zero
            for column in range(len(columns)):
                value = nodes[edges[edge, side], column]
                for point in range(len(to_end)):
                    offset = columns[column, point] - value
                    to_end[point] += offset * offset
        squared_length = np.float32(1e-30)
        for column in range(len(columns)):
            offset = nodes[end, column] - nodes[start, column]
            squared_length += offset * offset
        index, scale = np.int32(edge), one / (squared_length + squared_length)
        for point in range(len(to_end)):
            twice_dot = to_start[point] - to_end[point] + squared_length
            fraction = zero if twice_dot < zero else twice_dot * scale
            fraction = one if fraction > one else fraction
            distance = abs(to_start[point] - fraction * (twice_dot - fraction * squared_length))
            is_closer = margin * distance < squared_distances[point]
            nearest[point] = index if is_closer else nearest[point]
            fractions[point] = fraction if is_closer else fractions[point]
            squared_distances[point] = distance if is_closer else squared_distances[point]


@compile_kernel
def _add_points(
    columns: np.ndarray,
    edges: np.ndarray,
    nearest: np.ndarray,
    fractions: np.ndarray,
    is_used: np.ndarray,
    matrix: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add the squared distances of the points to the normal equations ``matrix @ nodes = sums``."""
    for point in range(len(nearest)):
        if is_used[point]:
            start, end = edges[nearest[point], 0], edges[nearest[point], 1]
            start_weight, end_weight = 1.0 - fractions[point], 1.0 * fractions[point]
            matrix[start, start] += start_weight * start_weight
            matrix[start, end] += start_weight * end_weight
            matrix[end, start] += start_weight * end_weight
            matrix[end, end] += end_weight * end_weight
            for column in range(len(columns)):
                sums[start, column] += start_weight * columns[column, point]
                sums[end, column] += end_weight * columns[column, point]


@compile_kernel
def _add_penalties(
    nodes: np.ndarray,
    edges: np.ndarray,
    edge_paths: np.ndarray,
    tensions: np.ndarray,
    bending_weights: np.ndarray,
    min_bending: float,
    matrix: np.ndarray,
) -> None:
    """Add the damping, and the quadratic bounds on the length and bending penalties, to ``matrix``."""
    for node in range(len(nodes)):
        matrix[node, node] += _DAMPING
    bendings, stencil = np.zeros(len(bending_weights)), (1.0, -2.0, 1.0)
    for edge in range(len(edges)):
        start, end = edges[edge, 0], edges[edge, 1]
        matrix[start, start] += tensions[edge]
        matrix[end, end] += tensions[edge]
        matrix[start, end] -= tensions[edge]
        matrix[end, start] -= tensions[edge]
        if edge and edge_paths[edge] == edge_paths[edge - 1]:
            for column in range(nodes.shape[1]):
                difference = nodes[edges[edge - 1, 0], column] - 2 * nodes[start, column] + nodes[end, column]
                bendings[edge_paths[edge]] += difference * difference
    for edge in range(1, len(edges)):
        if edge_paths[edge] == edge_paths[edge - 1]:
            stiffness = bending_weights[edge_paths[edge]] / (bendings[edge_paths[edge]] + min_bending)
            triple = (edges[edge - 1, 0], edges[edge, 0], edges[edge, 1])
            for row in range(3):
                for column in range(3):
                    matrix[triple[row], triple[column]] += stiffness * stencil[row] * stencil[column]
