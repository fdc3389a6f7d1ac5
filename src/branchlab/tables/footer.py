"""Find the summary rows and footnotes below the data rows of a file or sheet."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from branchlab.tables.grammar import CellType, classify_cell, parse_plain_numbers

_Statistic = Callable[[np.ndarray], Any]

_MAX_FOOTER_ROWS = 20
_MAX_INSPECTED_COLUMNS = 20
_SUMMARY_LABEL = re.compile(
    r"(grand )?totals?|totale|totaal|sum|summe|gesamt|mean|average|avg|median|mittelwert"
    r"|minimum|maximum|variance|standard (deviation|error)|std?\.? ?dev"
)
# These may also name an observation, as Max does. Such a row is a summary if it holds the statistic.
_STATISTICS: dict[str, _Statistic] = {
    "min": np.min,
    "max": np.max,
    "range": np.ptp,
    "var": partial(np.var, ddof=1),
    **dict.fromkeys(["n", "count"], len),
    **dict.fromkeys(["sd", "std"], partial(np.std, ddof=1)),
    **dict.fromkeys(["se", "sem"], lambda values: values.std(ddof=1) / len(values) ** 0.5),
    **dict.fromkeys(["q1", "25%"], partial(np.quantile, q=0.25)),
    **dict.fromkeys(["q2", "50%"], np.median),
    **dict.fromkeys(["q3", "75%"], partial(np.quantile, q=0.75)),
}
_FOOTNOTE = re.compile(r"[*#†]+ ?[^\W\d]|```|(notes?|sources?)\b|.*: ", re.IGNORECASE)


def count_data_rows(table: pa.Table, rows: np.ndarray) -> int:
    """Count the non-empty ``rows`` of a table of strings that precede any summary rows and footnotes."""
    table = table.select(range(min(table.num_columns, _MAX_INSPECTED_COLUMNS)))
    end, statistic_names = len(rows), {}
    for index in range(len(rows) - 1, max(len(rows) - _MAX_FOOTER_ROWS, 0), -1):
        row = [cell.strip() for column in table if (cell := column[rows[index]].as_py())]
        label = row[0].lower().rstrip(":.") if row else ""
        if len(row) == 1 and table.num_columns > 1 and classify_cell(label) is CellType.TEXT:
            if _FOOTNOTE.match(row[0]) or (" " in label and rows[index] > rows[index - 1] + 1):
                end = index
        elif not (label in _STATISTICS or _SUMMARY_LABEL.fullmatch(label)):
            break
        elif sum(column.to_pandas().eq(row[0]).sum() for column in table) > 1:
            if label not in _STATISTICS:
                break  # A word that occurs more than once is a category.
        elif label in _STATISTICS:
            statistic_names[label] = index
        else:
            end = index
    if {"min", "max"} <= statistic_names.keys():
        end = min(end, statistic_names["min"], statistic_names["max"])
    for name, index in statistic_names.items():
        if index < end and _holds_statistic(table.take(rows[: index + 1]), _STATISTICS[name]):
            end = index
    return end


def has_totals_row(columns: Iterable[np.ndarray | pd.Series]) -> bool:
    """Return True if the last row holds the column sums. Small sums can match by chance, so two must be large."""
    large_sum_count = 0
    for column in columns:
        if isinstance(column, np.ndarray) and len(column) > 4 and np.isfinite(last := column[-1]):
            others = column[:-1][np.isfinite(column[:-1])].astype(float)
            if not np.isclose(others.sum(), last, rtol=1e-4, atol=0):
                return False
            large_sum_count += abs(last) > max(1.2 * np.abs(others).max(initial=0), 10)
    return large_sum_count > 1


def _holds_statistic(table: pa.Table, statistic: _Statistic) -> bool:
    """Return True if most numbers in the last row are ``statistic`` of their column, to their last digit."""
    matches = []
    for column in table:
        values = parse_plain_numbers(cells := column.to_pylist())
        others = values[:-1][np.isfinite(values[:-1])]
        if np.isfinite(values[-1]) and len(others) > 1:
            decimal_count = len("".join(re.findall(r"[.,]([0-9]+)", cells[-1])))
            matches.append(np.isclose(statistic(others), values[-1], atol=0.5 * 10.0**-decimal_count))
    return 2 * sum(matches) > len(matches)
