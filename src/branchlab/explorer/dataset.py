"""The explorer's current dataset, with lazily computed and cached fits."""

import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import sklearn
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from branchlab._utils.validation import check_points, encode_labels
from branchlab.baselines.algorithms import Algorithm
from branchlab.baselines.planning import create_plan
from branchlab.baselines.presets import COMPARED_SETTINGS, PUBLISHED_ALGORITHMS, scale_compared_setting
from branchlab.datasets.star import make_star
from branchlab.errors import ParameterError
from branchlab.hierarchy.cache import HierarchyCache
from branchlab.metrics.ari import bayes_ceiling, compute_row_aris
from branchlab.metrics.matching import match_labels
from branchlab.plots.points import fit_projection
from branchlab.plots.projection import Projection, compute_bounds
from branchlab.plots.style import PALETTE
from branchlab.study.store.schema import DatasetKey
from branchlab.sweeps.plan import SweepPlan
from branchlab.tables.alignment import align_rows

ControlValues = Mapping[str, Any]
STAR_CONTROLS = ("branch_length", "noise_ratio", "n_arms", "sample")
METHODS = ("FLASC", "k-means", "HDBSCAN*")
FINDER = "BranchFinder"
REPEATS = 10
MAX_DISPLAYED_ROWS = 3000


class FinderFit(NamedTuple):
    """A fitted ``finder``, its ``labels`` of the dataset's ``X``, and its tables with their final p-values."""

    finder: Any
    labels: np.ndarray
    branches: pd.DataFrame
    candidates: pd.DataFrame


def select_method_values(method: str, values: ControlValues) -> ControlValues:
    """Key the control ``values`` by the parameter names of ``method``."""
    return {**values, "min_cluster_size": values["flasc_min_cluster_size"]} if method == "FLASC" else values


def configure_algorithm(method: str, values: ControlValues) -> Algorithm:
    """Return a published algorithm whose only setting is the current control ``values``."""
    published = PUBLISHED_ALGORITHMS[method]
    if published.told:
        return Algorithm(estimator=published.estimator, fixed={published.told: values[published.told]})
    method_values = select_method_values(method, values)
    fixed = {name: method_values.get(name, value) for name, value in published.fixed.items()}
    return published.model_copy(
        update={"fixed": fixed, "grid": {name: [method_values[name]] for name in published.grid}}
    )


def get_star_seed(star: ControlValues) -> int:
    """Return the seed of the first repeat. It ignores length and noise, so those sliders move the same points."""
    return int(star["sample"]) * REPEATS


@lru_cache(maxsize=2 * len(METHODS))
def _create_cached_plan(algorithm: str) -> SweepPlan:
    """Validate an algorithm, passed as JSON, once for all the datasets of a slider drag."""
    return create_plan(Algorithm.model_validate_json(algorithm))


