"""Run the study's notebooks in a workspace."""

import logging
from pathlib import Path
from typing import Any

from branchlab._utils.io import ensure_writable
from branchlab._utils.plugins import add_plugin_paths
from branchlab._utils.validation import check_known_names
from branchlab.errors import InputError, ParameterError
from branchlab.workspace.execution import execute_notebook, list_declared_parameters, read_notebook
from branchlab.workspace.kernel_manager import BatchKernelManager
from branchlab.workspace.layout import initialize_workspace, list_notebooks
from branchlab.workspace.study_parameters import StudyParameters

logger = logging.getLogger(__name__)


def run_study_notebooks(
    kernel: BatchKernelManager, workspace: Path, overrides: dict[str, Any]
) -> tuple[StudyParameters, list[str]]:
    """Validate ``overrides``, initialise the workspace, and run the selected notebooks in order.

    Return the validated parameters, and the output of every cell tagged ``summary``.
    """
    available = list_notebooks(workspace)
    declared = {name: list_declared_parameters(read_notebook(path)) for name, path in available.items()}
    study_names = set(StudyParameters.model_fields) - {"workspace"}
    study_overrides = {name: value for name, value in overrides.items() if name in study_names}
    parameters = StudyParameters(**study_overrides, workspace=workspace)
    names = parameters.notebooks or [name for name in available if name[0].isdigit()]
    check_known_names(names, available, "notebook")
    check_known_names(overrides, study_names.union(*(declared[name] for name in names)))
    executed_directory = workspace / parameters.executed_directory.expanduser()
    if executed_directory.resolve() == (workspace / "notebooks").resolve():
        raise ParameterError("executed_directory must differ from notebooks, whose files it would replace.")
    add_plugin_paths(workspace)
    parameters.study.check()

    initialize_workspace(workspace)
    for directory in (parameters.data_directory, parameters.image_directory, executed_directory):
        ensure_writable(directory)
    # Only the overrides are injected, so that the defaults of an edited notebook still apply.
    overrides = overrides | parameters.model_dump(mode="json", include=set(study_overrides))
    summaries = []
    for name in names:
        logger.info("Running %s", name)
        values = {key: value for key, value in overrides.items() if key in declared[name]}
        source = workspace / "notebooks" / f"{name}.ipynb"
        try:
            summaries += execute_notebook(
                kernel, read_notebook(source), executed_directory / source.name, values, source.parent
            )
        except InputError as error:
            raise type(error)(f"{name} stopped. {error}") from None
    return parameters, summaries
