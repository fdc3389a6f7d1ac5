"""The functions that ``branchlab run`` calls inside its kernel."""

import logging
import os
import sys
from threading import Thread

from IPython.core.interactiveshell import InteractiveShell

from branchlab._utils.progress import redirect_progress_bars
from branchlab._utils.tuning import import_without_collection, skip_final_collection

_preload_thread: Thread | None = None


def configure_batch_kernel() -> None:
    """Send branchlab's log and progress bars to the process's own standard error, which the command shares.

    They thus reach the terminal without becoming outputs of the executed notebook.
    """
    if sys.__stderr__ is not None:
        logger = logging.getLogger("branchlab")
        logger.addHandler(logging.StreamHandler(sys.__stderr__))
        logger.setLevel(logging.INFO)
        redirect_progress_bars(sys.__stderr__)


def start_preload(*module_names: str) -> None:
    """Import modules in a thread, so that the kernel can meanwhile answer the client's handshake."""
    global _preload_thread
    _preload_thread = Thread(target=import_without_collection, args=module_names, daemon=True)
    _preload_thread.start()


def reset_session(directory: str) -> None:
    """Clear the previous notebook's variables, history and Matplotlib settings, and change to ``directory``."""
    if _preload_thread is not None:
        _preload_thread.join()  # no cell may import concurrently, and no module from `directory` may be preloaded
    os.chdir(directory)
    InteractiveShell.instance().reset(new_session=True)
    if matplotlib := sys.modules.get("matplotlib"):
        matplotlib.rc_file_defaults()


def exit_kernel() -> None:
    """Exit through the interpreter's exit handlers, in which joblib stops its workers and frees its semaphores.

    On a shutdown request, ipykernel first waits for all its children. joblib's resource tracker outlives its
    parent by design, so the kernel would be terminated after a timeout, and the tracker would report leaks.
    """
    skip_final_collection()
    InteractiveShell.instance().ask_exit()  # type: ignore[attr-defined]
