"""Generate the datasets of a study's families."""

import inspect
import zlib
from typing import Any

import numpy as np

from branchlab._utils.plugins import load_plugin
from branchlab._utils.progress import create_progress_bar
from branchlab._utils.validation import check_known_names, check_points, encode_groups
from branchlab.errors import PluginError
from branchlab.study.config import DatasetConfig
from branchlab.study.families import STAR_GENERATOR, Family, TableFamily
from branchlab.study.store.partitions import Recipe
from branchlab.study.store.schema import Dataset, DatasetKey
from branchlab.study.store.store import Store
from branchlab.study.table_datasets import draw_subsample, read_labelled_table

MAX_VALUES_PER_FILE = 600_000  # the published study's 1,000 datasets


def generate_datasets(family: Family | TableFamily, keys: list[DatasetKey]) -> list[Dataset]:
    """Return the family's dataset for each key. Groups are encoded from 0, with -1 for background or no label."""
    if isinstance(family, TableFamily):
        X, y = read_labelled_table(family)
        return [draw_subsample(family, X, y, key) for key in keys]
    generator = load_plugin(family.generator)
    try:
        parameters = inspect.signature(generator).parameters
        accepts_kwargs = any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters.values())
        check_known_names([] if accepts_kwargs else family.fixed, parameters)
        names = {*parameters, *(("branch_length", "noise_ratio", "random_state") if accepts_kwargs else ())}
        datasets = []
        for key in keys:
            arguments: dict[str, Any] = _create_arguments(family, key, names) | family.fixed
            if isinstance(family.fixed.get("random_state"), int):
                # Common random numbers across lengths and noise ratios.
                arguments["random_state"] += key.repeat
            X, y = generator(**arguments)
            points = check_points(X)
            datasets.append((key, points, encode_groups(y, len(points), "y")))
    except Exception as error:  # the generator is the plug-in's code
        raise PluginError(f"The generator {family.generator} failed: {error}") from error
    return datasets


def check_family(family: Family | TableFamily, key: DatasetKey) -> None:
    """Generate one dataset twice and compare, because the store assumes deterministic generators."""
    first, second = generate_datasets(family, [key, key])
    if isinstance(family, Family) and not all(map(np.array_equal, first[1:], second[1:])):
        raise PluginError(f"{family.generator} is not deterministic. It must accept and use random_state.")


def store_missing_datasets(config: DatasetConfig, store: Store, recipes: dict[str, Recipe]) -> None:
    """Generate and write the datasets that ``store`` lacks. The caller must hold its lock."""
    with create_progress_bar(config.n_datasets, "dataset") as bar:
        for name, recipe in recipes.items():
            family, index = config.families[name], store.get_index(recipe.partition)
            missing_keys = [key for key in config.list_dataset_keys(name) if key not in index]
            if not missing_keys:
                continue
            ((_, X, _),) = generate_datasets(family, missing_keys[:1])
            batch_size = max(MAX_VALUES_PER_FILE // X.size, 1)
            for start in range(0, len(missing_keys), batch_size):
                keys = missing_keys[start : start + batch_size]
                store.add_datasets(recipe, generate_datasets(family, keys))
                bar.update(len(keys))


def _create_arguments(family: Family, key: DatasetKey, accepted_names: set[str]) -> dict[str, Any]:
    arguments: dict[str, Any] = {"branch_length": key.branch_length, "noise_ratio": key.noise_ratio}
    if family.generator == STAR_GENERATOR:
        return arguments | {"random_state": np.random.default_rng(key.get_seed_sequence())}
    family_hash = zlib.crc32(family.model_dump_json().encode())  # makes the families' noise independent
    arguments |= {
        "random_state": key.get_random_state(family_hash),
        "layout": key._replace(repeat=0).get_random_state(family_hash, 1),
    }
    return {name: value for name, value in arguments.items() if name in accepted_names}
