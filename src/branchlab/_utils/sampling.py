"""Sample the rows of an array independently of their order."""

import numpy as np

_CHUNK_VALUES = 500_000  # Per step, which bounds the temporary memory.
_MAX_RADIUS_RATIO = 100  # Of an inlier's distance from the median to the median of those distances.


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


def sort_by_radius(X: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the order of ``rows`` by their distance from their mean, which no rotation or change of units alters.

    Far outliers are left out of the mean, so that one of them does not reorder the other rows.
    """
    chunks, sample = (
        np.array_split(rows, -(-X.size // _CHUNK_VALUES)),
        X[rows[:: -(-X.size // _CHUNK_VALUES)]],
    )
    median = np.median(sample, axis=0).astype(np.float64)
    scale = np.median(np.abs(sample - median).max(axis=1)) or 1

    def compute_radii(center: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.concatenate([np.linalg.norm((X[chunk] - center) / scale, axis=1) for chunk in chunks])

    radii, is_inlier = compute_radii(median), np.zeros(len(X), bool)
    is_inlier[rows] = radii <= _MAX_RADIUS_RATIO * np.median(radii)
    total = sum(X[chunk[is_inlier[chunk]]].sum(axis=0, dtype=np.float64) for chunk in chunks)
    return np.argsort(compute_radii(total / is_inlier.sum()), kind="stable")


def draw_rows(rows: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Return all of ``rows``, or a random ``size`` of them if there are more."""
    return rows if len(rows) <= size else rows[rng.choice(len(rows), size, replace=False)]
