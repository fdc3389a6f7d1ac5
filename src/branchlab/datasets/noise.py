"""The steps that all generators share: noise, random orientation and background."""

import numpy as np

from branchlab._utils.validation import check_integer, check_real
from branchlab.errors import ParameterError

Seed = int | np.random.Generator | np.random.RandomState | None


def compute_noise_std(branch_length: float, noise_ratio: float) -> float:
    """Return the standard deviation of the noise on each coordinate, by the published study's formula."""
    if check_real(branch_length, "branch_length") == 0:
        raise ParameterError("branch_length must be above 0, got 0.")
    return branch_length * check_real(noise_ratio, "noise_ratio") * np.sqrt(0.5) / 4


def sample_orthonormal_basis(n_axes: int, n_features: int, rng: np.random.Generator) -> np.ndarray:
    """Sample ``n_axes`` orthonormal rows, uniformly over all orientations."""
    check_integer(n_features, "n_features", n_axes)
    basis, triangular = np.linalg.qr(rng.normal(size=(n_features, n_axes)))
    return (basis * np.sign(np.diag(triangular))).T


def add_noise_and_shuffle(
    points: np.ndarray, y: np.ndarray, noise_std: float, background: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Add Gaussian noise, add uniform points until they are the fraction ``background`` of all rows, and shuffle."""
    X = points + rng.normal(0, noise_std, points.shape)
    fraction = check_real(background, "background", below=1)
    background_count = round(len(X) * fraction / (1 - fraction))
    low, high = X.min(axis=0), X.max(axis=0)
    margin = (high - low) / 10
    X = np.vstack([X, rng.uniform(low - margin, high + margin, (background_count, X.shape[1]))])
    order = rng.permutation(len(X))
    return X[order], np.concatenate([y, np.full(background_count, -1)])[order]
