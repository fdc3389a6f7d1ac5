"""Repeat a whole fit on subsamples, with other numbers of components and neighbours."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from branchlab._utils.progress import create_progress_bar
from branchlab._utils.threads import map_in_threads
from branchlab.trajectory.graph import Graph, build_graph

_REFIT_FRACTION, _MAX_REFIT_SIZE = 0.7, 1500  # Of the landmarks.
_MIN_REFIT_DIMENSION = 10  # Refits use from this many principal components to all of them.
_NEIGHBOR_FACTORS = (1, 0.55, 1.4, 0.8)  # Of the default number of neighbours, used in turn.

Result = TypeVar("Result")


class Subsample(NamedTuple):
    """The points with the indices ``rows``, and their own graph. ``nearest`` maps every point to one of them."""

    points: np.ndarray
    graph: Graph
    starts: np.ndarray
    rows: np.ndarray
    nearest: np.ndarray


class Refitter(NamedTuple):
    """Points in their principal components, with their graph and starts, and one random stream per refit."""

    points: np.ndarray
    graph: Graph
    starts: np.ndarray
    streams: list[np.random.Generator]

    def run_refits(self, fit: Callable[[Subsample], Result]) -> list[Result]:
        """Call ``fit`` on each subsample, in threads."""
        results, count = [], len(self.streams)
        with create_progress_bar(count, "refit") as bar:
            for result in map_in_threads(lambda index: fit(self._draw_subsample(index)), range(count)):
                results.append(result)
                bar.update()
        return results

    def _draw_subsample(self, index: int) -> Subsample:
        (count, dimension), neighbors = self.points.shape, self.graph.neighbors
        dimensions = np.geomspace(dimension, min(dimension, _MIN_REFIT_DIMENSION), len(self.streams)).round()
        is_sampled = self.streams[index].permutation(count) < min(_REFIT_FRACTION * count, _MAX_REFIT_SIZE)
        nearest = neighbors[np.arange(count), is_sampled[neighbors].argmax(axis=1)]
        is_sampled[nearest] = True  # A point without a sampled neighbour represents itself.
        rows, nearest = np.flatnonzero(is_sampled), (is_sampled.cumsum() - 1)[nearest]
        points, starts = self.points[rows, : int(dimensions[index])], np.unique(nearest[self.starts])
        factor = _NEIGHBOR_FACTORS[index % len(_NEIGHBOR_FACTORS)]
        return Subsample(
            points, build_graph(points, starts, np.arange(len(rows)), factor)[0], starts, rows, nearest
        )
