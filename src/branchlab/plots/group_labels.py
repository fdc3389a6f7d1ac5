"""Write each group's label on a scatter plot, without overlaps."""

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patheffects import withStroke

from branchlab.plots.projection import get_axes_size, interpolate_line

MAX_LABELLED_GROUPS = 60  # More labels would cover the points of a panel.
DIGIT_WIDTH, PADDING = 0.7, 0.35  # in units of the font size, for DejaVu Sans Bold with its outline
_LINE_FRACTIONS = np.array([0.5, 0.65, 0.35, 0.8, 0.2, 0.95])
_GRID = np.mgrid[-24:25, -24:25].reshape(2, -1).T / 2
_OFFSETS = _GRID[np.argsort(np.hypot(*_GRID.T), kind="stable")]  # in units of the font size, nearest first


def select_labelled_groups(labels: np.ndarray) -> list[int]:
    """Return the labels of the ``MAX_LABELLED_GROUPS`` largest groups, in ascending order."""
    groups, sizes = np.unique(labels[labels >= 0], return_counts=True)
    return np.sort(groups[np.argsort(-sizes, kind="stable")[:MAX_LABELLED_GROUPS]]).tolist()


def plot_group_labels(anchors: dict[int, np.ndarray] | dict[str, np.ndarray], ax: Axes) -> None:
    """Write each label on its anchor, a polyline or one point. ``ax`` must have its final limits.

    A label that would overlap another moves along its line, or else to the nearest free position, from which
    a leader line points to the anchor.
    """
    limits = np.column_stack([ax.get_xlim(), ax.get_ylim()])
    axes_size = get_axes_size(ax)
    font_size = mpl.rcParams["font.size"] * (np.ptp(limits, axis=0) / axes_size).max()  # in data units
    centers, half_sizes, leader_lines = np.empty((0, 2)), np.empty((0, 2)), []
    for label, anchor in anchors.items():
        half_size = font_size * (np.array([DIGIT_WIDTH * len(str(label)), 0.8]) + PADDING) / 2
        on_line = interpolate_line(anchor, _LINE_FRACTIONS)
        nearby = (on_line[0] + font_size * _OFFSETS).clip(limits[0] + half_size, limits[1] - half_size)
        candidates = np.vstack([on_line, nearby])
        is_overlapping = (np.abs(candidates[:, None] - centers) < half_sizes + half_size).all(axis=2)
        index = is_overlapping.sum(axis=1).argmin()
        center = candidates[index]
        if index >= len(on_line):
            leader_lines.append([center, on_line[0]])
        centers, half_sizes = np.vstack([centers, center]), np.vstack([half_sizes, half_size])
        outline = [withStroke(linewidth=2.5, foreground="white")]
        ax.text(
            center[0],
            center[1],
            str(label),
            ha="center",
            va="center",
            weight="bold",
            path_effects=outline,
            parse_math=False,
        )
    if leader_lines:
        ax.add_collection(LineCollection(leader_lines, colors="0.3", linewidths=0.4), autolim=False)
