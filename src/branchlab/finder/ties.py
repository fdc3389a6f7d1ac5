"""Break ties between values and between rows, so that the steps of a column are not taken for valleys."""

from typing import NamedTuple

import numpy as np

from branchlab._utils.sampling import draw_rows
from branchlab.finder.graph import MIN_CLUSTER_SIZE, NEIGHBOR_COUNT, SEARCH_SAMPLE_SIZE, compute_core_radii
from branchlab.finder.sampling import OUTLIER_RADIUS_RATIO
from branchlab.hierarchy.neighbors import find_neighbors

# A column is shrunk until its dither has at most this fraction of its original SD. Only a column in which
# nearly all values are equal is affected. Unshrunk, its dither would swamp the other columns.
_MAX_DITHER_FRACTION = 0.6
# A count this many times another dominates it: a level over a rare value, or a limit over the adjacent value.
_DOMINANCE_RATIO = 4


class DitheredRows(NamedTuple):
    """Points without ties, the distinct row that each comes from, and the factor applied to each column."""

    points: np.ndarray
    origins: np.ndarray
    column_factors: np.ndarray


def dither_rows(points: np.ndarray, counts: np.ndarray, rng: np.random.Generator) -> DitheredRows:
    """Spread each tied value of the distinct ``points`` over the interval that it stands for.

    Copies of a row count once, with two exceptions. Where ties make copies likely, as on a coarse grid, they are
    separate observations. And an outlier with many copies is a cluster.
    """
    counts = counts // np.gcd.reduce(counts)
    counts = np.minimum(counts, max(1, counts.sum() - counts.max()))  # No row may crowd out the others.
    sample = draw_rows(points, SEARCH_SAMPLE_SIZE, rng)
    sorted_columns, repeated = np.sort(sample.T), np.flatnonzero(counts > 1)
    expected_counts = np.full(len(repeated), float(len(points)))  # If the columns were independent.
    for column, values in zip(sorted_columns, points[repeated].T, strict=True):
        expected_counts *= (np.searchsorted(column, values, "right") - np.searchsorted(column, values)) / len(
            sample
        )
    likely = repeated[_DOMINANCE_RATIO * expected_counts >= 1]
    origins = np.append(np.arange(len(points)), np.repeat(likely, counts[likely] - 1))
    has_ties = ((np.diff(sorted_columns) == 0).sum(axis=1) >= MIN_CLUSTER_SIZE - 1) | bool(len(likely))
    repeated = np.setdiff1d(np.flatnonzero(counts >= MIN_CLUSTER_SIZE * np.median(counts)), likely)
    copies, copy_origins = _copy_outliers(points[repeated], counts[repeated], sample, rng)
    factors = np.ones(points.shape[1], np.float32)
    if not has_ties.any() and not len(copies):
        return DitheredRows(points, origins, factors)
    dithered, independence = points[origins], _measure_independence(sample)
    # Columns take their random numbers in an order that depends on their values only.
    for column in sorted(np.flatnonzero(has_ties), key=lambda column: sample[:, column].tolist()):
        values = dithered[:, column]
        dither = draw_dither(values, rng, independence[column])
        if dither.any():
            factors[column] = min(1, _MAX_DITHER_FRACTION * values.std() / dither.std())
            values += dither
    return DitheredRows(
        np.vstack([dithered, copies]) * factors, np.append(origins, repeated[copy_origins]), factors
    )


def _measure_independence(sample: np.ndarray) -> np.ndarray:
    """Return the fraction of each column's variance that a linear regression on the other columns leaves."""
    scores = (sample - sample.mean(axis=0, dtype=np.float64)) / (
        sample.std(axis=0, dtype=np.float64) + 1e-300
    )
    return 1 / np.linalg.inv(scores.T @ scores / len(sample) + 1e-6 * np.eye(sample.shape[1])).diagonal()


def _copy_outliers(
    points: np.ndarray, counts: np.ndarray, sample: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return ``counts`` jittered copies of those ``points`` that are far from the ``sample``, and their origins."""
    indices, distances = (values[:, -1] for values in find_neighbors(points, sample, MIN_CLUSTER_SIZE))
    radii = compute_core_radii(find_neighbors(sample[indices], sample, NEIGHBOR_COUNT + 1).distances)
    origins = np.repeat(np.arange(len(points)), counts * (distances > OUTLIER_RADIUS_RATIO * radii))
    jitter = (
        radii[origins, None] / OUTLIER_RADIUS_RATIO * rng.standard_normal((len(origins), points.shape[1]))
    )
    return (points[origins] + jitter / points.shape[1] ** 0.5).astype(points.dtype), origins


def draw_dither(values: np.ndarray, rng: np.random.Generator, independence: float = 0) -> np.ndarray:
    """Spread a discrete column's values over its step, and a detection limit over the IQR of the other values.

    In so far as the column is independent of the others, a limit is spread up to the median, which closes its valley.
    """
    levels, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(levels) < 2:
        return np.zeros_like(values)
    extents, other_counts = np.zeros((2, len(levels))), np.sort(counts)[:-1]
    if len(levels) == 2 or 2 * other_counts[other_counts > 1].sum() >= other_counts.sum():
        # Rare values between the levels, such as imputed ones, do not shorten the step.
        step = np.median(np.diff(levels[_DOMINANCE_RATIO * counts >= other_counts[-1]]))
        gaps = np.diff(levels)
        gaps = np.array([np.append(gaps[0], gaps), np.append(gaps, gaps[-1])])
        extents = np.maximum(np.minimum(gaps / 2, gaps.min(axis=0)), step / 2)  # A far wider gap is real.
    for end, adjacent in ((0, 1), (-1, -2)) if len(levels) > 2 else ():
        if counts[end] > _DOMINANCE_RATIO * counts[adjacent]:
            low, median, high = np.quantile(np.repeat(levels[1:-1], counts[1:-1]), [0.25, 0.5, 0.75])
            extents[:, end] = max(
                independence * abs(median - levels[end]), (high - low) / 2, extents[:, end].max()
            )
    return (rng.random(len(values)) * extents.sum(axis=0)[inverse] - extents[0, inverse]).astype(values.dtype)
