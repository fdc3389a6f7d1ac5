"""Fate probabilities: the chance that a walk through the graph, drifting forwards in time, ends in each lineage."""

import numpy as np
from scipy.sparse import csr_array

from branchlab.trajectory.graph import solve_laplacian
from branchlab.trajectory.ordering import Ordering

# A point is committed once it has this fraction of the advantage that its tip has over the other tips.
_MIN_COMMITMENT = 0.1
_DRIFT = 5  # A step across the whole range of pseudotime would be exp(_DRIFT) times as likely as a level one.
SP = 0.003


def compute_fates(ordering: Ordering, tips: list[np.ndarray]) -> np.ndarray:
    """Return points by lineages, for lineages that end at the disjoint sets of points ``tips``."""
    graph, times = ordering.graph, ordering.times
    if len(tips) == 1:
        return np.ones((len(times), 1))
    fates = _find_committed(ordering, tips).astype(float)
    is_free = ~fates.any(axis=1)
    # Scaling both ends of each edge gives the walk its drift, and keeps the system symmetric.
    factors = np.exp(_DRIFT * times / (times.max() or 1))
    weights = graph.weights.data * factors[graph.sources] * factors[graph.weights.indices]
    matrix = csr_array((weights, graph.weights.indices, graph.weights.indptr), graph.weights.shape)[is_free]
    free_weights, degrees = matrix[:, is_free], matrix.sum(axis=1)
    for lineage, source in enumerate((matrix @ fates).T):
        fates[is_free, lineage] = solve_laplacian(free_weights, degrees, source)
    fates = np.maximum(fates, np.finfo(float).tiny)  # A component without a tip is shared equally.
    return fates / fates.sum(axis=1, keepdims=True)


def _find_committed(ordering: Ordering, tips: list[np.ndarray]) -> np.ndarray:
    """Mark the points that are nearer to one tip than to each other, by more than the start rows are.

    That advantage is constant along a shared trunk and grows after the fork, whatever the lengths of the arms.
    """
    graph = ordering.graph
    proximities = np.column_stack([graph.compute_log_resolvent(rows, SP) for rows in tips])
    at_start = graph.smooth_values(proximities)[ordering.starts].mean(axis=0)
    is_committed = np.zeros(proximities.shape, bool)
    for lineage, rows in enumerate(tips):
        rivals = np.delete(proximities + np.maximum(at_start[lineage] - at_start, 0), lineage, axis=1)
        advantages = proximities[:, lineage] - rivals.max(axis=1)
        is_committed[:, lineage] = advantages > _MIN_COMMITMENT * max(
            graph.smooth_values(advantages)[rows].mean(), 0
        )
    for lineage, rows in enumerate(tips):
        is_committed[rows] = np.arange(len(tips)) == lineage
    return is_committed
