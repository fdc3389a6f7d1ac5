"""The panels of an analysis report. Their only user text is the names of lineages, if the font has them."""

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib import font_manager
from matplotlib.axes import Axes

from branchlab.analysis.result import Analysis
from branchlab.metrics.matching import match_labels
from branchlab.plots.group_labels import plot_group_labels, select_labelled_groups
from branchlab.plots.points import plot_groups
from branchlab.plots.projection import (
    Projection,
    compute_bounds,
    create_projection,
    sample_by_group,
    set_limits,
)
from branchlab.plots.skeleton import draw_skeleton, get_marker_size
from branchlab.plots.style import NOISE_COLOR, PALETTE, get_group_colors
from branchlab.plots.trajectory import (
    PHASE_COLORMAP,
    draw_curves,
    draw_cycle,
    draw_rooted_tree,
    draw_trajectory,
    scatter_rows,
)
from branchlab.trajectory.commitment import format_lineage
from branchlab.trajectory.result import Trajectory

LINE_WIDTH = 0.6  # thin, so that rows on a line remain visible
# In the flat layout, in units of a cluster's grid cell:
JITTER, LABEL_OFFSET, UNBRANCHED_RADIUS = 0.025, 0.06, 0.25

Classes = tuple[np.ndarray, list[str]]  # each row's code, which is -1 if unknown, and each code's name


def project_analysis(analysis: Analysis, embedding: np.ndarray | None) -> Projection:
    """Project the complete rows, or take their ``embedding``."""
    return create_projection(
        analysis.embedded_points, analysis.finder.labels_, embedding, analysis.embed_scaled_rows
    )


def plot_analysis_groups(analysis: Analysis, projection: Projection, ax: Axes) -> None:
    """Draw the groups under their skeleton or, if there is none, under the rejected candidates."""
    labels = analysis.finder.labels_
    rows = sample_by_group(labels)
    _plot_points(projection.points[rows], labels[rows], projection.bounds, ax)
    draw_skeleton(analysis.finder, projection, ax, analysis.branches.empty, LINE_WIDTH)


def plot_known_labels(analysis: Analysis, projection: Projection, ax: Axes) -> None:
    """Draw the same rows as ``plot_analysis_groups``, coloured by known label."""
    rows = sample_by_group(analysis.finder.labels_)
    _plot_points(projection.points[rows], _get_row_colors(analysis)[rows], projection.bounds, ax)


