"""Render a view to PNG by blitting: static artists are drawn once, and the others over a copy of them."""

import io
import textwrap
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.path import Path
from matplotlib.transforms import Affine2D
from PIL import Image

from branchlab.explorer.dataset import ControlValues, ExplorerDataset
from branchlab.explorer.markup import Note
from branchlab.explorer.views import View
from branchlab.plots.coloring import create_legend_handle
from branchlab.plots.names import escape_mathtext
from branchlab.plots.style import create_theme, hide_frame

FIGURE_SIZE, DPI = (8.0, 2.2), 112
STACKED_PANEL_SIZE = (2.7, 2.3)  # inches. At DPI, that is the width of a cell in a window of 420 pixels.
LEGEND_WIDTH = 125  # characters
IMAGE_WIDTH = round(
    FIGURE_SIZE[0] * DPI
)  # pixels; the widget is no wider, so the browser does not upscale the image


class ViewRenderer:
    """Renders one view. Its figure is not registered with pyplot, so it is freed with the explorer.

    With ``is_stacked``, the panels form a column, and the image includes their captions.
    """

    def __init__(self, view: View, is_stacked: bool = False) -> None:
        self.view, self._is_stacked = view, is_stacked
        width, height = STACKED_PANEL_SIZE
        size = (width, height * len(view.widths)) if is_stacked else FIGURE_SIZE
        with mpl.rc_context(create_theme()):
            figure, self._axes = _create_view_figure(view, size, is_stacked)
            for ax in self._axes if is_stacked else ():
                ax.set_title(" \n ")  # reserves the space of the caption
            self._canvas = FigureCanvasAgg(figure)
            self._canvas.draw()
        figure.set_layout_engine("none")
        self._background = self._canvas.copy_from_bbox(figure.bbox)
        self._static_artists = set(self._list_artists())

    def render(self, dataset: ExplorerDataset, values: ControlValues) -> tuple[bytes, list[str]]:
        """Return the PNG bytes and the captions."""
        try:
            captions = self.view.draw(dataset, values, self._axes)
            for ax, caption in zip(self._axes, captions, strict=True) if self._is_stacked else ():
                style = {"ha": "center", "font": ax.title.get_fontproperties(), "parse_math": False}
                ax.text(0.5, 1.04, caption, transform=ax.transAxes, **style)  # type: ignore[arg-type]
            self._canvas.restore_region(self._background)
            for ax in self._axes:
                ax.apply_aspect()
            for artist in self._list_artists():
                if artist not in self._static_artists:
                    _draw_artist(artist, self._canvas.get_renderer())
        finally:
            for artist in set(self._list_artists()) - self._static_artists:
                artist.remove()
        png = io.BytesIO()
        Image.fromarray(np.asarray(self._canvas.buffer_rgba())).convert("RGB").save(
            png, "png", compress_level=1
        )
        return png.getvalue(), captions

    def _list_artists(self) -> list[Artist]:
        return [
            artist for ax in self._axes for artist in (*ax.collections, *ax.lines, *ax.patches, *ax.texts)
        ]


def create_captioned_figure(view: View, dataset: ExplorerDataset, values: ControlValues) -> Figure:
    """Draw ``view`` on a new figure, with the captions as titles, and the notes as a legend."""
    with mpl.rc_context(create_theme()):
        figure, axes = _create_view_figure(view, (FIGURE_SIZE[0], FIGURE_SIZE[1] + 0.35))
        for ax, caption in zip(axes, view.draw(dataset, values, axes), strict=True):
            ax.set_title(caption, parse_math=False)
        _draw_notes(view.annotate(dataset, values), figure)
    return figure


def _draw_notes(notes: list[Note], figure: Figure) -> None:
    """Draw ``notes`` as a legend below the panels, and increase the height of ``figure`` to hold it."""
    entries = [entry for note in notes for entry in [(None, note.text), *note.entries]]
    if not entries:
        return
    texts = [textwrap.fill(escape_mathtext(text), LEGEND_WIDTH) for _, text in entries]
    handles = [create_legend_handle(color) for color, _ in entries]
    column_count = max(1, LEGEND_WIDTH // (max(map(len, texts)) + 6))
    legend = figure.legend(handles, texts, loc="outside lower center", ncols=column_count, handletextpad=0)
    figure.set_figheight(figure.get_figheight() + legend.get_window_extent().height / figure.dpi)


def _draw_artist(artist: Any, renderer: Any) -> None:
    """Draw ``artist``. Markers of few colours use ``draw_markers``, which rasterises each colour only once."""
    colors = np.asarray(artist.get_facecolor()) if isinstance(artist, PathCollection) else np.empty((0, 4))
    _, first_indices, color_indices = np.unique(
        colors @ [1, 2**8, 2**16, 2**24], return_index=True, return_inverse=True
    )
    if not 0 < len(first_indices) < len(colors) / 4:
        artist.draw(renderer)
        return
    context, (marker,), (size,) = renderer.new_gc(), artist.get_paths(), artist.get_sizes()
    context.set_linewidth(0)
    scale, centers = Affine2D().scale(renderer.points_to_pixels(size**0.5)), np.asarray(artist.get_offsets())
    for first in np.sort(first_indices):
        positions = Path(centers[color_indices == color_indices[first]])
        renderer.draw_markers(
            context, marker, scale, positions, artist.get_offset_transform(), tuple(colors[first])
        )


def _create_view_figure(
    view: View, size: tuple[float, float], is_stacked: bool = False
) -> tuple[Figure, list[Axes]]:
    figure = Figure(size, DPI, layout="constrained")
    grid: Any = (
        {"nrows": len(view.widths)}
        if is_stacked
        else {"ncols": len(view.widths), "width_ratios": view.widths}
    )
    axes = list(figure.subplots(**grid, squeeze=False).flat)
    view.prepare(axes)
    for ax in axes:
        ax.set_autoscale_on(False)
        if not ax.get_xlabel():
            hide_frame(ax)
    return figure, axes
