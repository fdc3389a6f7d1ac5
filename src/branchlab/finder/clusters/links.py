"""The valley between each pair of adjacent clusters, and the best rejected split of each cluster."""

from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import cophenet, single
from scipy.spatial.distance import squareform

from branchlab.finder.clusters.merging import MAX_CONDUCTANCE, Split
from branchlab.finder.clusters.valleys import Valley, measure_valley
from branchlab.finder.graph import NeighborGraph, find_saddles
from branchlab.finder.landmarks import group_rows

_MIN_PATH_AFFINITY = 2.5  # That of four pairs of nearest neighbours. Across fewer, the test has no power.


class Link(NamedTuple):
    """Two adjacent clusters, their valley, and their saddle's height over the sparser one's median core radius."""

    a: int
    b: int
    valley: Valley
    height_ratio: float


def measure_links(graph: NeighborGraph, labels: np.ndarray, splits: list[Split]) -> list[Link]:
    """Measure the valley between every two clusters that share an edge.

    The significant ``splits`` form a tree of the clusters, and two clusters are separated at least as surely
    as by the weakest split on the path between them.
    """
    tree = sorted(
        (split for split in splits if split.valley.is_significant), key=lambda split: -split.valley.evidence
    )
    weakest = _find_bottlenecks(labels.max() + 1, [labels[split.ends] for split in tree])
    links = []
    for link, saddle, _ in _list_adjacent_pairs(graph, labels):
        split = tree[weakest[link.a, link.b]]
        is_measured = {*labels[split.ends]} == {link.a, link.b}
        valley = split.valley if is_measured else max(split.valley, measure_valley(graph, labels, saddle))
        links.append(link._replace(valley=valley))
    return links


def measure_given_links(graph: NeighborGraph, labels: np.ndarray) -> list[Link]:
    """Measure the valleys between clusters that were not derived from the graph, and may be mixed at their boundaries.

    Two clusters that both join a third without a valley are not separate, whatever lies between them, so the
    evidence of a link is at most that of the deepest valley on the easiest path between its clusters.
    """
    votes = np.column_stack([labels, labels[graph.neighbors]])
    majority = votes[np.arange(len(votes)), (votes[:, :, None] == votes[:, None]).sum(axis=2).argmax(axis=1)]
    links, paths, volumes = [], [], np.bincount(majority[graph.sources] + 1, graph.affinities)[1:]
    for link, saddle, affinity in _list_adjacent_pairs(graph, majority):
        is_weakly_connected = affinity < MAX_CONDUCTANCE * volumes[[link.a, link.b]].min()
        valley = measure_valley(graph, majority, saddle) if is_weakly_connected else Valley()
        links.append(link._replace(valley=valley))
        paths += links[-1:] if affinity >= _MIN_PATH_AFFINITY else []
    paths.sort(key=lambda link: link.valley)
    deepest = _find_bottlenecks(labels.max() + 1, [link[:2] for link in paths])
    limits = [link.valley.evidence for link in paths] + [np.inf]
    for index, link in enumerate(links):
        evidence = min(link.valley.evidence, limits[deepest[link.a, link.b]])
        links[index] = link._replace(valley=link.valley._replace(evidence=evidence))
    # A cluster so mixed with another that the vote removes it has no valley.
    tested, pairs = {label for link in links for label in link[:2]}, _list_adjacent_pairs(graph, labels)
    return links + [link for link, *_ in pairs if not {link.a, link.b} <= tested]


def relabel_links(links: list[Link], new_labels: np.ndarray) -> list[Link]:
    """Map the clusters to ``new_labels``. Of several links between one new pair, keep the densest."""
    relabelled = {}
    for link in sorted(links, key=lambda link: -link.height_ratio):
        a, b = sorted(new_labels[[link.a, link.b]].tolist())
        if a != b:
            relabelled[a, b] = link._replace(a=a, b=b)
    return sorted(relabelled.values())


def _list_adjacent_pairs(graph: NeighborGraph, labels: np.ndarray) -> list[tuple[Link, int, float]]:
    """Return each adjacent pair's link without a valley, its saddle, and the summed affinity of its edges."""
    radii = [
        graph.compute_median_radius(rows) if len(rows) else 0 for rows in group_rows(labels, labels.max() + 1)
    ]
    saddles, affinities = find_saddles(graph, labels)
    return [
        (Link(a, b, Valley(), graph.heights[saddle] / max(radii[a], radii[b])), saddle, affinity)
        for (a, b), saddle, affinity in zip(
            labels[graph.get_ends(saddles)].T.tolist(), saddles, affinities, strict=True
        )
    ]


def _find_bottlenecks(node_count: int, edges: list) -> np.ndarray:
    """Add ``edges`` in order. For each two nodes, return the index of the first that connects them, or the count."""
    indices = np.full((node_count + 1, node_count + 1), len(edges))  # A spare node, since SciPy needs two.
    for index, (a, b) in enumerate(edges):
        indices[a, b] = indices[b, a] = index
    return squareform(cophenet(single(squareform(indices, checks=False)))).astype(np.int64)
