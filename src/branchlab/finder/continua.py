"""Decide which touching clusters are one continuum, and search every cluster that results for branches."""

from dataclasses import replace
from functools import partial
from statistics import median_low

import numpy as np

from branchlab._utils.progress import create_progress_bar
from branchlab._utils.threads import map_in_threads
from branchlab.finder.clusters.clustering import Clustering
from branchlab.finder.clusters.links import Link, relabel_links
from branchlab.finder.graph import label_components
from branchlab.finder.landmarks import group_rows
from branchlab.finder.model import FinderModel
from branchlab.finder.sampling import SEARCH_SAMPLE_SIZE
from branchlab.finder.skeleton.branching import Branching, BranchSearch

# A continuum's clusters have an SD along its skeleton of at least this many widths. Blobs have about 1.
_MIN_CLUSTER_ELONGATION = 1.5
_MIN_BRIDGED_ELONGATION = 4  # Only thin lines are joined across a stretch where they do not overlap.
_MIN_THREADED_ROWS = 1000  # Per cluster. A smaller search holds the GIL most of the time.
_MAX_OVERLAPPING_COUNT = 30  # A larger set of overlapping clusters is searched only where it is continuous.
# Its forks override significant valleys, so their median evidence must be far beyond any level.
_MIN_CONTINUUM_EVIDENCE = 15
# One such fork suffices where the clusters are plainly parts of straight arms.
_MIN_PLAIN_ELONGATION, _MAX_PLAIN_TORTUOSITY = 2, 1.1
# Its branches' total length over that of their chords. A skeleton that tours unrelated clusters has more.
_MAX_TORTUOSITY = 2.5
_MIN_BRIDGE_DENSITY_RATIO = 0.05  # Of a sparse stretch to the lower peak. A sparser one is a gap.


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
    touching: list[list[int]] = [[] for _ in members]
    for link in links:
        if link.is_touching or _has_bridge(link):
            touching[link.a].append(link.b)
            touching[link.b].append(link.a)

    def search_clusters(indices: tuple[int, ...], min_elongation: float) -> BranchSearch | None:
        parts = [members[index] for index in indices]
        union = parts[0] if len(parts) == 1 else points[np.isin(clustering.clusters, indices)]
        penalty = np.log(row_count / len(union))
        adjacent = {end for index in indices for end in touching[index]} - set(indices)
        adjacent_points = np.vstack([union[:0], *(members[index] for index in sorted(adjacent))])
        search = BranchSearch(
            union, adjacent_points, min_evidence, penalty, arm_count, np.random.default_rng(seed)
        )
        branching = search.branching  # The search runs here, in this thread.
        if len(parts) > 1 and not _is_continuum(branching, parts, min_elongation):
            return None
        bar.update(len(indices))
        return search

    searches: dict[tuple[int, ...], BranchSearch] = {}
    with create_progress_bar(cluster_count, "search") as bar:
        for sets, min_elongation in _list_rounds([] if is_fixed else links, cluster_count):
            searched = set().union(*searches)
            pending = [indices for indices in sets if searched.isdisjoint(indices)]
            is_large = row_count >= _MIN_THREADED_ROWS * cluster_count
            search_set = partial(search_clusters, min_elongation=min_elongation)
            results = zip(pending, (map_in_threads if is_large else map)(search_set, pending), strict=True)
            searches |= {indices: search for indices, search in results if search}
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
    return FinderModel(landmarks, branchings, relabel_links(links, new_labels)), new_labels[
        clustering.clusters
    ]


def _list_rounds(links: list[Link], cluster_count: int) -> list[tuple[list[tuple[int, ...]], float]]:
    """List the sets to search and the elongation that they need, from the most loosely joined to single clusters."""
    continuous = [link for link in links if link.is_continuous]
    overlapping = continuous + [link for link in links if link.is_overlapping]
    bridged = overlapping + [link for link in links if _has_bridge(link)]
    continuous_sets = _list_components(continuous, cluster_count)
    overlapping_sets, bridged_sets = (
        [each for each in _list_components(selected, cluster_count) if len(each) <= _MAX_OVERLAPPING_COUNT]
        for selected in (overlapping, bridged)
    )
    return [
        ([each for each in bridged_sets if each not in overlapping_sets], _MIN_BRIDGED_ELONGATION),
        ([each for each in overlapping_sets if each not in continuous_sets], _MIN_CLUSTER_ELONGATION),
        (continuous_sets, _MIN_CLUSTER_ELONGATION),
        ([(index,) for index in range(cluster_count)], 0),
    ]


def _has_bridge(link: Link) -> bool:
    return link.is_bridged and link.density_ratio >= _MIN_BRIDGE_DENSITY_RATIO


def _list_components(links: list[Link], cluster_count: int) -> list[tuple[int, ...]]:
    components = label_components(
        cluster_count, *np.array([link[:2] for link in links], int).reshape(-1, 2).T
    )
    return [tuple(indices.tolist()) for indices in group_rows(components, cluster_count) if len(indices) > 1]


def _is_continuum(branching: Branching, clusters: list[np.ndarray], min_elongation: float) -> bool:
    """Tell whether most of the clusters are drawn out along a skeleton with strong forks.

    A row's squared distance to its cluster's mean, less that to the skeleton, is its displacement along it.
    """
    if not branching.lines or branching.has_background:  # Background connects any clusters.
        return False
    stride, variances = -(-sum(map(len, clusters)) // SEARCH_SAMPLE_SIZE), []
    for cluster in clusters:
        coordinates = branching.transform.transform(cluster[::stride])
        to_mean = np.square(coordinates - coordinates.mean(axis=0)).sum(axis=1)
        variances.append(np.mean(to_mean - branching.locate_points(cluster[::stride])[0].min(axis=0)))
    elongation = max(median_low(variances), 0) ** 0.5 / branching.width
    tortuosity = branching.lengths.sum() / sum(np.linalg.norm(line[-1] - line[0]) for line in branching.lines)
    is_plain = elongation >= _MIN_PLAIN_ELONGATION and tortuosity <= _MAX_PLAIN_TORTUOSITY
    is_strong = (np.max if is_plain else np.median)(branching.evidence) >= _MIN_CONTINUUM_EVIDENCE
    return is_strong and elongation >= min_elongation and tortuosity <= _MAX_TORTUOSITY
