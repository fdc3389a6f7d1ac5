"""Pseudotime, lineages and fate probabilities along the skeleton, from a given root."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from branchlab._utils.progress import create_progress_bar
from branchlab._utils.threads import map_in_threads
from branchlab.errors import ParameterError
from branchlab.finder.backbone import Backbone, BackboneSearch
from branchlab.finder.locating import Locator, RowLocations
from branchlab.finder.model import FinderModel
from branchlab.finder.rooting import RootedTree, extend_tips, remove_root_stub, root_skeleton
from branchlab.finder.skeleton.branching import OUTLIER_WIDTHS
from branchlab.finder.skeleton.fitting import Projection, project_points
from branchlab.finder.skeleton.geometry import Skeleton
from branchlab.finder.skeleton.search import match_groups
from branchlab.finder.tables import compute_p_values, create_link_table
from branchlab.hierarchy.neighbors import find_neighbors

_TIP_ROW_COUNT = 20  # A tip is among the start rows if most of this many rows nearest to it are.


@dataclass(frozen=True, eq=False)
class Trajectory:
    """A rooted skeleton, and where each row lies on it. ``BranchFinder.infer_trajectory`` returns it.

    A *segment* runs from the root or a fork to the next fork or tip. A *lineage* is the sequence of segments
    from the root to one tip. Times and lengths are distances along the skeleton, in the table's units.

    Attributes
    ----------
    root : int
        The index of the row that the root was placed by.
    pseudotime : ndarray of shape (n_samples,)
        Each row's expected distance from the root, given the noise. NaN for a row that is not connected to it.
    pseudotime_interval : ndarray of shape (n_samples, 2)
        The ends of a 95% interval, from the resamples and the noise width. NaN without resamples.
    fate_probabilities : DataFrame of shape (n_samples, n_lineages)
        A row's probabilities sum to 1, or are NaN with its pseudotime.
    lineages : DataFrame
        A row per lineage: ``lineage``, ``labels`` (the groups that it passes, in order), ``segments``,
        ``length``, ``p_value`` (of its weakest segment at a fork; NaN without forks), ``support``,
        ``bridges`` (the pairs of clusters between which it crosses a valley, in order) and
        ``bridge_p_value`` (of the most significant of those valleys).
    segments : DataFrame
        A row per segment: ``segment``, ``parent`` (-1 at the root), ``start`` and ``end`` (pseudotimes),
        ``size``, ``lineages`` and ``p_value``.
    segment_labels : ndarray of shape (n_samples,)
        Each row's nearest segment, or -1.
    lines : list of ndarray
        The vertices of each segment from start to end, in the table's own columns.
    links : DataFrame
        The rows of ``links_`` that the skeleton crosses.
    n_tips : int
        The number of leaves of the unrooted skeleton: 2 for a path, 3 for a Y.
    """

    root: int
    pseudotime: np.ndarray
    pseudotime_interval: np.ndarray
    fate_probabilities: pd.DataFrame
    lineages: pd.DataFrame
    segments: pd.DataFrame
    segment_labels: np.ndarray
    lines: list[np.ndarray]
    links: pd.DataFrame
    n_tips: int
    _finder: "TrajectorySource"
    _locator: Locator

    def locate_rows(self, X: ArrayLike) -> RowLocations:
        """Place new rows on the trajectory.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows in the columns and units of the fitted table.

        Returns
        -------
        RowLocations
            A named tuple of their ``pseudotime``, ``pseudotime_interval``, ``fate_probabilities`` and
            ``segment_labels``.
        """
        points = self._finder.embed_rows(X)
        return self._locator.locate_points(points, self._finder.model.label_points(points).labels)

    def __repr__(self) -> str:
        return f"Trajectory(root={self.root}, n_lineages={len(self.lineages)}, n_tips={self.n_tips})"


class TrajectorySource(NamedTuple):
    """What a fitted finder provides for trajectories.

    ``points`` are the distinct rows in its coordinates, ``labels`` their groups, and ``inverse`` each input
    row's index among them. ``scale`` converts distances from those coordinates to the table's units.
    """

    model: FinderModel
    points: np.ndarray
    labels: np.ndarray
    inverse: np.ndarray
    scale: float
    embed_rows: Callable[[ArrayLike], np.ndarray]
    restore_line: Callable[[np.ndarray], np.ndarray]


def infer_trajectory(
    finder: TrajectorySource, root: Any, min_evidence: float, resample_count: int, rng: np.random.Generator
) -> Trajectory:
    """Root the backbone of the clusters that are linked to ``root``, a row index or a boolean mask."""
    start_rows = _check_root(root, len(finder.inverse))
    starts = np.unique(finder.inverse[start_rows])
    cluster = _select_root_cluster(finder, starts)
    search = BackboneSearch(finder.model, finder.points, finder.labels, cluster, min_evidence, rng)
    backbone = search.fit_backbone()
    fit, skeleton = backbone.fit, extend_tips(backbone.fit)
    root_index = _select_root(finder, search, starts, skeleton)
    root_point = search.transform.transform(finder.points[[root_index]])[0]
    tree = remove_root_stub(
        root_skeleton(skeleton, root_point), fit, search.labels, finder.labels[root_index]
    )
    resamples = _fit_resamples(search, resample_count, rng)
    locator = Locator(
        search.transform,
        tree,
        [root_skeleton(extend_tips(resample), root_point) for resample in resamples],
        finder.points[root_index],
        search.groups,
        fit.width,
        fit.compute_radius(OUTLIER_WIDTHS),
        finder.scale,
    )
    times, intervals, fates, segments = locator.locate_points(finder.points, finder.labels)
    segment_table = _create_segment_table(tree, backbone, segments[finder.inverse], finder.scale)
    recoveries = [match_groups(fit.paths, resample.paths, len(skeleton.paths)) for resample in resamples]
    support = np.mean(recoveries, axis=0) if recoveries else np.full(len(skeleton.paths), np.nan)
    lineage_table = _create_lineage_table(search, tree, segment_table, finder.labels, segments, times)
    lineage_table.insert(5, "support", support[np.array(tree.source_paths)[tree.terminals]])
    lines = [search.transform.inverse_transform(tree.skeleton.nodes[path]) for path in tree.skeleton.paths]
    return Trajectory(
        root=int(start_rows[np.argmax(finder.inverse[start_rows] == root_index)]),
        pseudotime=times[finder.inverse],
        pseudotime_interval=intervals[finder.inverse],
        fate_probabilities=fates.take(finder.inverse).reset_index(drop=True),
        lineages=lineage_table,
        segments=segment_table,
        segment_labels=segments[finder.inverse],
        lines=[finder.restore_line(line) for line in lines],
        links=create_link_table(sorted(search.links)),
        n_tips=skeleton.tip_count,
        _finder=finder,
        _locator=locator,
    )


def _check_root(root: Any, row_count: int) -> np.ndarray:
    """Return the indices of the start rows."""
    values = np.asarray(root)
    if values.shape == () and values.dtype.kind in "iu":
        if not -row_count <= values < row_count:
            raise ParameterError(f"root must be a row index below {row_count:,}, got {root}.")
        return values[None] % row_count
    if values.shape != (row_count,) or pd.api.types.infer_dtype(values, skipna=False) != "boolean":
        description = repr(root) if values.shape == () else f"{values.dtype} values of shape {values.shape}"
        raise ParameterError(
            f"root must be a row index or a boolean mask of {row_count:,} rows, got {description}."
        )
    if not values.any():
        raise ParameterError("root must select at least one row, got a mask that is False everywhere.")
    return np.flatnonzero(values)


def _select_root_cluster(finder: TrajectorySource, starts: np.ndarray) -> int:
    """Return the most frequent cluster of the start rows or, if all are noise, that of the nearest row."""
    labels = finder.labels[starts]
    if (labels < 0).all():
        members = np.flatnonzero(finder.labels >= 0)
        nearest = find_neighbors(finder.points[starts[:1]], finder.points[members], 1).indices[0]
        labels = finder.labels[members[nearest]]
    return int(np.bincount(finder.model.group_clusters[labels[labels >= 0]]).argmax())


def _select_root(
    finder: TrajectorySource, search: BackboneSearch, starts: np.ndarray, skeleton: Skeleton
) -> int:
    """Return the start row nearest to the one tip that lies among the start rows, or else to their median."""
    if len(starts) == 1:
        return int(starts[0])
    is_member = np.isin(finder.labels, search.groups)
    starts = starts[is_member[starts]] if is_member[starts].any() else starts
    points, tips = search.transform.transform(finder.points), skeleton.nodes[skeleton.tips]
    members = np.flatnonzero(is_member)
    nearest = members[find_neighbors(tips, points[members], _TIP_ROW_COUNT).indices]
    is_start = np.isin(nearest, starts).mean(axis=1) > 0.5
    target = tips[is_start][0] if is_start.sum() == 1 else np.median(points[starts], axis=0)
    return int(starts[np.square(points[starts] - target).sum(axis=1).argmin()])


def _fit_resamples(search: BackboneSearch, count: int, rng: np.random.Generator) -> list[Projection]:
    """Project the search's whole sample on the backbone of each resample."""
    projections = []
    with create_progress_bar(count, "resample") as bar:
        for skeleton in map_in_threads(lambda task: search.fit_resample(*task), enumerate(rng.spawn(count))):
            projections.append(project_points(search.columns, skeleton))
            bar.update()
    return projections


