"""The first layer: groups of rows that significant density valleys separate."""

from typing import NamedTuple

import numpy as np
from scipy.cluster.vq import vq

from branchlab._utils.sampling import draw_rows
from branchlab._utils.transforms import MAX_DIMENSION, fit_subspace
from branchlab.finder.calibration import MIN_VALLEY_EVIDENCE
from branchlab.finder.clusters.links import Link, measure_links, weaken_bypassed_links
from branchlab.finder.clusters.merging import Split, merge_chance_splits, merge_segments
from branchlab.finder.clusters.valleys import measure_valley
from branchlab.finder.graph import (
    MIN_CLUSTER_SIZE,
    NeighborGraph,
    build_neighbor_graph,
    compute_core_radii,
    find_basins,
    find_saddles,
)
from branchlab.finder.landmarks import Landmarks, group_rows
from branchlab.finder.sampling import OUTLIER_RADIUS_RATIO, SEARCH_SAMPLE_SIZE, select_independent_rows
from branchlab.hierarchy.neighbors import find_neighbors

# The larger sample is drawn if the smaller has fewer than _MIN_ROWS_PER_CLUSTER rows for each cluster.
_SAMPLE_SIZES = (5000, 20_000)
_MIN_ROWS_PER_CLUSTER = 300
_MIN_DENSITY_DIMENSION = 3
# Each cluster is segmented again by k-means, in at most this many of its own principal components.
_MAX_CELL_DIMENSION = 5
_CELL_COUNT, _MIN_CELL_SIZE, _KMEANS_ITERATION_COUNT = 8, 20, 10
_SPARSE_FRACTION = 0.02  # Of a large table, the rows that the sample covers worst are clustered again.
_CONTEXT_RATIO, _MIN_CONTEXT_SIZE = 3, 100  # A cluster among them is tested against this many rows around it.
_STRAY_RADIUS_RATIO = OUTLIER_RADIUS_RATIO**2  # One core radius varies far more than a median of several.
_CONTEXT_CENTER_COUNT = 8  # Members from which the distance to those rows is measured.
_VOTE_COUNT = 2  # Rounds of majority votes among neighbours, which give given labels a boundary.


class Clustering(NamedTuple):
    """The landmarks, each row's cluster and sparsity, and the links between adjacent clusters."""

    landmarks: Landmarks
    clusters: np.ndarray
    sparsity: np.ndarray
    links: list[Link]


def find_clusters(points: np.ndarray, rng: np.random.Generator) -> Clustering:
    """Cluster a sample of the points, label the others by it, and add clusters too small to show in it."""
    # Up to twice the smaller size, a second pass would cost more than sampling saves.
    for size in _SAMPLE_SIZES[len(points) <= 2 * _SAMPLE_SIZES[0] :]:
        sample = draw_rows(points, size, rng)
        rows, graph, radii = _build_sample_graph(sample)
        labels, splits = (
            merge_segments(graph, find_basins(graph), by_density=True) if graph else (0 * rows, [])
        )
        if len(splits) < size / _MIN_ROWS_PER_CLUSTER:
            break
    if graph:
        labels, splits = merge_chance_splits(*_refine_clusters(graph, labels, splits))
    links = measure_links(graph, sample[rows], labels, splits) if graph else []
    if graph and len(points) <= size:  # In a sample, a few distant points may stand for a whole arm.
        labels = _mark_stray_points(graph, labels)
    landmarks = Landmarks(sample[rows], radii, labels)
    if len(points) > size:
        return _add_small_clusters(
            Clustering(landmarks, *landmarks.classify_points(points), links), points, rng
        )
    clusters, sparsity = np.empty(len(points), np.int64), np.empty(len(points))
    others = np.setdiff1d(np.arange(len(points)), rows, assume_unique=True)
    clusters[rows], sparsity[rows] = labels, radii
    clusters[others], sparsity[others] = landmarks.classify_points(points[others])
    return Clustering(landmarks, clusters, sparsity, links)


def create_single_cluster(points: np.ndarray, rng: np.random.Generator) -> Clustering:
    """Put all points in one cluster, except for outliers."""
    sample = draw_rows(points, SEARCH_SAMPLE_SIZE, rng)
    rows, neighbors = select_independent_rows(sample)
    landmarks = Landmarks(
        sample[rows], compute_core_radii(neighbors.distances), np.zeros(len(rows), np.int64)
    )
    return Clustering(landmarks, *landmarks.classify_points(points), [])


