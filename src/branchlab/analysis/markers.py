"""Rank the features that distinguish each group."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.stats import rankdata

from branchlab.tables.annotated import Matrix

MAX_ROWS = 10_000
MAX_CELLS = 10_000_000  # stored values


def find_markers(
    X: Matrix, names: list[str], labels: np.ndarray, clusters: np.ndarray, order: np.ndarray
) -> pd.DataFrame:
    """Score each column for each group, the most discriminative first.

    A branch is compared with the rest of its cluster, and an unbranched cluster with the other clusters.
    ``auc`` is the probability that a row of the group has a higher value than a row of the rest.
    ``order`` is a random permutation of the rows, whose first represent a large group.

    >>> X = np.array([[1.0, 5], [2, 7], [3, 6], [4, 8]])
    >>> find_markers(X, ["a", "b"], np.array([0, 0, 1, 1]), np.zeros(4, int), np.arange(4)).query("label == 1")
       label column   auc  median  median_of_rest
    2      1      a  1.00     3.5             1.5
    3      1      b  0.75     7.0             6.0
    """
    groups = np.unique(labels[labels >= 0])
    max_rows = max(50, min(MAX_ROWS, MAX_CELLS * len(labels) // max(X.size, 1)) // 2)
    tables = []
    for label in groups if len(groups) > 1 else ():
        is_member = labels[order] == label
        is_sibling = ~is_member & (clusters[order] == clusters[order[is_member][0]])
        is_reference = is_sibling if is_sibling.any() else ~is_member & (labels[order] >= 0)
        group_rows, reference_rows = order[is_member][:max_rows], order[is_reference][:max_rows]
        mean_ranks = _compute_mean_ranks(X[np.append(group_rows, reference_rows)], len(group_rows))
        auc = (mean_ranks - (len(group_rows) + 1) / 2) / len(reference_rows)
        medians = {
            "median": _compute_medians(X[group_rows]),
            "median_of_rest": _compute_medians(X[reference_rows]),
        }
        table = pd.DataFrame({"label": label, "column": names, "auc": auc, **medians})
        tables.append(table.iloc[np.argsort(-np.abs(auc - 0.5), kind="stable")])
    if not tables:
        return pd.DataFrame(columns=["label", "column", "auc", "median", "median_of_rest"])
    return pd.concat(tables, ignore_index=True)


def _compute_mean_ranks(X: Matrix, group_size: int) -> np.ndarray:
    """Rank each column, with ties averaged, and return the mean rank of the first ``group_size`` rows."""
    if isinstance(X, np.ndarray):
        return rankdata(X, axis=0)[:group_size].mean(axis=0)
    matrix, columns, negative_counts, zero_counts = _index_nonzeros(X)
    value_ranks = np.unique(matrix.data, return_inverse=True)[1]
    ranks = rankdata(columns * matrix.nnz + value_ranks) - matrix.indptr[columns]
    ranks += np.where(matrix.data > 0, zero_counts[columns], 0)
    is_member = matrix.indices < group_size
    rank_sums = np.bincount(columns[is_member], ranks[is_member], X.shape[1])
    member_zero_counts = group_size - np.bincount(columns[is_member], minlength=X.shape[1])
    return (rank_sums + member_zero_counts * (negative_counts + (zero_counts + 1) / 2)) / group_size


def _compute_medians(X: Matrix) -> np.ndarray:
    if isinstance(X, np.ndarray):
        return np.median(X, axis=0)
    medians, row_count = np.zeros(X.shape[1]), X.shape[0]
    # The median of a column that is mostly zero is 0, and the other columns take no more memory if dense.
    indices = np.flatnonzero(2 * np.bincount(X.indices, minlength=X.shape[1]) >= row_count)
    medians[indices] = np.median(X[:, indices].toarray(), axis=0)
    return medians


def _index_nonzeros(X: sparse.csr_array) -> tuple[sparse.csc_array, np.ndarray, np.ndarray, np.ndarray]:
    """Return ``X`` by columns, the column of each nonzero value, and each column's counts of negatives and zeros."""
    matrix = X.tocsc()
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    nonzero_counts = np.diff(matrix.indptr)
    columns = np.repeat(np.arange(X.shape[1]), nonzero_counts)
    return (
        matrix,
        columns,
        np.bincount(columns[matrix.data < 0], minlength=X.shape[1]),
        X.shape[0] - nonzero_counts,
    )
