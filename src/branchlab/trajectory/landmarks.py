"""The rows that a trajectory is fitted to, from which all other rows are interpolated."""

from typing import NamedTuple

import numpy as np

from branchlab._utils.sampling import find_distinct_rows, sort_by_radius
from branchlab._utils.transforms import CHUNK_SIZE
from branchlab.hierarchy.neighbors import find_neighbors

MAX_LANDMARK_COUNT = 3000
_MIN_SELECTION_SIZE = 15  # Landmarks of a root mask or a tip, so that a rare one is represented.
_INTERPOLATION_COUNT = 8  # Nearest landmarks of a row.
# An outlier is this many times farther from those landmarks than their own, or nearly any, neighbourhood radius.
_OUTLIER_RATIO = 3
# Of the upper quartile of the radii. In the plane, background is then 25 times sparser.
_BACKGROUND_RATIO = 5
_MIN_CHAIN_VARIANCE = 0.95  # The fraction along one axis, from which neighbouring sparse rows form a chain.


class Landmarks(NamedTuple):
    """Points with their neighbourhood radii, and a row of values for each, which is NaN if it is not connected."""

    points: np.ndarray
    radii: np.ndarray
    values: np.ndarray

    def interpolate_values(self, points: np.ndarray) -> np.ndarray:
        """Average by inverse squared distance, which is exact at a landmark. An outlier gets NaN."""
        values, min_radius = np.empty((len(points), self.values.shape[1])), np.quantile(self.radii, 0.95)
        is_connected, known_values = np.isfinite(self.values[:, 0]), np.nan_to_num(self.values)
        for rows in (slice(start, start + CHUNK_SIZE) for start in range(0, len(points), CHUNK_SIZE)):
            indices, distances = find_neighbors(points[rows], self.points, _INTERPOLATION_COUNT)
            ratios = np.divide(distances[:, :1], distances, np.ones(distances.shape), where=distances > 0)
            weights = is_connected[indices] * ratios**2
            radii = np.maximum(np.median(self.radii[indices], axis=1), min_radius)
            weights[
                ~is_connected[indices[:, 0]] | (np.median(distances, axis=1) > _OUTLIER_RATIO * radii)
            ] = np.nan
            values[rows] = np.einsum(
                "ij,ijk->ik", weights / weights.sum(axis=1, keepdims=True), known_values[indices]
            )
        return values


def select_landmarks(
    points: np.ndarray, starts: np.ndarray, tips: list[np.ndarray], rng: np.random.Generator
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return the indices of some distinct points, and those of ``starts`` and of each of ``tips`` among them.

    The choice depends neither on the order of the rows, nor on a rotation of the columns.
    """
    rows, inverse = find_distinct_rows(points)
    order = sort_by_radius(points, rows)[rng.permutation(len(rows))]
    ranks = np.argsort(order)[inverse]
    selections = [np.unique(ranks[selection]) for selection in (starts, *tips)]
    chosen = [
        np.arange(min(len(rows), MAX_LANDMARK_COUNT)),
        *(each[:_MIN_SELECTION_SIZE] for each in selections),
    ]
    if len(rows) > MAX_LANDMARK_COUNT and tips:
        chosen.append(
            ranks[
                find_neighbors(points[[tip[0] for tip in tips]], points, _MIN_SELECTION_SIZE).indices
            ].ravel()
        )
    chosen_ranks = np.unique(np.concatenate(chosen))
    return rows[order[chosen_ranks]], [np.flatnonzero(np.isin(chosen_ranks, each)) for each in selections]


def remove_background(
    points: np.ndarray, rows: np.ndarray, selections: list[np.ndarray]
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Drop the landmarks ``rows`` that are background, which would join unrelated clusters.

    Background is far sparser than most rows, and unlike a sparse stretch of a path it does not lie on a line.
    ``selections`` index ``rows``. They are always kept, and are returned with their new indices.
    """
    radii = find_neighbors(points[rows], points[rows], _INTERPOLATION_COUNT).distances[:, -1]
    is_kept = radii <= _BACKGROUND_RATIO * np.quantile(radii, 0.75)
    if len(sparse_points := points[rows[~is_kept]]):
        neighborhoods = sparse_points[
            find_neighbors(sparse_points, sparse_points, _INTERPOLATION_COUNT).indices
        ]
        variances = np.linalg.svdvals(neighborhoods - neighborhoods.mean(axis=1, keepdims=True)) ** 2
        is_kept[~is_kept] = variances[:, 0] >= _MIN_CHAIN_VARIANCE * variances.sum(axis=1)
    is_kept[np.concatenate(selections)] = True
    return rows[is_kept], [(is_kept.cumsum() - 1)[selection] for selection in selections]
