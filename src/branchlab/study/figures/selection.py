"""The page-sized figures of selection by stability."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from branchlab.plots.names import escape_mathtext, get_display_name
from branchlab.plots.points import plot_groups, plot_message
from branchlab.plots.selection import plot_stability
from branchlab.plots.style import PALETTE, create_figure
from branchlab.study.selection import STRATEGIES
from branchlab.study.summary import CONDITION_COLUMNS

STRATEGY_STYLES: dict[str, dict[str, Any]] = {
    "best": {"color": "k", "linestyle": ":", "marker": "_"},
    "tuned": {"color": PALETTE[1], "marker": "."},
    "selected": {"color": PALETTE[0], "marker": "."},
    "average": {"color": "0.5", "linestyle": "--", "marker": "."},
}


def plot_selection_example(X: np.ndarray, result: Any) -> Figure:
    """Plot the groups of a sweep's selected setting, beside the scores of its grid."""
    figure = create_figure(1, 0.36)
    points_ax, scores_ax = figure.subplots(1, 2, width_ratios=(2, 3))
    plot_groups(X, result.labels[result.best_index], points_ax, size=2.5)
    points_ax.set(title="Selected groups", adjustable="datalim")
    plot_stability(result, scores_ax)
    return figure


def plot_selection_curves(selections: pd.DataFrame) -> Figure:
    """Plot the mean ARI of each strategy of ``compare_selections`` over the noise ratio and over the length."""
    algorithms = selections.groupby("algorithm", sort=False)
    figure = create_figure(1, 0.06 + 0.27 * max(len(algorithms), 1))
    if selections.empty:
        plot_message("The study has no grid of FLASC or HDBSCAN*", figure.subplots())
        return figure
    panel_rows = figure.subplots(len(algorithms), 2, sharex="col", sharey="row", squeeze=False)
    for axes, (name, rows) in zip(panel_rows, algorithms, strict=True):
        for ax, x in zip(axes, reversed(CONDITION_COLUMNS), strict=True):
            for strategy, label in STRATEGIES.items():
                ax.plot(rows.groupby(x)[strategy].mean(), label=label, **STRATEGY_STYLES[strategy])
            ax.set(xlabel=get_display_name(x), ylabel=f"{escape_mathtext(name)}\n{get_display_name('ari')}")
            if x == "branch_length" and rows[x].max() > 10 * rows[x].min():
                ax.set_xscale("log")
                ax.xaxis.set_major_formatter("{x:g}")
            ax.label_outer()
    figure.legend(*ax.get_legend_handles_labels(), loc="outside right center")
    return figure
