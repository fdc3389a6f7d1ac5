"""Compare the settings that stability selects on a study's datasets with those tuned on the true labels."""

from functools import partial

import numpy as np
import pandas as pd

from branchlab._utils.parallel import map_with_processes
from branchlab._utils.progress import create_progress_bar
from branchlab.baselines.algorithms import Algorithm
from branchlab.baselines.presets import PUBLISHED_ALGORITHMS
from branchlab.study.store.schema import KEY_COLUMNS, DatasetKey
from branchlab.study.summary import CONDITION_COLUMNS, select_evenly_spaced

# How a dataset's setting is chosen: the column of its ARI, and its name in figures and tables.
STRATEGIES = {
    "best": "Best on each dataset",
    "tuned": "Tuned on the labels",
    "selected": "Selected by stability",
    "average": "Average setting",
}
SELECTABLE_ESTIMATORS = {PUBLISHED_ALGORITHMS[name].estimator for name in ("FLASC", "HDBSCAN*")}
MAX_CONDITION_VALUES = 10
MAX_DATASETS = 100
TASK_DATASET_COUNT = 10


def compare_selections(
    results: pd.DataFrame,
    datasets: pd.DataFrame,
    algorithms: dict[str, Algorithm],
    *,
    max_datasets: int = MAX_DATASETS,
    n_jobs: int = -1,
) -> pd.DataFrame:
    """Return a row for each FLASC or HDBSCAN* grid and dataset, with the ARI of each of ``STRATEGIES``.

    ``results`` and ``datasets`` are those of one family. The tuned setting has the best mean ARI over all
    ``results``. The selection runs on the first repeats, on at most ``max_datasets`` datasets.
    """
    algorithms = {
        name: algorithm
        for name, algorithm in algorithms.items()
        if algorithm.estimator in SELECTABLE_ESTIMATORS and len(algorithm.settings) > 1 and not algorithm.told
    }
    for name in CONDITION_COLUMNS:
        datasets = datasets[datasets[name].isin(select_evenly_spaced(datasets[name], MAX_CONDITION_VALUES))]
    datasets = datasets.sort_values("repeat", kind="stable").head(max_datasets if algorithms else 0)
    keys = [DatasetKey(*key) for key in datasets[KEY_COLUMNS].itertuples(index=False)]
    items = list(zip(keys, datasets["X"], strict=True))
    tasks = [items[start : start + TASK_DATASET_COUNT] for start in range(0, len(items), TASK_DATASET_COUNT)]
    choices = []
    with create_progress_bar(len(tasks), "task") as bar:
        for task_choices in map_with_processes(partial(_select_settings, algorithms), tasks, n_jobs):
            choices += task_choices
            bar.update()

    fits = results[["algorithm", *KEY_COLUMNS, "setting", "ari"]].fillna({"ari": 0})
    dataset, setting = ["algorithm", *KEY_COLUMNS], ["algorithm", "setting"]
    means = fits.groupby(setting, sort=False, as_index=False)["ari"].mean()
    tuned_fits = fits.merge(means.loc[means.groupby("algorithm")["ari"].idxmax(), setting])
    selected_fits = pd.DataFrame(choices, columns=[*dataset, "setting"]).merge(fits)
    return (
        selected_fits.rename(columns={"ari": "selected"})
        .join(tuned_fits.set_index(dataset)["ari"].rename("tuned"), on=dataset)
        .join(fits.groupby(dataset)["ari"].agg(best="max", average="mean"), on=dataset)
    )


def _select_settings(
    algorithms: dict[str, Algorithm], items: list[tuple[DatasetKey, np.ndarray]]
) -> list[tuple]:
    # Only the workers import the estimators.
    from branchlab.baselines.planning import create_plan
    from branchlab.hierarchy.cache import HierarchyCache
    from branchlab.sweeps.grid import describe_setting
    from branchlab.sweeps.stability import score_stability

    choices = []
    for name, algorithm in algorithms.items():
        plan = create_plan(algorithm)
        errors: list[str | None] = [None] * len(plan.settings)  # as in the study, a failed fit is all noise
        for key, X in items:
            labels, _ = plan.run(HierarchyCache(X), errors=errors)
            index = score_stability(plan, X, labels, seed=key.get_random_state(), errors=errors).best_index
            choices.append((name, *key, describe_setting(plan.settings[index])))
    return choices
