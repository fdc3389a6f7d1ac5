"""The leaderboard's panel: one score of every algorithm, with its interval."""

import pandas as pd
from matplotlib.axes import Axes

from branchlab.plots.names import escape_mathtext, get_display_name
from branchlab.plots.style import PALETTE


def plot_ranking(table: pd.DataFrame, score: str, ax: Axes) -> None:
    """Draw one row per algorithm, in the table's order. Those that receive the group count get hollow markers."""
    table = table.reset_index(drop=True)
    ax.hlines(table.index, table[f"{score}_low"], table[f"{score}_high"], color=PALETTE[0], linewidth=1)
    for told, rows in table.groupby("told"):
        face_color = "w" if told else PALETTE[0]
        ax.plot(
            rows[score],
            rows.index,
            "o",
            color=PALETTE[0],
            markerfacecolor=face_color,
            markersize=4,
            clip_on=False,
        )
    ax.set_yticks(table.index, [escape_mathtext(name) for name in format_algorithm_names(table)])
    ax.set(ylim=(len(table) - 0.5, -0.5), xlabel=get_display_name(score))
    ax.tick_params("y", length=0)
    ax.grid(axis="y", color="0.92", linewidth=0.6)
    ax.set_axisbelow(True)


def format_algorithm_names(table: pd.DataFrame) -> list[str]:
    """Return the algorithms' names, with a dagger after those that receive the number of groups."""
    return [f"{row.algorithm} †" if row.told else str(row.algorithm) for row in table.itertuples()]
