"""The ``Preprocessor``: every decision between a user's table and the matrix that the finder receives."""

import os
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from branchlab._utils.formatting import format_count, format_list
from branchlab._utils.transforms import MAX_DIMENSION
from branchlab.errors import TableError
from branchlab.preprocessing.column_roles import (
    ColumnRoles,
    ExclusionReason,
    list_copied_names,
    select_columns,
)
from branchlab.preprocessing.counts import find_count_columns, find_incomplete_genes, select_target_sum
from branchlab.preprocessing.features import (
    check_column_count,
    check_directions,
    check_magnitudes,
    check_row_count,
    extract_features,
    select_complete_rows,
)
from branchlab.preprocessing.missing import check_missing_codes, replace_missing_codes
from branchlab.preprocessing.orientation import check_orientation, transpose_frame
from branchlab.preprocessing.reduction import Reduction, fit_reduction
from branchlab.preprocessing.relevance import find_unrelated_columns
from branchlab.preprocessing.scaling import ScaledFeatures, fit_scalers
from branchlab.tables.annotated import AnnotatedMatrix
from branchlab.tables.loaded import LoadedTable
from branchlab.tables.names import ColumnNames
from branchlab.tables.numbers import ColumnTypeOptions
from branchlab.tables.read import is_annotated, load_table, normalize_frame, open_annotated_matrix


class PreprocessedTable(NamedTuple):
    """The ``frame`` as it was read, with ``notes`` on that, and its complete rows' ``features``, also ``scaled``."""

    frame: pd.DataFrame
    notes: list[str]
    is_complete: np.ndarray
    features: np.ndarray
    scaled: ScaledFeatures


