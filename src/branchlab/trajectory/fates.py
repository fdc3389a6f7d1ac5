"""Fate probabilities: the chance that a walk through the graph, drifting forwards in time, ends in each lineage."""

import numpy as np

from branchlab.trajectory.graph import solve_laplacian
from branchlab.trajectory.ordering import Ordering

# A point is committed once it has this fraction of the advantage that its tip has over the other tips.
_MIN_COMMITMENT = 0.05
_DRIFT = 5  # A step across the whole range of pseudotime would be exp(_DRIFT) times as likely as a level one.


def compute_fates(ordering: Ordering, tips: list[np.ndarray]) -> np.ndarray:
    """Return points by lineages, for lineages that end at the disjoint sets of points ``tips``."""
    graph, times = ordering.graph, ordering.times
    if len(tips) == 1:
        return np.ones((len(times), 1))
    fates = _find_committed(ordering, tips).astype(float)
    is_free = ~fates.any(axis=1)
    # Scaling both ends of each edge gives the walk its drift, and keeps the system symmetric.
    factors = np.exp(_DRIFT * times / (times.max() or 1))
    graph = graph.scale_weights(factors[graph.sources] * factors[graph.weights.indices])
    free_weights = graph.weights[is_free][:, is_free]
    for lineage, source in enumerate((graph.weights @ fates)[is_free].T):
        fates[is_free, lineage] = solve_laplacian(free_weights, graph.degrees[is_free], source)
    fates = np.maximum(fates, 1e-30)  # A component without a tip is shared equally.
    fates /= fates.sum(axis=1, keepdims=True)
    # From the start, the walk favours the lineage that forks first, which says nothing of fate. So the share of
    # each point's odds that it has in common with the start is divided equally.
    undecided = (fates / fates[ordering.starts].mean(axis=0)).min(axis=1, keepdims=True)
    return (1 - undecided) * fates + undecided / len(tips)


def _find_committed(ordering: Ordering, tips: list[np.ndarray]) -> np.ndarray:
    """Mark the points that are nearer to one tip than to each other, by more than the start rows are.

    That advantage is constant along a shared trunk and grows after the fork, whatever the lengths of the arms.
    """
    graph = ordering.graph
    proximities = np.column_stack([graph.compute_log_resolvent(rows) for rows in tips])
    at_start = graph.smooth_values(proximities)[ordering.starts].mean(axis=0)
    is_committed = np.zeros(proximities.shape, bool)
    for lineage, rows in enumerate(tips):
        rivals = np.delete(proximities + np.maximum(at_start[lineage] - at_start, 0), lineage, axis=1)
        advantages = proximities[:, lineage] - rivals.max(axis=1)
        at_tip = max(graph.smooth_values(advantages)[rows].mean(), 0)
        is_committed[:, lineage] = advantages > _MIN_COMMITMENT * at_tip
    for lineage, rows in enumerate(tips):
        is_committed[rows] = np.arange(len(tips)) == lineage
    return is_committed
