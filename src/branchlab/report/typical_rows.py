"""Select and name the rows that are typical of each group."""

import numpy as np
import pandas as pd

from branchlab.analysis.result import Analysis

TYPICAL_ROW_COUNT = 3


def find_typical_rows(analysis: Analysis) -> dict[int, np.ndarray]:
    """Return, by label, the positions in the table of the rows nearest to each group's column-wise median."""
    labels, positions = analysis.finder.labels_, np.flatnonzero(analysis.is_complete)
    typical_rows = {}
    for label, rows in pd.Series(labels).groupby(labels).indices.items():
        points = analysis.embedded_points[rows]
        distances = np.linalg.norm(points - np.median(points, axis=0), axis=1)
        typical_rows[int(label)] = positions[rows[np.argsort(distances, kind="stable")[:TYPICAL_ROW_COUNT]]]
    return {label: rows for label, rows in typical_rows.items() if label >= 0}


def select_row_names(analysis: Analysis) -> pd.Series:
    """Return the first column of ``labels.csv`` that identifies every row, or else unnamed row numbers from 1."""
    table = analysis.labels
    for name in table.columns[: table.columns.get_loc("label")]:
        if table[name].notna().all() and table[name].is_unique:
            return table[name]
    return pd.Series(np.arange(1, len(table) + 1))
