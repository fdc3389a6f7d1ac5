"""Validate an estimator and its grid once, and dispatch each setting to the shared path or a library fit."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from branchlab._utils.validation import check_known_names
from branchlab.errors import EstimatorError, InputError, ParameterError
from branchlab.hierarchy.cache import HierarchyCache
from branchlab.sweeps.adapter import EstimatorAdapter
from branchlab.sweeps.cloning import clone_estimators
from branchlab.sweeps.grid import Grid, Setting, describe_setting, expand_grid
from branchlab.sweeps.library_fit import fit_estimator
from branchlab.sweeps.options import (
    JOB_PARAMETERS,
    SHARED_PATH_ESTIMATORS,
    SharedSetting,
    get_metric_kwargs,
    get_search_job_count,
    normalize_parameters,
    parse_shared_setting,
)
from branchlab.sweeps.shared import CutBatch

# Labels and probabilities take 16 bytes per point and setting, so this is 8 GB.
MAX_LABELS = 500_000_000


class SweepPlan:
    """The validated settings of one estimator, which can run on any number of arrays."""

    def __init__(self, estimator: Any, grid: Grid, *, assign_centers: bool = False) -> None:
        if isinstance(estimator, type) or not hasattr(estimator, "get_params"):
            raise ParameterError(
                f"The estimator must be a clusterer instance, such as KMeans(), got {estimator!r}."
            )
        self.estimator = estimator
        self.settings = expand_grid(grid)
        self.assign_centers = assign_centers
        self._fixed_params = estimator.get_params()
        self._library_rows: list[int] = []
        shared: dict[tuple, dict[int, SharedSetting]] = defaultdict(dict)
        for row, setting in enumerate(self.settings):
            if shared_setting := self._check_setting(setting):
                job_counts = str([setting.get(name) for name in JOB_PARAMETERS])  # they affect ties
                shared[CutBatch.get_key(shared_setting), job_counts][row] = shared_setting
            else:
                self._library_rows.append(row)
        self._batches = [
            (np.array(list(shared[key])), CutBatch(list(shared[key].values()), assign_centers))
            for key in sorted(shared)
        ]

    def run(
        self,
        hierarchies: HierarchyCache,
        *,
        seed: int | None = None,
        overrides: Setting | None = None,
        errors: list[str | None] | None = None,
        on_progress: Callable[[int], Any] = int,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the labels and probabilities, with one row per setting.

        ``seed`` replaces each ``random_state`` that is None, and ``overrides`` is added to every setting.
        If ``errors``, a list with an entry per setting, is passed, a failed fit stores its message there
        and labels all points as noise instead of raising. ``on_progress`` receives the number of newly
        completed settings.
        """
        X = hierarchies.X
        shape = (len(self.settings), len(X))
        if shape[0] * shape[1] > MAX_LABELS:
            raise ParameterError(
                f"{shape[0]:,} settings on {shape[1]:,} rows give over {MAX_LABELS:,} labels. Sweep the grid in parts."
            )
        labels, probabilities = np.empty(shape, np.int64), np.empty(shape)
        steps: list[tuple[Any, CutBatch | None]] = [
            ([row], None) for row in (range(shape[0]) if overrides else self._library_rows)
        ]
        if not overrides:
            steps += self._batches
        for rows, batch in steps:
            setting = self.settings[rows[0]]
            try:
                if batch:
                    output = batch.run(
                        hierarchies, get_search_job_count(self._fixed_params | setting, X.shape)
                    )
                else:
                    output = fit_estimator(
                        self.create_model(setting | (overrides or {}), seed), X, self.assign_centers
                    )
                labels[rows], probabilities[rows] = output
            except (Exception, SystemExit) as error:
                if batch and not isinstance(error, InputError | MemoryError):
                    raise  # the shared path is branchlab's code, so this is a bug
                if errors is None:
                    description = describe_setting(setting) or "its fixed values"
                    name = type(self.estimator).__name__
                    raise EstimatorError(
                        f"{name} failed on {len(X)} rows with {description}: {error}"
                    ) from error
                labels[rows], probabilities[rows] = -1, 0
                for row in rows:
                    errors[row] = f"{type(error).__name__}: {error}"[:500]
            on_progress(len(rows))
        return labels, probabilities

    def _check_setting(self, setting: Setting) -> SharedSetting | None:
        """Validate ``setting``, and return its parsed form if the shared path supports it."""
        check_known_names(setting, self._fixed_params, f"{type(self.estimator).__name__} parameter")
        if isinstance(self.estimator, SHARED_PATH_ESTIMATORS):
            return parse_shared_setting(self.estimator, normalize_parameters(self._fixed_params | setting))
        # scikit-learn has no public way to validate without fitting, so pyproject.toml bounds its version.
        if hasattr(self.estimator, "_parameter_constraints"):
            try:
                self.create_model(setting)._validate_params()
            except ValueError as error:
                raise ParameterError(str(error)) from None
        return None

    def create_model(self, setting: Setting, seed: int | None = None) -> Any:
        """Create an unfitted estimator with ``setting``."""
        params = self._fixed_params | setting
        if type(self.estimator) in SHARED_PATH_ESTIMATORS:
            return type(self.estimator)(**normalize_parameters(params), **get_metric_kwargs(self.estimator))
        seeds = {name: seed for name in params if name.endswith("random_state") and params[name] is None}
        if isinstance(self.estimator, EstimatorAdapter):
            return self.estimator.set_params(**setting | seeds).build()
        is_scalar = all(value is None or isinstance(value, str | int | float) for value in params.values())
        if is_scalar and not isinstance(self.estimator, SHARED_PATH_ESTIMATORS):
            # Scalars need no copy, and clone takes a fifth of the time of a k-means fit.
            return type(self.estimator)(**params | seeds)
        return clone_estimators(self.estimator).set_params(**clone_estimators(setting | seeds))
