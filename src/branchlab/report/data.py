"""The input of every section's builder."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from branchlab.analysis.result import Analysis
from branchlab.plots.analysis import project_analysis
from branchlab.plots.projection import Projection
from branchlab.report.figures import render_figure

Context = dict[str, Any]


@dataclass
class ReportData:
    """An analysis, and the ``embedding`` of its complete rows to draw them on, if any."""

    analysis: Analysis
    embedding: np.ndarray | None = None

    @cached_property
    def projection(self) -> Projection:
        return project_analysis(self.analysis, self.embedding)

    def render_panel(self, plot: Callable[..., None], size: tuple[float, float], *arguments: Any) -> Context:
        """Render ``plot(analysis, projection, *arguments, ax)``."""
        return render_figure(lambda ax: plot(self.analysis, self.projection, *arguments, ax), size)
