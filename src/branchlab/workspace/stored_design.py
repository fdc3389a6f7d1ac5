"""The design that each stage of the study last stored, from which the next notebook takes its defaults."""

import json
from pathlib import Path
from typing import Any

from branchlab._utils.io import write_atomically
from branchlab.baselines.algorithms import Algorithm
from branchlab.baselines.presets import GRID_PARAMETER_NAMES, PUBLISHED_ALGORITHMS
from branchlab.errors import DamagedFileError
from branchlab.study.config import DatasetConfig
from branchlab.study.store.store import Store

DESIGN_NAME = "design.json"


def write_dataset_design(data_directory: Path, values: dict[str, Any]) -> None:
    """Record the dataset parameters ``values`` as the latest."""
    with write_atomically(data_directory / DESIGN_NAME) as temporary_path:
        temporary_path.write_text(json.dumps(values, indent=1))


def read_dataset_design(data_directory: Path) -> dict[str, Any]:
    """Return the dataset parameters that ``1-data`` recorded, or else those of the latest results, if any."""
    path = data_directory / DESIGN_NAME
    try:
        values = dict(json.loads(path.read_bytes())) if path.exists() else _read_parameters(data_directory)
    except (json.JSONDecodeError, TypeError, UnicodeDecodeError):
        raise DamagedFileError(f"{path} is damaged. Run the notebook 1-data to regenerate it.") from None
    return {name: value for name, value in values.items() if name in DatasetConfig.model_fields}


def read_result_design(data_directory: Path, requested_algorithms: dict[str, Algorithm]) -> dict[str, Any]:
    """Return the parameters of the latest results, if any, in the form in which ``2-sweeps`` takes them.

    For a published algorithm among ``requested_algorithms``, the stored grid becomes parameters such as
    ``min_branch_sizes``, so that each can be overridden separately.
    """
    values = _read_parameters(data_directory)
    for name, published in PUBLISHED_ALGORITHMS.items():
        if requested_algorithms.get(name) != published or name not in values.get("algorithms", {}):
            continue
        stored = values["algorithms"][name]
        has_same_grid_names = list(stored["grid"]) == list(published.grid)
        if has_same_grid_names and Algorithm(**stored | {"grid": published.grid}) == published:
            values["algorithms"][name] = published
            values |= {GRID_PARAMETER_NAMES[key]: grid for key, grid in stored["grid"].items()}
    return values


def _read_parameters(data_directory: Path) -> dict[str, Any]:
    store = Store(data_directory)
    return store.read_latest_metadata()["parameters"] if store.results_path.exists() else {}
