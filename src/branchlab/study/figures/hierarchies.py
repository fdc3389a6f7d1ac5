"""The page-sized figures of the hierarchy scores."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from branchlab.metrics.ranks import LABEL_FREE_SCORES, SUPERVISED_SCORES
from branchlab.plots.points import plot_groups
from branchlab.plots.style import create_figure
from branchlab.plots.trees import plot_condensed_tree
from branchlab.study.figures import tree_scores
from branchlab.study.summary import CONDITION_COLUMNS


def plot_flasc_tree(X: np.ndarray, model: Any) -> Figure:
    """Plot a fitted FLASC's groups, its density tree, and the tree that joins its clusters and branches."""
    figure = create_figure(1, 0.36)
    points_ax, density_ax, joined_ax = figure.subplots(1, 3)
    plot_groups(X, model.labels_, points_ax, size=2.5)
    points_ax.set_adjustable("datalim")
    size = model.min_branch_size or model.min_cluster_size
    plot_condensed_tree(model.single_linkage_tree_, size, density_ax, labels=model.labels_, ylabel="density")
    plot_condensed_tree(model, size, joined_ax, labels=model.labels_, ylabel="density, then eccentricity")
    for ax, title in zip(figure.axes, ("FLASC's groups", "Density tree", "Joined tree"), strict=True):
        ax.set_title(title)
    return figure


def plot_purity_curves(scores: pd.DataFrame) -> Figure:
    """Plot each tree's mean purity over the noise ratio and over the length."""
    figure = create_figure(1, 0.4)
    for ax, x in zip(figure.subplots(1, 2, sharey=True), reversed(CONDITION_COLUMNS), strict=True):
        tree_scores.plot_tree_curves(scores, x, "purity", ax)
        ax.label_outer()
    figure.legend(*ax.get_legend_handles_labels(), loc="outside right center")
    return figure


def plot_purest_tree(scores: pd.DataFrame) -> Figure:
    """Plot which tree has the highest purity at each length and noise ratio."""
    figure = create_figure(0.7, 0.7)
    tree_scores.plot_best_tree(scores, figure.subplots())
    figure.legend(handles=tree_scores.create_tree_handles(), title="Purest tree", loc="outside right center")
    return figure


def plot_score_pairs(scores: pd.DataFrame, agreement: pd.DataFrame) -> Figure:
    """Plot each label-free score against purity and ARI, titled with the mean rank correlation within a dataset."""
    figure = create_figure(1, 0.66)
    axes = figure.subplots(2, 2, sharex="col", sharey="row")
    for pair in agreement.itertuples():
        ax = axes[SUPERVISED_SCORES.index(pair.reference), LABEL_FREE_SCORES.index(pair.score)]
        tree_scores.plot_score_pair(scores, pair.score, pair.reference, ax)
        ax.set_title("rank correlation " + (f"{pair.rho:.2f}" if pd.notna(pair.rho) else "unknown"))
        ax.label_outer()
    figure.legend(handles=tree_scores.create_tree_handles(), loc="outside right center")
    return figure
