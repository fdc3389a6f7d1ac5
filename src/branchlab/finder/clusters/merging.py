"""Merge an over-segmentation until a significant valley separates all the groups that remain."""

import heapq
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from branchlab.finder.clusters.valleys import Valley, measure_valley
from branchlab.finder.graph import NeighborGraph, find_saddles

# Conductance is the fraction of the smaller group's edge affinity that crosses the boundary. Above these limits
# the test seldom passes, so it is skipped: per row of the smaller group, in all, and for shells.
_MAX_CONDUCTANCE_PER_ROW, MAX_CONDUCTANCE, _MAX_SHELL_CONDUCTANCE = 0.002, 0.15, 0.03


class Split(NamedTuple):
    """A tested pair of groups: the points at the two ends of their saddle, their valley, and their sizes."""

    ends: np.ndarray
    valley: Valley
    sizes: tuple[int, int]


@dataclass
class _Boundary:
    saddle: int
    affinity: float


class _Segmentation:
    """Groups of a graph's points, and the boundary of each adjacent pair."""

    def __init__(self, graph: NeighborGraph, labels: np.ndarray, by_density: bool, row_count: int) -> None:
        self.graph, self.labels, self.by_density = graph, labels.copy(), by_density
        self.sizes = np.bincount(labels).tolist()
        self.volumes = (np.bincount(labels[graph.sources], graph.affinities) + 1e-9).tolist()
        self.boundaries: list[dict[int, _Boundary]] = [{} for _ in self.sizes]
        # Each connected component is tested at its share of the level, in proportion to its rows.
        self._penalties = np.log(row_count / np.bincount(graph.components))[graph.components]
        self._valleys: dict[tuple[int, ...], Valley] = {}
        saddles, affinities = find_saddles(graph, labels)
        pairs = labels[graph.get_ends(saddles)].T.tolist()
        for (a, b), saddle, affinity in zip(pairs, saddles.tolist(), affinities.tolist(), strict=True):
            self.boundaries[a][b] = self.boundaries[b][a] = _Boundary(saddle, affinity)

    def get_priority(self, a: int, b: int) -> float:
        boundary = self.boundaries[a][b]
        if self.by_density:
            return self.graph.heights[boundary.saddle]
        return -boundary.affinity / (self.volumes[a] * self.volumes[b]) ** 0.5

    def merge_groups(self, a: int, b: int) -> set[int]:
        """Merge ``b`` into ``a``, and return the groups whose priority with ``a`` may have changed."""
        self.labels[self.labels == b] = a
        self.sizes[a] += self.sizes[b]
        self.volumes[a] += self.volumes[b]
        removed, self.boundaries[b] = self.boundaries[b], {}
        for other, boundary in removed.items():
            del self.boundaries[other][b]
            if existing := self.boundaries[a].get(other):
                existing.affinity += boundary.affinity
                existing.saddle = min(existing.saddle, boundary.saddle, key=self.graph.heights.__getitem__)
            elif other != a:
                self.boundaries[a][other] = self.boundaries[other][a] = boundary
        return set(removed if self.by_density else self.boundaries[a]) - {a}

    def test_pair(self, a: int, b: int) -> Split:
        """Measure the valley between two groups. The result is cached until either grows."""
        sizes, boundary = (self.sizes[a], self.sizes[b]), self.boundaries[a][b]
        ends = self.graph.get_ends(boundary.saddle)
        conductance = boundary.affinity / min(self.volumes[a], self.volumes[b])
        is_weakly_connected = conductance < min(MAX_CONDUCTANCE, _MAX_CONDUCTANCE_PER_ROW * min(sizes))
        if is_weakly_connected and (a, b, *sizes) not in self._valleys:
            has_shells = conductance < _MAX_SHELL_CONDUCTANCE
            penalty = self._penalties[ends].min()
            self._valleys[a, b, *sizes] = measure_valley(
                self.graph, self.labels, boundary.saddle, has_shells, penalty
            )
        return Split(ends, self._valleys.get((a, b, *sizes), Valley()), sizes)

    def merge_along_tree(self) -> list[Split]:
        """Run Kruskal's algorithm, merging each pair without a significant valley. Return the visited pairs.

        A pair that would close a cycle is not tested: valleys with denser saddles already separate it.
        """
        splits, components = [], np.arange(len(self.sizes))
        pairs = ((a, b) for a, others in enumerate(self.boundaries) for b in others if a < b)
        heap = sorted((self.get_priority(a, b), a, b) for a, b in pairs)
        while heap:
            priority, a, b = heapq.heappop(heap)
            is_stale = b not in self.boundaries[a] or priority != self.get_priority(a, b)
            if is_stale or components[a] == components[b]:
                continue
            components[components == components[b]] = components[a]
            splits.append(self.test_pair(a, b))
            if not splits[-1].valley.is_significant:
                b, a = sorted((b, a), key=lambda group: len(self.boundaries[group]))
                for other in self.merge_groups(a, b):
                    heapq.heappush(heap, (self.get_priority(a, other), min(a, other), max(a, other)))
        return splits


def merge_segments(
    graph: NeighborGraph, labels: np.ndarray, by_density: bool, row_count: int
) -> tuple[np.ndarray, list[Split]]:
    """Merge the groups of ``labels``, from the densest saddle down or else from the most affine pair.

    ``row_count`` is that of the whole sample, of which the graph may be a part. Returns the new labels and the splits:
    the significant ones, which form a spanning tree of the new groups, and the rejected ones with any evidence.
    """
    groups = _Segmentation(graph, labels, by_density, row_count)
    rejected: list[Split] = []
    while True:
        splits = groups.merge_along_tree()
        merged = [split for split in splits if not split.valley.is_significant]
        if not merged:
            return np.unique(groups.labels, return_inverse=True)[1], splits + rejected
        rejected += [split for split in merged if split.valley.evidence]
