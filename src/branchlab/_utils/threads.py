"""Run functions that release the GIL on all cores."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import joblib
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_THREAD_NAME = "branchlab-map"
_MAX_THREAD_COUNT = 8  # The Python code between kernels holds the GIL, so more threads only wait.


def map_in_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Yield ``function(item)`` for each item, in order. A nested call runs in the calling thread."""
    items = list(items)
    if len(items) < 2 or threading.current_thread().name.startswith(_THREAD_NAME):
        yield from map(function, items)
        return
    with ThreadPoolExecutor(_get_thread_count(), _THREAD_NAME) as executor:
        yield from executor.map(function, items)


@cache
def get_threadpool_controller() -> ThreadpoolController:
    """Return the controller of the BLAS threads. Finding the loaded libraries takes milliseconds."""
    return ThreadpoolController()


@cache
def _get_thread_count() -> int:
    return min(joblib.cpu_count(), _MAX_THREAD_COUNT)
