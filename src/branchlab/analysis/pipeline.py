"""The public ``analyze``: preprocess a table, and fit the finder."""

import logging
import os
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from branchlab._utils.formatting import format_count
from branchlab.analysis.annotated_input import inspect_annotated_input
from branchlab.analysis.identifiers import select_row_keys
from branchlab.analysis.options import AnalysisOptions, document_options
from branchlab.analysis.result import Analysis, extract_clusters
from branchlab.analysis.root import RowSelector, resolve_trajectory_options
from branchlab.analysis.scaling import select_scaling
from branchlab.errors import TableError
from branchlab.preprocessing.preprocessor import Preprocessor

logger = logging.getLogger(__name__)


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
    preprocessor = _create_preprocessor(options)
    annotated = inspect_annotated_input(table, options, preprocessor)
    preprocessed = preprocessor.fit_transform(table)
    frame, notes, is_complete, X, _ = preprocessed
    columns = preprocessor.column_roles_
    selector = RowSelector(select_row_keys(frame, columns), frame)
    arguments = resolve_trajectory_options(options, selector, columns.labels, is_complete)
    basis = None if annotated.basis is None else _select_basis_rows(annotated.basis, is_complete)
    logger.info(
        "Searching for branches in %s of %s", format_count(len(X), "row"), format_count(X.shape[1], "column")
    )
    preprocessor.scaler_, scaled, finder, branch_counts = select_scaling(
        preprocessed,
        preprocessor.candidate_scalers_,
        options.alpha,
        extract_clusters(frame, columns, is_complete),
        needs_resamples=arguments is not None,
        n_branches=options.n_branches,
        random_state=options.random_state,
        metric=options.metric,
    )
    trajectory = arguments and finder.infer_trajectory(**arguments._asdict())
    genes = annotated.load_expression(table, finder.labels_, is_complete)
    return Analysis(
        source,
        options,
        preprocessor,
        frame,
        notes,
        is_complete,
        scaled,
        finder,
        branch_counts,
        trajectory,
        genes,
        basis,
    )


def _create_preprocessor(options: AnalysisOptions) -> Preprocessor:
    parameters = options.model_dump(include={parameter.name for parameter in fields(Preprocessor)})
    return Preprocessor(**parameters, read_options=options.get_read_options())


def _select_basis_rows(basis: np.ndarray, is_complete: np.ndarray) -> np.ndarray:
    if len(invalid_rows := np.flatnonzero(~np.isfinite(basis).all(axis=1) & is_complete)):
        raise TableError(f"basis must be finite, got NaN or infinity in row {invalid_rows[0] + 1}.")
    return basis[is_complete]
