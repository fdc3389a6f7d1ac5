"""Collect the scores of a study from its partitions into one table."""

import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pyarrow as pa

from branchlab.study.config import StudyConfig
from branchlab.study.recipes import FitRecipes
from branchlab.study.store import parquet
from branchlab.study.store.schema import KEY_COLUMNS, SCORE_COLUMNS
from branchlab.study.store.store import Store
from branchlab.sweeps.grid import describe_setting

STORED_COLUMNS = [*KEY_COLUMNS, *SCORE_COLUMNS]
RESERVED_COLUMNS = {"algorithm", "setting", "family", "recipe", *STORED_COLUMNS}


def assemble_results(config: StudyConfig, store: Store, fit_recipes: FitRecipes) -> pa.Table:
    """Return one row per fit, ordered by family, dataset, algorithm and setting, whatever the task order."""
    read_scores = partial(parquet.read_columns, columns=STORED_COLUMNS)
    tables, row_count, row_order = [], 0, []
    with ThreadPoolExecutor() as executor:
        for family, recipes in fit_recipes.items():
            keys, rows_by_algorithm = config.list_dataset_keys(family), []
            for name, recipe in recipes.items():
                setting_count = len(config.algorithms[name].settings)
                locations = store.locate_records(recipe.partition, keys).values()
                file_offsets = dict.fromkeys((location.path for location in locations), 0)
                for path, table in zip(file_offsets, executor.map(read_scores, file_offsets), strict=True):
                    tables.append(table)
                    file_offsets[path], row_count = row_count, row_count + len(table)
                first_rows = np.array(
                    [file_offsets[path] + setting_count * position for path, position in locations]
                )
                rows_by_algorithm.append(first_rows[:, None] + np.arange(setting_count))
            row_order.append(np.hstack(rows_by_algorithm).ravel())
    scores = pa.concat_tables(tables).take(np.concatenate(row_order))

    settings = [
        (name, setting) for name, algorithm in config.algorithms.items() for setting in algorithm.settings
    ]
    family_indices = np.repeat(np.arange(len(row_order)), list(map(len, row_order)))
    setting_indices = np.arange(len(scores)) % len(settings)
    partition_names = [
        recipes[name].partition.name for recipes in fit_recipes.values() for name, _ in settings
    ]
    parameters = _build_parameter_columns([setting for _, setting in settings])
    return pa.table(
        {
            "algorithm": pa.array([name for name, _ in settings]).take(setting_indices),
            "setting": pa.array([describe_setting(setting) for _, setting in settings]).take(setting_indices),
            "family": pa.array(list(fit_recipes)).take(family_indices),
            **{name: scores[name] for name in KEY_COLUMNS},
            **{name: values.take(setting_indices) for name, values in parameters.items()},
            **{name: scores[name] for name in SCORE_COLUMNS},
            "recipe": pa.array(partition_names).take(family_indices * len(settings) + setting_indices),
        }
    )


def _build_parameter_columns(settings: list[dict]) -> dict[str, pa.Array]:
    """Build a column for each grid parameter. A parameter of mixed types becomes a JSON string column."""
    columns = {}
    for name in dict.fromkeys(name for setting in settings for name in setting):
        values = [setting.get(name) for setting in settings]
        value_types = {type(value) for value in values if value is not None}
        if not (value_types <= {int, float} or value_types in ({str}, {bool})):
            values = [
                value if value is None or isinstance(value, str) else json.dumps(value) for value in values
            ]
        columns[f"param_{name}" if name in RESERVED_COLUMNS else name] = pa.array(values)
    return columns
