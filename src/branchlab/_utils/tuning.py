"""All changes to the interpreter that only save time. None of them affects a result."""

import atexit
import gc
import importlib
import sys


def import_without_collection(*module_names: str) -> None:
    """Import modules with the garbage collector off, and exclude their objects from later collections.

    Traversing the objects of the numerical libraries otherwise takes a tenth of a study's run time.
    """
    gc.disable()
    try:
        for module_name in module_names:
            importlib.import_module(module_name)
        gc.freeze()
    finally:
        gc.enable()


def raise_collection_threshold() -> None:
    """Run the garbage collector less often. At the default it takes a fifth of a process's import time."""
    gc.set_threshold(100_000)


def skip_final_collection() -> None:
    """Exclude all objects from the garbage collection at exit, which traverses every imported library."""
    atexit.register(gc.freeze)


def block_unused_grammar_import() -> None:
    """Keep jsonschema, which nbformat imports, from spending over a second on an optional URI grammar."""
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]


def block_debugger_import() -> None:
    """Keep ipykernel from importing its optional debugger, which no client of a batch kernel can use."""
    sys.modules.setdefault("debugpy", None)  # type: ignore[arg-type]
