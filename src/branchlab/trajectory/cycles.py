"""Loops in an ordering, and each point's phase on a cycle."""

from itertools import combinations

import numpy as np
from scipy.sparse import diags_array
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import eigsh
from scipy.spatial.distance import cdist

from branchlab.trajectory.graph import Graph
from branchlab.trajectory.ordering import Ordering
from branchlab.trajectory.tips import MAX_BATCH_OFFSET

_LEVEL_COUNT = (
    5  # Intervals of pseudotime with equal counts. A loop shows if its two sides are apart throughout one.
)
_MIN_LOOP_SHARE = 0.15  # Of an interval's points for a part, and of a part's boundary for one to another.
_AXIS_COUNT = 3  # A cycle is sought in the planes of this many leading axes. A saddle shape needs the third.


def has_loop(ordering: Ordering) -> bool:
    """Return True if the points separate and meet again, which is a cycle in the Reeb graph of their times.

    The nodes of that graph are the connected parts of each interval of time. Parts that lie side by side
    are one node. Slight parts, and slight boundaries between them, are ignored.
    """
    times, sharp_edges = ordering.times, ordering.denoised_weights.tocoo()
    levels = np.searchsorted(np.sort(times), times) * _LEVEL_COUNT // len(times)
    sharp_edges.data = sharp_edges.data * (levels[sharp_edges.row] == levels[sharp_edges.col])
    parts = connected_components(sharp_edges > 0, directed=False)[1]
    members = (
        parts == np.flatnonzero(np.bincount(parts) > _MIN_LOOP_SHARE * len(times) / _LEVEL_COUNT)[:, None]
    )
    centers, part_levels = (
        members @ ordering.denoised / members.sum(axis=1)[:, None],
        levels[members.argmax(axis=1)],
    )
    is_batch = (cdist(centers, centers) <= MAX_BATCH_OFFSET * times.max()) & (
        part_levels[:, None] == part_levels
    )
    count, nodes = connected_components(is_batch)
    members = np.eye(count)[:, nodes] @ members
    cuts = members @ (ordering.graph.weights @ members.T)
    np.fill_diagonal(cuts, 0)
    totals = cuts.sum(axis=1)
    adjacency = 1 * (cuts > _MIN_LOOP_SHARE * np.minimum.outer(totals, totals))
    cycle_count = adjacency.sum() // 2 - len(adjacency) + connected_components(adjacency)[0]
    return bool(
        cycle_count > np.trace(adjacency @ adjacency @ adjacency) // 6
    )  # A triangle encloses no hole.


def compute_phases(points: np.ndarray, graph: Graph, starts: np.ndarray) -> np.ndarray:
    """Return unit complex numbers, with the angle 0 at ``starts``.

    They are the angles in the plane, of principal or of diffusion components, that is most like a ring: with
    both axes standardised, a ring has the largest possible mean radius.
    """
    denoised = graph.smooth_values(points)
    scaling = diags_array(graph.degrees**-0.5)
    start_vector = np.cos(np.arange(len(points)))  # ARPACK's own is random.
    diffusion = (
        scaling
        @ eigsh(scaling @ graph.weights @ scaling, _AXIS_COUNT, which="LA", v0=start_vector, tol=1e-4)[1]
    )
    principal = np.linalg.svd(denoised - denoised.mean(axis=0), full_matrices=False)[0][:, :_AXIS_COUNT]
    planes = [principal[:, list(pair)] for pair in combinations(range(principal.shape[1]), 2)]
    planes.append(diffusion[:, :2])  # The last eigenvector is constant.
    rings = [(plane - plane.mean(axis=0)) / plane.std(axis=0) @ [1, 1j] for plane in planes]
    phases = np.exp(1j * np.angle(max(rings, key=lambda ring: np.abs(ring).mean())))
    phases *= np.exp(-1j * np.angle(phases[starts].mean()))
    # The data give no direction. This one does not depend on the arbitrary signs of the axes.
    return phases if phases.imag.mean() >= 0 else phases.conj()


def compute_phase_errors(phases: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Return the absolute angles between two sets of phases, at their best rotation and direction."""
    differences = max(phases * other.conj(), phases * other, key=lambda values: abs(values.mean()))
    return np.abs(np.angle(differences * differences.mean().conj()))
