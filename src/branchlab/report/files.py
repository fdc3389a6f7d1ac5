"""Write the output files of an analysis."""

import tempfile
from pathlib import Path

from branchlab._utils.formatting import join_tuples
from branchlab.analysis.result import Analysis
from branchlab.report.output_directory import OPTIONAL_NAMES, publish_outputs
from branchlab.tables.write import write_csv


def write_outputs(analysis: Analysis, html: str, directory: Path) -> dict[str, Path]:
    """Write the report and the tables through ``publish_outputs``, and map each name to its path."""
    fate_names = analysis.labels.loc[:, "position":].filter(like="fate_")
    tables = {
        "labels.csv": analysis.labels.round(dict.fromkeys(["probability", "position", *fate_names], 4)),
        "branches.csv": join_tuples(analysis.branches),
        "markers.csv": analysis.markers,
    }
    if analysis.trends is not None:
        trajectory_tables = analysis.lineages, analysis.trends.along_lineages, analysis.trends.across_forks
        tables |= zip(OPTIONAL_NAMES, map(join_tuples, trajectory_tables), strict=True)
    with tempfile.TemporaryDirectory() as temporary_name:
        staging_directory = Path(temporary_name)
        for name, table in tables.items():
            write_csv(table, staging_directory / name)
        (staging_directory / "report.html").write_text(html, encoding="utf-8", errors="replace")
        return publish_outputs(staging_directory, directory, analysis.source)
