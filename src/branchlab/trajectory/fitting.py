"""Fit a tree or a cycle to the landmarks that are connected to the root."""

from typing import NamedTuple

import numpy as np

from branchlab.trajectory.cycles import compute_phase_errors, compute_phases, has_loop, refit_phases
from branchlab.trajectory.fates import compute_fates
from branchlab.trajectory.graph import Graph, get_neighbor_count
from branchlab.trajectory.ordering import order_points
from branchlab.trajectory.refits import Votes, refit_tree, run_refits, select_tips
from branchlab.trajectory.tips import Tip, create_tip, find_tips
from branchlab.trajectory.tree import Segment, assign_segments, build_segments, trace_lines

_INTERVAL_LEVEL = 0.95
_INTERVAL_WIDTHS = (
    1.96 * 2**0.5
)  # The normal quantile of that level, for the noise of both the row and the root.
# Rows have a direction if they vary this many times more along the lines than in one direction across them.
_MIN_VARIANCE_RATIO = 2
_MAX_PHASE_ERROR = np.pi / 6  # A refit supports a cycle if its mean error is below this.


class Fit(NamedTuple):
    """A trajectory of some points. ``tips`` and ``support`` list the lineages first, and then the rejected tips."""

    times: np.ndarray
    margins: np.ndarray
    fates: np.ndarray
    segments: list[Segment]
    lines: list[np.ndarray]
    tips: list[Tip]
    support: np.ndarray
    has_direction: bool
    has_loop: bool


def fit_tree(
    points: np.ndarray,
    graph: Graph,
    starts: np.ndarray,
    given_tips: list[np.ndarray],
    refit_count: int,
    rng: np.random.Generator,
) -> Fit:
    """Order the points, and end a lineage at each of ``given_tips`` or else at each tip that most refits find."""
    ordering = order_points(points, graph, starts)
    times, found_tips = ordering.times, find_tips(ordering)
    refits = run_refits(points, ordering.starts, refit_tree, refit_count, rng)
    votes = Votes([refit.tips for refit in refits] or [found_tips], ordering)
    tips = [create_tip(rows[np.argsort(-times[rows])], len(times)) for rows in given_tips]
    tips = tips or select_tips(votes, found_tips, times)
    fates = compute_fates(ordering, given_tips or [tip.end_rows for tip in tips])
    candidates = votes.add_unmatched(tips)
    support = np.append(votes.compute_support(tips), votes.compute_support(candidates)[len(tips) :])
    segments = build_segments(times, fates)
    lines, positions = trace_lines(segments, assign_segments(segments, times, fates), points, times)
    margins, has_direction = _measure_noise(
        points, positions, [np.abs(refit.times - times) for refit in refits]
    )
    support = support * has_direction if refits else np.full(len(support), np.nan)
    return Fit(times, margins, fates, segments, lines, candidates, support, has_direction, has_loop(ordering))


def fit_cycle(
    points: np.ndarray, graph: Graph, starts: np.ndarray, refit_count: int, rng: np.random.Generator
) -> Fit:
    """Fit one lineage that returns to the root. Its times are proportional to the phase."""
    phases = compute_phases(points, graph, starts)
    angles = np.angle(phases) % (2 * np.pi)
    (line,), positions = trace_lines(
        [Segment(-1, 0, 2 * np.pi, (0,))], np.zeros(len(points), int), points, angles
    )
    line = np.vstack([line[1:], line[:1]])
    radius = np.linalg.norm(line - line.mean(axis=0), axis=1).mean() or 1
    errors = [
        compute_phase_errors(phases, each)
        for each in run_refits(points, starts, refit_phases, refit_count, rng)
    ]
    margins, has_direction = _measure_noise(points, positions, [radius * each for each in errors])
    support = np.mean([has_direction and each.mean() < _MAX_PHASE_ERROR for each in errors] or np.nan)
    segments, tip = [Segment(-1, 0, 2 * np.pi * radius, (0,))], create_tip(np.argsort(-angles), len(points))
    fates = np.ones((len(points), 1))
    return Fit(
        radius * angles, margins, fates, segments, [line], [tip], np.array([support]), has_direction, True
    )


def _measure_noise(
    points: np.ndarray, positions: np.ndarray, deviations: list[np.ndarray]
) -> tuple[np.ndarray, bool]:
    """Return the half-width of each point's interval, and whether the lines explain more than noise would.

    ``positions`` are the points' positions on the lines, and ``deviations`` how far each refit moves their times.
    """
    low, median, high = np.quantile(np.linalg.norm(points - positions, axis=1), [0.15, 0.5, 0.85])
    # The means of the bands are noisy themselves, which inflates the variance of the positions.
    explained = positions.var(axis=0).sum() - median**2 / get_neighbor_count(len(points))
    has_direction = bool(
        explained
        > _MIN_VARIANCE_RATIO * max(median**2 / max(points.shape[1] - 1, 1), ((high - low) / 1.3) ** 2)
    )
    if not deviations:
        return np.full(len(points), np.nan), has_direction
    width = (
        high - low
    ) / 1.3  # These quantiles of a distance are 1.25 to 1.5 noise SDs apart, in any dimension.
    return np.hypot(np.quantile(deviations, _INTERVAL_LEVEL, axis=0), _INTERVAL_WIDTHS * width), has_direction
