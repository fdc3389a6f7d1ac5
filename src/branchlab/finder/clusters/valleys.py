"""The valley test: is the density between two adjacent groups significantly lower than in both?

One scan statistic is maximised over nested neighbourhoods of the saddle, and over two families of windows:

- *slabs* across the leave-one-out discriminant, which pool a flat boundary in any dimension;
- *shells* of equal distance from both groups, which pool a curved and nearly empty boundary.

The score adds the separation of the groups, which tells two compact groups from two parts of one curve.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from branchlab.finder.calibration import MIN_VALLEY_EVIDENCE, compute_valley_evidence
from branchlab.finder.clusters.sides import Sides, find_straight_size, iterate_sides
from branchlab.finder.graph import MIN_CLUSTER_SIZE, NEIGHBOR_COUNT, SEARCH_SAMPLE_SIZE, NeighborGraph
from branchlab.finder.likelihood_ratio import scan_profile
from branchlab.finder.sampling import OUTLIER_RADIUS_RATIO
from branchlab.hierarchy.neighbors import find_neighbors

# A window is a valley only below this fraction of the peak's density. Curvature leaves shallower dips in slabs,
# and a boundary that follows chance gaps empties thin shells by about half.
_MAX_DENSITY_RATIOS = {"slab": 0.7, "shell": 0.25}
DENSITY_DIMENSION = 3  # The most dimensions in which core radii resolve a valley.
# Groups whose core radii differ more are not one curve, so shells follow their bends.
_MAX_CURVE_RADIUS_RATIO = 2
_MAX_SHELL_ROWS = 160  # Of one side. A wider gap is found by slabs.
# The score lost per unit of log hollowness. It was chosen for power at a fixed false rate on the null shapes.
_HOLLOWNESS_WEIGHT = 3.5
_MAX_NECK_SEPARATION = 0.7  # Groups with a higher score are compact or far apart, so their dip is no neck.
_MAX_FRINGE_FRACTION = 0.2  # Of the rows of both groups.
_SIZE_WEIGHT = 0.3  # Per unit of log rows above 100, since larger groups have more boundaries to choose from.
# From that of a Gaussian to that of a thick arc. The upper bound lets a wide gap separate rings.
_LOG_HOLLOWNESS_RANGE = (-0.3, 0.6)


class Valley(NamedTuple):
    """The best window of a scan: its evidence, its density over the lower peak's, its family and its score."""

    evidence: float = 0.0
    density_ratio: float = 1.0
    family: str = "slab"
    score: float = -np.inf

    @property
    def is_significant(self) -> bool:
        return self.evidence >= MIN_VALLEY_EVIDENCE


