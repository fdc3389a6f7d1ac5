"""Exact nearest neighbours and spanning trees by brute force, in single precision.

For the few thousand references that the finder uses, vectorised distances are faster than a space tree
in all but the lowest dimensions.
"""

from typing import NamedTuple

import numpy as np

from branchlab._utils.numba import compile_kernel
from branchlab._utils.threads import map_in_threads

_TASK_SIZE = 20_000_000  # Multiplications per thread task, which take a few milliseconds.
_GOLDEN_RATIO = (5**0.5 - 1) / 2
_LANE_STEP = 32  # Floats that one unrolled vector loop handles.


class Neighbors(NamedTuple):
    """The indices of each point's nearest references and their distances, in ascending order."""

    indices: np.ndarray
    distances: np.ndarray


def find_neighbors(points: np.ndarray, references: np.ndarray, count: int) -> Neighbors:
    """Find each point's ``count`` nearest references, or all references if there are fewer."""
    shape = (len(points), min(count, len(references)))
    indices, squared_distances = np.zeros(shape, np.int64), np.full(shape, np.inf, np.float32)
    # A low-discrepancy order spreads any run or period of similar references over the kernel's lanes.
    order = np.argsort(np.arange(len(references)) * _GOLDEN_RATIO % 1)
    points, columns = _as_float32(points), _as_float32(references[order].T)
    step = max(1, _TASK_SIZE // columns.size)
    tasks = [slice(start, start + step) for start in range(0, len(points), step)]
    list(
        map_in_threads(
            lambda rows: _find_neighbors(points[rows], columns, indices[rows], squared_distances[rows]), tasks
        )
    )
    return Neighbors(order[indices], np.sqrt(squared_distances, dtype=np.float64))


def build_reachability_tree(points: np.ndarray, core_radii: np.ndarray) -> np.ndarray:
    """Return the edges of the minimum spanning tree under the mutual reachability distance."""
    edges = np.zeros((len(points), 2), np.int64)
    _run_prim(_as_float32(points), _as_float32(points.T), _as_float32(core_radii**2), edges)
    return edges[1:]


def _as_float32(values: np.ndarray) -> np.ndarray:
    return np.require(values, np.float32, ["C", "W"])


@compile_kernel
def _compute_squared_distances(point: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    for other in range(len(out)):
        out[other] = 0
    for column in range(0, len(point) - 1, 2):
        first_value, second_value = point[column], point[column + 1]
        for other in range(len(out)):
            first, second = columns[column, other] - first_value, columns[column + 1, other] - second_value
            out[other] += first * first + second * second
    for column in range(len(point) - len(point) % 2, len(point)):
        value = point[column]
        for other in range(len(out)):
            difference = columns[column, other] - value
            out[other] += difference * difference


@compile_kernel
def _find_neighbors(
    points: np.ndarray, columns: np.ndarray, indices: np.ndarray, squared: np.ndarray
) -> None:
    """Select by counting, which vectorises and has no unpredictable branches.

    Each of at least ``count`` lanes has a nearest reference, so the ``count``-th nearest of those is an upper bound.
    """
    reference_count, count = columns.shape[1], indices.shape[1]
    lane_count = (2 * count // _LANE_STEP + 1) * _LANE_STEP
    distances = np.full(reference_count + lane_count, np.inf, np.float32)
    minima, keys = np.empty(lane_count, np.float32), np.empty(len(distances), np.int64)
    bits = distances.view(np.int32)  # Non-negative floats are ordered like their bits.
    for point in range(len(points)):
        _compute_squared_distances(points[point], columns, distances[:reference_count])
        for lane in range(lane_count):
            minima[lane] = np.inf
        for start in range(0, reference_count, lane_count):
            block = distances[start : start + lane_count]
            for lane in range(lane_count):
                minima[lane] = min(minima[lane], block[lane])
        limit = np.float32(0)
        for value in minima:
            smaller_count = np.int32(0)
            for lane in range(lane_count):
                smaller_count = np.int32(smaller_count + np.int32(minima[lane] < value))
            limit = max(limit, value) if smaller_count < count else limit
        key_count = tie_count = 0
        for lane in range(lane_count):
            for other in range(lane, reference_count if minima[lane] <= limit else 0, lane_count):
                keys[key_count] = np.int64(bits[other]) << 32 | other
                tie_count += distances[other] == limit
                key_count += (distances[other] < limit) | ((distances[other] == limit) & (tie_count <= count))
        for key in keys[:key_count]:
            rank = 0
            for other in range(key_count):
                rank += keys[other] < key
            if rank < count:
                indices[point, rank], squared[point, rank] = key & 0xFFFFFFFF, distances[key & 0xFFFFFFFF]


@compile_kernel
def _run_prim(points: np.ndarray, columns: np.ndarray, squared_radii: np.ndarray, edges: np.ndarray) -> None:
    """Fill ``edges[i]`` with the edge by which point ``i`` joins. An infinite radius marks a joined point."""
    count = len(points)
    distances, sources = np.empty(count, np.float32), np.zeros(count, np.int32)
    weights = np.full(count, np.inf, np.float32)
    newest = 0
    for _ in range(count - 1):
        _compute_squared_distances(points[newest], columns, distances)
        radius = squared_radii[newest]
        squared_radii[newest] = weights[newest] = np.inf
        for other in range(count):
            weight = max(distances[other], max(radius, squared_radii[other]))
            sources[other] = newest if weight < weights[other] else sources[other]
            weights[other] = min(weight, weights[other])
        min_weight = weights[newest]
        for other in range(count):
            if weights[other] < min_weight:
                newest, min_weight = other, weights[other]
        edges[newest, 0], edges[newest, 1] = sources[newest], newest
