"""The valley and the contact between each pair of adjacent clusters."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from branchlab.finder.clusters.contact import measure_contact
from branchlab.finder.clusters.merging import Split
from branchlab.finder.clusters.valleys import Valley, measure_valley
from branchlab.finder.graph import NeighborGraph, find_saddles

_MIN_PATH_AFFINITY = 2.5  # That of four pairs of nearest neighbours.


class Link(NamedTuple):
    """Two adjacent clusters, and their ``Contact``.

    ``height`` is that of their saddle, and is lower where it is denser. Of the graph's edges between them,
    ``affinity`` is the sum, ``connectivity`` the fraction of the smaller cluster's edges, and ``boundary``
    the mean position.
    """

    a: int
    b: int
    evidence: float
    density_ratio: float
    is_touching: bool
    is_overlapping: bool = False
    is_continuous: bool = False
    is_bridged: bool = False
    height: float = np.inf
    affinity: float = 0.0
    connectivity: float = 0.0
    boundary: np.ndarray = np.empty(0)


def measure_links(
    graph: NeighborGraph, points: np.ndarray, labels: np.ndarray, splits: Iterable[Split] = ()
) -> list[Link]:
    """Test every pair of groups that share an edge, with all other groups counted.

    ``points`` are the graph's points before any reduction of dimension.
    ``splits`` are the valleys that were found while clustering. They form a tree of the groups, and two
    groups are separated at least as surely as by the weakest split on the path between them.
    """
    saddles, affinities = find_saddles(graph, labels)
    pairs = [tuple(labels[graph.get_ends(saddle)].tolist()) for saddle in saddles]
    source_labels, target_labels = labels[graph.sources], labels[graph.targets]
    degrees = np.bincount(source_labels[source_labels >= 0])
    tree = sorted(splits, key=lambda split: -split.valley.evidence)
    joins = _find_joining_edges(pairs, [tuple(labels[split.ends].tolist()) for split in tree])
    implied = [Valley() if join is None else tree[join].valley for join in joins]

    def measure_link(index: int) -> Link:
        saddle, (a, b) = saddles[index], pairs[index]
        valleys = measure_valley(graph, labels, saddle, np.ones(len(labels), bool)), implied[index]
        valley = max(valleys, key=lambda valley: (valley.evidence, valley.score))
        contact = valleys[0].contact or measure_contact(graph, labels, saddle, has_gap=False)
        is_crossing = (source_labels == a) & (target_labels == b)
        crossing = np.concatenate([graph.sources[is_crossing], graph.targets[is_crossing]])
        return Link(
            a,
            b,
            valley.evidence,
            valley.density_ratio,
            *contact,
            height=graph.heights[saddle],
            affinity=affinities[index],
            connectivity=is_crossing.sum() / degrees[[a, b]].min(),
            boundary=points[crossing].mean(axis=0),
        )

    return [measure_link(index) for index in range(len(saddles))]


def relabel_links(links: list[Link], new_labels: np.ndarray) -> list[Link]:
    """Map the clusters to ``new_labels``. Of several links between one new pair, keep the densest."""
    relabelled = {}
    for link in sorted(links, key=lambda link: -link.height):
        a, b = sorted(new_labels[[link.a, link.b]].tolist())
        if a != b:
            relabelled[a, b] = link._replace(a=a, b=b)
    return sorted(relabelled.values())


def weaken_bypassed_links(links: list[Link]) -> list[Link]:
    """Limit each link's evidence to that of the deepest valley on the easiest path between its clusters.

    Two clusters that both join a third without a valley are not separate, whatever lies between them. A
    path uses only links with several close pairs of rows: across fewer, the test has no power.
    """
    paths = sorted(
        (link for link in links if link.affinity >= _MIN_PATH_AFFINITY), key=lambda link: link.evidence
    )
    joins = _find_joining_edges([link[:2] for link in links], [link[:2] for link in paths])
    return [
        link if join is None else link._replace(evidence=min(link.evidence, paths[join].evidence))
        for link, join in zip(links, joins, strict=True)
    ]


def _find_joining_edges(pairs: list[tuple], edges: list[tuple]) -> list[int | None]:
    """Add ``edges`` in order. For each pair, return the index of the edge that first connects it, if any."""
    joins: list[int | None] = [None] * len(pairs)
    components, pending = (
        DisjointSet({label for pair in [*pairs, *edges] for label in pair}),
        set(range(len(pairs))),
    )
    for edge_index, edge in enumerate(edges):
        if components.merge(*edge):
            for index in [index for index in pending if components.connected(*pairs[index])]:
                joins[index] = edge_index
                pending.remove(index)
    return joins
