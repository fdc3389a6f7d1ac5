"""The fork test: is the space between two neighbouring arms significantly emptier than both?

A density with convex level sets has no such gap. ``calibration`` converts the contrasts to evidence.
"""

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
_CHORD_SCALES = (1, 0.5)  # A shorter chord stays closer to a path that bends.
# Points within this many widths of the arms' plane, beyond the median distance, are counted.
_SLAB_WIDTHS = 2
# In the pooled test, no score counts for more than the weakest plus this. Otherwise a V would pass.
_MAX_SCORE_EXCESS = 1.2


class Gap(NamedTuple):
    """The evidence for a gap between two paths that meet at a fork."""

    evidence: float
    fork: int
    paths: tuple[int, int]


class ForkTest(NamedTuple):
    """The points that are counted, and the evidence that a gap needs. All points are given as columns.

    ``null_columns`` is a sample without forks. ``adjacent_columns`` are points of touching clusters, sampled
    at the same rate as ``columns``. A gap that they fill is an artefact of the cluster's boundary.
    """

    columns: np.ndarray
    null_columns: np.ndarray
    adjacent_columns: np.ndarray
    min_evidence: float

    def measure_gaps(self, fit: Projection) -> list[Gap]:
        """Test the pairs of neighbouring paths at every fork, and list them from the weakest.

        Neighbours are the pairs in the minimum spanning tree of the angles between paths. So every path
        is tested, a fork needs at least two gaps, and the two halves of a T's bar need none between them.
        """
        skeleton, gaps = fit.skeleton, []
        midpoints = skeleton.interpolate_paths(
            np.arange(len(skeleton.paths)), np.full(len(skeleton.paths), 0.5)
        )
        for fork, indices in skeleton.forks.items():
            directions = _normalize_rows(midpoints[indices] - skeleton.nodes[fork])
            cosines, components = directions @ directions.T, DisjointSet(range(len(indices)))
            for a, b in sorted(combinations(range(len(indices)), 2), key=lambda pair: -cosines[pair]):
                if components.merge(a, b):
                    pair = indices[a], indices[b]
                    wedges = _create_wedges(fit, fork, pair, is_obtuse=cosines[a, b] < 0)
                    gaps.append(
                        Gap(compute_gap_evidence(self._scan_wedges(wedges, _FORK_WINDOWS)), fork, pair)
                    )
        return sorted(gaps)

    def measure_star(self, fit: Projection) -> float:
        """Return the pooled evidence of a straight star's three gaps, for arms too faint to pass singly.

        The wedges start at the centroid and have one window, which leaves little room for selection.
        """
        center = fit.columns[:, fit.is_inlier].mean(axis=1, dtype=np.float64)
        arms = fit.skeleton.nodes[[path[-1] for path in fit.skeleton.paths]] - center
        arms = _normalize_rows(arms) * np.linalg.norm(arms, axis=1).mean()
        slab = fit.compute_radius(_SLAB_WIDTHS)
        contrasts = [
            self._scan_wedges([(center, a, b, slab)], _STAR_WINDOWS) for a, b in combinations(arms, 2)
        ]
        scores = np.sqrt(2 * np.array(contrasts))
        return compute_star_evidence(np.minimum(scores, scores.min() + _MAX_SCORE_EXCESS).mean(), len(center))

    def _scan_wedges(self, wedges: list[tuple], windows: np.ndarray) -> float:
        """Return the best contrast in any wedge that neither the null sample nor an adjacent cluster explains."""
        best, ratio = 0.0, self.null_columns.shape[1] / self.columns.shape[1]
        for wedge in wedges:
            counts = count_wedge(self.columns, *wedge)
            if (contrast := scan_wedge(counts, counts, 0.0, windows)) > best:
                capped = scan_wedge(counts, count_wedge(self.null_columns, *wedge), ratio, windows)
                capped -= COPULA_SHIFT * (capped < contrast / 2)
                if self.adjacent_columns.size:
                    counts += count_wedge(self.adjacent_columns, *wedge)
                    capped = min(capped, scan_wedge(counts, counts, 0.0, windows))
                best = max(best, capped)
        return best


def _create_wedges(fit: Projection, fork: int, pair: tuple[int, int], is_obtuse: bool) -> list[tuple]:
    """List arguments of ``count_wedge`` for the chords of two paths, at multiples of the shorter's length.

    Between obtuse paths the gap is shallow, so the longer is also tried at up to twice that length.
    Between acute paths, that would mistake the inside of a bend for a gap.
    """
    skeleton, apex = fit.skeleton, fit.skeleton.nodes[fork]
    lengths = skeleton.path_lengths[list(pair)] + 1e-300
    scales = [*_CHORD_SCALES, 2] if is_obtuse else _CHORD_SCALES
    fractions = np.minimum(1, np.outer(scales, lengths.min() / lengths))
    fractions = np.where([skeleton.paths[index][0] == fork for index in pair], fractions, 1 - fractions)
    chords = skeleton.interpolate_paths(np.array(pair * len(scales)), fractions.ravel()) - apex
    return [(apex, a, b, fit.compute_radius(_SLAB_WIDTHS)) for a, b in chords.reshape(len(scales), 2, -1)]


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
