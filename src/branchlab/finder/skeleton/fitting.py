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
INLIER_WIDTHS = 4  # A point farther than this beyond the median distance does not move the skeleton.
_MIN_POINTS_PER_EDGE = 8
_MAX_EDGE_COUNT = 80
_DAMPING = 0.01  # In points. It holds a node in place that no point projects onto.
# A path's bending penalty is weighted by its point count over this divisor: search, then final fit.
_SEARCH_SMOOTHING, _FINAL_SMOOTHING = 3, 15
# Added to a path's bending, in units of the variance. A small value lets a path become exactly straight.
_SEARCH_MIN_BENDING, _FINAL_MIN_BENDING = 1e-4, 0.5
_SPARSE_DENSITY_RATIO = 3  # A path this many times sparser than the skeleton is penalised by its own density.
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
        edge_count = min(len(self.edges) / _MIN_POINTS_PER_EDGE, _MAX_EDGE_COUNT)
        return max(2 * self.width, self.skeleton.length / edge_count)

    def compute_radius(self, widths: float) -> float:
        """Return the distance that lies this many widths beyond the median point's."""
        return self._median_and_width[0] + widths * self.width

    @cached_property
    def paths(self) -> np.ndarray:
        return self.skeleton.edge_paths[self.edges]

    @cached_property
    def path_scales(self) -> np.ndarray:
        """How many times thicker than the whole skeleton each path is: its median distance, at least 1.

        The lower end of a confidence interval is used, so that paths of equal thickness all get 1.
        """
        median = self._median_and_width[0]
        scales = np.ones(len(self.skeleton.paths))
        counts = np.bincount(self.paths, minlength=len(scales))
        ranks = np.floor(counts / 2 - np.sqrt(counts)).astype(int)
        near_counts = np.bincount(self.paths, self.squared_distances <= median**2, len(scales))
        for index in np.flatnonzero(near_counts <= ranks):
            if counts[index]:
                squared = np.partition(self.squared_distances[self.paths == index], ranks[index])[
                    ranks[index]
                ]
                scales[index] = max(1, np.sqrt(squared) / max(median, self.width / 2))
        return scales

    @cached_property
    def is_inlier(self) -> np.ndarray:
        return (
            self.squared_distances
            < np.square(self.compute_radius(INLIER_WIDTHS) * self.path_scales)[self.paths]
        )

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


def project_points(columns: np.ndarray, skeleton: Skeleton) -> Projection:
    """Find each point's nearest position on the skeleton."""
    return Projection(columns, skeleton, *_project_points(columns, skeleton.nodes, skeleton.edges))


def fit_skeleton(columns: np.ndarray, skeleton: Skeleton, round_count: int = 2) -> Projection:
    """Fit smooth paths, with edges as short as the noise and the number of points allow."""
    fit = project_points(columns, skeleton)
    for _ in range(round_count):
        fit = optimize_nodes(columns, fit.skeleton.resample_nodes(fit.spacing))
    return fit


def finalize_fit(fit: Projection) -> Projection:
    """Refit a skeleton whose topology is decided, with less smoothing and each fork placed by its arms alone.

    The points around a fork would pull it into the thickest arm, so as to cover that arm twice.
    """
    return optimize_nodes(fit.columns, fit.skeleton, 16, is_final=True) if fit.skeleton.forks else fit


def optimize_nodes(
    columns: np.ndarray, skeleton: Skeleton, iteration_count: int = 5, is_final: bool = False
) -> Projection:
    """Move the nodes so that the skeleton runs through the points. Every node must be on a path.

    Squared distances are traded against the logarithm of each path's length, which keeps it out of empty
    space, and the logarithm of its bending, so that it either bends freely or becomes straight. Each path
    has its own density and thickness, so a dense, thin part does not shorten a sparse, thick one.
    """
    fit, nodes, edge_paths = project_points(columns, skeleton), skeleton.nodes.copy(), skeleton.edge_paths
    variance, scales = fit.width**2, fit.path_scales
    mean_density = columns.shape[1] / (skeleton.length + fit.width)
    path_densities = (fit.path_sizes + 1) / (skeleton.path_lengths + fit.width)
    densities = np.minimum(mean_density, _SPARSE_DENSITY_RATIO * path_densities)
    smoothing = _FINAL_SMOOTHING if is_final else _SEARCH_SMOOTHING
    projection = _optimize_nodes(
        columns,
        nodes,
        skeleton.edges,
        edge_paths,
        (fit.edges, fit.fractions, fit.squared_distances),
        np.square(fit.compute_radius(INLIER_WIDTHS) * scales)[edge_paths],
        variance / 2 * densities[edge_paths] / (skeleton.edge_lengths + fit.width),
        variance * (fit.path_sizes / smoothing + 2 * len(columns)),
        # The first iteration is flexible, so that a straight path can acquire a bend.
        variance
        * np.array([1] + [_FINAL_MIN_BENDING if is_final else _SEARCH_MIN_BENDING] * (iteration_count - 1)),
        np.array(list(skeleton.forks) if is_final else [], np.int64),
        _FORK_EXCLUSION_WIDTHS**2 * variance,
    )
    return Projection(columns, Skeleton(nodes, skeleton.paths), *projection)


