"""The parameters of the study's notebooks, validated identically in JupyterLab, papermill and the command."""

from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Literal

import pandas as pd
from pydantic import Field, model_validator

from branchlab._utils.config import Integer, PathValue, ProcessCount, UniqueList
from branchlab._utils.formatting import format_count
from branchlab._utils.paths import find_workspace
from branchlab._utils.plugins import add_plugin_paths
from branchlab.baselines.presets import (
    BUILT_IN_ALGORITHMS,
    DEFAULT_MIN_SIZES,
    GRID_PARAMETER_NAMES,
    OPTIONAL_MODULES,
    PUBLISHED_ALGORITHMS,
)
from branchlab.errors import ParameterError, StoreError
from branchlab.study.api import Study
from branchlab.study.config import Algorithms, DatasetConfig
from branchlab.study.families import resolve_table_paths
from branchlab.study.prose.summary import describe_differences, describe_parameters
from branchlab.study.recipes import compute_study_name, create_dataset_recipes, create_fit_recipes
from branchlab.study.results import load_datasets, load_results
from branchlab.study.store.store import Store
from branchlab.study.summary import select_first_family
from branchlab.workspace.cells import collect_parameters
from branchlab.workspace.stored_design import read_dataset_design, read_result_design, write_dataset_design

SizeList = UniqueList[Annotated[Integer, Field(ge=2)]]
SelectionMethodList = UniqueList[Literal["eom", "leaf"]]


