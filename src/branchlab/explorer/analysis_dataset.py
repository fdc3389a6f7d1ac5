"""The explorer's dataset for an analysis: the rows, settings, scores and colours of its report."""

import logging
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics import pairwise_distances_argmin

from branchlab._utils.sampling import sample_rows
from branchlab.analysis.comparison import MAX_ROWS
from branchlab.analysis.result import Analysis
from branchlab.baselines.algorithms import Algorithm
from branchlab.baselines.presets import PUBLISHED_ALGORITHMS
from branchlab.explorer.dataset import (
    FINDER,
    METHODS,
    ControlValues,
    ExplorerDataset,
    FinderFit,
    select_method_values,
)
from branchlab.plots import analysis as panels
from branchlab.plots.projection import Projection

logger = logging.getLogger(__name__)


class AnalysisDataset(ExplorerDataset):
    """The compared rows of ``analysis``, in the comparison's order, because FLASC and HDBSCAN* depend on it.

    ``embedding`` holds plane coordinates of the complete rows. If the comparison fails, the controls start at
    their defaults.
    """

    def __init__(self, analysis: Analysis, embedding: np.ndarray | None = None) -> None:
        self._analysis, self._embedding = analysis, embedding
        try:
            self._rows, self._settings = analysis.comparison.rows, analysis.comparison.settings
        except Exception as error:
            logger.warning("The comparison failed, so the explorer starts at default settings. %r", error)
            self._rows = sample_rows(analysis.embedded_points, MAX_ROWS, analysis.options.random_state)
            self._settings = {}
        self._codes = analysis.classes[0] if analysis.classes and panels.has_known_labels(analysis) else None
        super().__init__(
            analysis.embedded_points[self._rows],
            None if self._codes is None else self._codes[self._rows],
            seed=analysis.options.random_state,
            index=analysis.frame.index,
        )

    @cached_property
    def projection(self) -> Projection:
        projection = panels.project_analysis(self._analysis, self._embedding)
        return projection._replace(points=projection.points[self._rows[self.displayed_rows]])

    @cached_property
    def class_colors(self) -> np.ndarray:
        assert self._analysis.classes is not None
        return panels.assign_class_colors(self._analysis.classes, self._analysis.finder.labels_)[self.y]

    @cached_property
    def legend(self) -> list[tuple[int, str]]:
        classes, labels = self._analysis.classes, self._analysis.finder.labels_
        return [] if self.y is None or classes is None else panels.list_class_legend(classes, labels)

    def get_initial_settings(self) -> dict[str, dict[str, Any]]:
        settings = self._settings or super().get_initial_settings()
        return settings | {FINDER: {"alpha": self._analysis.options.alpha}}

    def configure_method(self, method: str, values: ControlValues) -> Algorithm:
        method_values = select_method_values(method, values)
        setting = self.get_initial_settings()[method]
        return Algorithm(
            estimator=PUBLISHED_ALGORITHMS[method].estimator,
            fixed={name: method_values.get(name, value) for name, value in setting.items()},
        )

    def match_colors(self, method: str, labels: np.ndarray) -> np.ndarray:
        finder_labels = self._analysis.finder.labels_[self._rows]
        return (
            labels
            if np.array_equal(labels, finder_labels)
            else panels.match_group_colors(labels, finder_labels)
        )

    def export_points(self) -> np.ndarray:
        return self._expand_rows(self._analysis.embedded_points, np.nan)

    def export_classes(self) -> np.ndarray | None:
        return None if self._codes is None else self._expand_rows(self._codes, -1)

    def export_labels(self, values: ControlValues) -> pd.DataFrame:
        labels: dict[str, Any] = dict.fromkeys(METHODS, pd.NA)
        for method in METHODS:
            try:
                labels[method] = self.fit(method, values)[0][self._nearest_rows]
            except Exception as error:  # As in the report, a failed comparison must not stop the notebook.
                logger.warning(
                    "%s failed, so its column of the explorer's labels is empty. %r", method, error
                )
        labels[FINDER] = self.fit_finder(values["alpha"]).finder.labels_
        table = pd.DataFrame(labels, np.flatnonzero(self._analysis.is_complete), dtype="Int64")
        return table.reindex(range(len(self._analysis.frame))).set_axis(self.index)

    @cached_property
    def _nearest_rows(self) -> np.ndarray:
        """For each complete row, the index in ``X`` of itself or, if it was not sampled, of its nearest row."""
        points = self._analysis.embedded_points
        nearest_rows = np.full(len(points), -1)
        nearest_rows[self._rows] = np.arange(len(self._rows))
        if (is_unsampled := nearest_rows < 0).any():
            center = self.X.mean(axis=0)  # The distances use dot products, which a large offset would cancel.
            nearest_rows[is_unsampled] = pairwise_distances_argmin(
                points[is_unsampled] - center, self.X - center
            )
        return nearest_rows

    def _expand_rows(self, values: np.ndarray, fill_value: float) -> np.ndarray:
        """Insert ``fill_value`` for the incomplete rows."""
        expanded = np.full((len(self._analysis.frame), *values.shape[1:]), fill_value, values.dtype)
        expanded[self._analysis.is_complete] = values
        return expanded

    def _run_finder(self, alpha: float) -> FinderFit:
        """Fit all complete rows as ``analyze`` did, with its other options and its correction of ``alpha``."""
        analysis = self._analysis
        if alpha != analysis.options.alpha:
            finder = clone(analysis.finder).set_params(
                alpha=alpha / len(analysis.branch_counts), n_resamples=0
            )
            clusters = analysis.finder.cluster_labels_ if analysis.columns.clusters else None
            analysis = replace(analysis, finder=finder.fit(analysis.scaled.points, clusters=clusters))
        return FinderFit(
            analysis.finder, analysis.finder.labels_[self._rows], analysis.branches, analysis.near_misses
        )
