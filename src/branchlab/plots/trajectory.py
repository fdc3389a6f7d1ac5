"""Draw a trajectory: its lines over the rows, its rooted tree or cycle, and a column's curves along it."""

from collections.abc import Iterable, Mapping
from itertools import islice

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator

from branchlab._utils.palette import assign_lineage_colors, format_group_color
from branchlab.plots.group_labels import DIGIT_WIDTH, MAX_LABELLED_GROUPS, plot_group_labels
from branchlab.plots.names import escape_mathtext
from branchlab.plots.projection import Projection, get_axes_size, sample_by_group
from branchlab.plots.skeleton import get_marker_size
from branchlab.plots.style import NOISE_COLOR, hide_frame
from branchlab.tables.names import deduplicate_names

TREE_JITTER = 0.28  # the half-height of a segment's band of rows, in units of the distance between two tips
CYCLE_JITTER = 0.16  # the half-width of a cycle's band of rows, in units of its radius
LINE_WIDTH = 1.1
MAX_NAME_LENGTH = 18
# It is cyclic, so that the phases 0 and 2 pi have one colour.
PHASE_COLORMAP = mpl.colormaps["hsv"].with_extremes(bad=NOISE_COLOR)


def shorten_names(names: Iterable[str]) -> list[str]:
    """Shorten long names of lineages for a figure. Names that then coincide get a number.

    >>> shorten_names(["Ery", "CD4-positive memory T cell", "CD4-positive memory T helper cell"])
    ['Ery', 'CD4-positive memo…', 'CD4-positive memo…_2']
    """
    return deduplicate_names(
        name if len(name) <= MAX_NAME_LENGTH else name[: MAX_NAME_LENGTH - 1] + "\N{HORIZONTAL ELLIPSIS}"
        for name in names
    )


def draw_trajectory(
    lines: Mapping[int, np.ndarray],
    segments: pd.DataFrame,
    lineages: pd.DataFrame,
    projection: Projection,
    ax: Axes,
    has_root: bool = True,
) -> None:
    """Draw the ``lines`` of some segments, a ring at each start if ``has_root``, and each tip's name."""
    projected = {segment: projection.project_line(line) for segment, line in lines.items()}
    outline = [withStroke(linewidth=LINE_WIDTH + 1.2, foreground="white")]
    for effects in (outline, []):  # all outlines lie under all lines, so that forks stay joined
        for line in projected.values():
            ax.plot(
                *line.T, color="black", linewidth=LINE_WIDTH, solid_capstyle="round", path_effects=effects
            )
    for segment, line in projected.items():
        if has_root and segments["parent"].iloc[segment] < 0:
            _draw_root(line[0], ax)
    tips = {
        name: projected[path[-1]][-1:]
        for name, path in zip(shorten_names(lineages["name"]), lineages["segments"], strict=True)
        if path[-1] in projected and not _is_cycle(lines[path[-1]])
    }
    plot_group_labels(dict(islice(tips.items(), MAX_LABELLED_GROUPS)), ax)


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
    _draw_root((0, tip_heights.mean()), ax)
    names = shorten_names(lineages["name"])
    for name, path, height in zip(names, lineages["segments"], tip_heights, strict=True):
        position = segments["end"].iloc[path[-1]], height
        text = ax.annotate(name, position, (4, 0), textcoords="offset points", va="center", weight="bold")
        text.set(parse_math=False, path_effects=[withStroke(linewidth=2.5, foreground="white")])
    duration = np.nanmax(pseudotime, initial=segments["end"].max()) or 1
    name_width = mpl.rcParams["font.size"] * (DIGIT_WIDTH * max(map(len, names)) + 1) / get_axes_size(ax)[0]
    right_limit = duration / (1 - min(name_width, 0.5))
    ax.set(xlim=(-0.04 * duration, right_limit), ylim=(len(lineages) - 0.4, -0.6), yticks=[])
    ax.set_xlabel("pseudotime")
    ax.spines[["left", "top", "right"]].set_visible(False)
    rows = sample_by_group(segment_labels)
    rows = rows[segment_labels[rows] >= 0]
    jitter = np.random.default_rng(0).triangular(-TREE_JITTER, 0, TREE_JITTER, len(rows))
    return rows, np.column_stack([pseudotime[rows], heights[segment_labels[rows]] + jitter])


def draw_cycle(phase: np.ndarray, ax: Axes) -> tuple[np.ndarray, np.ndarray]:
    """Draw a circle that runs clockwise from the root at the top. Return a sample of rows, and their coordinates."""
    angles = np.linspace(0, 2 * np.pi, 200)
    ax.plot(np.sin(angles), np.cos(angles), color="black", linewidth=0.9)
    _draw_root((0, 1), ax)
    radius = 1 + 2.2 * CYCLE_JITTER
    for quarter, text in enumerate(("0", "π/2", "π", "3π/2")):
        angle = quarter * np.pi / 2
        ax.text(radius * np.sin(angle), radius * np.cos(angle), text, ha="center", va="center")
    ax.text(0, 0, "phase", ha="center", va="center")
    ax.set(xlim=(-1.55, 1.55), ylim=(-1.55, 1.55), aspect="equal")
    hide_frame(ax)
    rows = sample_by_group(np.zeros(len(phase), int))
    rows = rows[np.isfinite(phase[rows])]
    radii = 1 + np.random.default_rng(0).triangular(-CYCLE_JITTER, 0, CYCLE_JITTER, (len(rows), 1))
    return rows, radii * np.column_stack([np.sin(phase[rows]), np.cos(phase[rows])])


def draw_curves(curves: pd.DataFrame, lineages: pd.DataFrame, ax: Axes) -> None:
    """Draw one column's rows of ``Trends.compute_curves``, with a line for each lineage."""
    colors, names = assign_lineage_colors(lineages["labels"]), shorten_names(lineages["name"])
    for lineage, curve in curves.groupby("lineage"):
        color, label = format_group_color(colors[lineage]), escape_mathtext(names[lineage])
        ax.plot(curve["pseudotime"], curve["value"], color=color, linewidth=1.6, label=label)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], min_n_ticks=2))
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_xlabel("pseudotime")


def scatter_rows(points: np.ndarray, ax: Axes, size: float | None = None) -> PathCollection:
    """Draw uncoloured markers, rasterised so that a PDF stays small."""
    size = size or get_marker_size(len(points))
    return ax.scatter(points[:, 0], points[:, 1], s=size, linewidths=0, rasterized=True)


def _is_cycle(line: np.ndarray) -> bool:
    """Return True if ``line`` returns to its start, and so has no tip."""
    return len(line) > 2 and np.allclose(line[0], line[-1], atol=0)


def _draw_root(position: Iterable[float], ax: Axes) -> None:
    ax.plot(*position, marker="o", markersize=6, color="black", markerfacecolor="white")
