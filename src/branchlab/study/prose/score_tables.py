"""Format tables of mean scores and their intervals as text."""

import numpy as np
import pandas as pd

from branchlab.plots.names import get_display_name
from branchlab.study.figures.ranking import format_algorithm_names
from branchlab.study.summary import summarize


def format_score_table(compared: pd.DataFrame) -> pd.DataFrame:
    """Format each algorithm's mean scores with their 95% intervals."""
    means = summarize(compared).set_index("algorithm").rename_axis(None)
    table = format_intervals(means, ["ari", "ceiling", "spread", "spread_median", "spread_p95"])
    if means["n_failed"].any():
        table.insert(1, "Failed, scoring 0", means["n_failed"])
    return table


def format_intervals(table: pd.DataFrame, scores: list[str]) -> pd.DataFrame:
    """Format the columns ``scores``, each with its interval if it has one, under their display names."""
    text = table.select_dtypes(float).map(_format_score).astype(str)
    for score in scores:
        if f"{score}_low" in text:
            low, high = text[f"{score}_low"], text[f"{score}_high"]
            text[score] += (" (" + low + " to " + high + ")").where(low != "", "")
    return text[scores].replace("", "unknown").rename(columns=get_display_name)


def format_leaderboard_table(overall: pd.DataFrame) -> pd.DataFrame:
    """Format the overall leaderboard. A dagger marks the algorithms that receive the number of groups."""
    table = overall.set_axis(format_algorithm_names(overall))
    return format_intervals(table, ["ari", "spread", "false_rate", "seconds"]).assign(
        Failed=table["n_failed"]
    )


def _format_score(value: float) -> str:
    return "" if np.isnan(value) else f"{value:.1g}" if 1e-6 < abs(value) < 1e-3 else f"{value:z.3f}"
