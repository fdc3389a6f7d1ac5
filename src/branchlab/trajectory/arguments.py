"""Validate the root, the tips and the labels of a trajectory."""

from collections.abc import Mapping
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd

from branchlab.errors import ParameterError

MAX_TIP_COUNT = 100


def check_selection(selection: Any, row_count: int, name: str) -> np.ndarray:
    """Return the indices that a row index or a boolean mask selects."""
    values = np.asarray(selection)
    if values.shape == () and values.dtype.kind in "iu":
        if not -row_count <= values < row_count:
            raise ParameterError(f"{name} must be a row index below {row_count:,}, got {selection}.")
        return values[None].astype(np.int64) % row_count
    if values.shape != (row_count,) or pd.api.types.infer_dtype(values, skipna=False) != "boolean":
        description = (
            repr(selection) if values.shape == () else f"{values.dtype} values of shape {values.shape}"
        )
        raise ParameterError(
            f"{name} must be a row index or a boolean mask of {row_count:,} rows, got {description}."
        )
    if not values.any():
        raise ParameterError(f"{name} must select at least one row, got a mask that is False everywhere.")
    return np.flatnonzero(values)


def check_tips(tips: Any, starts: np.ndarray, row_count: int) -> dict[str, np.ndarray]:
    """Return the rows of each named tip, without the start rows. None gives no tips."""
    if tips is None:
        return {}
    if not isinstance(tips, Mapping) or not 0 < len(set(map(str, tips))) == len(tips) <= MAX_TIP_COUNT:
        raise ParameterError(
            f"tips must be a dict of 1 to {MAX_TIP_COUNT} distinct names, each with a row index or a boolean mask."
        )
    selections: dict[str, np.ndarray] = {}
    for name, selection in tips.items():
        rows = np.setdiff1d(check_selection(selection, row_count, f"tips[{name!r}]"), starts)
        if not len(rows):
            raise ParameterError(f"tips must differ from the root, but all rows of {name!r} are root rows.")
        for other_name, other_rows in selections.items():
            if len(shared := np.intersect1d(rows, other_rows)):
                raise ParameterError(
                    f"tips must not overlap, but {other_name!r} and {name!r} share row {shared[0]}."
                )
        selections[str(name)] = rows
    return selections


def check_distinct_tips(tips: dict[str, np.ndarray]) -> None:
    """Refuse a tip whose landmarks all belong to another too. Equal rows share one landmark."""
    for (name, rows), (other_name, other_rows) in permutations(tips.items(), 2):
        if np.isin(rows, other_rows).all():
            raise ParameterError(
                f"tips must differ, but the rows of {name!r} are equal to rows of {other_name!r}."
            )


def check_labels(labels: Any, row_count: int) -> pd.Series:
    """Return one label per row. All are missing if ``labels`` is None."""
    if labels is not None and np.shape(labels) != (row_count,):
        raise ParameterError(
            f"labels must hold one label for each of {row_count:,} rows, got the shape {np.shape(labels)}."
        )
    values = np.full(row_count, np.nan, np.float32) if labels is None else labels
    return pd.Series(values, dtype=None if hasattr(values, "dtype") else object)
