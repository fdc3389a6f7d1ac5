"""The cluster-wise Jaccard similarity of pairs of partitions."""

import numpy as np

MAX_CHUNK_LABELS = 1_000_000  # bounds the temporary arrays to about 50 MB


def compute_mean_jaccards(references: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each pair of rows, average over the groups of ``references`` their highest Jaccard index in ``labels``.

    Noise (-1) is not a group, and a row without groups scores 0. An intersection of one point counts as
    empty, because a partition into singletons would otherwise always score 1.

    >>> compute_mean_jaccards(np.array([[0, 0, 0, 1, 1, -1]]), np.array([[1, 1, -1, 0, 0, 0]])).round(3)
    array([0.667])
    """
    step = max(MAX_CHUNK_LABELS // labels.shape[1], 1)
    chunks = [slice(start, start + step) for start in range(0, len(labels), step)]
    return np.concatenate([_compute_chunk(references[rows], labels[rows]) for rows in chunks])


def _compute_chunk(references: np.ndarray, labels: np.ndarray) -> np.ndarray:
    stride = int(max(references.max(), labels.max(), 0)) + 1
    offsets = stride * np.arange(len(labels))[:, None]  # makes the groups of different rows distinct
    group_count = stride * len(labels)
    first, second = references + offsets, labels + offsets
    first_sizes = np.bincount(first[references >= 0], minlength=group_count)
    second_sizes = np.bincount(second[labels >= 0], minlength=group_count)
    is_in_both = (references >= 0) & (labels >= 0)
    pairs, intersections = np.unique((first * group_count + second)[is_in_both], return_counts=True)
    first, second = np.divmod(pairs, group_count)
    unions = first_sizes[first] + second_sizes[second] - intersections
    jaccards = np.zeros(group_count)
    np.maximum.at(jaccards, first, np.where(intersections > 1, intersections / unions, 0))
    group_counts = np.count_nonzero(first_sizes.reshape(-1, stride), axis=1)
    return jaccards.reshape(-1, stride).sum(axis=1) / np.maximum(group_counts, 1)
