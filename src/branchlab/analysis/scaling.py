"""Select the column scaling that gives the finder the strongest evidence."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from branchlab._utils.transforms import MAX_DIMENSION
from branchlab.errors import InputError, TableError
from branchlab.finder.estimator import BranchFinder

# Up to this ratio of standard deviations, standardising changes little, and a second test would only cost power.
MAX_SIMILAR_STD_RATIO = 1.5
DOMINANT_STD_RATIO = 3  # a column dominates if its standard deviation is this many times the second largest
# Counts have a variance of at least their mean (Poisson), where ratings, genotypes and flags have less.
MIN_COUNT_DISPERSION = 0.9
# Counts have no ceiling. If more of the columns reach the table's maximum, they are on a bounded scale, as pixels are.
MAX_SATURATED_FRACTION = 0.1
MAX_ANNOTATION_FRACTION = (
    0.05  # Of the columns of a count table, such as a percentage of mitochondrial reads.
)


class ScaledFeatures(NamedTuple):
    """The name of a scaling, and all feature columns under it, as the finder receives them.

    ``stds`` are the divisors of the scaling standard, and ``target_sum`` is the row total of the scaling counts.
    """

    scaling: str
    points: np.ndarray
    stds: np.ndarray | None = None
    target_sum: float | None = None

    def scale_rows(self, X: np.ndarray) -> np.ndarray:
        """Apply the scaling to rows in the units of the table."""
        if self.target_sum is None:
            return X if self.stds is None else X / self.stds
        if (X < 0).any():
            raise TableError(
                f"With `scaling` counts no value may be negative, but the table has {X.min():g}."
            )
        totals = X.sum(axis=1, keepdims=True)
        scaled = X * (self.target_sum / np.where(totals > 0, totals, 1))
        return np.log1p(scaled, out=scaled)


class ScaledRows(np.ndarray):
    """The type of a view that marks rows as scaled, so that ``ScaledBranchFinder`` accepts them."""


class ScaledBranchFinder(BranchFinder):
    """A finder that was fitted to scaled columns. It cannot infer the units of rows, so it rejects unmarked ones.

    ``predict``, ``label_rows`` and a trajectory's ``locate_rows`` all call ``embed_rows``. ``plot_skeleton``
    compares its argument with ``scaled_points_``.
    """

    def fit(self, X: ArrayLike, y: Any = None, *, clusters: ArrayLike | None = None) -> BranchFinder:
        """Fit the finder, and keep a reference to ``X`` in ``scaled_points_``."""
        self.scaled_points_ = X
        return super().fit(X, y, clusters=clusters)

    def embed_rows(self, X: ArrayLike) -> np.ndarray:
        """Embed ``ScaledRows``, and raise ``InputError`` for any other ``X``."""
        if not isinstance(X, ScaledRows):
            raise InputError(
                "analysis.finder was fitted to scaled columns, so neither it nor its trajectory accepts rows in "
                "the units of the table. Call analysis.predict(table), which applies the same columns and scaling."
            )
        return super().embed_rows(np.asarray(X))

    def __sklearn_clone__(self) -> BranchFinder:
        return BranchFinder(**self.get_params())


class ScalingResult(NamedTuple):
    """The selected features, the finder fitted to them, and the number of branches under each tested scaling."""

    scaled: ScaledFeatures
    finder: BranchFinder
    branch_counts: dict[str, int]


def select_scaling(
    X: np.ndarray,
    scaling: str,
    alpha: float,
    clusters: Any = None,
    needs_resamples: bool = False,
    **options: Any,
) -> ScalingResult:
    """Fit the finder under each candidate scaling, and select the one with the stronger evidence.

    Raw values fail if one column has other units. Standardising fails on principal components, because it
    inflates their noise. ``alpha`` is divided equally among the candidates (Bonferroni).
    ``clusters`` goes to ``BranchFinder.fit``, and ``options`` to its constructor. A finder without branches
    may have ``n_resamples=0``, unless ``needs_resamples``.
    """
    stds = compute_robust_stds(X)
    if scaling != "auto":
        scalings = [scaling]
    elif options.get("metric") == "cosine" or stds.max() <= MAX_SIMILAR_STD_RATIO * stds.min():
        scalings = ["raw"]
    else:  # the first wins a tie
        scalings = ["raw", "standard"] if _are_principal_components(X, stds) else ["standard", "raw"]
    candidates = [_fit_scaling(X, name, stds) for name in scalings]

    def fit_finder(scaled: ScaledFeatures, **overrides: Any) -> BranchFinder:
        finder_type = BranchFinder if scaled.scaling == "raw" else ScaledBranchFinder
        finder = finder_type(alpha=alpha / len(candidates), **options, **overrides)
        return finder.fit(scaled.points, clusters=clusters)

    if len(candidates) == 1:
        finder = fit_finder(candidates[0])
        return ScalingResult(candidates[0], finder, {scalings[0]: len(finder.branches_)})
    trials = [fit_finder(scaled, n_resamples=0) for scaled in candidates]
    second_largest, largest = np.sort(stds)[-2:]
    best_index = int(
        _has_stronger_evidence(
            trials[1],
            trials[0],
            is_dominated=scalings[0] != "raw" and largest > DOMINANT_STD_RATIO * second_largest,
        )
    )
    branch_counts = {name: len(trial.branches_) for name, trial in zip(scalings, trials, strict=True)}
    # Resampling adds the support of each branch, and changes no label.
    needs_resamples = needs_resamples or branch_counts[scalings[best_index]] > 0
    finder = fit_finder(candidates[best_index]) if needs_resamples else trials[best_index]
    return ScalingResult(candidates[best_index], finder, branch_counts)


def find_count_columns(X: np.ndarray) -> np.ndarray:
    """Return a mask of the columns that hold counts if ``X`` is a wide table of raw counts, else all False."""
    is_count = np.zeros(X.shape[1], bool)
    if X.shape[1] <= MAX_DIMENSION or not len(X):
        return is_count
    statistics = [
        (
            ((block >= 0) & (block == np.floor(block))).all(axis=0),
            block.max(axis=0),
            block.mean(axis=0),
            block.var(axis=0),
        )
        for block in _iterate_column_blocks(X)
    ]
    is_count, maxima, means, variances = map(np.concatenate, zip(*statistics, strict=True))
    return is_count & bool(
        np.mean(~is_count) <= MAX_ANNOTATION_FRACTION
        and np.mean(maxima == maxima[is_count].max()) <= MAX_SATURATED_FRACTION
        and np.mean(variances >= MIN_COUNT_DISPERSION * means) > 0.5
    )


def _fit_scaling(X: np.ndarray, name: str, stds: np.ndarray) -> ScaledFeatures:
    """Scale ``X``. Counts are normalised to the median row total and log-transformed, as is usual for sequencing."""
    scaled = ScaledFeatures(name, X, stds if name == "standard" else None)
    if name == "counts":
        totals = X.sum(axis=1)
        scaled = scaled._replace(target_sum=float(np.median(totals[totals > 0])) if totals.max() > 0 else 1.0)
    return scaled._replace(points=scaled.scale_rows(X))


def compute_robust_stds(X: np.ndarray) -> np.ndarray:
    """Return each column's standard deviation, with outliers clipped so that they cannot inflate it."""
    stds = []
    for block in _iterate_column_blocks(X):
        low, high = np.quantile(block, [0.01, 0.99], axis=0)
        margin = np.where(high > low, high - low, np.inf)
        stds.append(block.clip(low - margin, high + margin).std(axis=0))
    all_stds = np.concatenate(stds)
    return np.where(all_stds > 0, all_stds, all_stds.max() or 1)


