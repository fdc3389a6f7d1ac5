"""Break ties between values and between rows, so that the steps of a column are not taken for valleys."""

from typing import NamedTuple

import numpy as np

from branchlab._utils.sampling import draw_rows
from branchlab.finder.graph import MIN_CLUSTER_SIZE, NEIGHBOR_COUNT, compute_core_radii
from branchlab.finder.sampling import OUTLIER_RADIUS_RATIO, SEARCH_SAMPLE_SIZE
from branchlab.hierarchy.neighbors import find_neighbors

_MAX_GAP_RATIO = 2  # A gap over this multiple of the step beside it is a real gap, and is not filled.
# A column is shrunk until its dither has at most this fraction of its original SD. Only a column in which
# nearly all values are equal is affected. Unshrunk, its dither would swamp the other columns.
_MAX_DITHER_FRACTION = 0.6
_MIN_LIMIT_FRACTION = 0.02  # Of the rows at a column's minimum or maximum, for that to be a detection limit.
_COPY_QUANTILE = 0.99  # Copies are capped at twice this quantile, so that no row crowds out the others.


class DitheredRows(NamedTuple):
    """Points without ties, the distinct row that each comes from, and the factor applied to each column."""

    points: np.ndarray
    origins: np.ndarray
    column_factors: np.ndarray


def dither_rows(points: np.ndarray, counts: np.ndarray, rng: np.random.Generator) -> DitheredRows:
    """Spread each tied value of the distinct ``points`` over the interval that it stands for.

    Copies of a row count once, with two exceptions. On a coarse grid they are separate observations. And
    an outlier with many copies is a cluster.
    """
    counts = counts // np.gcd.reduce(counts)
    sample = points[draw_rows(np.arange(len(points)), SEARCH_SAMPLE_SIZE, rng)]
    has_ties = (np.diff(np.sort(sample, axis=0), axis=0) == 0).sum(axis=0) >= MIN_CLUSTER_SIZE - 1
    origins, factors, jitter = np.arange(len(points)), np.ones(points.shape[1], np.float32), None
    if counts.max() > 1 and _is_coarse_grid(sample):
        origins = np.repeat(origins, np.minimum(counts, 2 * int(np.quantile(counts, _COPY_QUANTILE))))
        has_ties[:] = True
    elif counts.max() >= MIN_CLUSTER_SIZE * np.median(counts):
        origins, jitter = _expand_outliers(points, counts, sample)
    if not has_ties.any() and jitter is None:
        return DitheredRows(points, origins, factors)
    dithered = points[origins]
    for column in np.flatnonzero(has_ties):
        counted_rows = len(dithered) if jitter is None else len(points)
        values = dithered[:counted_rows, column]
        dither = draw_dither(values, rng)
        if dither.any():
            factors[column] = min(1, _MAX_DITHER_FRACTION * values.std() / dither.std())
            values += dither
    if jitter is not None:
        dithered += jitter[:, None] * rng.standard_normal(dithered.shape) / points.shape[1] ** 0.5
    return DitheredRows(dithered * factors, origins, factors)


def _is_coarse_grid(sample: np.ndarray) -> bool:
    """Tell whether most distinct rows differ from another by one step in one column."""
    ranks = np.column_stack([np.unique(values, return_inverse=True)[1] for values in sample.T])
    return len(sample) > 1 and np.median(find_neighbors(ranks, ranks, 2).distances[:, 1]) <= 1


def _expand_outliers(
    points: np.ndarray, counts: np.ndarray, sample: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Append the copies of much-repeated outliers. Return all origins, and the jitter that each needs."""
    repeated = np.flatnonzero(counts >= MIN_CLUSTER_SIZE * np.median(counts))
    indices, distances = (
        values[:, -1] for values in find_neighbors(points[repeated], sample, MIN_CLUSTER_SIZE)
    )
    radii = compute_core_radii(find_neighbors(sample[indices], sample, NEIGHBOR_COUNT + 1).distances)
    copy_counts = np.where(
        distances > OUTLIER_RADIUS_RATIO * radii, np.minimum(counts[repeated], len(points)), 0
    )
    origins = np.append(np.arange(len(points)), np.repeat(repeated, copy_counts))
    return origins, np.append(np.zeros(len(points)), np.repeat(radii / OUTLIER_RADIUS_RATIO, copy_counts))


def draw_dither(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Spread a discrete column's values halfway to the adjacent ones, and a detection limit over the IQR."""
    levels, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    below, above = np.zeros((2, len(levels)))
    if len(levels) < 2:
        return np.zeros_like(values)
    if np.mean(counts > 1) >= 0.5:
        gaps = np.diff(levels)
        below, above = np.append(gaps[0], gaps), np.append(gaps, gaps[-1])
        below, above = np.minimum([below, above], _MAX_GAP_RATIO * np.minimum(below, above)) / 2
    else:
        for end in (0, -1):
            if counts[end] >= max(MIN_CLUSTER_SIZE, _MIN_LIMIT_FRACTION * len(values)):
                low, high = np.quantile(values[values != levels[end]], [0.25, 0.75])
                below[end] = above[end] = (high - low) * min(0.5, counts[end] / (len(values) - counts[end]))
    return (rng.random(len(values)) * (below + above)[inverse] - below[inverse]).astype(values.dtype)
