"""Find the skeleton of one cluster: propose too many branches, and keep those that pass the fork test."""

from typing import NamedTuple

import numpy as np

from branchlab.finder.skeleton.fitting import Projection, fit_skeleton, project_points
from branchlab.finder.skeleton.forks import ForkTest, compute_path_evidence
from branchlab.finder.skeleton.proposals import MIN_BRANCH_SIZE, fit_star, propose_branch, trace_skeleton
from branchlab.hierarchy.neighbors import Neighbors

_MAX_PROPOSAL_COUNT = 30
# Twice the log-likelihood ratio per point by which a fit must beat a simpler one to replace it,
# and that from which straight arms no longer describe the points at all.
_MIN_GAIN, _MAX_STAR_LOSS = 0.1, 0.5
# An arm has a free direction, so with fewer points it can point at any clump of similar rows.
_MIN_ROWS_PER_DIMENSION = 3
_MIN_COVERED_FRACTION = 0.3  # Of the outliers. One line through even background covers far fewer.
MIN_TIP_CLEARANCE = 3  # In widths from any other path. A nearer tip is within that path's noise.
# Two forks nearer than the first number of widths are one. Up to the second, the likelihood decides.
_MIN_FORK_DISTANCE, _MAX_BLURRED_DISTANCE = 4, 7
_SECOND_FORK_COST = 25  # Twice the log-likelihood ratio, on top of Akaike's penalty for its coordinates.


class Candidate(NamedTuple):
    """A rejected branch: its evidence, its line from fork to tip, and the fraction of points on it."""

    evidence: float
    line: np.ndarray
    fraction: float


class SearchResult(NamedTuple):
    """A skeleton, the evidence for each of its paths, the rejected branches, and the cuts of its loops."""

    fit: Projection
    evidence: np.ndarray
    rejected: list[Candidate]
    cuts: tuple[np.ndarray, ...] = ()


def search_tree(test: ForkTest, neighbors: Neighbors, max_tip_count: float = np.inf) -> SearchResult:
    """Find the tree in which every branch has ``test.min_evidence``. It may be a single path.

    ``neighbors`` is the query of the test's points against themselves. If the first tree already has
    ``max_tip_count``, no further arm is tried.
    """
    traced = _search_traced(test, neighbors)
    if traced.fit.skeleton.tip_count >= max_tip_count:
        return traced
    grown = grow_tree(traced, test)
    result = grown if grown.fit.skeleton.tip_count > 3 else compare_with_star(grown, test)
    return result._replace(cuts=traced.cuts)


def search_star(test: ForkTest, neighbors: Neighbors, arm_count: int) -> SearchResult:
    """Fit one junction with ``arm_count`` arms, whatever the evidence."""
    traced = grow_tree(_search_traced(test, neighbors), test).fit
    star = fit_star(traced, arm_count)
    pooled_evidence = test.measure_star(star) if arm_count == 3 and _is_plausible(star, traced) else 0.0
    curved = fit_skeleton(star.columns, star.skeleton)
    has_same_topology = len(traced.skeleton.forks) == 1 and traced.skeleton.tip_count == arm_count
    if has_same_topology and traced.compute_likelihood_ratio(curved) > 0:
        curved = traced
    best = curved if _is_better(curved, star) else star
    return SearchResult(
        best, np.maximum(compute_path_evidence(test.measure_gaps(best), arm_count), pooled_evidence), []
    )


def grow_tree(result: SearchResult, test: ForkTest) -> SearchResult:
    """Add arms while they pass, or while trying them leads to a better fit with no less evidence."""
    rejected = list(result.rejected)
    for _ in range(_MAX_PROPOSAL_COUNT):
        grown = _prune_tree(fit_skeleton(result.fit.columns, propose_branch(result.fit)), test)
        rejected += grown.rejected
        added_count = grown.fit.skeleton.tip_count - result.fit.skeleton.tip_count
        is_improved = _is_better(grown.fit, result.fit) or _covers_outliers(grown.fit, result.fit)
        is_improved &= grown.evidence.min() >= result.evidence.min()
        if added_count < 0 or (added_count == 0 and not is_improved):
            break
        result = grown._replace(cuts=result.cuts)
    return result._replace(rejected=rejected)


def match_groups(labels: np.ndarray, other_labels: np.ndarray, group_count: int) -> np.ndarray:
    """Tell which of ``group_count`` groups have a Jaccard index above 0.5 with a group of ``other_labels``."""
    other_count = other_labels.max() + 1
    shared = np.bincount(labels * other_count + other_labels, minlength=group_count * other_count)
    shared = shared.reshape(group_count, other_count)
    return (3 * shared > shared.sum(axis=0) + shared.sum(axis=1)[:, None]).any(axis=1)


def _search_traced(test: ForkTest, neighbors: Neighbors) -> SearchResult:
    skeleton, cuts = trace_skeleton(np.ascontiguousarray(test.columns.T), neighbors)
    return _prune_tree(fit_skeleton(test.columns, skeleton), test)._replace(cuts=tuple(cuts))


