"""The tips of one ordering: late regions that stay apart until the order is followed back to a fork.

This is FLASC's branch hierarchy, with the pseudotime in place of the distance from the centroid.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from branchlab._utils.numba import compile_kernel
from branchlab.trajectory.graph import get_neighbor_count
from branchlab.trajectory.ordering import Ordering

# Two regions merge once the edges between them exceed this fraction of the edges from either to earlier points.
_MERGE_RATIO = 0.1
_MAX_CONDUCTANCE = 0.2  # Of a tip's region. A chance bulge of noise has more.
_MIN_CLEARANCE = 0.7  # From a tip to the other side of its fork, in neighbourhood radii.
# Two tips that are nearer than this fraction of their distance from their fork run side by side, as batches do.
_MIN_DIVERGENCE = 0.2
SZ, MINP, MINCL, LONE = 0.5, 0.0, 0.06, 2


class Tip(NamedTuple):
    """The points between a tip and its fork, and the latest of them."""

    rows: np.ndarray
    end_rows: np.ndarray


def find_tips(ordering: Ordering) -> list[Tip]:
    """Return the leaves of the merge tree, without the merges at which either side is too slight for a tip."""
    weights, times = ordering.denoised_weights, ordering.times
    order, neighbor_count = np.argsort(-times, kind="stable"), get_neighbor_count(len(times))
    ranks = np.argsort(order)
    targets = ranks[weights.indices]
    peak_count = np.count_nonzero(np.minimum.reduceat(targets, weights.indptr[:-1]) >= ranks)
    regions, merges = _build_merge_tree(
        weights.indptr.astype(np.int64), targets, weights.data, order, peak_count
    )

    def is_tip(rows: np.ndarray, other_rows: np.ndarray) -> bool:
        if len(rows) < SZ * neighbor_count or ordering.graph.compute_conductance(rows) > _MAX_CONDUCTANCE:
            return False
        end = create_tip(rows, len(times)).end_rows
        offsets = ordering.denoised[other_rows] - ordering.denoised[end].mean(axis=0)
        clearance = np.sort(np.linalg.norm(offsets, axis=1))[len(offsets) // 20]
        if times[end].mean() - times[rows[-1]] < MINP * times.max() or clearance < MINCL * times.max():
            return False
        return clearance >= _MIN_CLEARANCE * np.median(ordering.graph.radii[rows])

    subtrees: list[list[Tip]] = [[] for _ in range(peak_count)]
    for first, second, rank in merges[1:].tolist():
        sides = [order[np.flatnonzero(regions[: rank + 1] == region)] for region in (first, second)]
        regions[regions == second] = first
        a, b = subtrees[first], subtrees[second]
        if (a or is_tip(*sides)) and (b or is_tip(*sides[::-1])):
            a, b = (tips or [create_tip(rows, len(times))] for tips, rows in zip((a, b), sides, strict=True))
            subtrees[first] = _join_subtrees(a, b, ordering, times[order[rank]])
        else:
            subtrees[first] = a or b
    return subtrees[0] or [create_tip(order[: max(1, len(order) // LONE)], len(times))]


def create_tip(rows: np.ndarray, point_count: int) -> Tip:
    """Take as the end of ``rows``, which are sorted from late to early, a third or at most one neighbourhood."""
    return Tip(rows, rows[: min(get_neighbor_count(point_count), -(-len(rows) // 3))])


def _join_subtrees(first: list[Tip], second: list[Tip], ordering: Ordering, fork_time: float) -> list[Tip]:
    """Concatenate the tips on the two sides of a fork, and unite each pair that runs side by side."""
    joined: dict[int, Tip] = dict(enumerate(first + second))
    for a, b in product(range(len(first)), range(len(first), len(joined))):
        if b in joined:
            ends = joined[a].end_rows, joined[b].end_rows
            distance = np.linalg.norm(np.subtract(*(ordering.denoised[rows].mean(axis=0) for rows in ends)))
            if distance < _MIN_DIVERGENCE * (min(ordering.times[rows].mean() for rows in ends) - fork_time):
                joined[a] = Tip(np.append(joined[a].rows, joined.pop(b).rows), np.concatenate(ends))
    return list(joined.values())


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
