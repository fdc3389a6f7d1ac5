"""Select a setting without labels, by the stability of its groups under subsampling."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline

from branchlab.hierarchy.cache import HierarchyCache
from branchlab.metrics.jaccard import compute_mean_jaccards
from branchlab.sweeps.plan import SweepPlan

DEFAULT_RESAMPLE_COUNT = 8
SUBSAMPLE_FRACTION = 0.8
PAIRWISE_PARAMETERS = ("metric", "affinity", "kernel")


class StabilityScores(NamedTuple):
    """The label-free scores, each with one entry per setting. ``sweep`` defines them."""

    stability: np.ndarray
    noise_fraction: np.ndarray
    selection_score: np.ndarray

    @property
    def best_index(self) -> int:
        """The first setting with the highest score. Stability and then noise break ties, as between single groups."""
        return int(np.lexsort((self.noise_fraction, -self.stability, -self.selection_score))[0])


def score_stability(
    plan: SweepPlan,
    X: Any,
    labels: np.ndarray,
    n_resamples: int = DEFAULT_RESAMPLE_COUNT,
    seed: int = 0,
    map_function: Callable[..., Iterable[np.ndarray]] = map,
    errors: list[str | None] | None = None,
) -> StabilityScores:
    """Run ``plan`` on subsamples of ``X``, and compare each run with ``labels``, its output on all rows.

    ``map_function`` replaces ``map`` over the subsamples, and must keep their order. ``errors`` is as in
    ``SweepPlan.run``.
    """
    rng, size = np.random.default_rng(seed), round(SUBSAMPLE_FRACTION * len(X))
    subsamples = [rng.permutation(len(X))[:size] for _ in range(n_resamples)]
    resampled_labels = map_function(partial(_label_subsample, plan, X, errors), subsamples)
    jaccards = [
        compute_mean_jaccards(labels[:, rows], subsample_labels)
        for rows, subsample_labels in zip(subsamples, resampled_labels, strict=True)
    ]
    stability, noise_fraction = np.mean(jaccards, axis=0), np.mean(labels < 0, axis=1)
    # Coarse partitions and dense cores are the easiest to reproduce, so stability alone would favour them.
    diversity = np.array([_compute_diversity(row) for row in labels])
    return StabilityScores(stability, noise_fraction, stability * (1 - noise_fraction) * np.sqrt(diversity))


def _compute_diversity(labels: np.ndarray) -> float:
    """Return the Gini-Simpson index: the probability that two draws from the grouped rows differ in group."""
    sizes = np.bincount(labels[labels >= 0])
    return float(1 - np.square(sizes / sizes.sum()).sum()) if len(sizes) else 0.0


def _label_subsample(
    plan: SweepPlan, X: Any, errors: list[str | None] | None, rows: np.ndarray
) -> np.ndarray:
    subsample = X.take(rows, axis=0)
    if X.shape[0] == X.shape[1] and _expects_pairwise_input(plan.create_model(plan.settings[0])):
        subsample = subsample.take(rows, axis=1)
    return plan.run(HierarchyCache(subsample), errors=errors)[0].astype(np.int32)


def _expects_pairwise_input(model: Any) -> bool:
    """Whether the columns of the input are its rows too. hdbscan and pyflasc do not set scikit-learn's tag."""
    while isinstance(model, Pipeline):
        model = model[0]
    return any(str(getattr(model, name, "")).startswith("precomputed") for name in PAIRWISE_PARAMETERS)
