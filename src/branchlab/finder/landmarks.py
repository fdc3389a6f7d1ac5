"""Sampled points with a known cluster, which label all other rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from branchlab._utils.threads import map_in_threads
from branchlab.finder.graph import SEARCH_SAMPLE_SIZE
from branchlab.finder.sampling import OUTLIER_RADIUS_RATIO
from branchlab.hierarchy.neighbors import find_neighbors

# Above SEARCH_SAMPLE_SIZE landmarks, a row is compared with pivots, then with the landmarks near its pivot.
_PIVOT_STRIDE = 25
_CANDIDATE_COUNT = 600


@dataclass(frozen=True)
class Landmarks:
    """A row has the cluster of its nearest landmark, unless it is far beyond that landmark's core radius."""

    points: np.ndarray
    core_radii: np.ndarray
    clusters: np.ndarray

    def classify_points(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each point's cluster or -1, and its sparsity: an estimate of its core radius."""
        is_large = len(self.points) > SEARCH_SAMPLE_SIZE
        indices, distances = (
            self._search_near_pivots(points) if is_large else _find_nearest(points, self.points)
        )
        far = np.flatnonzero(distances > OUTLIER_RADIUS_RATIO * self.core_radii[indices])
        indices[far], distances[far] = _find_nearest(
            points[far], self.points
        )  # The pivots may have missed it.
        radii = self.core_radii[indices]
        clusters = np.where(distances > OUTLIER_RADIUS_RATIO * radii, -1, self.clusters[indices])
        return clusters, np.maximum(distances, radii)

    @cached_property
    def _candidates(self) -> list[np.ndarray]:
        """For each pivot, the landmarks that are nearest to it, and those whose nearest pivot it is."""
        pivots = self.points[::_PIVOT_STRIDE]
        cells = _find_nearest(self.points, pivots)[0]
        centered = self.points - self.points[0].astype(np.float64)
        squared_norms, candidates = np.einsum("ij,ij->i", centered, centered), []
        for index, pivot in enumerate(pivots):
            distances = squared_norms - 2 * (centered @ (pivot - self.points[0]))
            limit = np.partition(distances, _CANDIDATE_COUNT)[_CANDIDATE_COUNT]
            candidates.append(np.flatnonzero((distances <= limit) | (cells == index)))
        return candidates

    def _search_near_pivots(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        indices, distances, candidates = np.zeros(len(points), int), np.zeros(len(points)), self._candidates

        def search_cell(cell: tuple[int, np.ndarray]) -> None:
            pivot, rows = cell
            nearest, distances[rows] = _find_nearest(points[rows], self.points[candidates[pivot]])
            indices[rows] = candidates[pivot][nearest]

        cells = group_rows(_find_nearest(points, self.points[::_PIVOT_STRIDE])[0], len(candidates))
        list(map_in_threads(search_cell, [cell for cell in enumerate(cells) if len(cell[1])]))
        return indices, distances


def group_rows(labels: np.ndarray, label_count: int) -> list[np.ndarray]:
    """List the indices that have each label from 0 to ``label_count - 1``. Negative labels are skipped."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.searchsorted(labels[order], np.arange(label_count)))[1:]


def _find_nearest(points: np.ndarray, references: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    indices, distances = find_neighbors(points, references, 1)
    return indices[:, 0], distances[:, 0]
