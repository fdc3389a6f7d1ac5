"""Render the report's figures as data URLs."""

import base64
import io
from collections.abc import Callable
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from branchlab.report.failures import log_failure

# Width and height in inches. At 350 CSS pixels, a phone's column, the labels of the largest are 10 pixels high.
SMALL_SIZE, MEDIUM_SIZE, LARGE_SIZE = (1.9, 1.7), (3.6, 3.0), (4.4, 3.8)
FONT_SIZE = 9
# The figures have no axes, and need no theme. These rcParams override a user's settings.
FIGURE_STYLE: dict[Any, Any] = {
    "font.family": "DejaVu Sans",
    "text.color": "0.15",
    "text.usetex": False,
    "savefig.facecolor": "white",
    "font.size": FONT_SIZE,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "savefig.bbox": None,
}


def render_figure(draw: Callable[[Axes], None], size: tuple[float, float]) -> dict[str, str | None]:
    """Call ``draw`` on the axes of a new figure. Return the PNG ``url``, or the ``error`` that it raised."""
    try:
        with mpl.rc_context(FIGURE_STYLE), io.BytesIO() as file:
            figure = Figure(size)
            ax = figure.add_axes((0, 0, 1, 1))
            ax.set_axis_off()
            draw(ax)
            figure.savefig(
                file, format="png", dpi=250 if size == LARGE_SIZE else 200, metadata={"Software": None}
            )
            return {
                "url": "data:image/png;base64," + base64.b64encode(file.getvalue()).decode(),
                "error": None,
            }
    except Exception as error:
        return {"url": None, "error": log_failure("A figure", error)}
