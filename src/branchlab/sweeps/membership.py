"""Soft membership of each point in the branches of its FLASC cluster."""

from typing import Any

import numpy as np
from flasc import FLASC
from flasc.prediction import branch_centrality_vectors
from numpy.typing import ArrayLike
from scipy.special import softmax

from branchlab._utils.validation import check_points
from branchlab.errors import ParameterError
from branchlab.hierarchy.cache import HierarchyCache
from branchlab.hierarchy.cuts import extract_partitions
from branchlab.sweeps.options import (
    SharedSetting,
    get_search_job_count,
    normalize_parameters,
    parse_shared_setting,
)
from branchlab.sweeps.plan import SweepPlan

# A cluster's rows, and their centrality in each of its branches, or None if it is not branched.
ClusterCentralities = tuple[np.ndarray, np.ndarray | None]


def branch_membership(estimator: FLASC, X: ArrayLike, *, temperature: float = 1.0) -> np.ndarray:
    """Compute each point's membership in every branch of its FLASC cluster.

    Within a cluster, the memberships are the softmax of ``1 / (1 + hops to the branch's root) /
    temperature``, as in ``flasc.prediction.branch_membership_from_centrality``.

    Parameters
    ----------
    estimator : flasc.FLASC
        The estimator with its parameters. It is not modified.
    X : array_like of shape (n_samples, n_features)
        The points.
    temperature : float, default 1.0
        The softmax temperature. A lower value concentrates the memberships.

    Returns
    -------
    numpy.ndarray of shape (n_samples, n_groups)
        The columns are the groups of ``sweep(..., assign_centers=True)``. An unbranched cluster is one
        group, in which its points have membership 1. The row of a noise point is zero.

    Examples
    --------
    >>> import branchlab as bl
    >>> from flasc import FLASC
    >>> X, _ = bl.make_star(18, 0.1, random_state=0)
    >>> model = FLASC(min_samples=5, min_cluster_size=25, min_branch_size=12, allow_single_cluster=True)
    >>> memberships = bl.branch_membership(model, X)
    >>> memberships.shape, float(memberships[0].sum().round(6))
    ((300, 3), 1.0)
    """
    if not isinstance(estimator, FLASC):
        raise ParameterError(f"The estimator must be a flasc.FLASC, got {estimator!r}.")
    if not (isinstance(temperature, int | float | np.number) and temperature > 0):
        raise ParameterError(f"temperature must be a number above 0, got {temperature!r}.")
    return compute_memberships(estimator, HierarchyCache(check_points(X)), temperature)


def compute_memberships(
    estimator: FLASC, hierarchies: HierarchyCache, temperature: float = 1.0
) -> np.ndarray:
    """Compute ``branch_membership`` from a cache that may already hold the hierarchies."""
    params = normalize_parameters(estimator.get_params())
    if setting := parse_shared_setting(estimator, params):
        clusters = _compute_centralities(setting, hierarchies, params)
    else:
        model = SweepPlan(estimator, {}).create_model({}).fit(hierarchies.X)
        clusters = list(zip(model.cluster_points_, branch_centrality_vectors(model), strict=True))
    group_counts = [1 if centrality is None else centrality.shape[1] for _, centrality in clusters]
    memberships = np.zeros((len(hierarchies.X), sum(group_counts)))
    for (rows, centrality), group_count, end in zip(
        clusters, group_counts, np.cumsum(group_counts), strict=True
    ):
        memberships[rows, end - group_count : end] = (
            1 if centrality is None else softmax(centrality / temperature, axis=1)
        )
    return memberships


def _compute_centralities(
    setting: SharedSetting, hierarchies: HierarchyCache, params: dict[str, Any]
) -> list[ClusterCentralities]:
    assert setting.graph is not None
    assert setting.branch_cut is not None
    density = setting.density._replace(n_jobs=get_search_job_count(params, hierarchies.X.shape))
    clusters: list[ClusterCentralities] = []
    for cluster in hierarchies.get_branches(density, setting.cluster_cut, setting.graph):
        labels, strengths, (count,) = extract_partitions(cluster.tree, [setting.branch_cut])
        is_branched = count >= setting.min_branches
        clusters.append(
            (cluster.rows, cluster.compute_centralities(labels, strengths) if is_branched else None)
        )
    return clusters
