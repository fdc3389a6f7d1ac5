"""Check that a second AnnData's embedding has the axes of the analysed one.

Principal components that were computed for each sample alone have the same names, but other directions and signs.
"""

from typing import Any

import numpy as np
import pandas as pd

from branchlab._utils.formatting import format_list
from branchlab._utils.sampling import draw_rows
from branchlab.analysis.expression import Expression
from branchlab.errors import TableError
from branchlab.preprocessing.counts import normalize_counts, select_target_sum
from branchlab.tables.annotated import AnnotatedMatrix, Matrix
from branchlab.tables.matrices import convert_to_dense, select_varying_columns
from branchlab.tables.read import open_annotated_matrix

MAX_COMPARED_ROWS = 1500  # of each AnnData
RIDGE_PENALTY = 0.1  # relative to a row's mean squared distance from the centroid, in gene space
# The genes explain part of the analysed embedding's variance. New rows may lose this fraction of that part. Flipping
# the sign of a component loses four times its share.
MAX_LOST_FRACTION = 0.25


def check_shared_embedding(
    analysed: pd.DataFrame, genes: Expression | None, new: pd.DataFrame, table: Any, embedding: str | None
) -> None:
    """Raise ``TableError`` if ``new`` is an ``embedding`` of the AnnData ``table`` without the axes of ``analysed``.

    It has them if a cell of both has the same coordinates in both. Otherwise, a regression of ``analysed`` on its
    ``genes`` must predict ``new`` from the genes of ``data`` about as well as it predicts a left-out row.
    """
    indices = analysed.index.drop_duplicates().get_indexer(new.index)
    known_points = analysed[~analysed.index.duplicated()].to_numpy()[indices[indices >= 0]]
    if np.isclose(known_points, new.to_numpy()[indices >= 0], rtol=1e-5, atol=0).all(axis=1).any():
        return
    with open_annotated_matrix(table) as data:
        if (name := data.select_embedding(embedding)) == "X":
            return
        lost_fraction = np.nan if genes is None else _compute_lost_fraction(analysed, genes, new, data)
    if not lost_fraction <= MAX_LOST_FRACTION:
        reason = (
            "no shared cells or genes show that it has the analysed axes"
            if np.isnan(lost_fraction)
            else "its genes show that it has other axes than the analysed one"
        )
        raise TableError(
            f"{name} of the new cells cannot be used: {reason}. Compute one embedding of both samples, or analyse "
            "with `embedding` set to X, which projects new cells from their genes. If the axes are the same, pass "
            f"a DataFrame with the columns {format_list(analysed.columns, 3)}."
        )


def _compute_lost_fraction(
    analysed: pd.DataFrame, genes: Expression, new: pd.DataFrame, data: AnnotatedMatrix
) -> float:
    """Return the excess error on ``new`` as a fraction of the explained variance, or NaN if genes explain none."""
    layer = genes.layer if data.has_layer(genes.layer) else data.select_layer(None)
    if layer is None:
        return np.nan
    rng = np.random.default_rng(0)
    rows = np.sort(draw_rows(np.arange(len(genes.rows)), MAX_COMPARED_ROWS, rng))
    new_rows = np.sort(draw_rows(np.flatnonzero(np.isfinite(new).all(axis=1)), MAX_COMPARED_ROWS, rng))
    matrix = data.read_layer(layer, new_rows)
    matrix = normalize_counts(matrix, select_target_sum(matrix) and genes.target_sum)
    values, names = select_varying_columns(genes.values[rows], genes.names)
    columns = pd.Index(data.read_gene_names(layer)).get_indexer(names)
    if not (columns >= 0).any():
        return np.nan
    points = analysed.to_numpy()[genes.rows[rows]]
    predicted, residuals = _fit_ridge(
        values[:, np.flatnonzero(columns >= 0)], points, matrix[:, columns[columns >= 0]]
    )
    baseline = np.square(residuals).sum(axis=1).mean()
    error = np.square(predicted - new.to_numpy()[new_rows]).sum(axis=1).mean()
    explained = points.var(axis=0).sum() - baseline
    return float((error - baseline) / explained) if explained > 0 else np.nan


def _fit_ridge(values: Matrix, targets: np.ndarray, new_values: Matrix) -> tuple[np.ndarray, np.ndarray]:
    """Return the predictions of a ridge regression for ``new_values``, and its leave-one-out residuals.

    It solves the dual problem, whose size does not depend on the number of genes.
    """
    gram, new_gram = (convert_to_dense(each.astype(float) @ values.T) for each in (values, new_values))
    means = gram.mean(axis=0)
    gram, new_gram = (
        each - means - each.mean(axis=1, keepdims=True) + means.mean() for each in (gram, new_gram)
    )
    inverse = np.linalg.inv(gram + RIDGE_PENALTY * gram.diagonal().mean() * np.eye(len(gram)))
    weights = inverse @ (targets - targets.mean(axis=0))
    return new_gram @ weights + targets.mean(axis=0), weights / inverse.diagonal()[:, None]
