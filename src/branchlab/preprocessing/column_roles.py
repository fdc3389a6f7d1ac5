"""Assign each column a role: feature, identifier, known labels, given clusters, or excluded."""

import re
from enum import StrEnum, auto
from typing import NamedTuple

import numpy as np
import pandas as pd

from branchlab._utils.formatting import format_list
from branchlab.errors import TableError
from branchlab.tables.names import ColumnNames, is_identifier_name, normalize_name, resolve_names

# A few binary columns would only split the rows into clusters. From this count on, they are the features.
MIN_BINARY_FEATURES = 20
# Integers are codes under a name that ends in one of these words, or that Seurat gives to a clustering.
_CATEGORY_NAME = re.compile(
    r"(^| )(label|class|cluster|group|category|type|batch|leiden|louvain)s?$|(^| )snn res |^(leiden|louvain) "
)


class ExclusionReason(StrEnum):
    """Why a column is not a feature."""

    IDENTIFIER = auto()
    ROW_NUMBER = auto()
    KNOWN_LABELS = auto()
    GIVEN_CLUSTERS = auto()
    TEXT = auto()
    CATEGORY = auto()
    ANNOTATION = auto()
    BINARY = auto()
    CONSTANT = auto()
    EMPTY = auto()
    MOSTLY_MISSING = auto()
    PARTLY_MISSING = auto()
    NOT_SELECTED = auto()
    NOT_COUNTS = auto()
    UNRELATED = auto()

    @property
    def description(self) -> str:
        """The words for this reason in messages and reports."""
        return self.value.replace("_", " ").replace("unrelated", "unrelated to the others")


# Columns excluded for these reasons are copied to the output, to identify its rows.
_COPIED_REASONS = {
    ExclusionReason.IDENTIFIER,
    ExclusionReason.ROW_NUMBER,
    ExclusionReason.TEXT,
    ExclusionReason.CATEGORY,
    ExclusionReason.ANNOTATION,
}


class ColumnRoles(NamedTuple):
    """The role of each column. ``excluded`` maps every column that is not a feature to its reason."""

    features: list[str]
    identifiers: list[str]
    labels: str | None
    excluded: dict[str, ExclusionReason]
    clusters: str | None = None

    def exclude_features(self, names: list[str], reason: ExclusionReason) -> "ColumnRoles":
        """Return the roles with the features ``names`` excluded for ``reason``."""
        excluded = self.excluded | dict.fromkeys(names, reason)
        return self._replace(
            features=[name for name in self.features if name not in excluded], excluded=excluded
        )


def select_columns(
    frame: pd.DataFrame,
    columns: ColumnNames = None,
    labels: str | None = None,
    ids: ColumnNames = None,
    clusters: str | None = None,
) -> ColumnRoles:
    """Select ``columns`` as the features or, by default, every column that holds measurements.

    >>> frame = pd.DataFrame({"patient": [7, 3], "x": [0.1, 0.5], "y": [3.5, 1.0], "kind": ["a", "b"]})
    >>> select_columns(frame, labels="kind")[:3]
    (['x', 'y'], ['patient'], 'kind')
    """
    names = list(frame.columns)
    requested, identifiers = resolve_names(columns, names), resolve_names(ids, names)
    label = resolve_names([labels], names)[0] if labels else None
    cluster_column = resolve_names([clusters], names)[0] if clusters else None
    reasons = dict.fromkeys(identifiers, ExclusionReason.IDENTIFIER)
    if label:
        reasons[label] = ExclusionReason.KNOWN_LABELS
    if cluster_column:
        reasons[cluster_column] = ExclusionReason.GIVEN_CLUSTERS
    if conflicts := [name for name in requested if name in reasons]:
        raise TableError(
            f"Column {conflicts[0]!r} cannot be both a feature and the {reasons[conflicts[0]].description}."
        )
    unassigned_names = set(names) - {*reasons, *requested}
    for name, cells in frame.items():
        if name in unassigned_names and (reason := _get_exclusion_reason(name, cells)):
            reasons[name] = reason
        elif name not in reasons and getattr(cells.dtype, "categories", cells).dtype.kind not in "biuf":
            raise TableError(f"Column {name!r} does not hold numbers, so it cannot be a feature.")
    binary_names = {name for name in names if reasons.get(name) == ExclusionReason.BINARY}
    if not requested and (len(names) - len(reasons) < 2 or len(binary_names) >= MIN_BINARY_FEATURES):
        reasons = {name: reason for name, reason in reasons.items() if name not in binary_names}
    if len(names) - len(reasons) < 2:  # Consecutive integers that start above 1 may be a measurement.
        reasons = {n: r for n, r in reasons.items() if r != ExclusionReason.ROW_NUMBER or frame[n].min() <= 1}
    features = requested or [name for name in names if name not in reasons]
    if not features:
        raise TableError(f"The table has no numeric column to analyse. It has: {format_exclusions(reasons)}.")
    feature_set = set(features)
    excluded = {
        name: reasons.get(name, ExclusionReason.NOT_SELECTED) for name in names if name not in feature_set
    }
    copied_names = [name for name in excluded if excluded[name] in _COPIED_REASONS]
    return ColumnRoles(features, copied_names, label, excluded, cluster_column)


def list_copied_names(frame: pd.DataFrame, roles: ColumnRoles) -> list[str]:
    """List the columns that the labels repeat. An unrelated column of distinct integers is a serial number."""
    names = {*roles.identifiers, roles.labels, roles.clusters}
    for name, reason in roles.excluded.items():
        if reason is ExclusionReason.UNRELATED and frame[name].is_unique and (frame[name] % 1 == 0).all():
            names.add(name)
    return [name for name in frame if name in names]


def _get_exclusion_reason(name: str, cells: pd.Series) -> ExclusionReason | None:
    """Return why a column is not a measurement, or None if it is one."""
    if is_identifier_name(name):
        return ExclusionReason.IDENTIFIER
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return ExclusionReason.ANNOTATION
    if cells.dtype.kind not in "iuf":
        return ExclusionReason.CATEGORY if cells.dtype.kind == "b" else ExclusionReason.TEXT
    values = cells.to_numpy(float, na_value=np.nan)
    values = values[np.isfinite(values)]
    if 2 * len(values) < len(cells):
        return ExclusionReason.MOSTLY_MISSING if len(values) else ExclusionReason.EMPTY
    low, high = values.min(), values.max()
    if low == high:
        return ExclusionReason.CONSTANT
    if (values == np.round(values)).all():
        if is_identifier_name(name, is_integer=True):
            return ExclusionReason.IDENTIFIER
        if _CATEGORY_NAME.search(normalize_name(name)):
            return ExclusionReason.CATEGORY
        if len(values) >= 10 and (np.diff(values) == 1).mean() > 0.9:
            return ExclusionReason.ROW_NUMBER
    return ExclusionReason.BINARY if len(values) > 10 and ((values == low) | (values == high)).all() else None


def format_exclusions(reasons: dict[str, ExclusionReason]) -> str:
    """List excluded columns as ``name (reason)``."""
    return format_list(f"{name} ({reason.description})" for name, reason in reasons.items())
