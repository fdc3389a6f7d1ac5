"""The work of one task: fit some algorithms on some datasets, then score and encode the fits."""

import warnings
from functools import lru_cache
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
import pyarrow as pa
import sklearn

from branchlab._utils.threads import limit_native_threads
from branchlab._utils.validation import encode_groups
from branchlab.baselines.algorithms import Algorithm
from branchlab.baselines.planning import create_plan
from branchlab.baselines.presets import PUBLISHED_ALGORITHMS
from branchlab.datasets.star import likeliest_arms
from branchlab.errors import WorkerError
from branchlab.hierarchy.cache import HierarchyCache
from branchlab.metrics.ari import compute_row_aris
from branchlab.metrics.centroids import compute_group_centroids, compute_true_centroids, match_centroids
from branchlab.study.store import parquet
from branchlab.study.store.partitions import Recipe
from branchlab.study.store.schema import KEY_COLUMNS, Dataset, DatasetKey, create_list_column
from branchlab.sweeps.grid import describe_setting
from branchlab.sweeps.plan import SweepPlan

TRUSTED_ESTIMATORS = {algorithm.estimator for algorithm in PUBLISHED_ALGORITHMS.values()}


class DatasetFits(NamedTuple):
    """One algorithm's fits on one dataset. The centroid fields have an entry per group, the others per setting."""

    labels: np.ndarray
    probabilities: np.ndarray
    errors: list[str | None]
    ari: np.ndarray
    centroids: np.ndarray
    centroid_arms: np.ndarray


def fit_datasets(
    serialized_algorithms: bytes, recipes: dict[str, Recipe], datasets: list[Dataset], is_star: bool
) -> dict[str, bytes]:
    """Fit each algorithm in ``recipes`` on ``datasets``, and return its encoded Parquet file."""
    plans = _prepare_plans(serialized_algorithms)
    fits: dict[str, list[DatasetFits]] = {name: [] for name in recipes}
    # The datasets and settings are already validated, but a plug-in may derive new ones.
    skip_validation = all(plans[name][0].estimator in TRUSTED_ESTIMATORS for name in recipes)
    # One thread makes the summation order independent of n_jobs. Warnings would repeat for every fit.
    with (
        limit_native_threads(),
        warnings.catch_warnings(action="ignore"),
        sklearn.config_context(assume_finite=skip_validation, skip_parameter_validation=skip_validation),
    ):
        for key, X, y in datasets:
            hierarchies, class_centroids = HierarchyCache(X), compute_true_centroids(X, y)
            for name in recipes:
                fits[name].append(_fit_dataset(*plans[name], hierarchies, y, class_centroids, key))
    keys = [key for key, _, _ in datasets]
    dataset_columns = {
        name: np.array(values) for name, values in zip(KEY_COLUMNS, zip(*keys, strict=True), strict=True)
    }
    dataset_columns["n_true"] = np.array([y.max() + 1 for _, _, y in datasets])
    dataset_columns["ceiling"] = np.array(
        [_compute_ceiling(X, y) if is_star else np.nan for _, X, y in datasets]
    )
    return {
        name: parquet.encode_table(
            _build_table(plans[name][1], dataset_columns, fits[name]), recipe.parameters, datasets=keys
        )
        for name, recipe in recipes.items()
    }


@lru_cache(maxsize=1)
def _prepare_plans(serialized_algorithms: bytes) -> dict[str, tuple[Algorithm, SweepPlan]]:
    """Deserialise the algorithms and create their plans, once per worker."""
    versions, algorithms, _ = cloudpickle.loads(serialized_algorithms)
    for library, version in parquet.get_library_versions().items():
        if version != versions[library]:
            raise WorkerError(
                f"A worker has {library} {version}, and this process {versions[library]}. Install one version."
            )
    return {
        name: (algorithm, create_plan(algorithm, source)) for name, (algorithm, source) in algorithms.items()
    }


def _fit_dataset(
    algorithm: Algorithm,
    plan: SweepPlan,
    hierarchies: HierarchyCache,
    y: np.ndarray,
    class_centroids: np.ndarray,
    key: DatasetKey,
) -> DatasetFits:
    errors: list[str | None] = [None] * len(plan.settings)
    labels, probabilities = plan.run(
        hierarchies, seed=key.get_random_state(), overrides=algorithm.get_oracle_parameters(y), errors=errors
    )
    if key.is_subsample:  # rows without a label are clustered, but not scored
        scored_labels = [encode_groups(row[y >= 0], int(np.sum(y >= 0)), "labels") for row in labels]
        ari = compute_row_aris(y[y >= 0], np.array(scored_labels))
    else:
        ari = compute_row_aris(y + 1, labels)
    if any(errors):
        ari[[error is not None for error in errors]] = np.nan
    centroids = compute_group_centroids(hierarchies.X, labels, probabilities)
    return DatasetFits(
        labels, probabilities, errors, ari, centroids, match_centroids(centroids, class_centroids)
    )


def _compute_ceiling(X: np.ndarray, y: np.ndarray) -> float:
    return compute_row_aris(y, likeliest_arms(X, y.max() + 1)[None])[0]


def _build_table(
    plan: SweepPlan, dataset_columns: dict[str, np.ndarray], fits: list[DatasetFits]
) -> pa.Table:
    """Build a table with one row per dataset and setting, with the setting varying fastest."""
    setting_count = len(plan.settings)
    n_groups = np.concatenate([dataset_fits.labels.max(axis=1) + 1 for dataset_fits in fits])
    n_points, n_features = np.repeat(
        [(dataset_fits.labels.shape[1], dataset_fits.centroids.shape[1]) for dataset_fits in fits],
        setting_count,
        axis=0,
    ).T

    def join_field(name: str, lengths: np.ndarray, dtype: Any) -> pa.Array:
        return create_list_column([getattr(dataset_fits, name) for dataset_fits in fits], lengths, dtype)

    return pa.table(
        {
            "setting": [describe_setting(setting) for setting in plan.settings] * len(fits),
            **{name: values.repeat(setting_count) for name, values in dataset_columns.items()},
            "n_groups": n_groups,
            "ari": np.concatenate([dataset_fits.ari for dataset_fits in fits]),
            "error": pa.array([error for dataset_fits in fits for error in dataset_fits.errors], pa.string()),
            "centroids": join_field("centroids", n_groups * n_features, np.float64),
            "centroid_arms": join_field("centroid_arms", n_groups, np.int32),
            "labels": join_field("labels", n_points, np.int32),
            "probabilities": join_field("probabilities", n_points, np.float64),
        }
    )