@dataclass(eq=False)
class Preprocessor:
    """Read a table, assign its columns' roles, empty its missing-value codes, and select and scale its features.

    The parameters are the validated options of ``analyze``, and ``read_options`` go to ``read_table``. Fitting
    sets the attributes below. They are plain data (strings, numbers, arrays and named tuples of them), and hold
    no rows of the table.

    Attributes
    ----------
    suffix_ : str or None
        The suffix of the fitted file. ``read_options`` apply to new files with the same suffix.
    reduction_ : Reduction or None
        The map from an AnnData's wide sparse ``X`` to the features.
    column_names_ : list of str
        All columns of the fitted table, in order.
    column_roles_ : ColumnRoles
        The features, the identifiers, and the reason for each excluded column.
    text_names_ : list of str
        The copied columns that hold text, so that 007 stays text among new rows.
    candidate_scalers_ : list of Scaler
        The plausible scalings, the more plausible first.
    scaler_ : Scaler
        The scaling of ``transform``. It is the first candidate, until ``analyze`` selects one by the evidence.

    Examples
    --------
    >>> frame = pd.DataFrame({"id": range(12), "x": np.arange(12.0) ** 2, "y": np.arange(12.0) % 5})
    >>> preprocessor = Preprocessor()
    >>> preprocessor.fit_transform(frame).features.shape, preprocessor.scaler_.name
    ((12, 2), 'standard')
    >>> preprocessor.transform(pd.DataFrame({"y": [3.0], "x": [40.0]})).scaled.points.round(1)
    array([[1. , 2.1]])
    """

    columns: ColumnNames = None
    labels: str | None = None
    ids: ColumnNames = None
    clusters: str | None = None
    missing: list[float] | None = None
    transpose: bool | None = None
    scaling: str = "auto"
    metric: str = "euclidean"
    random_state: int = 0
    read_options: dict[str, Any] = field(default_factory=dict)

    def fit_transform(self, table: Any) -> PreprocessedTable:
        """Fit to a path, DataFrame, AnnData or array, and return its rows."""
        self.suffix_ = _get_suffix(table)
        self.reduction_ = self._fit_reduction(table)
        ids = [self.ids] if isinstance(self.ids, str) else self.ids or []
        text_names = ",".join([*ids, *filter(None, [self.labels, self.clusters])])
        loaded = self._load_table(table, ColumnTypeOptions(self.columns, text_names), self.read_options)
        (frame, notes), roles = self._assign_roles(loaded)

        X = extract_features(frame, roles.features)
        check_column_count(roles)
        if self.transpose is None:
            check_orientation(frame, roles.features)
        check_magnitudes(X, roles.features)
        X, roles, scaling = self._select_features(X, roles)
        check_row_count(X, roles)
        check_directions(X, self.metric)
        X, is_complete = select_complete_rows(X)

        self.column_names_, self.column_roles_ = list(frame), roles
        self.text_names_ = [name for name in list_copied_names(frame, roles) if frame[name].dtype.kind == "O"]
        self.candidate_scalers_ = fit_scalers(X, scaling if self.reduction_ is None else "raw")
        self.scaler_ = self.candidate_scalers_[0]
        return PreprocessedTable(frame, notes, is_complete, X, self.scaler_.transform(X))

    def transform(self, table: Any) -> PreprocessedTable:
        """Apply the fitted decisions to new rows. Columns are matched by name, and only the features are required."""
        if is_annotated(table):
            read_options = {name: value for name, value in self.read_options.items() if name == "embedding"}
        else:
            read_options = (
                self.read_options if self.suffix_ is not None and _get_suffix(table) == self.suffix_ else {}
            )
        type_options = ColumnTypeOptions(text=set(self.text_names_).__contains__)
        frame, notes = self._load_table(table, type_options, read_options)
        if _is_unnamed_array(table):
            frame = frame.set_axis(self._name_array_columns(frame.shape[1]), axis=1)
        features = self.column_roles_.features
        if absent_names := [name for name in features if name not in frame]:
            raise TableError(f"The table lacks these features of the analysis: {format_list(absent_names)}.")
        select_columns(frame, features)  # raises unless they hold numbers
        if self.missing:
            frame, notes = replace_missing_codes(LoadedTable(frame, notes), features, self.missing)
        X = extract_features(frame, features)
        check_magnitudes(X, features)
        check_directions(X, self.metric)
        X, is_complete = select_complete_rows(X)
        return PreprocessedTable(frame, notes, is_complete, X, self.scaler_.transform(X))

    def needs_reduction(self, data: AnnotatedMatrix) -> bool:
        """Return True if the features of ``data`` are the principal components of its wide sparse ``X``."""
        # Selecting, emptying or standardising columns needs them in the table.
        if self.transpose or self.columns or self.missing or self.scaling == "standard":
            return False
        is_matrix = data.select_embedding(self.read_options.get("embedding")) == "X"
        return is_matrix and data.is_sparse("X") and data.count_genes("X") > MAX_DIMENSION

    def _fit_reduction(self, table: Any) -> Reduction | None:
        if not is_annotated(table):
            return None
        with open_annotated_matrix(table) as data:
            if not self.needs_reduction(data):
                return None
            matrix = data.read_layer("X")
            return fit_reduction(matrix, data.read_gene_names("X"), select_target_sum(matrix, self.scaling))

    def _load_table(
        self, table: Any, type_options: ColumnTypeOptions, read_options: dict[str, Any]
    ) -> LoadedTable:
        """Load ``table`` with unique column names and a row for each observation."""
        if self.reduction_ is not None and is_annotated(table):
            with open_annotated_matrix(table) as data:
                frame, notes = self.reduction_.read_frame(data)
        elif self.transpose:
            frame, notes = transpose_frame(load_table(table, ColumnTypeOptions(), **read_options))
        else:
            return load_table(table, type_options, **read_options)
        return LoadedTable(normalize_frame(frame, type_options), notes)

    def _assign_roles(self, loaded: LoadedTable) -> tuple[LoadedTable, ColumnRoles]:
        """Assign the columns' roles. Emptying the missing-value codes can change them, but spares identifiers."""
        names = self.columns, self.labels, self.ids, self.clusters
        roles = select_columns(loaded.frame, *names)
        if not self.missing:
            return loaded, roles
        binary_names = [name for name, reason in roles.excluded.items() if reason is ExclusionReason.BINARY]
        loaded = replace_missing_codes(loaded, roles.features + binary_names, self.missing)
        return loaded, select_columns(loaded.frame, *names)

    def _select_features(self, X: np.ndarray, roles: ColumnRoles) -> tuple[np.ndarray, ColumnRoles, str]:
        """Decide from the values whether they are counts, and which columns to keep. Also return the scaling."""
        is_count = find_count_columns(X)
        # A sparse column of counts has gaps by nature, so it is not searched for codes.
        if self.missing != []:
            check_missing_codes(
                X[:, ~is_count] if is_count.any() else X, list(compress(roles.features, ~is_count))
            )
        scaling, is_cosine = self.scaling, self.metric == "cosine"
        if scaling == "auto" and is_cosine:
            scaling = "raw"
        elif scaling == "auto" and (is_count.all() if self.columns else is_count.any()):
            scaling = "counts"
        if self.columns:
            return X, roles, scaling
        if scaling != "counts":
            is_unrelated = find_unrelated_columns(select_complete_rows(X)[0], self.random_state, is_cosine)
            return *_exclude_features(X, roles, is_unrelated, ExclusionReason.UNRELATED), scaling
        if is_count.any():
            X, roles = _exclude_features(X, roles, ~is_count, ExclusionReason.NOT_COUNTS)
            X, roles = _exclude_features(X, roles, find_incomplete_genes(X), ExclusionReason.PARTLY_MISSING)
        return X, roles, scaling

    def _name_array_columns(self, column_count: int) -> list[str]:
        """Return the names of an array's columns: all of the fitted table's if the count allows, else the features."""
        features = self.column_roles_.features
        for names in (self.column_names_, features):
            if len(names) == column_count:
                return names
        raise TableError(
            f"The array has {format_count(column_count, 'column')}, but needs the {len(self.column_names_):,} of "
            f"the analysed table or just its {len(features):,} features: {format_list(features)}."
        )


def _exclude_features(
    X: np.ndarray, roles: ColumnRoles, is_excluded: np.ndarray, reason: ExclusionReason
) -> tuple[np.ndarray, ColumnRoles]:
    if not is_excluded.any():
        return X, roles
    names = list(compress(roles.features, is_excluded))
    return X.compress(~is_excluded, axis=1), roles.exclude_features(names, reason)


def _get_suffix(table: Any) -> str | None:
    return Path(table).suffix.lower() if isinstance(table, str | os.PathLike) else None


def _is_unnamed_array(table: Any) -> bool:
    if isinstance(table, str | os.PathLike | pd.DataFrame) or is_annotated(table):
        return False
    return np.asarray(table).dtype.names is None
