"""How two adjacent clusters meet: apart, touching with their tails, or joined by a continuum."""

from typing import NamedTuple

import numpy as np

from branchlab.finder.clusters.sides import Sides, iterate_sides
from branchlab.finder.graph import NEIGHBOR_COUNT, TOUCHING_HEIGHT_RATIO, NeighborGraph
from branchlab.finder.sampling import OUTLIER_RADIUS_RATIO

# Limits on the saddle's height over the sparser cluster's median core radius. In the plane, two Gaussians
# overlap up to about 4.5 SDs apart and touch up to about 5.5. A bridge may be 25 times sparser than its ends.
_OVERLAPPING_HEIGHT_RATIO, _BRIDGED_HEIGHT_RATIO = 1.5, 5.0
# Pairs of a distance between two sides, in widths, and a fraction of one side's rows in the middle third
# between them. Two Gaussians leave 4.5% there at 6 SDs and 0.3% at 9, so either pair is a clear excess.
_BRIDGE_LIMITS = ((6, 0.2), (9, 0.04))
# Even density leaves 67% there. Clusters that do not overlap, with over half of that, end at a narrow gap.
_MAX_SPARSE_FRACTION = 0.35
_MIN_CHAIN_VARIANCE = 0.95  # Along one axis. Ten even points in the plane reach it in about 0.1% of draws.
_MIN_SIDES_SIZE = 48  # Fewer points do not determine a width.


class Contact(NamedTuple):
    """How two clusters meet.

    ``is_continuous``: more rows lie between them than the tails of compact groups explain.
    ``is_bridged``: a chain of rows, however sparse, joins them with no step that would make an outlier.
    """

    is_touching: bool
    is_overlapping: bool
    is_continuous: bool
    is_bridged: bool


def measure_contact(graph: NeighborGraph, labels: np.ndarray, saddle: int, has_gap: bool) -> Contact:
    """Classify the contact between the groups at the two ends of the edge ``saddle``.

    ``has_gap`` means a nearly empty valley, which may be narrower than the core radii and so leave no trace in them.
    """
    radius = max(np.median(graph.core_radii[labels == label]) for label in labels[graph.get_ends(saddle)])
    ratio = float(graph.heights[saddle] / radius) if radius else np.inf
    is_overlapping = ratio < _OVERLAPPING_HEIGHT_RATIO and not has_gap
    bridges = map(
        _measure_bridge, iterate_sides(graph, labels, saddle) if ratio < _BRIDGED_HEIGHT_RATIO else []
    )
    is_continuous = any(
        length > min_length
        and fraction >= min_fraction
        and (is_overlapping or fraction <= _MAX_SPARSE_FRACTION)
        for length, fraction in bridges
        for min_length, min_fraction in _BRIDGE_LIMITS
    )
    is_bridged = (
        graph.lengths[saddle] <= OUTLIER_RADIUS_RATIO * graph.core_radii[graph.get_ends(saddle)].max()
    )
    is_bridged = is_bridged and (ratio < _BRIDGED_HEIGHT_RATIO or _is_chain(graph, saddle))
    return Contact(ratio < TOUCHING_HEIGHT_RATIO, is_overlapping, is_continuous, bool(is_bridged))


def _is_chain(graph: NeighborGraph, saddle: int) -> bool:
    """Tell whether the sparse points around a saddle lie on a line. Those of an even background do not."""
    points = graph.points[graph.core_radii > graph.heights[saddle] / 2]
    distances = np.square(points - graph.points[graph.get_ends(saddle)].mean(axis=0)).sum(axis=1)
    points = points[np.argsort(distances, kind="stable")[:NEIGHBOR_COUNT]]
    if len(points) < 3:
        return False
    variances = np.linalg.svdvals(points - points.mean(axis=0)) ** 2
    return variances[0] >= _MIN_CHAIN_VARIANCE * variances.sum()


def _measure_bridge(sides: Sides) -> tuple[float, float]:
    """Return the distance between the sides' medians in widths, and the fraction of rows in its middle third."""
    if len(sides.points) < _MIN_SIDES_SIZE:
        return 0, 0
    coordinates = sides.project_locally(sides.mean_difference)
    lateral_sides = np.split(coordinates[:, 1:], [sides.first_count])
    scatters = [side - side.mean(axis=0) for side in lateral_sides if side.size]
    width = sum(np.linalg.norm(offsets, 2) / len(offsets) ** 0.5 for offsets in scatters) / 2
    low, high = sides.compute_medians(coordinates[:, 0])
    bridge_count = np.count_nonzero(np.abs(coordinates[:, 0] - (low + high) / 2) < (high - low) / 6)
    return (high - low) / max(float(width), 1e-30), bridge_count / min(map(len, lateral_sides))
