"""The fork test: is the space between two neighbouring arms significantly emptier than both?

A density with convex level sets has no such gap. ``calibration`` converts the contrasts to evidence.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from branchlab.finder.calibration import COPULA_SHIFT, compute_gap_evidence, compute_star_evidence
from branchlab.finder.likelihood_ratio import DEPTH_BINS, HALF_GAP_BINS, count_wedge, scan_wedge
from branchlab.finder.skeleton.fitting import Projection

# Each row is a window in the format of ``scan_wedge``. The gap's window does not overlap the arms'.
_FORK_WINDOWS = np.array(
    [
        (arm, gap, shift, end)
        for arm, gap, shift, end in product(
            (1, 2, 3, 5), (2, 3, 5, 7), (-3, 0, 3), (DEPTH_BINS // 2, DEPTH_BINS - 1)
        )
        if arm + gap + abs(shift) <= HALF_GAP_BINS
    ]
)
_STAR_WINDOWS = np.array([(5, 2, 0, DEPTH_BINS)])
# Points within this many widths of the arms' plane, beyond the median distance, are counted.
_SLAB_WIDTHS = 2
# In the pooled test, no score counts for more than the weakest plus this. Otherwise a V would pass.
_MAX_SCORE_EXCESS = 1.2


class Gap(NamedTuple):
    """The evidence for a gap between two paths that meet at a fork."""

    evidence: float
    fork: int
    paths: tuple[int, int]


class _WedgeScan(NamedTuple):
    """The best contrast in a wedge, its counts, and its arguments to ``count_wedge``."""

    contrast: float
    counts: np.ndarray
    wedge: tuple


@dataclass(frozen=True)
class ForkTest:
    """The points that are counted, as columns, and the evidence that a gap needs.

    ``get_null_columns`` returns a sample without forks.
    ``adjacent_columns`` are points of touching clusters, each of which counts ``adjacent_weight`` times.
    A gap that they fill is an artefact of the cluster's boundary.
    """

    columns: np.ndarray
    get_null_columns: Callable[[], np.ndarray]
    min_evidence: float
    adjacent_columns: np.ndarray | None = field(default=None, kw_only=True)
    adjacent_weight: float = field(default=1.0, kw_only=True)

    def measure_gaps(self, fit: Projection) -> list[Gap]:
        """Test the pairs of neighbouring paths at every fork, and list them from the weakest.

        Neighbours are the pairs in the minimum spanning tree of the angles between paths. So every path
        is tested, a fork needs at least two gaps, and the two halves of a T's bar need none between them.
        """
        skeleton, gaps = fit.skeleton, []
        for fork, indices in skeleton.forks.items():
            paths = [skeleton.orient_path(index, fork) for index in indices]
            midpoints = np.vstack([skeleton.interpolate_path(path, np.array([0.5])) for path in paths])
            directions = _normalize_rows(midpoints - skeleton.nodes[fork])
            cosines, components = directions @ directions.T, DisjointSet(range(len(indices)))
            for a, b in sorted(combinations(range(len(indices)), 2), key=lambda pair: -cosines[pair]):
                if components.merge(a, b):
                    pair = indices[a], indices[b]
                    contrast = self._scan_gap(fit, fork, *pair, is_obtuse=cosines[a, b] < 0)
                    gaps.append(Gap(compute_gap_evidence(contrast), fork, pair))
        return sorted(gaps)

    def measure_star(self, fit: Projection) -> float:
        """Return the pooled evidence of a straight star's three gaps, for arms too faint to pass singly.

        The wedges start at the centroid and have one window, which leaves little room for selection.
        """
        center = fit.columns[:, fit.is_inlier].mean(axis=1, dtype=np.float64)
        arms = fit.skeleton.nodes[[path[-1] for path in fit.skeleton.paths]] - center
        arms = _normalize_rows(arms) * np.linalg.norm(arms, axis=1).mean()
        slab = fit.compute_radius(_SLAB_WIDTHS)
        wedges = [(center, a, b, slab) for a, b in combinations(arms, 2)]

        def pool_gaps(contrasts: list[float]) -> float:
            scores = np.sqrt(2 * np.abs(contrasts))
            return compute_star_evidence(
                np.minimum(scores, scores.min() + _MAX_SCORE_EXCESS).mean(), len(center)
            )

        scans = [self._scan_wedge(wedge, _STAR_WINDOWS) for wedge in wedges]
        return pool_gaps([self._cap_contrast(scan, _STAR_WINDOWS) for scan in scans])

    def _scan_gap(self, fit: Projection, fork: int, a: int, b: int, is_obtuse: bool) -> float:
        """Try the two arms at equal length, and at half of that in case they bend.

        Between obtuse arms the gap is shallow, so the longer is also tried at up to twice the length.
        Between acute arms, that would mistake the inside of a bend for a gap.
        """
        skeleton, apex = fit.skeleton, fit.skeleton.nodes[fork]
        lengths = skeleton.path_lengths[[a, b]] + 1e-300
        fractions = np.minimum(1, np.outer(lengths.min() / lengths, [1, 0.5, 2] if is_obtuse else [1, 0.5]))
        first = skeleton.interpolate_path(skeleton.orient_path(a, fork), fractions[0]) - apex
        second = skeleton.interpolate_path(skeleton.orient_path(b, fork), fractions[1]) - apex
        slab = fit.compute_radius(_SLAB_WIDTHS) * fit.path_scales[[a, b]].max()
        wedges = [(apex, *arms, slab) for arms in zip(first, second, strict=True)]
        scans = sorted(
            (self._scan_wedge(wedge, _FORK_WINDOWS) for wedge in wedges), key=lambda scan: -scan.contrast
        )
        best = 0.0
        for scan in scans:
            if scan.contrast > best:
                best = max(best, self._cap_contrast(scan, _FORK_WINDOWS))
        return best

    def _scan_wedge(self, wedge: tuple, windows: np.ndarray) -> _WedgeScan:
        counts = count_wedge(self.columns, *wedge)
        return _WedgeScan(scan_wedge(counts, counts, 0.0, windows), counts, wedge)

    def _cap_contrast(self, scan: _WedgeScan, windows: np.ndarray) -> float:
        """Reduce a contrast to the part that neither the null sample nor an adjacent cluster explains."""
        null_columns = self.get_null_columns()
        ratio = null_columns.shape[1] / self.columns.shape[1]
        capped = scan_wedge(scan.counts, count_wedge(null_columns, *scan.wedge), ratio, windows)
        capped = capped if capped >= scan.contrast / 2 else max(capped - COPULA_SHIFT, 0)
        if self.adjacent_columns is None:
            return capped
        counts = scan.counts + self.adjacent_weight * count_wedge(self.adjacent_columns, *scan.wedge)
        return min(capped, scan_wedge(counts, counts, 0.0, windows))


def compute_path_evidence(gaps: list[Gap], path_count: int) -> np.ndarray:
    """Give each path the evidence of its weakest gap, and no more than its fork's second strongest.

    Two paths alone form a bend and no fork, so they get no evidence.
    """
    evidence = np.full(path_count, np.inf if gaps else 0.0)
    for gap in gaps:
        second_strongest = [0.0, *(other.evidence for other in gaps if other.fork == gap.fork)][-2]
        for index in gap.paths:
            evidence[index] = min(evidence[index], gap.evidence, second_strongest)
    return evidence


def _normalize_rows(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-300)
