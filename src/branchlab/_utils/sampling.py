"""Sample the rows of an array independently of their order."""

import numpy as np


def sample_rows(X: np.ndarray, size: int, seed: int) -> np.ndarray:
    """Return the indices of at most ``size`` random rows. The rows and their order do not depend on X's order."""
    # The rounding of a BLAS product may depend on a row's index, but that of einsum's plain loop does not.
    rng = np.random.default_rng(seed)
    order = np.argsort(np.einsum("ij,j->i", X, rng.random(X.shape[1])), kind="stable")
    return order[rng.permutation(len(X))[:size]]


def find_distinct_rows(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the index of one copy of each distinct row in lexical order, and the inverse of that list."""
    order = np.argsort(X[:, 0])
    is_first = np.ones(len(X), bool)
    is_tied = np.diff(X[order, 0]) == 0
    tied = np.flatnonzero(np.append(is_tied, False) | np.append(False, is_tied))
    order[tied] = order[tied][np.lexsort(X[order[tied]].T[::-1])]
    is_first[tied[1:]] = False
    for column in X.T:
        is_first[tied[1:]] |= np.diff(column[order[tied]]) != 0
    inverse = np.empty(len(X), np.int64)
    inverse[order] = np.cumsum(is_first) - 1
    return order[is_first], inverse


def draw_rows(rows: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Return all of ``rows``, or a random ``size`` of them if there are more."""
    return rows if len(rows) <= size else rows[rng.choice(len(rows), size, replace=False)]
