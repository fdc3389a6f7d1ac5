"""The panel of a sweep's label-free scores over its grid."""

from itertools import cycle
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, NullLocator

from branchlab._utils.validation import check_known_names
from branchlab.errors import ParameterError
from branchlab.plots.names import escape_mathtext
from branchlab.plots.style import PALETTE
from branchlab.sweeps.grid import describe_setting

MAX_LEGEND_CURVES = 12
MIN_LOG_SCALE_RATIO = 15


def plot_stability(result: Any, ax: Axes | None = None, *, x: str | None = None) -> Axes:
    """Draw the stability and the selection score of every setting of a sweep, and mark the selected one.

    Parameters
    ----------
    result : SweepResult
        The result of ``sweep`` with ``n_resamples``. Nothing is fitted again.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.
    x : str, optional
        The parameter on the horizontal axis, by default the one with the most values. Each combination of
        the others gets a colour.

    Returns
    -------
    matplotlib.axes.Axes
        The axes.

    Examples
    --------
    >>> import branchlab as bl
    >>> from sklearn.cluster import AgglomerativeClustering
    >>> X, _ = bl.make_star(18, 0.1, random_state=0)
    >>> result = bl.sweep(AgglomerativeClustering(), {"n_clusters": [2, 3, 4]}, X, n_resamples=4)
    >>> bl.plot_stability(result).get_xlabel()
    'n_clusters'
    """
    if getattr(result, "best_index", None) is None:
        raise ParameterError("result must come from sweep(..., n_resamples=8), or another positive count.")
    table = result.table
    parameters = table.iloc[:, : list(table).index("n_groups")]
    if not len(parameters.columns):
        raise ParameterError("result must come from a grid with at least one parameter.")
    texts = parameters.astype(object).map(str)  # values such as lists are not hashable
    x = str(texts.nunique().idxmax()) if x is None else x
    check_known_names([x], parameters.columns)
    ax = ax or plt.figure(figsize=(7, 3.2), layout="constrained").subplots()
    positions = _configure_x_axis(ax, parameters[x], texts[x])

    others = [name for name in texts if name != x and texts[name].nunique() > 1]
    names = [describe_setting({name: texts[name].iloc[row] for name in others}) for row in range(len(table))]
    handles = []
    for (name, rows), color in zip(table.groupby(np.array(names), sort=False), cycle(PALETTE)):
        rows = rows.iloc[np.argsort(positions[rows.index])]
        ax.plot(positions[rows.index], rows["stability"], ":", color=color, marker="_")
        label = escape_mathtext(str(name).replace(", ", ",\n"))
        handles += ax.plot(
            positions[rows.index], rows["selection_score"], color=color, marker=".", label=label
        )
    best = result.best_index
    key_handles = [
        Line2D([], [], color="k", linestyle=":", label="Stability"),
        Line2D([], [], color="k", label="Selection score"),
        *ax.plot(positions[best], table["selection_score"][best], "ko", ms=9, mfc="none", label="Selected"),
    ]
    ax.set(xlabel=escape_mathtext(x), ylabel="Stability and score", ylim=(-0.03, 1.03))
    ax.legend(
        handles=key_handles + (handles if 1 < len(handles) <= MAX_LEGEND_CURVES else []),
        loc="center left",
        bbox_to_anchor=(1, 0.5),
        fontsize="small",
        frameon=False,
    )
    return ax


def _configure_x_axis(ax: Axes, values: pd.Series, texts: pd.Series) -> np.ndarray:
    """Set the scale and the ticks for a numeric or categorical parameter, and return each value's position."""
    values = values.infer_objects()
    if values.dtype.kind not in "iuf" or not np.isfinite(values).all():
        positions, labels = pd.factorize(texts)
        ax.set_xticks(range(len(labels)), [escape_mathtext(label) for label in labels])
        return positions
    if 0 < MIN_LOG_SCALE_RATIO * values.min() < values.max():
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:.3g}" if values.dtype.kind == "f" else "{x:g}")
        ax.xaxis.set_minor_locator(NullLocator())
        unique_values = np.unique(values)
        if np.diff(np.log(unique_values)).min() > np.log(values.max() / values.min()) / 12:
            ax.set_xticks(unique_values)  # their labels do not overlap
    else:
        ax.xaxis.set_major_locator(MaxNLocator(8, integer=values.dtype.kind != "f"))
    return values.to_numpy(float)