def measure_valley(
    graph: NeighborGraph, labels: np.ndarray, saddle: int, has_shells: bool = True, penalty: float = 0
) -> Valley:
    """Return the valley with the most evidence between the groups at the two ends of the edge ``saddle``.

    ``penalty`` is subtracted from the evidence, to correct for other tests.
    """
    groups = [graph.traverse_group(labels, end, SEARCH_SAMPLE_SIZE) for end in graph.get_ends(saddle)]
    row_count, min_size = sum(map(len, groups)), min(map(len, groups))
    # A much smaller group whose densest quarter is sparser than the saddle is the other group's fringe.
    peak_radius = np.sort(graph.core_radii[min(groups, key=len)])[min_size // 4]
    is_fringe = min_size < _MAX_FRINGE_FRACTION * row_count and peak_radius > graph.heights[saddle]
    if min_size < MIN_CLUSTER_SIZE - 1 or (is_fringe and graph.points.shape[1] <= DENSITY_DIMENSION):
        return Valley()
    groups = [rows[: NEIGHBOR_COUNT * min_size] for rows in groups]  # More rows add no power.
    radii = [graph.compute_median_radius(rows) for rows in groups]
    separation, valleys = _score_separation(graph, groups, radii), []
    offset = separation - _SIZE_WEIGHT * np.log(max(row_count / NEIGHBOR_COUNT**2, 1))
    straight_groups = [rows[: find_straight_size(graph.points[rows])] for rows in groups]
    scans = [("slab", _project_on_discriminant, straight_groups)]
    if has_shells:
        shell_groups = groups if max(radii) > _MAX_CURVE_RADIUS_RATIO * min(radii) else straight_groups
        scans.append(("shell", _compute_shell_offsets, [rows[:_MAX_SHELL_ROWS] for rows in shell_groups]))
    for family, compute_profile, scanned_groups in scans:
        for sides in iterate_sides(graph, *scanned_groups):
            positions = sides.standardize_profile(compute_profile(sides))
            score, ratio, is_in_valley = scan_profile(positions, row_count, _MAX_DENSITY_RATIOS[family])
            if separation > _MAX_NECK_SEPARATION or not _has_ridge(sides, is_in_valley):
                evidence = max(compute_valley_evidence(score + offset, family) - penalty, 0)
                valleys.append(Valley(evidence, ratio, family, score + offset))
    return max(valleys, default=Valley(), key=lambda valley: (valley.evidence, valley.score))


def _has_ridge(sides: Sides, is_in_valley: np.ndarray) -> bool:
    """Return True if the points in a valley are locally about as dense as those of a side, as in a narrow neck.

    Core radii show that only in few dimensions, and only if the valley holds two neighbourhoods of points.
    """
    dimension, radii = sides.points.shape[1], sides.core_radii
    if dimension > DENSITY_DIMENSION or np.count_nonzero(is_in_valley) < 2 * NEIGHBOR_COUNT:
        return False
    parts = radii[is_in_valley], radii[: sides.first_count], radii[sides.first_count :]
    valley_radius, *peak_radii = (np.sort(part)[len(part) // 4] for part in parts)
    return max(peak_radii) ** dimension > _MAX_DENSITY_RATIOS["slab"] * valley_radius**dimension


def _score_separation(graph: NeighborGraph, groups: list[np.ndarray], radii: list[float]) -> float:
    """Return the log width of the gap at the saddle, less the weighted log hollowness of the hollower group.

    Hollowness is the core radius at a group's mean over its median core radius. It is below 1 for a compact
    group and above 1 for a bent one. The gap is in the denser group's core radii, and counts from 1 to 6.
    """
    hollowness = 0.0
    for rows, radius in zip(groups, radii, strict=True):
        points = graph.points[rows]
        squared_distances = cdist([np.einsum("ij->j", points) / len(rows)], points, "sqeuclidean")[0]
        hollowness = max(hollowness, np.sort(squared_distances)[:NEIGHBOR_COUNT].mean() ** 0.5 / radius)
    gap = cdist(*(graph.points[rows[:NEIGHBOR_COUNT]] for rows in groups)).min() / min(radii)
    return np.log(np.clip(gap, 1, 2 * OUTLIER_RADIUS_RATIO)) - _HOLLOWNESS_WEIGHT * np.log(
        np.clip(hollowness, *np.exp(_LOG_HOLLOWNESS_RANGE))
    )


def _project_on_discriminant(sides: Sides) -> np.ndarray:
    """Project on the ridge discriminant. Each point's own label is left out, so overfitting opens no gap."""
    count, dimension = sides.points.shape
    offsets = sides.points - np.einsum("ij->j", sides.points) / count
    targets = (np.arange(count) >= sides.first_count) - (count - sides.first_count) / count
    scatter, covariance = offsets.T @ offsets, targets @ offsets
    total = scatter.trace()
    within_variance = max(total - covariance @ covariance / (targets @ targets), 1e-9 * total) / count
    whitened = offsets @ np.linalg.inv(scatter + (within_variance or 1) * np.eye(dimension))
    leverages = np.einsum("ij,ij->i", whitened, offsets) + 1 / count
    return (whitened @ covariance - leverages * targets) / (1 - leverages)


def _compute_shell_offsets(sides: Sides) -> np.ndarray:
    """Return the difference of each point's RMS distances to its nearest other points on the two sides."""
    points, first_count = sides.points, sides.first_count
    count, radii = min(MIN_CLUSTER_SIZE, first_count, len(points) - first_count) - 1, []
    for side in (slice(first_count), slice(first_count, None)):
        squared_distances = find_neighbors(points, points[side], count + 1).distances ** 2
        squared_distances[side, 0] = squared_distances[side, -1]  # Replaces the distance to the point itself.
        radii.append(np.sqrt(np.einsum("ij->i", squared_distances[:, :-1])))
    return radii[0] - radii[1]
