"""The public ``analyze``: read a table, select and scale its features, and fit the finder."""

import logging
import os
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from branchlab._utils.formatting import format_count
from branchlab.analysis.annotated_input import inspect_annotated_input
from branchlab.analysis.features import (
    check_directions,
    check_magnitudes,
    extract_features,
    load_frame,
    select_complete_rows,
)
from branchlab.analysis.identifiers import select_row_keys
from branchlab.analysis.missing import check_missing_codes, replace_missing_codes
from branchlab.analysis.options import AnalysisOptions, document_options
from branchlab.analysis.orientation import check_orientation
from branchlab.analysis.relevance import find_unrelated_columns
from branchlab.analysis.result import Analysis, extract_clusters
from branchlab.analysis.root import RowSelector, resolve_trajectory_options
from branchlab.analysis.scaling import find_count_columns, select_scaling
from branchlab.errors import TableError
from branchlab.tables.columns import ColumnRoles, ExclusionReason, format_exclusions, select_columns

logger = logging.getLogger(__name__)

MIN_ROWS = 10


def analyze(table: Any, **options: Any) -> Analysis:
    """Find the clusters and branches among the rows of a table.

    Parameters
    ----------
    table : str, pathlib.Path, pandas.DataFrame, anndata.AnnData or array_like
        The table, with one row per observation. ``sheet`` and the options after it apply only to a path,
        and ``embedding`` also to an AnnData. An integer ``root`` may also be a row's index, from 0.
    {options}

    Returns
    -------
    Analysis
        The result, with ``answer``, ``labels``, ``branches``, ``links`` and ``markers``. With a ``root``, it
        also has ``trajectory``, ``lineages`` and ``trends``.

    Examples
    --------
    >>> import branchlab as bl
    >>> X, _ = bl.make_star(18, 0.1, random_state=0)
    >>> analysis = bl.analyze(X * [1, 1000])
    >>> analysis.answer, analysis.scaled.scaling
    ('The rows form one cluster with 3 branches.', 'standard')
    >>> analysis.labels.columns.tolist()
    ['row', 'label', 'cluster', 'branch', 'probability', 'position']
    """
    return run_analysis(table, AnalysisOptions(**options))


document_options(analyze)


def run_analysis(table: Any, options: AnalysisOptions) -> Analysis:
    """Run ``analyze`` with validated options."""
    source = Path(table).expanduser() if isinstance(table, str | os.PathLike) else None
    table = source or table
    annotated = inspect_annotated_input(table, options)
    frame, columns = _assign_roles(load_frame(table, options, reduction=annotated.reduction), options)
    X = extract_features(frame, columns.features)
    _check_features(X, frame, columns, options)
    X, columns, scaling = _select_features(X, columns, options)
    _check_row_count(X, columns)
    check_directions(X, options.metric)
    X, is_complete = select_complete_rows(X)
    selector = RowSelector(select_row_keys(frame, columns), frame)
    arguments = resolve_trajectory_options(options, selector, columns.labels, is_complete)
    basis = None if annotated.basis is None else _select_basis_rows(annotated.basis, is_complete)
    logger.info(
        "Searching for branches in %s of %s", format_count(len(X), "row"), format_count(X.shape[1], "column")
    )
    result = select_scaling(
        X,
        scaling if annotated.reduction is None else "raw",
        options.alpha,
        extract_clusters(frame, columns, is_complete),
        needs_resamples=arguments is not None,
        n_branches=options.n_branches,
        random_state=options.random_state,
        metric=options.metric,
    )
    trajectory = arguments and result.finder.infer_trajectory(**arguments._asdict())
    genes = annotated.load_expression(table, result.finder.labels_, is_complete)
    return Analysis(
        source, options, frame, columns, is_complete, *result, trajectory, genes, basis, annotated.reduction
    )


def _select_basis_rows(basis: np.ndarray, is_complete: np.ndarray) -> np.ndarray:
    if len(invalid_rows := np.flatnonzero(~np.isfinite(basis).all(axis=1) & is_complete)):
        raise TableError(f"basis must be finite, got NaN or infinity in row {invalid_rows[0] + 1}.")
    return basis[is_complete]


def _assign_roles(frame: pd.DataFrame, options: AnalysisOptions) -> tuple[pd.DataFrame, ColumnRoles]:
    """Assign the columns' roles. Emptying the missing-value codes can change them, but spares identifiers."""
    names = options.columns, options.labels, options.ids, options.clusters
    columns = select_columns(frame, *names)
    if not options.missing:
        return frame, columns
    binary_names = [name for name, reason in columns.excluded.items() if reason is ExclusionReason.BINARY]
    frame = replace_missing_codes(frame, columns.features + binary_names, options.missing)
    return frame, select_columns(frame, *names)


def _check_features(
    X: np.ndarray, frame: pd.DataFrame, columns: ColumnRoles, options: AnalysisOptions
) -> None:
    if X.shape[1] < 2:
        excluded = f" Excluded: {format_exclusions(columns.excluded)}." if columns.excluded else ""
        raise TableError(
            f"Branches need at least two numeric columns, but there is only {columns.features[0]!r}.{excluded}"
        )
    if options.transpose is None:
        check_orientation(frame, columns.features)
    check_magnitudes(X, columns.features)


def _select_features(
    X: np.ndarray, columns: ColumnRoles, options: AnalysisOptions
) -> tuple[np.ndarray, ColumnRoles, str]:
    """Decide from the values whether they are counts, and which columns to keep. Also return the scaling."""
    complete_rows, _ = select_complete_rows(X)
    is_count = find_count_columns(complete_rows)
    # A sparse column of counts has gaps by nature, so it is not searched for codes.
    if options.missing != []:
        check_missing_codes(
            X[:, ~is_count] if is_count.any() else X, list(compress(columns.features, ~is_count))
        )
    scaling, is_euclidean = options.scaling, options.metric == "euclidean"
    if scaling == "auto" and is_euclidean and (is_count.all() if options.columns else is_count.any()):
        scaling = "counts"
    if options.columns or (scaling == "counts" and not is_count.any()):
        return X, columns, scaling
    if scaling == "counts":
        is_excluded, reason = ~is_count, ExclusionReason.NOT_COUNTS
    else:
        is_excluded = find_unrelated_columns(complete_rows, options.random_state, is_cosine=not is_euclidean)
        reason = ExclusionReason.UNRELATED
    columns = columns.exclude_features(list(compress(columns.features, is_excluded)), reason)
    return X.compress(~is_excluded, axis=1) if is_excluded.any() else X, columns, scaling


def _check_row_count(X: np.ndarray, columns: ColumnRoles) -> None:
    is_missing = ~np.isfinite(X)
    if (row_count := int(np.sum(~is_missing.any(axis=1)))) >= MIN_ROWS:
        return
    message = f"The table has {format_count(row_count, 'complete row')}, and at least {MIN_ROWS} are needed."
    if (missing_counts := is_missing.sum(axis=0)).any():
        name = columns.features[missing_counts.argmax()]
        message += f" Column {name!r} has the most missing values: {missing_counts.max():,}."
    if len(X) < MIN_ROWS <= X.shape[1] + len(columns.excluded):
        message += " If each column is an observation, set `transpose`."
    raise TableError(message)
