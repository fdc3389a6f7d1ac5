"""Find the skeleton of one cluster: propose too many branches, and keep those that pass the fork test."""

from typing import NamedTuple

import numpy as np

from branchlab.finder.skeleton.fitting import (
    INLIER_WIDTHS,
    NOISE_WIDTHS,
    Projection,
    fit_skeleton,
    project_points,
)
from branchlab.finder.skeleton.forks import ForkTest, compute_path_evidence
from branchlab.finder.skeleton.proposals import MIN_BRANCH_SIZE, fit_star, propose_branch

_MAX_PROPOSAL_COUNT = 30
# Twice the log-likelihood ratio per point by which a fit must beat a simpler one to replace it,
# and that from which straight arms no longer describe the points at all.
_MIN_GAIN, _MAX_STAR_LOSS = 0.1, 0.5
# An arm has a free direction, so with fewer points it can point at any clump of similar rows.
_MIN_ROWS_PER_DIMENSION = 3


class Candidate(NamedTuple):
    """A rejected branch: its evidence, its line from fork to tip, and the fraction of points on it."""

    evidence: float
    line: np.ndarray
    fraction: float


class SearchResult(NamedTuple):
    """A skeleton, the evidence for each of its paths, and the rejected branches."""

    fit: Projection
    evidence: np.ndarray
    rejected: list[Candidate]


def search_tree(fit: Projection, test: ForkTest, max_tip_count: float = np.inf) -> SearchResult:
    """From ``fit``, find the tree in which every branch has ``test.min_evidence``. It may be a single path.

    Each round adds one branch and removes those that fail. The search continues while that adds a tip, or
    leads to a better fit with no less evidence, and stops at ``max_tip_count``.
    """
    result = _prune_tree(fit, test)
    rejected = list(result.rejected)
    for _ in range(_MAX_PROPOSAL_COUNT):
        if result.fit.skeleton.tip_count >= max_tip_count:
            break
        grown = _prune_tree(fit_skeleton(fit.columns, propose_branch(result.fit)), test)
        rejected += grown.rejected
        added_count = grown.fit.skeleton.tip_count - result.fit.skeleton.tip_count
        is_improved = _is_better(grown.fit, result.fit) and grown.evidence.min() >= result.evidence.min()
        if added_count < 0 or (added_count == 0 and not is_improved):
            break
        result = grown
    return result._replace(rejected=rejected)


def apply_pooled_test(result: SearchResult, test: ForkTest) -> SearchResult:
    """Fit three straight branches to a path or a Y, and accept them if their pooled gaps pass."""
    star = fit_star(result.fit, 3)
    evidence = test.measure_star(star) if _is_plausible(star, result.fit) else 0.0
    if not result.fit.skeleton.forks:
        if evidence >= test.min_evidence:
            return SearchResult(star, np.full(3, evidence), result.rejected)
        candidate = _create_candidate(star, int(star.path_sizes.argmin()), 0, evidence)
        return result._replace(rejected=[*result.rejected, candidate])
    if not match_groups(star.paths, result.fit.paths, 3).all():
        return result
    fit = result.fit if _is_better(result.fit, star) else star
    return SearchResult(fit, np.full(3, max(result.evidence.min(), evidence)), result.rejected)


def force_star(tree: Projection, test: ForkTest, branch_count: int) -> SearchResult:
    """Fit one fork with ``branch_count`` branches, whatever the evidence. ``tree`` is the fit of a free search."""
    star = fit_star(tree, branch_count)
    pooled_evidence = test.measure_star(star) if branch_count == 3 and _is_plausible(star, tree) else 0.0
    has_same_topology = len(tree.skeleton.forks) == 1 and tree.skeleton.tip_count == branch_count
    curved = tree if has_same_topology else fit_skeleton(star.columns, star.skeleton)
    best = curved if _is_better(curved, star) else star
    evidence = compute_path_evidence(test.measure_gaps(best), branch_count)
    return SearchResult(best, np.maximum(evidence, pooled_evidence), [])