def _create_segment_table(
    tree: RootedTree, backbone: Backbone, segments: np.ndarray, scale: float
) -> pd.DataFrame:
    p_values = compute_p_values(backbone.evidence[tree.source_paths])
    return pd.DataFrame(
        {
            "segment": np.arange(len(tree.parents)),
            "parent": tree.parents,
            "start": scale * tree.start_times,
            "end": scale * (tree.start_times + tree.skeleton.path_lengths),
            "size": np.bincount(segments + 1, minlength=len(tree.parents) + 1)[1:],
            "lineages": [tuple(np.flatnonzero(passes).tolist()) for passes in tree.incidence],
            "p_value": p_values if backbone.fit.skeleton.forks else np.nan,
        }
    )


def _create_lineage_table(
    search: BackboneSearch,
    tree: RootedTree,
    segment_table: pd.DataFrame,
    labels: np.ndarray,
    segments: np.ndarray,
    times: np.ndarray,
) -> pd.DataFrame:
    """A lineage passes a group if it holds most of the group's rows, or the group most of one of its segments."""
    is_counted = (labels >= 0) & (segments >= 0)
    labels, segments, times = labels[is_counted], segments[is_counted], times[is_counted]
    shape = len(search.model.group_clusters), len(tree.parents)
    counts = np.bincount(labels * shape[1] + segments, minlength=shape[0] * shape[1]).reshape(shape)
    sizes = counts.sum(axis=1)
    order = np.argsort(np.bincount(labels, times, shape[0]) / np.maximum(sizes, 1), kind="stable")
    ends, p_values = segment_table["end"].to_numpy(), segment_table["p_value"].to_numpy()
    evidence = {frozenset(link[:2]): link.evidence for link in search.links}
    records = []
    for lineage, own_segments in enumerate(tree.lineages):
        own_counts = counts[:, tree.incidence[:, lineage]]
        is_passed = (2 * own_counts.sum(axis=1) > sizes) | (2 * own_counts > own_counts.sum(axis=0)).any(
            axis=1
        )
        passed = order[is_passed[order]]
        clusters = list(dict.fromkeys(search.model.group_clusters[passed].tolist()))
        bridges = tuple(
            (a, b)
            for index, b in enumerate(clusters)
            for a in clusters[:index]
            if frozenset((a, b)) in evidence
        )
        valley_evidence = max((evidence[frozenset(pair)] for pair in bridges), default=np.nan)
        records.append(
            {
                "lineage": lineage,
                "labels": tuple(passed.tolist()),
                "segments": tuple(own_segments),
                "length": ends[own_segments[-1]],
                "p_value": p_values[own_segments].max(),
                "bridges": bridges,
                "bridge_p_value": float(compute_p_values(np.array(valley_evidence))),
            }
        )
    return pd.DataFrame(records)
