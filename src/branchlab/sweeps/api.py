"""The public ``sweep``: one estimator over one grid on one array."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from branchlab._utils.parallel import map_with_processes
from branchlab._utils.progress import create_progress_bar
from branchlab._utils.validation import check_integer, check_points, encode_labels
from branchlab.errors import ParameterError
from branchlab.hierarchy.cache import HierarchyCache
from branchlab.metrics.ari import compute_row_aris
from branchlab.sweeps.grid import Grid, build_settings_table
from branchlab.sweeps.options import SHARED_PATH_ESTIMATORS
from branchlab.sweeps.plan import SweepPlan
from branchlab.sweeps.stability import score_stability

# Workers take about 2 s to start and import the libraries, which two cores recover on twice that much work.
MIN_PARALLEL_SECONDS = 4.0


@dataclass(frozen=True)
class SweepResult:
    """The result of ``sweep``.

    Attributes
    ----------
    table : pandas.DataFrame
        One row per setting, with its parameters, ``n_groups``, and ``ari`` if ``y`` was given. With
        ``n_resamples``, also ``stability``, ``noise_fraction`` and ``selection_score``.
    labels : numpy.ndarray of shape (n_settings, n_samples)
        The groups, in the order of ``table``. They are numbered from 0, and noise is -1.
    probabilities : numpy.ndarray of shape (n_settings, n_samples)
        The membership strengths. For an estimator without any, 1 in a group and 0 for noise.
    best_index : int or None
        The row with the highest ``selection_score``, or None without ``n_resamples``.
    """

    table: pd.DataFrame
    labels: np.ndarray
    probabilities: np.ndarray
    best_index: int | None = None


def sweep(
    estimator: Any,
    grid: Grid,
    X: ArrayLike,
    y: ArrayLike | None = None,
    assign_centers: bool = False,
    *,
    n_resamples: int = 0,
    random_state: int = 0,
    n_jobs: int = -1,
) -> SweepResult:
    """Cluster ``X`` with every setting of a grid.

    For ``flasc.FLASC`` and ``hdbscan.HDBSCAN``, each hierarchy is built once and cut in compiled code,
    which reproduces the library's labels and probabilities. Any other estimator is fitted once per setting.

    Parameters
    ----------
    estimator : object
        A scikit-learn-style clusterer that holds the fixed parameters. It is not modified.
    grid : dict or list of dict
        A list of values for each parameter, with the last parameter varying fastest.
    X : array_like of shape (n_samples, n_features)
        The points. A DataFrame is passed on unchanged, so that a ``ColumnTransformer`` can select by name.
    y : array_like of shape (n_samples,), optional
        True labels to score against. They are never passed to the estimator.
    assign_centers : bool, default False
        Whether to assign the centre of each branched FLASC cluster to its branches, instead of keeping it
        as a separate group. Other estimators ignore it.
    n_resamples : int, default 0
        The number of further sweeps, each on a random 80% of the rows, from which a setting is selected
        without labels. Eight are usually enough.
    random_state : int, default 0
        The seed of those subsamples.
    n_jobs : int, default -1
        The number of processes for the subsamples, or -1 for one per core. They start only if the work
        takes several seconds, and do not affect the result.

    Returns
    -------
    SweepResult
        The ``table`` of settings, and their ``labels`` and ``probabilities``.

    Notes
    -----
    A setting's ``stability`` is the Jaccard index between a group and its best match in a subsample,
    averaged over groups and subsamples. Its ``selection_score`` is ``stability * (1 - noise_fraction) *
    sqrt(diversity)``, where the diversity is the probability that two grouped rows are in different groups.
    A single group scores 0, so the selection cannot tell whether there is any structure.

    Examples
    --------
    >>> import flasc, branchlab as bl
    >>> X, y = bl.make_star(18, 0.1, random_state=0)
    >>> model = flasc.FLASC(min_samples=5, min_cluster_size=25, allow_single_cluster=True)
    >>> result = bl.sweep(model, {"min_branch_size": [8, 12]}, X, y, assign_centers=True)
    >>> result.table["n_groups"].tolist(), result.labels.shape
    ([3, 3], (2, 300))
    >>> result = bl.sweep(model, {"min_branch_size": [2, 12]}, X, assign_centers=True, n_resamples=8)
    >>> result.best_index
    1
    """
    check_integer(n_resamples, "n_resamples", 0)
    check_integer(random_state, "random_state", 0)
    if check_integer(n_jobs, "n_jobs", -1) == 0:
        raise ParameterError("n_jobs must be a number of processes, or -1 for one per core, got 0.")
    is_passed_unchanged = isinstance(X, pd.DataFrame) and type(estimator) not in SHARED_PATH_ESTIMATORS
    points: Any = X if is_passed_unchanged else check_points(X)
    classes = None if y is None else encode_labels(y, len(points), "y")
    plan = SweepPlan(estimator, grid, assign_centers=assign_centers)
    with create_progress_bar(len(plan.settings), "setting") as bar:
        labels, probabilities = plan.run(HierarchyCache(points), on_progress=bar.update)
    table = build_settings_table(plan.settings).assign(n_groups=labels.max(axis=1) + 1)
    if classes is not None:
        table["ari"] = compute_row_aris(classes, labels)
    if not n_resamples:
        return SweepResult(table, labels, probabilities)
    scores = score_stability(
        plan, points, labels, n_resamples, random_state, partial(_map_subsamples, n_jobs)
    )
    return SweepResult(table.assign(**scores._asdict()), labels, probabilities, scores.best_index)


def _map_subsamples(n_jobs: int, function: Callable, subsamples: list[np.ndarray]) -> Iterator[np.ndarray]:
    """Yield ``function(rows)`` in order. The first call's duration decides whether the others use processes."""
    with create_progress_bar(len(subsamples), "resample") as bar:
        start, remaining = time.perf_counter(), subsamples[1:]
        first_labels = function(subsamples[0])
        is_slow = (time.perf_counter() - start) * len(remaining) > MIN_PARALLEL_SECONDS
        outputs = map_with_processes(function, remaining, n_jobs) if is_slow else map(function, remaining)
        for labels in chain([first_labels], outputs):
            bar.update()
            yield labels
