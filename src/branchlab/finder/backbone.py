"""One unrooted skeleton through a set of linked clusters, joined from the skeletons of each."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from branchlab._utils.sampling import draw_rows
from branchlab._utils.transforms import LinearTransform, fit_subspace
from branchlab.finder.clusters.links import Link
from branchlab.finder.model import FinderModel
from branchlab.finder.sampling import SEARCH_SAMPLE_SIZE
from branchlab.finder.skeleton.branching import (
    DEFAULT_DIMENSION,
    MIN_ELONGATION,
    RESAMPLE_FRACTION,
    compute_elongation,
)
from branchlab.finder.skeleton.copula import sample_gaussian_copula
from branchlab.finder.skeleton.fitting import Projection, finalize_fit, fit_skeleton, project_points
from branchlab.finder.skeleton.forks import ForkTest, compute_path_evidence
from branchlab.finder.skeleton.geometry import Skeleton
from branchlab.finder.skeleton.proposals import MIN_BRANCH_SIZE, trace_path
from branchlab.finder.skeleton.search import MIN_TIP_CLEARANCE, SearchResult, compare_with_star

_MIN_GROUP_SAMPLE_SIZE = 100  # Rows of each group in the sample, so that a rare arm holds its nodes.
_NULL_SAMPLE_RATIO = 4  # Rows of the copula sample per tested row.
# An unbranched cluster with a smaller SD along its path, in widths, has no direction and becomes one node.
_MIN_PATH_ELONGATION = 2.5
# In widths from any other path. It is less than in the search, since a valley already sets such a tip apart.
_MIN_CLUSTER_CLEARANCE = 2


class Backbone(NamedTuple):
    """A skeleton with its sampled rows, and the evidence that each of its paths is a separate one."""

    fit: Projection
    evidence: np.ndarray


def select_tree_links(links: list[Link], cluster: int, cluster_count: int) -> list[Link]:
    """Return the best-connected spanning tree of the clusters that bridged links join to ``cluster``."""
    components, tree = DisjointSet(range(cluster_count)), []
    for link in sorted(links, key=lambda link: (-link.connectivity, link.height)):
        if link.is_bridged and components.merge(link.a, link.b):
            tree.append(link)
    return [link for link in tree if components.connected(link.a, cluster)]


class BackboneSearch:
    """Fit the backbone of the clusters that ``links`` join to ``cluster``, in full and in resamples.

    ``points`` are all rows of the model, and ``labels`` their groups.
    """

    def __init__(
        self,
        model: FinderModel,
        points: np.ndarray,
        labels: np.ndarray,
        cluster: int,
        min_evidence: float,
        rng: np.random.Generator,
    ) -> None:
        self.model, self.min_evidence = model, min_evidence
        self.links = select_tree_links(model.links, cluster, len(model.clusters))
        self.clusters = sorted({cluster, *(end for link in self.links for end in link[:2])})
        self.groups = np.flatnonzero(np.isin(model.group_clusters, self.clusters))
        rows = draw_rows(np.flatnonzero(np.isin(labels, self.groups)), SEARCH_SAMPLE_SIZE, rng)
        counts = np.bincount(labels[rows], minlength=len(model.group_clusters))
        for group in self.groups[counts[self.groups] < _MIN_GROUP_SAMPLE_SIZE]:
            rows = np.union1d(rows, draw_rows(np.flatnonzero(labels == group), _MIN_GROUP_SAMPLE_SIZE, rng))
        self.sample, self.labels = points[rows], labels[rows]
        self.transform = self._select_transform()
        self.columns = self.transform.transform_to_columns(self.sample)
        self.skeletons = [self._select_skeleton(cluster) for cluster in self.clusters]
        self._null_seed = rng.integers(2**31)

    def fit_backbone(self) -> Backbone:
        """Join the skeletons that the finder reported."""
        return self._join_skeletons(self.skeletons, np.arange(len(self.sample)))

    def fit_resample(self, index: int, rng: np.random.Generator) -> Skeleton:
        """Join the skeletons of the finder's resample ``index``, on a fraction of the rows."""
        rows = draw_rows(np.arange(len(self.sample)), int(np.ceil(RESAMPLE_FRACTION * len(self.sample))), rng)
        branchings = [self.model.clusters[cluster] for cluster in self.clusters]
        skeletons = [
            branching.resampled_skeletons[index] if branching.lines else skeleton
            for branching, skeleton in zip(branchings, self.skeletons, strict=True)
        ]
        return self._join_skeletons(skeletons, rows).fit.skeleton

    @cached_property
    def _null_columns(self) -> np.ndarray:
        size, rng = _NULL_SAMPLE_RATIO * len(self.sample), np.random.default_rng(self._null_seed)
        return self.transform.transform_to_columns(sample_gaussian_copula(self.sample, size, rng))

    def _get_null_columns(self) -> np.ndarray:
        return self._null_columns

    def _select_transform(self) -> LinearTransform:
        if not self.links:
            return self.model.clusters[self.clusters[0]].transform
        return fit_subspace(self.sample).select_axes(2, DEFAULT_DIMENSION)

    def _get_members(self, cluster: int) -> np.ndarray:
        members = self.sample[self.model.group_clusters[self.labels] == cluster]
        return (
            members if len(members) else self.model.landmarks.points[self.model.landmarks.clusters == cluster]
        )

    def _select_skeleton(self, cluster: int) -> Skeleton | None:
        """Return a cluster's tree, or the better of two paths. That of the search may have lost an end as a stub."""
        branching, members = self.model.clusters[cluster], self._get_members(cluster)
        if branching.lines or len(members) < 4 * MIN_BRANCH_SIZE:
            return branching.skeleton
        columns = branching.transform.transform_to_columns(members)
        traced = fit_skeleton(columns, trace_path(branching.transform.transform(members)), 1)
        if (
            branching.skeleton
            and traced.compute_likelihood_ratio(project_points(columns, branching.skeleton)) <= 0
        ):
            return branching.skeleton
        return traced.skeleton

    def _join_skeletons(self, skeletons: list[Skeleton | None], rows: np.ndarray) -> Backbone:
        columns, labels = np.ascontiguousarray(self.columns[:, rows]), self.labels[rows]
        if not self.links:
            fit = _fit_single_cluster(columns, skeletons[0])
            return Backbone(fit, self._measure_groups(fit, labels))
        test = ForkTest(columns, self._get_null_columns, self.min_evidence)
        result = self._prune_tips(self._connect_parts(skeletons), test, labels)
        if not result.fit.skeleton.forks:
            # A valley beside a fork hides that fork from the searches of both clusters.
            joint = compare_with_star(result, test)
            if joint.fit.skeleton.forks and compute_elongation(finalize_fit(joint.fit)) >= MIN_ELONGATION:
                result = joint
        return Backbone(result.fit, result.evidence)

    def _connect_parts(self, skeletons: list[Skeleton | None]) -> Skeleton:
        """Add an edge for each link, between the nodes that are nearest to its boundary.

        The result is not refitted: in many noisy dimensions that would pull it off the smaller clusters.
        """
        nodes, edges, ranges = np.empty((0, len(self.columns))), [], {}
        for cluster, skeleton in zip(self.clusters, skeletons, strict=True):
            part = self._convert_skeleton(cluster, skeleton)
            ranges[cluster] = len(nodes) + np.unique(part.edges if part.paths else 0)
            edges += (len(nodes) + part.edges).tolist()
            nodes = np.vstack([nodes, part.nodes])
        for link in self.links:
            boundary = self.transform.transform(link.boundary[None])
            edges.append(
                [
                    ranges[end][np.square(nodes[ranges[end]] - boundary).sum(axis=1).argmin()]
                    for end in link[:2]
                ]
            )
        return Skeleton.from_edges(nodes, edges)

    def _prune_tips(self, skeleton: Skeleton, test: ForkTest, labels: np.ndarray) -> SearchResult:
        """Remove the stubs, and each tip that neither holds a significant group nor passes the fork test."""
        while True:
            spacing = project_points(test.columns, skeleton).spacing
            fit = project_points(test.columns, skeleton := skeleton.resample_nodes(spacing))
            group_evidence = self._measure_groups(fit, labels)
            evidence = compute_path_evidence(test.measure_gaps(fit), len(skeleton.paths))
            evidence, failures = np.maximum(evidence, group_evidence), {}
            for index in skeleton.tip_paths if skeleton.forks else []:
                is_group = group_evidence[index] >= self.min_evidence
                margin = skeleton.compute_clearance(index) / fit.width
                margin /= _MIN_CLUSTER_CLEARANCE if is_group else MIN_TIP_CLEARANCE
                if (
                    margin < 1
                    or evidence[index] < self.min_evidence
                    or fit.path_sizes[index] < MIN_BRANCH_SIZE
                ):
                    failures[index] = evidence[index] >= self.min_evidence, margin
            if not failures:
                return SearchResult(fit, evidence, [])
            skeleton = skeleton.remove_path(min(failures, key=failures.__getitem__))

    def _measure_groups(self, fit: Projection, labels: np.ndarray) -> np.ndarray:
        """Give each path the best evidence among the groups that lie mostly on it."""
        evidence = np.zeros(len(fit.skeleton.paths))
        for group in np.unique(labels):
            path = np.bincount(fit.paths[labels == group]).argmax()
            evidence[path] = max(evidence[path], self._group_evidence[group])
        return evidence

    def _convert_skeleton(self, cluster: int, skeleton: Skeleton | None) -> Skeleton:
        """Express a cluster's skeleton in the common coordinates. That of a compact cluster is its mean."""
        branching, members = self.model.clusters[cluster], self._get_members(cluster)
        if skeleton:
            fit = project_points(branching.transform.transform_to_columns(members), skeleton)
            if skeleton.forks or compute_elongation(fit) >= _MIN_PATH_ELONGATION:
                skeleton = skeleton.resample_nodes(fit.spacing)
                nodes = self.transform.transform(branching.transform.inverse_transform(skeleton.nodes))
                return Skeleton(nodes, skeleton.paths)
        return Skeleton(self.transform.transform(members.mean(axis=0, keepdims=True)), [])

    @cached_property
    def _group_evidence(self) -> np.ndarray:
        """The evidence of each label: a branch's own, or an unbranched cluster's weakest valley."""
        return np.concatenate(
            [
                branching.evidence
                if branching.lines
                else [min((link.evidence for link in self.links if cluster in link[:2]), default=0.0)]
                for cluster, branching in enumerate(self.model.clusters)
            ]
        )


def _fit_single_cluster(columns: np.ndarray, skeleton: Skeleton | None) -> Projection:
    """Keep a forked skeleton and refit a path. A compact cluster gets its first principal axis."""
    if skeleton and skeleton.forks:
        return project_points(columns, skeleton)
    if skeleton and compute_elongation(project_points(columns, skeleton)) >= _MIN_PATH_ELONGATION:
        return fit_skeleton(columns, skeleton, 1)
    ends = np.zeros((2, len(columns)))
    ends[:, 0] = columns[0].min(), columns[0].max()
    return project_points(columns, Skeleton.from_line(ends))
