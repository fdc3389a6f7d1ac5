"""Repeat the whole fit on subsamples and with other numbers of components, and keep the tips that recur."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from branchlab._utils.progress import create_progress_bar
from branchlab._utils.threads import map_in_threads
from branchlab.hierarchy.neighbors import find_neighbors
from branchlab.trajectory.graph import build_graph
from branchlab.trajectory.ordering import Ordering, order_points
from branchlab.trajectory.tips import Tip, find_tips

_REFIT_FRACTION, _MAX_REFIT_SIZE = 0.7, 1500  # Of the landmarks.
_MIN_REFIT_DIMENSION = 10  # Refits use from this many principal components to all of them.
MIN_SUPPORT = 0.5
# Of the longest lineage. A shorter one is usually the part of the start population that lies behind the root.
_MIN_LENGTH_FRACTION = 0.3
MODE = "max"

Result = TypeVar("Result")


class Refit(NamedTuple):
    """The tips of one fit and its times, both extended to all points."""

    tips: list[Tip]
    times: np.ndarray


def run_refits(
    points: np.ndarray,
    starts: np.ndarray,
    fit: Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], Result],
    count: int,
    rng: np.random.Generator,
) -> list[Result]:
    """Call ``fit(sample, sample_starts, rows, nearest)`` on ``count`` subsamples of principal components.

    ``rows`` are the sample's indices in ``points``, and ``nearest`` is each point's nearest index in the sample.
    """
    size = min(int(np.ceil(_REFIT_FRACTION * len(points))), _MAX_REFIT_SIZE)
    dimensions = np.geomspace(points.shape[1], min(points.shape[1], _MIN_REFIT_DIMENSION), count).round()
    candidates = find_neighbors(points, points, 8).indices

    def run_refit(task: tuple[float, np.random.Generator]) -> Result:
        is_sampled = task[1].permutation(len(points)) < max(size, 2)
        is_sampled[starts[task[1].integers(len(starts))]] = True
        nearest = candidates[np.arange(len(points)), is_sampled[candidates].argmax(axis=1)]
        is_sampled[nearest] = True
        rows, nearest = np.flatnonzero(is_sampled), (is_sampled.cumsum() - 1)[nearest]
        return fit(
            np.ascontiguousarray(points[rows, : int(task[0])]), np.unique(nearest[starts]), rows, nearest
        )

    results = []
    with create_progress_bar(count, "refit") as bar:
        for result in map_in_threads(run_refit, zip(dimensions, rng.spawn(count), strict=True)):
            results.append(result)
            bar.update()
    return results


def refit_tree(sample: np.ndarray, starts: np.ndarray, rows: np.ndarray, nearest: np.ndarray) -> Refit:
    """Build the graph of a sample, order it and find its tips."""
    ordering = order_points(sample, build_graph(sample, starts, np.arange(len(sample)))[0], starts)
    tips = [
        Tip(np.flatnonzero(np.bincount(tip.rows, minlength=len(rows))[nearest]), rows[tip.end_rows])
        for tip in find_tips(ordering)
    ]
    return Refit(tips, ordering.times[nearest])


class Votes:
    """The tips that each of several fits found. Each of them supports at most one tip of a result."""

    def __init__(self, fits: list[list[Tip]], ordering: Ordering) -> None:
        self.tips, self._ordering, self._fit_count = (
            [tip for tips in fits for tip in tips],
            ordering,
            len(fits),
        )
        self._fit_indices = np.repeat(np.arange(len(fits)), list(map(len, fits)))
        self._descriptions = self._describe_tips(self.tips)

    def match_tips(self, tips: list[Tip]) -> np.ndarray:
        """Return the index in ``tips`` of each vote, or -1.

        Two tips match if the end of either lies mostly in the region of the other. The nearest match wins.
        """
        regions, ends, centers = self._describe_tips(tips)
        vote_regions, vote_ends, vote_centers = self._descriptions
        a, b = vote_regions @ ends.T, vote_ends @ regions.T
        is_match = {"max": np.maximum(a, b), "min": np.minimum(a, b), "a": a, "b": b}[MODE] >= 0.5
        distances = np.linalg.norm(vote_centers[:, None] - centers, axis=2)
        return np.where(is_match.any(axis=1), np.where(is_match, distances, np.inf).argmin(axis=1), -1)

    def compute_support(self, tips: list[Tip]) -> np.ndarray:
        """Return the fraction of the fits that found each of ``tips``."""
        is_found = np.zeros((self._fit_count, len(tips) + 1))
        is_found[self._fit_indices, self.match_tips(tips)] = 1
        return is_found[:, :-1].mean(axis=0)

    def add_unmatched(self, tips: list[Tip]) -> list[Tip]:
        """Append the votes that match no earlier tip, so that every vote has a tip."""
        while len(unmatched := np.flatnonzero(self.match_tips(tips) < 0)):
            tips = [*tips, self.tips[unmatched[0]]]
        return tips

    def _describe_tips(self, tips: list[Tip]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        regions, ends = np.zeros((2, len(tips), len(self._ordering.times)), np.float32)
        for index, tip in enumerate(tips):
            regions[index, tip.rows], ends[index, tip.end_rows] = 1, 1 / len(tip.end_rows)
        return regions, ends, ends @ self._ordering.denoised


def select_tips(votes: Votes, tips: list[Tip], times: np.ndarray) -> list[Tip]:
    """Remove the tips that are too early, then the least supported, whose votes may pass to another."""
    tips = votes.add_unmatched(tips)
    while len(tips) > 1 and (support := votes.compute_support(tips)).min() < MIN_SUPPORT:
        tips = [tip for index, tip in enumerate(tips) if index != len(tips) - 1 - support[::-1].argmin()]
    lengths = np.array([np.median(times[tip.end_rows]) for tip in tips])
    return [
        tips[index]
        for index in np.argsort(-lengths)
        if lengths[index] >= _MIN_LENGTH_FRACTION * lengths.max()
    ]
