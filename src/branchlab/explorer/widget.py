"""The explorer widget: its layout, its redrawing, and its state as data."""

import asyncio
import threading
from pathlib import Path
from typing import Any

import ipywidgets as widgets
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from branchlab._utils.config import to_json_value
from branchlab._utils.io import write_atomically
from branchlab._utils.paths import find_workspace
from branchlab._utils.threads import limit_native_threads
from branchlab._utils.validation import check_known_names
from branchlab.errors import ParameterError
from branchlab.explorer import markup
from branchlab.explorer.batch import build_batch_command
from branchlab.explorer.controls import create_method_controls, create_star_controls, find_violated_constraint
from branchlab.explorer.dataset import (
    STAR_CONTROLS,
    ExplorerDataset,
    create_array_dataset,
    create_star_dataset,
)
from branchlab.explorer.heatmap import StudyViewCache
from branchlab.explorer.renderer import FIGURE_SIZE, IMAGE_WIDTH, ViewRenderer, create_captioned_figure
from branchlab.explorer.views import View, create_views

STUDY_VIEW = "Study"
SECTIONS_BY_COLUMN = (("Data", "k-means"), ("FLASC", "BranchFinder"), ("HDBSCAN*", "FLASC and HDBSCAN*"))


class Explorer(widgets.VBox):
    """A widget that shows FLASC, k-means, HDBSCAN* and the finder as its sliders move.

    Parameters
    ----------
    X : array_like of shape (n_samples, n_features), optional
        Your own points, instead of a generated star. ``labels`` keeps the index of a DataFrame.
    y : array_like of shape (n_samples,), optional
        The true labels of ``X``. A missing or negative label is unknown, and is not scored.
    folder : str or pathlib.Path, optional
        The store that the view "Study" shows. By default, the workspace's ``data/generated``.
    **values
        The initial values of the controls, by the names in ``parameters``.

    Attributes
    ----------
    controls : dict
        Each slider and dropdown, by name.
    picture : ipywidgets.Image
        The rendered view.
    captions : ipywidgets.HTML
        The title and the scores of each panel.
    notes : ipywidgets.HTML
        The legend, the finder's p-values, or an explanation of the view.
    message : ipywidgets.HTML
        The error of the last redraw, if any.

    Examples
    --------
    >>> import branchlab as bl
    >>> explorer = bl.Explorer(noise_ratio=0.1)
    >>> explorer.set(branch_length=5, n_arms=4)
    >>> explorer.X.shape, sorted(set(explorer.labels["FLASC"]))
    ((400, 2), [0, 1, 2, 3])
    """

    def __init__(
        self,
        X: ArrayLike | ExplorerDataset | None = None,
        y: ArrayLike | None = None,
        *,
        folder: str | Path | None = None,
        **values: Any,
    ) -> None:
        # JupyterLab handles a widget's messages on another thread than a cell's code.
        self._lock = threading.RLock()
        self._rendered_values: Any = None
        self._renderers: dict[tuple[str, bool], ViewRenderer] = {}
        self._study_views = StudyViewCache(
            Path(folder).expanduser() if folder else find_workspace() / "data" / "generated"
        )
        self._is_cluster_count_synced = True
        sections = {"Data": create_star_controls()} if X is None else {}
        self._dataset = _create_initial_dataset(X, y, sections.get("Data", {}))
        sections |= create_method_controls(self._dataset.get_initial_settings(), len(self._dataset.X))
        self.controls = {name: control for section in sections.values() for name, control in section.items()}
        self._views = create_views(self._dataset, self.controls["min_branch_size"].max)
        names = [*self._views, STUDY_VIEW] if X is None else list(self._views)
        self.controls["view"] = widgets.ToggleButtons(options=names, style={"button_width": "auto"})

        self.picture = widgets.Image(format="png", layout={"width": "100%", "margin": "0"})
        self.picture.width, self.picture.height = (round(100 * side) for side in FIGURE_SIZE)
        self.picture.layout.height = "auto"
        self.captions, self.notes, self.message, self._command = (
            widgets.HTML(layout={"margin": "0"}) for _ in range(4)
        )
        display_widgets = [self.controls["view"], self.captions, self.picture, self.notes, self.message]
        style_sheet = widgets.HTML(markup.STYLE_SHEET, layout={"display": "none"})
        super().__init__(
            [style_sheet, *display_widgets, self._create_control_layout(sections), self._command],
            layout={"width": "100%", "max_width": f"{IMAGE_WIDTH}px", "margin": "0"},
        )
        self.add_class(markup.CSS_CLASS)
        self.set(**values)
        for control in self.controls.values():
            control.observe(self._schedule_redraw, "value")

    def set(self, **values: Any) -> None:
        """Set several controls, and redraw once.

        Parameters
        ----------
        **values
            The new values, by the names in ``parameters``.
        """
        check_known_names(values, self.controls)
        values = to_json_value(values)
        for name, value in values.items():
            if expected := find_violated_constraint(self.controls[name], value):
                raise ParameterError(f"{name} must be {expected}, got {value!r}.")
        with self._lock:
            self._is_redraw_suspended = True
            # In this order, an explicit n_clusters overrides the one that is synced from n_arms.
            for name in self.controls:
                if name in values:
                    self.controls[name].value = values[name]
            self._is_redraw_suspended = False
            self._redraw()

    @property
    def parameters(self) -> dict[str, Any]:
        """The value of every control. ``Explorer(**parameters)`` restores this state."""
        return {name: control.value for name, control in self.controls.items()}

    @property
    def X(self) -> np.ndarray:
        """The points. For a report they are scaled, and a row with a missing feature is NaN."""
        return self._get_dataset().export_points()

    @property
    def y(self) -> np.ndarray | None:
        """Their true groups, numbered from 0, if any are known. An unknown one is -1."""
        return self._get_dataset().export_classes()

    @property
    def labels(self) -> pd.DataFrame:
        """The labels, with the table's index and rows, and one column per method. Noise is -1.

        For a report on over 2,000 rows, FLASC, k-means and HDBSCAN* are fitted to a sample, and any other row
        takes the label of its nearest sampled row.
        """
        with self._lock:
            return self._get_dataset().export_labels(self.parameters)

    @property
    def command(self) -> str:
        """The ``branchlab run`` line that stores and scores the ten datasets of the view "Spread"."""
        if not self._dataset.star:
            raise ParameterError("The study runs on stars. For a table of your own, use `branchlab analyze`.")
        return " ".join(build_batch_command(self.parameters))

    def figure(self) -> Figure:
        """Draw the current view on a new figure.

        Returns
        -------
        matplotlib.figure.Figure
            The view, with its captions as titles and its notes as a legend.
        """
        with self._lock:
            return create_captioned_figure(self._get_view(), self._get_dataset(), self.parameters)

    def save(self, path: str | Path) -> None:
        """Save the current view to a file.

        Parameters
        ----------
        path : str or pathlib.Path
            The file. Its suffix selects the format.
        """
        path, figure = Path(path).expanduser(), self.figure()
        check_known_names([path.suffix[1:].lower()], figure.canvas.get_supported_filetypes(), "figure format")
        with write_atomically(path) as temporary_path:
            figure.savefig(temporary_path, format=path.suffix[1:].lower(), dpi=300)

    def __repr__(self) -> str:
        return "Explorer: run this cell in JupyterLab to see the sliders."

    def _create_control_layout(self, sections: dict[str, dict[str, Any]]) -> Any:
        rows = {
            title: [widgets.HTML(f"<b>{title}</b>"), *section.values()] for title, section in sections.items()
        }
        top_rows = []
        if "Data" in rows:
            sample, button = (
                self.controls["sample"],
                widgets.Button(description="New sample", layout={"margin": "2px 0 2px 125px"}),
            )
            button.on_click(lambda _: self.set(sample=(sample.value + 1) % sample.max))
            rows["Data"].append(button)
            # The noise and length sliders get their own row, so that their tracks are longer.
            top_rows = [_create_wrapping_row([[rows["Data"].pop(1)], [rows["Data"].pop(1)]], 340)]
            self.controls["n_arms"].observe(self._sync_cluster_count, "value")
            self.controls["n_clusters"].observe(self._stop_cluster_count_sync, "value")
        columns = [[row for title in titles for row in rows.get(title, [])] for titles in SECTIONS_BY_COLUMN]
        return widgets.VBox([*top_rows, _create_wrapping_row(columns, 280)])

    def _sync_cluster_count(self, change: Any) -> None:
        """Set the cluster count of k-means to the number of arms, as the study does, until the user sets it."""
        if self._is_cluster_count_synced:
            self.controls["n_clusters"].value = change.new

    def _stop_cluster_count_sync(self, change: Any) -> None:
        self._is_cluster_count_synced &= change.new == self.controls["n_arms"].value

    def _schedule_redraw(self, _: Any) -> None:
        """Redraw immediately or, under an event loop, after the queued control changes have been handled."""
        try:
            loop = asyncio.get_running_loop()
        except RuntimeError:
            loop = None
        if loop:
            loop.call_later(0.002, self._redraw)
        else:
            self._redraw()

    def _redraw(self) -> None:
        with self._lock:
            values = self.parameters
            if self._is_redraw_suspended or values == self._rendered_values:
                return
            self._rendered_values = values
            if self._dataset.star:
                self._command.value = markup.render_command(build_batch_command(values))
            try:
                view, dataset, stacked_image = self._get_view(), self._get_dataset(), ""
                # Idle threads would busy-wait and starve the browser.
                with limit_native_threads():
                    self.picture.value, captions = self._get_renderer(view, False).render(dataset, values)
                    if view.has_ticks:
                        rendering = self._get_renderer(view, True).render(dataset, values)
                        stacked_image = markup.render_stacked_image(*rendering)
                    notes = view.annotate(dataset, values)
            except Exception as error:
                self.message.value = markup.render_error(error)
                self.captions.value = self.notes.value = ""  # stale, like the picture
                self.picture.layout.visibility = "hidden"
                return
            self.captions.value = markup.render_captions(captions, view.widths) + stacked_image
            self.notes.value, self.message.value = markup.render_notes(notes), ""
            self.picture.layout.visibility = None

    def _get_renderer(self, view: View, is_stacked: bool) -> ViewRenderer:
        key = self.controls["view"].value, is_stacked
        if key not in self._renderers or self._renderers[key].view is not view:
            self._renderers[key] = ViewRenderer(view, is_stacked)
        return self._renderers[key]

    def _get_dataset(self) -> ExplorerDataset:
        with self._lock:
            if self._dataset.star and self._dataset.star != (
                star := {name: self.controls[name].value for name in STAR_CONTROLS}
            ):
                self._dataset = create_star_dataset(star)
            return self._dataset

    def _get_view(self) -> View:
        name = self.controls["view"].value
        return self._study_views.get_view(self.parameters) if name == STUDY_VIEW else self._views[name]


def _create_initial_dataset(
    X: ArrayLike | ExplorerDataset | None, y: ArrayLike | None, star: dict[str, Any]
) -> ExplorerDataset:
    if isinstance(X, ExplorerDataset):
        return X
    if X is not None:
        return create_array_dataset(X, y)
    if y is not None:
        raise ParameterError("y labels the rows of X, so it needs X.")
    return create_star_dataset({name: star[name].value for name in STAR_CONTROLS})


def _create_wrapping_row(columns: list[list[Any]], min_width: int) -> Any:
    """Arrange columns of widgets side by side, and wrap those that would be under ``min_width`` pixels wide."""
    boxes = [widgets.VBox(column, layout={"flex": f"1 1 {min_width}px"}) for column in columns]
    return widgets.HBox(boxes, layout={"flex_flow": "row wrap"})
