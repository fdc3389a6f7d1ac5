"""Panels of the scores of a study's trees."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, to_rgba
from matplotlib.patches import Patch

from branchlab.metrics.ranks import RANDOM_TREE
from branchlab.plots.names import get_display_name
from branchlab.plots.results import plot_condition_grid
from branchlab.plots.style import PALETTE
from branchlab.study.summary import compute_mean_interval, compute_purity_by_condition

TREE_COLORS = dict(
    zip(["FLASC", "HDBSCAN*", "Ward", "Average", RANDOM_TREE], [*PALETTE[:4], to_rgba("0.5")], strict=True)
)
SCORE_NAMES = {"purity": "Purity", "ari": "ARI", "dasgupta": "Dasgupta's cost", "divergence": "Divergence"}


def plot_tree_curves(scores: pd.DataFrame, x: str, score: str, ax: Axes) -> None:
    """Draw each tree's mean score over the length or the noise, with its 95% interval as a band."""
    for name, rows in scores.groupby("tree", sort=False):
        mean, low, high = compute_mean_interval(rows[score], rows[x], rows.index.to_series(), score).values()
        ax.plot(
            mean,
            color=TREE_COLORS[name],
            linestyle="--" if name == RANDOM_TREE else "-",
            marker=".",
            label=name,
        )
        ax.fill_between(mean.index, low, high, color=TREE_COLORS[name], alpha=0.2, linewidth=0)
    ax.set(xlabel=get_display_name(x), ylabel=SCORE_NAMES[score])
    if x == "branch_length" and scores[x].max() > 10 * scores[x].min():
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:g}")


def plot_best_tree(scores: pd.DataFrame, ax: Axes) -> None:
    """Colour each length and noise ratio by the tree with the highest mean purity, and annotate that purity."""
    purities = compute_purity_by_condition(scores)
    best_trees = purities.idxmax(axis=1).map(list(TREE_COLORS).index).unstack()
    plot_condition_grid(
        best_trees,
        ax,
        cmap=ListedColormap(list(TREE_COLORS.values())),
        vmin=-0.5,
        vmax=len(TREE_COLORS) - 0.5,
        annot=purities.max(axis=1).unstack().to_numpy() if max(best_trees.shape) <= 12 else False,
        fmt=".2f",
        annot_kws={"size": 6, "in_layout": False},
    )


def plot_score_pair(scores: pd.DataFrame, score: str, reference: str, ax: Axes) -> None:
    """Scatter a label-free score against a supervised one, for all trees and datasets. Better is right and up."""
    shuffled = scores.sample(
        min(len(scores), 10_000), random_state=0
    )  # shuffled, so that no tree's markers are always on top
    colors = np.array(list(TREE_COLORS.values()))[pd.Index(list(TREE_COLORS)).get_indexer(shuffled["tree"])]
    size = float(np.clip(5000 / len(shuffled), 2, 12))
    ax.scatter(
        shuffled[score], shuffled[reference], s=size, c=colors, alpha=0.7, linewidths=0, rasterized=True
    )
    ax.set(xlabel=SCORE_NAMES[score], ylabel=SCORE_NAMES[reference])
    if score == "dasgupta":
        ax.xaxis.set_inverted(True)
        ax.set_xlabel(f"{SCORE_NAMES[score]} (reversed)")


def create_tree_handles() -> list[Patch]:
    """Create a legend handle for each tree."""
    return [Patch(color=color, label=name) for name, color in TREE_COLORS.items()]
