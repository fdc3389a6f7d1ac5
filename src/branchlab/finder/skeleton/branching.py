"""The second layer: one cluster's branches, their evidence, and how often resamples recover them."""

from typing import NamedTuple

import numpy as np

from branchlab._utils.sampling import draw_rows
from branchlab._utils.transforms import LinearTransform, fit_subspace
from branchlab.finder.calibration import DETECTABLE_ARM_SIZE
from branchlab.finder.graph import (
    NEIGHBOR_COUNT,
    SEARCH_SAMPLE_SIZE,
    build_neighbor_graph,
    restrict_neighbors,
)
from branchlab.finder.sampling import select_independent_rows, select_originals
from branchlab.finder.skeleton.background import mark_background
from branchlab.finder.skeleton.copula import sample_gaussian_copula
from branchlab.finder.skeleton.fitting import (
    NOISE_WIDTHS,
    Projection,
    finalize_fit,
    fit_skeleton,
    project_points,
)
from branchlab.finder.skeleton.forks import ForkTest
from branchlab.finder.skeleton.geometry import Skeleton
from branchlab.finder.skeleton.proposals import MIN_BRANCH_SIZE, trace_skeleton
from branchlab.finder.skeleton.search import (
    Candidate,
    SearchResult,
    apply_pooled_test,
    force_star,
    match_groups,
    search_tree,
)
from branchlab.hierarchy.neighbors import Neighbors, find_neighbors

RESAMPLE_FRACTION = 0.8
MAX_TESTED_ROWS = 200_000  # Of one cluster, in the test of a rare branch.
_MAX_CANDIDATE_COUNT = 3
# Principal components that are searched, unless those after the signal are white noise.
DEFAULT_DIMENSION = 10
_NULL_SAMPLE_SIZE = 8000  # Rows of the copula sample, or as many as are tested if that is more.
MIN_ELONGATION = 1.4  # The median branch's SD along it over its width. It is about 1 for a Gaussian blob.
OUTLIER_WIDTHS = 6  # Beyond this, a row is noise or belongs to a rare branch.
_MAX_RARE_ROWS = 500  # That are added to the fitted sample. More would inflate its width.
_RARE_BRANCH_PENALTY = np.log(100)  # Added to the evidence that a rare branch needs, for the second search.


