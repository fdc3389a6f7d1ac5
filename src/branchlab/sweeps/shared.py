"""The shared path: run all settings that cut the same hierarchy together."""

from collections.abc import Sequence

import numpy as np

from branchlab._utils.numba import compile_kernel
from branchlab.hierarchy.cache import HierarchyCache
from branchlab.hierarchy.cuts import extract_partitions
from branchlab.hierarchy.density import DensityOptions
from branchlab.sweeps.options import SharedSetting


class CutBatch:
    """Settings with the same ``get_key``, as an array of cuts."""

    def __init__(self, settings: Sequence[SharedSetting], assign_centers: bool) -> None:
        self.first_setting = settings[0]
        self.cuts = np.array([setting.branch_cut or setting.cluster_cut for setting in settings], np.int64)
        self.assign_centers = assign_centers

    @staticmethod
    def get_key(setting: SharedSetting) -> tuple:
        """Identify the hierarchy that ``setting`` cuts. Sorting the keys makes those with shared work adjacent."""
        if setting.graph is None:
            return (setting.density,)
        return (setting.density, setting.graph, setting.cluster_cut, setting.min_branches)

    def run(self, hierarchies: HierarchyCache, search_job_count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the labels and probabilities, with one row per setting."""
        density = self.first_setting.density._replace(n_jobs=search_job_count)
        if self.first_setting.graph is None:
            return extract_partitions(hierarchies.get_density(density).tree, self.cuts)[:2]
        return self._cut_branches(hierarchies, density, self.first_setting.graph)

    def _cut_branches(
        self, hierarchies: HierarchyCache, density: DensityOptions, graph: str
    ) -> tuple[np.ndarray, np.ndarray]:
        _, cluster_probabilities = hierarchies.get_clusters(density, self.first_setting.cluster_cut)
        probabilities = np.repeat(cluster_probabilities[None], len(self.cuts), axis=0)
        labels = np.full(probabilities.shape, -1)
        n_groups = np.zeros(len(self.cuts), np.int64)
        for cluster in hierarchies.get_branches(density, self.first_setting.cluster_cut, graph):
            branches, strengths, counts = extract_partitions(cluster.tree, self.cuts)
            is_branched = counts >= self.first_setting.min_branches
            if self.assign_centers and is_branched.any():
                branches[is_branched] = cluster.assign_centers(branches[is_branched], strengths[is_branched])
            _append_cluster_groups(
                labels, probabilities, n_groups, cluster.rows, is_branched, branches, strengths
            )
        return labels, probabilities


@compile_kernel
def _append_cluster_groups(
    labels: np.ndarray,
    probabilities: np.ndarray,
    n_groups: np.ndarray,
    rows: np.ndarray,
    is_branched: np.ndarray,
    branches: np.ndarray,
    strengths: np.ndarray,
) -> None:
    """Assign the next free labels to one cluster: the whole cluster, or its centre and then its branches."""
    for setting in range(len(labels)):
        min_branch = max_branch = 0
        if is_branched[setting]:
            for branch in branches[setting]:
                min_branch, max_branch = min(min_branch, branch), max(max_branch, branch)
        for point in range(len(rows)):
            row = rows[point]
            labels[setting, row] = n_groups[setting]
            if is_branched[setting]:
                labels[setting, row] += branches[setting, point] - min_branch
                probabilities[setting, row] = (probabilities[setting, row] + strengths[setting, point]) / 2
        n_groups[setting] += max_branch - min_branch + 1
