"""Merge an over-segmentation until a significant valley separates all the groups that remain."""

import heapq
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from branchlab.finder.calibration import MIN_VALLEY_EVIDENCE
from branchlab.finder.clusters.valleys import Valley, iterate_valleys, measure_valley
from branchlab.finder.graph import NeighborGraph, find_saddles, label_components

# Conductance is the fraction of the smaller group's edge affinity that crosses the boundary. Above these
# limits the test seldom passes, so it is skipped: per row of the smaller group, in all, and for shells.
_MAX_CONDUCTANCE_PER_ROW, _MAX_CONDUCTANCE, _MAX_SHELL_CONDUCTANCE = 0.002, 0.15, 0.03


class Split(NamedTuple):
    """A significant valley, and the points at the two ends of its saddle."""

    ends: np.ndarray
    valley: Valley


@dataclass
class _Boundary:
    saddle: int
    affinity: float


class _Segmentation:
    """Groups of a graph's points, and the boundary of each adjacent pair."""

    def __init__(self, graph: NeighborGraph, labels: np.ndarray, by_density: bool) -> None:
        self.graph, self.labels, self.by_density = graph, labels.copy(), by_density
        self.sizes = np.bincount(labels).tolist()
        self.volumes = (np.bincount(labels[graph.sources], graph.affinities) + 1e-9).tolist()
        self.boundaries: list[dict[int, _Boundary]] = [{} for _ in self.sizes]
        self._is_split: dict[tuple[int, ...], bool] = {}
        saddles, affinities = find_saddles(graph, labels)
        pairs = zip(
            labels[graph.sources[saddles]].tolist(), labels[graph.targets[saddles]].tolist(), strict=True
        )
        for (a, b), saddle, affinity in zip(pairs, saddles.tolist(), affinities.tolist(), strict=True):
            self.boundaries[a][b] = self.boundaries[b][a] = _Boundary(saddle, affinity)

    def get_priority(self, a: int, b: int) -> float:
        boundary = self.boundaries[a][b]
        if self.by_density:
            return self.graph.heights[boundary.saddle]
        return -boundary.affinity / (self.volumes[a] * self.volumes[b]) ** 0.5

    def merge_groups(self, a: int, b: int) -> None:
        self.labels[self.labels == b] = a
        self.sizes[a] += self.sizes[b]
        self.volumes[a] += self.volumes[b]
        for other, boundary in self.boundaries[b].items():
            del self.boundaries[other][b]
            if existing := self.boundaries[a].get(other):
                existing.affinity += boundary.affinity
                existing.saddle = min(existing.saddle, boundary.saddle, key=self.graph.heights.__getitem__)
            elif other != a:
                self.boundaries[a][other] = self.boundaries[other][a] = boundary
        self.boundaries[b] = {}

    def is_split(self, a: int, b: int) -> bool:
        """Test a pair on its own points. The result is cached until either group grows."""
        key, boundary = (a, b, self.sizes[a], self.sizes[b]), self.boundaries[a][b]
        if key not in self._is_split:
            conductance = boundary.affinity / min(self.volumes[a], self.volumes[b])
            is_loose = conductance < min(_MAX_CONDUCTANCE, _MAX_CONDUCTANCE_PER_ROW * min(key[2:]))
            has_shells = conductance < _MAX_SHELL_CONDUCTANCE
            valleys = iterate_valleys(
                self.graph, self.labels, boundary.saddle, MIN_VALLEY_EVIDENCE, has_shells=has_shells
            )
            self._is_split[key] = is_loose and any(valleys)
        return self._is_split[key]

    def merge_along_tree(self) -> list[tuple[int, int]]:
        """Run Kruskal's algorithm, merging each pair that is not split. Return the pairs that are.

        A pair that would close a cycle is not tested: valleys with higher saddles already separate it.
        """
        has_merged = True
        while has_merged:
            has_merged, split_pairs, components = False, [], np.arange(len(self.sizes))
            pairs = ((a, b) for a, others in enumerate(self.boundaries) for b in others if a < b)
            heap = sorted((self.get_priority(a, b), a, b) for a, b in pairs)
            while heap:
                priority, a, b = heapq.heappop(heap)
                if (
                    b not in self.boundaries[a]
                    or components[a] == components[b]
                    or priority != self.get_priority(a, b)
                ):
                    continue
                components[components == components[b]] = components[a]
                if self.is_split(a, b):
                    split_pairs.append((a, b))
                    continue
                if len(self.boundaries[a]) < len(self.boundaries[b]):
                    a, b = b, a
                changed = (
                    set(self.boundaries[b]) if self.by_density else {*self.boundaries[a], *self.boundaries[b]}
                )
                self.merge_groups(a, b)
                has_merged = True
                for other in changed - {a, b}:
                    heapq.heappush(heap, (self.get_priority(a, other), min(a, other), max(a, other)))
        return split_pairs


