"""Colour a scatter plot by a categorical or a continuous column, with its legend or colour bar."""

from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.lines import Line2D

from branchlab._utils.formatting import format_list, format_unknown_name
from branchlab._utils.palette import format_group_color
from branchlab.errors import InputError
from branchlab.plots.names import escape_mathtext
from branchlab.plots.style import NOISE_COLOR, PALETTE
from branchlab.tables.alignment import align_rows

MAX_INTEGER_CATEGORIES = 20  # An integer column with more distinct values is continuous.
LEGEND_ROW_COUNT = 19
MAX_LEGEND_ENTRIES = 3 * LEGEND_ROW_COUNT - 1


def check_color_column(color: Any, X: Any, index: pd.Index) -> pd.Series:
    """Return ``color``, one value per row or the name of a column of ``X``, as a Series in the order of ``index``."""
    if isinstance(color, str):
        if not isinstance(X, pd.DataFrame):
            raise InputError(f"color={color!r} names a column, but X is not a DataFrame. Pass the values.")
        if color not in X:
            raise InputError(format_unknown_name(color, list(map(str, X.columns)), "column"))
        color = X[color]
    if np.shape(color) != (len(index),):
        raise InputError(
            f"color must hold one value for each of {len(index):,} rows, got the shape {np.shape(color)}."
        )
    return pd.Series(align_rows(color, index)).infer_objects()


def color_markers(
    markers: PathCollection,
    column: pd.Series,
    rows: np.ndarray,
    ax: Axes,
    category_colors: np.ndarray | None = None,
    missing_name: str = "missing",
) -> None:
    """Colour ``markers``, which show the given ``rows`` of ``column``, and add a key. Missing values are grey.

    ``category_colors`` has the RGBA colour of each category of a categorical column, instead of the palette.
    """
    title = "" if column.name is None else escape_mathtext(str(column.name))
    kind = column.dtype.kind
    if kind == "f" or (kind in "iu" and column.nunique() > MAX_INTEGER_CATEGORIES):
        markers.set_array(np.ma.masked_invalid(column.to_numpy(float, na_value=np.nan)[rows]))
        markers.set_cmap(mpl.colormaps["viridis"].with_extremes(bad=NOISE_COLOR))
        markers.autoscale()
        ax.figure.colorbar(markers, ax=ax, label=title, shrink=0.7)
        return
    codes, names = pd.factorize(column, sort=True)
    if category_colors is None:
        # Each colour has one meaning, so the categories beyond the palette are the rarest, and are grey.
        sizes = np.bincount(codes[codes >= 0], minlength=len(names))
        colored_codes = np.sort(np.argsort(-sizes, kind="stable")[: len(PALETTE)])
        key_colors = PALETTE[: len(colored_codes)]
    else:
        colored_codes, key_colors = np.arange(len(names)), category_colors[names.codes]
    colors = np.tile(NOISE_COLOR, (len(names) + 1, 1))
    colors[colored_codes] = key_colors
    markers.set_facecolor(colors[codes[rows]])
    entries = [(code, escape_mathtext(names[code])) for code in colored_codes[:MAX_LEGEND_ENTRIES]]
    if grey_names := ["others"] * (len(names) > len(colored_codes)) + [missing_name] * bool(
        (codes < 0).any()
    ):
        entries.append((-1, format_list(grey_names)))
    ax.legend(
        [Line2D([], [], color=tuple(colors[code]), marker="o", linestyle="") for code, _ in entries],
        [name for _, name in entries],
        title=title,
        loc="center left",
        bbox_to_anchor=(1, 0.5),
        ncols=-(-len(entries) // LEGEND_ROW_COUNT),
        frameon=False,
        fontsize="small",
        handletextpad=0,
    )


def create_legend_handle(color: int | None) -> Line2D:
    """Create a marker in the colour with the palette index ``color``, or a blank handle for None."""
    return Line2D(
        [], [], color="none" if color is None else format_group_color(color), marker="o", linestyle=""
    )
