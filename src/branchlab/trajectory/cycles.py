"""Loops in an ordering, and each point's phase on a cycle."""

from itertools import combinations

import numpy as np
from scipy.sparse import csr_array, diags_array, triu
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import eigsh

from branchlab.trajectory.graph import Graph
from branchlab.trajectory.ordering import Ordering

_LEVEL_COUNT = 5  # Equal intervals of pseudotime. A loop shows if its two sides are apart throughout one.
_AXIS_COUNT = 3  # A cycle is sought in the planes of this many leading axes. A saddle shape needs the third.


def has_loop(ordering: Ordering) -> bool:
    """Return True if the points separate and meet again, which is a cycle in the Reeb graph of their times.

    The nodes of that graph are the connected parts of each interval of time. Two are adjacent if at least a
    neighbourhood's number of edges joins them.
    """
    edges, times = ordering.graph.weights.tocoo(), ordering.times
    levels = np.searchsorted(np.sort(times), times) * _LEVEL_COUNT // len(times)
    is_level = levels[edges.row] == levels[edges.col]
    matrix = csr_array((edges.data[is_level], (edges.row[is_level], edges.col[is_level])), edges.shape)
    count, parts = connected_components(matrix, directed=False)
    min_size = ordering.graph.neighbor_count
    is_large = np.bincount(parts) >= max(min_size, len(times) / _LEVEL_COUNT / 4)
    counts = csr_array((np.ones(edges.nnz), (parts[edges.row], parts[edges.col])), (count, count))
    reeb_graph = triu(counts[is_large][:, is_large] >= min_size, 1)
    return bool(reeb_graph.nnz > is_large.sum() - connected_components(reeb_graph, directed=False)[0])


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
