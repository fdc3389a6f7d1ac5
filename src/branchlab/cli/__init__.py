"""The ``branchlab`` command, which only parses arguments and prints messages."""

import functools
import logging
import warnings
from collections.abc import Callable
from typing import Any

import typer

from branchlab._utils.tuning import (
    block_unused_grammar_import,
    raise_collection_threshold,
    skip_final_collection,
)
from branchlab.cli import analyze, study
from branchlab.errors import InputError

app = typer.Typer(
    help="Does a cluster have branches, and how far can you trust the answer?",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


@app.callback()
def _configure_process(context: typer.Context) -> None:
    block_unused_grammar_import()
    raise_collection_threshold()
    skip_final_collection()
    logger, handler = logging.getLogger("branchlab"), logging.StreamHandler()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    context.call_on_close(lambda: logger.removeHandler(handler))
    context.with_resource(warnings.catch_warnings())
    warnings.showwarning = lambda message, *args, **kwargs: logger.warning("Warning: %s", message)


def _register_command(command: Callable[..., None], **options: Any) -> None:
    """Register ``command``. An expected failure prints one line on standard error, and a bug its traceback."""

    @functools.wraps(command)
    def run_command(*args: Any, **kwargs: Any) -> None:
        try:
            command(*args, **kwargs)
        except (InputError, OSError) as error:
            typer.echo(f"Error: {error}", err=True)
            raise typer.Exit(1) from None

    app.command(**options)(run_command)


_register_command(analyze.analyze)
_register_command(study.initialize, name="init")
_register_command(study.run, cls=study.PairedOptionCommand)
