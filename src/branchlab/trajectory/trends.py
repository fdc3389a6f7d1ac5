"""Fit each column as a smooth function of pseudotime, and rank the changes along lineages and across forks."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.interpolate import BSpline

from branchlab._utils.validation import check_known_names, check_real_array
from branchlab.errors import InputError
from branchlab.tables.annotated import Matrix
from branchlab.tables.matrices import convert_to_dense, select_varying_columns
from branchlab.tables.names import deduplicate_names
from branchlab.trajectory.result import Trajectory

BASIS_SIZE, SPLINE_DEGREE = 10, 3  # enough for a transient peak or a switch
SMOOTHING = 1e-3  # The penalty on differences of adjacent coefficients, per row, if pseudotime is uniform.
# Where rows are sparse the penalty grows in inverse proportion, down to this relative density. A curve then crosses a
# gap in pseudotime without a bump.
MIN_RELATIVE_DENSITY = 0.01
CHUNK_VALUE_COUNT = 2_000_000  # per step, which bounds the temporary memory
RANGE_QUANTILES = (0.01, 0.99)  # of a lineage's pseudotimes. Beyond them, too few rows constrain a curve.
MIN_LINEAGE_ROWS = 12  # above BASIS_SIZE
GRID_SIZE = 50
LINEAGE_COLUMNS = ["lineage", "lineage_name", "column", "r_squared", "change", "amplitude", "peak_time"]
FORK_COLUMNS = ["fork", "fork_time", "lineages", "lineage_names", "column", "effect_size", "difference"]


class RootedRows(Protocol):
    """The attributes of a ``Trajectory`` that trends need. An AnnData stores them too."""

    @property
    def pseudotime(self) -> np.ndarray: ...
    @property
    def segment_labels(self) -> np.ndarray: ...
    @property
    def segments(self) -> pd.DataFrame: ...
    @property
    def lineages(self) -> pd.DataFrame: ...


class LineageFit(NamedTuple):
    """The splines of all columns along one lineage, with their weighted variances and explained fractions."""

    spline: BSpline
    start: float
    end: float
    variances: np.ndarray
    r_squared: np.ndarray


class Fork(NamedTuple):
    """The pseudotime of a fork, and the lineages on each of its sides."""

    time: float
    sides: list[tuple[int, ...]]


@dataclass(frozen=True, repr=False, eq=False)
class Trends:
    """How each column changes with pseudotime. ``compute_trends`` returns it.

    The same rows chose the lineages, so the tables hold effect sizes and no p-values.

    Attributes
    ----------
    names : list of str
        The columns that vary and are finite.
    fits : dict of int to LineageFit
        The splines of each lineage that has at least 12 rows.
    forks : list of Fork
        The forks, in the order of their pseudotime.
    bounds : numpy.ndarray of shape (2, n_columns)
        The minimum and the maximum of each column, to which its curves are clipped.
    lineage_names : list of str
        The name of each lineage.
    """

    names: list[str]
    fits: dict[int, LineageFit]
    forks: list[Fork]
    bounds: np.ndarray
    lineage_names: list[str]

    def __repr__(self) -> str:
        return f"Trends(n_columns={len(self.names)}, n_lineages={len(self.fits)}, n_forks={len(self.forks)})"

    @cached_property
    def along_lineages(self) -> pd.DataFrame:
        """A row per lineage and column, by descending ``r_squared``, the adjusted fraction of explained variance.

        ``change`` is the curve's last value minus its first, ``amplitude`` its maximum minus its minimum, and
        ``peak_time`` the pseudotime of its maximum.
        """
        tables = []
        for lineage, fit in self.fits.items():
            times = np.linspace(fit.start, fit.end, GRID_SIZE)
            curves = fit.spline(times).clip(*self.bounds)
            shape = curves[-1] - curves[0], np.ptp(curves, axis=0), times[curves.argmax(axis=0)]
            values = lineage, self.lineage_names[lineage], self.names, fit.r_squared, *shape
            table = pd.DataFrame(dict(zip(LINEAGE_COLUMNS, values, strict=True)))
            tables.append(table.sort_values("r_squared", ascending=False, kind="stable"))
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=LINEAGE_COLUMNS)

    @cached_property
    def across_forks(self) -> pd.DataFrame:
        """A row per side of a fork and column, by descending ``effect_size``.

        ``difference`` is the mean curve of the side's ``lineages`` minus that of the other sides, averaged over
        the pseudotimes past the fork that both reach. ``effect_size`` divides it by the column's standard deviation.
        """
        tables = [table for index in range(len(self.forks)) for table in self._compare_sides(index)]
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=FORK_COLUMNS)

    def compute_curves(self, columns: str | Iterable[str]) -> pd.DataFrame:
        """Evaluate the curves of some columns along every lineage.

        Parameters
        ----------
        columns : str or list of str
            Some of ``names``.

        Returns
        -------
        pandas.DataFrame
            The columns ``column``, ``lineage``, ``pseudotime`` and ``value``, with 50 rows per curve.
        """
        columns = [columns] if isinstance(columns, str) else list(columns)
        check_known_names(columns, self.names, "column")
        records = []
        for name in columns:
            index = self.names.index(name)
            for lineage, fit in self.fits.items():
                times = np.linspace(fit.start, fit.end, GRID_SIZE)
                values = BSpline(fit.spline.t, fit.spline.c[:, index], SPLINE_DEGREE)(times)
                pairs = zip(times, values.clip(*self.bounds[:, index]), strict=True)
                records += [(name, lineage, time, value) for time, value in pairs]
        return pd.DataFrame(records, columns=["column", "lineage", "pseudotime", "value"])

    def _compare_sides(self, index: int) -> Iterator[pd.DataFrame]:
        fork = self.forks[index]
        fits = {
            lineage: self.fits[lineage] for side in fork.sides for lineage in side if lineage in self.fits
        }
        for side in fork.sides:
            own = [fit for lineage, fit in fits.items() if lineage in side]
            others = [fit for lineage, fit in fits.items() if lineage not in side]
            end = min(max((fit.end for fit in group), default=-np.inf) for group in (own, others))
            if end <= fork.time:
                continue
            times = np.linspace(fork.time, end, GRID_SIZE)
            difference = self._average_curves(own, times) - self._average_curves(others, times)
            stds = np.sqrt(np.mean([fit.variances for fit in fits.values()], axis=0))
            effect_size = difference / np.where(stds > 0, stds, np.inf)
            side_name = ", ".join(self.lineage_names[lineage] for lineage in side)
            values = (
                index,
                fork.time,
                [side] * len(self.names),
                side_name,
                self.names,
                effect_size,
                difference,
            )
            table = pd.DataFrame(dict(zip(FORK_COLUMNS, values, strict=True)))
            yield table.sort_values("effect_size", ascending=False, kind="stable")

    def _average_curves(self, fits: list[LineageFit], times: np.ndarray) -> np.ndarray:
        """Average each column over ``times``, and at each time over the lineages that reach it."""
        is_reached = np.array([times <= fit.end for fit in fits])
        weights = is_reached / is_reached.sum(axis=0) / len(times)
        return np.sum(
            [
                row @ fit.spline(times.clip(fit.start, fit.end)).clip(*self.bounds)
                for row, fit in zip(weights, fits, strict=True)
            ],
            axis=0,
        )


def compute_trends(trajectory: Trajectory, X: Any, names: Sequence[str] | None = None) -> Trends:
    """Find the columns that change along each lineage of a trajectory, and across each fork.

    Each column is fitted along each lineage by a penalised cubic spline. A lineage has the rows of its
    segments, so the rows before a fork count fully for all lineages beyond it, however rare.

    Parameters
    ----------
    trajectory : Trajectory
        The result of ``BranchFinder.infer_trajectory``.
    X : array_like, pandas.DataFrame or sparse matrix of shape (n_samples, n_columns)
        Any measurements of the trajectory's rows, in their order. A sparse matrix stays sparse.
    names : sequence of str, optional
        The names of the columns. By default a DataFrame's own, or ``column_1``, ``column_2`` and so on.

    Returns
    -------
    Trends
        The tables ``along_lineages`` and ``across_forks``, and the method ``compute_curves``.

    Examples
    --------
    >>> import branchlab as bl
    >>> X, _ = bl.make_star(18, 0.1, random_state=0)
    >>> trajectory = bl.BranchFinder(n_resamples=0).fit(X).infer_trajectory(int(X[:, 0].argmax()))
    >>> bl.compute_trends(trajectory, X, ["x", "y"])
    Trends(n_columns=2, n_lineages=2, n_forks=1)
    """
    values = sparse.csr_array(X) if sparse.issparse(X) else check_real_array(X, "X")
    row_count = len(trajectory.pseudotime)
    if values.ndim != 2 or values.shape[0] != row_count:
        raise InputError(f"X must have the trajectory's {row_count:,} rows, got the shape {values.shape}.")
    column_names = deduplicate_names(
        getattr(X, "columns", [""] * values.shape[1]) if names is None else names
    )
    if len(column_names) != values.shape[1]:
        raise InputError(f"names must have {values.shape[1]:,} entries, got {len(column_names):,}.")
    return fit_trends(values, column_names, trajectory)


def fit_trends(values: Matrix, names: list[str], tree: RootedRows, rows: Any = slice(None)) -> Trends:
    """Run ``compute_trends`` on the validated ``values`` of some ``rows``. Rows without pseudotime are ignored."""
    forks, lineage_names = list_forks(tree.segments, tree.lineages), list(tree.lineages["name"])
    pseudotime, segment_labels = tree.pseudotime[rows], tree.segment_labels[rows]
    if not (is_connected := np.isfinite(pseudotime)).all():
        values, pseudotime, segment_labels = (
            each[is_connected] for each in (values, pseudotime, segment_labels)
        )
    if not len(pseudotime):
        return Trends([], {}, forks, np.empty((2, 0)), lineage_names)
    values, names = select_varying_columns(values, names)
    bounds = np.array(
        [convert_to_dense(each).ravel() for each in (values.min(axis=0), values.max(axis=0))], float
    )
    fits = {}
    for lineage, (path, length) in enumerate(tree.lineages[["segments", "length"]].itertuples(index=False)):
        # Rows that are later than the tip belong to a population without a lineage of its own.
        is_member = np.isin(segment_labels, path) & (pseudotime <= length)
        fits[lineage] = _fit_lineage(values, bounds, pseudotime, is_member.astype(float))
    return Trends(names, {lineage: fit for lineage, fit in fits.items() if fit}, forks, bounds, lineage_names)


def list_forks(segments: pd.DataFrame, lineages: pd.DataFrame) -> list[Fork]:
    """List where the ``lineages`` separate, by pseudotime. A root that lies mid-way is a fork at 0."""
    sides_by_parent: dict[int, dict[int, tuple[int, ...]]] = {}
    for lineage, path in enumerate(lineages["segments"]):
        for segment in path:
            sides = sides_by_parent.setdefault(segments["parent"].iloc[segment], {})
            sides[segment] = (*sides.get(segment, ()), lineage)
    return sorted(
        Fork(float(segments["start"].iloc[min(sides)]), list(sides.values()))
        for sides in sides_by_parent.values()
        if len(sides) > 1
    )


def _fit_lineage(
    values: Matrix, bounds: np.ndarray, pseudotime: np.ndarray, weights: np.ndarray
) -> LineageFit | None:
    """Solve the weighted normal equations for all columns at once. Return None for too few rows or times."""
    if (total := weights.sum()) < MIN_LINEAGE_ROWS:
        return None
    start, end = np.quantile(pseudotime, RANGE_QUANTILES, weights=weights, method="inverted_cdf")
    if start == end:
        return None
    step = (end - start) / (BASIS_SIZE - SPLINE_DEGREE)
    knots = start + step * np.arange(-SPLINE_DEGREE, BASIS_SIZE + 1)
    basis = BSpline(knots, np.eye(BASIS_SIZE), SPLINE_DEGREE)
    # Sums of squares lose precision far from 0. A sparse matrix is near 0 already.
    offsets = bounds[0] if isinstance(values, np.ndarray) else np.zeros(values.shape[1])
    gram, moments, mean_squares = _accumulate_moments(
        values, offsets, basis, pseudotime.clip(start, end), weights / total
    )
    densities = gram.sum(axis=0) / basis(np.linspace(start, end, GRID_SIZE)).mean(axis=0)
    penalties = SMOOTHING / np.minimum(densities[1:], densities[:-1]).clip(MIN_RELATIVE_DENSITY, 1)
    differences = np.diff(np.eye(BASIS_SIZE), axis=0)
    inverse = np.linalg.inv(gram + differences.T * penalties @ differences)
    coefficients = inverse @ moments
    variances = np.maximum(mean_squares - moments.sum(axis=0) ** 2, 0)  # the basis functions sum to 1
    residual_variances = mean_squares - (coefficients * (2 * moments - gram @ coefficients)).sum(axis=0)
    residual_variances *= (total - 1) / (total - np.trace(inverse @ gram))  # adjusts R-squared for few rows
    # A column that varies only in the rows of other lineages has a variance of rounding errors here.
    is_varying = variances > 1e-9 * (bounds[1] - bounds[0]) ** 2
    r_squared = np.where(is_varying, 1 - residual_variances / np.where(is_varying, variances, 1), 0).clip(
        0, 1
    )
    return LineageFit(BSpline(knots, coefficients + offsets, SPLINE_DEGREE), start, end, variances, r_squared)


def _accumulate_moments(
    values: Matrix, offsets: np.ndarray, basis: BSpline, times: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the weighted sums of basis by basis, basis by values, and squared values, less ``offsets``."""
    gram, moments = np.zeros((BASIS_SIZE, BASIS_SIZE)), np.zeros((BASIS_SIZE, values.shape[1]))
    square_sums = np.zeros(values.shape[1])
    step = max(1, CHUNK_VALUE_COUNT // (BASIS_SIZE + values.size // len(times)))
    for rows in (slice(start, start + step) for start in range(0, len(times), step)):
        chunk = values[rows] - offsets if isinstance(values, np.ndarray) else values[rows].astype(np.float64)
        design = basis(times[rows])
        weighted_design = design.T * weights[rows]
        gram += weighted_design @ design
        moments += weighted_design @ chunk
        square_sums += weights[rows] @ chunk**2
    return gram, moments, square_sums
