"""Run the fits that a store lacks, and write each task's output as it completes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from branchlab._utils.config import ConfigModel, ProcessCount
from branchlab._utils.parallel import map_with_dask, map_with_processes
from branchlab._utils.plugins import compute_fingerprint, load_plugin, serialize_with_plugins
from branchlab._utils.progress import create_progress_bar
from branchlab.baselines.presets import PUBLISHED_ALGORITHMS
from branchlab.study.assembly import assemble_results
from branchlab.study.config import StudyConfig
from branchlab.study.families import STAR_GENERATOR
from branchlab.study.generation import check_family, store_missing_datasets
from branchlab.study.recipes import FitRecipes, compute_study_name, create_dataset_recipes, create_fit_recipes
from branchlab.study.store import parquet
from branchlab.study.store.partitions import Recipe
from branchlab.study.store.schema import Dataset, DatasetKey, convert_results
from branchlab.study.store.store import Store

# A task is large enough to amortise its overhead, and small enough for load balancing and cheap retries.
MAX_TASK_FITS = 3000
MAX_TASK_DATASETS = 50
MIN_TASK_COUNT = 24

PendingFits = dict[DatasetKey, tuple[str, ...]]  # the algorithms that each dataset still needs


class Task(NamedTuple):
    """The fits of some algorithms on some datasets of one family. ``recipes`` is keyed by algorithm."""

    family: str
    recipes: dict[str, Recipe]
    datasets: list[Dataset]
    is_star: bool


class _RunOptions(ConfigModel):
    n_jobs: ProcessCount


def check_study(config: StudyConfig) -> None:
    """Import and validate each estimator and generator."""
    for algorithm in config.algorithms.values():
        if algorithm not in PUBLISHED_ALGORITHMS.values():  # known to be valid, and slow to import
            from branchlab.baselines.planning import create_plan

            create_plan(algorithm, load_plugin(algorithm.estimator))
    for name, family in config.families.items():
        check_family(family, config.list_dataset_keys(name)[0])


def write_datasets(config: StudyConfig, store: Store) -> None:
    """Generate and write the datasets that ``store`` lacks."""
    check_study(config)
    recipes = create_dataset_recipes(config)
    with store.lock():
        store_missing_datasets(config, store, recipes)


def run_study(config: StudyConfig, store: Store, n_jobs: int, scheduler: Any) -> pd.DataFrame:
    """Validate the study, run its pending fits, and finally replace the store's latest results."""
    n_jobs = _RunOptions(n_jobs=n_jobs).n_jobs
    if not store.directory.exists():  # an invalid study must not create the directory
        check_study(config)
    dataset_recipes = create_dataset_recipes(config)
    fit_recipes = create_fit_recipes(config, dataset_recipes)
    study_name = compute_study_name(config, fit_recipes)
    with store.lock():
        cached_results = store.load_cached_results(study_name)
        pending = {
            family: _find_pending_fits(store, config.list_dataset_keys(family), recipes)
            for family, recipes in fit_recipes.items()
        }
        if any(pending.values()):
            check_study(config)
        store_missing_datasets(config, store, dataset_recipes)
        if any(pending.values()):
            _run_pending_fits(config, store, pending, dataset_recipes, fit_recipes, n_jobs, scheduler)
        elif cached_results is not None:
            return convert_results(cached_results)
        results = assemble_results(config, store, fit_recipes)
        partitions = {family: recipe.partition for family, recipe in dataset_recipes.items()}
        store.save_results(results, config.model_dump(), study_name, partitions)
    return convert_results(results)


def _find_pending_fits(store: Store, keys: list[DatasetKey], recipes: dict[str, Recipe]) -> PendingFits:
    indexes = {name: store.get_index(recipe.partition) for name, recipe in recipes.items()}
    pending = {key: tuple(name for name, index in indexes.items() if key not in index) for key in keys}
    return {key: names for key, names in pending.items() if names}


def _run_pending_fits(
    config: StudyConfig,
    store: Store,
    pending: dict[str, PendingFits],
    dataset_recipes: dict[str, Recipe],
    fit_recipes: FitRecipes,
    n_jobs: int,
    scheduler: Any,
) -> None:
    setting_counts = {name: len(algorithm.settings) for name, algorithm in config.algorithms.items()}
    names_by_dataset = [names for fits in pending.values() for names in fits.values()]
    dataset_count = len(names_by_dataset)
    fit_count = sum(setting_counts[name] for names in names_by_dataset for name in names)
    task_size = max(
        min(MAX_TASK_FITS * dataset_count // fit_count, MAX_TASK_DATASETS, dataset_count // MIN_TASK_COUNT), 1
    )
    tasks = (
        Task(
            family,
            {name: fit_recipes[family][name] for name in names},
            datasets,
            getattr(config.families[family], "generator", None) == STAR_GENERATOR,
        )
        for family, fits in pending.items()
        for names, datasets in _batch_datasets(
            store.read_datasets(dataset_recipes[family].partition, fits), fits, task_size
        )
    )
    pending_names = {name for names in names_by_dataset for name in names}
    run_task = partial(
        _run_task, _serialize_algorithms(config, pending_names, is_remote=scheduler is not None)
    )
    if scheduler is None:
        fingerprints = {
            recipe.parameters["code"] for recipes in fit_recipes.values() for recipe in recipes.values()
        }
        outputs = map_with_processes(
            run_task,
            tasks,
            n_jobs if dataset_count > 1 else 1,
            ordered=False,
            fingerprints=sorted(fingerprints - {""}),
        )
    else:
        outputs = map_with_dask(run_task, tasks, scheduler)
    with create_progress_bar(fit_count, "fit") as bar, closing(outputs):
        for family, keys, files in outputs:
            for name, content in files.items():
                store.add_file(fit_recipes[family][name].partition, content, keys)
                bar.update(setting_counts[name] * len(keys))


def _batch_datasets(
    datasets: Iterable[Dataset], pending: PendingFits, batch_size: int
) -> Iterator[tuple[tuple[str, ...], list[Dataset]]]:
    """Batch the datasets that need the same algorithms, so that those algorithms share their hierarchies."""
    batches: dict[tuple[str, ...], list[Dataset]] = defaultdict(list)
    for dataset in datasets:
        names = pending[dataset[0]]
        batches[names].append(dataset)
        if len(batches[names]) == batch_size:
            yield names, batches.pop(names)
    yield from batches.items()


def _serialize_algorithms(config: StudyConfig, names: set[str], *, is_remote: bool) -> bytes:
    """Serialise the algorithms ``names``. For remote workers, include the code of local plug-ins."""
    algorithms = {name: algorithm for name, algorithm in config.algorithms.items() if name in names}
    import_paths = [
        algorithm.estimator
        for algorithm in algorithms.values()
        if algorithm not in PUBLISHED_ALGORITHMS.values()
    ]
    sources = {path: load_plugin(path) for path in import_paths}
    content = {name: (algorithm, sources.get(algorithm.estimator)) for name, algorithm in algorithms.items()}
    # A worker caches its plans by these bytes, so the fingerprints invalidate them when a plug-in changes.
    payload = (parquet.get_library_versions(), content, list(map(compute_fingerprint, import_paths)))
    return serialize_with_plugins(payload, import_paths if is_remote else [])


def _run_task(serialized_algorithms: bytes, task: Task) -> tuple[str, list[DatasetKey], dict[str, bytes]]:
    from branchlab.study.task import fit_datasets  # only the workers import the estimators

    keys = [key for key, _, _ in task.datasets]
    return task.family, keys, fit_datasets(serialized_algorithms, task.recipes, task.datasets, task.is_star)
