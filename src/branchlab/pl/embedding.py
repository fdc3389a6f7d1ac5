"""Draw the branches or the trajectory of an AnnData on an embedding."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from branchlab._utils.transforms import normalize_rows
from branchlab.analysis.annotated_input import read_basis
from branchlab.pl.panels import color_cells, create_axes, read_color_columns, show_axes
from branchlab.plots.projection import check_embedding, create_projection, sample_by_group
from branchlab.plots.style import hide_frame
from branchlab.plots.trajectory import LINE_WIDTH, draw_trajectory, scatter_rows
from branchlab.tables.annotated import AnnotatedMatrix
from branchlab.tl import storage
from branchlab.tl.representation import load_fitted_cells

MIN_LINE_CELLS = 10  # A subset needs this many cells on a branch or segment for its line to be drawn.
EARLY_FRACTION = 0.1  # of the longest lineage


def plot_branches(
    adata: Any,
    basis: str | None = None,
    color: str | Sequence[str] | None = None,
    *,
    key: str = "branch",
    rooted: bool | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    size: float | None = None,
    ax: Axes | Sequence[Axes] | None = None,
    show: bool | None = None,
) -> Axes | list[Axes] | None:
    """Draw the cells on an embedding, under the skeleton or the trajectory.

    A trajectory has a ring at its root, and each lineage's name at its tip. Above 8,000 cells a sample is drawn,
    which keeps small groups. It raises an error if the representation has changed since the fit.

    Parameters
    ----------
    adata : anndata.AnnData
        The cells after ``tl.find_branches`` or ``tl.infer_trajectory``, or any subset of them.
    basis : str, optional
        A key of ``obsm``, with or without the prefix ``X_``. By default ``X_umap`` if it exists, and otherwise the
        first two principal components of the fitted representation.
    color : str or list of str, optional
        Columns of ``obs`` or genes, with a panel for each. By default the groups or, without any, the lineages.
        Categories take their colours from ``uns[color + "_colors"]`` if it exists. Missing values are grey.
    key : str, default "branch"
        The name of the results.
    rooted : bool, optional
        Whether to draw the trajectory instead of the lines of the branches. By default, if there is one.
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
    >>> [ax.get_title() for ax in bl.pl.plot_branches(adata, color=["branch", "fate1_1"], show=False)]
    ['branch', 'fate1_1']
    """
    cells = load_fitted_cells(adata, key, allow_subset=True)
    result = adata.uns[key]
    is_rooted = "trajectory" in result if rooted is None else rooted
    trajectory = storage.load_trajectory(adata, key, cells) if is_rooted else None
    if trajectory is None:
        labels, params = storage.load_labels(adata, key, cells), result["params"]
        lines = {int(label): line for label, line in result["skeleton"].items()}
    else:
        labels, params = trajectory.segment_labels, result["trajectory"].get("params", result["params"])
        lines = dict(enumerate(trajectory.lines))
    columns = read_color_columns(adata, key, color, layer, use_raw)
    basis = basis or ("umap" if "X_umap" in adata.obsm else None)
    embedding = None
    if basis is not None:
        coordinates = read_basis(AnnotatedMatrix.from_anndata(adata), basis)
        embedding = check_embedding(coordinates, pd.RangeIndex(adata.n_obs))
    points = cells.points.astype(float)
    # With the cosine metric, the lines run through the rows at unit length.
    points = normalize_rows(points) if params["metric"] == "cosine" else points
    projection, rows = create_projection(points, labels, embedding), sample_by_group(labels)
    if is_subset := adata.n_obs < result["n_obs"]:
        lines = {label: line for label, line in lines.items() if (labels == label).sum() >= MIN_LINE_CELLS}
    prefix = "PC" if basis is None else basis.removeprefix("X_").upper()

    axes = create_axes(ax, len(columns), 2, 0.8 if len(columns) == 1 else 0.6, 0.78)
    for column, panel in zip(columns, axes, strict=True):
        color_cells(adata, key, column, scatter_rows(projection.points[rows], panel, size), rows, panel)
        if trajectory is None:
            for line in lines.values():
                panel.plot(*projection.project_line(line).T, color="black", linewidth=LINE_WIDTH)
        else:
            has_root = not is_subset or _has_early_cells(trajectory)
            draw_trajectory(lines, trajectory.segments, trajectory.lineages, projection, panel, has_root)
        panel.set_aspect("equal", adjustable="datalim")
        hide_frame(panel)
        panel.set_xlabel(f"{prefix}1", parse_math=False)
        panel.set_ylabel(f"{prefix}2", parse_math=False)
    return show_axes(axes, show, ax is None)


def _has_early_cells(trajectory: storage.StoredTrajectory) -> bool:
    """Return True if some cells lie near the root. Otherwise an embedding of them has no position for it."""
    return bool((trajectory.pseudotime <= EARLY_FRACTION * trajectory.segments["end"].max()).any())
