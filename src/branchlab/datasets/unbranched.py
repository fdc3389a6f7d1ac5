"""Generate shapes without branches: the controls, on which any detected branch is a false positive."""

import numpy as np

from branchlab._utils.validation import check_choice, check_integer
from branchlab.datasets.noise import Seed, add_noise_and_shuffle, compute_noise_std, sample_orthonormal_basis

SHAPES = ("gaussian", "stretched", "heavy-tailed", "skewed", "disc", "box", "simplex", "arc", "v", "s")


def make_unbranched(
    branch_length: float = 18,
    noise_ratio: float = 0.2,
    *,
    shape: str = "gaussian",
    n_samples: int = 300,
    n_features: int = 2,
    random_state: Seed = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Generate one cluster without branches.

    Parameters
    ----------
    branch_length : float, default 18
        The approximate distance from the centre of the shape to its ends.
    noise_ratio : float, default 0.2
        The noise level, as in ``make_star``.
    shape : str, default "gaussian"
        ``"gaussian"``, ``"stretched"`` (five times as long as wide), ``"heavy-tailed"`` (Student's t with 3
        degrees of freedom), ``"skewed"`` (exponential in each coordinate), or the uniform ``"disc"``,
        ``"box"`` and ``"simplex"``, all of which fill every dimension; or the planar curves ``"arc"``,
        ``"v"`` and ``"s"``.
    n_samples : int, default 300
        The number of rows.
    n_features : int, default 2
        The number of columns, at least 2.
    random_state : int or numpy.random.Generator, optional
        The seed of the points and of the orientation.

    Returns
    -------
    X : numpy.ndarray of shape (n_samples, n_features)
        The points.
    y : numpy.ndarray of shape (n_samples,)
        Zeros, because all points form one group.

    Examples
    --------
    >>> import branchlab as bl
    >>> X, y = bl.make_unbranched(shape="arc", n_features=3, random_state=0)
    >>> X.shape, bool(y.any())
    ((300, 3), False)
    """
    noise_std, rng = compute_noise_std(branch_length, noise_ratio), np.random.default_rng(random_state)
    size = check_integer(n_samples, "n_samples", 1), check_integer(n_features, "n_features", 2)
    points = _sample_shape(check_choice(shape, "shape", SHAPES), size, rng)
    points = points @ sample_orthonormal_basis(points.shape[1], n_features, rng)
    return add_noise_and_shuffle(branch_length * points, np.zeros(n_samples, np.int64), noise_std, 0, rng)


def _sample_shape(shape: str, size: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    n_samples, n_features = size
    normal, t = rng.normal(size=size), rng.uniform(-1, 1, n_samples)
    match shape:
        case "gaussian":
            return normal / 3
        case "stretched":
            return normal * np.r_[0.5, np.full(n_features - 1, 0.1)]
        case "heavy-tailed":
            return normal / np.sqrt(rng.chisquare(3, (n_samples, 1)) / 3) / 4
        case "skewed":
            return rng.exponential(1 / 3, size)
        case "disc":
            return (
                normal
                / np.linalg.norm(normal, axis=1, keepdims=True)
                * rng.random((n_samples, 1)) ** (1 / n_features)
            )
        case "box":
            return rng.uniform(-1, 1, size)
        case "simplex":
            # The right singular vectors of the centring matrix span the plane of a regular simplex.
            projected_points = np.linalg.svd(np.eye(n_features + 1) - 1 / (n_features + 1))[2][:n_features]
            return 1.5 * rng.dirichlet(np.ones(n_features + 1), n_samples) @ projected_points.T
        case "arc":
            return 0.7 * np.column_stack([np.cos(t * np.pi / 2), np.sin(t * np.pi / 2)])
        case "v":
            return np.column_stack([t / 2, np.abs(t) * np.sqrt(0.75)])
        case _:
            angles = 1.5 * np.pi * t
            return 0.5 * np.column_stack([np.sin(angles), np.sign(t) * (np.cos(angles) - 1)])
