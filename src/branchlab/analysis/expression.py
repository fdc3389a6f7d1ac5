"""Gene expression matrices: normalise counts, and reduce to principal components, without making them dense."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from branchlab._utils.formatting import format_list
from branchlab._utils.transforms import MAX_DIMENSION
from branchlab.analysis.scaling import find_count_columns
from branchlab.errors import TableError
from branchlab.tables.annotated import AnnotatedMatrix, Matrix
from branchlab.tables.matrices import convert_to_dense

MAX_EXPRESSION_ROWS = 20_000  # Markers and trends are computed from a sample of about this many rows.
MIN_GROUP_ROWS = 200  # That sample keeps about this many rows of each group, or all of a smaller one.
COUNT_TEST_ROWS = 200  # This many rows, evenly spaced, decide whether a matrix holds raw counts.


class Expression(NamedTuple):
    """The ``values`` of the columns ``names`` in some ``rows`` of the fitted table.

    ``layer`` is the matrix of an AnnData that they come from, or None for the features. ``target_sum`` is the
    row total to which counts were normalised before log(1 + x), or None if the values are unchanged.
    """

    values: Matrix
    names: list[str]
    rows: np.ndarray
    layer: str | None = None
    target_sum: float | None = None


class Reduction(NamedTuple):
    """The map from the genes ``names`` of a matrix to its principal components."""

    names: list[str]
    target_sum: float | None
    mean: np.ndarray
    components: np.ndarray

    def transform(self, matrix: Matrix) -> np.ndarray:
        """Return the principal components of rows whose columns are ``names``."""
        return normalize_counts(matrix, self.target_sum) @ self.components.T - self.mean @ self.components.T

    def read_frame(self, data: AnnotatedMatrix) -> pd.DataFrame:
        """Join ``obs`` with the principal components of ``X``, whose genes are matched by name."""
        indices = pd.Index(data.read_gene_names("X")).get_indexer(self.names)
        if (indices < 0).any():
            absent_names = format_list(np.array(self.names)[indices < 0])
            raise TableError(f"X lacks these genes of the analysis: {absent_names}.")
        matrix = data.read_layer("X")
        is_aligned = np.array_equal(indices, np.arange(matrix.shape[1]))
        points = pd.DataFrame(self.transform(matrix if is_aligned else matrix[:, indices]))
        note = (
            f"Read the sparse matrix X{describe_normalization(self.target_sum)}, and reduced its "
            f"{len(self.names):,} columns to {points.shape[1]} principal components."
        )
        return data.join_obs(points.rename(columns=lambda index: f"pca_{index + 1}"), note)


def fit_reduction(
    matrix: Matrix, names: list[str], target_sum: float | None, component_count: int = MAX_DIMENSION
) -> Reduction:
    """Fit the principal components of ``matrix``. ARPACK centres a sparse matrix implicitly."""
    from sklearn.decomposition import PCA

    values = matrix.data if isinstance(matrix, sparse.csr_array) else matrix
    if not np.isfinite(values).all():
        raise TableError("The matrix contains NaN or infinity, so it has no principal components.")
    if min(matrix.shape) < 3 or not values.any():
        raise TableError(
            f"The matrix of shape {matrix.shape} is too small or empty for principal components."
        )
    pca = PCA(min(component_count, min(matrix.shape) - 1), svd_solver="arpack", random_state=0)
    pca.fit(normalize_counts(matrix, target_sum))
    return Reduction(names, target_sum, pca.mean_, pca.components_)


def select_target_sum(matrix: Matrix, scaling: str = "auto") -> float | None:
    """Return the median row total if ``matrix`` holds raw counts or ``scaling`` is counts, and otherwise None."""
    if scaling == "auto":
        sample = matrix[:: -(-matrix.shape[0] // COUNT_TEST_ROWS)]
        is_counts = bool(find_count_columns(convert_to_dense(sample)).all())
    else:
        is_counts = scaling == "counts"
    if not is_counts:
        return None
    totals = matrix.sum(axis=1, dtype=np.float64)
    return float(np.median(totals[totals > 0])) if (totals > 0).any() else None


def normalize_counts(matrix: Matrix, target_sum: float | None) -> Matrix:
    """Scale each row to ``target_sum`` and apply log(1 + x). With None, only convert integers to floats."""
    matrix = matrix.astype(np.result_type(matrix.dtype, np.float32), copy=False)
    if target_sum is None:
        return matrix
    if (minimum := matrix.min()) < 0:
        raise TableError(f"Counts cannot be negative, but the matrix has {minimum:g}.")
    totals = matrix.sum(axis=1)
    factors = (target_sum / np.where(totals > 0, totals, 1)).astype(matrix.dtype)
    if isinstance(matrix, np.ndarray):
        return np.log1p(matrix * factors[:, None])
    values = np.log1p(matrix.data * np.repeat(factors, np.diff(matrix.indptr)))
    return sparse.csr_array((values, matrix.indices.copy(), matrix.indptr.copy()), matrix.shape)


def describe_normalization(target_sum: float | None) -> str:
    """Return a parenthesis that describes ``normalize_counts``, or nothing for None."""
    if target_sum is None:
        return ""
    return f" (counts: each row was normalised to a total of {target_sum:,.6g}, then log(1 + x))"


def load_expression(
    data: AnnotatedMatrix, layer: str, labels: np.ndarray, positions: np.ndarray
) -> Expression:
    """Load a sample of a layer's rows, stratified by ``labels``, and normalise it if it holds raw counts.

    ``positions`` has the ascending index in ``data`` of each row of ``labels``.
    """
    rates = np.maximum(
        MAX_EXPRESSION_ROWS / len(labels), MIN_GROUP_ROWS / np.bincount(labels + 1)[labels + 1]
    )
    rows = np.flatnonzero(np.random.default_rng(0).random(len(labels)) < rates)
    matrix = data.read_layer(layer, slice(None) if len(rows) == len(data.obs) else positions[rows])
    target_sum = select_target_sum(matrix)
    return Expression(
        normalize_counts(matrix, target_sum), data.read_gene_names(layer), rows, layer, target_sum
    )
