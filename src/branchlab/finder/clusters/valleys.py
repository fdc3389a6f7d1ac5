"""The valley test: is the density between two adjacent groups significantly lower than in both?

One scan statistic is maximised over three families of windows:

- *balls* at the saddle and at each peak, which need no direction and so work amid background;
- *slabs* across the leave-one-out discriminant, which pool a flat boundary in any dimension;
- *shells* of equal distance from both groups, which pool a curved and nearly empty boundary.

Slabs and shells are tried on nested neighbourhoods of the saddle, each twice the size of the last.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from branchlab.finder.calibration import MIN_VALLEY_EVIDENCE, compute_valley_evidence
from branchlab.finder.clusters.contact import Contact, measure_contact
from branchlab.finder.clusters.curves import compute_curve_positions
from branchlab.finder.clusters.sides import Sides, has_ridge, iterate_sides, list_sizes
from branchlab.finder.graph import MIN_CLUSTER_SIZE, NeighborGraph
from branchlab.finder.likelihood_ratio import compute_scan_score, scan_profile
from branchlab.hierarchy.neighbors import find_neighbors

# A window is a valley only below this fraction of the peak's density. Shallower dips arise from curvature.
MAX_DENSITY_RATIO = 0.7
# A boundary that follows chance gaps empties thin shells by about half, so shells must be emptier than that.
_MAX_SHELL_RATIO = 0.25
_MAX_SHELL_OFFSET = 2.0  # In valley widths. Farther out, shells bunch up on curved groups.
_MAX_SHELL_ROWS = 400  # Of both sides together. A wider gap is found by balls or slabs.
_MIN_SHRINKAGE = 0.05  # Of the discriminant's covariance towards a multiple of the identity.
_MAX_EXCLUDED_GROUPS = 8
# A valley below this ratio is a gap. In over three dimensions the ratio overstates the depth, and is not used.
_MAX_GAP_RATIO = 0.1
_DECISIVE_SCORE = 6  # Far beyond every family's quantile, so that no further window is tried.
_MAX_BEND_SCORE = 7  # No bend of the null shapes scores higher.
# A valley is due to a bend if it scores this much less by arc length. Two windows on one dip differ by less.
_MIN_BEND_GAIN = 0.75


class Valley(NamedTuple):
    """The best scan score of one family of windows, and the valley's density over the lower peak's.

    ``contact`` is measured only for a valley that has some evidence.
    """

    score: float = -np.inf
    density_ratio: float = 1.0
    family: str = "ball"
    contact: Contact | None = None

    @property
    def evidence(self) -> float:
        return compute_valley_evidence(self.score, self.family)

    @property
    def is_significant(self) -> bool:
        return self.evidence >= MIN_VALLEY_EVIDENCE


# A valley, and the costlier check that it is an artefact of the window.
_Candidate = tuple[Valley, Callable[[], bool]]


def measure_valley(
    graph: NeighborGraph, labels: np.ndarray, saddle: int, is_counted: np.ndarray | None = None
) -> Valley:
    """Return the valley with the most evidence between the groups at the two ends of the edge ``saddle``.

    Along a continuum, bends and chance gaps give higher scores, so it has a null quantile of its own.
    A valley between two parts of one curve must also show along its arc length.
    """
    best = Valley()
    for best in iterate_valleys(graph, labels, saddle, 0, is_counted):
        if best.score > _DECISIVE_SCORE:
            break
    if not best.evidence:
        return best
    has_gap = best.family == "shell" or (best.density_ratio < _MAX_GAP_RATIO and graph.points.shape[1] <= 3)
    contact = measure_contact(graph, labels, saddle, has_gap)
    family = "continuum" if contact.is_touching and contact.is_continuous else best.family
    best = best._replace(family=family, contact=contact)
    if contact.is_touching and best.is_significant and best.score <= _MAX_BEND_SCORE:
        positions = compute_curve_positions(graph, labels, saddle)
        if positions is not None and (along := _scan_curve(positions)).score < best.score - _MIN_BEND_GAIN:
            return min(best, along._replace(contact=contact), key=lambda valley: valley.evidence)
    return best


def iterate_valleys(
    graph: NeighborGraph,
    labels: np.ndarray,
    saddle: int,
    min_evidence: float,
    is_counted: np.ndarray | None = None,
    has_shells: bool = True,
) -> Iterator[Valley]:
    """Yield ever better valleys with at least ``min_evidence``, trying the cheapest windows first.

    ``is_counted`` marks the points that may fill the valley. By default only the two groups do, which
    overstates the valley where a third group lies beside them.
    """
    best = min_evidence, -np.inf
    for valley, is_artefact in _iterate_candidates(graph, labels, saddle, is_counted, has_shells):
        if (valley.evidence, valley.score) > best and not is_artefact():
            best = valley.evidence, valley.score
            yield valley


def _iterate_candidates(
    graph: NeighborGraph, labels: np.ndarray, saddle: int, is_counted: np.ndarray | None, has_shells: bool
) -> Iterator[_Candidate]:
    ends = graph.get_ends(saddle)
    first, second = (labels == labels[end] for end in ends)
    row_count, min_count = int((first | second).sum()), min(first.sum(), second.sum())
    if min_count < MIN_CLUSTER_SIZE - 1:
        return
    saddle_point = graph.points[ends].mean(axis=0)
    yield _scan_balls(graph, (first, second), saddle_point, row_count), lambda: False
    others = np.flatnonzero(is_counted | first | second) if is_counted is not None else np.empty(0, int)
    squared_distances = np.square(graph.points[others] - saddle_point).sum(axis=1)
    for sides in iterate_sides(graph, labels, saddle):
        radius = np.square(sides.points - saddle_point).sum(axis=1).max()
        near = others[squared_distances <= 2 * radius]  # The corner of the cylinder around that ball.
        near = np.setdiff1d(near, sides.rows, assume_unique=True) if len(near) else near
        yield from _scan_slabs(sides, graph.points[near], labels[near], row_count)
        if has_shells and len(sides.points) <= _MAX_SHELL_ROWS:
            yield from _scan_shells(sides, graph.points[near[~(first | second)[near]]], row_count)


def _scan_balls(
    graph: NeighborGraph, groups: tuple[np.ndarray, np.ndarray], saddle_point: np.ndarray, row_count: int
) -> Valley:
    valley_counts = np.unique((2 ** np.arange(0, np.log2(row_count / 2), 0.5)).astype(int)) - 1
    squared_radii = _sort_squared_distances(graph.points, saddle_point)[valley_counts]
    valleys = []
    for is_member in groups:
        members = graph.points[is_member]
        peak = members[graph.core_radii[is_member].argmin()]
        peak_counts = np.searchsorted(_sort_squared_distances(members, peak), squared_radii) - 1
        candidates = (
            Valley(compute_scan_score(peak_count, 1.0, count, 1.0, row_count), count / peak_count)
            for peak_count, count in zip(1.0 * peak_counts, 1.0 * valley_counts, strict=True)
            if count < MAX_DENSITY_RATIO * peak_count
        )
        valleys.append(max(candidates, default=Valley()))
    return min(valleys)


def _scan_curve(positions: np.ndarray) -> Valley:
    """Scan nested intervals around the saddle, given the sorted arc lengths from it."""
    best, middle = Valley(), int(np.searchsorted(positions, 0))
    for size in list_sizes(max(1, min(middle, len(positions) - middle))):
        before, after = positions[max(middle - size, 0) : middle], positions[middle : middle + size]
        if len(before) and len(after):
            low, high = np.median(before), np.median(after)
            score, ratio, *_ = scan_profile(
                (positions - low) / (high - low), len(positions), MAX_DENSITY_RATIO, np.inf
            )
            best = max(best, Valley(score, ratio, "curve"))
    return best


def _sort_squared_distances(points: np.ndarray, center: np.ndarray) -> np.ndarray:
    offsets = points - center
    return np.sort(np.einsum("ij,ij->i", offsets, offsets))


def _scan_slabs(
    sides: Sides, others: np.ndarray, other_labels: np.ndarray, row_count: int
) -> Iterator[_Candidate]:
    """Project on the ridge discriminant. Each point's own label is left out, so overfitting opens no gap."""
    (count, dimension), center, step = sides.points.shape, sides.points.mean(axis=0), sides.mean_difference
    offsets, targets = sides.points - center, (np.arange(count) >= sides.first_count) - 0.0
    targets -= targets.mean()
    scatter = offsets.T @ offsets
    within_scatter = max(np.trace(scatter) - targets @ targets * (step @ step), 1e-9 * np.trace(scatter))
    ridge = within_scatter / dimension * (_MIN_SHRINKAGE + dimension / count)
    if not ridge:
        return
    whitened = offsets @ np.linalg.inv(scatter + ridge * np.eye(dimension))
    normal, leverages = targets @ whitened, np.einsum("ij,ij->i", whitened, offsets) + 1 / count
    projections = (offsets @ normal - leverages * targets) / (1 - leverages)
    low, high = sides.compute_medians(projections)
    if not high > low:
        return
    profiles = [projections]
    if len(others):
        profiles = _list_cylinder_profiles(
            np.vstack([offsets, others - center]), other_labels, projections, normal, step, (low, high)
        )
    family = "curved slab" if sides.is_curved else "planar slab" if dimension <= 2 else "slab"
    for profile in profiles:
        score, ratio, *ends = scan_profile(
            (profile - low) / (high - low), row_count, MAX_DENSITY_RATIO, np.inf
        )
        if score > 0:
            positions = (projections - low) / (high - low)
            yield Valley(score, ratio, family), partial(has_ridge, sides, normal, positions, *ends)


