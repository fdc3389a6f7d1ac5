"""Write the output files of an analysis."""

from collections.abc import Mapping
from pathlib import Path

from branchlab._utils.formatting import join_tuples
from branchlab.analysis.result import Analysis
from branchlab.report.output_directory import publish_outputs
from branchlab.tables.write import write_csv

TRAJECTORY_NAMES = ("lineages.csv", "trends.csv", "forks.csv")  # Only a run with a root writes these.


def write_outputs(
    analysis: Analysis, texts: Mapping[str, str], directory: Path, *, keep_other_inputs: bool = False
) -> dict[str, Path]:
    """Publish the tables of ``analysis`` with ``texts``, which maps file names to contents. Return their paths."""
    fate_names = analysis.labels.loc[:, "position":].filter(like="fate_")
    tables = {
        "labels.csv": analysis.labels.round(dict.fromkeys(["probability", "position", *fate_names], 4)),
        "branches.csv": join_tuples(analysis.branches),
        "markers.csv": analysis.markers,
    }
    if analysis.trends is not None:
        trajectory_tables = analysis.lineages, analysis.trends.along_lineages, analysis.trends.across_forks
        tables |= zip(TRAJECTORY_NAMES, map(join_tuples, trajectory_tables), strict=True)

    def write_files(staging_directory: Path) -> None:
        for name, table in tables.items():
            write_csv(table, staging_directory / name)
        for name, text in texts.items():
            (staging_directory / name).write_text(text, encoding="utf-8", errors="replace")

    return publish_outputs(
        write_files,
        directory,
        analysis.source,
        optional_names=TRAJECTORY_NAMES,
        keep_other_inputs=keep_other_inputs,
    )
