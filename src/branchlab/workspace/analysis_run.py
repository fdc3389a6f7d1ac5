"""Run the notebook ``your-data`` on a table."""

import tempfile
from contextlib import suppress
from pathlib import Path

from branchlab._utils.io import ensure_writable
from branchlab.analysis.options import AnalysisOptions
from branchlab.workspace.cells import has_tag, replace_assigned_values
from branchlab.workspace.kernel_manager import BatchKernelManager, start_kernel
from branchlab.workspace.precompilation import precompile_comparison

NOTEBOOK_NAME = "your-data.ipynb"
# notebooks/your-data.ipynb without its outputs. In a clone, that file is the user's working copy.
TEMPLATE_PATH = Path(__file__).with_name("analysis_template.ipynb")
EXAMPLE_TAG = "example"  # cells with this tag describe the example table, and are removed
PRELOADED_MODULES = ("branchlab.workspace.analysis_parameters", "branchlab.report.page")


def run_analysis_notebook(
    table: Path, output_directory: Path, options: AnalysisOptions
) -> tuple[str, dict[str, Path]]:
    """Run the packaged notebook. Return its text summary, and the path of each output by its standard name.

    The notebook writes beside itself in a staging directory, whose files are published once all cells have run.
    """
    table, output_directory = table.expanduser().absolute(), output_directory.expanduser().absolute()
    new_directories = [path for path in (output_directory, *output_directory.parents) if not path.exists()]
    ensure_writable(output_directory)
    try:
        with tempfile.TemporaryDirectory() as staging_name, start_kernel(*PRELOADED_MODULES) as kernel:
            from branchlab.report.output_directory import publish_outputs  # imported while the kernel starts

            summary = _execute_template(kernel, table, options, Path(staging_name))
            kernel.kill_if_childless()  # the template leaves no file open
            return summary, publish_outputs(Path(staging_name), output_directory, table)
    except BaseException:
        with suppress(OSError):  # another run has written there
            for directory in new_directories:
                directory.rmdir()
        raise


def _execute_template(
    kernel: BatchKernelManager, table: Path, options: AnalysisOptions, directory: Path
) -> str:
    """Write the run's values into the ``parameters`` cell, instead of injecting a second cell, and execute."""
    from branchlab.workspace.execution import execute_notebook, read_notebook

    notebook = read_notebook(TEMPLATE_PATH)
    notebook.cells = [cell for cell in notebook.cells if not has_tag(cell, EXAMPLE_TAG)]
    (cell,) = (cell for cell in notebook.cells if has_tag(cell, "parameters"))
    values = {"table": str(table), "out": None, **options.model_dump(by_alias=True)}
    cell.source = replace_assigned_values(cell.source, values)
    with precompile_comparison():
        (summary,) = execute_notebook(kernel, notebook, directory / NOTEBOOK_NAME, {}, directory)
    return summary
