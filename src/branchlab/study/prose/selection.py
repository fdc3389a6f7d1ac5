"""Describe the comparison of label-free and tuned settings in sentences."""

import pandas as pd

from branchlab._utils.formatting import format_count
from branchlab.study.selection import STRATEGIES


def describe_selections(selections: pd.DataFrame) -> str:
    """Give each algorithm's mean ARI under each strategy of ``compare_selections``, and its largest shortfall."""
    lines = []
    for name, rows in selections.groupby("algorithm", sort=False):
        means = rows[list(STRATEGIES)].mean()
        line = (
            f"{name}, on {format_count(len(rows), 'dataset')}: the selected settings have a mean ARI of "
            f"{means['selected']:z.2f}, the tuned one {means['tuned']:z.2f}, the average one "
            f"{means['average']:z.2f}, and the best on each dataset {means['best']:z.2f}."
        )
        shortfalls = (rows["tuned"] - rows["selected"]).groupby(rows["noise_ratio"]).mean()
        if len(shortfalls) > 1 and round(shortfalls.max(), 2) > 0:
            line += (
                f" The selection trails the tuned setting most at a noise ratio of {shortfalls.idxmax():.2g}, "
                f"by {shortfalls.max():.2f}."
            )
        lines.append(line)
    return "\n".join(lines) or "The study has no grid of FLASC or HDBSCAN* to select from."