def adopt_clusters(points: np.ndarray, clusters: np.ndarray, rng: np.random.Generator) -> Clustering:
    """Keep the given ``clusters``, and test the valleys between them. The label -1 is noise."""
    cluster_count = clusters.max() + 1
    size = np.clip(cluster_count * _MIN_ROWS_PER_CLUSTER, *_SAMPLE_SIZES)
    sampled = draw_rows(np.arange(len(points)), size, rng)
    rows, graph, radii = _build_sample_graph(points[sampled])
    rows, links = sampled[rows], []
    if graph:
        links = weaken_bypassed_links(
            measure_links(graph, points[rows], _smooth_labels(graph, clusters[rows]))
        )
        # Groups so mixed that the vote removed one of them are adjacent, with no valley between them.
        tested = {link[:2] for link in links}
        for saddle in find_saddles(graph, clusters[rows])[0]:
            a, b = clusters[rows[graph.get_ends(saddle)]].tolist()
            if (a, b) not in tested and not {a, b} <= {label for pair in tested for label in pair}:
                position = points[rows[graph.get_ends(saddle)]].mean(axis=0)
                links.append(Link(a, b, 0.0, 1.0, True, is_bridged=True, boundary=position))
    members = group_rows(clusters, cluster_count)
    missed = [
        members[label][:MIN_CLUSTER_SIZE] for label in np.setdiff1d(np.arange(cluster_count), clusters[rows])
    ]
    rows = np.concatenate([rows, *missed])
    radii = np.append(radii, np.full(len(rows) - len(radii), np.median(radii)))
    landmarks = Landmarks(points[rows], radii, clusters[rows])
    return Clustering(landmarks, clusters, landmarks.classify_points(points)[1], sorted(links))


def _build_sample_graph(sample: np.ndarray) -> tuple[np.ndarray, NeighborGraph | None, np.ndarray]:
    """Return the independent rows, their graph without white noise (if they are enough), and their core radii."""
    rows, neighbors = select_independent_rows(sample)
    radii, points = compute_core_radii(neighbors.distances), sample[rows]
    if len(rows) < 2 * MIN_CLUSTER_SIZE:
        return rows, None, radii
    transform = fit_subspace(points).select_axes(_MIN_DENSITY_DIMENSION, MAX_DIMENSION)
    is_reduced = len(transform.axes) < points.shape[1]
    return rows, build_neighbor_graph(transform.transform(points), None if is_reduced else neighbors), radii


def _refine_clusters(
    graph: NeighborGraph, labels: np.ndarray, splits: list[Split]
) -> tuple[np.ndarray, list[Split]]:
    """Segment each cluster by k-means and merge its cells, until no cluster splits.

    Density basins follow any shape. In many dimensions they miss shallow valleys, which the cells align with.
    """
    pending = group_rows(labels, labels.max() + 1)
    while pending:
        rows = pending.pop()
        if len(rows) < 2 * _MIN_CELL_SIZE:
            continue
        transform = fit_subspace(graph.points[rows]).select_axes(2, _MAX_CELL_DIMENSION)
        points = transform.truncate_axes(_MAX_CELL_DIMENSION).transform(graph.points[rows])
        parts, new_splits = merge_segments(
            build_neighbor_graph(points), _find_cells(points), by_density=False
        )
        if new_splits:
            labels[rows] = labels.max() + 1 + parts
            pending += [rows[part] for part in group_rows(parts, parts.max() + 1)]
            splits += [split._replace(ends=rows[split.ends]) for split in new_splits]
    return np.unique(labels, return_inverse=True)[1], splits


def _mark_stray_points(graph: NeighborGraph, labels: np.ndarray) -> np.ndarray:
    """Label as noise the members of each distant clump that was too small to be a cluster of its own.

    Such a point's last neighbour lies in the bulk of its cluster, many core radii of that neighbour away,
    and one empty stretch makes up most of that distance.
    """
    distances = np.linalg.norm(graph.points[:, None] - graph.points[graph.neighbors], axis=2)
    last, steps = graph.neighbors[:, -1], np.diff(distances, axis=1, prepend=0)
    is_stray = (distances[:, -1] > _STRAY_RADIUS_RATIO * graph.core_radii[last]) & (labels == labels[last])
    is_stray &= 2 * steps.max(axis=1) > distances[:, -1]
    return np.where(is_stray, -1, labels)


