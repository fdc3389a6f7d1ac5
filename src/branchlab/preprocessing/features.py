"""Extract the features of a table as an array, and check that the finder can work with them."""

import numpy as np
import pandas as pd

from branchlab._utils.formatting import format_count
from branchlab._utils.validation import MAX_ABS_VALUE
from branchlab.errors import TableError
from branchlab.preprocessing.column_roles import ColumnRoles, format_exclusions

MIN_ROWS = 10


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


def check_column_count(roles: ColumnRoles) -> None:
    """Raise ``TableError`` if there is only one feature."""
    if len(roles.features) < 2:
        excluded = f" Excluded: {format_exclusions(roles.excluded)}." if roles.excluded else ""
        raise TableError(
            f"Branches need at least two numeric columns, but there is only {roles.features[0]!r}.{excluded}"
        )


def check_row_count(X: np.ndarray, roles: ColumnRoles) -> None:
    """Raise ``TableError`` if ``X`` has too few complete rows."""
    is_missing = ~np.isfinite(X)
    if (row_count := int(np.sum(~is_missing.any(axis=1)))) >= MIN_ROWS:
        return
    message = f"The table has {format_count(row_count, 'complete row')}, and at least {MIN_ROWS} are needed."
    if (missing_counts := is_missing.sum(axis=0)).any():
        name = roles.features[missing_counts.argmax()]
        message += f" Column {name!r} has the most missing values: {missing_counts.max():,}."
    if len(X) < MIN_ROWS <= X.shape[1] + len(roles.excluded):
        message += " If each column is an observation, set `transpose`."
    raise TableError(message)
