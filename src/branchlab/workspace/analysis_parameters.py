"""The parameters of the notebook ``your-data``."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from branchlab._utils.config import ConfigModel, PathValue
from branchlab._utils.io import ensure_writable
from branchlab._utils.paths import find_notebook_directory, find_workspace
from branchlab.analysis.options import AnalysisOptions, list_options
from branchlab.analysis.pipeline import run_analysis
from branchlab.analysis.result import Analysis
from branchlab.report.files import write_outputs
from branchlab.report.page import REPORT_NAME, Report
from branchlab.workspace.cells import collect_parameters

DEFAULT_OUTPUT_DIRECTORY = Path("data/generated/your-data")


class AnalysisParameters(ConfigModel):
    """A table, an output directory, and the options of ``analyze``.

    Paths are relative to the workspace. ``out=None`` is the directory of the running notebook.
    """

    table: PathValue
    out: PathValue | None
    options: AnalysisOptions

    @property
    def output_directory(self) -> Path:
        return find_notebook_directory() if self.out is None else find_workspace() / self.out.expanduser()

    def analyze(self) -> Analysis:
        """Check that the outputs can be written, then analyse the table."""
        ensure_writable(self.output_directory)
        return run_analysis(find_workspace() / self.table.expanduser(), self.options)

    def save_report(self, report: Report) -> None:
        """Write the files of ``Report.save``. All tables share the default ``out``, so there each keeps its own."""
        texts, is_default = {REPORT_NAME: report.render_html()}, self.out == DEFAULT_OUTPUT_DIRECTORY
        write_outputs(report.analysis, texts, self.output_directory, keep_other_inputs=is_default)


def read_analysis_parameters(namespace: Mapping[str, Any]) -> AnalysisParameters:
    """Validate and convert the parameters of the notebook ``your-data``.

    Parameters
    ----------
    namespace : dict
        The notebook's ``globals()``.

    Returns
    -------
    AnalysisParameters
        The parameters, with ``output_directory`` and the methods ``analyze`` and ``save_report``.

    Examples
    --------
    >>> import branchlab as bl
    >>> bl.workspace.read_analysis_parameters({"table": "a.csv", "out": "b", "seed": "3"}).options.random_state
    3
    """
    values = collect_parameters(
        namespace, ["table", "out", *(option.external_name for option in list_options())]
    )
    for name in ("root", "tips"):
        if type(values.get(name)) is int:  # papermill parses an identifier such as 17 as an integer
            values[name] = str(values[name])
    paths = {name: values.pop(name) for name in ("table", "out") if name in values}
    return AnalysisParameters(**paths, options=AnalysisOptions(**values))
