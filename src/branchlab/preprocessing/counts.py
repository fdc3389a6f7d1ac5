"""Recognise sequencing counts in a dense or sparse matrix, and normalise them."""

import numpy as np
from scipy import sparse

from branchlab._utils.transforms import MAX_DIMENSION
from branchlab.errors import TableError
from branchlab.tables.annotated import Matrix
from branchlab.tables.matrices import convert_to_dense

MAX_TESTED_CELLS = 2_000_000  # Evenly spaced rows with about this many cells decide for a larger matrix.
# Of the columns of a count table, such as a percentage of mitochondrial reads.
MAX_ANNOTATION_FRACTION = 0.05
# Counts are sparse. Intensities have no zeros or, where 0 means "not detected", no values just above it.
MIN_ZERO_FRACTION = 0.05  # Of all values.
MIN_ONE_FRACTION = 0.01  # Of the positive values.
# Counts have a variance of at least their mean (Poisson), where ratings, genotypes and flags have less.
MIN_COUNT_DISPERSION = 0.9
# Counts have no ceiling. If more of the columns reach the table's maximum, they are on a bounded scale, as pixels are.
MAX_SATURATED_FRACTION = 0.1
# Rows are what gets a label, so they are dropped instead of genes only if that keeps this many times the values.
MIN_ROW_REMOVAL_GAIN = 2


def find_count_columns(matrix: Matrix) -> np.ndarray:
    """Return a mask of the columns that hold counts if ``matrix`` is a wide table of raw counts, else all False.

    Missing values are ignored, and only most values need to be integers, because quantifiers split a read
    that maps to several genes.

    >>> counts = np.random.default_rng(0).negative_binomial(1, 0.3, (100, 60))
    >>> [bool(find_count_columns(values).any()) for values in (counts, np.log1p(counts), counts + 100)]
    [True, False, False]
    """
    row_count, column_count = matrix.shape
    if column_count <= MAX_DIMENSION or not row_count:
        return np.zeros(column_count, bool)
    sample = convert_to_dense(matrix[:: -(-row_count * column_count // MAX_TESTED_CELLS)])
    is_finite = np.isfinite(sample)
    values, value_counts = np.where(is_finite, sample, 0.0), is_finite.sum(axis=0)
    is_fractional = values != np.floor(values)
    is_count = ((matrix < 0).sum(axis=0) == 0) & (2 * is_fractional.sum(axis=0) <= value_counts)
    is_tested = is_count & (value_counts > 0)
    if np.mean(~is_count) > MAX_ANNOTATION_FRACTION or not is_tested.any():
        return np.zeros(column_count, bool)
    values, value_counts = values[:, is_tested], value_counts[is_tested]
    positive_count, maxima = np.count_nonzero(values), values.max(axis=0)
    means = values.sum(axis=0) / value_counts
    variances = np.square(values, dtype=float).sum(axis=0) / value_counts - means**2
    return is_count & bool(
        2 * is_fractional[:, is_tested].sum() < positive_count
        and positive_count <= (1 - MIN_ZERO_FRACTION) * value_counts.sum()
        and np.sum(values == 1) >= MIN_ONE_FRACTION * positive_count
        and np.mean(maxima == maxima.max()) <= MAX_SATURATED_FRACTION
        and np.mean(variances >= MIN_COUNT_DISPERSION * means) > 0.5
    )


def find_incomplete_genes(matrix: Matrix) -> np.ndarray:
    """Return a mask of the genes to leave out for a missing or infinite value, such as an outer join produces.

    A row without any value is disregarded. The mask is all False if the missing values are scattered over so
    many genes that their rows are the smaller loss.

    >>> find_incomplete_genes(np.array([[1, 0, np.nan], [2, 1, 0], [np.nan] * 3])).tolist()
    [False, False, True]
    """
    row_count, gene_count = matrix.shape
    if isinstance(matrix, np.ndarray):
        is_missing = ~np.isfinite(matrix)
    else:
        is_missing = sparse.csr_array(
            (~np.isfinite(matrix.data), matrix.indices, matrix.indptr), matrix.shape
        )
    if not (missing_counts := is_missing.sum(axis=1)).any():
        return np.zeros(gene_count, bool)
    is_incomplete = is_missing[missing_counts < gene_count].sum(axis=0) > 0
    complete_row_fraction = np.sum(missing_counts == 0) / row_count
    return is_incomplete & (MIN_ROW_REMOVAL_GAIN * np.mean(~is_incomplete) > complete_row_fraction)


def select_target_sum(matrix: Matrix, scaling: str = "auto") -> float | None:
    """Return the median row total if ``matrix`` holds raw counts or ``scaling`` is counts, and otherwise None."""
    if scaling == "auto" and find_count_columns(matrix).any() and not (matrix < 0).sum():
        scaling = "counts"
    if scaling != "counts":
        return None
    totals = _sum_complete_genes(matrix)
    return float(np.median(totals[totals > 0])) if (totals > 0).any() else 1.0


def normalize_counts(matrix: Matrix, target_sum: float | None, totals: np.ndarray | None = None) -> Matrix:
    """Scale each row to ``target_sum`` and apply log(1 + x). With None, only convert integers to floats.

    The rows' ``totals`` are by default those of the genes without missing values. Missing values stay missing.
    """
    matrix = matrix.astype(np.result_type(matrix.dtype, np.float32), copy=False)
    if target_sum is None:
        return matrix
    values = matrix if isinstance(matrix, np.ndarray) else matrix.data
    if (minimum := np.nanmin(values, initial=0)) < 0:
        raise TableError(f"Counts cannot be negative, but one is {minimum:g}.")
    totals = _sum_complete_genes(matrix) if totals is None else totals
    factors = (target_sum / np.where(totals == 0, 1, totals)).astype(matrix.dtype)
    if isinstance(matrix, np.ndarray):
        scaled = matrix * factors[:, None]
        return np.log1p(scaled, out=scaled)
    values = np.log1p(values * np.repeat(factors, np.diff(matrix.indptr)))
    return sparse.csr_array((values, matrix.indices.copy(), matrix.indptr.copy()), matrix.shape)


def describe_normalization(target_sum: float | None) -> str:
    """Return a parenthesis that describes ``normalize_counts``, or nothing for None."""
    if target_sum is None:
        return ""
    return f" (counts: each row was normalised to a total of {target_sum:,.6g}, then log(1 + x))"


def _sum_complete_genes(matrix: Matrix) -> np.ndarray:
    totals = matrix.sum(axis=1, dtype=np.float64)
    if np.isfinite(totals).all():
        return totals
    return matrix[:, ~find_incomplete_genes(matrix)].sum(axis=1, dtype=np.float64)
