"""The explorer's views. Each draws the current state on its axes, and returns a caption for each."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from branchlab._utils.formatting import format_count
from branchlab.baselines.planning import create_plan
from branchlab.explorer import notes
from branchlab.explorer.dataset import FINDER, METHODS, REPEATS, ControlValues, ExplorerDataset
from branchlab.explorer.markup import Note
from branchlab.hierarchy.cuts import extract_partitions
from branchlab.metrics.centroids import compute_group_centroids, compute_true_centroids, match_centroids
from branchlab.metrics.spread import compute_root_distances
from branchlab.plots.membership import plot_dominant_membership, plot_stacked_memberships
from branchlab.plots.names import get_display_name
from branchlab.plots.points import plot_circles, plot_groups, plot_message
from branchlab.plots.style import get_group_colors
from branchlab.plots.trees import plot_condensed_tree
from branchlab.sweeps.membership import compute_memberships
from branchlab.sweeps.options import parse_shared_setting
from branchlab.sweeps.plan import SweepPlan

Panels = Sequence[Axes]


class View(NamedTuple):
    """A row of panels. ``prepare`` draws the static artists, such as ticks, and ``draw`` the others.

    ``annotate`` returns the notes below the panels. A view that ``has_ticks`` cannot shrink legibly, so a narrow
    window shows its panels in a column.
    """

    widths: tuple[int, ...]
    draw: Callable[[ExplorerDataset, ControlValues, Panels], list[str]]
    prepare: Callable[[Panels], Any] = len
    annotate: Callable[[ExplorerDataset, ControlValues], list[Note]] = lambda dataset, values: []
    has_ticks: bool = False


def create_views(dataset: ExplorerDataset, max_size: int) -> dict[str, View]:
    """Create the views that apply to ``dataset``, by name."""
    truth_width = () if dataset.y is None else (1,)
    views = {
        "Methods": View((*truth_width, 1, 1, 1), _draw_methods, annotate=notes.annotate_methods),
        "Spread": View((1, 1, 1), _draw_spread, annotate=notes.annotate_spread),
        "Branch tree": View((1, 2), _draw_branch_tree, annotate=notes.annotate_branch_tree),
        "Groups by size" if dataset.y is None else "ARI by size": _create_size_view(
            dataset.y is not None, max_size
        ),
        "Membership": View((1, 2), _draw_membership, annotate=notes.annotate_membership),
        FINDER: View((*truth_width, 1), _draw_finder, annotate=notes.annotate_finder),
    }
    is_available = {"Spread": bool(dataset.star), FINDER: dataset.X.shape[1] > 1}
    return {name: view for name, view in views.items() if is_available.get(name, True)}


def _draw_methods(dataset: ExplorerDataset, values: ControlValues, axes: Panels) -> list[str]:
    methods = zip(METHODS, axes[-len(METHODS) :], strict=True)
    return [
        *_draw_truth(dataset, axes[0]),
        *(_draw_method(dataset, values, name, ax) for name, ax in methods),
    ]


def _draw_spread(dataset: ExplorerDataset, values: ControlValues, axes: Panels) -> list[str]:
    datasets, captions = [dataset, *dataset.repeats], []
    for method, ax in zip(METHODS, axes, strict=True):
        repeat_centroids, arms, aris = [], [], []
        for repeat in datasets:
            assert repeat.y is not None
            labels, probabilities = repeat.fit(method, values)
            aris.append(repeat.compute_aris(labels[None])[0])
            repeat_centroids.append(compute_group_centroids(repeat.X, labels[None], probabilities[None]))
            arms.append(match_centroids(repeat_centroids[-1], compute_true_centroids(repeat.X, repeat.y)))
        repeats = np.repeat(np.arange(REPEATS), [len(repeat) for repeat in repeat_centroids])
        centroids, pools = np.concatenate(repeat_centroids), np.concatenate(arms)
        roots, distances = compute_root_distances(centroids, pools, repeats)
        _draw_points(dataset, np.full(len(dataset.X), -1), ax)
        plot_groups(centroids, pools, ax, size=16)
        caption = f"{method}, {REPEATS} samples\nmean ARI {np.mean(aris):.2f}"
        if np.isnan(distances).all():
            captions.append(f"{caption}, too few groups for a spread")
            continue
        radius = np.nanquantile(distances, 0.95)
        plot_circles(np.unique(roots, axis=0), radius, ax)
        captions.append(f"{caption}, 95% spread {radius / values['branch_length']:.3f}")
    return captions


def _draw_branch_tree(dataset: ExplorerDataset, values: ControlValues, axes: Panels) -> list[str]:
    caption = _draw_method(dataset, values, "FLASC", axes[0])
    estimator = _create_flasc(dataset, values)
    setting = parse_shared_setting(estimator, estimator.get_params())
    assert setting is not None
    assert setting.branch_cut is not None
    clusters = dataset.hierarchies.get_branches(
        setting.density, setting.cluster_cut, values["branch_detection_method"]
    )
    if not clusters:
        plot_message("FLASC finds no cluster", axes[1])
        return [caption, "Branch tree"]
    cluster = max(clusters, key=lambda hierarchy: len(hierarchy.rows))
    (branches,), _, (branch_count,) = extract_partitions(cluster.tree, [setting.branch_cut])
    displayed_labels = dataset.match_colors("FLASC", dataset.fit("FLASC", values)[0])[cluster.rows]
    plot_condensed_tree(
        cluster.tree, setting.branch_cut, axes[1], labels=np.where(branches < 0, -1, displayed_labels)
    )
    axes[1].set_axis_off()
    qualifier = f" of the largest of {len(clusters)} clusters" if len(clusters) > 1 else ""
    remark = "" if branch_count >= setting.min_branches else ", too few to split the cluster"
    return [
        caption,
        f"Branch tree{qualifier}, from the centre (top) to the tips\nthe cut selects {branch_count}{remark}",
    ]


def _create_size_view(has_labels: bool, max_size: int) -> View:
    score = "ARI" if has_labels else "Groups"
    sizes = np.unique(np.linspace(2, max_size, 60).round().astype(int)).tolist()
    selections = {"leaf": "k-", "eom": "m--"}

    def prepare(axes: Panels) -> None:
        scale: Any = {"ylim": (-0.05, 1.03)} if has_labels else {"yscale": "log", "ylim": (0.8, 1000)}
        axes[1].set(xlabel=get_display_name("min_branch_size"), ylabel=score, xlim=(1, max_size + 1), **scale)
        lines = [
            axes[1].plot([], [], line_format, label=get_display_name(name))[0]
            for name, line_format in selections.items()
        ]
        axes[1].legend(handles=lines, loc="upper right", ncols=2)

    @lru_cache(maxsize=1)  # The row and the column of panels draw the same curves.
    def compute_curves(dataset: ExplorerDataset, items: tuple) -> tuple[list[int], np.ndarray]:
        values = dict(items)
        sweep_sizes = sorted({*sizes, values["min_branch_size"]})
        grid = {"min_branch_size": sweep_sizes, "branch_selection_method": list(selections)}
        labels, _ = SweepPlan(_create_flasc(dataset, values), grid, assign_centers=True).run(
            dataset.hierarchies
        )
        scores = dataset.compute_aris(labels) if has_labels else labels.max(axis=1) + 1
        return sweep_sizes, scores.reshape(-1, 2).T

    def draw(dataset: ExplorerDataset, values: ControlValues, axes: Panels) -> list[str]:
        current = values["min_branch_size"]
        sweep_sizes, curves = compute_curves(dataset, tuple(values.items()))
        for (name, line_format), curve in zip(selections.items(), curves, strict=True):
            marked_indices = [sweep_sizes.index(current)] if name == values["branch_selection_method"] else []
            axes[1].plot(sweep_sizes, curve, line_format, marker="o", markersize=6, markevery=marked_indices)
        axes[1].plot([1, max_size + 1], [dataset.ceiling] * 2, color="0.4", linestyle=":")
        note = "the dotted line is the Bayes ceiling" if dataset.star else "the dot is the current setting"
        return [_draw_method(dataset, values, "FLASC", axes[0]), f"{score} of FLASC on this dataset\n{note}"]

    return View((1, 2), draw, prepare, notes.annotate_sizes, has_ticks=True)


def _draw_membership(dataset: ExplorerDataset, values: ControlValues, axes: Panels) -> list[str]:
    labels = dataset.fit("FLASC", values)[0]
    memberships = compute_memberships(_create_flasc(dataset, values), dataset.hierarchies)[
        dataset.displayed_rows
    ]
    if not memberships.size:
        plot_message("FLASC finds no cluster", axes[1])
        return [_draw_method(dataset, values, "FLASC", axes[0]), "Membership"]
    color_indices = np.zeros(labels.max() + 2, int)
    color_indices[labels] = dataset.match_colors("FLASC", labels)
    colors = get_group_colors(color_indices[:-1])
    plot_dominant_membership(
        dataset.projection.points, memberships, colors, axes[0], size=_get_marker_size(dataset)
    )
    _set_limits(dataset, axes[0])
    plot_stacked_memberships(memberships, colors, axes[1])
    if memberships.shape[1] == 1:
        return ["Leading branch\nthe only group", "Membership\n1 for every clustered point"]
    return [
        "Leading branch\npale where its lead is small",
        "Membership in every branch\na column for each point",
    ]


def _draw_finder(dataset: ExplorerDataset, values: ControlValues, axes: Panels) -> list[str]:
    fit = dataset.fit_finder(values["alpha"])
    caption = _draw_labels(dataset, FINDER, fit.labels, axes[-1])
    for style, lines in (("k-", fit.finder.skeleton_.values()), ("k:", fit.finder.candidate_lines_)):
        for line in lines:
            axes[-1].plot(*dataset.projection.project_line(line).T, style, linewidth=1)
    return [*_draw_truth(dataset, axes[0]), caption]


def _draw_truth(dataset: ExplorerDataset, ax: Axes) -> list[str]:
    if dataset.y is None:
        return []
    _draw_points(dataset, dataset.class_colors, ax)
    return [f"Truth\nBayes ceiling {dataset.ceiling:.2f}" if dataset.star else "Known labels\n"]


def _draw_method(dataset: ExplorerDataset, values: ControlValues, method: str, ax: Axes) -> str:
    return _draw_labels(dataset, method, dataset.fit(method, values)[0], ax)


def _draw_labels(dataset: ExplorerDataset, method: str, labels: np.ndarray, ax: Axes) -> str:
    _draw_points(dataset, dataset.match_colors(method, labels), ax)
    (ari,), group_count = dataset.compute_aris(labels[None]), len(np.unique(labels[labels >= 0]))
    score = "" if np.isnan(ari) else f"ARI {ari:z.2f}, "
    return f"{method}\n{score}{format_count(group_count, 'group')}"


def _draw_points(dataset: ExplorerDataset, labels: np.ndarray, ax: Axes) -> None:
    plot_groups(dataset.projection.points, labels[dataset.displayed_rows], ax, size=_get_marker_size(dataset))
    _set_limits(dataset, ax)


def _set_limits(dataset: ExplorerDataset, ax: Axes) -> None:
    low, high = dataset.projection.bounds
    center, half_extent = (low + high) / 2, 0.54 * (high - low).max() or 1
    ax.set_xlim(center[0] - half_extent, center[0] + half_extent)
    ax.set_ylim(center[1] - half_extent, center[1] + half_extent)


def _get_marker_size(dataset: ExplorerDataset) -> float:
    return float(np.clip(2700 / len(dataset.displayed_rows), 2.5, 9))


def _create_flasc(dataset: ExplorerDataset, values: ControlValues) -> Any:
    plan = create_plan(dataset.configure_method("FLASC", values))
    return plan.create_model(plan.settings[0])
