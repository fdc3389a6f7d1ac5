"""The view of the stored study, with a marker at the sliders' position and a note on what it does not cover."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from branchlab._utils.formatting import format_list
from branchlab.baselines.algorithms import Algorithm
from branchlab.baselines.presets import PUBLISHED_ALGORITHMS
from branchlab.explorer.dataset import ControlValues, configure_algorithm
from branchlab.explorer.markup import Note
from branchlab.explorer.views import Panels, View
from branchlab.plots.names import get_display_name
from branchlab.plots.points import plot_message
from branchlab.plots.results import plot_heatmap
from branchlab.study.families import STAR_GENERATOR
from branchlab.study.results import load_results
from branchlab.study.store.store import Store
from branchlab.study.summary import CONDITION_COLUMNS, select_compared_fits, select_first_family
from branchlab.sweeps.grid import describe_setting

MAX_PANELS = 4
POSITION_TOLERANCE = 0.005  # half a step of the noise slider

EMPTY_STORE_VIEW = View(
    (1,),
    lambda dataset, values, axes: _draw_empty_store(axes),
    annotate=lambda dataset, values: [Note("Run `branchlab run`, or the notebooks 1-data and 2-sweeps.")],
)


class StudyViewCache:
    """Provides the view of a store's latest study, and reloads the study when its file changes."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._mtime: int | None = None
        self._settings: dict[str, str] | None = None

    def get_view(self, values: ControlValues) -> View:
        """Return the view of the stored settings that are nearest to the control ``values``."""
        path = Store(self._directory).results_path
        if not path.exists():
            return EMPTY_STORE_VIEW
        if (mtime := path.stat().st_mtime_ns) != self._mtime:
            self._study = _StoredStudy(self._directory)
            self._mtime, self._settings = mtime, None
        if (settings := self._study.select_settings(values)) != self._settings:
            self._view, self._settings = self._study.create_view(settings), settings
        return self._view


