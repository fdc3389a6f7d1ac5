"""Fit a tree or a cycle to the landmarks that are connected to the root."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, ndtri

from branchlab.trajectory.cycles import compute_phase_errors, compute_phases, has_loop
from branchlab.trajectory.fates import compute_fates
from branchlab.trajectory.ordering import order_points, refine_times
from branchlab.trajectory.refits import Refitter, Subsample
from branchlab.trajectory.tips import Tip, create_tip, find_tips
from branchlab.trajectory.tree import Segment, assign_segments, build_segments, trace_lines
from branchlab.trajectory.votes import Votes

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
    has_loop: bool


class _Refit(NamedTuple):
    """What a subsample gives, extended to all points."""

    tips: list[Tip]
    times: np.ndarray


def fit_tree(refitter: Refitter, given_tips: list[np.ndarray]) -> Fit:
    """Order the points, and end a lineage at each of ``given_tips`` or else at each tip that most refits find."""
    points, graph, starts, _ = refitter
    ordering = order_points(points, graph, starts)
    found_tips = find_tips(ordering)
    refits = refitter._replace(starts=ordering.starts).run_refits(_refit_tree)
    votes = Votes([refit.tips for refit in refits] or [found_tips], ordering.denoised)
    tips = [create_tip(rows[np.argsort(-ordering.times[rows])], graph.neighbor_count) for rows in given_tips]
    tips = tips or votes.select_tips(found_tips, ordering.distances)
    fates = compute_fates(ordering, given_tips or [tip.end_rows for tip in tips])
    rejected = [
        tip for tip in votes.list_unmatched(tips) if not any(_covers_tip(rows, tip) for rows in given_tips)
    ]
    support = np.append(votes.compute_support(tips), votes.compute_support(tips + rejected)[len(tips) :])
    times = refine_times(points, ordering, fates)
    segments = build_segments(times, fates, np.array([times[tip.end_rows].max() for tip in tips]))
    lines, positions = trace_lines(segments, assign_segments(segments, times, fates), points, times)
    # Distances shrink with the number of components, which moves no row.
    deviations = [np.abs(each.times * times.sum() / (each.times.sum() or 1) - times) for each in refits]
    margins = _compute_margins(points - positions, deviations)
    support = support if refits else np.full(len(support), np.nan)
    return Fit(times, margins, fates, segments, lines, tips + rejected, support, has_loop(ordering))


def fit_cycle(refitter: Refitter) -> Fit:
    """Fit one lineage that returns to the root. Its times are proportional to the phase."""
    points, graph, starts, _ = refitter
    phases = compute_phases(points, graph, starts)
    angles = np.angle(phases) % (2 * np.pi)
    angles[starts[phases[starts].real.argmax()]] = 0
    (line,), positions = trace_lines(
        [Segment(-1, 0, 2 * np.pi, (0,))], np.zeros(len(points), int), points, angles
    )
    line = np.vstack([line[1:], line[1:2]])
    radius = np.linalg.norm(line - line.mean(axis=0), axis=1).mean() or 1
    errors = [compute_phase_errors(phases, each) for each in refitter.run_refits(_refit_cycle)]
    margins = _compute_margins(points - positions, [radius * each for each in errors])
    support = np.mean([each.mean() < _MAX_PHASE_ERROR for each in errors] or np.nan)
    segments, tip = (
        [Segment(-1, 0, 2 * np.pi * radius, (0,))],
        create_tip(np.argsort(-angles), graph.neighbor_count),
    )
    fates = np.ones((len(points), 1))
    return Fit(radius * angles, margins, fates, segments, [line], [tip], np.array([support]), True)


def _covers_tip(given_rows: np.ndarray, tip: Tip) -> bool:
    """Return True if a given tip covers the end of a found one, or lies to a large part in its region."""
    return np.isin(tip.end_rows, given_rows).mean() >= 0.5 or np.isin(given_rows, tip.rows).mean() >= 1 / 3


def _refit_tree(sample: Subsample) -> _Refit:
    ordering = order_points(sample.points, sample.graph, sample.starts)
    tips = [
        Tip(
            np.flatnonzero(np.bincount(tip.rows, minlength=len(sample.rows))[sample.nearest]),
            sample.rows[tip.end_rows],
        )
        for tip in find_tips(ordering)
    ]
    return _Refit(tips, ordering.times[sample.nearest])


def _refit_cycle(sample: Subsample) -> np.ndarray:
    return compute_phases(sample.points, sample.graph, sample.starts)[sample.nearest]


def _compute_margins(residuals: np.ndarray, deviations: list[np.ndarray]) -> np.ndarray:
    """Return the half-width of each point's 95% interval, or NaN without refits.

    It combines the noise of the point and of the root, which the ``residuals`` from the lines show, with how far
    the refits move the point's time. Of the default 20 ``deviations``, the largest is the 95th percentile.
    """
    if not deviations:
        return np.full(len(residuals), np.nan)
    variance = np.median(np.square(residuals).sum(axis=1)) / chdtri(max(residuals.shape[1] - 1, 1), 0.5)
    return np.hypot(
        np.quantile(deviations, 0.95, axis=0, method="higher"), ndtri(0.975) * np.sqrt(2 * variance)
    )
