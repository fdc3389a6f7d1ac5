"""What ``infer_trajectory`` returns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike


class Grouping(NamedTuple):
    """The ``labels_``, ``cluster_labels_``, ``branches_`` and ``links_`` of a finder, as annotations."""

    labels: np.ndarray
    cluster_labels: np.ndarray
    branches: pd.DataFrame
    links: pd.DataFrame


class RowLocations(NamedTuple):
    """The attributes of a ``Trajectory`` that have an entry for each row."""

    pseudotime: np.ndarray
    pseudotime_interval: np.ndarray
    fate_probabilities: pd.DataFrame
    segment_labels: np.ndarray
    phase: np.ndarray | None


@dataclass(frozen=True, eq=False)
class Trajectory:
    """A rooted tree, and where each row lies on it. ``BranchFinder.infer_trajectory`` returns it.

    A *segment* runs from the root or a fork to the next fork or tip. A *lineage* is the sequence of segments
    from the root to one tip. Times and lengths are distances through the rows, in the table's units.

    Attributes
    ----------
    root : int
        The index of the root row, or of the earliest row of a root mask.
    pseudotime : ndarray of shape (n_samples,)
        Each row's distance from the root. NaN for a row that is not connected to it.
    pseudotime_interval : ndarray of shape (n_samples, 2)
        The ends of a 95% interval, from the refits and the noise. NaN without refits.
    fate_probabilities : DataFrame of shape (n_samples, n_lineages)
        A row's probabilities sum to 1, or are NaN with its pseudotime.
    segment_labels : ndarray of shape (n_samples,)
        Each row's segment, or -1.
    phase : ndarray of shape (n_samples,) or None
        With ``cyclic=True``, each row's angle from the root, from 0 up to 2 pi.
    lineages : DataFrame
        A row per lineage: ``lineage``, ``name``, ``tip`` (the index of a row at its end), ``size`` (the rows whose
        likeliest fate it is), ``labels`` (the groups that it passes, in order), ``segments``, ``length``,
        ``p_value`` (of the finder's branch at its tip, if there is one), ``support`` (the fraction of refits that
        find its tip), ``bridges`` (the pairs of clusters between which it crosses a valley, in order) and
        ``bridge_p_value`` (of the most significant of those valleys).
    candidates : DataFrame
        A row per rejected tip: ``name``, ``tip``, ``size`` (the rows between it and its fork), ``length`` and
        ``support``. To make one a lineage, pass its ``tip`` in ``tips``.
    segments : DataFrame
        A row per segment: ``segment``, ``parent`` (-1 at the root), ``start`` and ``end`` (pseudotimes),
        ``size``, ``lineages`` and ``p_value`` (that of the lineage which it ends).
    lines : list of ndarray
        The vertices of each segment from start to end, in the table's own columns.
    links : DataFrame
        The rows of ``links_`` that a lineage crosses.
    n_tips : int
        The number of leaves of the unrooted tree: 2 for a path, 3 for a Y.
    has_loop : bool
        Whether the rows form a ring.
    warnings : tuple of str
        The reasons to distrust the result. Each was also issued as a ``TrajectoryWarning``.
    """

    root: int
    pseudotime: np.ndarray
    pseudotime_interval: np.ndarray
    fate_probabilities: pd.DataFrame
    segment_labels: np.ndarray
    phase: np.ndarray | None
    lineages: pd.DataFrame
    candidates: pd.DataFrame
    segments: pd.DataFrame
    lines: list[np.ndarray]
    links: pd.DataFrame
    n_tips: int
    has_loop: bool
    warnings: tuple[str, ...]
    _locate_rows: Callable[[ArrayLike], RowLocations]

    def locate_rows(self, X: ArrayLike) -> RowLocations:
        """Place new rows on the trajectory.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows in the columns and units of the fitted table.

        Returns
        -------
        RowLocations
            A named tuple of their ``pseudotime``, ``pseudotime_interval``, ``fate_probabilities``,
            ``segment_labels`` and ``phase``.
        """
        return self._locate_rows(X)

    def __repr__(self) -> str:
        return f"Trajectory(root={self.root}, n_lineages={len(self.lineages)}, n_tips={self.n_tips})"
