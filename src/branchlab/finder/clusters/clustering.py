"""The first layer: groups of rows that significant density valleys separate."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from branchlab._utils.sampling import draw_rows
from branchlab._utils.transforms import MAX_DIMENSION, fit_subspace
from branchlab.finder.calibration import MIN_VALLEY_EVIDENCE
from branchlab.finder.clusters.links import Link, measure_given_links, measure_links
from branchlab.finder.clusters.merging import Split, merge_segments
from branchlab.finder.clusters.valleys import DENSITY_DIMENSION
from branchlab.finder.graph import (
    MIN_CLUSTER_SIZE,
    NEIGHBOR_COUNT,
    SEARCH_SAMPLE_SIZE,
    NeighborGraph,
    build_neighbor_graph,
    compute_core_radii,
    find_basins,
    restrict_neighbors,
)
from branchlab.finder.landmarks import Landmarks, group_rows
from branchlab.finder.sampling import select_independent_rows
from branchlab.hierarchy.neighbors import find_neighbors

_SAMPLE_SIZES = (5000, 20_000)
_MIN_ROWS_PER_CLUSTER = 300  # With fewer in the smaller sample, the larger one is drawn.
# Each cluster is cut by k-means into this many cells, in at most this many of its own principal components.
_CELL_COUNT, _MAX_CELL_DIMENSION = 8, 5
_SPARSE_FRACTION = 0.02  # Of a large table, the rows that the sample covers worst are clustered again.


class Clustering(NamedTuple):
    """The landmarks, each row's cluster and sparsity, the links, and the splits tested among the landmarks."""

    landmarks: Landmarks
    clusters: np.ndarray
    sparsity: np.ndarray
    links: list[Link]
    splits: list[Split]


class _Sample(NamedTuple):
    """The rows that are neither replicates nor outliers, their core radii, and their graph if they are enough."""

    rows: np.ndarray
    core_radii: np.ndarray
    graph: NeighborGraph | None

    def merge_basins(self) -> tuple[np.ndarray, list[Split]]:
        if self.graph is None:
            return np.zeros_like(self.rows), []
        return merge_segments(self.graph, find_basins(self.graph), by_density=True, row_count=len(self.rows))


def find_clusters(points: np.ndarray, rng: np.random.Generator) -> Clustering:
    """Cluster a sample of the points, label the others by it, and add clusters too small to show in it."""
    all_rows = np.arange(len(points))
    # Up to twice the smaller size, a second pass would cost more than sampling saves.
    for size in _SAMPLE_SIZES[len(points) <= 2 * _SAMPLE_SIZES[0] :]:
        sample = _create_sample(points, draw_rows(all_rows, size, rng))
        labels, splits = sample.merge_basins()
        if labels.max() < size / _MIN_ROWS_PER_CLUSTER:
            break
    links = []
    if sample.graph:
        labels, splits = _refine_clusters(sample.graph, labels, splits)
        links = measure_links(sample.graph, labels, splits)
    landmarks = Landmarks(points[sample.rows], sample.core_radii, labels)
    clusters, sparsity = np.empty(len(points), np.int64), np.empty(len(points))
    clusters[sample.rows], sparsity[sample.rows] = labels, sample.core_radii
    others = np.delete(all_rows, sample.rows)
    clusters[others], sparsity[others] = landmarks.classify_points(points[others])
    clustering = Clustering(landmarks, clusters, sparsity, links, splits)
    return _add_small_clusters(clustering, points) if len(points) > size else clustering


def create_single_cluster(points: np.ndarray, rng: np.random.Generator) -> Clustering:
    """Put all points in one cluster, except for outliers."""
    sample = _create_sample(points, draw_rows(np.arange(len(points)), SEARCH_SAMPLE_SIZE, rng))
    landmarks = Landmarks(points[sample.rows], sample.core_radii, np.zeros_like(sample.rows))
    return Clustering(landmarks, *landmarks.classify_points(points), [], [])


def create_fixed_clustering(points: np.ndarray, clusters: np.ndarray, rng: np.random.Generator) -> Clustering:
    """Keep the given ``clusters``, and test the valleys between them. The label -1 is noise."""
    cluster_count = clusters.max() + 1
    size = np.clip(cluster_count * _MIN_ROWS_PER_CLUSTER, *_SAMPLE_SIZES)
    rows, radii, graph = _create_sample(points, draw_rows(np.arange(len(points)), size, rng))
    links = measure_given_links(graph, clusters[rows]) if graph else []
    members = group_rows(clusters, cluster_count)
    unsampled = np.setdiff1d(range(cluster_count), clusters[rows])
    rows = np.concatenate([rows, *(members[label][:MIN_CLUSTER_SIZE] for label in unsampled)])
    radii = np.append(radii, np.full(len(rows) - len(radii), np.median(radii)))
    landmarks = Landmarks(points[rows], radii, clusters[rows])
    return Clustering(landmarks, clusters, landmarks.classify_points(points)[1], links, [])


def _create_sample(points: np.ndarray, rows: np.ndarray) -> _Sample:
    """Select the independent points among ``rows``, and build their graph without the components of white noise."""
    independent, neighbors = select_independent_rows(points[rows])
    rows, radii = rows[independent], compute_core_radii(neighbors.distances)
    if len(rows) < 2 * MIN_CLUSTER_SIZE:
        return _Sample(rows, radii, None)
    transform = fit_subspace(points[rows]).select_axes(DENSITY_DIMENSION, MAX_DIMENSION)
    is_reduced = len(transform.axes) < points.shape[1]
    return _Sample(
        rows,
        radii,
        build_neighbor_graph(transform.transform(points[rows]), None if is_reduced else neighbors),
    )


