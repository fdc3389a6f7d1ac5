"""``branchlab analyze``, whose flags are derived from ``AnalysisOptions``."""

import inspect
import re
from pathlib import Path
from typing import Annotated, Any

import typer

from branchlab._utils.tuning import import_without_collection
from branchlab.analysis.options import AnalysisOptions, OptionInfo, list_options
from branchlab.errors import InputError


def analyze(
    table: Annotated[Path, typer.Argument(help="CSV or other text, .xlsx, .parquet, .npy or .h5ad.")],
    out: Annotated[Path, typer.Option(help="The output directory.", metavar="DIRECTORY", show_default=False)],
    **values: Any,
) -> None:
    """Find the branches in a table, and write a report and the labelled rows."""
    import_without_collection("branchlab.workspace.analysis_run")
    from branchlab.workspace.analysis_run import analyze_file

    try:
        summary, paths = analyze_file(table, out, AnalysisOptions(**values))
    except InputError as error:
        raise type(error)(replace_names_with_flags(str(error))) from None
    typer.echo(summary)
    report_path = out / paths.pop("report.html").name
    typer.echo(f"\nOpen {report_path}. Beside it are {', '.join(path.name for path in paths.values())}.")


def replace_names_with_flags(message: str) -> str:
    """Replace each reference to an option of ``analyze`` in an error message with its flag.

    >>> replace_names_with_flags("n_branches must be 1. Set `random_state`.")
    '--n-branches must be 1. Set --seed.'
    """
    for option in list_options():
        name, flag = f"({option.name}|{option.external_name})", option.external_name.replace("_", "-")
        message = re.sub(f"`{name}`|^{name}(?= must )", f"--{flag}", message)
        message = re.sub(f"`{name}=False`", f"--no-{flag}", message)
    return message


def _create_parameter(option: OptionInfo) -> inspect.Parameter:
    """Declare an option to Typer. Except for a switch, its value stays text for ``AnalysisOptions`` to parse."""
    value_type = bool | None if option.annotation == bool | None else str | None
    flag = typer.Option(
        help=option.description, metavar=option.metavar or None, show_default=option.default is not None
    )
    return inspect.Parameter(
        option.external_name,
        inspect.Parameter.KEYWORD_ONLY,
        default=option.default,
        annotation=Annotated[value_type, flag],
    )


*_path_parameters, _ = inspect.signature(analyze).parameters.values()
analyze.__signature__ = inspect.Signature([*_path_parameters, *map(_create_parameter, list_options())])  # type: ignore[attr-defined]