def compare_with_star(result: SearchResult, test: ForkTest) -> SearchResult:
    """Try three straight arms: as a second start for the search, and under the pooled test."""
    star = fit_star(result.fit, 3)
    is_plausible = _is_plausible(star, result.fit)
    evidence = test.measure_star(star) if is_plausible else 0.0
    if is_plausible and not result.fit.skeleton.forks:
        second = _prune_tree(star, test)
        second = grow_tree(second, test) if second.fit.skeleton.forks else second
        best = second if second.fit.skeleton.forks else result
        result = best._replace(rejected=result.rejected + second.rejected)
    if not result.fit.skeleton.forks and evidence < test.min_evidence:
        candidate = _create_candidate(star, int(star.path_sizes.argmin()), 0, evidence)
        return result._replace(rejected=[*result.rejected, candidate])
    if not result.fit.skeleton.forks:
        return SearchResult(star, np.full(3, evidence), result.rejected)
    if result.fit.skeleton.tip_count > 3 or not match_groups(star.paths, result.fit.paths, 3).all():
        return result
    fit = result.fit if _is_better(result.fit, star) else star
    return SearchResult(fit, np.full(3, max(result.evidence.min(), evidence)), result.rejected)


def _is_plausible(star: Projection, other: Projection) -> bool:
    """Tell whether straight arms describe the points at all. On a curve, their gaps mean nothing."""
    return other.compute_likelihood_ratio(star) < _MAX_STAR_LOSS * len(star.edges)


def _is_better(fit: Projection, simpler: Projection) -> bool:
    return fit.compute_likelihood_ratio(simpler) >= _MIN_GAIN * len(fit.edges)


def _covers_outliers(fit: Projection, other: Projection) -> bool:
    """Tell whether ``fit`` reaches a sparse arm that ``other`` misses, which even spreading would not reward."""
    covered_count = np.count_nonzero(fit.is_inlier) - np.count_nonzero(other.is_inlier)
    return bool(
        covered_count >= max(2 * MIN_BRANCH_SIZE, _MIN_COVERED_FRACTION * np.count_nonzero(~other.is_inlier))
    )


def _prune_tree(fit: Projection, test: ForkTest) -> SearchResult:
    """Merge forks that coincide, and remove stubs and a path beside a failed gap, until all gaps pass."""
    rejected: list[Candidate] = []
    while True:
        fit = _merge_forks(_remove_stubs(fit))
        skeleton, gaps = fit.skeleton, test.measure_gaps(fit)
        failures = [gap for gap in gaps if gap.evidence < test.min_evidence]
        if not failures:
            return SearchResult(fit, compute_path_evidence(gaps, len(skeleton.paths)), rejected)
        weights = fit.path_sizes * skeleton.path_lengths
        gap = min(failures, key=lambda gap: weights[list(gap.paths)].min())
        indices = [i for i in gap.paths if not skeleton.is_inner(i) or _is_short_path(fit, i)] or gap.paths
        refits = {index: fit_skeleton(fit.columns, skeleton.remove_path(index), 1) for index in indices}
        first, last = indices[0], indices[-1]
        removed = first if refits[first].compute_likelihood_ratio(refits[last]) > 0 else last
        if not skeleton.is_inner(removed):
            rejected.append(_create_candidate(fit, removed, gap.fork, gap.evidence))
        fit = fit_skeleton(fit.columns, refits[removed].skeleton, 1)


def _create_candidate(fit: Projection, path_index: int, fork: int, evidence: float) -> Candidate:
    line = fit.skeleton.nodes[fit.skeleton.orient_path(path_index, fork)]
    return Candidate(evidence, line, np.mean(fit.paths == path_index))


def _remove_stubs(fit: Projection) -> Projection:
    """Remove the arms that hold too few points, or that end within the noise of another path."""
    initial, min_size = fit, max(MIN_BRANCH_SIZE, _MIN_ROWS_PER_DIMENSION * len(fit.columns))
    while fit.skeleton.forks:
        skeleton, min_clearance = fit.skeleton, MIN_TIP_CLEARANCE * initial.width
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
    """Tell whether a path is short enough that its two ends could be one fork, blurred by noise."""
    return fit.skeleton.path_lengths[path_index] < max(_MAX_BLURRED_DISTANCE * fit.width, 2 * fit.spacing)


def _merge_forks(fit: Projection) -> Projection:
    """Contract short inner paths, the shortest first, while one fork fits about as well as two."""
    skeleton = fit.skeleton
    for index in np.argsort(skeleton.path_lengths, kind="stable"):
        if skeleton.is_inner(index) and _is_short_path(fit, index):
            merged = fit_skeleton(fit.columns, skeleton.remove_path(index), 1)
            if (
                skeleton.path_lengths[index] < _MIN_FORK_DISTANCE * fit.width
                or fit.path_sizes[index] < MIN_BRANCH_SIZE
                or fit.compute_likelihood_ratio(merged) < _SECOND_FORK_COST + 2 * len(fit.columns)
            ):
                return _merge_forks(merged)
    return fit
