"""The second layer: one cluster's branches, their evidence, and how often resamples recover them."""

from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from branchlab._utils.sampling import draw_rows
from branchlab._utils.transforms import LinearTransform, fit_subspace
from branchlab.finder.graph import NEIGHBOR_COUNT, restrict_neighbors
from branchlab.finder.sampling import SEARCH_SAMPLE_SIZE, select_independent_rows, select_originals
from branchlab.finder.skeleton.copula import sample_gaussian_copula
from branchlab.finder.skeleton.fitting import Projection, finalize_fit, project_points
from branchlab.finder.skeleton.forks import ForkTest
from branchlab.finder.skeleton.geometry import Skeleton
from branchlab.finder.skeleton.proposals import MIN_BRANCH_SIZE
from branchlab.finder.skeleton.search import (
    Candidate,
    SearchResult,
    grow_tree,
    match_groups,
    search_star,
    search_tree,
)
from branchlab.hierarchy.neighbors import Neighbors, find_neighbors

RESAMPLE_FRACTION = 0.8
MAX_TESTED_ROWS = 200_000  # Of one cluster, in the test of a rare arm.
_MAX_CANDIDATE_COUNT = 3
_SHARED_NEIGHBOR_COUNT = 16  # Of these, a resample keeps NEIGHBOR_COUNT for 97% of its rows.
# Principal components that are searched, unless those after the signal are white noise.
DEFAULT_DIMENSION = 10
_NULL_SAMPLE_SIZE = 8000  # Rows of the copula sample, or as many as are tested if that is more.
MIN_ELONGATION = 1.4  # The median branch's SD along it over its width. It is about 1 for a Gaussian blob.
OUTLIER_WIDTHS = 6  # Beyond this, a row is noise or belongs to a rare arm.
_MIN_RARE_ROWS, _MAX_RARE_ROWS = 15, 500
# More rows than this are well represented in the sample, where they failed the test.
_MAX_RARE_FRACTION = 0.02
_RARE_ARM_PENALTY = np.log(100)  # Added to the evidence that a rare arm needs, for the second search.
_TIP_WIDTHS = 3  # A tip is extended over the points within this many widths of its direction,
_MAX_TIP_GAP = 0.2  # as far as the first gap of this fraction of its path's length.


