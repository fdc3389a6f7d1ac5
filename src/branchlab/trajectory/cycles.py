"""Rings in a set of points, and each point's phase on a cycle."""

from itertools import combinations

import numpy as np
from scipy.sparse import diags_array
from scipy.sparse.linalg import eigsh

from branchlab.trajectory.graph import Graph
from branchlab.trajectory.ordering import Ordering

_AXIS_COUNT = 3  # A cycle is sought in the planes of this many leading axes. A saddle shape needs the third.
_MIN_ROUNDNESS = 0.97  # The mean radius over the RMS radius. A ring has 1, a disc 0.94 and a Gaussian 0.89.
_MAX_RING_GAP = np.pi / 8  # An arc with a wider gap is a bent path.


def has_loop(ordering: Ordering) -> bool:
    """Return True if the points form a closed ring in a plane of their principal components, and time runs around it.

    On a path with a cell cycle they form a ring too, but every angle has both early and late points.
    """
    ring = _select_ring(_list_principal_planes(ordering.denoised))
    if np.abs(ring).mean() < _MIN_ROUNDNESS:
        return False
    angles = np.sort(np.angle(ring))
    is_closed = np.diff(angles, append=angles[0] + 2 * np.pi).max() < _MAX_RING_GAP
    is_early = ordering.times < np.median(ordering.times)
    has_early_side = abs(ring[is_early].sum()) > np.abs(ring[is_early]).sum() / 3  # A half ring has 2 / pi.
    return bool(is_closed and has_early_side)


def compute_phases(points: np.ndarray, graph: Graph, starts: np.ndarray) -> np.ndarray:
    """Return the angles in the roundest plane of principal or diffusion components, as unit complex numbers.

    The angle is 0 at ``starts``.
    """
    scaling = diags_array(graph.degrees**-0.5)
    start_vector = np.cos(np.arange(len(points)))  # ARPACK's own is random.
    eigenvectors = eigsh(scaling @ graph.weights @ scaling, 3, which="LA", v0=start_vector, tol=1e-4)[1]
    diffusion_plane = scaling @ eigenvectors[:, :2]  # The last eigenvector is constant.
    ring = _select_ring([*_list_principal_planes(graph.smooth_values(points)), diffusion_plane])
    phases = np.exp(1j * np.angle(ring))
    phases *= np.exp(-1j * np.angle(phases[starts].mean()))
    # The data give no direction. This one does not depend on the arbitrary signs of the axes.
    return phases if phases.imag.mean() >= 0 else phases.conj()


def compute_phase_errors(phases: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Return the absolute angles between two sets of phases, at their best rotation and direction."""
    differences = max(phases * other.conj(), phases * other, key=lambda values: abs(values.mean()))
    return np.abs(np.angle(differences * differences.mean().conj()))


def _list_principal_planes(points: np.ndarray) -> list[np.ndarray]:
    components = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)[0][:, :_AXIS_COUNT]
    return [components[:, list(pair)] for pair in combinations(range(components.shape[1]), 2)]


def _select_ring(planes: list[np.ndarray]) -> np.ndarray:
    """Return as complex numbers the plane with the largest mean radius, after scaling each to an RMS radius of 1."""
    rings = [
        (plane - plane.mean(axis=0)) / (np.sqrt(2) * plane.std(axis=0) + 1e-30) @ [1, 1j] for plane in planes
    ]
    return max(rings, key=lambda ring: np.abs(ring).mean(), default=np.zeros(1, complex))
