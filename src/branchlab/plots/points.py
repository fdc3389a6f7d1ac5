"""Scatter panels: points coloured by group, and the steps of the centroid spread."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.patches import Circle
from matplotlib.path import Path
from matplotlib.transforms import IdentityTransform

from branchlab.metrics.centroids import compute_true_centroids
from branchlab.metrics.matching import match_labels
from branchlab.plots.style import NOISE_COLOR, get_group_colors, hide_frame

MARKER_PATH = Path.circle(radius=0.5)


def plot_groups(
    X: np.ndarray, labels: np.ndarray, ax: Axes, *, y: np.ndarray | None = None, size: float = 4
) -> PathCollection:
    """Draw the first two columns of ``X``, coloured by group, with noise in grey.

    Parameters
    ----------
    X : numpy.ndarray of shape (n_samples, n_features)
        The points.
    labels : numpy.ndarray of shape (n_samples,)
        The groups, numbered from 0, with -1 for noise.
    ax : matplotlib.axes.Axes
        The axes to draw on.
    y : numpy.ndarray of shape (n_samples,), optional
        True labels to match the colours to.
    size : float, default 4
        The marker area in square points.

    Returns
    -------
    matplotlib.collections.PathCollection
        The markers.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> import branchlab as bl
    >>> X, y = bl.make_star(random_state=0)
    >>> bl.plots.plot_groups(X, y, plt.figure().subplots()).get_offsets().shape
    (300, 2)
    """
    X = X if X.shape[1] > 1 else fit_projection(X)(X)
    colors = get_group_colors(labels if y is None else match_labels(y, labels))
    ax.set_aspect("equal")
    hide_frame(ax)
    # Equivalent to ax.scatter, without the argument parsing that would take a fifth of the explorer's time.
    markers = PathCollection(
        [MARKER_PATH], [size], offsets=X[:, :2], offset_transform=ax.transData, facecolors=colors
    )
    markers.set(transform=IdentityTransform(), linewidth=0)
    ax.add_collection(markers, autolim=ax.get_autoscale_on())
    if ax.get_autoscale_on():
        ax.autoscale_view()
    return markers


def fit_projection(X: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Return a map to two dimensions: the identity, or the first two principal components of ``X``."""
    if min(X.shape[1] - 1, len(X)) < 2:
        return lambda points: points @ np.eye(X.shape[1], 2)
    from sklearn.decomposition import PCA

    with np.errstate(invalid="ignore"):  # identical rows have zero total variance
        return PCA(2, random_state=0).set_output(transform="default").fit(X).transform


def drop_noise(X: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the grouped points, so that far outliers do not determine a view, or all if under three remain."""
    return X[labels >= 0] if (labels >= 0).sum() > 2 else X


def plot_circles(centers: np.ndarray, radius: float, ax: Axes) -> None:
    """Draw a dashed circle around each centre."""
    for x, y in centers:
        ax.add_artist(Circle((x, y), radius, fill=False, edgecolor="k", linewidth=0.7, linestyle="--"))


def plot_message(text: str, ax: Axes) -> None:
    """Draw ``text`` in the centre of an otherwise empty panel."""
    hide_frame(ax)
    ax.text(0.5, 0.5, text, ha="center", va="center", transform=ax.transAxes, color="0.35", fontsize=8)


def plot_spread_steps(X: np.ndarray, y: np.ndarray, spread: pd.DataFrame, axes: Sequence[Axes]) -> None:
    """Explain the spread on four axes, from one dataset and the ``centroid_spread`` rows of its repeats."""
    titles = ("True centroids", "Found centroids", "Roots to the origin", "95% circle")
    for letter, title, ax in zip("abcd", titles, axes, strict=True):
        ax.set_title(f"({letter}) {title}")
    plot_groups(X, y, axes[0]).set_alpha(0.55)
    class_centroids = compute_true_centroids(X, y)
    axes[0].scatter(
        class_centroids[:, 0], class_centroids[:, 1], marker="X", s=36, c="k", edgecolors="w", linewidths=0.5
    )
    _set_caption("the mean of each arm\nin one dataset", axes[0])
    if spread["centroid_spread"].isna().all():
        for ax in axes[1:]:
            plot_message("Needs branch lengths,\nand groups in\ntwo repeats", ax)
        return

    centroids, roots = (spread[[f"{kind}_0", f"{kind}_1"]].to_numpy() for kind in ("centroid", "root"))
    colors = get_group_colors(spread["arm"].to_numpy())
    for ax in axes[1:3]:
        plot_groups(X, np.full(len(X), -1), ax).set_alpha(0.55)
        ax.scatter(centroids[:, 0], centroids[:, 1], s=7, c=colors, linewidths=0)
    _set_caption("of all repeats, coloured by\nthe nearest true centroid", axes[1])
    for root in np.unique(roots, axis=0):
        arrow = {"arrowstyle": "-|>", "linewidth": 0.7, "color": "k", "shrinkA": 0, "shrinkB": 1}
        axes[2].annotate("", (0, 0), tuple(root), arrowprops=arrow)
    _set_caption("a root is the mean of\nan arm's found centroids", axes[2])

    length = spread["branch_length"].iloc[0]
    offsets, radius = (centroids - roots) / length, spread["centroid_spread"].quantile(0.95)
    plot_groups(offsets, spread["arm"].to_numpy(), axes[3], size=9)
    plot_circles(np.zeros((1, 2)), radius, axes[3])
    axes[3].plot([0, radius], [0, 0], color=NOISE_COLOR, linewidth=0.7, zorder=0)
    axis_limit = 1.1 * max(radius, np.abs(offsets).max(), 1e-9)
    axes[3].set(xlim=(-axis_limit, axis_limit), ylim=(-axis_limit, axis_limit))
    _set_caption(f"magnified; its radius is\n{radius:.3f} branch lengths", axes[3])
    for ax in axes:
        ax.set(box_aspect=1, adjustable="datalim")


def _set_caption(text: str, ax: Axes) -> None:
    ax.set_xlabel(text, fontsize="small")
