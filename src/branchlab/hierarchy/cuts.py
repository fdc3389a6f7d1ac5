"""Extract flat groups from a tree. Condensing, selection and probabilities equal hdbscan's.

A *level* is the reciprocal of a height: the density in a density tree, the eccentricity in a branch tree. A
*segment* is a node of the condensed tree: the path between two splits that leave enough points on each
side.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from branchlab._utils.numba import compile_kernel
from branchlab.hierarchy.tree import Tree


class Cut(NamedTuple):
    """The parameters that select flat groups from a tree."""

    min_size: int
    leaf: bool = False  # select the leaf segments, not those with the most excess of mass
    allow_single: bool = False  # excess of mass may select the root
    max_size: int = 0  # excess of mass skips larger segments; 0 means no limit


class Partitions(NamedTuple):
    """The groups of several cuts, with one row per cut. Noise has the label -1 and the probability 0."""

    labels: np.ndarray
    probabilities: np.ndarray
    n_groups: np.ndarray


class CondensedTree(NamedTuple):
    """The segments of a tree, parents first, and the segment and level at which each point leaves it."""

    parents: np.ndarray
    sizes: np.ndarray
    births: np.ndarray
    deaths: np.ndarray
    stabilities: np.ndarray
    point_segments: np.ndarray
    point_levels: np.ndarray


def extract_partitions(tree: Tree, cuts: Sequence[Cut] | np.ndarray) -> Partitions:
    """Apply every cut, each in linear time. Consecutive cuts with one ``min_size`` share the condensed tree."""
    shape = (len(cuts), tree.n_leaves)
    partitions = Partitions(np.empty(shape, np.int64), np.empty(shape), np.empty(len(cuts), np.int64))
    _fill_partitions(tree, np.asarray(cuts, np.int64), partitions)
    return partitions


@compile_kernel
def condense_tree(tree: Tree, min_size: int) -> CondensedTree:
    """Keep only the splits that leave at least ``min_size`` points (2 or more) on two sides."""
    parents, sizes, heights = tree
    root = len(parents) - 1
    n = sizes[root]
    large_children = np.zeros(root + 1, np.int64)
    retained_sizes = np.zeros(root + 1, np.int64)
    for node in range(n, root):
        if sizes[node] >= min_size:
            large_children[parents[node]] += 1
            retained_sizes[parents[node]] += sizes[node]

    max_segments = 2 * (n // min_size) + 1
    segment_parents, segment_sizes = np.zeros(max_segments, np.int64), np.zeros(max_segments, np.int64)
    births, deaths, stabilities = np.zeros(max_segments), np.zeros(max_segments), np.zeros(max_segments)
    segments, levels = np.zeros(root + 1, np.int64), np.zeros(root + 1)
    segment_sizes[0] = n
    segment_count = 1
    for node in range(root, -1, -1):
        parent = parents[node]
        segment = segments[parent]
        if node != root and sizes[node] < min_size:
            segments[node], levels[node] = segment, levels[parent]
            continue
        if node != root and large_children[parent] > 1:
            stabilities[segment] += (levels[parent] - births[segment]) * sizes[node]
            segment_parents[segment_count], segment_sizes[segment_count], births[segment_count] = (
                segment,
                sizes[node],
                levels[parent],
            )
            segment = segment_count
            segment_count += 1
        level = 1 / heights[node]
        segments[node], levels[node], deaths[segment] = segment, level, level
        # One addition per point instead of a product, so that the sum rounds as hdbscan's does.
        for _ in range(sizes[node] - retained_sizes[node]):
            stabilities[segment] += level - births[segment]
    return CondensedTree(
        segment_parents[:segment_count],
        segment_sizes[:segment_count],
        births[:segment_count],
        deaths[:segment_count],
        stabilities[:segment_count],
        segments[:n],
        levels[:n],
    )


@compile_kernel
def select_segments(condensed: CondensedTree, leaf: bool, allow_single: bool, max_size: int) -> np.ndarray:
    """Return, for each segment, the selected segment that contains it, or -1."""
    parents = condensed.parents
    segment_count = len(parents)
    # Linked lists of children, in order. The root is never a child, so 0 terminates a list.
    first_child, next_sibling = np.zeros(segment_count, np.int64), np.zeros(segment_count, np.int64)
    best_stabilities = np.zeros(segment_count)
    selected_ancestors = np.zeros(segment_count, np.int64)
    for segment in range(segment_count - 1, -1, -1):
        child_stability, child_size = np.float32(0), 0  # hdbscan sums the children in single precision
        child = first_child[segment]
        while child:
            child_stability = np.float32(child_stability + best_stabilities[child])
            child_size += condensed.sizes[child]
            child = next_sibling[child]
        size = condensed.sizes[segment] if segment else child_size  # hdbscan's measure of the root
        if leaf:
            is_selected = child_size == 0 and segment > 0
        else:
            is_superseded = child_stability > condensed.stabilities[segment] or 0 < max_size < size
            is_selected = not is_superseded and (segment > 0 or allow_single)
        best_stabilities[segment] = condensed.stabilities[segment] if is_selected else child_stability
        selected_ancestors[segment] = segment if is_selected else -1
        next_sibling[segment] = first_child[parents[segment]]
        first_child[parents[segment]] = segment
    for segment in range(1, segment_count):
        if selected_ancestors[parents[segment]] >= 0:
            selected_ancestors[segment] = selected_ancestors[parents[segment]]
    return selected_ancestors


@compile_kernel
def _label_points(
    condensed: CondensedTree, selected_ancestors: np.ndarray, labels: np.ndarray, probabilities: np.ndarray
) -> int:
    group_indices = np.zeros(len(selected_ancestors), np.int64)
    n_groups = 0
    for segment in range(len(selected_ancestors)):
        if selected_ancestors[segment] == segment:
            group_indices[segment] = n_groups
            n_groups += 1
    for point in range(len(labels)):
        selected, level = selected_ancestors[condensed.point_segments[point]], condensed.point_levels[point]
        # A selected root contains only the points that remain until its final level.
        if selected < 0 or (selected == 0 and level < condensed.deaths[0]):
            labels[point], probabilities[point] = -1, 0.0
        else:
            death = condensed.deaths[selected]
            labels[point], probabilities[point] = (
                group_indices[selected],
                1.0 if level >= death else level / death,
            )
    return n_groups


@compile_kernel
def _fill_partitions(tree: Tree, cuts: np.ndarray, out: Partitions) -> None:
    condensed = condense_tree(tree, cuts[0, 0])
    for row in range(len(cuts)):
        if row and cuts[row, 0] != cuts[row - 1, 0]:
            condensed = condense_tree(tree, cuts[row, 0])
        selected_ancestors = select_segments(condensed, cuts[row, 1] != 0, cuts[row, 2] != 0, cuts[row, 3])
        out.n_groups[row] = _label_points(
            condensed, selected_ancestors, out.labels[row], out.probabilities[row]
        )
