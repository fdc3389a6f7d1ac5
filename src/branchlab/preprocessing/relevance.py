"""Find the columns that carry no structure: independent of all others, with one mode and no long tail.

Such a column, for example an acquisition time or a serial number, only stretches every shape along one more
axis. Each test can only keep a column, so a doubtful column stays in.
"""

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.special import betainc, chdtrc

from branchlab._utils.sampling import sample_rows
from branchlab.finder.ties import draw_dither

MIN_ROWS = 50  # With fewer, the tests would miss most dependence.
MAX_ROWS = 20_000
MAX_CELLS = 10_000_000
# In a wider table, many columns that each fail a test can carry a signal together, which PCA recovers. So only
# this many are tested, those of the largest standard deviation, and only a dominant one is left out.
MAX_COLUMNS = 100
MIN_DOMINANT_STD_RATIO = 10  # To the median standard deviation of the tested columns.
# In standard errors of a chance correlation. Only principal components are so uncorrelated. They hold no foreign
# column, and the finder estimates the noise from the last of them.
MAX_COMPONENT_CORRELATION = 0.1
DEPENDENCE_LEVEL = 0.01  # The probability that an independent column is taken for a dependent one.
POLYNOMIAL_DEGREES = (1, 2, 4)
MIN_TAIL_ROWS = 8
MAX_TAIL_FRACTION = 0.125
MAX_TAIL_RATIO = 1.5  # Of the length of a tail to that of an exponential tail with the same quartiles.
HISTOGRAM_BIN_COUNT = 64
WINDOW_BIN_COUNTS = (2, 4, 8, 16)
MIN_VALLEY_Z_SCORE = 3.8  # About 1% of uniform samples, the least favourable unimodal case, reach it.


def find_unrelated_columns(X: np.ndarray, seed: int, is_cosine: bool = False) -> np.ndarray:
    """Return a mask of the columns of the finite array ``X`` to leave out. At least two columns remain.

    Every column contributes to a row's direction, so with ``is_cosine`` only a dominant one is left out.

    >>> x, noise, time = np.random.default_rng(0).random((3, 300))
    >>> find_unrelated_columns(np.column_stack([x, x**2 + noise, time]), seed=0).tolist()
    [False, False, True]
    """
    is_unrelated, is_wide = np.zeros(X.shape[1], bool), X.shape[1] > MAX_COLUMNS
    if len(X) < MIN_ROWS or X.shape[1] < 3 or (not is_wide and _are_exactly_uncorrelated(X)):
        return is_unrelated
    sample = X[sample_rows(X, min(MAX_ROWS, MAX_CELLS // X.shape[1]), seed)]
    stds = sample.std(axis=0)
    tested = np.sort(np.argsort(-stds, kind="stable")[:MAX_COLUMNS])
    is_candidate = stds[tested] > MIN_DOMINANT_STD_RATIO * np.median(stds[tested])
    is_candidate |= not (is_wide or is_cosine)
    if is_candidate.any():
        is_unrelated[tested] = is_candidate & _find_structureless_columns(sample[:, tested], seed)
    return is_unrelated


def _find_structureless_columns(sample: np.ndarray, seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    # With dither, neither ties nor steps count as structure.
    columns = np.array(
        [values + draw_dither(values, rng) for values in (sample - np.median(sample, axis=0)).T]
    )
    has_shape = np.array([_has_valley(values) or _has_long_tail(values) for values in columns])
    p_values = _test_dependence(columns)
    # Selecting a pair that is dependent by chance would hand the finder that chance pattern. So columns are
    # left out only if two others have structure at a level that is corrected for the whole table.
    has_structure = np.sum(has_shape | (p_values <= DEPENDENCE_LEVEL / len(columns))) >= 2
    return has_structure & ~has_shape & (p_values > DEPENDENCE_LEVEL)


def _are_exactly_uncorrelated(X: np.ndarray) -> bool:
    covariances = np.cov(X.T)
    stds = np.sqrt(covariances.diagonal())
    limits = MAX_COMPONENT_CORRELATION / np.sqrt(len(X)) * np.outer(stds, stds)
    return bool((np.abs(np.triu(covariances, 1)) <= limits).all())


def _has_valley(values: np.ndarray) -> bool:
    """Return True if some interval holds significantly fewer values than one of equal width on each side.

    The finder's ``scan_profile`` looks between two known modes, in bins too wide for a column with many.
    """
    low, high = np.quantile(values, [0.002, 0.998])
    counts = np.histogram((values - low) / (high - low or 1), HISTOGRAM_BIN_COUNT, (0, 1))[0]
    for width in WINDOW_BIN_COUNTS:
        sums = np.convolve(counts, np.ones(width), "valid")
        peaks = np.minimum(np.maximum.accumulate(sums), np.maximum.accumulate(sums[::-1])[::-1])
        if (peaks - sums > MIN_VALLEY_Z_SCORE * np.sqrt(peaks + sums)).any():
            return True
    return False


def _has_long_tail(values: np.ndarray) -> bool:
    """Return True if a tail is longer than an exponential one, as it is where a rare arm leaves the bulk."""
    tail_fraction = min(MIN_TAIL_ROWS / len(values), 0.02)
    fractions = np.array([0.25, tail_fraction])
    quartiles, extremes = np.abs(np.quantile(values, [fractions, 1 - fractions]) - np.median(values)).T
    return bool((extremes > MAX_TAIL_RATIO * np.log2(0.5 / tail_fraction) * quartiles).any())


def _test_dependence(columns: np.ndarray) -> np.ndarray:
    """Return each column's p-value for independence of all others, Bonferroni-corrected over its tests."""
    orders = np.argsort(columns, axis=1)
    ranks = (np.argsort(orders, axis=1) + 0.5) / columns.shape[1]
    p_values = 2 * np.minimum(_test_rank_polynomials(ranks), _test_tail_concentration(ranks, orders))
    np.fill_diagonal(p_values, 1)
    return 2 * (len(columns) - 1) * np.minimum(p_values, p_values.T).min(axis=1)


def _test_rank_polynomials(ranks: np.ndarray) -> np.ndarray:
    """Test each pair of columns by the correlations of Legendre polynomials of their ranks (a smooth test)."""
    (column_count, row_count), max_degree = ranks.shape, max(POLYNOMIAL_DEGREES)
    scores = legvander(2 * ranks.T - 1, max_degree)[..., 1:].reshape(row_count, -1)
    squares = (row_count - 1) * np.corrcoef(scores.T).reshape((column_count, max_degree) * 2) ** 2
    p_values = [
        chdtrc(degree**2, squares[:, :degree, :, :degree].sum(axis=(1, 3))) for degree in POLYNOMIAL_DEGREES
    ]
    return len(p_values) * np.min(p_values, axis=0)


def _test_tail_concentration(ranks: np.ndarray, orders: np.ndarray) -> np.ndarray:
    """Test whether the extreme rows of one column lie close together in another, as those of an arm do.

    Under independence their ranks in the other column are uniform, so the span of a run of them is beta distributed.
    """
    p_values, size = [], MIN_TAIL_ROWS
    while size <= max(MIN_TAIL_ROWS, MAX_TAIL_FRACTION * ranks.shape[1]):
        gap_count = 3 * size // 4
        for rows in (orders[:, :size], orders[:, -size:]):
            tails = np.sort(ranks[:, rows], axis=2)
            spans = (tails[..., gap_count:] - tails[..., :-gap_count]).min(axis=2)
            p_values.append((size - gap_count) * betainc(gap_count, size - gap_count + 1, spans))
        size *= 2
    return len(p_values) * np.min(p_values, axis=0)
