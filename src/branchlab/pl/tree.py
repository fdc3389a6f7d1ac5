"""Draw the rooted tree of an AnnData."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes

from branchlab.pl.panels import color_cells, create_axes, list_names, read_color_column, show_axes
from branchlab.plots.trajectory import draw_rooted_tree, scatter_rows
from branchlab.tl import storage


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
        The cells, after ``tl.infer_trajectory``.
    color : str or list of str, optional
        Columns of ``obs`` or genes, with a panel for each. By default, the groups.
    key : str, default "branch"
        The ``key_added`` of ``tl.find_branches``.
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
    >>> bl.tl.find_branches(adata, n_pcs=10, n_resamples=0)
    >>> bl.tl.infer_trajectory(adata)
    >>> bl.pl.plot_tree(adata, color="cell_type", show=False).get_xlabel()
    'pseudotime'
    """
    storage.load_fitted_points(adata, key)
    tree = storage.load_trajectory(adata, key)
    names = list_names(key if color is None else color, "color")
    columns = [read_color_column(adata, name, layer, use_raw) for name in names]
    axes = create_axes(ax, len(columns), 1, 1, min(0.3 + 0.05 * len(tree.lineages), 1.4))
    for column, panel in zip(columns, axes, strict=True):
        rows, points = draw_rooted_tree(
            tree.segments, tree.lineages, tree.pseudotime, tree.segment_labels, panel
        )
        color_cells(adata, column, scatter_rows(points, panel, size), rows, panel)
    return show_axes(axes, show, ax is None)
