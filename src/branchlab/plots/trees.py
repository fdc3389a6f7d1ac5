"""Draw a hierarchy as a condensed tree."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba_array

from branchlab._utils.validation import check_integer, check_integer_array
from branchlab.errors import InputError
from branchlab.hierarchy.convert import as_tree
from branchlab.hierarchy.cuts import CondensedTree, Cut, condense_tree, select_segments
from branchlab.plots.style import NOISE_COLOR, get_group_colors

MAX_STEPS = 200  # per segment outline; more would not be visible


def plot_condensed_tree(
    tree: Any,
    min_size: int | Cut,
    ax: Axes,
    *,
    labels: Any = None,
    colors: Any = None,
    ylabel: str = "level",
) -> PolyCollection:
    """Draw the splits that leave at least ``min_size`` points on two sides, with the root on top.

    The width of a segment is the number of points that it contains at each level (the reciprocal of the
    height). Infinite levels end just below the deepest finite one.

    Parameters
    ----------
    tree : object
        Any input of ``as_tree``.
    min_size : int or Cut
        At least 2. A ``Cut`` also colours the segments that it selects.
    ax : matplotlib.axes.Axes
        The axes to draw on.
    labels : array_like of shape (n_leaves,), optional
        A group for each point, with -1 for noise. A segment whose points are all in one group gets that
        group's colour. This overrides the selection of a ``Cut``.
    colors : sequence of color, optional
        The colour of each group. By default, the theme's palette.
    ylabel : str, default "level"
        The label of the vertical axis, such as "density" or "eccentricity".

    Returns
    -------
    matplotlib.collections.PolyCollection
        The segments, with parents before their children.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> import branchlab as bl
    >>> segments = bl.plot_condensed_tree([4, 4, 5, 5, 6, 6, 6], 2, plt.figure().subplots())
    >>> len(segments.get_paths())
    3
    """
    size = check_integer(min_size.min_size if isinstance(min_size, Cut) else min_size, "min_size", 2)
    # Tied merges are kept, because the libraries' cuts depend on them.
    condensed = condense_tree(as_tree(tree, merge_ties=False), size)
    if labels is not None:
        groups = _get_segment_labels(condensed, labels)
    elif isinstance(min_size, Cut):
        selected_ancestors = select_segments(
            condensed, bool(min_size.leaf), bool(min_size.allow_single), int(min_size.max_size)
        )
        group_indices = np.cumsum(selected_ancestors == np.arange(len(selected_ancestors))) - 1
        groups = np.where(selected_ancestors < 0, -1, group_indices[selected_ancestors])
    else:
        groups = np.full(len(condensed.parents), -1)
    face_colors = _get_face_colors(groups, colors)

    levels = np.concatenate([condensed.point_levels, condensed.deaths])
    bottom = 1.05 * levels.max(initial=0, where=np.isfinite(levels)) or 1.0
    births = np.minimum(condensed.births, bottom)
    centers, width = _compute_layout(condensed)
    outlines = _compute_outlines(condensed, centers, bottom)
    segments = PolyCollection(outlines, facecolors=face_colors, edgecolors=face_colors, linewidths=0.4)
    links = np.stack([centers[condensed.parents], births, centers, births], axis=1)[1:].reshape(-1, 2, 2)
    ax.add_collection(segments, autolim=False)
    ax.add_collection(LineCollection(list(links), colors="0.3", linewidths=0.6), autolim=False)
    ax.set(xlim=(-0.52 * width, 0.52 * width), ylim=(1.01 * bottom, 0), xticks=[], ylabel=ylabel)
    ax.spines[["top", "right", "bottom"]].set_visible(False)
    return segments


def _get_segment_labels(condensed: CondensedTree, labels: Any) -> np.ndarray:
    """Return the label that all points of each segment have in common, or -1."""
    labels = check_integer_array(labels, "labels")
    if labels.shape != condensed.point_segments.shape:
        raise InputError(
            f"labels has the shape {labels.shape}, but the tree has {condensed.sizes[0]} leaves."
        )
    min_labels, max_labels = (
        np.full(len(condensed.parents), labels.max()),
        np.full(len(condensed.parents), -1),
    )
    np.minimum.at(min_labels, condensed.point_segments, labels)
    np.maximum.at(max_labels, condensed.point_segments, labels)
    for segment in range(len(min_labels) - 1, 0, -1):
        parent = condensed.parents[segment]
        min_labels[parent] = min(min_labels[parent], min_labels[segment])
        max_labels[parent] = max(max_labels[parent], max_labels[segment])
    return np.where(min_labels == max_labels, min_labels, -1)


def _get_face_colors(groups: np.ndarray, colors: Any) -> np.ndarray:
    if colors is None:
        return get_group_colors(groups)
    palette = to_rgba_array(colors)
    if groups.max() >= len(palette):
        raise InputError(f"colors has {len(palette)} colours, but there are {groups.max() + 1} groups.")
    return np.vstack([palette, NOISE_COLOR])[groups]


def _compute_layout(condensed: CondensedTree) -> tuple[np.ndarray, float]:
    """Centre each segment over its children without overlap. Return the centres and the total width."""
    parents, segment_count = condensed.parents, len(condensed.parents)
    padding = 0.3 * condensed.sizes[0] / (segment_count + 1)
    widths, child_widths = condensed.sizes + padding, np.zeros(segment_count)
    for segment in range(segment_count - 1, 0, -1):
        child_widths[parents[segment]] += widths[segment]
        widths[parents[segment]] = max(widths[parents[segment]], child_widths[parents[segment]])
    centers, cursors = np.zeros(segment_count), -child_widths / 2
    for segment in range(1, segment_count):
        centers[segment] = cursors[parents[segment]] + widths[segment] / 2
        cursors[parents[segment]] += widths[segment]
        cursors[segment] += centers[segment]
    return centers, widths[0]


def _compute_outlines(condensed: CondensedTree, centers: np.ndarray, bottom: float) -> list[np.ndarray]:
    """Return the polygon of each segment, which narrows at each level where points leave it."""
    order = np.lexsort([condensed.point_levels, condensed.point_segments])
    levels = condensed.point_levels[order]
    bounds = np.searchsorted(condensed.point_segments[order], np.arange(len(centers) + 1))
    outlines = []
    for segment, center in enumerate(centers):
        exit_levels = levels[bounds[segment] : bounds[segment + 1]]
        exit_counts = np.arange(0, len(exit_levels), len(exit_levels) // MAX_STEPS + 1)
        steps = np.concatenate(
            [[condensed.births[segment]], exit_levels[exit_counts], [condensed.deaths[segment]]]
        )
        # Centroid linkage can merge a node below its children, but an outline must be monotonic.
        y = np.minimum(np.maximum.accumulate(steps), bottom).repeat(2)[1:-1]
        half_widths = (condensed.sizes[segment] - np.append(exit_counts, len(exit_levels))).repeat(2) / 2
        outlines.append(
            np.column_stack([center + np.append(half_widths, -half_widths[::-1]), np.append(y, y[::-1])])
        )
    return outlines