def merge_segments(
    graph: NeighborGraph, labels: np.ndarray, by_density: bool
) -> tuple[np.ndarray, list[Split]]:
    """Merge the groups of ``labels``. Return new labels, and splits that form a spanning tree of them.

    Pairs are visited from the densest saddle down or, without ``by_density``, from the most affine. A
    split that passes on its two groups alone is then confirmed with the neighbouring groups counted too,
    except those beyond a split that is already confirmed. The weakest that fails is merged, and so on.
    """
    groups = _Segmentation(graph, labels, by_density)
    valleys: dict[tuple[int, ...], Valley] = {}
    while True:
        pending, splits = groups.merge_along_tree(), []
        while True:
            components = label_components(len(groups.sizes), *np.array(pending, int).reshape(-1, 2).T)
            failures = {}
            for a, b in pending:
                saddle, is_counted = (
                    groups.boundaries[a][b].saddle,
                    components[groups.labels] == components[a],
                )
                key = a, b, groups.sizes[a], groups.sizes[b]
                if key not in valleys or not valleys[key].is_significant:
                    valleys[key] = measure_valley(graph, groups.labels, saddle, is_counted)
                if valleys[key].is_significant:
                    splits.append(Split(graph.get_ends(saddle), valleys[key]))
                else:
                    failures[a, b] = valleys[key].evidence
            if not failures:
                return np.unique(groups.labels, return_inverse=True)[1], splits
            if len(failures) == len(pending):
                break
            pending = list(failures)
        groups.merge_groups(*min(failures, key=failures.__getitem__))


def merge_chance_splits(labels: np.ndarray, splits: list[Split]) -> tuple[np.ndarray, list[Split]]:
    """Merge each set of touching groups whose best split is not significant among all such sets.

    Every cluster is tested for a valley, so the sets face the Benjamini-Hochberg procedure, weighted by rows.
    """
    touching = [split for split in splits if split.valley.contact and split.valley.contact.is_touching]
    pairs = np.array([labels[split.ends] for split in touching], int).reshape(-1, 2)
    sets = label_components(labels.max() + 1, *pairs.T)
    evidence = np.zeros(sets.max() + 1)
    np.maximum.at(evidence, sets[pairs[:, 0]], [split.valley.evidence for split in touching])
    evidence -= np.log(len(labels) / np.bincount(sets[labels]))
    ranked = np.sort(evidence)[::-1]
    passed = ranked[ranked + np.log(np.arange(1, len(ranked) + 1)) >= MIN_VALLEY_EVIDENCE]
    is_kept = evidence >= passed.min(initial=np.inf)
    first_members = np.unique(sets, return_index=True)[1]
    merged = np.unique(
        np.where(is_kept[sets[labels]], labels, first_members[sets[labels]]), return_inverse=True
    )[1]
    return merged, [split for split in splits if np.ptp(merged[split.ends])]
