"""Reduce an expression matrix to its principal components, without making it dense."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from branchlab._utils.formatting import format_count, format_list
from branchlab._utils.transforms import MAX_DIMENSION
from branchlab.errors import TableError
from branchlab.preprocessing.counts import describe_normalization, find_incomplete_genes, normalize_counts
from branchlab.tables.annotated import AnnotatedMatrix, Matrix
from branchlab.tables.loaded import LoadedTable


class Reduction(NamedTuple):
    """The map from a matrix with the genes ``names`` to the principal components of those at ``gene_indices``."""

    names: list[str]
    gene_indices: np.ndarray
    target_sum: float | None
    mean: np.ndarray
    components: np.ndarray

    def transform(self, matrix: Matrix) -> np.ndarray:
        """Return the principal components of rows whose columns are ``names``."""
        return self._project_rows(_select_genes(matrix, self.gene_indices))

    def read_frame(self, data: AnnotatedMatrix) -> LoadedTable:
        """Join ``obs`` with the principal components of ``X``, whose genes are matched by name."""
        names = np.array(self.names)[self.gene_indices]
        indices = pd.Index(data.read_gene_names("X")).get_indexer(names)
        if (indices < 0).any():
            raise TableError(f"X lacks these genes of the analysis: {format_list(names[indices < 0])}.")
        points = pd.DataFrame(self._project_rows(_select_genes(data.read_layer("X"), indices)))
        notes = [
            f"Read the sparse matrix X{describe_normalization(self.target_sum)}, and reduced its "
            f"{len(names):,} columns to {points.shape[1]} principal components."
        ]
        if len(skipped_names := np.delete(self.names, self.gene_indices)):
            gene_count = format_count(len(skipped_names), "gene")
            notes.append(f"Skipped {gene_count} with missing values: {format_list(skipped_names)}.")
        return LoadedTable(data.join_obs(points.rename(columns=lambda index: f"pca_{index + 1}")), notes)

    def _project_rows(self, matrix: Matrix) -> np.ndarray:
        values = normalize_counts(matrix, self.target_sum, matrix.sum(axis=1, dtype=np.float64))
        return values @ self.components.T - self.mean @ self.components.T


def fit_reduction(
    matrix: Matrix, names: list[str], target_sum: float | None, component_count: int = MAX_DIMENSION
) -> Reduction:
    """Fit the principal components of the genes without missing values. ARPACK centres a sparse matrix implicitly."""
    from sklearn.decomposition import PCA

    gene_indices = np.flatnonzero(~find_incomplete_genes(matrix))
    matrix = _select_genes(matrix, gene_indices)
    if len(invalid_rows := np.flatnonzero(~np.isfinite(matrix.sum(axis=1, dtype=np.float64)))):
        raise TableError(
            f"The matrix contains NaN or infinity in {format_count(len(invalid_rows), 'row')}, so it has no "
            f"principal components. The first is at index {invalid_rows[0]}."
        )
    if min(matrix.shape) < 3 or not (matrix if isinstance(matrix, np.ndarray) else matrix.data).any():
        raise TableError(
            f"The matrix of shape {matrix.shape} is too small or empty for principal components."
        )
    pca = PCA(min(component_count, min(matrix.shape) - 1), svd_solver="arpack", random_state=0)
    pca.fit(normalize_counts(matrix, target_sum))
    return Reduction(names, gene_indices, target_sum, pca.mean_, pca.components_)


def _select_genes(matrix: Matrix, indices: np.ndarray) -> Matrix:
    return matrix if np.array_equal(indices, np.arange(matrix.shape[1])) else matrix[:, indices]
