"""Decide which touching clusters are one continuum, and search every cluster that results for branches."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from branchlab._utils.progress import create_progress_bar
from branchlab._utils.threads import map_in_threads
from branchlab.finder.calibration import MIN_VALLEY_EVIDENCE
from branchlab.finder.clusters.clustering import Clustering
from branchlab.finder.clusters.links import Link, relabel_links
from branchlab.finder.graph import SEARCH_SAMPLE_SIZE, label_components
from branchlab.finder.landmarks import group_rows
from branchlab.finder.model import FinderModel
from branchlab.finder.skeleton.branching import Branching, BranchSearch


class _Round(NamedTuple):
    """Clusters whose saddles are up to ``max_height_ratio`` are searched together.

    They are one continuum if their SD along its skeleton is ``min_elongation`` widths, where blobs have about 1, and
    if the ``evidence_quantile`` of its branches outweighs the valleys.
    """

    max_height_ratio: float
    min_elongation: float
    evidence_quantile: float


# Only thin lines with mostly strong forks are joined across a saddle up to 25 times sparser. Where the clusters
# overlap, one strong fork suffices.
_LOOSE_ROUND, _TIGHT_ROUND = _Round(5, 4, 0.5), _Round(1.5, 1.5, 1)
_MIN_DENSITY_RATIO = 0.05  # Of a valley within a continuum. A deeper one is a gap.
_MAX_SET_SIZE = 30  # More clusters leave each too few of the searched rows.
# The forks of a continuum override significant valleys, so their evidence must exceed the weakest by this much.
_MIN_EVIDENCE_MARGIN = 10
_VALLEY_WEIGHT = 0.75  # Of that valley's evidence.
# Of the branches' length to their chords'. It rejects a path through unrelated clusters.
_MAX_TORTUOSITY = 2.5


def fit_model(
    points: np.ndarray,
    clustering: Clustering,
    min_evidence: float,
    arm_count: int | None,
    resample_count: int,
    rng: np.random.Generator,
    is_fixed: bool,
) -> tuple[FinderModel, np.ndarray]:
    """Search each cluster for branches. Return the model, and each point's cluster in its numbering.

    Unless the clusters are fixed, those of a continuum become one if its skeleton forks, and all are then
    numbered by decreasing size. Each search gets a share of the level in proportion to its rows.
    """
    landmarks, links, seed = clustering.landmarks, clustering.links, rng.integers(2**31)
    cluster_count = landmarks.clusters.max() + 1
    # A dithered or small cluster may label no row, and is then represented by its landmarks.
    members = [
        points[rows] if len(rows) else landmarks.points[landmarks.clusters == index]
        for index, rows in enumerate(group_rows(clustering.clusters, cluster_count))
    ]
    row_count = sum(map(len, members))
    has_necks = points.shape[1] > 3  # A narrow neck then looks like a deep valley, so depth says nothing.
    touching: list[list[int]] = [[] for _ in members]
    for link in links:
        if link.height_ratio < _LOOSE_ROUND.max_height_ratio:
            touching[link.a].append(link.b)
            touching[link.b].append(link.a)

    def search_clusters(indices: tuple[int, ...], limits: _Round) -> BranchSearch | None:
        parts = [members[index] for index in indices]
        union = parts[0] if len(parts) == 1 else points[np.isin(clustering.clusters, indices)]
        penalty = np.log(row_count / len(union))
        adjacent = {end for index in indices for end in touching[index]} - set(indices)
        adjacent_points = np.vstack([union[:0], *(members[index] for index in sorted(adjacent))])
        search = BranchSearch(
            union, adjacent_points, min_evidence, penalty, arm_count, np.random.default_rng(seed)
        )
        if len(parts) > 1:
            evidence = min(link.valley.evidence for link in links if {link.a, link.b} <= {*indices})
            evidence = min(evidence, MIN_VALLEY_EVIDENCE) if has_necks else evidence
            if not _is_continuum(search.branching, parts, limits, evidence):
                return None
        bar.update(len(indices))
        return search

    min_ratio = 0 if has_necks else _MIN_DENSITY_RATIO
    joining_links = [link for link in links if link.valley.density_ratio >= min_ratio and not is_fixed]
    searches: dict[tuple[int, ...], BranchSearch] = {}
    with create_progress_bar(cluster_count, "search") as bar:
        for sets, limits in _list_rounds(joining_links, cluster_count):
            searched = set().union(*searches)
            pending = [indices for indices in sets if searched.isdisjoint(indices)]
            # A search of few rows holds the GIL most of the time.
            map_sets = map_in_threads if 2 * row_count >= SEARCH_SAMPLE_SIZE * cluster_count else map
            results = map_sets(partial(search_clusters, limits=limits), pending)
            searches |= {indices: search for indices, search in zip(pending, results, strict=True) if search}
        order = sorted(searches, key=lambda indices: 0 if is_fixed else -len(searches[indices].points))
        bar.total += resample_count * sum(bool(search.branching.lines) for search in searches.values())
        branchings, new_labels = [], np.full(cluster_count + 1, -1)
        for label, indices in enumerate(order):
            search, skeletons = searches[indices], []
            new_labels[list(indices)] = label
            streams = rng.spawn(resample_count if search.branching.lines else 0)
            for skeleton in map_in_threads(search.search_resample, streams):
                skeletons.append(skeleton)
                bar.update()
            branchings.append(search.add_support(skeletons) if skeletons else search.branching)
    landmarks = replace(landmarks, clusters=new_labels[landmarks.clusters])
    model = FinderModel(landmarks, branchings, relabel_links(links, new_labels), clustering.splits)
    return model, new_labels[clustering.clusters]


def _list_rounds(links: list[Link], cluster_count: int) -> list[tuple[list[tuple[int, ...]], _Round]]:
    """List the sets to search and their limits, from the most loosely joined to single clusters."""
    loose, tight = (
        _list_components(
            [link for link in links if link.height_ratio < limits.max_height_ratio], cluster_count
        )
        for limits in (_LOOSE_ROUND, _TIGHT_ROUND)
    )
    singles: list[tuple[int, ...]] = [(index,) for index in range(cluster_count)]
    return [
        ([each for each in loose if each not in tight], _LOOSE_ROUND),
        (tight, _TIGHT_ROUND),
        (singles, _TIGHT_ROUND),
    ]


def _list_components(links: list[Link], cluster_count: int) -> list[tuple[int, ...]]:
    components = label_components(
        cluster_count, *np.array([link[:2] for link in links], int).reshape(-1, 2).T
    )
    return [
        tuple(indices.tolist())
        for indices in group_rows(components, cluster_count)
        if 1 < len(indices) <= _MAX_SET_SIZE
    ]


def _is_continuum(
    branching: Branching, clusters: list[np.ndarray], limits: _Round, valley_evidence: float
) -> bool:
    """Return True if the clusters are drawn out along a skeleton with strong forks.

    A row's squared distance to its cluster's mean, less that to the skeleton, is its displacement along it.
    """
    if not branching.lines or branching.has_background:  # Background connects any clusters.
        return False
    stride, variances = -(-sum(map(len, clusters)) // SEARCH_SAMPLE_SIZE), []
    for cluster in clusters:
        coordinates = branching.transform.transform(cluster[::stride])
        to_mean = np.square(coordinates - coordinates.mean(axis=0)).sum(axis=1)
        variances.append(np.mean(to_mean - branching.locate_points(cluster[::stride])[0].min(axis=0)))
    elongation = max(np.average(variances, weights=list(map(len, clusters))), 0) ** 0.5 / branching.width
    tortuosity = branching.lengths.sum() / sum(np.linalg.norm(line[-1] - line[0]) for line in branching.lines)
    return (
        elongation >= limits.min_elongation
        and tortuosity <= _MAX_TORTUOSITY
        and np.quantile(branching.evidence, limits.evidence_quantile)
        >= _VALLEY_WEIGHT * valley_evidence + _MIN_EVIDENCE_MARGIN
    )
