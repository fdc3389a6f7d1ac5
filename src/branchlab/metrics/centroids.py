"""Compute the centroids of groups, and match them to the true centroids."""

import numpy as np

from branchlab._utils.numba import compile_kernel


def compute_group_centroids(X: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the weighted mean of every group except noise, concatenated over the rows of ``labels``.

    A group whose weights are all zero gets its unweighted mean.
    """
    counts = labels.max(axis=1) + 1
    sums, totals = _sum_by_group(X, labels, weights, counts)
    if not totals.all():
        unweighted_sums, sizes = _sum_by_group(X, labels, np.ones_like(weights), counts)
        sums, totals = (
            np.where(totals[:, None] > 0, sums, unweighted_sums),
            np.where(totals > 0, totals, sizes),
        )
    return sums / totals[:, None]


def compute_true_centroids(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the unweighted mean of each true group."""
    return compute_group_centroids(X, y[None], np.ones((1, len(y))))


def match_centroids(centroids: np.ndarray, class_centroids: np.ndarray) -> np.ndarray:
    """Return the index of the nearest of ``class_centroids`` for each of ``centroids``. Indices may repeat."""
    return np.argmin((class_centroids**2).sum(axis=1) - 2 * centroids @ class_centroids.T, axis=1)


@compile_kernel
def _sum_by_group(
    X: np.ndarray, labels: np.ndarray, weights: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    group_count = 0
    for count in counts:
        group_count += count
    sums, totals = np.zeros((group_count, X.shape[1])), np.zeros(group_count)
    offset = 0
    for row in range(len(labels)):
        for point in range(len(X)):
            if labels[row, point] >= 0:
                group, weight = offset + labels[row, point], weights[row, point]
                totals[group] += weight
                for column in range(X.shape[1]):
                    sums[group, column] += weight * X[point, column]
        offset += counts[row]
    return sums, totals
