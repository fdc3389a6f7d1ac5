"""Collect the columns that identify the rows of a table in its labels."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from branchlab.preprocessing.column_roles import ColumnRoles, ExclusionReason, list_copied_names
from branchlab.tables.names import deduplicate_names


def collect_identifiers(
    frame: pd.DataFrame, analysed_frame: pd.DataFrame, columns: ColumnRoles, reserved_names: Collection[str]
) -> pd.DataFrame:
    """Collect the identifiers of ``frame``, in the columns that ``analysed_frame`` determines.

    A column that has one of the ``reserved_names`` gets the prefix ``input_``.
    """
    copied_names = list_copied_names(analysed_frame, columns)
    pairs: list[tuple[Any, Any]] = list(frame.reindex(columns=copied_names).items())
    if index_pairs := _list_index_levels(frame, analysed_frame.index):
        pairs[:0] = index_pairs
    elif not set(copied_names) - {columns.labels, columns.clusters}:
        pairs.insert(0, ("row", np.arange(1, len(frame) + 1)))
    return _create_frame(
        [(f"input_{name}" if str(name).lower() in reserved_names else name, cells) for name, cells in pairs]
    )


def select_row_keys(frame: pd.DataFrame, columns: ColumnRoles) -> pd.DataFrame:
    """Select the index and the copied columns whose values are mostly distinct, and are not measurements."""
    pairs = _list_index_levels(frame, frame.index)
    for name in list_copied_names(frame, columns):
        cells = restore_integers(frame[name])
        is_measurement = cells.dtype.kind == "f" or (
            columns.excluded[name] is ExclusionReason.ANNOTATION and cells.cat.categories.dtype.kind in "iuf"
        )
        if not is_measurement and 2 * cells.nunique() > len(cells):
            pairs.append((name, cells))
    return _create_frame(pairs).reindex(range(len(frame)))


def restore_integers(cells: pd.Series) -> pd.Series:
    """Convert integral floats, which missing values cause, to nullable integers so that 12 is not written as 12.0."""
    is_integral = cells.dtype.kind == "f" and ((cells.abs() < 2**53) & (cells % 1 == 0) | cells.isna()).all()
    return cells.astype("Int64") if is_integral else cells


def _list_index_levels(frame: pd.DataFrame, index: pd.Index) -> list[tuple[Any, Any]]:
    """Pair the names of the levels of ``index`` with the levels of ``frame``, unless ``index`` only counts rows."""
    if not index.name and index.equals(pd.RangeIndex(len(index))):
        return []
    levels = frame.index.to_frame().set_axis(range(frame.index.nlevels), axis=1)
    levels = levels.reindex(columns=range(index.nlevels))
    return [(name or "row_name", levels[level]) for level, name in enumerate(index.names)]


def _create_frame(pairs: list[tuple[Any, Any]]) -> pd.DataFrame:
    cells = [restore_integers(pd.Series(values).reset_index(drop=True)) for _, values in pairs]
    return pd.DataFrame(dict(zip(deduplicate_names(name for name, _ in pairs), cells, strict=True)))
