"""Linear maps from a table to the coordinates that are searched: centred, on one scale, in few dimensions."""

from typing import NamedTuple

import numpy as np
from sklearn.utils.extmath import randomized_svd

MAX_DIMENSION = 50
CHUNK_SIZE = 8192  # Rows per step, which bounds the temporary memory.
_MAX_COORDINATE = 1e12  # Beyond this, sums of squares would overflow in single precision.
_MAX_EXACT_SIZE = 500  # Of the shorter side of a matrix. Above it, a randomised SVD is much faster.
_MAX_LEVERAGE = 10  # In median radii. A farther row would leave no axis but its own.
_MIN_NOISE_RANK = 3  # Two components of signal often have equal variances.
_EDGE_TOLERANCE = 0.1  # Of the Marchenko-Pastur edges, for their finite-sample fluctuation.


class LinearTransform(NamedTuple):
    """Subtract ``center``, divide by ``scale``, and project on the orthonormal rows of ``axes``."""

    center: np.ndarray
    axes: np.ndarray
    scale: float = 1.0

    def transform(self, X: np.ndarray) -> np.ndarray:
        """Return coordinates in single precision, which also rounds away the trace of a change of units."""
        points, limit = np.empty((len(X), len(self.axes)), np.float32), _MAX_COORDINATE * self.scale
        step = max(1, CHUNK_SIZE * MAX_DIMENSION // max(X.shape[1], MAX_DIMENSION))
        for start in range(0, len(X), step):
            offsets = np.clip(X[start : start + step] - self.center, -limit, limit)
            points[start : start + step] = offsets / self.scale @ self.axes.T
        return points

    def transform_to_columns(self, X: np.ndarray) -> np.ndarray:
        """Return the transposed coordinates, as the skeleton's kernels take them."""
        return np.ascontiguousarray(self.transform(X).T)

    def inverse_transform(self, points: np.ndarray) -> np.ndarray:
        return points @ self.axes * self.scale + self.center

    def compute_residuals(self, X: np.ndarray) -> np.ndarray:
        """Return each row's distance from the span of the axes."""
        return np.linalg.norm(X - self.inverse_transform(self.transform(X)), axis=1)

    def truncate_axes(self, dimension: int) -> "LinearTransform":
        return self._replace(axes=self.axes[:dimension])


def normalize_rows(X: np.ndarray) -> np.ndarray:
    """Scale each nonzero row to unit length, without overflow."""
    X = X / np.abs(X).max(axis=1, keepdims=True)
    return X / np.linalg.norm(X, axis=1, keepdims=True)


def fit_table_transform(sample: np.ndarray) -> LinearTransform:
    """Centre all columns and scale them alike. Reduce a wide table to its leading principal components."""
    center = np.median(sample, axis=0)
    radii = np.abs(sample - center).max(axis=1)
    scale = float(np.median(radii)) or float(radii.max()) or 1.0
    if sample.shape[1] <= MAX_DIMENSION:
        return LinearTransform(center, np.eye(sample.shape[1]), scale)
    offsets = (sample - center) / np.maximum(scale, radii / _MAX_LEVERAGE)[:, None]
    offsets -= offsets.mean(axis=0)
    if min(offsets.shape) > _MAX_EXACT_SIZE:
        return LinearTransform(center, randomized_svd(offsets, MAX_DIMENSION, random_state=0)[2], scale)
    return LinearTransform(center, _compute_principal_axes(offsets)[1][:MAX_DIMENSION], scale)


class Subspace(NamedTuple):
    """The principal axes of some points, and how many of them rise above the noise.

    The components of white noise lie between the Marchenko-Pastur edges, with the median component as its
    variance. ``has_white_noise`` tells whether there is signal, and all other components are such noise.
    """

    transform: LinearTransform
    signal_rank: int
    has_white_noise: bool

    def select_axes(self, min_dimension: int, default_dimension: int) -> LinearTransform:
        """Keep the signal, and at least ``min_dimension`` axes under white noise, else ``default_dimension``."""
        dimension = min_dimension if self.has_white_noise else default_dimension
        return self.transform.truncate_axes(max(dimension, self.signal_rank))


def fit_subspace(points: np.ndarray) -> Subspace:
    """Compute the principal axes along which the points vary."""
    center = points.mean(axis=0, dtype=np.float64)
    variances, axes = _compute_principal_axes(points - center)
    variances = variances[: max(1, np.sum(variances > 1e-12 * variances[0]))]
    low, high = np.median(variances) * (1 + np.array([-1, 1]) * np.sqrt(len(variances) / len(points))) ** 2
    rank = int(np.sum(variances > (1 + _EDGE_TOLERANCE) * high))
    has_white_noise = bool(
        0 < rank <= len(variances) - _MIN_NOISE_RANK and variances[-1] >= (1 - _EDGE_TOLERANCE) * low
    )
    return Subspace(LinearTransform(center, axes[: len(variances)]), rank, has_white_noise)


def _compute_principal_axes(offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if offsets.shape[1] > len(offsets):
        _, singular_values, axes = np.linalg.svd(offsets, full_matrices=False)
        return singular_values**2, axes
    variances, axes = np.linalg.eigh(offsets.T @ offsets)
    return variances[::-1], axes.T[::-1]