class ExplorerDataset:
    """Validated points with optional true labels. Caches their hierarchies and each method's last fit.

    In ``y``, -1 marks a row without a known label. ``seed`` seeds the estimators.
    """

    def __init__(
        self,
        X: np.ndarray,
        y: np.ndarray | None,
        star: ControlValues | None = None,
        seed: int = 0,
        index: pd.Index | None = None,
        class_names: Sequence[str] = (),
    ) -> None:
        self.X, self.y, self.star, self.seed = X, y, star, seed
        self.index, self.class_names = index, class_names
        self.hierarchies = HierarchyCache(X)
        self._fits: dict[str, tuple[Any, Any]] = {}
        self._last_labels: dict[str, np.ndarray] = {}

    @cached_property
    def repeats(self) -> list["ExplorerDataset"]:
        """The other random samples of this star."""
        assert self.star is not None
        return [create_star_dataset(self.star, repeat) for repeat in range(1, REPEATS)]

    @cached_property
    def ceiling(self) -> float:
        return bayes_ceiling(self.X, self.y) if self.star and self.y is not None else np.nan

    @cached_property
    def displayed_rows(self) -> np.ndarray:
        """The indices of the displayed rows: all, or a sample of a large array."""
        return np.sort(np.random.default_rng(0).permutation(len(self.X))[:MAX_DISPLAYED_ROWS])

    @cached_property
    def projection(self) -> Projection:
        """The displayed rows in two dimensions."""
        project = fit_projection(self.X[self.displayed_rows])
        points = project(self.X[self.displayed_rows])
        return Projection(points, project, compute_bounds(points))

    @cached_property
    def class_colors(self) -> np.ndarray:
        """The palette index of each row's true label."""
        assert self.y is not None
        return self.y

    @cached_property
    def legend(self) -> list[tuple[int, str]]:
        """The palette index and the name of each class."""
        names = pd.Series(self.class_names, dtype=object)
        shared_names = names.groupby(names.index % len(PALETTE))
        legend = [
            (int(color), group.iloc[0] + (f" and {len(group) - 1:,} more" if len(group) > 1 else ""))
            for color, group in shared_names
        ]
        return legend + [(-1, "unknown")] * bool(self.y is not None and (self.y < 0).any())

    def get_initial_settings(self) -> dict[str, dict[str, Any]]:
        """Return the parameters at which the controls start, by method."""
        settings = {name: scale_compared_setting(name, len(self.X)) for name in COMPARED_SETTINGS}
        return settings | {"k-means": {"n_clusters": min(3, len(self.X))}, FINDER: {"alpha": 0.05}}

    def configure_method(self, method: str, values: ControlValues) -> Algorithm:
        """Return the algorithm that the control ``values`` select."""
        return configure_algorithm(method, values)

    def fit(self, method: str, values: ControlValues) -> tuple[np.ndarray, np.ndarray]:
        """Return the labels and probabilities of a published algorithm."""
        algorithm = self.configure_method(method, values).model_dump_json()
        if method not in self._fits or self._fits[method][0] != algorithm:
            # k-means warns when there are too few distinct rows, which its caption shows as well.
            with (
                warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
                sklearn.config_context(assume_finite=True, skip_parameter_validation=True),
            ):
                labels, probabilities = _create_cached_plan(algorithm).run(self.hierarchies, seed=self.seed)
            self._fits[method] = algorithm, (labels[0], probabilities[0])
        return self._fits[method][1]

    def fit_finder(self, alpha: float) -> FinderFit:
        """Return the finder's result at the level ``alpha``."""
        if FINDER not in self._fits or self._fits[FINDER][0] != alpha:
            self._fits[FINDER] = alpha, self._run_finder(alpha)
        return self._fits[FINDER][1]

    def compute_aris(self, labels: np.ndarray) -> np.ndarray:
        """Return the ARI of each row of ``labels`` on the points with a known label, or NaN without any."""
        if self.y is None or not (is_known := self.y >= 0).any():
            return np.full(len(labels), np.nan)
        if is_known.all():
            return compute_row_aris(self.y, labels)
        # The kernel needs labels below the number of points.
        codes = [np.unique(row, return_inverse=True)[1] for row in labels[:, is_known]]
        return compute_row_aris(self.y[is_known], np.array(codes))

    def match_colors(self, method: str, labels: np.ndarray) -> np.ndarray:
        """Renumber groups to match the true labels or, without any, the previous labels of ``method``."""
        reference = self._last_labels.get(method, labels) if self.y is None else self.y
        self._last_labels[method] = match_labels(reference, labels)
        return self._last_labels[method]

    def export_points(self) -> np.ndarray:
        """Return a copy of the points, with a row for each row of the user's table."""
        return self.X.copy()

    def export_classes(self) -> np.ndarray | None:
        """Return a copy of the true labels, for the same rows."""
        return None if self.y is None else self.y.copy()

    def export_labels(self, values: ControlValues) -> pd.DataFrame:
        """Return each method's labels, for the same rows and under the table's index."""
        labels = {method: self.fit(method, values)[0] for method in METHODS}
        if self.X.shape[1] > 1:
            labels[FINDER] = self.fit_finder(values["alpha"]).labels
        return pd.DataFrame(labels, self.index)

    def _run_finder(self, alpha: float) -> FinderFit:
        from branchlab.finder.estimator import BranchFinder

        finder = BranchFinder(alpha=alpha, n_resamples=0).fit(self.X)
        return FinderFit(finder, finder.labels_, finder.branches_, finder.candidates_)


def create_star_dataset(star: ControlValues, repeat: int = 0) -> ExplorerDataset:
    """Generate a star. Its points and its estimators' seed are those of that repeat of the batch command."""
    length, noise_ratio = star["branch_length"], star["noise_ratio"]
    X, y = make_star(length, noise_ratio, n_arms=star["n_arms"], random_state=get_star_seed(star) + repeat)
    return ExplorerDataset(
        X, y, star, DatasetKey(star["sample"], length, noise_ratio, repeat).get_random_state()
    )


def create_array_dataset(X: ArrayLike, y: ArrayLike | None) -> ExplorerDataset:
    """Validate a user's points and true labels. A missing or negative label is unknown."""
    points = check_points(X)
    index = X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(len(points))
    if y is None:
        return ExplorerDataset(points, None, index=index)
    encode_labels(y, len(points), "y")  # validates the shape and the values
    classes = pd.Series(align_rows(y, index)).convert_dtypes()
    codes, names = pd.factorize(
        classes.mask(classes < 0) if classes.dtype.kind in "if" else classes, sort=True
    )
    if not len(names):
        raise ParameterError("y must hold a known label, but all its values are missing or negative.")
    return ExplorerDataset(points, codes, index=index, class_names=list(map(str, names)))