class StudyParameters(DatasetConfig):
    """All parameters of the study's notebooks. Each notebook's ``parameters`` cell explains those it uses."""

    min_branch_sizes: SizeList = DEFAULT_MIN_SIZES
    branch_detection_methods: UniqueList[Literal["full", "core"]] = ["full", "core"]
    branch_selection_methods: SelectionMethodList = ["eom", "leaf"]
    min_cluster_sizes: SizeList = DEFAULT_MIN_SIZES
    cluster_selection_methods: SelectionMethodList = ["eom", "leaf"]
    n_neighbors: Annotated[Integer, Field(ge=1)] = 10
    algorithms: Algorithms = PUBLISHED_ALGORITHMS
    n_jobs: ProcessCount = -1
    scheduler: str | None = None
    data_folder: PathValue = Path("data/generated")
    image_folder: PathValue = Path("images")
    executed_directory: PathValue = Path("executed")  # of the notebooks that the command executes
    workspace: PathValue = Field(default_factory=find_workspace)
    notebooks: UniqueList[str] | None = None  # those that the command runs, by default the numbered ones

    @model_validator(mode="after")
    def _resolve_table_paths(self) -> "StudyParameters":
        self.families.update(resolve_table_paths(self.families, self.workspace))
        return self

    @property
    def data_directory(self) -> Path:
        return self.workspace / self.data_folder.expanduser()

    @property
    def image_directory(self) -> Path:
        return self.workspace / self.image_folder.expanduser()

    @property
    def study(self) -> Study:
        algorithms = {
            name: algorithm
            for name, algorithm in self.algorithms.items()
            if name not in self.unavailable_algorithms
        }
        for name, published in PUBLISHED_ALGORITHMS.items():
            grid = {key: getattr(self, GRID_PARAMETER_NAMES[key]) for key in published.grid}
            if algorithms.get(name) == published:
                algorithms[name] = published.model_copy(update={"grid": grid})
            elif changed := [key for key in grid if grid[key] != published.grid[key]]:
                raise ParameterError(
                    f"{GRID_PARAMETER_NAMES[changed[0]]} applies to the built-in {name}, "
                    "which algorithms does not list."
                )
        return Study(**self.get_dataset_parameters(), algorithms=algorithms)

    @property
    def unavailable_algorithms(self) -> list[str]:
        """The requested built-in algorithms whose optional extra is not installed."""
        names = [
            name
            for name, module in OPTIONAL_MODULES.items()
            if self.algorithms.get(name) == BUILT_IN_ALGORITHMS[name] and not find_spec(module)
        ]
        return names if len(names) < len(self.algorithms) else []

    def describe_design(self) -> str:
        """List the design in use, and any difference from the design that ``1-data`` last stored."""
        values = self.get_dataset_parameters()
        differences = describe_differences(values, read_dataset_design(self.data_directory) or values)
        if "algorithms" in self.model_fields_set:
            values["algorithms"] = [
                f"{name} ({format_count(len(algorithm.settings), 'setting')})"
                for name, algorithm in self.study.algorithms.items()
            ]
        remark = f"\nThis is not the design that 1-data last stored: {differences}." if differences else ""
        return f"Design: {describe_parameters(values)}.{remark}"

    def write_datasets(self) -> pd.DataFrame:
        """Store the datasets, and record their design as the default of the later notebooks."""
        datasets = self.study.write_datasets(self.data_directory)
        write_dataset_design(self.data_directory, self.get_dataset_parameters())
        return datasets

    def load_datasets(self) -> pd.DataFrame:
        """Load what ``1-data`` wrote with these parameters, for the first family."""
        first_family_config = self.model_copy(update={"families": dict([*self.families.items()][:1])})
        try:
            return load_datasets(self.data_directory, first_family_config)
        except StoreError:
            values = self.get_dataset_parameters()
            differences = describe_differences(values, read_dataset_design(self.data_directory) or values)
            cause = differences or "they are missing, damaged, or from other library versions or plug-in code"
            raise StoreError(
                f"Cannot load the datasets from {self.data_folder}: {cause}. "
                "Run the notebook 1-data first, with the same parameters."
            ) from None

    def load_results(self) -> pd.DataFrame:
        """Load what ``2-sweeps`` wrote with these parameters, for the first family."""
        advice, study = "Run the notebooks 1-data and 2-sweeps first, with the same parameters.", self.study
        store = Store(self.data_directory)
        if not store.results_path.exists():
            raise StoreError(f"{self.data_folder} has no results. {advice}")
        name = compute_study_name(study, create_fit_recipes(study, create_dataset_recipes(study)))
        if name not in store.list_results():
            differences = describe_differences(study.model_dump(), store.read_latest_metadata()["parameters"])
            cause = differences or "they are from other library versions or plug-in code"
            raise StoreError(f"Cannot load the results from {self.data_folder}: {cause}. {advice}")
        return select_first_family(load_results(self.data_directory, name))


def read_study_parameters(
    namespace: Mapping[str, Any], inherit: Literal["datasets", "results"] | None = None
) -> StudyParameters:
    """Validate and convert a study notebook's parameters, and make the workspace's modules importable.

    Parameters
    ----------
    namespace : dict
        The notebook's ``globals()``.
    inherit : {"datasets", "results"}, optional
        Take each parameter that is None or missing from the datasets that ``1-data`` last stored, or from the
        results that ``2-sweeps`` last stored. Otherwise it has the value of the published design.

    Returns
    -------
    StudyParameters
        The parameters, with ``study``, ``data_directory`` and ``image_directory``.

    Examples
    --------
    >>> import branchlab as bl
    >>> bl.workspace.read_study_parameters({"lengths": "2, 18", "repeats": 1}).study.n_datasets
    20
    """
    values = collect_parameters(namespace, StudyParameters.model_fields)
    overrides = {name: value for name, value in values.items() if value is not None}
    parameters = StudyParameters(**overrides)
    if inherit == "datasets":
        parameters = StudyParameters(**read_dataset_design(parameters.data_directory) | overrides)
    elif inherit == "results":
        algorithms = parameters.algorithms if "algorithms" in overrides else PUBLISHED_ALGORITHMS
        parameters = StudyParameters(**read_result_design(parameters.data_directory, algorithms) | overrides)
    add_plugin_paths(parameters.workspace)
    return parameters
