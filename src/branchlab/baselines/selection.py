"""FLASC and HDBSCAN* with a setting that is selected without labels, from a grid scaled to the data."""

from typing import Any

import numpy as np
from flasc import FLASC
from hdbscan import HDBSCAN

from branchlab._utils.validation import check_choice
from branchlab.hierarchy.cache import HierarchyCache
from branchlab.sweeps.grid import Grid, Setting
from branchlab.sweeps.plan import SweepPlan
from branchlab.sweeps.stability import DEFAULT_RESAMPLE_COUNT, score_stability

MIN_SAMPLES = 5  # as in the published study; also the smallest minimum size


def create_selection_grid(name: str, n_rows: int) -> tuple[Any, Grid]:
    """Return the estimator and the grid of ``"FLASC"`` (up to 24 settings) or ``"HDBSCAN*"`` (up to 14)."""

    def list_sizes(min_size: float, max_size: float, count: int) -> list[int]:
        sizes = np.geomspace(max(min_size, MIN_SAMPLES), max(max_size, MIN_SAMPLES), count)
        return np.unique(sizes.round().astype(int)).tolist()

    if check_choice(name, "name", ("FLASC", "HDBSCAN*")) == "HDBSCAN*":
        sizes = list_sizes(MIN_SAMPLES, n_rows / 10, 7)
        return HDBSCAN(min_samples=MIN_SAMPLES), {
            "min_cluster_size": sizes,
            "cluster_selection_method": ["eom", "leaf"],
        }
    return FLASC(min_samples=MIN_SAMPLES, branch_detection_method="core", branch_selection_method="leaf"), {
        "min_cluster_size": list_sizes(n_rows / 100, n_rows / 10, 3),
        "allow_single_cluster": [False, True],
        "min_branch_size": list_sizes(n_rows / 100, n_rows / 10, 4),
    }


class StabilitySelector:
    """Sweeps the selection grid of ``name``, with centres assigned, and keeps the most stable setting.

    After ``fit``, ``parameters_`` holds all parameters of that setting that differ from the library's defaults.
    """

    def __init__(self, name: str, n_resamples: int = DEFAULT_RESAMPLE_COUNT, random_state: int = 0) -> None:
        self.name, self.n_resamples, self.random_state = name, n_resamples, random_state

    def fit(self, X: np.ndarray) -> "StabilitySelector":
        """Select a setting for the validated points ``X``."""
        estimator, grid = create_selection_grid(self.name, len(X))
        plan = SweepPlan(estimator, grid, assign_centers=True)
        labels, probabilities = plan.run(HierarchyCache(X))
        index = score_stability(plan, X, labels, self.n_resamples, self.random_state).best_index
        defaults = type(estimator)().get_params()
        fixed = {name: value for name, value in estimator.get_params().items() if value != defaults[name]}
        self.parameters_: Setting = fixed | plan.settings[index]
        self.labels_, self.probabilities_ = labels[index], probabilities[index]
        return self
