"""Compare the finder with FLASC, HDBSCAN* and k-means on the same rows, including their stability."""

import logging
import warnings
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from branchlab._utils.progress import create_progress_bar
from branchlab._utils.sampling import sample_rows
from branchlab.analysis.external_validation import compute_agreement
from branchlab.baselines.algorithms import Algorithm
from branchlab.baselines.planning import create_plan
from branchlab.baselines.presets import COMPARED_SETTINGS, PUBLISHED_ALGORITHMS
from branchlab.baselines.selection import StabilitySelector
from branchlab.baselines.trees import compute_tree_scores
from branchlab.finder.estimator import BranchFinder
from branchlab.hierarchy.cache import HierarchyCache
from branchlab.metrics.ari import adjusted_rand_index

logger = logging.getLogger(__name__)

FINDER_NAME = "branchlab"
MAX_ROWS = 2000
MAX_SELECTION_ROWS = 1000  # On which the settings of FLASC and HDBSCAN* are selected.
N_RESAMPLES = 6  # which gives 15 pairs
RESAMPLE_FRACTION = 0.8


class Comparison(NamedTuple):
    """The indices of the sampled ``rows``, each method's ``labels`` and ``settings``, and two score tables."""

    rows: np.ndarray
    labels: dict[str, np.ndarray]
    settings: dict[str, dict[str, Any]]
    methods: pd.DataFrame
    trees: pd.DataFrame


def compare_methods(
    points: np.ndarray,
    finder: BranchFinder,
    classes: np.ndarray | None,
    seed: int,
    has_given_clusters: bool = False,
) -> Comparison:
    """Compare the methods on a sample of ``points``. In ``classes``, -1 marks a row without a known label.

    ``points`` are compared by Euclidean distance. With ``has_given_clusters``, the finder's refits keep its clusters.
    """
    logger.info("Comparing with FLASC, HDBSCAN* and k-means")
    rows = sample_rows(points, MAX_ROWS, seed)
    X, sampled_classes = points[rows], None if classes is None else classes[rows]
    settings = _select_settings(X, finder.labels_.max() + 1, seed)
    plans = {
        name: create_plan(Algorithm(estimator=PUBLISHED_ALGORITHMS[name].estimator, fixed=fixed))
        for name, fixed in settings.items()
    }

    def fit_baselines(subset: np.ndarray) -> dict[str, np.ndarray]:
        hierarchies = HierarchyCache(subset)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # too few distinct rows
            return {name: plan.run(hierarchies, seed=seed)[0][0] for name, plan in plans.items()}

    labels = {FINDER_NAME: finder.labels_[rows], **fit_baselines(X)}
    refits = {name: np.full((N_RESAMPLES, len(X)), np.nan) for name in labels}
    rng, resample_finder = (
        np.random.default_rng(seed),
        BranchFinder(**finder.get_params() | {"n_resamples": 0, "metric": "euclidean"}),
    )
    with create_progress_bar(N_RESAMPLES, "resample") as bar:
        for repeat in range(N_RESAMPLES):
            subset = rng.permutation(len(X))[: round(RESAMPLE_FRACTION * len(X))]
            clusters = finder.cluster_labels_[rows[subset]] if has_given_clusters else None
            is_all_noise = clusters is not None and (clusters < 0).all()
            for name, method_labels in {
                FINDER_NAME: clusters
                if is_all_noise
                else resample_finder.fit(X[subset], clusters=clusters).labels_,
                **fit_baselines(X[subset]),
            }.items():
                refits[name][repeat, subset] = method_labels
            bar.update()
    methods = pd.DataFrame(
        {
            "method": name,
            "n_groups": len(np.unique(method_labels[method_labels >= 0])),
            "noise": np.mean(method_labels < 0),
            "stability": compute_stability(refits[name]),
            "agreement": adjusted_rand_index(labels[FINDER_NAME], method_labels),
            **({} if sampled_classes is None else compute_agreement(sampled_classes, method_labels)),
        }
        for name, method_labels in labels.items()
    )
    trees = compute_tree_scores(
        X,
        sampled_classes if sampled_classes is not None and (sampled_classes >= 0).all() else None,
        n_neighbors=min(10, len(X) - 1),
        settings={name: settings[name] for name in COMPARED_SETTINGS},
        max_points=MAX_ROWS,
        seed=seed,
    )
    return Comparison(rows, labels, settings, methods, pd.DataFrame(trees))


def compute_stability(refits: np.ndarray) -> float:
    """Return the mean ARI over all pairs of rows of ``refits``, each on the points that are NaN in neither.

    >>> compute_stability(np.array([[0, 0, 1, 1, np.nan], [1, 1, 0, 0, 0]]))
    1.0
    """
    pairs = ((a, b, ~np.isnan(a + b)) for a, b in combinations(refits, 2))
    return float(np.mean([adjusted_rand_index(a[is_shared], b[is_shared]) for a, b, is_shared in pairs]))


def _select_settings(X: np.ndarray, n_groups: int, seed: int) -> dict[str, dict[str, Any]]:
    """Select the most stable settings on the first rows of the shuffled ``X``. k-means receives ``n_groups``."""
    sample, settings = X[:MAX_SELECTION_ROWS], {}
    for name in COMPARED_SETTINGS:
        parameters = StabilitySelector(name, random_state=seed).fit(sample).parameters_
        settings[name] = {
            key: round(value * len(X) / len(sample)) if key.endswith("_size") else value
            for key, value in parameters.items()
        }
    n_clusters = int(np.clip(n_groups, 2, round(RESAMPLE_FRACTION * len(X))))
    return settings | {"k-means": {"n_clusters": n_clusters, "n_init": 3}}
