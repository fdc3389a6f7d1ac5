"""``branchlab analyze``: analyse a table, and write the outputs with a notebook that repeats the run."""

import json
from contextlib import suppress
from pathlib import Path

from branchlab._utils.io import ensure_writable
from branchlab._utils.paths import get_resource_directory
from branchlab.analysis.options import AnalysisOptions, list_options
from branchlab.analysis.pipeline import run_analysis
from branchlab.errors import InputError
from branchlab.report.files import write_outputs
from branchlab.report.page import REPORT_NAME, Report
from branchlab.workspace.cells import has_tag

NOTEBOOK_NAME = "your-data.ipynb"
# The cells that describe the example table, and the values of a papermill run, which would override ours.
OMITTED_TAGS = ("example", "injected-parameters")


def analyze_file(
    table: Path, output_directory: Path, options: AnalysisOptions
) -> tuple[str, dict[str, Path]]:
    """Analyse ``table`` and write the outputs. Return the summary, and each output's path by its standard name."""
    table, output_directory = table.expanduser().absolute(), output_directory.expanduser().absolute()
    notebook = format_notebook(table, options)
    new_directories = [path for path in (output_directory, *output_directory.parents) if not path.exists()]
    ensure_writable(output_directory)
    try:
        report = Report(run_analysis(table, options))
        texts = {REPORT_NAME: report.render_html(), NOTEBOOK_NAME: notebook}
        return report["answer"].text, write_outputs(report.analysis, texts, output_directory)
    except BaseException:
        with suppress(OSError):  # another run has written there
            for directory in new_directories:
                directory.rmdir()
        raise


def format_notebook(table: Path, options: AnalysisOptions) -> str:
    """Return the JSON of the packaged notebook, without outputs, and with these values as its parameters.

    It uses ``json``, because importing nbformat takes longer than a small analysis.
    """
    path = get_resource_directory() / "notebooks" / NOTEBOOK_NAME
    try:
        notebook = json.loads(path.read_bytes())
        cells = [cell for cell in notebook["cells"] if not any(has_tag(cell, tag) for tag in OMITTED_TAGS)]
        (parameters_cell,) = (cell for cell in cells if has_tag(cell, "parameters"))
    except (OSError, KeyError, ValueError):  # in a clone, the packaged notebook is the user's working copy
        raise InputError(f"{path} must be a notebook with one cell tagged parameters. Restore it.") from None
    parameters_cell["source"] = _format_parameters(table, options).splitlines(keepends=True)
    for cell in cells:
        if cell["cell_type"] == "code":
            cell.update(outputs=[], execution_count=None)
    notebook["metadata"].pop("widgets", None)
    return json.dumps(notebook | {"cells": cells}, indent=1, ensure_ascii=False) + "\n"


def _format_parameters(table: Path, options: AnalysisOptions) -> str:
    values = options.model_dump()
    return "\n".join(
        [
            f"table = {str(table)!r}  # The file to analyse.",
            "out = None  # The output directory. None writes beside this notebook.",
            *(
                f"{option.external_name} = {values[option.name]!r}  # {option.description}"
                for option in list_options()
            ),
        ]
    )