class _StoredStudy:
    """The results of the first family and the first ``MAX_PANELS`` algorithms of a store's latest study."""

    def __init__(self, directory: Path) -> None:
        parameters = Store(directory).read_latest_metadata()["parameters"]
        self.results = select_first_family(load_results(directory))
        self.family, self.group_count = self.results["family"].iloc[0], int(self.results["n_true"].iloc[0])
        self.is_star = parameters["families"][self.family].get("generator") == STAR_GENERATOR
        self.ticks = {name: np.unique(self.results[name]) for name in CONDITION_COLUMNS}
        compared_settings = (
            select_compared_fits(self.results).groupby("algorithm", sort=False)["setting"].first()
        )
        self.compared_settings = compared_settings.head(MAX_PANELS).to_dict()
        # For the algorithms that have controls: all parameters of each setting, by its description.
        self.parameters: dict[str, dict[str, dict[str, Any]]] = {}
        for name in self.compared_settings.keys() & PUBLISHED_ALGORITHMS.keys():
            algorithm = Algorithm(**parameters["algorithms"][name])
            fixed = algorithm.fixed | ({algorithm.told: self.group_count} if algorithm.told else {})
            self.parameters[name] = {
                describe_setting(setting): fixed | setting for setting in algorithm.settings
            }

    def select_settings(self, values: ControlValues) -> dict[str, str]:
        """Select each algorithm's setting: the nearest to ``values`` or, if it has no controls, the compared one."""
        settings = dict(self.compared_settings)
        for name, parameters in self.parameters.items():
            current = _get_current_parameters(name, values)
            distances = {key: _compute_distance(current, stored) for key, stored in parameters.items()}
            settings[name] = min(distances, key=distances.__getitem__)
        return settings

    def create_view(self, settings: dict[str, str]) -> View:
        """Create the view of the mean ARI of ``settings``. A failed fit scores 0."""
        summaries = {
            name: self.results[(self.results["algorithm"] == name) & (self.results["setting"] == setting)]
            .fillna({"ari": 0})
            .groupby(CONDITION_COLUMNS)["ari"]
            .mean()
            for name, setting in settings.items()
        }

        def prepare(axes: Panels) -> None:
            for summary, ax in zip(summaries.values(), axes, strict=True):
                mesh = plot_heatmap(summary.reset_index(), "ari", ax)
            axes[-1].figure.colorbar(mesh, cax=axes[-1].inset_axes((1.03, 0, 0.04, 1)))

        return View(
            (1,) * len(summaries),
            lambda dataset, values, axes: self._draw_position(summaries, values, axes),
            prepare,
            lambda dataset, values: self._describe_coverage(settings, values),
            has_ticks=True,
        )

    def _draw_position(
        self, summaries: dict[str, pd.Series], values: ControlValues, axes: Panels
    ) -> list[str]:
        if self._list_uncovered_conditions(values):
            return [f"{name} in the stored study\nno cell at this position" for name in summaries]
        row, column = (
            float(np.interp(values[name], ticks, np.arange(len(ticks)))) for name, ticks in self.ticks.items()
        )
        for ax in axes:
            ax.plot(
                column + 0.5, row + 0.5, "wo", markersize=9, markeredgecolor="k", scalex=False, scaley=False
            )
        cell = tuple(
            ticks[round(index)] for ticks, index in zip(self.ticks.values(), (row, column), strict=True)
        )
        return [
            f"{name} in the stored study\nmean ARI {summary.loc[cell]:.2f} in the nearest cell"
            for name, summary in summaries.items()
        ]

    def _list_uncovered_conditions(self, values: ControlValues) -> list[str]:
        return [
            name
            for name, ticks in self.ticks.items()
            if not ticks[0] - POSITION_TOLERANCE <= values[name] <= ticks[-1] + POSITION_TOLERANCE
        ]

    def _describe_coverage(self, settings: dict[str, str], values: ControlValues) -> list[Note]:
        differences = []
        if not self.is_star:
            differences.append(f"Its datasets are of the family {self.family!r}, not stars.")
        elif self.group_count != values["n_arms"]:
            differences.append(f"Its stars have {self.group_count} arms, not {values['n_arms']}.")
        for name in self._list_uncovered_conditions(values):
            limits = " to ".join(f"{tick:.3g}" for tick in np.unique(self.ticks[name][[0, -1]]))
            differences.append(f"Its {get_display_name(name).lower()} is {limits}, not {values[name]:g}.")
        for name in PUBLISHED_ALGORITHMS:
            if name not in settings:
                differences.append(f"{name} is not among the algorithms shown.")
                continue
            stored = self.parameters[name][settings[name]]
            if changed := [
                f"{key}={stored.get(key, 'default')} instead of {value}"
                for key, value in _get_current_parameters(name, values).items()
                if stored.get(key) != value
            ]:
                differences.append(f"{name} has {format_list(changed)}.")
        if not differences:
            return [
                Note("The stored study has the current arms and settings. The dot is the sliders' position.")
            ]
        return [Note(" ".join(["The stored study does not cover the current controls.", *differences]))]


def _get_current_parameters(name: str, values: ControlValues) -> dict[str, Any]:
    algorithm = configure_algorithm(name, values)
    return algorithm.fixed | algorithm.settings[0]


def _compute_distance(current: dict[str, Any], stored: dict[str, Any]) -> float:
    """Sum a distance in [0, 1] over the parameters: relative for two sizes, and else 1 for any difference."""
    distance = 0.0
    for name, value in current.items():
        other = stored.get(name)
        if isinstance(value, int) and isinstance(other, int):
            distance += abs(value - other) / max(value + other, 1)
        else:
            distance += value != other
    return distance


def _draw_empty_store(axes: Panels) -> list[str]:
    plot_message("No study is stored yet.", axes[0])
    return ["The stored study\n"]
