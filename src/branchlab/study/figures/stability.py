"""The page-sized figures of the branch-stability study."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from branchlab.baselines.presets import PUBLISHED_ALGORITHMS
from branchlab.metrics.spread import centroid_spread
from branchlab.plots.names import escape_mathtext, get_display_name
from branchlab.plots.points import plot_groups, plot_message, plot_spread_steps
from branchlab.plots.results import plot_curves, plot_heatmap
from branchlab.plots.style import create_figure, create_panel_grid
from branchlab.study.results import load_fit
from branchlab.study.store.schema import NO_CONDITION
from branchlab.study.summary import CONDITION_COLUMNS, select_evenly_spaced, select_example_rows, summarize


def plot_dataset_gallery(datasets: pd.DataFrame) -> Figure:
    """Plot the first repeat at up to three lengths (rows) and five noise ratios (columns)."""
    lengths, ratios = (
        select_evenly_spaced(datasets["branch_length"], 3),
        select_evenly_spaced(datasets["noise_ratio"], 5),
    )
    figure = create_figure(len(ratios) / 5, 1.05 * len(lengths) / len(ratios))
    for (row, column), ax in np.ndenumerate(figure.subplots(len(lengths), len(ratios), squeeze=False)):
        X, y = datasets.loc[
            (datasets["branch_length"] == lengths[row]) & (datasets["noise_ratio"] == ratios[column]),
            ["X", "y"],
        ].iloc[0]
        plot_groups(X, y, ax, size=2.5)
        ax.set_adjustable("datalim")
        ax.set_title(f"noise {ratios[column]:.2g}" if row == 0 else "")
        ax.set_ylabel(f"length {lengths[row]:g}" if column == 0 else "")
    return figure


def plot_spread_explainer(compared: pd.DataFrame, folder: str | Path) -> Figure:
    """Plot the steps of the centroid spread, on the first algorithm's repeats of the example dataset."""
    repeats = select_example_rows(
        compared[compared["algorithm"] == compared["algorithm"].iloc[0]], CONDITION_COLUMNS
    )
    fit = load_fit(folder, select_example_rows(repeats).iloc[0])
    figure = create_figure(1, 0.33)
    plot_spread_steps(fit.X, fit.y, centroid_spread(repeats), figure.subplots(1, 4))
    return figure


def plot_flasc_curves(results: pd.DataFrame, score: str) -> Figure:
    """Plot FLASC's mean ``"ari"`` or ``"spread"`` over the minimum branch size."""
    return _plot_parameter_curves(
        results, "FLASC", score, "min_branch_size", "branch_selection_method", "branch_detection_method"
    )


def plot_hdbscan_curves(results: pd.DataFrame) -> Figure:
    """Plot HDBSCAN*'s mean ARI over the minimum cluster size."""
    return _plot_parameter_curves(results, "HDBSCAN*", "ari", "min_cluster_size", "cluster_selection_method")


def plot_labelling_example(compared: pd.DataFrame, folder: str | Path) -> Figure:
    """Plot the true labels of the example dataset beside each algorithm's labels."""
    rows = select_example_rows(compared).sort_values(
        "algorithm", key=lambda names: names == "HDBSCAN*", kind="stable"
    )
    figure, (truth_ax, *axes) = create_panel_grid(len(rows) + 1, columns=4, aspect=1.15)
    for ax, (_, row) in zip(axes, rows.iterrows(), strict=True):
        fit = load_fit(folder, row)
        plot_groups(fit.X, fit.labels, ax, y=fit.y)
        ax.set(
            title=escape_mathtext(row["algorithm"]),
            xlabel=f"ARI {row['ari']:.2f}" if pd.notna(row["ari"]) else "failed",
        )
    plot_groups(fit.X, fit.y, truth_ax)
    truth_ax.set(title="Truth", xlabel=f"ceiling {row['ceiling']:.2f}" if pd.notna(row["ceiling"]) else "")
    return figure


def plot_heatmaps(summary: pd.DataFrame, score: str) -> Figure:
    """Plot ``"ari"`` or ``"spread_p95"`` by length and noise ratio, on one scale for all algorithms."""
    if set(summary["algorithm"]) == set(
        PUBLISHED_ALGORITHMS
    ):  # HDBSCAN* finds no arms, so the study leaves it out
        summary = summary[summary["algorithm"] != "HDBSCAN*"]
    vmax = 1 if score == "ari" else max(np.ceil(summary[score].fillna(0).max() * 20) / 20, 0.05)
    figure, axes = create_panel_grid(summary["algorithm"].nunique(), columns=2, aspect=0.85)
    for ax, (name, rows) in zip(axes, summary.groupby("algorithm", sort=False), strict=True):
        mesh = plot_heatmap(rows, score, ax, vmax=vmax)
        ax.set_title(escape_mathtext(name))
    label = get_display_name(score) + (" (hatched: unknown)" if summary[score].isna().any() else "")
    figure.colorbar(mesh, ax=axes, label=label, ticks=np.linspace(0, vmax, 6)).outline.set_visible(False)
    return figure


def plot_finder_curves(extended: pd.DataFrame) -> Figure:
    """Plot each algorithm's mean ARI, and how often it finds the true number of groups, over the noise ratio."""
    fits = extended.fillna({"ari": 0}).assign(has_true_count=extended["n_groups"] == extended["n_true"])
    figure = create_figure(1, 0.36)
    ari_ax, count_ax = figure.subplots(1, 2)
    for name, rows in fits.groupby("algorithm", sort=False):
        means = rows.groupby("noise_ratio")[["ari", "has_true_count"]].mean()
        ari_ax.plot(means["ari"], marker=".", label=escape_mathtext(name))
        count_ax.plot(means["has_true_count"], marker=".")
    if fits["ceiling"].notna().any():
        ari_ax.plot(fits.groupby("noise_ratio")["ceiling"].mean(), "k_:", label=get_display_name("ceiling"))
    for ax, label in (
        (ari_ax, get_display_name("ari")),
        (count_ax, "Fraction with the true\nnumber of groups"),
    ):
        ax.set(xlabel=get_display_name("noise_ratio"), ylabel=label, ylim=(-0.03, 1.03))
    figure.legend(loc="outside right center")
    return figure


def _plot_parameter_curves(
    results: pd.DataFrame, name: str, score: str, x: str, style: str, color: str | None = None
) -> Figure:
    figure = create_figure(0.62, 0.58)
    ax, by = figure.subplots(), [column for column in (x, style, color) if column]
    fits = results[results["algorithm"] == name]
    if fits.reindex(columns=by).dropna().empty:
        plot_message(f"The study does not sweep {name}\nover the published parameters", ax)
    elif score == "spread" and (fits["branch_length"] == NO_CONDITION).all():
        plot_message(f"{get_display_name(score)} is unknown:\na table has no branch length", ax)
    elif (summary := summarize(fits, by))[score].isna().all():
        plot_message(f"{get_display_name(score)} is unknown:\nit needs groups in two repeats", ax)
    else:
        plot_curves(summary, x, score, ax, style=style, color=color)
        ax.set_title(name)
    return figure
