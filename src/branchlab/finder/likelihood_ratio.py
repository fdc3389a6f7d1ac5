"""Kernels that compare the count in a dense window with the count in a sparse one.

The *contrast* of two windows is the binomial log-likelihood ratio of their counts against equal density,
or 0 if the window that should be sparse is the denser. Both the valley test and the fork test use it.
"""

import numpy as np

from branchlab._utils.numba import compile_kernel

_BINS_PER_UNIT = 12  # Of a profile, in which the medians of the two sides lie at 0 and 1.
# A peak window holds at least this fraction of its side, so that a chance clump is no peak.
_MIN_PEAK_FRACTION = 0.25

# A wedge has DEPTH_BINS bins from its apex outwards, of which ARM_BINS span an arm. The last is unbounded.
ARM_BINS = 16
DEPTH_BINS = 22
# It has four times HALF_GAP_BINS bins across. The arms lie HALF_GAP_BINS to either side of the middle.
HALF_GAP_BINS = 10


@compile_kernel
def compute_contrast(dense_count: float, dense_size: float, sparse_count: float, sparse_size: float) -> float:
    """Return the log-likelihood ratio of two counts in windows of the given sizes against equal density."""
    if dense_count * sparse_size <= sparse_count * dense_size:
        return 0.0
    density = (dense_count + sparse_count) / (dense_size + sparse_size)
    contrast = dense_count * np.log(dense_count / dense_size / density)
    return (
        contrast + sparse_count * np.log(sparse_count / sparse_size / density) if sparse_count else contrast
    )