def _find_cells(points: np.ndarray) -> np.ndarray:
    """Run Lloyd's algorithm. Each initial centre is at the 90th percentile of distance from the earlier ones."""
    centers = points.mean(axis=0, keepdims=True)
    for _ in range(min(_CELL_COUNT, len(points) // _MIN_CELL_SIZE)):
        distances = vq(points, centers)[1]
        centers = np.vstack([centers, points[np.argsort(distances, kind="stable")[len(points) * 9 // 10]]])
    centers = centers[1:]
    for _ in range(_KMEANS_ITERATION_COUNT):
        cells = np.unique(vq(points, centers)[0], return_inverse=True)[1]
        centers = (
            np.column_stack([np.bincount(cells, column) for column in points.T]) / np.bincount(cells)[:, None]
        )
    return cells


def _smooth_labels(graph: NeighborGraph, labels: np.ndarray) -> np.ndarray:
    """Give each point the most frequent label among itself and its nearest neighbours."""
    for _ in range(_VOTE_COUNT):
        votes = np.column_stack([labels, labels[graph.neighbors[:, : MIN_CLUSTER_SIZE + 1]]])
        labels = votes[
            np.arange(len(votes)), (votes[:, :, None] == votes[:, None]).sum(axis=2).argmax(axis=1)
        ]
    return labels


def _add_small_clusters(clustering: Clustering, points: np.ndarray, rng: np.random.Generator) -> Clustering:
    """Cluster the sparsest rows, and keep each group that a valley separates from all the rows around it."""
    landmarks, sparsity = clustering.landmarks, clustering.sparsity
    count = min(int(_SPARSE_FRACTION * len(points)), SEARCH_SAMPLE_SIZE)
    sparse_rows = np.argsort(-sparsity, kind="stable")[:count]
    rows, graph, _ = _build_sample_graph(points[sparse_rows])
    if not graph:
        return clustering
    candidates = merge_segments(graph, find_basins(graph), by_density=True)[0]
    for members in group_rows(candidates, candidates.max() + 1):
        if len(members) <= count / 2:
            clustering = _add_cluster(clustering, points, sparse_rows[rows[members]], rng)
    if clustering.landmarks is landmarks:
        return clustering
    return Clustering(clustering.landmarks, *clustering.landmarks.classify_points(points), clustering.links)


def _add_cluster(
    clustering: Clustering, points: np.ndarray, members: np.ndarray, rng: np.random.Generator
) -> Clustering:
    distances = find_neighbors(points, points[draw_rows(members, _CONTEXT_CENTER_COUNT, rng)], 1).distances[
        :, 0
    ]
    distances[members] = 0
    size = (1 + _CONTEXT_RATIO) * len(members) + _MIN_CONTEXT_SIZE
    context = np.flatnonzero(distances <= np.partition(distances, size)[size])
    rows, graph, radii = _build_sample_graph(points[context])
    if not graph:
        return clustering
    context, labels = context[rows], merge_segments(graph, find_basins(graph), by_density=True)[0]
    is_inside = labels == np.bincount(labels, distances[context] == 0).argmax()
    # A group that reaches the edge of the context may be part of a larger one.
    if is_inside[distances[context] >= np.quantile(distances[context], 0.75)].any():
        return clustering
    saddle = find_saddles(graph, is_inside.astype(np.int64))[0][0]
    valley = measure_valley(graph, is_inside.astype(np.int64), saddle)
    landmarks, neighbor = clustering.landmarks, clustering.clusters[context[~is_inside]].max(initial=0)
    is_kept = (
        Landmarks(points[context], radii, is_inside.astype(np.int64)).classify_points(landmarks.points)[0]
        != 1
    )
    # The context was chosen as the sparsest of this many.
    is_significant = valley.evidence >= MIN_VALLEY_EVIDENCE + np.log(len(points) / len(context))
    if not is_significant or len(np.unique(landmarks.clusters[is_kept])) <= landmarks.clusters.max():
        return clustering
    label = landmarks.clusters.max() + 1
    landmarks = Landmarks(
        np.vstack([landmarks.points[is_kept], points[context[is_inside]]]),
        np.append(landmarks.core_radii[is_kept], radii[is_inside]),
        np.append(landmarks.clusters[is_kept], np.full(is_inside.sum(), label)),
    )
    link = Link(neighbor, label, valley.evidence, valley.density_ratio, False)
    return clustering._replace(landmarks=landmarks, links=[*clustering.links, link])