class Branching(NamedTuple):
    """A cluster's branches, if any, as lines in its own coordinates that lead away from its main fork."""

    transform: LinearTransform
    rejected: tuple[Candidate, ...] = ()
    cuts: tuple[np.ndarray, ...] = ()
    width: float = np.nan
    lines: tuple[np.ndarray, ...] = ()
    ends: tuple[tuple[int, int], ...] = ()
    evidence: np.ndarray = np.empty(0)
    support: np.ndarray = np.empty(0)
    outlier_radius: float = np.inf
    has_background: bool = False

    @property
    def lengths(self) -> np.ndarray:
        return np.array([np.linalg.norm(np.diff(line, axis=0), axis=1).sum() for line in self.lines])

    def locate_points(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each line, return each point's squared distance to it and the fraction of the way along it."""
        columns = self.transform.transform_to_columns(points)
        fits = [project_points(columns, Skeleton.from_line(line)) for line in self.lines]
        positions = np.array([_compute_positions(fit) for fit in fits])
        return np.array([fit.squared_distances for fit in fits]), positions


class BranchSearch:
    """The search of one cluster's points. The constructor runs it in full, and stores the result in ``branching``.

    ``penalty`` is subtracted from all evidence, to correct for the other clusters that are searched.
    ``adjacent_points`` are those of the clusters that touch this one.
    """

    def __init__(
        self,
        points: np.ndarray,
        adjacent_points: np.ndarray,
        min_evidence: float,
        penalty: float,
        branch_count: int | None,
        rng: np.random.Generator,
    ) -> None:
        self.points, self._adjacent_points, self._branch_count = points, adjacent_points, branch_count
        sample = draw_rows(points, SEARCH_SAMPLE_SIZE, rng)
        sample = sample[select_independent_rows(sample)[0]]
        self._transform = _fit_transform(sample)
        self._sample = self._transform.transform(sample)
        self._rare_test: ForkTest | None = None
        self.branching = Branching(self._transform)
        if not self._is_searchable(len(sample)):
            return
        self._test = self._create_test(sample, min_evidence + penalty, rng)
        # With twice as many neighbours as the graph needs, a resample seldom has to query a row again.
        self._neighbors = find_neighbors(self._sample, self._sample, 2 * NEIGHBOR_COUNT)
        result, cuts = self._search_sample(self._test, self._neighbors)
        has_background = len(result.fit.edges) < len(sample)
        if branch_count is None and len(points) > SEARCH_SAMPLE_SIZE:
            result = self._search_all_rows(result, rng)
        self._tip_count = result.fit.skeleton.tip_count
        self.branching = self._create_branching(result, penalty)._replace(
            cuts=tuple(cuts), has_background=has_background
        )

    def search_resample(self, rng: np.random.Generator) -> Skeleton | None:
        """Search one resample from scratch, until it has as many tips as the cluster. Return its skeleton."""
        if len(self.points) * RESAMPLE_FRACTION > SEARCH_SAMPLE_SIZE:
            points = self._transform.transform(
                draw_rows(self.points, round(RESAMPLE_FRACTION * SEARCH_SAMPLE_SIZE), rng)
            )
            rows, neighbors = select_independent_rows(points)
        else:
            points, rows = self._sample, _draw_resample(np.arange(len(self._sample)), rng)
            neighbors = restrict_neighbors(points, self._neighbors, rows)
        if not self._is_searchable(len(rows)):
            return None
        test = _resample_test(self._test, points[rows], rng)
        fit = self._search_sample(test, neighbors, self._tip_count)[0].fit
        if self._rare_test:
            test = _resample_test(self._rare_test, _draw_resample(self._rare_test.columns.T, rng), rng)
            fit = search_tree(_add_missed_points(fit, test.columns), test, self._tip_count).fit
        return fit.skeleton

    def add_support(self, skeletons: list[Skeleton | None]) -> Branching:
        """Return the branching with the fraction of resampled ``skeletons`` that recover each branch."""
        columns = (self._rare_test or self._test).columns
        lines = [project_points(columns, Skeleton.from_line(line)) for line in self.branching.lines]
        branches = np.argmin([line.squared_distances for line in lines], axis=0)
        recoveries = [
            match_groups(branches, project_points(columns, skeleton).paths, len(lines))
            for skeleton in skeletons
            if skeleton and skeleton.forks
        ]
        return self.branching._replace(support=sum(recoveries, np.zeros(len(lines))) / len(skeletons))

    def _is_searchable(self, row_count: int) -> bool:
        if self._branch_count is None:
            return row_count >= 4 * MIN_BRANCH_SIZE and len(self._transform.axes) > 1
        return 1 < self._branch_count <= row_count / 2

    def _create_test(self, points: np.ndarray, min_evidence: float, rng: np.random.Generator) -> ForkTest:
        null_size = max(len(points), min(_NULL_SAMPLE_SIZE, 8 * len(points)))
        adjacent_size = len(self._adjacent_points) * len(points) // len(self.points)
        tables = (
            points,
            sample_gaussian_copula(points, null_size, rng),
            draw_rows(self._adjacent_points, adjacent_size, rng),
        )
        columns, null_columns, adjacent_columns = map(self._transform.transform_to_columns, tables)
        return ForkTest(columns, null_columns, adjacent_columns, min_evidence)

    def _search_sample(
        self, test: ForkTest, neighbors: Neighbors, max_tip_count: float = np.inf
    ) -> tuple[SearchResult, list[np.ndarray]]:
        """Fit a skeleton to the foreground of the test's points, and test it on all. Also list the loops' cuts."""
        points = test.columns.T.copy()
        if (is_background := mark_background(points, neighbors)).any():
            rows = np.flatnonzero(~is_background)
            points, neighbors = points[rows], restrict_neighbors(points, neighbors, rows)
        skeleton, cuts = trace_skeleton(build_neighbor_graph(points, neighbors))
        result = search_tree(fit_skeleton(points.T.copy(), skeleton), test, max_tip_count)
        if self._branch_count:
            result = force_star(result.fit, test, self._branch_count)
        elif result.fit.skeleton.tip_count <= min(3, max_tip_count - 1):
            result = apply_pooled_test(result, test)
        return result, cuts

    def _search_all_rows(self, result: SearchResult, rng: np.random.Generator) -> SearchResult:
        """Propose branches towards the rows that the sample's skeleton misses, and test them on all rows."""
        points = draw_rows(self.points, MAX_TESTED_ROWS, rng)
        columns = self._transform.transform_to_columns(points)
        if (fit := _add_missed_points(result.fit, columns)) is result.fit:
            return result
        test = self._create_test(points, self._test.min_evidence + _RARE_BRANCH_PENALTY, rng)
        grown = search_tree(fit, test)
        if grown.fit.skeleton.tip_count <= result.fit.skeleton.tip_count:
            return result
        self._rare_test = test
        return grown._replace(rejected=result.rejected + grown.rejected)

    def _create_branching(self, result: SearchResult, penalty: float) -> Branching:
        """List the branches outwards from the main fork, the larger first at each fork."""
        fit = finalize_fit(result.fit)
        skeleton = fit.skeleton
        rejected = [each._replace(evidence=each.evidence - penalty) for each in result.rejected]
        branching = Branching(self._transform, _select_candidates(fit, rejected), width=fit.width)
        if not skeleton.forks or (self._branch_count is None and compute_elongation(fit) < MIN_ELONGATION):
            return branching
        nodes = [max(skeleton.forks, key=lambda fork: fit.path_sizes[skeleton.forks[fork]].sum())]
        paths: dict[int, list[int]] = {}
        for node in nodes:
            for index in sorted(skeleton.forks.get(node, []), key=lambda index: -fit.path_sizes[index]):
                if index not in paths:
                    paths[index] = skeleton.orient_path(index, node)
                    nodes.append(paths[index][-1])
        return branching._replace(
            lines=tuple(_extend_tip(fit, path) for path in paths.values()),
            ends=tuple((nodes.index(path[0]), nodes.index(path[-1])) for path in paths.values()),
            evidence=np.maximum(result.evidence[list(paths)] - penalty, 0),
            support=np.full(len(paths), np.nan),
            outlier_radius=fit.compute_radius(OUTLIER_WIDTHS),
        )


def _fit_transform(sample: np.ndarray) -> LinearTransform:
    """Select the principal components to search.

    If none rises above the others, as in whitened columns, their order is arbitrary and all are kept.
    """
    subspace = fit_subspace(sample)
    return subspace.select_axes(2, DEFAULT_DIMENSION) if subspace.signal_rank else subspace.transform


def _draw_resample(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return draw_rows(rows, round(RESAMPLE_FRACTION * len(rows)), rng)


def _resample_test(test: ForkTest, points: np.ndarray, rng: np.random.Generator) -> ForkTest:
    adjacent_points = _draw_resample(test.adjacent_columns.T, rng)
    return test._replace(columns=points.T.copy(), adjacent_columns=adjacent_points.T.copy())


def _add_missed_points(fit: Projection, columns: np.ndarray) -> Projection:
    """Add the points that are far from the skeleton. Return ``fit`` itself if they cannot be a rare branch."""
    squared_distances = project_points(columns, fit.skeleton).squared_distances
    missed = columns.T[squared_distances > fit.compute_radius(OUTLIER_WIDTHS) ** 2]
    # A branch with a detectable size in the sample has already failed the test there.
    if len(missed) < 2 * MIN_BRANCH_SIZE or len(missed) / columns.shape[1] > DETECTABLE_ARM_SIZE / len(
        fit.edges
    ):
        return fit
    missed = missed[:: -(-len(missed) // _MAX_RARE_ROWS)]
    if len(select_originals(missed)[0]) < len(missed) / 2:  # Replicates would multiply an outlier's evidence.
        return fit
    return project_points(np.vstack([fit.columns.T, missed]).T.copy(), fit.skeleton)


def compute_elongation(fit: Projection) -> float:
    """Return the median over the paths with a tip of the SD of positions along a path, over its width.

    Rows of unequal noise inflate the width in many dimensions. A Y has a plane, so the SD across its branches
    in that plane replaces the width where it is smaller.
    """
    skeleton, distances, ratios = fit.skeleton, fit.compute_arc_lengths(), []
    tips = skeleton.nodes[skeleton.tips]
    plane = np.linalg.svd(tips - tips.mean(axis=0), full_matrices=False)[2][:2]
    for index in np.unique(fit.paths):
        if not skeleton.is_inner(index):
            is_member, width = fit.paths == index, fit.width
            if len(tips) == 3:
                x, y = plane @ np.subtract(*skeleton.nodes[skeleton.paths[index]][[0, -1]])
                lateral = np.array([-y, x]) / (np.hypot(x, y) or 1) @ plane @ fit.columns[:, is_member]
                width = min(width, lateral.std() or width)
            ratios.append(distances[is_member].std() / width)
    return float(np.median(ratios))


def _extend_tip(fit: Projection, path: list[int]) -> np.ndarray:
    """Return a path's vertices. A tip is extended over the sparse points in line with it, which the fit omits.

    The extension ends at the first empty stretch of two edges.
    """
    line = fit.skeleton.nodes[path]
    length = np.linalg.norm(line[-1] - line[-2])
    if path[-1] not in fit.skeleton.forks and length:
        tip_edge = (fit.skeleton.edges == path[-1]).any(axis=1).argmax()
        direction, offsets = (line[-1] - line[-2]) / length, fit.columns.T[fit.edges == tip_edge] - line[-1]
        ahead = offsets @ direction
        is_in_line = np.square(offsets).sum(axis=1) - ahead**2 < fit.compute_radius(NOISE_WIDTHS) ** 2
        ahead = np.sort(np.append(ahead[(ahead > 0) & is_in_line], 0))
        is_gap = np.diff(ahead, append=np.inf) > 2 * fit.spacing
        line[-1] += direction * max(ahead[is_gap.argmax()] - 2 * fit.width, 0)
    return line


def _select_candidates(fit: Projection, rejected: list[Candidate]) -> tuple[Candidate, ...]:
    """Select the best rejected branches that end apart from each other and from every accepted tip."""
    skeleton = fit.skeleton
    ends = [node for path in skeleton.paths for node in (path[0], path[-1])] if skeleton.forks else []
    tips, selected = list(skeleton.nodes[ends]), []
    for candidate in sorted(rejected, key=lambda candidate: -candidate.evidence):
        min_distance = max(
            NOISE_WIDTHS * fit.width, np.linalg.norm(candidate.line[-1] - candidate.line[0]) / 2
        )
        if candidate.evidence > 0 and all(
            np.linalg.norm(candidate.line[-1] - tip) > min_distance for tip in tips
        ):
            tips.append(candidate.line[-1])
            selected.append(candidate)
    return tuple(selected[:_MAX_CANDIDATE_COUNT])


def _compute_positions(fit: Projection) -> np.ndarray:
    distances = np.concatenate([[0], fit.skeleton.edge_lengths.cumsum()])
    return np.interp(fit.edges + fit.fractions, np.arange(len(distances)), distances / (distances[-1] or 1))
