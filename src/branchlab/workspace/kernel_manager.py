"""Start and stop the one kernel in which ``branchlab run`` runs all its notebooks."""

import queue
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from jupyter_client.kernelspec import NATIVE_KERNEL_NAME, KernelSpecManager
from jupyter_client.manager import KernelManager

from branchlab._utils.io import translate_write_errors

SHUTDOWN_TIMEOUT = 10  # seconds
LAUNCHER_MODULE = "branchlab.workspace.kernel_launcher"


class BatchKernelManager(KernelManager):
    """A kernel of this interpreter. Notebooks that share it also share its imports and worker processes."""

    def __init__(self) -> None:
        super().__init__(
            kernel_name=NATIVE_KERNEL_NAME,
            # Without directories to search, no installed kernel named python3 can take precedence.
            kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),
            client_class="jupyter_client.asynchronous.AsyncKernelClient",
        )
        self.notebook_client: Any = None

    def format_kernel_cmd(self, extra_arguments: list[str] | None = None) -> list[str]:
        """Return the kernel's command line, with ``LAUNCHER_MODULE`` as its main module."""
        command = super().format_kernel_cmd(extra_arguments)
        return [LAUNCHER_MODULE if argument == "ipykernel_launcher" else argument for argument in command]

    def client(self, **kwargs: Any) -> Any:
        """Create the client of the next notebook. nbclient closes no client of a kernel that it does not own."""
        if self.notebook_client is not None:
            self.notebook_client.stop_channels()
        self.notebook_client = super().client(**kwargs)
        return self.notebook_client

    def reset_session(self, directory: Path) -> None:
        """Queue ``kernel.reset_session`` ahead of the notebook's first cell."""
        self.notebook_client.execute(_format_call("reset_session", str(directory)), silent=True)

    def stop_kernel(self) -> None:
        """Interrupt any running cell, and let the kernel exit. Kill it if it is unused or does not respond."""
        if self.notebook_client is not None:
            self.notebook_client.stop_channels()
            if self.is_alive():
                self._request_exit()
        self.shutdown_kernel(now=True)

    def _request_exit(self) -> None:
        self.interrupt_kernel()
        client = self.blocking_client()
        with suppress(TimeoutError, queue.Empty):
            # An interrupted cell aborts the requests that are queued behind it, so wait until it has ended.
            client.kernel_info(reply=True, timeout=SHUTDOWN_TIMEOUT)
            client.execute(_format_call("exit_kernel"), silent=True)
            self.finish_shutdown(waittime=2 * SHUTDOWN_TIMEOUT, pollinterval=0.01)
        client.stop_channels()


@contextmanager
def start_kernel(*preloaded_modules: str) -> Iterator[BatchKernelManager]:
    """Launch a kernel without waiting for it, so that it imports ``preloaded_modules`` during the caller's imports."""
    kernel = BatchKernelManager()
    options = [
        "--HistoryManager.hist_file=:memory:",
        "--IPKernelApp.log_level=CRITICAL",
        "--IPKernelApp.capture_fd_output=False",
        f"--IPKernelApp.exec_lines={_format_call('configure_batch_kernel')}",
        f"--IPKernelApp.exec_lines={_format_call('start_preload', *preloaded_modules)}",
    ]
    # In an empty directory, no file of the user's can shadow a module that the kernel imports at start-up.
    with ExitStack() as stack:
        with translate_write_errors("to the temporary directory", "Free some space, or set TMPDIR."):
            directory = stack.enter_context(tempfile.TemporaryDirectory())
            kernel.start_kernel(extra_arguments=options, cwd=directory)  # writes the connection file
        stack.callback(kernel.stop_kernel)
        yield kernel


def _format_call(function_name: str, *arguments: str) -> str:
    """Format a call of a function in ``kernel.py`` that binds no name in the notebook's namespace."""
    return f"__import__('pkgutil').resolve_name('branchlab.workspace.kernel:{function_name}')(*{arguments!r})"
