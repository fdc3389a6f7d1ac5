"""Render an analysis as HTML sections, for a notebook and for a self-contained page."""

import os
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from numpy.typing import ArrayLike

from branchlab._utils.formatting import format_count, format_number
from branchlab._utils.palette import format_group_color
from branchlab._utils.validation import check_known_names
from branchlab.analysis.result import Analysis
from branchlab.plots.projection import check_embedding
from branchlab.report.data import ReportData
from branchlab.report.failures import log_failure
from branchlab.report.files import write_outputs
from branchlab.report.html_tables import MIN_WRAPPED_LENGTH
from branchlab.report.prose import format_text_summary
from branchlab.report.sections import OPTIONAL_SECTION_SUBJECTS, SECTION_BUILDERS

REPORT_NAME = "report.html"


class Section(NamedTuple):
    """One section of the report, as a notebook displays it."""

    html: str
    text: str = ""

    def _repr_html_(self) -> str:
        # Without these classes, Jupyter typesets any of the user's text between two dollar signs.
        return f'<div class="branchlab tex2jax_ignore mathjax_ignore">{self.html}</div>'

    def __repr__(self) -> str:
        return self.text


class Report:
    """The HTML report and the output files of an analysis.

    In a notebook, ``report[name]`` displays one section: "answer", "trajectory", "trends", "overview", "groups",
    "branches", "links", "markers", "methods", "trees", "known_labels" or "preprocessing". If a figure or a
    comparison raises an exception, the report shows the error instead, and a warning is logged.

    Parameters
    ----------
    analysis : Analysis
        The result of ``analyze``.
    embedding : array_like of shape (n_rows, n_components), optional
        Coordinates of every row of the table, such as a UMAP. The figures and the explorer show the first two,
        instead of two principal components. No result depends on them. By default, the analysis's ``basis``.

    Examples
    --------
    >>> import branchlab as bl
    >>> report = bl.Report(bl.analyze(bl.make_star(18, 0.1, random_state=0)[0]))
    >>> print(report["answer"].text.splitlines()[0])
    The rows form one cluster with 3 branches.
    """

    def __init__(self, analysis: Analysis, *, embedding: ArrayLike | None = None) -> None:
        self.analysis = analysis
        if embedding is not None:
            embedding = check_embedding(embedding, analysis.frame.index, analysis.is_complete)
        self._data = ReportData(analysis, analysis.basis if embedding is None else embedding)
        self._rendered: dict[str, str] = {}

    def __getitem__(self, name: str) -> Section:
        check_known_names([name], SECTION_BUILDERS, "section")
        if name == "answer":
            return Section(
                _load_macros().style() + self._render_section(name), format_text_summary(self.analysis)
            )
        return Section(self._render_section(name), f"The report's section {name!r}")

    def render_html(self) -> str:
        """Render the whole report.

        Returns
        -------
        str
            One HTML page that needs no other file.
        """
        source_name = self.analysis.source and self.analysis.source.name
        return str(_load_macros().page(source_name, list(map(self._render_section, SECTION_BUILDERS))))

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write ``report.html``, ``labels.csv``, ``branches.csv`` and ``markers.csv``, all or none.

        An analysis with a ``root`` adds ``lineages.csv``, ``trends.csv`` and ``forks.csv``.
        If one of these names belongs to a file that was edited, or that branchlab did not write, all earlier
        files are kept. The new ones are then ``report-2.html``, ``labels-2.csv`` and so on, with a warning.

        Parameters
        ----------
        folder : str or pathlib.Path
            The output directory. It is created if it is missing.
        """
        write_outputs(self.analysis, {REPORT_NAME: self.render_html()}, Path(folder).expanduser())

    def create_explorer(self) -> Any:
        """Create an explorer with the rows, settings and colours of the method comparison.

        Returns
        -------
        Explorer
            The widget. Its ``labels`` have the table's index and every row. Above 2,000 rows, a row outside the
            comparison's sample takes the labels of its nearest sampled row, except the finder's.
        """
        from branchlab.explorer.analysis_dataset import AnalysisDataset
        from branchlab.explorer.widget import Explorer

        return Explorer(AnalysisDataset(self.analysis, self._data.embedding))

    def _render_section(self, name: str) -> str:
        if name not in self._rendered:
            try:
                self._rendered[name] = getattr(_load_macros(), name)(**SECTION_BUILDERS[name](self._data))
            except Exception as error:
                if name not in OPTIONAL_SECTION_SUBJECTS:
                    raise
                message = log_failure(OPTIONAL_SECTION_SUBJECTS[name], error)
                self._rendered[name] = _load_macros().failure(message)
        return self._rendered[name]


@cache
def _load_macros() -> Any:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("branchlab.report", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {
        "format_number": format_number,
        "format_count": format_count,
        "format_color": format_group_color,
    }
    environment.tests["wrapped"] = lambda text: len(text) > MIN_WRAPPED_LENGTH
    return environment.get_template("sections.html").module
