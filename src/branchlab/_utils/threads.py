"""Run functions that release the GIL on all cores, and limit the threads of native libraries."""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache
from typing import TypeVar

import joblib
from threadpoolctl import LibController, OpenBLASController, ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_THREAD_NAME = "branchlab-map"
_MAX_THREAD_COUNT = 8  # The Python code between kernels holds the GIL, so more threads only wait.

_thread_limit: ContextVar[int] = ContextVar("thread_limit", default=-1)
_blas_lock = threading.Lock()
_context_count = 0
_original_blas_limits: dict[str, tuple[LibController, int]] = {}  # By the library's file path.


def map_in_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Yield ``function(item)`` for each item, in order. A nested call runs in the calling thread."""
    items, thread_count = list(items), _get_thread_count(_thread_limit.get())
    if min(len(items), thread_count) < 2 or threading.current_thread().name.startswith(_THREAD_NAME):
        yield from map(function, items)
        return
    with ThreadPoolExecutor(thread_count, _THREAD_NAME) as executor:
        yield from executor.map(function, items)


@contextmanager
def limit_threads(n_jobs: int) -> Iterator[None]:
    """Let ``map_in_threads`` use ``n_jobs`` threads in the calling thread. -1 means one per core."""
    token = _thread_limit.set(n_jobs)
    try:
        yield
    finally:
        _thread_limit.reset(token)


@contextmanager
def limit_native_threads() -> Iterator[None]:
    """Limit BLAS and OpenMP to one thread. Contexts in different threads may overlap in any order.

    The BLAS limit is process-wide, so it is reference-counted and the last context to exit restores it.
    The OpenMP limit applies to the calling thread only.
    """
    global _context_count
    controller = _get_controller(len(sys.modules))
    with controller.select(user_api="openmp").limit(limits=1):
        with _blas_lock:
            _context_count += 1
            for library in controller.select(user_api="blas").lib_controllers:
                _original_blas_limits.setdefault(library.filepath, (library, library.num_threads))
                _set_blas_limit(library, 1)
        try:
            yield
        finally:
            with _blas_lock:
                _context_count -= 1
                while _original_blas_limits and not _context_count:
                    _set_blas_limit(*_original_blas_limits.popitem()[1])


def _set_blas_limit(library: LibController, thread_count: int) -> None:
    library.set_num_threads(thread_count)
    # threadpoolctl ignores the calls of all other threads until this one gives up control.
    OpenBLASController.clear_controlling_thread()


@lru_cache(maxsize=1)
def _get_controller(module_count: int) -> ThreadpoolController:
    """Find the loaded libraries, which takes milliseconds. ``module_count`` invalidates the cache after an import."""
    return ThreadpoolController()


@cache
def _get_thread_count(n_jobs: int) -> int:
    return n_jobs if n_jobs > 0 else min(joblib.cpu_count(), _MAX_THREAD_COUNT)
