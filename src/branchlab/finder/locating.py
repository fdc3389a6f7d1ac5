"""Place rows on a rooted tree: their segment, pseudotime with its interval, and fate probabilities."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from branchlab._utils.threads import map_in_threads
from branchlab._utils.transforms import LinearTransform
from branchlab.finder.rooting import RootedTree
from branchlab.finder.skeleton.fitting import project_points

_INTERVAL_LEVEL = 0.95
# The normal quantile of that level, for the difference of two positions: the row's and the root's.
_INTERVAL_WIDTHS = 1.96 * 2**0.5


class RowLocations(NamedTuple):
    """The attributes of a ``Trajectory`` that have an entry for each row."""

    pseudotime: np.ndarray
    pseudotime_interval: np.ndarray
    fate_probabilities: pd.DataFrame
    segment_labels: np.ndarray


class Locator(NamedTuple):
    """A rooted tree with its resamples, in the coordinates of ``transform``.

    It holds the rows of ``groups``, and noise within ``outlier_radius``. ``root`` is in the finder's
    coordinates, and ``scale`` converts distances to the table's units.
    """

    transform: LinearTransform
    tree: RootedTree
    resampled_trees: list[RootedTree]
    root: np.ndarray
    groups: np.ndarray
    width: float
    outlier_radius: float
    scale: float

    def locate_points(self, points: np.ndarray, labels: np.ndarray) -> RowLocations:
        """Locate ``points``, which are in the finder's coordinates and have the groups ``labels``."""
        columns, is_root = self.transform.transform_to_columns(points), (points == self.root).all(axis=1)
        projection = project_points(columns, self.tree.skeleton)
        is_near = projection.squared_distances < self.outlier_radius**2
        is_member = np.isin(labels, self.groups) | ((labels < 0) & is_near) | is_root
        times, fates = self.tree.compute_posteriors(columns, self.width)
        times[is_root], times[~is_member], fates[~is_member] = 0, np.nan, np.nan
        margins = self._compute_margins(columns, self.tree.compute_times(projection))
        return RowLocations(
            self.scale * times,
            self.scale * np.maximum(times[:, None] + np.outer(margins, [-1, 1]), 0),
            pd.DataFrame(fates).rename_axis(columns="lineage"),
            np.where(is_member, projection.paths, -1),
        )

    def _compute_margins(self, columns: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Combine the noise with a quantile of how far the resamples move each point's nearest position."""
        if not self.resampled_trees:
            return np.full(len(times), np.nan)

        def compute_deviations(tree: RootedTree) -> np.ndarray:
            return np.abs(tree.compute_times(project_points(columns, tree.skeleton)) - times).astype(
                np.float32
            )

        deviations = np.column_stack(list(map_in_threads(compute_deviations, self.resampled_trees)))
        deviations.sort(axis=1)
        deviation = deviations[:, int(np.ceil(_INTERVAL_LEVEL * deviations.shape[1])) - 1]
        return np.hypot(deviation, _INTERVAL_WIDTHS * self.width)
