"""Build the command that runs a study at the explorer's current state."""

import json
import shlex
from typing import Any

from branchlab.baselines.presets import GRID_PARAMETER_NAMES, PUBLISHED_ALGORITHMS
from branchlab.explorer.dataset import REPEATS, ControlValues, configure_algorithm, get_star_seed
from branchlab.study.families import STAR_GENERATOR


def build_batch_command(values: ControlValues) -> list[str]:
    """Return ``branchlab run`` and each of its options, quoted for a shell.

    The study fits the datasets of the view "Spread". It uses separate directories, to preserve the outputs of
    the full study.
    """
    parameters: dict[str, Any] = {
        "lengths": values["branch_length"],
        "noise_ratios": values["noise_ratio"],
        "repeats": REPEATS,
        "seed": values["sample"],
    }
    algorithms = {name: configure_algorithm(name, values) for name in PUBLISHED_ALGORITHMS}
    if values["n_clusters"] == values["n_arms"]:
        algorithms["k-means"] = PUBLISHED_ALGORITHMS["k-means"]
    if all(algorithms[name].fixed == PUBLISHED_ALGORITHMS[name].fixed for name in PUBLISHED_ALGORITHMS):
        grids: list[Any] = [algorithm.grid for algorithm in algorithms.values()]
        parameters |= {GRID_PARAMETER_NAMES[key]: value for grid in grids for key, (value,) in grid.items()}
    else:
        parameters["algorithms"] = {
            name: algorithm.model_dump(exclude_defaults=True) for name, algorithm in algorithms.items()
        }
    star_arguments = {"n_arms": values["n_arms"], "random_state": get_star_seed(values)}
    parameters |= {
        "families": {"star": {"generator": STAR_GENERATOR, "fixed": star_arguments}},
        "data_folder": "data/generated/explored",
        "image_folder": "images/explored",
        "executed_directory": "data/generated/explored/executed",
    }
    options = [
        shlex.join(["-p", name, json.dumps(value) if isinstance(value, dict) else str(value)])
        for name, value in parameters.items()
    ]
    return ["branchlab run", *options]
