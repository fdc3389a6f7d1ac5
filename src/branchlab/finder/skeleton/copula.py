"""A null sample for the fork test: the cluster's own columns, joined by a Gaussian copula.

Skewed or zero-inflated columns have star-shaped level sets even when they are independent. This sample has
the same marginals and rank correlations as the cluster, so it has the same false arms and no real ones.
"""

import numpy as np
from scipy.special import ndtr, ndtri

from branchlab.finder.graph import SEARCH_SAMPLE_SIZE


def sample_gaussian_copula(points: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Draw ``size`` rows with the marginal distributions and the normal-score correlations of ``points``.

    The draws go to the columns in order of variance, so reordering the columns reorders the result.
    """
    column_order = np.argsort(points.var(axis=0, dtype=np.float64), kind="stable")
    subset = points[:: -(-len(points) // SEARCH_SAMPLE_SIZE), column_order]
    ranks = np.empty(subset.shape, np.int64)
    # Ties must not be ranked in row order, which would correlate all tied columns.
    for column, values in enumerate(subset.T):
        order, keys = np.argsort(values), rng.random(len(values))
        ranks[order if np.diff(values[order]).all() else np.lexsort([keys, values]), column] = np.arange(
            len(values)
        )
    scores = ndtri((ranks + 0.5) / len(subset))
    factor = np.linalg.qr(scores / np.linalg.norm(scores, axis=0)).R.astype(np.float32)
    levels = ndtr(rng.standard_normal((size, len(factor)), np.float32) @ factor)
    indices = np.minimum((levels * len(points)).astype(np.int64), len(points) - 1)
    return np.take_along_axis(np.sort(points, axis=0), indices[:, np.argsort(column_order)], axis=0)