def _list_cylinder_profiles(
    offsets: np.ndarray,
    other_labels: np.ndarray,
    projections: np.ndarray,
    normal: np.ndarray,
    step: np.ndarray,
    medians: tuple[float, float],
) -> list[np.ndarray]:
    """List the projections of all points in nested cylinders along ``step``, other groups included.

    Every cylinder has a constant cross-section, so a dip in it is a dip in density. The first encloses
    both sides. Each next one is cut halfway to the other group with most points left in the valley.
    """
    along = offsets @ normal
    lateral = offsets - np.outer(along, step / (step @ normal))
    squared_radii, own_count = np.einsum("ij,ij->i", lateral, lateral), len(projections)
    along[:own_count], labels = projections, np.append(np.full(own_count, -1), other_labels)
    is_inside = squared_radii <= squared_radii[:own_count].max()
    is_inside &= (along >= projections.min()) & (along <= projections.max())
    lateral, along, labels = lateral[is_inside], along[is_inside], labels[is_inside]
    is_intruder = (labels >= 0) & (np.abs(along - np.mean(medians)) < (medians[1] - medians[0]) / 3)
    profiles, is_kept = [along], np.ones(len(along), bool)
    while (is_intruder & is_kept).sum() > 1 and len(profiles) <= _MAX_EXCLUDED_GROUPS:
        is_largest = is_intruder & (labels == np.bincount(labels[is_intruder & is_kept]).argmax())
        center = lateral[is_largest].mean(axis=0)
        is_kept &= lateral @ center < center @ center / 2
        is_intruder &= ~is_largest
        profiles.append(along[is_kept])
    return profiles


