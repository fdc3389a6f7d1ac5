"""Map the rows and the skeleton of a fitted finder to the plane."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.spatial.distance import cdist

from branchlab._utils.validation import check_real_array
from branchlab.errors import InputError
from branchlab.plots.points import drop_noise, fit_projection
from branchlab.tables.alignment import align_rows

MAX_POINTS = 8000
MIN_GROUP_POINTS = 200
EMBEDDED_LINE_VERTEX_COUNT = 15  # An embedding is not linear, so a straight line needs interior vertices.
MAX_NEIGHBOR_COUNT = 60

LineTransform = Callable[[np.ndarray], np.ndarray]


class Projection(NamedTuple):
    """The plane coordinates of all rows, the map of skeleton lines, and the bounding box of the grouped rows."""

    points: np.ndarray
    project_line: LineTransform
    bounds: np.ndarray  # [[x_min, y_min], [x_max, y_max]]


def create_projection(
    points: np.ndarray,
    labels: np.ndarray,
    embedding: np.ndarray | None = None,
    transform_line: LineTransform = np.asarray,
) -> Projection:
    """Project ``points`` on the first two principal components of the grouped rows, or take ``embedding``.

    ``transform_line`` maps the vertices of a skeleton line to the coordinates of ``points``.
    """
    rows = sample_by_group(labels)
    reference_rows = drop_noise(rows, labels[rows])
    reference = points[reference_rows].astype(float)
    if embedding is None:
        project = fit_projection(reference)
        projected = project(points)
    else:
        projected = embedding

    def project_line(line: np.ndarray) -> np.ndarray:
        if embedding is None:
            return project(transform_line(line))
        vertices = interpolate_line(transform_line(line), np.linspace(0, 1, EMBEDDED_LINE_VERTEX_COUNT))
        return _average_neighbors(vertices, reference, embedding[reference_rows])

    return Projection(projected, project_line, compute_bounds(drop_noise(projected, labels)))


def check_embedding(embedding: Any, index: pd.Index, is_required: np.ndarray | None = None) -> np.ndarray:
    """Return the first two columns of ``embedding``, for the rows of ``index`` where ``is_required``."""
    array = check_real_array(align_rows(embedding, index), "embedding")
    if array.ndim != 2 or len(array) != len(index) or array.shape[1] < 2:
        raise InputError(
            f"embedding must have {len(index):,} rows and at least 2 columns, got the shape {array.shape}."
        )
    is_required = np.ones(len(index), bool) if is_required is None else is_required
    if len(invalid_rows := np.flatnonzero(~np.isfinite(array[:, :2]).all(axis=1) & is_required)):
        raise InputError(f"embedding must be finite, got NaN or infinity at row index {invalid_rows[0]}.")
    return array[is_required, :2].astype(float)


def sample_by_group(labels: np.ndarray) -> np.ndarray:
    """Sample each group at the same rate, but keep at least ``MIN_GROUP_POINTS``. Noise comes first."""
    rng = np.random.default_rng(0)
    rates = np.maximum(MAX_POINTS / len(labels), MIN_GROUP_POINTS / np.maximum(np.bincount(labels + 1), 1))
    rows = rng.permutation(np.flatnonzero(rng.random(len(labels)) < rates[labels + 1]))
    return rows[np.argsort(labels[rows] >= 0, kind="stable")]


def interpolate_line(line: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    """Return the points at the given ``fractions`` of a polyline's arc length.

    >>> interpolate_line(np.array([[0, 0], [1, 0], [1, 3]]), np.array([0.5])).tolist()
    [[1.0, 1.0]]
    """
    arc_lengths = np.append(0, np.linalg.norm(np.diff(line, axis=0), axis=1).cumsum())
    return np.column_stack([np.interp(fractions * arc_lengths[-1], arc_lengths, column) for column in line.T])


def compute_bounds(points: np.ndarray) -> np.ndarray:
    """Return the minimum and the maximum of each column, as two rows."""
    return np.array([points.min(axis=0), points.max(axis=0)])


def get_axes_size(ax: Axes) -> np.ndarray:
    """Return the width and the height that ``ax`` is allotted, in points."""
    return np.multiply(ax.get_position(original=True).size, ax.figure.bbox.size) * 72 / ax.figure.dpi


def set_limits(bounds: np.ndarray, ax: Axes) -> None:
    """Centre ``bounds`` in ``ax`` with a margin, at equal scales and without changing the shape of ``ax``."""
    axes_size = get_axes_size(ax)
    half_extent = 0.55 * axes_size * ((np.ptp(bounds, axis=0) / axes_size).max() or 1 / axes_size.max())
    low, high = bounds.mean(axis=0) - half_extent, bounds.mean(axis=0) + half_extent
    ax.set_xlim(low[0], high[0])
    ax.set_ylim(low[1], high[1])


def _average_neighbors(vertices: np.ndarray, points: np.ndarray, embedding: np.ndarray) -> np.ndarray:
    """Return, for each vertex, a weighted mean of the ``embedding`` of its nearest ``points``.

    The Epanechnikov weights reach 0 at the last neighbour, so the result is continuous along a line. It
    depends only on the vertex, so lines that share a fork still meet.
    """
    neighbor_count = min(int(np.ceil(np.sqrt(len(points)))), MAX_NEIGHBOR_COUNT)
    squared_distances = cdist(vertices, points, "sqeuclidean")
    neighbors = np.argpartition(squared_distances, neighbor_count - 1, axis=1)[:, :neighbor_count]
    squared_distances = np.take_along_axis(squared_distances, neighbors, axis=1)
    weights = squared_distances.max(axis=1, keepdims=True) - squared_distances
    weights[~weights.any(axis=1)] = 1  # all neighbours are equidistant
    return np.einsum("vk,vkd->vd", weights / weights.sum(axis=1, keepdims=True), embedding[neighbors])
