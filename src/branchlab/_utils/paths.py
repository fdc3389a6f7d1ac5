"""Locate the workspace of the running notebook, and the resources that the package ships."""

import sys
from pathlib import Path

import psutil


def find_notebook_directory() -> Path:
    """Return the directory of the running notebook, or outside a notebook the working directory."""
    directory = Path.cwd()
    # JupyterLab and nbval start a kernel in the notebook's directory, but papermill in its caller's.
    parent_process = psutil.Process().parent() if "ipykernel" in sys.modules else None
    arguments = (
        parent_process.cmdline()
        if parent_process and parent_process.username() == psutil.Process().username()
        else []
    )
    if any(Path(argument).stem == "papermill" for argument in arguments[:3]):
        notebooks = [directory / argument for argument in arguments if argument.endswith(".ipynb")]
        if notebooks and notebooks[0].exists():
            return notebooks[0].resolve().parent
    return directory


def find_workspace() -> Path:
    """Return the nearest ancestor of the running notebook that has ``notebooks/`` and ``data/``.

    If there is none, return the notebook's own directory.
    """
    start = find_notebook_directory()
    ancestors = (start, *start.parents)
    return next(
        (path for path in ancestors if (path / "notebooks").is_dir() and (path / "data").is_dir()), start
    )


def get_resource_directory() -> Path:
    """Return the directory that contains the packaged ``notebooks/`` and ``data/``."""
    package = Path(__file__).parents[1]
    return package if (package / "notebooks").is_dir() else package.parents[1]  # an editable install
