"""Draw the expression of genes along the lineages of an AnnData."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from branchlab._utils.palette import assign_lineage_colors
from branchlab._utils.validation import check_known_names
from branchlab.errors import InputError
from branchlab.pl.panels import create_axes, list_names, show_axes
from branchlab.plots.projection import sample_by_group
from branchlab.plots.style import get_group_colors
from branchlab.plots.trajectory import draw_curves, scatter_rows
from branchlab.tables.matrices import convert_to_dense
from branchlab.tl import storage
from branchlab.tl.representation import load_fitted_cells
from branchlab.tl.trends import load_genes
from branchlab.trajectory.commitment import assign_lineages
from branchlab.trajectory.trends import fit_trends


def plot_trends(
    adata: Any,
    genes: str | Sequence[str],
    *,
    key: str = "branch",
    layer: str | None = None,
    use_raw: bool | None = None,
    ax: Axes | Sequence[Axes] | None = None,
    show: bool | None = None,
) -> Axes | list[Axes] | None:
    """Draw each gene's curve along every lineage, over the cells.

    The curves are those that ``tl.rank_genes`` ranks. A cell has the colour of the lineage to which it is
    committed, and is grey before a fork.

    Parameters
    ----------
    adata : anndata.AnnData
        The cells after ``tl.infer_trajectory``. The curves of a subset are fitted to that subset.
    genes : str or list of str
        The genes, with a panel for each.
    key : str, default "branch"
        The name of the results.
    layer : str, optional
        The key of ``layers`` that holds the expression.
    use_raw : bool, optional
        Whether to use ``raw``. By default it is used if it exists and ``layer`` is not given.
    ax : matplotlib.axes.Axes or list of Axes, optional
        The axes to draw on, one for each gene.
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
    >>> [line.get_label() for line in bl.pl.plot_trends(adata, "fate1_1", show=False).lines]
    ['L0', 'L1']
    """
    trajectory = storage.load_trajectory(adata, key, load_fitted_cells(adata, key, allow_subset=True))
    names = list_names(genes, "genes")
    expression = load_genes(adata, trajectory, layer, use_raw)
    check_known_names(names, expression.names, "gene")
    values = convert_to_dense(expression.values[:, [expression.names.index(name) for name in names]])
    trends = fit_trends(values, names, trajectory, expression.rows)
    if constant_names := [name for name in names if name not in trends.names]:
        raise InputError(f"Gene {constant_names[0]!r} is constant or has missing values on the trajectory.")
    lineage_colors = assign_lineage_colors(trajectory.lineages["labels"])
    sample = sample_by_group(trajectory.segment_labels[expression.rows])
    rows = expression.rows[sample]
    codes = assign_lineages(trajectory.fates, trajectory.segment_labels, trajectory.segments)
    colors = get_group_colors(np.append(lineage_colors, -1)[codes[rows]])

    axes = create_axes(ax, len(names), 3, 0.6 if len(names) == 1 else 0.38, 0.85)
    for index, (name, panel) in enumerate(zip(names, axes, strict=True)):
        points = np.column_stack([trajectory.pseudotime[rows], values[sample, index]])
        scatter_rows(points, panel, 2).set(facecolor=colors, alpha=0.35)
        draw_curves(trends.compute_curves(name), trajectory.lineages, panel)
        panel.set_title(name, parse_math=False, style="italic")
    axes[0].set_ylabel("expression" if expression.target_sum is None else "log-normalised counts")
    if lines := list(axes[-1].lines):  # explicit, since a legend omits labels that start with an underscore
        labels = [str(line.get_label()) for line in lines]
        axes[-1].legend(
            lines,
            labels,
            loc="center left",
            bbox_to_anchor=(1, 0.5),
            frameon=False,
            fontsize="small",
            handlelength=1,
        )
    return show_axes(axes, show, ax is None)
