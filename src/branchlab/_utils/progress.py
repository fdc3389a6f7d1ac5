"""Progress bars, which appear in terminals and notebooks but never in logs or saved outputs."""

import os
import sys
from typing import Any, TextIO

NOTEBOOK_BAR_WIDTH = 90  # characters

_text_stream: TextIO | None = None


def redirect_progress_bars(stream: TextIO) -> None:
    """Draw all later progress bars on ``stream`` if it is a terminal, instead of in the notebook."""
    global _text_stream
    _text_stream = stream


def create_progress_bar(total: int, unit: str) -> Any:
    """Create a tqdm bar that appears after one second. ``TQDM_DISABLE=1`` in the environment hides it."""
    from tqdm import tqdm

    options: dict[str, Any] = {"file": _text_stream, "disable": None}  # None disables it unless on a terminal
    if os.environ.get("TQDM_DISABLE"):
        options = {"disable": True}
    elif _text_stream is None and _is_notebook_kernel():
        options = {"file": _NotebookLine(), "ncols": NOTEBOOK_BAR_WIDTH, "position": 0}
    return tqdm(total=total, unit=unit, delay=1, leave=False, **options)


def _is_notebook_kernel() -> bool:
    return "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


class _NotebookLine:
    """A stream that shows its last line as one plain-text output, which is empty once the bar has closed.

    tqdm's own notebook bar is a widget, which a reloaded notebook shows as "model not found".
    """

    encoding = "utf-8"

    def __init__(self) -> None:
        self._handle: Any = None

    def write(self, text: str) -> None:
        from IPython.display import display

        bundle = {"text/plain": text.strip()}
        if self._handle is not None:
            self._handle.update(bundle, raw=True)
        elif text.strip():
            self._handle = display(bundle, raw=True, display_id=True)

    def flush(self) -> None:
        pass