def _has_stronger_evidence(finder: BranchFinder, other: BranchFinder, is_dominated: bool) -> bool:
    """Compare the total branch evidence of two finders or, if neither has any, their cluster counts.

    ``is_dominated`` means that ``finder`` saw raw values that one column dominates. It then needs twice the
    evidence: a compressed shape keeps its density gaps but is labelled poorly, and that column's rounding
    alone can create clusters.
    """
    evidence, other_evidence = (fitted.branches_["evidence"].sum() for fitted in (finder, other))
    if evidence or other_evidence:
        return evidence > other_evidence * (2 if is_dominated else 1)
    return not is_dominated and finder.cluster_labels_.max() > other.cluster_labels_.max()


def _are_principal_components(X: np.ndarray, stds: np.ndarray) -> bool:
    """Return whether the columns are uncorrelated and ordered by decreasing standard deviation."""
    if X.shape[1] < 3 or (stds[1:] > 1.1 * stds[:-1]).any():
        return False
    return bool(np.abs(np.triu(np.cov(X[:, :5].T) / np.outer(stds[:5], stds[:5]), 1)).max() < 0.1)


def _iterate_column_blocks(X: np.ndarray) -> Iterator[np.ndarray]:
    width = max(1, 2_000_000 // len(X))
    return (X[:, start : start + width] for start in range(0, X.shape[1], width))
