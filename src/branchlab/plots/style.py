"""The seaborn theme, the figure sizes and the colours.

seaborn and pyplot are imported where they are used, because a report needs neither.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend

from branchlab._utils.io import ensure_writable, write_atomically
from branchlab._utils.palette import CSS_NOISE_COLOR, CSS_PALETTE

TEXT_WIDTH = 13.9 / 2.54  # inches
DEFAULT_FIGURE_PREFIX = "branch_stability_"

PALETTE = mpl.colors.to_rgba_array(list(CSS_PALETTE))
NOISE_COLOR = mpl.colors.to_rgba(CSS_NOISE_COLOR)

# Overrides of seaborn's "ticks" style in its "paper" context, which suit a 13.9 cm text width.
_THEME_OVERRIDES: dict[Any, Any] = {
    "font.size": 8,
    "axes.labelsize": 8,
    "axes.titlesize": 8,
    "legend.fontsize": 7,
    "legend.title_fontsize": 8,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "font.sans-serif": ["DejaVu Sans"],  # ships with Matplotlib, so figures are the same on every machine
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": mpl.rcsetup.cycler(color=[mpl.colors.to_hex(color) for color in PALETTE]),
    "lines.markersize": 3,
    "legend.frameon": False,
    "figure.dpi": 150,
    "savefig.dpi": 300,
    "pdf.fonttype": 42,  # publishers reject Type 3 fonts
}


def create_theme() -> dict[Any, Any]:
    """Return the theme's ``rcParams``."""
    import seaborn as sns

    return {**sns.axes_style("ticks"), **sns.plotting_context("paper"), **_THEME_OVERRIDES}


def configure_matplotlib() -> None:
    """Apply the theme to all later figures. It needs no LaTeX."""
    mpl.rcParams.update(create_theme())


def create_figure(width: float = 0.5, aspect: float = 0.618) -> Figure:
    """Create a pyplot figure ``width`` times the 13.9 cm text width, with the height-to-width ratio ``aspect``."""
    import matplotlib.pyplot as plt

    return plt.figure(figsize=(TEXT_WIDTH * width, TEXT_WIDTH * width * aspect), layout="constrained")


def hide_frame(ax: Axes | None = None) -> None:
    """Hide the frame and ticks of ``ax``, by default the current axes, and keep its labels."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.gca()
    ax.set_frame_on(False)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(mpl.ticker.NullLocator())


def adjust_legend_subtitles(legend: Legend, subtitles: Iterable[str] | None = None) -> None:
    """Left-align the ``subtitles`` of a legend, by default the entries whose handle is blank."""
    for row in legend.findobj(mpl.offsetbox.HPacker):
        match row.get_children():
            case [mpl.offsetbox.DrawingArea() as box, mpl.offsetbox.TextArea() as text]:
                if (
                    all(map(_is_blank, box.get_children()))
                    if subtitles is None
                    else text.get_text() in subtitles
                ):
                    box.width, row.sep = 0, 0


def get_group_colors(labels: np.ndarray) -> np.ndarray:
    """Return the RGBA colour of each label. Noise is grey."""
    labels = np.asarray(labels)
    return np.where(labels[..., None] < 0, NOISE_COLOR, PALETTE[labels % len(PALETTE)])


def _is_blank(handle: Any) -> bool:
    return not handle.get_visible() or (not np.any(handle.get_linewidth()) and not _has_marker(handle))


def _has_marker(handle: Any) -> bool:
    return isinstance(handle, mpl.collections.PathCollection) or (
        isinstance(handle, mpl.lines.Line2D)
        and handle.get_marker() not in ("", "None")
        and handle.get_markersize() > 0
    )


def save_figure(figure: Figure, name: str, folder: str | Path, prefix: str = DEFAULT_FIGURE_PREFIX) -> None:
    """Write ``figure`` to ``folder`` as PDF and PNG. Neither has a date, so the bytes are reproducible."""
    ensure_writable(Path(folder))
    for suffix, metadata in (("pdf", {"CreationDate": None}), ("png", {})):
        with write_atomically(Path(folder) / f"{prefix}{name}.{suffix}") as temporary_path:
            figure.savefig(temporary_path, format=suffix, metadata=metadata)
        figure.set_layout_engine("none")  # a second layout would cost as much as the drawing


def create_panel_grid(count: int, columns: int, aspect: float) -> tuple[Figure, list[Axes]]:
    """Create a text-wide figure with ``count`` panels in rows, each with the height-to-width ratio ``aspect``."""
    rows = -(-count // columns)
    figure = create_figure(1, aspect * rows / columns)
    return figure, [figure.add_subplot(rows, min(columns, count), index + 1) for index in range(count)]