def _scan_shells(sides: Sides, others: np.ndarray, row_count: int) -> Iterator[_Candidate]:
    """Use the difference of each point's RMS distances to its nearest other points on either side.

    A point of another group is counted if it is nearer to both sides than they typically are to each other.
    """
    own_count, first_count = len(sides.points), sides.first_count
    count = min(MIN_CLUSTER_SIZE, first_count, own_count - first_count) - 1
    if not count:
        return
    center = sides.points.mean(axis=0)
    others = others[
        np.square(others - center).sum(axis=1) <= np.square(sides.points - center).sum(axis=1).max()
    ]
    points, radii = np.vstack([sides.points, others]), np.empty((2, own_count + len(others)))
    for index, side in enumerate((slice(first_count), slice(first_count, own_count))):
        squared_distances = find_neighbors(points, points[side], count + 1).distances ** 2
        squared_distances[side, :-1] = squared_distances[side, 1:]
        radii[index] = np.sqrt(squared_distances[:, :-1].sum(axis=1))
    low, high = sides.compute_medians((radii[0] - radii[1])[:own_count])
    if high > low:
        is_counted = radii.max(axis=0) <= np.sort(radii.max(axis=0)[:own_count])[own_count // 2]
        is_counted[:own_count] = True
        positions = (radii[0] - radii[1] - low) / (high - low)
        score, ratio, *ends = scan_profile(
            positions[is_counted], row_count, _MAX_SHELL_RATIO, _MAX_SHELL_OFFSET
        )
        if score > 0:
            yield (
                Valley(score, ratio, "shell"),
                partial(has_ridge, sides, sides.mean_difference, positions[:own_count], *ends),
            )
