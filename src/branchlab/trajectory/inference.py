"""From rows and a root to a ``Trajectory``."""

import warnings
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from branchlab._utils.sampling import sample_rows
from branchlab._utils.threads import limit_native_threads
from branchlab._utils.transforms import LinearTransform, fit_subspace, fit_table_transform, normalize_rows
from branchlab._utils.validation import check_choice, check_integer, check_nonzero_rows
from branchlab.errors import InputError, ParameterError, TrajectoryWarning
from branchlab.trajectory import tables
from branchlab.trajectory.arguments import check_distinct_tips, check_labels, check_selection, check_tips
from branchlab.trajectory.diagnostics import has_direction, list_warnings
from branchlab.trajectory.fitting import Fit, fit_cycle, fit_tree
from branchlab.trajectory.graph import build_graph
from branchlab.trajectory.landmarks import MAX_LANDMARK_COUNT, Landmarks, remove_background, select_landmarks
from branchlab.trajectory.refits import Refitter
from branchlab.trajectory.result import Grouping, RowLocations, Trajectory
from branchlab.trajectory.tree import Segment, assign_segments

_MIN_CYCLE_SIZE = 8  # Distinct rows, of which a refit keeps enough for three eigenvectors.


class Embedding(NamedTuple):
    """A table's rows as points, the maps between the two, and the length in the table's units of a unit distance."""

    points: np.ndarray
    embed_rows: Callable[[ArrayLike], np.ndarray]
    restore_line: Callable[[np.ndarray], np.ndarray]
    scale: float


class _Locator(NamedTuple):
    """Landmarks whose values are the time, its margin, the cosine and sine of the phase, and the fates."""

    landmarks: Landmarks
    segments: list[Segment]
    scale: float
    is_cyclic: bool
    embed_rows: Callable[[ArrayLike], np.ndarray]

    def locate_rows(self, X: ArrayLike) -> RowLocations:
        return self.describe_values(self.landmarks.interpolate_values(self.embed_rows(X)))

    def describe_values(self, values: np.ndarray) -> RowLocations:
        times, margins, fates, phase = values[:, 0], values[:, 1], values[:, 4:], None
        if self.is_cyclic:
            phase = np.arctan2(values[:, 3], values[:, 2]) % (2 * np.pi) % (2 * np.pi)
            times = phase / (2 * np.pi) * self.segments[0].end
        if np.isnan(self.landmarks.values[:, 1]).all():
            margins = np.full(len(times), np.nan)
        return RowLocations(
            self.scale * times,
            self.scale * np.maximum(times[:, None] + np.outer(margins, [-1, 1]), 0),
            pd.DataFrame(fates).rename_axis(columns="lineage"),
            assign_segments(self.segments, times, fates),
            phase,
        )


def infer_trajectory(
    X: ArrayLike,
    root: Any,
    *,
    tips: Mapping[str, Any] | None = None,
    labels: ArrayLike | None = None,
    cyclic: bool = False,
    grouping: Grouping | None = None,
    n_resamples: int = 20,
    random_state: int | None = 0,
    metric: str = "euclidean",
) -> Trajectory:
    """Do what ``BranchFinder.infer_trajectory`` does without a finder. ``grouping`` may supply its results."""
    table = _check_table(X, check_choice(metric, "metric", ("euclidean", "cosine")))
    transform = fit_table_transform(table[sample_rows(table, MAX_LANDMARK_COUNT, 0)].astype(np.float64))
    embed_rows = partial(_embed_rows, transform, metric)
    embedding = Embedding(
        transform.transform(table), embed_rows, transform.inverse_transform, transform.scale
    )
    refit_count = check_integer(n_resamples, "n_resamples", 0)
    return order_rows(embedding, root, tips, labels, cyclic, grouping, refit_count, random_state)


