"""The adjusted Rand index (ARI), and its expected maximum on a star."""

import numpy as np
from numpy.typing import ArrayLike

from branchlab._utils.numba import compile_kernel
from branchlab._utils.validation import check_points, encode_labels
from branchlab.datasets.star import likeliest_arms
from branchlab.errors import InputError


def adjusted_rand_index(y: ArrayLike, labels: ArrayLike) -> float:
    """Compute the adjusted Rand index: 1 for identical partitions, and about 0 for random ones.

    The value equals scikit-learn's ``adjusted_rand_score`` (Hubert and Arabie, 1985).

    Parameters
    ----------
    y : array_like of shape (n_samples,)
        The true labels, as any hashable values.
    labels : array_like of shape (n_samples,)
        The predicted labels. Noise (-1) counts as one group.

    Returns
    -------
    float
        The index.

    Examples
    --------
    >>> import branchlab as bl
    >>> bl.adjusted_rand_index(["a", "a", "b", "b"], [1, 1, -1, -1])
    1.0
    """
    n = len(y)  # type: ignore[arg-type]
    return float(compute_row_aris(encode_labels(y, n, "y"), encode_labels(labels, n, "labels")[None])[0])


def bayes_ceiling(X: ArrayLike, y: ArrayLike) -> float:
    """Compute the ARI of the Bayes classifier on a star, which no method exceeds on average.

    Parameters
    ----------
    X : array_like of shape (n_samples, 2)
        Points from ``make_star``.
    y : array_like of shape (n_samples,)
        The arm of each point.

    Returns
    -------
    float
        The ARI of assigning each point to the arm that is nearest in angle.

    Examples
    --------
    >>> import branchlab as bl
    >>> round(bl.bayes_ceiling(*bl.make_star(18, 0.47, random_state=0)), 1)
    0.5
    """
    points = check_points(X)
    if points.shape[1] != 2:
        raise InputError(f"The ceiling is that of a star in the plane, but X has {points.shape[1]} columns.")
    classes = encode_labels(y, len(points), "y")
    return float(compute_row_aris(classes, likeliest_arms(points, classes.max() + 1)[None])[0])


def compute_row_aris(classes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the ARI of each row of ``labels`` (values in [-1, n_samples)) with ``classes`` (encoded from 0)."""
    class_sizes = np.bincount(classes)
    true_positives, predicted_pairs = _count_pairs(labels, np.argsort(classes), class_sizes)
    true_pairs = (class_sizes * (class_sizes - 1) // 2).sum()
    false_negatives, false_positives = true_pairs - true_positives, predicted_pairs - true_positives
    true_negatives = (
        len(classes) * (len(classes) - 1) // 2 - true_positives - false_negatives - false_positives
    )
    denominator = true_pairs * (false_negatives + true_negatives) + predicted_pairs * (
        false_positives + true_negatives
    )
    return np.divide(
        2 * (true_positives * true_negatives - false_negatives * false_positives),
        denominator,
        np.ones(len(labels)),
        where=false_negatives + false_positives > 0,
    )


@compile_kernel
def _count_pairs(
    labels: np.ndarray, class_order: np.ndarray, class_sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Count the pairs that share a group and a class, and those that share a group, with no contingency table."""
    n = labels.shape[1]
    true_positives, predicted_pairs = np.zeros(len(labels)), np.zeros(len(labels))
    # Per group, with noise (-1) in the last slot: its size so far, and its size before the current class.
    group_sizes, sizes_before_class, last_class = (
        np.zeros(n + 1, np.int64),
        np.zeros(n + 1, np.int64),
        np.zeros(n + 1, np.int64),
    )
    for row in range(len(labels)):
        group_sizes[:] = 0
        last_class[:] = -1
        start = shared_pair_count = group_pair_count = 0
        for class_index in range(len(class_sizes)):
            for index in range(start, start + class_sizes[class_index]):
                group = labels[row, class_order[index]]
                if last_class[group] != class_index:
                    last_class[group], sizes_before_class[group] = class_index, group_sizes[group]
                shared_pair_count += group_sizes[group] - sizes_before_class[group]
                group_pair_count += group_sizes[group]
                group_sizes[group] += 1
            start += class_sizes[class_index]
        true_positives[row], predicted_pairs[row] = shared_pair_count, group_pair_count
    return true_positives, predicted_pairs
