"""A fitted model: the clusters, the branches of each, and how they label any row."""

from typing import NamedTuple

import numpy as np

from branchlab._utils.transforms import CHUNK_SIZE
from branchlab.finder.clusters.links import Link
from branchlab.finder.clusters.merging import Split
from branchlab.finder.landmarks import Landmarks, group_rows
from branchlab.finder.sampling import OUTLIER_RADIUS_RATIO
from branchlab.finder.skeleton.branching import Branching

# Sparse points within this fraction of a branch's length past its tip belong to it.
_MAX_TIP_OVERSHOOT = 1 / 3


class Labelling(NamedTuple):
    """What the model says of each row. ``weights`` has its membership of each branch of its own cluster."""

    labels: np.ndarray
    clusters: np.ndarray
    branches: np.ndarray
    positions: np.ndarray
    probabilities: np.ndarray
    weights: np.ndarray


class FinderModel(NamedTuple):
    """All that labelling needs, the links between the clusters, and the splits that were tested."""

    landmarks: Landmarks
    clusters: list[Branching]
    links: list[Link]
    splits: list[Split]

    @property
    def first_labels(self) -> np.ndarray:
        """Each cluster's first label, followed by the number of groups."""
        return np.cumsum([0, *(len(cluster.lines) or 1 for cluster in self.clusters)])

    @property
    def group_clusters(self) -> np.ndarray:
        """The cluster of each label."""
        return np.repeat(np.arange(len(self.clusters)), np.diff(self.first_labels))

    def label_points(
        self,
        points: np.ndarray,
        clusters: np.ndarray | None = None,
        sparsity: np.ndarray | None = None,
        has_noise: bool = True,
    ) -> Labelling:
        """Assign each point to its nearest branch. With ``has_noise``, noise is far from it and sparse.

        In a cluster with background, either condition suffices.
        """
        if clusters is None or sparsity is None:
            clusters, sparsity = self.landmarks.classify_points(points)
        count, first_labels, clusters = len(points), self.first_labels, clusters.copy()
        branches, positions, probabilities = np.full(count, -1), np.full(count, np.nan), np.zeros(count)
        weights = np.zeros((count, np.diff(first_labels).max()), np.float32)
        for index, members in enumerate(group_rows(clusters, len(self.clusters))):
            cluster, radii = self.clusters[index], self.landmarks.core_radii[self.landmarks.clusters == index]
            if not cluster.lines:
                # The probability falls with the density from where the densest quarter would call a row an outlier.
                tail_radius = OUTLIER_RADIUS_RATIO * np.quantile(radii, 0.25) or np.inf
                weights[members, 0] = 1
                probabilities[members] = np.maximum(sparsity[members] / tail_radius, 1) ** -points.shape[1]
                continue
            for rows in np.split(members, range(CHUNK_SIZE, len(members), CHUNK_SIZE)):
                squared_distances, all_positions = cluster.locate_points(points[rows])
                nearest, min_squared = squared_distances.argmin(axis=0), squared_distances.min(axis=0)
                branches[rows], positions[rows] = nearest, all_positions[nearest, np.arange(len(rows))]
                likelihoods = np.exp((min_squared - squared_distances) / np.float64(2 * cluster.width**2))
                weights[rows, : len(likelihoods)] = (likelihoods / likelihoods.sum(axis=0)).T
                probabilities[rows] = weights[rows, nearest]
                reach = _MAX_TIP_OVERSHOOT * cluster.lengths[nearest] * (positions[rows] == 1)
                is_far = min_squared > np.maximum(cluster.outlier_radius, reach) ** 2
                is_sparse = sparsity[rows] > OUTLIER_RADIUS_RATIO * np.median(radii)
                noise = rows[
                    (is_far | is_sparse if cluster.has_background else is_far & is_sparse) & has_noise
                ]
                clusters[noise] = branches[noise] = -1
                positions[noise], probabilities[noise], weights[noise] = np.nan, 0, 0
        labels = np.where(clusters < 0, -1, first_labels[clusters] + np.maximum(branches, 0))
        return Labelling(labels, clusters, branches, positions, probabilities, weights)