def plot_flat_layout(analysis: Analysis, projection: Projection, ax: Axes) -> None:
    """Draw each cluster in its own cell of a grid, coloured by known label if there is any, or else by group.

    A branched cluster is a planar tree, with the rows at their positions along the branches. Any other
    cluster keeps its shape under ``projection``.
    """
    finder, rng = analysis.finder, np.random.default_rng(0)
    rows = sample_by_group(finder.labels_)
    rows = rows[finder.labels_[rows] >= 0]
    labels, clusters = finder.labels_[rows], np.unique(finder.cluster_labels_[rows])
    column_count = int(np.ceil(np.sqrt(len(clusters))))
    points, lines, anchors = np.zeros((len(rows), 2)), [], {}
    for cell_index, cluster in enumerate(clusters):
        origin = np.array([cell_index % column_count, -(cell_index // column_count)])
        tree = analysis.branches[analysis.branches["cluster"] == cluster]
        if tree.empty:
            is_member = finder.cluster_labels_[rows] == cluster
            offsets = projection.points[rows[is_member]] - projection.points[rows[is_member]].mean(axis=0)
            points[is_member] = origin + UNBRANCHED_RADIUS * offsets / (np.abs(offsets).max() or 1)
            anchors[labels[is_member][0]] = np.array([origin + np.array([0, UNBRANCHED_RADIUS])])
            continue
        for label, line in _compute_radial_layout(tree, finder.skeleton_).items():
            is_member, (start, end) = labels == label, origin + line
            normal = np.array([start[1] - end[1], end[0] - start[0]]) / np.linalg.norm(end - start)
            jitter = rng.uniform(-JITTER, JITTER, (is_member.sum(), 1))
            points[is_member] = (
                start + finder.positions_[rows[is_member], None] * (end - start) + jitter * normal
            )
            lines.append(origin + line)
            anchors[label] = origin + line + LABEL_OFFSET * normal
    _plot_points(
        points, _get_row_colors(analysis)[rows], compute_bounds(np.vstack([points, *lines])), ax, 0.6
    )
    for line in lines:
        ax.plot(*line.T, color="black", linewidth=LINE_WIDTH)
    plot_group_labels({label: anchors[label] for label in select_labelled_groups(finder.labels_)}, ax)


def plot_method(analysis: Analysis, projection: Projection, method: str, ax: Axes) -> None:
    """Draw the groups of a compared method, in colours matched to the finder's."""
    rows, labels = analysis.comparison.rows, analysis.comparison.labels[method]
    colors = match_group_colors(labels, analysis.finder.labels_[rows])
    _plot_points(projection.points[rows], colors, projection.bounds, ax, 0.45)


def plot_pseudotime(analysis: Analysis, projection: Projection, ax: Axes) -> None:
    """Draw the rows coloured by pseudotime or phase, under the trajectory's lines."""
    trajectory = analysis.trajectory
    assert trajectory is not None
    rows = sample_by_group(trajectory.segment_labels)
    set_limits(projection.bounds, ax)
    markers, lineages = (
        scatter_rows(projection.points[rows], ax),
        replace_unprintable_names(trajectory.lineages),
    )
    if trajectory.phase is None:
        colormap = mpl.colormaps["viridis"].with_extremes(bad=NOISE_COLOR)
        markers.set(array=trajectory.pseudotime[rows], cmap=colormap)
    else:
        markers.set(array=trajectory.phase[rows], cmap=PHASE_COLORMAP, clim=(0, 2 * np.pi))
    draw_trajectory(dict(enumerate(trajectory.lines)), trajectory.segments, lineages, projection, ax)


def plot_rooted_tree(trajectory: Trajectory, row_colors: np.ndarray, ax: Axes) -> None:
    """Draw the dendrogram or the cycle of ``trajectory``, with each row in the colour of its palette index."""
    if trajectory.phase is None:
        _show_axis(ax, (0.02, 0.16, 0.96, 0.82))
        lineages = replace_unprintable_names(trajectory.lineages)
        rows, points = draw_rooted_tree(
            trajectory.segments, lineages, trajectory.pseudotime, trajectory.segment_labels, ax
        )
    else:
        rows, points = draw_cycle(trajectory.phase, ax)
    scatter_rows(points, ax).set(facecolor=get_group_colors(row_colors[rows]))


def replace_unprintable_names(lineages: pd.DataFrame) -> pd.DataFrame:
    """Name a lineage by its number if the figures' font lacks one of its characters. Only a browser has every font."""
    charmap = font_manager.get_font(font_manager.findfont("DejaVu Sans")).get_charmap()
    return lineages.assign(
        name=[
            name if all(ord(character) in charmap for character in name) else format_lineage(lineage)
            for lineage, name in enumerate(lineages["name"])
        ]
    )


def plot_curves(curves: pd.DataFrame, lineages: pd.DataFrame, ax: Axes) -> None:
    """Draw one column's curves along the lineages."""
    _show_axis(ax, (0.27, 0.26, 0.68, 0.63))
    draw_curves(curves, lineages, ax)
    ax.ticklabel_format(scilimits=(-2, 4))


def _show_axis(ax: Axes, position: tuple[float, float, float, float]) -> None:
    """Make room for the ticks and labels, which the other panels lack."""
    ax.set_position(position)
    ax.set_axis_on()
    ax.set_facecolor("white")
    ax.grid(False)
    ax.xaxis.label.set(color="0.15", size="medium")
    ax.tick_params(colors="0.15", labelsize="medium")


def has_known_labels(analysis: Analysis) -> bool:
    """Return whether a label column was given, and is not empty."""
    return analysis.classes is not None and bool(analysis.classes[1])


def assign_class_colors(classes: Classes, labels: np.ndarray) -> np.ndarray:
    """Assign distinct palette indices to the largest classes, matching those of overlapping groups in ``labels``.

    The other classes get -1. A last entry of -1 serves the code -1, of a row without a known label.
    """
    codes, names = classes
    sizes = np.bincount(codes[codes >= 0], minlength=len(names))
    colored_codes = np.argsort(-sizes, kind="stable")[: len(PALETTE)]
    ranks = np.full(len(names) + 1, -1)
    ranks[colored_codes] = np.arange(len(colored_codes))
    colors = np.full(len(names) + 1, -1)
    colors[codes] = match_group_colors(ranks[codes], np.where(labels < 0, -1, labels % len(PALETTE)))
    return colors


def list_class_legend(classes: Classes, labels: np.ndarray) -> list[tuple[int, str]]:
    """Return the palette index and the name of each class, in the order of the colours."""
    (codes, names), colors = classes, assign_class_colors(classes, labels)[:-1]
    legend = [(int(colors[code]), names[code]) for code in colors.argsort() if colors[code] >= 0]
    grey_names = [f"{(colors < 0).sum():,} rarer"] * bool((colors < 0).any()) + ["unknown"] * bool(
        (codes < 0).any()
    )
    return legend + [(-1, " or ".join(grey_names))] * bool(grey_names)


def match_group_colors(labels: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Renumber ``labels`` to match ``reference``. Noise stays -1."""
    return match_labels(reference, labels) if (labels >= 0).any() else labels


def _get_row_colors(analysis: Analysis) -> np.ndarray:
    if analysis.classes is None or not has_known_labels(analysis):
        return analysis.finder.labels_
    return assign_class_colors(analysis.classes, analysis.finder.labels_)[analysis.classes[0]]


def _compute_radial_layout(tree: pd.DataFrame, skeleton: dict[int, np.ndarray]) -> dict[int, np.ndarray]:
    """Return each branch's endpoints, in a unit cell around the origin. Tips get equal angles around the main fork."""
    edges = list(zip(tree["label"], tree["start"], tree["end"], strict=True))  # from the main fork outwards
    lengths = {
        label: np.linalg.norm(np.diff(skeleton[label], axis=0), axis=1).sum() for label in tree["label"]
    }
    tip_counts: dict[int, int] = {}
    for _, start, end in reversed(edges):
        tip_counts[start] = tip_counts.get(start, 0) + tip_counts.setdefault(end, 1)
    root, max_length = edges[0][1], max(lengths.values()) or 1
    nodes, next_angles = {root: np.zeros(2)}, {root: 0.0}
    for label, start, end in edges:
        next_angles[end] = next_angles[start]
        next_angles[start] += 2 * np.pi * tip_counts[end] / tip_counts[root]
        angle = (next_angles[end] + next_angles[start]) / 2
        step = max(lengths[label] / max_length, 0.3) * np.array([np.cos(angle), np.sin(angle)])
        nodes[end] = nodes[start] + step
    bounds = compute_bounds(np.array(list(nodes.values())))
    center, size = bounds.mean(axis=0), 1.15 * np.ptp(bounds, axis=0).max()
    return {label: (np.array([nodes[start], nodes[end]]) - center) / size for label, start, end in edges}


def _plot_points(
    points: np.ndarray, colors: np.ndarray, bounds: np.ndarray, ax: Axes, marker_scale: float = 1
) -> None:
    order = np.argsort(colors >= 0, kind="stable")  # grey points at the back
    set_limits(bounds, ax)
    plot_groups(points[order], colors[order], ax, size=marker_scale * get_marker_size(len(points)))