@compile_kernel
def compute_arm_losses(
    columns: np.ndarray, bases: np.ndarray, tips: np.ndarray, limits: np.ndarray
) -> np.ndarray:
    """For each segment from a base to a tip, sum the squared distances to it, each capped at its limit."""
    losses, nodes, edges = np.zeros(len(tips)), np.empty((2, len(columns))), np.arange(2).reshape(1, 2)
    for arm in range(len(tips)):
        for column in range(len(columns)):
            nodes[0, column], nodes[1, column] = bases[arm, column], tips[arm, column]
        squared_distances, loss = _project_points(columns, nodes, edges)[2], 0.0
        for point in range(len(limits)):
            loss += min(squared_distances[point], limits[point])
        losses[arm] = loss
    return losses


@compile_kernel
def _project_points(columns: np.ndarray, nodes: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, ...]:
    """Project by the law of cosines, so that consecutive edges share the distances to their common node."""
    count, zero, one = columns.shape[1], np.float32(0), np.float32(1)
    nearest, fractions = np.zeros(count, np.int32), np.zeros(count, np.float32)
    best = np.full(count, np.inf, np.float32)
    to_start, to_end = np.empty(count, np.float32), np.empty(count, np.float32)
    for edge in range(len(edges)):
        start, end = edges[edge, 0], edges[edge, 1]
        if edge and start == edges[edge - 1, 1]:
            to_start, to_end = to_end, to_start
        else:
            _compute_squared_distances(columns, nodes[start], to_start)
        _compute_squared_distances(columns, nodes[end], to_end)
        length = np.float32(1e-30)
        for column in range(len(columns)):
            length += np.float32(nodes[end, column] - nodes[start, column]) ** 2
        index, scale = np.int32(edge), np.float32(0.5) / length
        for point in range(count):
            twice_dot = to_start[point] - to_end[point] + length
            fraction = min(max(twice_dot * scale, zero), one)
            distance = max(to_start[point] - fraction * (twice_dot - fraction * length), zero)
            is_closer = distance < best[point]
            nearest[point] = index if is_closer else nearest[point]
            fractions[point] = fraction if is_closer else fractions[point]
            best[point] = distance if is_closer else best[point]
    return nearest, fractions, best


@compile_kernel
def _compute_squared_distances(columns: np.ndarray, node: np.ndarray, out: np.ndarray) -> None:
    for point in range(len(out)):
        out[point] = 0
    for column in range(len(columns)):
        value, values = np.float32(node[column]), columns[column]
        for point in range(len(out)):
            out[point] += (values[point] - value) * (values[point] - value)


@compile_kernel
def _optimize_nodes(
    columns: np.ndarray,
    nodes: np.ndarray,
    edges: np.ndarray,
    edge_paths: np.ndarray,
    projection: tuple[np.ndarray, ...],
    squared_radii: np.ndarray,
    tensions: np.ndarray,
    bending_weights: np.ndarray,
    min_bendings: np.ndarray,
    excluded_forks: np.ndarray,
    squared_exclusion_radius: float,
) -> tuple[np.ndarray, ...]:
    """Update ``nodes`` in place, by iteratively reweighted least squares. Return the last projection."""
    (dimension, count), node_count = columns.shape, len(nodes)
    to_fork = np.empty(count, np.float32)
    for min_bending in min_bendings:
        nearest, fractions, squared_distances = projection
        matrix, sums = np.zeros((node_count, node_count)), np.empty((node_count, dimension))
        for node in range(node_count):
            matrix[node, node] = _DAMPING
            for column in range(dimension):
                sums[node, column] = _DAMPING * nodes[node, column]
        _add_penalties(nodes, edges, edge_paths, tensions, bending_weights, min_bending, matrix)
        for fork in excluded_forks:
            _compute_squared_distances(columns, nodes[fork], to_fork)
            for point in range(count):
                if to_fork[point] - squared_distances[point] < squared_exclusion_radius:
                    squared_distances[point] = np.inf
        for point in range(count):
            edge, fraction = nearest[point], fractions[point]
            if squared_distances[point] < squared_radii[edge]:
                start, end = edges[edge, 0], edges[edge, 1]
                matrix[start, start] += (1 - fraction) * (1 - fraction)
                matrix[start, end] += (1 - fraction) * fraction
                matrix[end, start] += (1 - fraction) * fraction
                matrix[end, end] += fraction * fraction
                for column in range(dimension):
                    sums[start, column] += (1 - fraction) * columns[column, point]
                    sums[end, column] += fraction * columns[column, point]
        _solve_sparse(matrix, sums, nodes)
        projection = _project_points(columns, nodes, edges)
    return projection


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


@compile_kernel
def _solve_sparse(matrix: np.ndarray, sums: np.ndarray, out: np.ndarray) -> None:
    """Solve a positive definite system by elimination from the last row up, skipping zeros.

    Forks are numbered before the nodes between them, so this order causes almost no fill-in.
    """
    for pivot in range(len(matrix) - 1, 0, -1):
        for row in range(pivot):
            if matrix[pivot, row]:
                factor = matrix[pivot, row] / matrix[pivot, pivot]
                for column in range(row + 1):
                    matrix[row, column] -= factor * matrix[pivot, column]
                for column in range(sums.shape[1]):
                    sums[row, column] -= factor * sums[pivot, column]
    for row in range(len(matrix)):
        for other in range(row):
            if matrix[row, other]:
                for column in range(sums.shape[1]):
                    sums[row, column] -= matrix[row, other] * out[other, column]
        for column in range(sums.shape[1]):
            out[row, column] = sums[row, column] / matrix[row, row]