def match_groups(labels: np.ndarray, other_labels: np.ndarray, group_count: int) -> np.ndarray:
    """Mark which of ``group_count`` groups have a Jaccard index above 0.5 with a group of ``other_labels``."""
    other_count = other_labels.max() + 1
    shared = np.bincount(labels * other_count + other_labels, minlength=group_count * other_count)
    shared = shared.reshape(group_count, other_count)
    return (3 * shared > shared.sum(axis=0) + shared.sum(axis=1)[:, None]).any(axis=1)


def _is_plausible(star: Projection, other: Projection) -> bool:
    """Return True if straight arms describe the points at all. On a curve, their gaps mean nothing."""
    return other.compute_likelihood_ratio(star) < _MAX_STAR_LOSS * len(star.edges)


def _is_better(fit: Projection, simpler: Projection) -> bool:
    """Return True if ``fit`` has a clearly higher likelihood, or reaches a sparse branch that ``simpler`` misses.

    The likelihood spreads the points evenly, so it does not reward the latter.
    """
    if np.count_nonzero(fit.is_inlier) - np.count_nonzero(simpler.is_inlier) >= 2 * MIN_BRANCH_SIZE:
        return True
    return fit.compute_likelihood_ratio(simpler) >= _MIN_GAIN * len(fit.edges)


def _prune_tree(fit: Projection, test: ForkTest) -> SearchResult:
    """Remove stubs, and the smaller path beside a failed gap, until all gaps pass."""
    rejected: list[Candidate] = []
    while True:
        fit = _remove_stubs(fit)
        skeleton, gaps = fit.skeleton, test.measure_gaps(fit)
        failures = [gap for gap in gaps if gap.evidence < test.min_evidence]
        if not failures:
            return SearchResult(fit, compute_path_evidence(gaps, len(skeleton.paths)), rejected)
        weights = fit.path_sizes * skeleton.path_lengths
        gap = min(failures, key=lambda gap: weights[list(gap.paths)].min())
        indices = [i for i in gap.paths if not skeleton.is_inner(i) or _is_short_path(fit, i)] or gap.paths
        removed = min(indices, key=weights.__getitem__)
        if not skeleton.is_inner(removed):
            rejected.append(_create_candidate(fit, removed, gap.fork, gap.evidence))
        fit = fit_skeleton(fit.columns, skeleton.remove_path(removed))


def _create_candidate(fit: Projection, path_index: int, fork: int, evidence: float) -> Candidate:
    line = fit.skeleton.nodes[fit.skeleton.orient_path(path_index, fork)]
    return Candidate(evidence, line, np.mean(fit.paths == path_index))


def _remove_stubs(fit: Projection) -> Projection:
    """Remove the tips' paths that hold too few points, or that stay within the noise of the others."""
    initial, min_size = fit, max(MIN_BRANCH_SIZE, _MIN_ROWS_PER_DIMENSION * len(fit.columns))
    while fit.skeleton.forks:
        skeleton, min_clearance = fit.skeleton, NOISE_WIDTHS * initial.width
        margins = {
            index: min(skeleton.compute_clearance(index) / min_clearance, fit.path_sizes[index] / min_size)
            for index in skeleton.tip_paths
        }
        weakest = min(margins, key=margins.__getitem__)
        if margins[weakest] >= 1:
            break
        fit = project_points(fit.columns, skeleton.remove_path(weakest))
    return fit if fit is initial else fit_skeleton(fit.columns, fit.skeleton, 1)


def _is_short_path(fit: Projection, path_index: int) -> bool:
    """Return True if the inlier radii of the two ends of a path overlap, so that they could be one fork."""
    return fit.skeleton.path_lengths[path_index] < 2 * max(INLIER_WIDTHS * fit.width, fit.spacing)