def order_rows(
    embedding: Embedding,
    root: Any,
    tips: Any,
    labels: Any,
    cyclic: bool,
    grouping: Grouping | None,
    refit_count: int,
    seed: int | None,
) -> Trajectory:
    """Fit the landmarks, interpolate all rows, and describe the result."""
    points, row_count, rng = embedding.points, len(embedding.points), np.random.default_rng(seed)
    start_rows = check_selection(root, row_count, "root")
    tip_rows, labels = check_tips(tips, start_rows, row_count), check_labels(labels, row_count)
    if not isinstance(cyclic, bool | np.bool_):
        raise ParameterError(f"cyclic must be True or False, got {cyclic!r}.")
    if cyclic and tip_rows:
        raise ParameterError("A cycle has no ends, so `cyclic` cannot be combined with `tips`.")
    with limit_native_threads():
        rows, selections = select_landmarks(points, start_rows, list(tip_rows.values()), rng)
        check_distinct_tips(dict(zip(tip_rows, selections[1:], strict=True)))
        rows, selections = remove_background(points, rows, selections)
        rows = np.resize(rows, max(len(rows), 2))  # A graph needs an edge.
        fit, landmarks, rotation, is_directed = _fit_landmarks(
            points[rows], selections, cyclic, refit_count, rng
        )
        values = landmarks.interpolate_values(points)
    root_index = int(start_rows[np.nan_to_num(values[start_rows, 0], nan=np.inf).argmin()])
    is_root_outlier = bool(np.isnan(values[root_index, 0]))
    if is_root_outlier:
        values[root_index] = landmarks.values[np.nanargmin(landmarks.values[:, 0])]
    locator = _Locator(landmarks, fit.segments, embedding.scale, cyclic, embedding.embed_rows)
    locations = locator.describe_values(values)
    end_rows = [rows[np.isfinite(landmarks.values[:, 0])][tip.end_rows] for tip in fit.tips]
    tip_table = pd.DataFrame(
        {
            "name": tables.name_tips(end_rows, labels, ["cycle"] if cyclic else list(tip_rows)),
            "tip": [own_rows[len(own_rows) // 2] for own_rows in end_rows],
            "size": [round(len(tip.rows) * row_count / len(rows)) for tip in fit.tips],
            "length": [embedding.scale * fit.times[tip.end_rows].max() for tip in fit.tips],
            "support": fit.support * is_directed,
        }
    )
    count = fit.fates.shape[1]
    lineages, segments, links = tables.describe_tree(
        tip_table[:count], end_rows[:count], fit.segments, locations, grouping, embedding.scale
    )
    candidates = tip_table[count:].sort_values("support", ascending=False, kind="stable", ignore_index=True)
    missing_count = int(np.isnan(locations.pseudotime).sum())
    messages = tuple(
        list_warnings(
            candidates,
            tip_table["length"].max(),
            row_count,
            missing_count,
            is_directed,
            is_root_outlier,
        )
    )
    for message in messages:
        warnings.warn(message, TrajectoryWarning, stacklevel=3)
    return Trajectory(
        root_index,
        *locations,
        lineages=lineages,
        candidates=candidates,
        segments=segments,
        lines=[embedding.restore_line(rotation.inverse_transform(line)) for line in fit.lines],
        links=links,
        n_tips=0 if cyclic else count + int((segments["parent"] < 0).sum() == 1),
        has_loop=fit.has_loop and is_directed,
        warnings=messages,
        _locate_rows=locator.locate_rows,
    )


def _fit_landmarks(
    points: np.ndarray, selections: list[np.ndarray], cyclic: bool, refit_count: int, rng: np.random.Generator
) -> tuple[Fit, Landmarks, LinearTransform, bool]:
    """Fit the connected landmarks in their principal components. ``selections`` are the starts and the tips."""
    if cyclic and len(points) < _MIN_CYCLE_SIZE:
        raise InputError(f"A cycle needs {_MIN_CYCLE_SIZE} distinct rows, but X has fewer.")
    rotation = fit_subspace(points).transform
    components = rotation.transform(points)
    graph, is_connected = build_graph(components, selections[0], np.concatenate(selections))
    starts, *tips = ((is_connected.cumsum() - 1)[selection] for selection in selections)
    refitter = Refitter(
        components[is_connected], graph.select_points(is_connected), starts, rng.spawn(refit_count)
    )
    fit = fit_cycle(refitter) if cyclic else fit_tree(refitter, tips)
    angles = 2 * np.pi * fit.times / (fit.segments[0].end or 1)
    values = np.full((len(points), 4 + fit.fates.shape[1]), np.nan)
    values[is_connected] = np.column_stack(
        [fit.times, fit.margins, np.cos(angles), np.sin(angles), fit.fates]
    )
    return (
        fit,
        Landmarks(points, graph.radii, values),
        rotation,
        has_direction(refitter.points, refitter.graph, rng),
    )


def _check_table(X: ArrayLike, metric: str) -> np.ndarray:
    try:
        table = check_array(X, dtype=[np.float64, np.float32], ensure_min_features=2, input_name="X")
    except (TypeError, ValueError) as error:
        raise InputError(str(error)) from None
    return table if metric == "euclidean" else normalize_rows(check_nonzero_rows(table))


def _embed_rows(transform: LinearTransform, metric: str, X: ArrayLike) -> np.ndarray:
    table = _check_table(X, metric)
    if table.shape[1] != len(transform.center):
        raise InputError(
            f"X must have the {len(transform.center)} columns of the fitted table, got {table.shape[1]}."
        )
    return transform.transform(table)
