"""``branchlab init`` and ``branchlab run``."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from branchlab.errors import ParameterError
from branchlab.workspace.layout import find_enclosing_workspace, initialize_workspace

WORKSPACE_HELP = "A directory with notebooks/, data/ and images/."
PRELOADED_MODULES = (
    "branchlab.workspace.study_parameters",
    "branchlab.sweeps.plan",
    "branchlab.study.figures.stability",
)


class PairedOptionCommand(TyperCommand):
    """Parses ``-p NAME VALUE`` as ``-p NAME=VALUE``, because Typer cannot repeat a two-valued option."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        joined_args: list[str] = []
        for argument in args:
            if (
                len(joined_args) > 1
                and joined_args[-2] in ("-p", "--parameter")
                and "=" not in joined_args[-1]
            ):
                joined_args[-1] += f"={argument}"
            else:
                joined_args.append(argument)
        return super().parse_args(ctx, joined_args)


def initialize(workspace: Annotated[Path, typer.Argument(help=WORKSPACE_HELP)] = Path()) -> None:
    """Copy the notebooks and example data to a directory. Files that you have edited are kept."""
    for name in initialize_workspace(workspace.expanduser()):
        typer.echo(f"Kept your edited {name}.")
    typer.echo(f"The workspace {workspace} is ready. In it, try `jupyter lab notebooks` or `branchlab run`.")


def run(
    workspace: Annotated[
        Path | None,
        typer.Argument(help=f"{WORKSPACE_HELP} By default, the one that encloses the current directory."),
    ] = None,
    pairs: Annotated[
        list[str] | None,
        typer.Option("-p", "--parameter", metavar="NAME VALUE", help="Set a parameter: -p lengths 2,18"),
    ] = None,
    file: Annotated[
        Path | None, typer.Option("-f", "--file", help="Parameters in YAML. -p takes precedence.")
    ] = None,
) -> None:
    """Run the numbered notebooks in order, keep the executed copies in executed/, and print the scores."""
    from branchlab.workspace.kernel_manager import start_kernel

    workspace = workspace.expanduser().resolve() if workspace else find_enclosing_workspace(Path.cwd())
    overrides = _read_parameter_file(file) | dict(map(_parse_parameter, pairs or []))
    with start_kernel(*PRELOADED_MODULES) as kernel:
        from branchlab.workspace.study_run import run_study_notebooks  # imported while the kernel starts

        parameters, summaries = run_study_notebooks(kernel, workspace, overrides)
    typer.echo(
        f"The figures are in {parameters.image_directory}, "
        f"and the executed notebooks in {workspace / parameters.executed_directory.expanduser()}."
    )
    for summary in summaries:
        typer.echo(summary)


def _read_parameter_file(file: Path | None) -> dict[str, Any]:
    from branchlab._utils.config import read_yaml

    if file is None:
        return {}
    try:
        values = read_yaml(file.expanduser().read_bytes())
    except ParameterError as error:
        raise ParameterError(f"{file}: {error}") from None
    if values is None:
        raise ParameterError(f"{file} is empty. For the defaults, leave out -f.")
    if not isinstance(values, dict):
        raise ParameterError(
            f"{file} must hold lines of the form `name: value`, with a space after the colon."
        )
    return values


def _parse_parameter(pair: str) -> tuple[str, Any]:
    """Parse ``NAME=VALUE`` as papermill's ``-p`` does, but keep text that conversion would alter, such as 007."""
    name, separator, text = pair.partition("=")
    if not separator:
        raise ParameterError(f"-p {name} needs a value.")
    values: list[Any] = [True, False, None]
    for number_type in (int, float):
        with suppress(ValueError):
            values.append(number_type(text))
    return name, next((value for value in values if str(value) == text), text)
