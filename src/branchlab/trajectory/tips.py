"""The tips of one ordering: late regions that stay apart until the order is followed back to a fork.

This is FLASC's branch hierarchy, with the pseudotime in place of the distance from the centroid.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from branchlab._utils.numba import compile_kernel
from branchlab.trajectory.ordering import Ordering

# Two regions merge once the edges between them exceed this fraction of the edges from either to earlier points.
_MERGE_RATIO = 0.1
# A tip's conductance is at most this multiple of its depth, as a fraction of the longest pseudotime. So a shallow
# region must be nearly cut off, and a bulge of noise is no tip.
_MAX_CONDUCTANCE_PER_DEPTH = 1.8
# Tips that are nearer than this fraction of their pseudotime, and than their own length, run side by side.
_MAX_BATCH_OFFSET = 0.2


class Tip(NamedTuple):
    """The points between a tip and its fork, and the latest of them."""

    rows: np.ndarray
    end_rows: np.ndarray


def find_tips(ordering: Ordering) -> list[Tip]:
    """Return the leaves of the merge tree, without the merges at which either side is too slight for a tip."""
    weights, times = ordering.denoised_weights, ordering.times
    order, neighbor_count = np.argsort(-times, kind="stable"), ordering.graph.neighbor_count
    ranks = np.argsort(order)
    targets = ranks[weights.indices]
    peak_count = int(np.count_nonzero(np.minimum.reduceat(targets, weights.indptr[:-1]) >= ranks))
    regions, merges = _build_merge_tree(
        weights.indptr.astype(np.int64), targets, weights.data, order, peak_count
    )

    def is_tip(rows: np.ndarray) -> bool:
        limit = _MAX_CONDUCTANCE_PER_DEPTH * (times[rows[0]] - times[rows[-1]]) / (times[order[0]] or 1)
        return 2 * len(rows) >= neighbor_count and ordering.graph.compute_conductance(rows) < limit

    subtrees: list[list[Tip]] = [[] for _ in range(peak_count)]
    for first, second, rank in merges[1:].tolist():
        sides = [order[np.flatnonzero(regions[: rank + 1] == region)] for region in (first, second)]
        regions[regions == second] = first
        a, b = subtrees[first], subtrees[second]
        is_fork = (a or is_tip(sides[0])) and (b or is_tip(sides[1]))
        if is_fork:
            a, b = a or [create_tip(sides[0], neighbor_count)], b or [create_tip(sides[1], neighbor_count)]
        subtrees[first] = a + b
    later_half = order[: max(1, len(order) // 2)]
    return _unite_parallel_tips(subtrees[0], ordering) or [create_tip(later_half, neighbor_count)]


def create_tip(rows: np.ndarray, neighbor_count: int) -> Tip:
    """Take as the end of ``rows``, which are sorted from late to early, a third or at most one neighbourhood."""
    return Tip(rows, rows[: min(neighbor_count, -(-len(rows) // 3))])


def _unite_parallel_tips(tips: list[Tip], ordering: Ordering) -> list[Tip]:
    """Unite each pair of tips that run side by side, as one lineage does in two batches."""
    united, times = dict(enumerate(tips)), ordering.times
    centers = [ordering.denoised[tip.end_rows].mean(axis=0) for tip in tips]
    limits = [min(_MAX_BATCH_OFFSET * times[tip.rows[0]], np.ptp(times[tip.rows])) for tip in tips]
    for a, b in combinations(range(len(tips)), 2):
        if {a, b} <= united.keys() and np.linalg.norm(centers[a] - centers[b]) < min(limits[a], limits[b]):
            united[a] = Tip(*map(np.append, united[a], united.pop(b)))
    return list(united.values())


@compile_kernel
def _build_merge_tree(
    offsets: np.ndarray, target_ranks: np.ndarray, weights: np.ndarray, order: np.ndarray, peak_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Add the points in ``order``, each to the region that it has the most weight to, or else to a new one.

    Return each rank's first region, and from index 1 the merges: two regions and a rank. The second region
    joins the first. Regions that are still apart after the last point join region 0.
    """
    regions, parents = np.empty(len(order), np.int64), np.empty(peak_count, np.int64)
    merges, region_count, merge_count = np.empty((peak_count, 3), np.int64), 0, 1
    cuts, boundaries, contacts = (
        np.zeros((peak_count, peak_count)),
        np.zeros(peak_count),
        np.zeros(peak_count),
    )
    for rank in range(len(order)):
        owner, open_weight = -1, 0.0
        for edge in range(offsets[order[rank]], offsets[order[rank] + 1]):
            if target_ranks[edge] >= rank:
                open_weight += weights[edge]
                continue
            region = parents[regions[target_ranks[edge]]]
            contacts[region] += weights[edge]
            owner = region if owner < 0 or contacts[region] > contacts[owner] else owner
        if owner < 0:
            parents[region_count] = owner = region_count
            region_count += 1
        regions[rank] = owner
        boundaries[owner] += open_weight
        for region in range(region_count):
            boundaries[region] -= contacts[region]
            cuts[region, owner] += contacts[region]
            cuts[owner, region] += contacts[region]
            contacts[region] = 0
        for region in range(region_count):
            limit = _MERGE_RATIO * max(min(boundaries[region], boundaries[owner]), 0)
            if (
                region != owner
                and parents[region] == region
                and (cuts[region, owner] > limit or rank == len(order) - 1)
            ):
                owner, child = min(owner, region), max(owner, region)
                merges[merge_count, 0], merges[merge_count, 1], merges[merge_count, 2] = owner, child, rank
                merge_count += 1
                boundaries[owner] += boundaries[child]
                for other in range(region_count):
                    cuts[owner, other] = cuts[other, owner] = cuts[owner, other] + cuts[child, other]
                    parents[other] = owner if parents[other] == child else parents[other]
    return regions, merges
