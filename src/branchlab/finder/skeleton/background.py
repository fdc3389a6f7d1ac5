"""Detect uniform background, through which a skeleton would wander."""

import numpy as np

from branchlab.finder.graph import NEIGHBOR_COUNT, compute_core_radii
from branchlab.hierarchy.neighbors import Neighbors, find_neighbors

_SPARSE_RADIUS_RATIO = 2.0  # A sparse point's core radius exceeds this multiple of the lower quartile.
# The upper quartile of the sparse points' radii exceeds this multiple in background, but not in a Gaussian tail.
_BACKGROUND_RADIUS_RATIO = 3.6
_MAX_PROBE_DENSITY_RATIO = 1.5  # The density at background points over that at their probes.


def mark_background(points: np.ndarray, neighbors: Neighbors) -> np.ndarray:
    """Mark the sparse points, if they are spread in all directions rather than along branches.

    ``points`` are principal components, and ``neighbors`` is their query against themselves. Each sparse
    point gets a probe at the same Mahalanobis radius in a random direction. The probes of a sparse branch
    fall in empty space, while those of background are about as dense as the points themselves.
    """
    radii = compute_core_radii(neighbors.distances)
    dense_radius = np.quantile(radii, 0.25)
    is_sparse = radii > _SPARSE_RADIUS_RATIO * dense_radius
    if (
        not is_sparse.any()
        or (sparse_radius := np.quantile(radii[is_sparse], 0.75)) < _BACKGROUND_RADIUS_RATIO * dense_radius
    ):
        return np.zeros(len(points), bool)
    scales = points.std(axis=0) + 1e-30
    directions = np.random.default_rng(0).normal(size=(is_sparse.sum(), len(scales)))
    factors = np.linalg.norm(points[is_sparse] / scales, axis=1) / np.linalg.norm(directions, axis=1)
    distances = find_neighbors(factors[:, None] * directions * scales, points, NEIGHBOR_COUNT).distances
    probe_radii = np.sqrt(np.square(distances).mean(axis=1))
    density_ratio = (np.quantile(probe_radii, 0.75) / sparse_radius) ** points.shape[1]
    return is_sparse & (density_ratio < _MAX_PROBE_DENSITY_RATIO)
