"""The page-sized figures of the leaderboard."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from branchlab.plots.names import escape_mathtext, get_display_name
from branchlab.plots.points import fit_projection, plot_groups, plot_message
from branchlab.plots.style import create_figure, create_panel_grid
from branchlab.study.figures.ranking import plot_ranking


def plot_family_gallery(datasets: pd.DataFrame) -> Figure:
    """Plot the first dataset of each family, on its principal components if it has over two columns."""
    first_datasets = datasets.drop_duplicates("family")
    figure, axes = create_panel_grid(len(first_datasets), columns=6, aspect=1.15)
    for ax, row in zip(axes, first_datasets.itertuples(), strict=True):
        plot_groups(fit_projection(row.X)(row.X), row.y, ax, size=1.5)
        ax.set(title=escape_mathtext(row.family), adjustable="datalim")
    return figure


def plot_leaderboard_overall(overall: pd.DataFrame) -> Figure:
    """Plot each algorithm's ARI, spread, rate of split controls, and run time."""
    figure = create_figure(1, 0.14 + 0.03 * len(overall))
    for ax, score in zip(figure.subplots(1, 4), ("ari", "spread", "false_rate", "seconds"), strict=True):
        plot_ranking(overall, score, ax)
        ax.label_outer()
    figure.axes[1].set_xlabel("Mean spread")
    figure.axes[2].set_xlim(-0.05, 1.05)
    if overall["seconds"].notna().any():
        figure.axes[3].set_xscale("log")
        figure.axes[3].xaxis.set_major_formatter("{x:g}")
        figure.axes[3].set_xlim(10 ** np.floor(np.log10(overall["seconds"].min())))
        figure.axes[3].tick_params("x", which="minor", labelbottom=False)
    figure.supxlabel("† told the number of groups. Lines are 95% intervals.", fontsize="small")
    return figure


def plot_leaderboard_families(families: pd.DataFrame, overall: pd.DataFrame, score: str) -> Figure:
    """Plot ``"ari"``, ``"spread"`` or ``"false_rate"`` for each family that has it, in the overall order."""
    panels = [panel for panel in families.groupby("family", sort=False) if panel[1][score].notna().any()]
    overall = overall.dropna(subset=score)
    rows, columns = -(-len(panels) // 4) or 1, min(len(panels), 4) or 1
    figure = create_figure(1, rows * (0.07 + 0.025 * len(overall)) + 0.05)
    for index, (name, table) in enumerate(panels):
        ax = figure.add_subplot(rows, columns, index + 1, sharex=figure.axes[0] if index else None)
        plot_ranking(overall[["algorithm"]].merge(table), score, ax)
        ax.set(title=escape_mathtext(name), xlabel="")
        ax.tick_params(labelleft=index % columns == 0)
    if not panels:
        plot_message("No family has this score", figure.subplots())
    note = " († told the number of groups)" if overall["told"].any() else ""
    figure.supxlabel(get_display_name(score) + note, fontsize="medium")
    return figure
