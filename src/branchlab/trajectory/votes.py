"""The support of a tip, which is the fraction of refits that find it, and the choice of tips by their support."""

import numpy as np

from branchlab.trajectory.tips import Tip

_MIN_SUPPORT = 2 / 3
# Of the longest lineage. A shorter one is usually the part of the start population that lies behind the root.
_MIN_LENGTH_FRACTION = 0.3


class Votes:
    """The tips that each of several fits found, as indices of ``points``.

    Each is a vote for one tip of a result: the nearest of those whose end lies mostly in its region.
    """

    def __init__(self, fits: list[list[Tip]], points: np.ndarray) -> None:
        self._tips, self._points = [tip for tips in fits for tip in tips], points
        self._fit_indices = np.repeat(np.arange(len(fits)), list(map(len, fits)))
        self._centers = np.array([points[tip.end_rows].mean(axis=0) for tip in self._tips])
        self._regions = np.array([np.bincount(tip.rows, minlength=len(points)) > 0 for tip in self._tips])

    def compute_support(self, tips: list[Tip]) -> np.ndarray:
        """Return the fraction of the fits that vote for each of ``tips``."""
        distances = np.array([self._measure_distances(tip) for tip in tips])
        is_cast, has_vote = (
            np.isfinite(distances).any(axis=0),
            np.zeros((self._fit_indices[-1] + 1, len(tips))),
        )
        has_vote[self._fit_indices[is_cast], distances.argmin(axis=0)[is_cast]] = 1
        return has_vote.mean(axis=0)

    def list_unmatched(self, tips: list[Tip]) -> list[Tip]:
        """List the votes that are neither for one of ``tips`` nor for an earlier vote in the list."""
        unmatched, distances = [], np.min([self._measure_distances(tip) for tip in tips], axis=0)
        for index, tip in enumerate(self._tips):
            if np.isinf(distances[index]):
                unmatched.append(tip)
                distances = np.minimum(distances, self._measure_distances(tip))
        return unmatched

    def select_tips(self, tips: list[Tip], distances: np.ndarray) -> list[Tip]:
        """Add the tips that only refits found. Remove the least supported one by one, and then the short ones.

        The votes of a removed tip may pass to another, so a tip that the fits place differently is kept once.
        The result is sorted by support, and then by ``distances`` from the root.
        """
        tips = (tips + self.list_unmatched(tips))[::-1]  # On a tie, the tip of a refit is removed first.
        while (support := self.compute_support(tips)).min() < _MIN_SUPPORT and len(tips) > 1:
            del tips[support.argmin()]
        lengths = np.array([distances[tip.end_rows].mean() for tip in tips])
        is_long = lengths >= _MIN_LENGTH_FRACTION * lengths.max()
        return [tips[index] for index in np.lexsort([-lengths, -support]) if is_long[index]]

    def _measure_distances(self, tip: Tip) -> np.ndarray:
        distances = np.linalg.norm(self._centers - self._points[tip.end_rows].mean(axis=0), axis=1)
        return np.where(self._regions[:, tip.end_rows].mean(axis=1) >= 0.5, distances, np.inf)
