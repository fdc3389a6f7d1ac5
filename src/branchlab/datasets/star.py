"""The noisy star of the published study."""

from numbers import Real

import numpy as np

from branchlab._utils.validation import check_integer
from branchlab.datasets.noise import Seed, compute_noise_std
from branchlab.errors import ParameterError


def make_star(
    branch_length: float = 18,
    noise_ratio: float = 0.47,
    *,
    n_arms: int = 3,
    points_per_arm: int = 100,
    random_state: Seed = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Generate a noisy star in the plane: one cluster whose arms have no density peak of their own.

    The points lie at ``geomspace(1, branch_length, points_per_arm) - 1`` from the origin, so the centre is
    densest. The design is from the "Comparing Branch Stability" study of Bot et al.

    Parameters
    ----------
    branch_length : float, default 18
        Above 1. Longer arms are also sparser at their tips.
    noise_ratio : float, default 0.47
        Each coordinate gets Gaussian noise with the standard deviation ``branch_length * noise_ratio *
        sqrt(1/2) / 4``.
    n_arms : int, default 3
        The number of evenly spaced arms. The first points up.
    points_per_arm : int, default 100
        The number of points on each arm.
    random_state : int or numpy.random.Generator, optional
        The seed of the noise and of the row order.

    Returns
    -------
    X : numpy.ndarray of shape (n_samples, 2)
        The points, shuffled.
    y : numpy.ndarray of shape (n_samples,)
        The arm of each point.

    Examples
    --------
    >>> import numpy as np
    >>> import branchlab as bl
    >>> X, y = bl.make_star(18, 0.47, random_state=0)
    >>> X.shape, np.bincount(y).tolist()
    ((300, 2), [100, 100, 100])
    """
    if not (isinstance(branch_length, Real) and 1 < float(branch_length) < np.inf):
        raise ParameterError(f"branch_length must be a finite number above 1, got {branch_length!r}.")
    noise_std = compute_noise_std(branch_length, noise_ratio)
    check_integer(n_arms, "n_arms", 1)
    check_integer(points_per_arm, "points_per_arm", 2)
    rng = np.random.default_rng(random_state)
    radii = branch_length ** np.linspace(0, 1, points_per_arm) - 1
    y, radius_indices = np.divmod(rng.permutation(n_arms * points_per_arm), points_per_arm)
    X = compute_arm_directions(n_arms)[y] * radii[radius_indices, None]
    return X + rng.normal(0, noise_std, X.shape), y


def likeliest_arms(X: np.ndarray, n_arms: int) -> np.ndarray:
    """Label a star's points with the Bayes classifier.

    The arms are rotations of each other and the noise is isotropic, so an arm's likelihood is the same
    increasing function of a point's projection on its direction. For any length and noise, the most likely
    arm is therefore the nearest in angle.
    """
    return np.argmax(X @ compute_arm_directions(n_arms).T, axis=1)


def compute_arm_directions(n_arms: int) -> np.ndarray:
    """Return the unit vector of each arm of a star, anticlockwise from vertical."""
    angles = np.pi / 2 + 2 * np.pi * np.arange(n_arms) / n_arms
    return np.column_stack([np.cos(angles), np.sin(angles)])
