"""Load a table as a DataFrame, and extract its features as a validated array."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from branchlab._utils.formatting import format_count
from branchlab._utils.validation import MAX_ABS_VALUE
from branchlab.analysis.expression import Reduction
from branchlab.analysis.options import AnalysisOptions
from branchlab.analysis.orientation import transpose_frame
from branchlab.errors import ParameterError, TableError
from branchlab.tables.annotated import AnnotatedMatrix, is_anndata
from branchlab.tables.binary_formats import convert_array
from branchlab.tables.numbers import ColumnTypeOptions
from branchlab.tables.read import is_annotated, normalize_frame, open_annotated_matrix, read_table


def load_frame(
    table: Any,
    options: AnalysisOptions,
    optional_text: Sequence[str] = (),
    reduction: Reduction | None = None,
) -> pd.DataFrame:
    """Convert a path, DataFrame, AnnData or array to a DataFrame with unique names and a row per observation.

    The columns that ``options`` lists as ids, labels or clusters stay text or, without any, those of
    ``optional_text`` that the table has. ``reduction`` applies to an AnnData's ``X``.
    """
    ids = [options.ids] if isinstance(options.ids, str) else options.ids or []
    text_columns = ",".join([*ids, *filter(None, [options.labels, options.clusters])])
    type_options = ColumnTypeOptions(options.columns, text_columns or set(optional_text).__contains__)
    if reduction is not None and is_annotated(table):
        with open_annotated_matrix(table) as data:
            frame = reduction.read_frame(data)
        return normalize_frame(frame, type_options)
    if not options.transpose:
        return _read_frame(table, type_options, options.get_read_options())
    frame = _read_frame(table, ColumnTypeOptions(), options.get_read_options())
    return normalize_frame(transpose_frame(frame), type_options)


def _read_frame(table: Any, type_options: ColumnTypeOptions, read_options: dict[str, Any]) -> pd.DataFrame:
    if isinstance(table, str | os.PathLike):
        return read_table(table, numeric=type_options.numeric, text=type_options.text, **read_options)
    if is_anndata(table):
        table = AnnotatedMatrix.from_anndata(table).read_frame(read_options.pop("embedding", None))
    elif issparse(table):
        raise TableError("The table is a sparse matrix. Pass anndata.AnnData(matrix), which stays sparse.")
    if read_options:
        raise ParameterError(f"`{next(iter(read_options))}` applies only to a file.")
    frame = table if isinstance(table, pd.DataFrame) else convert_array(np.asarray(table))
    return normalize_frame(frame, type_options)


def extract_features(frame: pd.DataFrame, features: list[str]) -> np.ndarray:
    """Return the columns ``features`` of ``frame`` as a C-ordered float array."""
    return np.ascontiguousarray(frame[features].astype(float))


def select_complete_rows(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows of ``X`` whose values are all finite, and their mask."""
    is_complete = np.isfinite(X).all(axis=1)
    return X if is_complete.all() else X[is_complete], is_complete


def check_magnitudes(X: np.ndarray, features: list[str]) -> None:
    """Raise ``TableError`` for a finite value that would overflow a distance."""
    overflows = np.argwhere(((X > MAX_ABS_VALUE) | (X < -MAX_ABS_VALUE)) & np.isfinite(X))
    if len(overflows):
        row, column = overflows[0]
        raise TableError(
            f"Column {features[column]!r} has {X[row, column]:g} in row {row + 1}, which is too large "
            "to compute distances with. If it marks a missing value, list it in `missing`."
        )


def check_directions(X: np.ndarray, metric: str) -> None:
    """Raise ``TableError`` for a row of zeros if ``metric`` is cosine."""
    if metric == "cosine" and len(zero_rows := np.flatnonzero(~X.any(axis=1))):
        raise TableError(
            f"With `metric` cosine every row needs a direction, but all features are 0 in "
            f"{format_count(len(zero_rows), 'row')}. The first is row {zero_rows[0] + 1}."
        )
