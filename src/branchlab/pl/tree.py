"""Draw the rooted tree or the cycle of an AnnData."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes

from branchlab.errors import InputError
from branchlab.pl.panels import color_cells, create_axes, read_color_columns, show_axes
from branchlab.plots.trajectory import draw_cycle, draw_rooted_tree, scatter_rows
from branchlab.tl import storage
from branchlab.tl.representation import load_fitted_cells


def plot_tree(
    adata: Any,
    color: str | Sequence[str] | None = None,
    *,
    key: str = "branch",
    layer: str | None = None,
    use_raw: bool | None = None,
    size: float | None = None,
    ax: Axes | Sequence[Axes] | None = None,
    show: bool | None = None,
) -> Axes | list[Axes] | None:
    """Draw the trajectory as a dendrogram, with each cell at its pseudotime on its segment.

    Parameters
    ----------
    adata : anndata.AnnData
        The cells after ``tl.infer_trajectory``, or any subset of them.
    color : str or list of str, optional
        Columns of ``obs`` or genes, with a panel for each. By default the groups or, without any, the lineages.
    key : str, default "branch"
        The name of the results.
    layer : str, optional
        The key of ``layers`` that holds the expression of a gene.
    use_raw : bool, optional
        Whether to read a gene from ``raw``. By default it is used if it exists and ``layer`` is not given.
    size : float, optional
        The marker area in square points.
    ax : matplotlib.axes.Axes or list of Axes, optional
        The axes to draw on, one for each panel.
    show : bool, optional
        Whether to show the figure. By default it is shown unless ``ax`` is given.

    Returns
    -------
    matplotlib.axes.Axes, list of Axes or None
        The axes, unless the figure was shown.

    Examples
    --------
    >>> import branchlab as bl
    >>> adata = bl.make_cells(2, random_state=0)
    >>> bl.tl.infer_trajectory(adata, n_pcs=10)
    >>> bl.pl.plot_tree(adata, color="cell_type", show=False).get_xlabel()
    'pseudotime'
    """
    tree = storage.load_trajectory(adata, key, load_fitted_cells(adata, key, allow_subset=True))
    columns = read_color_columns(adata, key, color, layer, use_raw)
    axes = create_axes(ax, len(columns), 1, 1, min(0.3 + 0.05 * len(tree.lineages), 1.4))
    for column, panel in zip(columns, axes, strict=True):
        rows, points = draw_rooted_tree(
            tree.segments, tree.lineages, tree.pseudotime, tree.segment_labels, panel
        )
        color_cells(adata, key, column, scatter_rows(points, panel, size), rows, panel)
    return show_axes(axes, show, ax is None)


def plot_phase(
    adata: Any,
    color: str | Sequence[str] | None = None,
    *,
    key: str = "branch",
    layer: str | None = None,
    use_raw: bool | None = None,
    size: float | None = None,
    ax: Axes | Sequence[Axes] | None = None,
    show: bool | None = None,
) -> Axes | list[Axes] | None:
    """Draw the cells around a circle at their phase, clockwise from the root at the top.

    Parameters
    ----------
    adata : anndata.AnnData
        The cells after ``tl.infer_trajectory`` with ``cyclic=True``, or any subset of them.
    color : str or list of str, optional
        Columns of ``obs`` or genes, with a panel for each. By default, the phase.
    key : str, default "branch"
        The name of the results.
    layer : str, optional
        The key of ``layers`` that holds the expression of a gene.
    use_raw : bool, optional
        Whether to read a gene from ``raw``. By default it is used if it exists and ``layer`` is not given.
    size : float, optional
        The marker area in square points.
    ax : matplotlib.axes.Axes or list of Axes, optional
        The axes to draw on, one for each panel.
    show : bool, optional
        Whether to show the figure. By default it is shown unless ``ax`` is given.

    Returns
    -------
    matplotlib.axes.Axes, list of Axes or None
        The axes, unless the figure was shown.

    Examples
    --------
    >>> import anndata
    >>> import numpy as np
    >>> import branchlab as bl
    >>> angles = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    >>> adata = anndata.AnnData(np.column_stack([np.cos(angles), np.sin(angles)]))
    >>> bl.tl.infer_trajectory(adata, root=0, cyclic=True)
    >>> bl.pl.plot_phase(adata, show=False).get_title()
    'branch_phase'
    """
    load_fitted_cells(adata, key, allow_subset=True)
    if (name := f"{key}_phase") not in adata.obs:
        raise InputError(f"obs has no {name!r}. Run branchlab.tl.infer_trajectory with cyclic=True first.")
    columns = read_color_columns(adata, key, name if color is None else color, layer, use_raw)
    axes = create_axes(ax, len(columns), 2, 0.6, 0.78)
    for column, panel in zip(columns, axes, strict=True):
        rows, points = draw_cycle(adata.obs[name].to_numpy(float), panel)
        color_cells(adata, key, column, scatter_rows(points, panel, size), rows, panel)
    return show_axes(axes, show, ax is None)
