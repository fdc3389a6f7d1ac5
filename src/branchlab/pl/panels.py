"""What the plots of an AnnData share: their panels, the values to colour by, and scanpy's ``show``."""

from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection

from branchlab._utils.formatting import format_unknown_name
from branchlab.errors import ParameterError
from branchlab.plots.coloring import color_markers
from branchlab.plots.style import create_figure
from branchlab.plots.trajectory import PHASE_COLORMAP, shorten_names
from branchlab.preprocessing.counts import normalize_counts, select_target_sum
from branchlab.tables.annotated import AnnotatedMatrix
from branchlab.tables.matrices import convert_to_dense
from branchlab.tl import storage
from branchlab.tl.trends import select_layer


def list_names(names: str | Sequence[str], argument: str) -> list[str]:
    """Convert one name or several to a list."""
    values = [names] if isinstance(names, str) or not np.iterable(names) else list(names)
    if not values or not all(isinstance(value, str) for value in values):
        raise ParameterError(f"{argument} must be a name or a list of names, got {values[:3]!r}.")
    return values


def create_axes(ax: Any, count: int, max_columns: int, width: float, aspect: float) -> list[Axes]:
    """Return the given axes, or those of a new figure with panels ``width`` text widths wide."""
    if ax is not None:
        if len(axes := list(np.ravel(ax))) != count:
            raise ParameterError(f"ax must hold one Axes for each of {count} panels, got {len(axes)}.")
        return axes
    column_count = min(count, max_columns)
    row_count = -(-count // column_count)
    figure = create_figure(width * column_count, aspect * row_count / column_count)
    return [figure.add_subplot(row_count, column_count, index + 1) for index in range(count)]


def show_axes(axes: list[Axes], show: bool | None, has_own_figure: bool) -> Axes | list[Axes] | None:
    """Show the figure and return None, or else return the axes. By default only a new figure is shown."""
    if has_own_figure if show is None else show:
        import matplotlib.pyplot as plt

        plt.show()
        return None
    return axes[0] if len(axes) == 1 else axes


def read_color_columns(
    adata: Any, key: str, color: str | Sequence[str] | None, layer: str | None, use_raw: bool | None
) -> list[pd.Series]:
    """Read the values of each panel. The default is the groups under ``key`` or, without any, the lineages."""
    if color is None:
        color = key if storage.has_branches(adata, key) else f"{key}_lineage"
    return [_read_color_column(adata, name, layer, use_raw) for name in list_names(color, "color")]


def _read_color_column(adata: Any, name: str, layer: str | None, use_raw: bool | None) -> pd.Series:
    """Return a column of ``obs``, or else the expression of a gene. Raw counts are normalised."""
    if name in adata.obs:
        return adata.obs[name]
    data = AnnotatedMatrix.from_anndata(adata)
    layer = select_layer(data, layer, use_raw)
    genes = [] if layer is None else data.read_gene_names(layer)
    if layer is None or name not in genes:
        raise ParameterError(
            format_unknown_name(name, [*map(str, adata.obs), *genes], "column of obs or gene")
        )
    matrix = data.read_layer(layer)
    values = normalize_counts(matrix, select_target_sum(matrix))[:, [genes.index(name)]]
    return pd.Series(convert_to_dense(values).ravel(), name=name)


def get_category_colors(adata: Any, column: pd.Series) -> np.ndarray | None:
    """Return the RGBA colours of a categorical column's categories from ``uns``, if it has enough."""
    colors = adata.uns.get(f"{column.name}_colors")
    if colors is None or column.dtype != "category" or len(colors) < len(column.cat.categories):
        return None
    return mpl.colors.to_rgba_array(list(colors))


def color_cells(
    adata: Any, key: str, column: pd.Series, markers: PathCollection, rows: np.ndarray, ax: Axes
) -> None:
    """Colour the ``markers`` of ``rows`` by ``column``, and make its name the title. A fate also has its lineage's."""
    missing_name = "uncommitted" if column.name == f"{key}_lineage" else "missing"
    color_markers(markers, column.rename(None), rows, ax, get_category_colors(adata, column), missing_name)
    if column.name == f"{key}_phase":
        markers.set(cmap=PHASE_COLORMAP, clim=(0, 2 * np.pi))
    names = adata.uns[key].get("trajectory", {}).get("lineages", {}).get("name", [])
    titles = {
        f"{key}_fate_{index}": f"{key}_fate_{index} ({name})"
        for index, name in enumerate(shorten_names(names))
    }
    ax.set_title(titles.get(column.name, str(column.name)), parse_math=False)
