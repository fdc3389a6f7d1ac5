"""The numba options of every compiled kernel."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar, cast

import numba
from numba.core import event
from numba.extending import is_jitted

logger = logging.getLogger(__name__)

F = TypeVar("F", bound=Callable)


def compile_kernel(function: F) -> F:
    """Compile ``function`` at its first call, and cache the result on disk if a cache directory is writable.

    A kernel may call only kernels of its own file, because numba invalidates a cache only when that file
    changes. ``fastmath`` is off, because ties must round as they do in hdbscan and pyflasc.
    """
    kernel = numba.njit(nogil=True, error_model="numpy")(function)
    if is_jitted(kernel):  # NUMBA_DISABLE_JIT returns the plain function
        with suppress(RuntimeError):  # neither the install nor the user's cache directory is writable
            kernel.enable_caching()
    return cast(F, kernel)


class _CompilationLogger(event.Listener):
    """Logs the first compilation in this process. numba sends no event for a kernel that it loads from disk."""

    has_logged = False

    def on_start(self, compile_event: event.Event) -> None:
        module_name = compile_event.data["dispatcher"].__module__ or ""  # a generated function has none
        if not self.has_logged and module_name.startswith("branchlab."):
            self.has_logged = True
            logger.info("Compiling numerical routines, which makes a first run slower")

    def on_end(self, compile_event: event.Event) -> None:
        pass


_compilation_logger = _CompilationLogger()
event.register("numba:compile", _compilation_logger)
