"""Run one notebook through papermill."""

import logging
import sys
from pathlib import Path
from typing import Any

import nbformat
import papermill
from nbformat import NotebookNode
from papermill.exceptions import PapermillExecutionError

from branchlab._utils.io import write_atomically
from branchlab.errors import InputError, WorkerError
from branchlab.workspace.cells import has_tag, list_assigned_names
from branchlab.workspace.kernel_manager import BatchKernelManager

INTERACTIVE_TAG = "interactive"  # cells with this tag need a browser, and are skipped
SUMMARY_TAG = "summary"  # the command prints the text output of cells with this tag


def read_notebook(path: Path) -> NotebookNode:
    """Read a notebook, or raise ``InputError``."""
    try:
        return nbformat.read(path, as_version=4)
    except (ValueError, nbformat.ValidationError):
        raise InputError(f"{path} is not a readable notebook. Move it elsewhere to get a new copy.") from None


def list_declared_parameters(notebook: NotebookNode) -> set[str]:
    """Return the names that the ``parameters`` cell of ``notebook`` assigns."""
    return {
        name
        for cell in notebook.cells
        if has_tag(cell, "parameters")
        for name in list_assigned_names(cell.source)
    }


def execute_notebook(
    kernel: BatchKernelManager, notebook: NotebookNode, target: Path, parameters: dict[str, Any], cwd: Path
) -> list[str]:
    """Run ``notebook`` in ``cwd``, save it as ``target`` if it succeeds, and return its summaries.

    An ``InputError`` in the kernel is raised again here, with the same message.
    """
    for logger_name in ("papermill", "asyncio"):  # asyncio would log the traceback of a Ctrl-C
        logging.getLogger(logger_name).setLevel(logging.CRITICAL)
    try:
        # Passing the notebook itself keeps papermill from reading braces in a path as a template.
        notebook = papermill.execute_notebook(
            notebook,
            None,
            parameters,
            kernel_name=kernel.kernel_name,
            km=kernel,
            on_notebook_start=lambda notebook: kernel.reset_session(cwd),
            progress_bar=False,
            stderr_file=sys.stderr,
            skip_cells_with_tag=INTERACTIVE_TAG,
        )
    except PapermillExecutionError as error:
        if error.traceback == [f"{error.ename}: {error.evalue}"]:  # how an InputError renders itself
            raise InputError(error.evalue) from None
        raise  # a bug, so the kernel's traceback is shown
    except RuntimeError as error:  # the kernel did not start, or was killed
        raise WorkerError(
            f"The kernel of {target.stem} stopped: {error}. It may have run out of memory."
        ) from None
    for cell in notebook.cells:
        if cell.cell_type == "code" and has_tag(cell, INTERACTIVE_TAG):
            cell.outputs = []
    notebook.metadata.papermill.pop("input_path")
    with write_atomically(target) as temporary_path:
        nbformat.write(notebook, temporary_path)
    return [_get_text_output(cell) for cell in notebook.cells if has_tag(cell, SUMMARY_TAG)]


def _get_text_output(cell: NotebookNode) -> str:
    """Return what ``cell`` printed on standard output, followed by its value."""
    return "".join(
        output.data["text/plain"] if output.output_type == "execute_result" else output.text
        for output in cell.get("outputs", [])
        if output.output_type == "execute_result" or output.get("name") == "stdout"
    ).rstrip()