class Branching(NamedTuple):
    """A cluster's branches, if any, as lines in its own coordinates that lead away from its main fork.

    ``skeleton`` is the fitted tree, or the path through an unbranched cluster if one was found.
    """

    transform: LinearTransform
    rejected: tuple[Candidate, ...] = ()
    cuts: tuple[np.ndarray, ...] = ()
    width: float = np.nan
    lines: tuple[np.ndarray, ...] = ()
    ends: tuple[tuple[int, int], ...] = ()
    evidence: np.ndarray = np.empty(0)
    support: np.ndarray = np.empty(0)
    outlier_radii: np.ndarray = np.empty(0)
    skeleton: Skeleton | None = None
    resampled_skeletons: tuple[Skeleton | None, ...] = ()

    @property
    def lengths(self) -> np.ndarray:
        return np.array([np.linalg.norm(np.diff(line, axis=0), axis=1).sum() for line in self.lines])

    @property
    def tip_count(self) -> int:
        return self.skeleton.tip_count if self.skeleton else 2

    def locate_points(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each line, return each point's squared distance to it and the fraction of the way along it."""
        columns = self.transform.transform_to_columns(points)
        fits = [project_points(columns, Skeleton.from_line(line)) for line in self.lines]
        return np.array([fit.squared_distances for fit in fits]), np.array(
            [_compute_positions(fit) for fit in fits]
        )


class BranchSearch:
    """The search of one cluster's points, in full and in resamples.

    ``penalty`` is subtracted from all evidence, to correct for the other clusters that are searched.
    ``adjacent_points`` are those of the clusters that touch this one.
    """

    def __init__(
        self,
        points: np.ndarray,
        adjacent_points: np.ndarray,
        min_evidence: float,
        penalty: float,
        arm_count: int | None,
        rng: np.random.Generator,
    ) -> None:
        self.points, self.min_evidence, self.arm_count, self.rng = (
            points,
            min_evidence + penalty,
            arm_count,
            rng,
        )
        self.penalty = penalty
        self.null_seed = rng.integers(2**31)
        self.sample = self._draw_sample(rng)
        self.transform = fit_subspace(self.sample).select_axes(2, DEFAULT_DIMENSION)
        self._neighbors = self._find_neighbors(self.sample, _SHARED_NEIGHBOR_COUNT)
        self.has_rare_arms = False
        self._adjacent_stride = max(1, len(adjacent_points) // _NULL_SAMPLE_SIZE)
        self._adjacent_columns = self._select_adjacent_columns(adjacent_points[:: self._adjacent_stride])
        self._get_null_columns = cache(self._draw_null_columns)

    @cached_property
    def branching(self) -> Branching:
        """The branches, listed outwards from the main fork, the larger first at each fork."""
        transform, result = self.transform, self._search_sample(self.sample, self._neighbors)
        if result is None:
            return Branching(transform)
        if self.arm_count is None and len(self.points) > SEARCH_SAMPLE_SIZE:
            tip_count = result.fit.skeleton.tip_count
            result = self._add_rare_arms(result, draw_rows(self.points, MAX_TESTED_ROWS, self.rng))
            self.has_rare_arms = result.fit.skeleton.tip_count > tip_count
        fit = finalize_fit(result.fit)
        skeleton = fit.skeleton
        rejected = [each._replace(evidence=each.evidence - self.penalty) for each in result.rejected]
        branching = Branching(transform, _select_candidates(fit, rejected), result.cuts, fit.width)
        if not skeleton.forks:
            return branching._replace(skeleton=skeleton)
        if self.arm_count is None and compute_elongation(fit) < MIN_ELONGATION:
            return branching
        nodes = [max(skeleton.forks, key=lambda fork: fit.path_sizes[skeleton.forks[fork]].sum())]
        paths: dict[int, list[int]] = {}
        for node in nodes:
            for index in sorted(skeleton.forks.get(node, []), key=lambda index: -fit.path_sizes[index]):
                if index not in paths:
                    paths[index] = skeleton.orient_path(index, node)
                    nodes.append(paths[index][-1])
        return branching._replace(
            lines=tuple(_extend_tip(fit, index, path) for index, path in paths.items()),
            ends=tuple((nodes.index(path[0]), nodes.index(path[-1])) for path in paths.values()),
            evidence=np.maximum(result.evidence[list(paths)] - self.penalty, 0),
            support=np.full(len(paths), np.nan),
            outlier_radii=fit.compute_radius(OUTLIER_WIDTHS) * fit.path_scales[list(paths)],
            skeleton=skeleton,
        )

    def search_resample(self, rng: np.random.Generator) -> Skeleton | None:
        """Search one resample until it has as many tips as the cluster, and return its skeleton."""
        if len(self.points) * RESAMPLE_FRACTION > SEARCH_SAMPLE_SIZE:
            sample = self._draw_sample(rng, round(RESAMPLE_FRACTION * SEARCH_SAMPLE_SIZE))
            neighbors = self._find_neighbors(sample, NEIGHBOR_COUNT)
        else:
            rows = draw_rows(np.arange(len(self.sample)), round(RESAMPLE_FRACTION * len(self.sample)), rng)
            sample = self.sample[rows]
            neighbors = restrict_neighbors(self.transform.transform(self.sample), self._neighbors, rows)
        result = self._search_sample(sample, neighbors, self.branching.tip_count)
        if result and self.has_rare_arms:
            size = round(RESAMPLE_FRACTION * min(len(self.points), MAX_TESTED_ROWS))
            result = self._add_rare_arms(result, draw_rows(self.points, size, rng))
        return result.fit.skeleton if result else None

    def add_support(self, skeletons: list[Skeleton | None]) -> Branching:
        """Return the branching with the fraction of resampled ``skeletons`` that recover each branch."""
        (columns, branches), count = self._compared_rows, len(self.branching.lines)
        recoveries = [
            match_groups(branches, project_points(columns, skeleton).paths, count)
            for skeleton in skeletons
            if skeleton and skeleton.forks
        ]
        support = sum(recoveries, np.zeros(count)) / len(skeletons)
        return self.branching._replace(support=support, resampled_skeletons=tuple(skeletons))

    @cached_property
    def _compared_rows(self) -> tuple[np.ndarray, np.ndarray]:
        points = (
            self.points[:: -(-len(self.points) // MAX_TESTED_ROWS)] if self.has_rare_arms else self.sample
        )
        branches = self.branching.locate_points(points)[0].argmin(axis=0)
        return self.transform.transform_to_columns(points), branches

    def _draw_sample(self, rng: np.random.Generator, size: int = SEARCH_SAMPLE_SIZE) -> np.ndarray:
        sample = draw_rows(self.points, size, rng)
        return sample[select_independent_rows(sample)[0]]

    def _find_neighbors(self, sample: np.ndarray, count: int) -> Neighbors:
        points = self.transform.transform(sample)
        return find_neighbors(points, points, count + 1)

    def _draw_null_columns(self, uses_all_rows: bool) -> np.ndarray:
        points = self.points[:: -(-len(self.points) // MAX_TESTED_ROWS)] if uses_all_rows else self.sample
        size = max(len(points), min(_NULL_SAMPLE_SIZE, 8 * len(points)))
        null_points = sample_gaussian_copula(points, size, np.random.default_rng(self.null_seed))
        return self.transform.transform_to_columns(null_points)

    def _select_adjacent_columns(self, points: np.ndarray) -> np.ndarray | None:
        """Keep the points that are no farther from the searched subspace than the cluster's own."""
        if len(points) and len(self.transform.axes) < points.shape[1]:
            residuals = self.transform.compute_residuals(points)
            points = points[residuals <= np.quantile(self.transform.compute_residuals(self.sample), 0.9)]
        return self.transform.transform_to_columns(points) if len(points) else None

    def _create_test(self, points: np.ndarray, uses_all_rows: bool) -> ForkTest:
        columns = self.transform.transform_to_columns(points)
        min_evidence = self.min_evidence + _RARE_ARM_PENALTY * uses_all_rows
        return ForkTest(
            columns,
            lambda: self._get_null_columns(uses_all_rows),
            min_evidence,
            adjacent_columns=self._adjacent_columns,
            adjacent_weight=self._adjacent_stride * len(points) / len(self.points),
        )

    def _search_sample(
        self, sample: np.ndarray, neighbors: Neighbors, max_tip_count: float = np.inf
    ) -> SearchResult | None:
        test = self._create_test(sample, uses_all_rows=False)
        if self.arm_count is None:
            return (
                search_tree(test, neighbors, max_tip_count)
                if len(sample) >= 4 * MIN_BRANCH_SIZE and len(test.columns) > 1
                else None
            )
        return search_star(test, neighbors, self.arm_count) if 1 < self.arm_count <= len(sample) / 2 else None

    def _add_rare_arms(self, result: SearchResult, points: np.ndarray) -> SearchResult:
        """Propose arms towards the rows that the sample's skeleton misses, and test them on all ``points``."""
        test, fit = self._create_test(points, uses_all_rows=True), result.fit
        projection = project_points(test.columns, fit.skeleton)
        radii = fit.compute_radius(OUTLIER_WIDTHS) * fit.path_scales
        missed = np.flatnonzero(projection.squared_distances > np.square(radii)[projection.paths])
        if len(missed) > _MAX_RARE_FRACTION * len(points):
            return result
        missed = missed[:: max(1, -(-len(missed) // _MAX_RARE_ROWS))]
        # Replicates would multiply the evidence of every outlier.
        if len(missed) < _MIN_RARE_ROWS or len(select_originals(test.columns.T[missed])[0]) < len(missed) / 2:
            return result
        extended = project_points(np.hstack([fit.columns, test.columns[:, missed]]), fit.skeleton)
        grown = grow_tree(result._replace(fit=extended), test)
        return grown if grown.fit.skeleton.tip_count > fit.skeleton.tip_count else result


def compute_elongation(fit: Projection) -> float:
    """Return the median over the paths with a tip of the SD of positions along a path, over its width.

    Rows of unequal noise inflate the width in many dimensions. A Y has a plane, so the SD across its arms
    in that plane replaces the width where it is smaller.
    """
    skeleton, distances, ratios = fit.skeleton, fit.compute_arc_lengths(), []
    tips = skeleton.nodes[skeleton.tips]
    plane = np.linalg.svd(tips - tips.mean(axis=0), full_matrices=False)[2][:2]
    for index in np.unique(fit.paths):
        if not skeleton.is_inner(index):
            is_member, width = fit.paths == index, fit.width * fit.path_scales[index]
            if len(tips) == 3:
                x, y = plane @ np.subtract(*skeleton.nodes[skeleton.paths[index]][[0, -1]])
                lateral = np.array([-y, x]) / (np.hypot(x, y) or 1) @ plane @ fit.columns[:, is_member]
                width = min(width, lateral.std() or width)
            ratios.append(distances[is_member].std() / width)
    return float(np.median(ratios))


def _extend_tip(fit: Projection, path_index: int, path: list[int]) -> np.ndarray:
    """Return a path's vertices. A tip is extended over the sparse points in line with it, which the fit omits."""
    line = fit.skeleton.nodes[path]
    length = np.linalg.norm(line[-1] - line[-2])
    if path[-1] not in fit.skeleton.forks and length:
        tip_edge = (fit.skeleton.edges == path[-1]).any(axis=1).argmax()
        direction, offsets = (line[-1] - line[-2]) / length, fit.columns.T[fit.edges == tip_edge] - line[-1]
        ahead = offsets @ direction
        is_in_line = np.square(offsets).sum(axis=1) - ahead**2 < fit.compute_radius(_TIP_WIDTHS) ** 2
        ahead = np.sort(np.append(ahead[(ahead > 0) & is_in_line], 0))
        is_gap = np.diff(ahead, append=np.inf) > _MAX_TIP_GAP * fit.skeleton.path_lengths[path_index]
        line[-1] += direction * max(ahead[is_gap.argmax()] - 2 * fit.width, 0)
    return line


def _select_candidates(fit: Projection, rejected: list[Candidate]) -> tuple[Candidate, ...]:
    """Select the best rejected branches that end apart from each other and from every accepted tip."""
    skeleton = fit.skeleton
    ends = [node for path in skeleton.paths for node in (path[0], path[-1])] if skeleton.forks else []
    tips, selected = list(skeleton.nodes[ends]), []
    for candidate in sorted(rejected, key=lambda candidate: -candidate.evidence):
        min_distance = max(
            _TIP_WIDTHS * fit.width, np.linalg.norm(candidate.line[-1] - candidate.line[0]) / 2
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
