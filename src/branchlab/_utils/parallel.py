"""Map a function over tasks, in local processes or on a Dask cluster."""

import os
import signal
import threading
import time
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import ExitStack, suppress
from itertools import islice
from typing import Any, TypeVar

import psutil
from joblib import Parallel, delayed
from joblib.externals.loky import ProcessPoolExecutor

from branchlab._utils.tuning import import_without_collection
from branchlab.errors import WorkerError

T = TypeVar("T")

# It imports the numerical libraries. All callers preload the same module, so that they share their workers.
WORKER_MODULE = "branchlab.sweeps.plan"

WORKER_DIED_MESSAGE = (
    "A worker process died, possibly out of memory or in an estimator's code. Completed tasks are kept."
)


def map_with_processes(
    function: Callable[[Any], T],
    tasks: Iterable[Any],
    n_jobs: int,
    *,
    ordered: bool = True,
    preload: str = WORKER_MODULE,
    fingerprints: Sequence[str] = (),
) -> Generator[T, None, None]:
    """Yield ``function(task)`` for each task, from ``n_jobs`` processes (-1 for one per core).

    Each worker imports the module ``preload`` when it starts. joblib reuses the workers until ``preload``
    or ``fingerprints``, the hashes of the plug-ins that they import, change.
    """
    parallel = Parallel(
        n_jobs,
        # These three override any enclosing joblib.parallel_config.
        backend="loky",
        prefer="processes",
        require=None,
        return_as="generator" if ordered else "generator_unordered",
        batch_size=1,
        max_nbytes=None,
        initializer=_initialize_worker,
        initargs=(os.getpid(), preload, *fingerprints),
    )
    try:
        yield from parallel(delayed(function)(task) for task in tasks)
    except BrokenExecutor:
        raise WorkerError(WORKER_DIED_MESSAGE) from None


def create_worker_executor(preload: str, environment: dict[str, str]) -> ProcessPoolExecutor:
    """Create an executor with one process, which sets the variables ``environment`` and imports ``preload``."""
    return ProcessPoolExecutor(
        1, initializer=_initialize_worker, initargs=(os.getpid(), preload), env=environment
    )


def map_with_dask(
    function: Callable[[Any], T], tasks: Iterable[Any], scheduler: Any
) -> Generator[T, None, None]:
    """Yield ``function(task)`` in order of completion. At most three tasks per thread are in flight."""
    try:
        import distributed
    except ImportError:
        raise WorkerError("`scheduler` needs Dask. Install branchlab with its extra [dask].") from None

    tasks = iter(tasks)
    with ExitStack() as stack:
        try:
            is_client = isinstance(scheduler, distributed.Client)
            client = (
                scheduler
                if is_client
                else stack.enter_context(distributed.Client(scheduler, timeout=10, set_as_default=False))
            )
        except (OSError, TypeError, ValueError) as error:
            raise WorkerError(f"Cannot reach the Dask scheduler {scheduler}: {error}") from None
        futures = distributed.as_completed(loop=client.loop)
        try:
            while True:
                free_slots = (
                    3 * max(sum(client.nthreads().values()), 1) - futures.count()
                )  # a cluster may grow
                for task in islice(tasks, max(free_slots, 0)):
                    futures.add(client.submit(_OpaqueCall(function, task), pure=False))
                if futures.is_empty():
                    return
                yield next(futures).result()
        except distributed.KilledWorker:
            raise WorkerError(WORKER_DIED_MESSAGE) from None
        except CancelledError:
            raise WorkerError(f"The Dask scheduler {scheduler} was lost. Completed tasks are kept.") from None


class _OpaqueCall:
    """A call whose argument is hidden from Dask, which would search its tuples and strings for task keys."""

    def __init__(self, function: Callable[[Any], Any], task: Any) -> None:
        self.function, self.task, self.__name__ = function, task, "branchlab"

    def __call__(self) -> Any:
        return self.function(self.task)


def _initialize_worker(parent_pid: int, preload: str, *fingerprints: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Ctrl-C the parent terminates its workers
    threading.Thread(target=_exit_when_orphaned, args=[parent_pid], daemon=True).start()
    import_without_collection(preload)


def _exit_when_orphaned(parent_pid: int) -> None:
    """Terminate this worker once its parent has died. It would otherwise block forever on its result pipe."""
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(parent_pid)  # on Windows, os.getppid() does not change when the parent dies
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    os._exit(1)
