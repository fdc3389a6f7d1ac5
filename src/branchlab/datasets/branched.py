"""Generate branched data with more arms, forks, dimensions and clusters than the published star.

Each generator samples its arms first. One ``random_state`` therefore gives the same arms for any noise and
any number of points, and ``noise_ratio=0`` traces them.
"""

import numpy as np
from scipy.spatial.distance import cdist

from branchlab._utils.validation import check_integer, check_real
from branchlab.datasets.noise import Seed, add_noise_and_shuffle, compute_noise_std, sample_orthonormal_basis

_VERTEX_POSITIONS = np.linspace(
    0, 1, 65
)  # the vertices of an arm, which is a polyline of at most unit length


def make_branches(
    branch_length: float = 18,
    noise_ratio: float = 0.2,
    *,
    n_arms: int = 4,
    points_per_arm: int = 100,
    inequality: float = 0.0,
    curvature: float = 0.0,
    n_features: int = 2,
    background: float = 0.0,
    layout: Seed = None,
    random_state: Seed = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Generate arms that meet at one junction, with points distributed uniformly along them.

    Parameters
    ----------
    branch_length : float, default 18
        The length of the longest arm.
    noise_ratio : float, default 0.2
        The noise level, as in ``make_star``.
    n_arms : int, default 4
        The number of arms: about evenly spaced in the plane, and well separated in more dimensions.
    points_per_arm : int, default 100
        The number of points on the longest arm.
    inequality : float, default 0.0
        Below 1. Lengths and point counts decrease linearly to ``1 - inequality`` times the first arm's.
    curvature : float, default 0.0
        The angle in radians through which each arm turns.
    n_features : int, default 2
        The number of columns, at least 2.
    background : float, default 0.0
        The fraction of rows sampled uniformly from a box around the others. Their label is -1.
    layout : int or numpy.random.Generator, optional
        A separate seed for the arms, so that several samples can share one shape.
    random_state : int or numpy.random.Generator, optional
        The seed of the points, of the row order and, without ``layout``, of the arms.

    Returns
    -------
    X : numpy.ndarray of shape (n_samples, n_features)
        The points, shuffled.
    y : numpy.ndarray of shape (n_samples,)
        The arm of each point.

    Examples
    --------
    >>> import numpy as np
    >>> import branchlab as bl
    >>> X, y = bl.make_branches(n_arms=3, inequality=0.5, curvature=1, n_features=8, random_state=0)
    >>> X.shape, np.bincount(y).tolist()
    ((225, 8), [100, 75, 50])
    """
    noise_std, (rng, layout_rng) = (
        compute_noise_std(branch_length, noise_ratio),
        _create_rngs(random_state, layout),
    )
    check_integer(points_per_arm, "points_per_arm", 2)
    relative_lengths = np.linspace(
        1, 1 - check_real(inequality, "inequality", 1), check_integer(n_arms, "n_arms", 1)
    )
    arms = (
        _sample_star_arms(n_arms, check_real(curvature, "curvature"), n_features, layout_rng)
        * relative_lengths[:, None, None]
    )
    points, y = _sample_along_arms(
        arms, np.maximum(1, np.rint(points_per_arm * relative_lengths).astype(int)), rng
    )
    return add_noise_and_shuffle(branch_length * points, y, noise_std, background, rng)


def make_tree(
    branch_length: float = 18,
    noise_ratio: float = 0.2,
    *,
    n_forks: int = 3,
    points_per_arm: int = 100,
    n_features: int = 2,
    background: float = 0.0,
    layout: Seed = None,
    random_state: Seed = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Generate a tree of ``2 * n_forks + 1`` straight arms, which touch only at its forks.

    Parameters
    ----------
    branch_length : float, default 18
        The maximum length of an arm. The minimum is 0.7 times this.
    noise_ratio : float, default 0.2
        The noise level, as in ``make_star``.
    n_forks : int, default 3
        The number of bifurcations.
    points_per_arm : int, default 100
        The number of points on each arm.
    n_features : int, default 2
        The number of columns, at least 2.
    background : float, default 0.0
        The fraction of rows sampled uniformly from a box around the others. Their label is -1.
    layout : int or numpy.random.Generator, optional
        A separate seed for the arms, so that several samples can share one shape.
    random_state : int or numpy.random.Generator, optional
        The seed of the points, of the row order and, without ``layout``, of the arms.

    Returns
    -------
    X : numpy.ndarray of shape (n_samples, n_features)
        The points, shuffled.
    y : numpy.ndarray of shape (n_samples,)
        The arm of each point.

    Examples
    --------
    >>> import numpy as np
    >>> import branchlab as bl
    >>> X, y = bl.make_tree(n_forks=2, n_features=10, random_state=0)
    >>> X.shape, int(y.max()) + 1
    ((500, 10), 5)
    """
    noise_std, (rng, layout_rng) = (
        compute_noise_std(branch_length, noise_ratio),
        _create_rngs(random_state, layout),
    )
    check_integer(points_per_arm, "points_per_arm", 2)
    arms = [_trace_arc(sample_orthonormal_basis(2, n_features, layout_rng), 0)]
    tips = [0]
    for _ in range(check_integer(n_forks, "n_forks", 0)):
        candidates = [(tip, _sample_fork(arms[tip], layout_rng)) for tip in layout_rng.choice(tips, 30)]
        clearances = [
            min(_compute_clearance(pair, arms[:tip] + arms[tip + 1 :]), 0.6) for tip, pair in candidates
        ]
        tip, pair = candidates[np.argmax(clearances)]
        tips = [*(other for other in tips if other != tip), len(arms), len(arms) + 1]
        arms += pair
    points, y = _sample_along_arms(np.array(arms), np.full(len(arms), points_per_arm), rng)
    return add_noise_and_shuffle(branch_length * points, y, noise_std, background, rng)


def make_clusters(
    branch_length: float = 18,
    noise_ratio: float = 0.2,
    *,
    n_branched: int = 2,
    n_unbranched: int = 2,
    points_per_arm: int = 100,
    n_features: int = 2,
    background: float = 0.0,
    layout: Seed = None,
    random_state: Seed = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Generate separate clusters, some of them branched.

    Parameters
    ----------
    branch_length : float, default 18
        The length of an arm.
    noise_ratio : float, default 0.2
        The noise level, as in ``make_star``.
    n_branched : int, default 2
        The number of stars, which alternate between three and four arms.
    n_unbranched : int, default 2
        The number of other clusters, which alternate between Gaussian blobs and arcs.
    points_per_arm : int, default 100
        The number of points on each arm. An unbranched cluster has twice as many.
    n_features : int, default 2
        The number of columns, at least 2.
    background : float, default 0.0
        The fraction of rows sampled uniformly from a box around the others. Their label is -1.
    layout : int or numpy.random.Generator, optional
        A separate seed for the arms, so that several samples can share one shape.
    random_state : int or numpy.random.Generator, optional
        The seed of the points, of the row order and, without ``layout``, of the arms.

    Returns
    -------
    X : numpy.ndarray of shape (n_samples, n_features)
        The points, shuffled.
    y : numpy.ndarray of shape (n_samples,)
        The arm or unbranched cluster of each point.

    Examples
    --------
    >>> import numpy as np
    >>> import branchlab as bl
    >>> X, y = bl.make_clusters(n_branched=1, n_unbranched=2, random_state=0)
    >>> np.bincount(y).tolist()
    [100, 100, 100, 200, 200]
    """
    noise_std, (rng, layout_rng) = (
        compute_noise_std(branch_length, noise_ratio),
        _create_rngs(random_state, layout),
    )
    check_integer(points_per_arm, "points_per_arm", 2)
    check_integer(n_branched, "n_branched", 0)
    cluster_count = n_branched + check_integer(n_unbranched, "n_unbranched", 0 if n_branched else 1)
    centers = 3.2 * np.column_stack(np.divmod(np.arange(cluster_count), np.ceil(np.sqrt(cluster_count))))
    arms, sizes, widths = [], [], []
    for cluster_index, center in enumerate(centers @ sample_orthonormal_basis(2, n_features, layout_rng)):
        if cluster_index < n_branched:
            new_arms, size, width = (
                _sample_star_arms(3 + cluster_index % 2, 0, n_features, layout_rng),
                1,
                0.0,
            )
        elif (cluster_index - n_branched) % 2:
            arc = 2 * _trace_arc(sample_orthonormal_basis(2, n_features, layout_rng), 2)
            new_arms, size, width = (arc - arc.mean(axis=0))[None], 2, 0.0
        else:
            new_arms, size, width = np.zeros((1, len(_VERTEX_POSITIONS), n_features)), 2, 0.2
        arms += list(new_arms + center)
        sizes += [size * points_per_arm] * len(new_arms)
        widths += [width] * len(new_arms)
    points, y = _sample_along_arms(np.array(arms), np.array(sizes), rng)
    points += np.array(widths)[y, None] * rng.normal(size=points.shape)
    return add_noise_and_shuffle(branch_length * points, y, noise_std, background, rng)


def _create_rngs(random_state: Seed, layout: Seed) -> tuple[np.random.Generator, np.random.Generator]:
    """Return the random generator of the points, and that of the arms."""
    rng = np.random.default_rng(random_state)
    return rng, rng if layout is None else np.random.default_rng(layout)


def _sample_star_arms(n_arms: int, curvature: float, n_features: int, rng: np.random.Generator) -> np.ndarray:
    if check_integer(n_features, "n_features", 2) == 2:
        angles = 2 * np.pi * (rng.random() + (np.arange(n_arms) + rng.uniform(-0.1, 0.1, n_arms)) / n_arms)
        bases = np.array([[np.cos(angles), np.sin(angles)], [-np.sin(angles), np.cos(angles)]])
        return np.array([_trace_arc(basis, curvature) for basis in bases.transpose(2, 0, 1)])
    arms = [_trace_arc(sample_orthonormal_basis(2, n_features, rng), curvature)]
    while len(arms) < n_arms:
        candidates = [_trace_arc(sample_orthonormal_basis(2, n_features, rng), curvature) for _ in range(30)]
        arms.append(candidates[np.argmax([min(_compute_clearance([arm], arms), 0.45) for arm in candidates])])
    return np.array(arms)


def _trace_arc(basis: np.ndarray, turn: float) -> np.ndarray:
    """Trace a unit-length arc that starts along ``basis[0]`` and turns by ``turn`` radians towards ``basis[1]``."""
    angles = turn * _VERTEX_POSITIONS[:-1]
    steps = np.column_stack([np.cos(angles), np.sin(angles)]) / len(angles)
    return np.vstack([[0, 0], steps.cumsum(axis=0)]) @ basis


def _sample_fork(stem: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Sample two arms that continue ``stem``, turning by 35 to 65 degrees to opposite sides."""
    direction = (stem[-1] - stem[0]) / np.linalg.norm(stem[-1] - stem[0])
    normal = rng.normal(size=len(direction))
    normal -= (normal @ direction) * direction
    normal /= np.linalg.norm(normal)
    turns = np.radians(rng.uniform(35, 65, 2)) * [1, -1]
    return [
        stem[-1]
        + np.outer(_VERTEX_POSITIONS * rng.uniform(0.7, 1), np.cos(turn) * direction + np.sin(turn) * normal)
        for turn in turns
    ]


def _compute_clearance(new_arms: list[np.ndarray], existing_arms: list[np.ndarray]) -> float:
    """Return the minimum distance from the outer halves of ``new_arms`` to ``existing_arms``."""
    if not existing_arms:
        return np.inf
    return cdist(np.vstack([arm[len(arm) // 2 :] for arm in new_arms]), np.vstack(existing_arms)).min()


def _sample_along_arms(
    arms: np.ndarray, sizes: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Sample ``sizes`` points uniformly along each arm."""
    y = np.repeat(np.arange(len(arms)), sizes)
    fraction, vertex = np.modf(rng.random(len(y)) * (len(_VERTEX_POSITIONS) - 1))
    start, end = arms[y, vertex.astype(int)], arms[y, vertex.astype(int) + 1]
    return start + fraction[:, None] * (end - start), y