def _refine_clusters(
    graph: NeighborGraph, labels: np.ndarray, splits: list[Split]
) -> tuple[np.ndarray, list[Split]]:
    """Segment each cluster by k-means and merge its cells, until no cluster splits.

    Density basins follow any shape. In many dimensions they miss shallow valleys, which the cells align with.
    """
    pending = group_rows(labels, labels.max() + 1)
    while pending:
        rows = pending.pop()
        cell_count = min(_CELL_COUNT, len(rows) // (2 * NEIGHBOR_COUNT))
        if cell_count < 2:
            continue
        transform = fit_subspace(graph.points[rows]).select_axes(2, _MAX_CELL_DIMENSION)
        points = transform.truncate_axes(_MAX_CELL_DIMENSION).transform(graph.points[rows])
        is_reduced = points.shape[1] < graph.points.shape[1]
        neighbors = None if is_reduced else restrict_neighbors(graph.points, graph.query, rows)
        cells = _find_cells(points, cell_count)
        parts, new_splits = merge_segments(
            build_neighbor_graph(points, neighbors), cells, by_density=False, row_count=len(labels)
        )
        splits += [split._replace(ends=rows[split.ends]) for split in new_splits]
        if parts.any():
            labels[rows] = labels.max() + 1 + parts
            pending += [rows[part] for part in group_rows(parts, parts.max() + 1)]
    return np.unique(labels, return_inverse=True)[1], splits


def _find_cells(points: np.ndarray, count: int) -> np.ndarray:
    """Run Lloyd's algorithm. Each initial centre is at the 90th percentile of distance from the earlier ones."""
    distances, seeds = cdist([points.mean(axis=0)], points)[0], []
    for _ in range(count):
        seeds.append(np.argsort(distances, kind="stable")[len(points) * 9 // 10])
        distances = np.minimum(distances, cdist(points[seeds[-1:]], points)[0])
    centers, cells = points[seeds], np.empty(0, int)
    for _ in range(count):
        previous, cells = cells, cdist(points, centers, "sqeuclidean").argmin(axis=1)
        if np.array_equal(previous, cells):
            break
        is_member = cells == np.unique(cells)[:, None]
        centers = is_member @ points / is_member.sum(axis=1, keepdims=True)
    return np.unique(cells, return_inverse=True)[1]


def _add_small_clusters(clustering: Clustering, points: np.ndarray) -> Clustering:
    """Cluster the sparsest rows, and keep each group that a valley separates from all the rows around it."""
    count, initial = min(int(_SPARSE_FRACTION * len(points)), SEARCH_SAMPLE_SIZE), clustering
    sample = _create_sample(points, np.argsort(-clustering.sparsity, kind="stable")[:count])
    candidates = sample.merge_basins()[0]
    for members in group_rows(candidates, candidates.max() + 1):
        if len(members) <= count / 2:
            clustering = _add_cluster(clustering, points, sample.rows[members])
    if clustering is initial:
        return clustering
    clusters, sparsity = clustering.landmarks.classify_points(points)
    return clustering._replace(clusters=clusters, sparsity=sparsity)


def _add_cluster(clustering: Clustering, points: np.ndarray, members: np.ndarray) -> Clustering:
    """Cluster ``members`` with the rows nearest to them, and add their cluster to the landmarks if it is new."""
    distances = find_neighbors(points, points[members].mean(axis=0, keepdims=True), 1).distances[:, 0]
    size = 2 * len(members) + _MIN_ROWS_PER_CLUSTER
    sample = _create_sample(points, np.sort(np.argpartition(distances, size)[:size]))
    labels, splits = sample.merge_basins()
    is_inside = labels == np.bincount(labels, np.isin(sample.rows, members)).argmax()
    distances, landmarks = distances[sample.rows], clustering.landmarks
    # A group that reaches the outer quarter of these rows may be part of a larger one.
    if not sample.graph or distances[is_inside].max() >= np.quantile(distances, 0.75):
        return clustering
    split = min(
        (split for split in splits if is_inside[split.ends].sum() == 1), key=lambda split: split.valley
    )
    local = Landmarks(points[sample.rows], sample.core_radii, is_inside.astype(np.int64))
    label, is_replaced = landmarks.clusters.max() + 1, local.classify_points(landmarks.points)[0] == 1
    is_new = len(np.unique(landmarks.clusters[~is_replaced])) == label
    # These rows were chosen as the sparsest of len(points) / size such sets.
    if not is_new or split.valley.evidence < MIN_VALLEY_EVIDENCE + np.log(len(points) / size):
        return clustering
    landmarks = Landmarks(
        np.vstack([landmarks.points, local.points[is_inside]]),
        np.append(landmarks.core_radii, local.core_radii[is_inside]),
        np.append(np.where(is_replaced, label, landmarks.clusters), np.full(is_inside.sum(), label)),
    )
    neighbor = clustering.clusters[sample.rows[~is_inside]].max(initial=0)
    return clustering._replace(
        landmarks=landmarks, links=[*clustering.links, Link(neighbor, label, split.valley, np.inf)]
    )
