"""Draw a trajectory: its lines over the rows, its rooted tree, and the curves of a column along its lineages."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator

from branchlab._utils.palette import format_group_color
from branchlab.plots.group_labels import MAX_LABELLED_GROUPS, plot_group_labels
from branchlab.plots.projection import Projection, sample_by_group
from branchlab.plots.skeleton import get_marker_size

TREE_JITTER = 0.28  # the half-height of a segment's band of rows, in units of the distance between two tips


def format_lineage(lineage: int) -> str:
    """Return the name of a lineage in figures, where a bare number is a group's label."""
    return f"L{lineage}"


def draw_trajectory(
    lines: Sequence[np.ndarray],
    lineages: pd.DataFrame,
    projection: Projection,
    ax: Axes,
    linewidth: float = 1.1,
) -> None:
    """Draw the segments' ``lines``, a ring at the root and each lineage's name at its tip."""
    projected = [projection.project_line(line) for line in lines]
    outline = [withStroke(linewidth=linewidth + 1.2, foreground="white")]
    for effects in (outline, []):  # all outlines lie under all lines, so that forks stay joined
        for line in projected:
            ax.plot(*line.T, color="black", linewidth=linewidth, solid_capstyle="round", path_effects=effects)
    ax.plot(*projected[0][0], marker="o", markersize=6, color="black", markerfacecolor="white")
    tips = [projected[segments[-1]][-1:] for segments in lineages["segments"]]
    plot_group_labels(
        {format_lineage(lineage): tip for lineage, tip in enumerate(tips[:MAX_LABELLED_GROUPS])}, ax
    )


def draw_rooted_tree(
    segments: pd.DataFrame,
    lineages: pd.DataFrame,
    pseudotime: np.ndarray,
    segment_labels: np.ndarray,
    ax: Axes,
) -> tuple[np.ndarray, np.ndarray]:
    """Draw the segments as a dendrogram over pseudotime. Return a sample of rows, and their coordinates on it."""
    first_lineages = [min(passing) for passing in segments["lineages"]]
    paths = [[first_lineages[segment] for segment in path] for path in lineages["segments"]]
    order = sorted(range(len(paths)), key=paths.__getitem__)  # depth first, so that no two lines cross
    tip_heights = np.argsort(order)
    heights = np.array([tip_heights[list(passing)].mean() for passing in segments["lineages"]])
    for segment, parent, start, end in segments[["segment", "parent", "start", "end"]].itertuples(
        index=False
    ):
        parent_height = heights[parent] if parent >= 0 else tip_heights.mean()
        ax.plot(
            [start, start, end], [parent_height, *heights[[segment, segment]]], color="black", linewidth=0.9
        )
    ax.plot(0, tip_heights.mean(), marker="o", markersize=6, color="black", markerfacecolor="white")
    for lineage, length in enumerate(lineages["length"]):
        position = length, tip_heights[lineage]
        ax.annotate(
            format_lineage(lineage), position, (4, 0), textcoords="offset points", va="center", weight="bold"
        )
    duration = segments["end"].max() or 1
    ax.set(xlim=(-0.04 * duration, 1.12 * duration), ylim=(len(lineages) - 0.4, -0.6), yticks=[])
    ax.set_xlabel("pseudotime")
    ax.spines[["left", "top", "right"]].set_visible(False)
    rows = sample_by_group(segment_labels)
    rows = rows[segment_labels[rows] >= 0]
    jitter = np.random.default_rng(0).triangular(-TREE_JITTER, 0, TREE_JITTER, len(rows))
    return rows, np.column_stack([pseudotime[rows], heights[segment_labels[rows]] + jitter])


def draw_curves(curves: pd.DataFrame, lineage_colors: list[int], ax: Axes) -> None:
    """Draw one column's rows of ``Trends.compute_curves``, with a line for each lineage."""
    for lineage, curve in curves.groupby("lineage"):
        color = format_group_color(lineage_colors[lineage])
        ax.plot(
            curve["pseudotime"], curve["value"], color=color, linewidth=1.6, label=format_lineage(lineage)
        )
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], min_n_ticks=2))
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_xlabel("pseudotime")


def scatter_rows(points: np.ndarray, ax: Axes, size: float | None = None) -> PathCollection:
    """Draw uncoloured markers, rasterised so that a PDF stays small."""
    size = size or get_marker_size(len(points))
    return ax.scatter(points[:, 0], points[:, 1], s=size, linewidths=0, rasterized=True)
