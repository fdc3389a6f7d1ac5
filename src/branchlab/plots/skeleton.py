"""Draw the groups and the skeleton of a fitted finder."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from branchlab._utils.transforms import normalize_rows
from branchlab.errors import InputError
from branchlab.plots.coloring import check_color_column, color_markers
from branchlab.plots.group_labels import plot_group_labels, select_labelled_groups
from branchlab.plots.projection import Projection, check_embedding, create_projection, sample_by_group
from branchlab.plots.style import create_figure, get_group_colors

if TYPE_CHECKING:
    from branchlab.finder.estimator import BranchFinder


def plot_skeleton(
    finder: "BranchFinder",
    X: ArrayLike,
    ax: Axes | None = None,
    *,
    candidates: bool = False,
    embedding: ArrayLike | None = None,
    color: ArrayLike | str | None = None,
) -> Axes:
    """Draw the rows that a finder was fitted to, coloured by group, under the lines of its branches.

    Without an ``embedding``, more than two columns are projected on their first two principal components.
    Above 8,000 rows a stratified sample is drawn, which keeps small groups. Noise is grey. The 60 largest
    groups are numbered by their label.

    Parameters
    ----------
    finder : BranchFinder
        The fitted finder.
    X : array_like of shape (n_samples, n_features)
        The array that it was fitted to. For the finder of an analysis, that is ``analysis.scaled.points``.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.
    candidates : bool, default False
        Whether to add the rejected candidates as dotted lines.
    embedding : array_like of shape (n_samples, n_components), optional
        Other coordinates of the same rows, such as a UMAP, of which the first two are drawn. Each vertex of
        the skeleton is drawn at a weighted mean of the coordinates of its nearest rows in ``X``.
    color : array_like of shape (n_samples,) or str, optional
        The values to colour the rows by, or the name of a column of ``X``. Floats, and integers with more
        than 20 distinct values, get a colour bar. Any other values get a legend. Missing values are grey.

    Returns
    -------
    matplotlib.axes.Axes
        The axes.

    Examples
    --------
    >>> import branchlab as bl
    >>> X, y = bl.make_tree(n_forks=2, n_features=5, random_state=0)
    >>> finder = bl.BranchFinder(n_resamples=0).fit(X)
    >>> bl.plot_skeleton(finder, X).get_xlabel()
    'principal component 1'
    >>> bl.plot_skeleton(finder, X, embedding=X[:, 2:4], color=y).get_xlabel()
    'embedding 1'
    """
    check_is_fitted(finder)
    table, shape = np.asarray(X), (len(finder.labels_), finder.n_features_in_)
    if table.shape != shape:
        raise InputError(
            f"X must be the table that was fitted, of shape {shape}, but has the shape {table.shape}."
        )
    index = X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(len(table))
    color_column = None if color is None else check_color_column(color, X, index)
    if embedding is not None:
        names = getattr(embedding, "columns", ["embedding 1", "embedding 2"])
    elif shape[1] > 2:
        names = ["principal component 1", "principal component 2"]
    else:
        names = getattr(finder, "feature_names_in_", ["", ""])
    table = table if table.dtype.kind == "f" else table.astype(float)
    if not np.array_equal(table, getattr(finder, "scaled_points_", table), equal_nan=True):
        raise InputError("analysis.finder was fitted to scaled columns, so X must be analysis.scaled.points.")
    projection = create_projection(
        # With the cosine metric, the skeleton runs through the rows at unit length.
        normalize_rows(table) if finder.metric == "cosine" else table,
        finder.labels_,
        None if embedding is None else check_embedding(embedding, index),
    )

    ax = ax or create_figure(0.8 if color is None else 1, 0.75 if color is None else 0.6).add_subplot()
    rows = sample_by_group(finder.labels_)
    x, y = projection.points[rows].T
    markers = ax.scatter(x, y, s=get_marker_size(len(rows)), linewidths=0, rasterized=True)
    if color_column is None:
        markers.set_facecolor(get_group_colors(finder.labels_[rows]))  # type: ignore[arg-type]
    else:
        color_markers(markers, color_column, rows, ax)
    ax.set_aspect("equal", adjustable="datalim")
    draw_skeleton(finder, projection, ax, candidates)
    ax.set_xlabel(names[0], parse_math=False)
    ax.set_ylabel(names[1], parse_math=False)
    return ax


def draw_skeleton(
    finder: "BranchFinder", projection: Projection, ax: Axes, candidates: bool, linewidth: float = 1.1
) -> None:
    """Draw the lines of the branches and the labels of the groups, over rows that ``ax`` already shows."""
    lines = {label: projection.project_line(line) for label, line in finder.skeleton_.items()}
    for line in lines.values():
        ax.plot(*line.T, color="black", linewidth=linewidth, solid_capstyle="round")
    for line in finder.candidate_lines_ if candidates else []:
        ax.plot(*projection.project_line(line).T, color="black", linewidth=0.9, linestyle=":")
    anchors = {
        label: lines[label]
        if label in lines
        else np.median(projection.points[finder.labels_ == label], axis=0, keepdims=True)
        for label in select_labelled_groups(finder.labels_)
    }
    plot_group_labels(anchors, ax)


def get_marker_size(point_count: int) -> float:
    """Return the marker area, in square points, for a panel of ``point_count`` points."""
    return float(np.clip(3000 / point_count, 1.5, 9))
