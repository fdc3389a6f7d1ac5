"""The neighbourhoods on either side of a saddle, and two checks that a dip across them is a dip in density.

A projection piles points up wherever a curve turns away from its direction, and thins them out at a
narrow neck. Stopping at curvature excludes the first, and the ridge check the second.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from branchlab._utils.numba import compile_kernel
from branchlab.finder.graph import MIN_CLUSTER_SIZE, NeighborGraph

_FIRST_SIDE_SIZE = 12
_MAX_SIDE_SIZE = 2048
_MAX_SIDE_RATIO = 12  # Of the larger side to the smaller group. More rows add no power.
_CURVATURE_Z = 3  # Standard errors by which a bend must exceed the noise.
_PROBE_COUNT = 24  # Points at which a local density is evaluated.
_LOCAL_DIMENSION = 3  # In more dimensions, a ball that holds several points is wider than the valley.
# Balls blur a valley, so they are asked to confirm less depth than the windows show.
_MIN_PEAK_TO_RIDGE_RATIO = 1.3
_MIN_RIDGE_COUNT = 15  # Smaller balls are tried down to this many points, since a ridge may be narrow.


class Sides(NamedTuple):
    """The points nearest to a saddle through either group: ``first_count`` of the first, then the second's.

    ``is_curved`` tells whether either group bends at a larger scale.
    """

    points: np.ndarray
    first_count: int
    is_curved: bool
    rows: np.ndarray

    @property
    def mean_difference(self) -> np.ndarray:
        return self.points[self.first_count :].mean(axis=0) - self.points[: self.first_count].mean(axis=0)

    def compute_medians(self, values: np.ndarray) -> tuple[float, float]:
        """Return the median of per-point ``values`` on each side."""
        first, second = np.sort(values[: self.first_count]), np.sort(values[self.first_count :])
        return first[len(first) // 2], second[(len(second) - 1) // 2]

    def project_locally(self, normal: np.ndarray) -> np.ndarray:
        """Return coordinates along ``normal`` and along the two leading principal axes across it."""
        offsets, normal = self.points - self.points.mean(axis=0), normal / (np.linalg.norm(normal) or 1)
        along = offsets @ normal
        lateral = offsets - np.outer(along, normal)
        axes = np.linalg.eigh(lateral.T @ lateral)[1][:, 1 - _LOCAL_DIMENSION :]
        return np.column_stack([along, lateral @ axes[:, ::-1]])


def iterate_sides(graph: NeighborGraph, labels: np.ndarray, saddle: int) -> Iterator[Sides]:
    """Yield neighbourhoods of the edge ``saddle`` that double in size. A side stops growing where it bends."""
    ends = graph.get_ends(saddle)
    max_size = min(_MAX_SIDE_SIZE, _MAX_SIDE_RATIO * min(int((labels == labels[end]).sum()) for end in ends))
    first, second = (graph.traverse_group(labels, end, max_size) for end in ends)
    first_limit, second_limit = (_find_straight_size(graph.points[rows]) for rows in (first, second))
    is_curved = first_limit < len(first) or second_limit < len(second)
    for size in list_sizes(max(first_limit, second_limit)):
        first_count = min(size, first_limit)
        rows = np.append(first[:first_count], second[: min(size, second_limit)])
        yield Sides(graph.points[rows], first_count, is_curved, rows)


def has_ridge(sides: Sides, normal: np.ndarray, positions: np.ndarray, start: float, end: float) -> bool:
    """Tell whether the points with ``positions`` in a valley are locally about as dense as either side."""
    in_valley = (positions >= start) & (positions < end)
    if in_valley.sum() < MIN_CLUSTER_SIZE - 1:
        return False
    points, count = sides.project_locally(normal), max(MIN_CLUSTER_SIZE - 1, in_valley.sum() // 2)
    valley_distances = np.sort(cdist(select_probes(points[in_valley]), points))
    side_distances = [cdist(select_probes(side), side) for side in np.split(points, [sides.first_count])]
    while True:
        radius = np.sort(valley_distances[:, count])[_PROBE_COUNT // 4]
        peak_count = min(
            np.sort((each < radius).sum(axis=1))[_PROBE_COUNT * 7 // 8] - 1 for each in side_distances
        )
        if peak_count < _MIN_PEAK_TO_RIDGE_RATIO * count:
            return True
        if (count := count // 2) < _MIN_RIDGE_COUNT:
            return False


def select_probes(points: np.ndarray) -> np.ndarray:
    """Return a fixed number of the points at equal strides, with repeats if there are fewer."""
    return points[np.arange(_PROBE_COUNT) * len(points) // _PROBE_COUNT]


def list_sizes(max_size: int) -> list[int]:
    doublings = ((max_size - 1) // _FIRST_SIDE_SIZE).bit_length()
    return [min(_FIRST_SIDE_SIZE << power, max_size) for power in range(doublings + 1)]


def _find_straight_size(points: np.ndarray) -> int:
    """Return the size before the first bend that also shows at the next size. A chance bend does not."""
    sizes = list_sizes(len(points))
    order = np.argsort(np.square(points - points[0]).sum(axis=1), kind="stable")
    is_curved = [_is_curved(points[order[order < size]]) for size in sizes[1:]]
    return next((size for index, size in enumerate(sizes) if all(is_curved[index : index + 2])), sizes[-1])


@compile_kernel
def _is_curved(points: np.ndarray) -> bool:
    """Tell whether an inner quarter's mean lies significantly over one SD off the outer quarters' chord.

    The points are sorted by their distance from the saddle.
    """
    count, dimension = len(points) // 4, points.shape[1]
    means, chord = np.zeros((4, dimension)), np.zeros(dimension)
    for point in range(4 * count):
        for column in range(dimension):
            means[point // count, column] += points[point, column] / count
    for column in range(dimension):
        chord[column] = means[3, column] - means[0, column]
    sagittas, residual = np.zeros((2, dimension)), np.zeros(dimension)
    variances, total_variance = np.zeros(2), 0.0
    for inner in range(2):
        _compute_lateral_offset(means[inner + 1], means[0], chord, sagittas[inner])
    for point in range(4 * count):
        _compute_lateral_offset(points[point], means[point // count], chord, residual)
        total_variance += _compute_dot(residual, residual) / (4 * count)
        for inner in range(2):
            variances[inner] += _compute_dot(residual, sagittas[inner]) ** 2 / (4 * count)
    sampling_factor = (1 + 4 / 9 + 1 / 9) / count  # A sagitta weights three means by 1, 2/3 and 1/3.
    for inner in range(2):
        squared_length = _compute_dot(sagittas[inner], sagittas[inner])
        limit = variances[inner] / (squared_length + 1e-300) * (1 + _CURVATURE_Z**2 * sampling_factor)
        if squared_length - sampling_factor * total_variance > limit:
            return True
    return False


@compile_kernel
def _compute_lateral_offset(
    point: np.ndarray, origin: np.ndarray, direction: np.ndarray, out: np.ndarray
) -> None:
    for column in range(len(out)):
        out[column] = point[column] - origin[column]
    along = _compute_dot(out, direction) / (_compute_dot(direction, direction) + 1e-300)
    for column in range(len(out)):
        out[column] -= along * direction[column]


@compile_kernel
def _compute_dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for index in range(len(a)):
        total += a[index] * b[index]
    return total
