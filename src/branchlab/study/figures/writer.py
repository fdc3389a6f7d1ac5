"""Write figures in a second process, while a notebook draws the next ones."""

import pickle
from concurrent.futures import BrokenExecutor, Future
from pathlib import Path
from typing import Any

import cloudpickle
import matplotlib as mpl
from matplotlib.figure import Figure

from branchlab._utils.io import ensure_writable
from branchlab._utils.parallel import create_worker_executor
from branchlab.errors import WorkerError
from branchlab.plots.style import DEFAULT_FIGURE_PREFIX, save_figure

# The worker has its own backend, and lacks seaborn's colormaps. An artist already holds its colormap.
LOCAL_RC_PARAMS = ("backend", "image.cmap")


class FigureWriter:
    """Calls ``save_figure`` in a worker process. The files in ``directory`` are complete after ``wait``."""

    def __init__(self, directory: Path, prefix: str = DEFAULT_FIGURE_PREFIX) -> None:
        ensure_writable(directory)
        self.directory, self.prefix = directory.absolute(), prefix
        self._executor: Any = None
        self._futures: list[Future] = []

    def save(self, figure: Figure, name: str, prefix: str | None = None) -> None:
        """Queue a copy of ``figure``, with the current ``rcParams``. ``prefix`` overrides the writer's."""
        if self._executor is None:
            self._executor = create_worker_executor("matplotlib.pyplot", {"MPLBACKEND": "agg"})
        # The executor serialises its arguments in a thread, by which time the caller may have changed the figure.
        serialized_figure = cloudpickle.dumps(figure)
        rc_params = {key: mpl.rcParams[key] for key in mpl.rcParams if key not in LOCAL_RC_PARAMS}
        arguments = name, self.directory, self.prefix if prefix is None else prefix
        self._futures.append(
            self._executor.submit(_save_serialized_figure, serialized_figure, rc_params, *arguments)
        )

    def wait(self) -> None:
        """Wait for all queued figures and stop the worker. Raise the first exception of ``save_figure``."""
        executor, futures = self._executor, self._futures
        self._executor, self._futures = None, []
        if executor is not None:
            executor.shutdown()
        try:
            for future in futures:
                future.result()
        except BrokenExecutor:
            raise WorkerError(f"The process that writes the figures to {self.directory} died.") from None


def _save_serialized_figure(serialized_figure: bytes, rc_params: dict[Any, Any], *arguments: Any) -> None:
    import matplotlib.pyplot as plt

    with mpl.rc_context(rc_params):
        figure = pickle.loads(serialized_figure)
        save_figure(figure, *arguments)
        plt.close(figure)