@compile_kernel
def _scan_counts(counts: np.ndarray, row_count: int, max_ratio: float) -> tuple[float, float, int, int]:
    """Return the score, density ratio, start and end of the best valley, given cumulative counts over [-1, 2]."""
    bin_count = len(counts) - 1
    best = (-np.inf, 1.0, 0, 0)
    for start in range(bin_count // 3, 2 * bin_count // 3):
        for end in range(start + 1, 2 * bin_count // 3 + 1):
            valley_count, valley_size = counts[end] - counts[start], 1.0 * (end - start)
            score, ratio = np.inf, 0.0
            for side in range(2):
                low, high = side * end, bin_count if side else start
                side_score, side_ratio, width = -np.inf, 1.0, 1
                while width <= bin_count // 3:
                    peak_count = 0.0
                    for index in range(low, high - width + 1):
                        peak_count = max(peak_count, counts[index + width] - counts[index])
                    window_ratio = valley_count * width / (peak_count * valley_size)
                    is_peak = peak_count >= _MIN_PEAK_FRACTION * (counts[high] - counts[low])
                    if is_peak and window_ratio < max_ratio:
                        # Without a continuity correction of half a count, empty windows are too significant.
                        contrast = compute_contrast(
                            peak_count - 0.5, 1.0 * width, valley_count + 0.5, valley_size
                        )
                        expected_count = (peak_count + valley_count) * valley_size / (width + valley_size)
                        window_score = np.sqrt(2 * contrast) - np.sqrt(
                            2 + 2 * np.log(row_count / expected_count)
                        )
                        if window_score > side_score:
                            side_score, side_ratio = window_score, window_ratio
                    width += 1 + width // 4 + width // 8
                score, ratio = min(score, side_score), max(ratio, side_ratio)
                if score <= best[0]:
                    break
            if score > best[0]:
                best = (score, ratio, start, end)
    return best


def scan_profile(positions: np.ndarray, row_count: int, max_ratio: float) -> tuple[float, float, np.ndarray]:
    """Find the interval within [0, 1] whose weaker side has the best scan score against it.

    The score is the root of twice the contrast, less its typical maximum over windows of that size among
    ``row_count`` rows. A peak window lies within [-1, 2], and the valley's density is under ``max_ratio`` times
    its own. Returns the score (``-inf`` if no window qualifies), the density ratio, and a mask of the valley's points.
    """
    bins = (positions + 1) * _BINS_PER_UNIT
    counts = np.searchsorted(np.sort(bins), np.arange(3 * _BINS_PER_UNIT + 1)).astype(np.float64)
    score, ratio, start, end = _scan_counts(counts, row_count, max_ratio)
    return score, ratio, (bins >= start) & (bins < end)


def count_wedge(
    columns: np.ndarray, apex: np.ndarray, a: np.ndarray, b: np.ndarray, slab: float
) -> np.ndarray:
    """Count the points within ``slab`` of the plane of the arms ``a`` and ``b``, which start at ``apex``.

    The point ``x * a + y * b`` has the depth ``x + y``, and lies at ``(x - y) / (x + y)`` across. The
    result is indexed by depth bin, and is cumulative across.
    """
    counts = np.zeros((DEPTH_BINS, 4 * HALF_GAP_BINS + 1))
    _fill_wedge(columns, apex, a, b, slab, counts)
    return counts.cumsum(axis=1)


@compile_kernel
def _fill_wedge(
    columns: np.ndarray, apex: np.ndarray, a: np.ndarray, b: np.ndarray, slab: float, counts: np.ndarray
) -> None:
    count = columns.shape[1]
    on_a, on_b, squared_norms = np.zeros(count), np.zeros(count), np.zeros(count)
    aa = ab = bb = 0.0
    for column in range(len(apex)):
        origin, step_a, step_b = apex[column], a[column], b[column]
        aa, ab, bb = aa + step_a * step_a, ab + step_a * step_b, bb + step_b * step_b
        for point in range(count):
            offset = columns[column, point] - origin
            on_a[point] += offset * step_a
            on_b[point] += offset * step_b
            squared_norms[point] += offset * offset
    if not aa * bb - ab * ab > 1e-9 * aa * bb:
        return
    scale = 1 / (aa * bb - ab * ab)
    for point in range(count):
        x = (bb * on_a[point] - ab * on_b[point]) * scale
        y = (aa * on_b[point] - ab * on_a[point]) * scale
        is_in_slab = squared_norms[point] - x * on_a[point] - y * on_b[point] <= slab * slab
        if is_in_slab & (abs(x - y) < 2 * (x + y)):
            across = min(HALF_GAP_BINS * ((x - y) / (x + y) + 2) + 1, 4.0 * HALF_GAP_BINS)
            counts[int(min(ARM_BINS * (x + y), DEPTH_BINS - 1.0)), int(across)] += 1


@compile_kernel
def scan_wedge(
    counts: np.ndarray, reference_counts: np.ndarray, reference_ratio: float, windows: np.ndarray
) -> float:
    """Return the best contrast between the poorer of a wedge's two arms and the gap between them.

    A row of ``windows`` holds, in bins: the half-width of the arms' windows, that of the gap's, the gap's
    shift from the middle, and the depth at which all three end. They may start at any depth.

    ``reference_counts`` is the same wedge in a null sample ``reference_ratio`` times as large, or is
    ignored if that ratio is 0. A contrast is capped at the evidence that the arms are fuller and the gap
    emptier than in the null sample.
    """
    best = 0.0
    for row in range(len(windows)):
        arm, gap, middle, end = (
            windows[row, 0],
            windows[row, 1],
            2 * HALF_GAP_BINS + windows[row, 2],
            windows[row, 3],
        )
        a, b = HALF_GAP_BINS, 3 * HALF_GAP_BINS
        on_a = on_b = between = null_a = null_b = null_between = 0.0
        for depth in range(end - 1, -1, -1):
            on_a += counts[depth, a + arm] - counts[depth, a - arm]
            on_b += counts[depth, b + arm] - counts[depth, b - arm]
            between += counts[depth, middle + gap] - counts[depth, middle - gap]
            null_a += reference_counts[depth, a + arm] - reference_counts[depth, a - arm]
            null_b += reference_counts[depth, b + arm] - reference_counts[depth, b - arm]
            null_between += reference_counts[depth, middle + gap] - reference_counts[depth, middle - gap]
            if min(on_a, on_b) * np.log1p(gap / arm) > best:  # The contrast with an empty gap is a bound.
                contrast = compute_contrast(min(on_a, on_b), 1.0 * arm, between, 1.0 * gap)
                if reference_ratio and contrast > best:
                    excess = compute_contrast(on_a + on_b, 1.0, null_a + null_b, reference_ratio)
                    # The noise of a far richer arm would hide the excess of the poorer in their sum.
                    poorer, null_poorer = (on_a, null_a) if on_a < on_b else (on_b, null_b)
                    excess = max(excess, compute_contrast(poorer, 1.0, null_poorer, reference_ratio))
                    contrast = min(
                        contrast, excess + compute_contrast(null_between, reference_ratio, between, 1.0)
                    )
                best = max(best, contrast)
    return best
