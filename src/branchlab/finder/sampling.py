"""Select the rows that count as independent evidence: distinct, in one order, without replicates or outliers."""

import numpy as np

from branchlab.finder.graph import MIN_CLUSTER_SIZE, NEIGHBOR_COUNT, label_components, restrict_neighbors
from branchlab.hierarchy.neighbors import Neighbors, find_neighbors

OUTLIER_RADIUS_RATIO = 3  # An outlier's neighbours are this many times farther than is usual around it.
# Tight clumps are replicates if there are this many times more clumps than rows in one. Otherwise they are clusters.
_MIN_CLUMPS_PER_ROW = 20
_MAX_REPLICATE_COUNT = 24
# Pairs of a jump in the neighbour distances and the fraction of rows that must show it. The mild jump has a
# chance of 1% among independent rows on a line, where a ratio r after neighbour j has the chance r ** -j.
_MILD_JUMPS = np.clip(100 ** (1 / np.arange(1, _MAX_REPLICATE_COUNT)), 2, 4), 0.5
_EXTREME_JUMPS = np.full(_MAX_REPLICATE_COUNT - 1, 50), 0.2
_CLUMP_RADIUS_MARGIN = 1.5


def select_independent_rows(points: np.ndarray) -> tuple[np.ndarray, Neighbors]:
    """Return the indices of the points that are neither replicates nor outliers, and their neighbours."""
    rows, neighbors = select_originals(points)
    is_outlier = np.ones(len(rows), bool)
    # The smaller rank spares a small cluster, and the larger a chance gap.
    for rank in np.minimum([MIN_CLUSTER_SIZE - 1, NEIGHBOR_COUNT], len(rows) - 1):
        radii = neighbors.distances[:, rank]
        nearby = radii[neighbors.indices[:, : rank + 1]]
        # The members of a distant clump share their radius, but their last neighbour lies in the bulk.
        reference = np.minimum(np.median(nearby, axis=1), OUTLIER_RADIUS_RATIO * nearby[:, -1])
        is_outlier &= radii > OUTLIER_RADIUS_RATIO * reference
    if not is_outlier.any():
        return rows, neighbors
    return rows[~is_outlier], restrict_neighbors(points[rows], neighbors, np.flatnonzero(~is_outlier))


def select_originals(points: np.ndarray) -> tuple[np.ndarray, Neighbors]:
    """Keep one point of each clump of replicates. Return the indices that remain, and their neighbours."""
    rows = np.arange(len(points))
    while True:
        max_size = max(MIN_CLUSTER_SIZE - 1, int((len(rows) / _MIN_CLUMPS_PER_ROW) ** 0.5))
        max_size = min(max_size, _MAX_REPLICATE_COUNT, len(rows) // _MIN_CLUMPS_PER_ROW)
        neighbors = find_neighbors(points[rows], points[rows], max(max_size, NEIGHBOR_COUNT) + 1)
        originals = _collapse_clumps(neighbors, max_size)
        if len(originals) == len(rows):
            return rows, neighbors
        rows = rows[originals]


def _collapse_clumps(neighbors: Neighbors, max_size: int) -> np.ndarray:
    """Return one index per clump, if many points show a jump in distance within ``max_size`` neighbours."""
    distances = neighbors.distances[:, 1 : max_size + 1]
    inner, outer = distances[:, :-1], distances[:, 1:]
    for ratios, min_fraction in (_MILD_JUMPS, _EXTREME_JUMPS):
        is_jump = outer > ratios[: inner.shape[1]] * inner
        is_clumped = is_jump.any(axis=1)
        if is_clumped.mean() > min_fraction:
            radius = _CLUMP_RADIUS_MARGIN * np.median(np.where(is_jump, inner, 0).max(axis=1)[is_clumped])
            rows, ranks = np.nonzero(neighbors.distances <= radius)
            clumps = label_components(len(distances), rows, neighbors.indices[rows, ranks])
            return np.unique(clumps, return_index=True)[1]
    return np.arange(len(distances))
