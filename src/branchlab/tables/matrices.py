"""Operations that treat dense and sparse matrices alike."""

import numpy as np

from branchlab.tables.annotated import Matrix


def select_varying_columns(values: Matrix, names: list[str]) -> tuple[Matrix, list[str]]:
    """Drop the columns that are constant, or that have a missing or infinite value."""
    low, high = (convert_to_dense(extreme).ravel() for extreme in (values.min(axis=0), values.max(axis=0)))
    indices = np.flatnonzero((low < high) & np.isfinite(low) & np.isfinite(high))
    return values if len(indices) == len(names) else values[:, indices], [names[index] for index in indices]


def convert_to_dense(matrix: Matrix) -> np.ndarray:
    """Convert a small part of a matrix, such as one column, to an array."""
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
