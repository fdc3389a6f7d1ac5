"""Score the baseline trees of one array, or of every dataset of a study."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import sklearn
from numpy.typing import ArrayLike

from branchlab._utils.parallel import map_with_processes
from branchlab._utils.progress import create_progress_bar
from branchlab._utils.validation import check_integer, check_points, encode_labels
from branchlab.baselines.trees import MAX_POINTS, TreeSettings, compute_tree_scores
from branchlab.study.store.schema import KEY_COLUMNS, DatasetKey

TASK_DATASET_COUNT = 25


def score_trees(
    X: ArrayLike,
    y: Any = None,
    *,
    n_neighbors: int = 10,
    settings: TreeSettings | None = None,
    max_points: int = MAX_POINTS,
    random_state: int = 0,
) -> pd.DataFrame:
    """Score five trees of one array: "FLASC", "HDBSCAN*", "Ward", "Average" and "Random".

    Parameters
    ----------
    X : array_like of shape (n_samples, n_features)
        The points. The result does not depend on their order.
    y : array_like of shape (n_samples,), optional
        The true classes.
    n_neighbors : int, default 10
        The number of neighbours in the similarity graph of the label-free scores.
    settings : dict, optional
        For "FLASC" or "HDBSCAN*", parameters that override the study's compared setting.
    max_points : int, default 5000
        A larger array is scored on a random sample of this many rows.
    random_state : int, default 0
        The seed of that sample and of the random tree.

    Returns
    -------
    pandas.DataFrame
        One row per ``tree``, with ``n_points``, ``dasgupta`` (the cost relative to a tree without splits;
        lower is better) and the normalised ``divergence``. With ``y``, also ``purity`` (NaN if no two
        points share a class) and the ``ari`` of each method's flat labels.

    Examples
    --------
    >>> from branchlab import make_star
    >>> scores = score_trees(*make_star(18, 0.1, random_state=0)).set_index("tree")
    >>> scores["purity"].idxmax(), scores["dasgupta"].idxmax()
    ('FLASC', 'Random')
    """
    points = check_points(X)
    classes = None if y is None else encode_labels(y, len(points), "y")
    check_integer(max_points, "max_points", 2)
    return pd.DataFrame(compute_tree_scores(points, classes, n_neighbors, settings, max_points, random_state))


def score_study_trees(datasets: pd.DataFrame, *, n_neighbors: int = 10, n_jobs: int = -1) -> pd.DataFrame:
    """Return ``score_trees`` of each dataset from ``load_datasets``, preceded by the key columns."""
    check_integer(n_neighbors, "n_neighbors", 1)
    keys = [DatasetKey(*key) for key in datasets[KEY_COLUMNS].itertuples(index=False)]
    tables = list(zip(keys, datasets["X"], datasets["y"], strict=True))
    tasks = [
        tables[start : start + TASK_DATASET_COUNT] for start in range(0, len(tables), TASK_DATASET_COUNT)
    ]
    rows = []
    with create_progress_bar(len(tasks), "task") as bar:
        for task_rows in map_with_processes(partial(_score_datasets, n_neighbors), tasks, n_jobs):
            rows += task_rows
            bar.update()
    return pd.DataFrame(rows)


def _score_datasets(n_neighbors: int, tables: list[tuple[DatasetKey, np.ndarray, np.ndarray]]) -> list[dict]:
    with sklearn.config_context(assume_finite=True):
        return [
            key._asdict() | row
            for key, X, y in tables
            for row in compute_tree_scores(X, y, n_neighbors, None, MAX_POINTS, key.get_random_state())
        ]
