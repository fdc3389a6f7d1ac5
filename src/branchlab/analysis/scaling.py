"""Select the column scaling that gives the finder the strongest evidence."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from branchlab.errors import InputError
from branchlab.finder.estimator import BranchFinder
from branchlab.preprocessing.preprocessor import PreprocessedTable
from branchlab.preprocessing.scaling import ScaledFeatures, Scaler

DOMINANT_STD_RATIO = 3  # a column dominates if its standard deviation is this many times the second largest


class ScaledBranchFinder(BranchFinder):
    """A finder that was fitted to scaled columns. It cannot infer the units of an array, so it rejects one.

    ``predict``, ``label_rows`` and a trajectory's ``locate_rows`` all call ``embed_rows``. ``plot_skeleton``
    compares its argument with ``scaled_points_``.
    """

    def fit(self, X: ArrayLike, y: Any = None, *, clusters: ArrayLike | None = None) -> BranchFinder:
        """Fit the finder, and keep a reference to ``X`` in ``scaled_points_``."""
        self.scaled_points_ = X
        return super().fit(X, y, clusters=clusters)

    def embed_rows(self, X: ArrayLike | ScaledFeatures) -> np.ndarray:
        """Embed a preprocessor's ``ScaledFeatures``, and raise ``InputError`` for any other ``X``."""
        if not isinstance(X, ScaledFeatures):
            raise InputError(
                "analysis.finder was fitted to scaled columns, so neither it nor its trajectory accepts rows in "
                "the units of the table. Call analysis.predict(table), which applies the same columns and scaling."
            )
        return super().embed_rows(X.points)

    def __sklearn_clone__(self) -> BranchFinder:
        return BranchFinder(**self.get_params())


class ScalingResult(NamedTuple):
    """The selected scaling, its features, their finder, and the number of branches under each tested scaling."""

    scaler: Scaler
    scaled: ScaledFeatures
    finder: BranchFinder
    branch_counts: dict[str, int]


def select_scaling(
    table: PreprocessedTable,
    scalers: list[Scaler],
    alpha: float,
    clusters: Any = None,
    needs_resamples: bool = False,
    **options: Any,
) -> ScalingResult:
    """Fit the finder under each candidate scaling, and select the one with the stronger evidence.

    ``table`` is scaled with the first of ``scalers``, which wins a tie.
    ``alpha`` is divided equally among the candidates (Bonferroni).
    ``clusters`` goes to ``BranchFinder.fit``, and ``options`` to its constructor. A finder without branches
    may have ``n_resamples=0``, unless ``needs_resamples``.
    """
    candidates = [table.scaled, *(scaler.transform(table.features) for scaler in scalers[1:])]

    def fit_finder(scaled: ScaledFeatures, **overrides: Any) -> BranchFinder:
        finder_type = BranchFinder if scaled.scaling == "raw" else ScaledBranchFinder
        finder = finder_type(alpha=alpha / len(candidates), **options, **overrides)
        return finder.fit(scaled.points, clusters=clusters)

    if len(candidates) == 1:
        finder = fit_finder(candidates[0])
        return ScalingResult(scalers[0], candidates[0], finder, {scalers[0].name: len(finder.branches_)})
    trials = [fit_finder(scaled, n_resamples=0) for scaled in candidates]
    stds = scalers[0].stds  # None if raw values are the more plausible
    is_dominated = stds is not None and stds.max() > DOMINANT_STD_RATIO * np.sort(stds)[-2]
    best_index = int(_has_stronger_evidence(trials[1], trials[0], is_dominated))
    branch_counts = {scaler.name: len(trial.branches_) for scaler, trial in zip(scalers, trials, strict=True)}
    # Resampling adds the support of each branch, and changes no label.
    needs_resamples = needs_resamples or len(trials[best_index].branches_) > 0
    finder = fit_finder(candidates[best_index]) if needs_resamples else trials[best_index]
    return ScalingResult(scalers[best_index], candidates[best_index], finder, branch_counts)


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
