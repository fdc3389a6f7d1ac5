"""Run one setting by fitting the estimator itself."""

import math
from collections.abc import Iterator
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from flasc import FLASC
from flasc.prediction import branch_centrality_vectors
from scipy.sparse import issparse
from sklearn.metrics import pairwise_distances_chunked
from sklearn.neighbors import BallTree
from sklearn.pipeline import Pipeline

from branchlab._utils.validation import check_points, encode_groups
from branchlab.errors import InputError
from branchlab.sweeps.options import get_metric_kwargs

# pyflasc needs about 130 bytes per edge of its full graphs, so this is 2.4 GB.
MAX_EDGES = 18_750_000


def fit_estimator(estimator: Any, X: Any, assign_centers: bool) -> tuple[np.ndarray, np.ndarray]:
    """Fit ``estimator``, and return the labels (consecutive from 0, noise -1) and the probabilities."""
    model, points = estimator, X.copy()  # some estimators modify X
    while isinstance(model, Pipeline):
        model, points = model[-1], model[:-1].fit_transform(points) if len(model) > 1 else points
    _check_finite_values(points)
    if isinstance(model, FLASC) and model.branch_detection_method == "full":
        _check_full_graph_size(model, points)
    # y is never passed, because FLASC would use it as the clustering.
    raw_labels = model.fit_predict(points) if hasattr(model, "fit_predict") else model.fit(points).labels_
    raw_labels = (
        _assign_centers(model) if assign_centers and isinstance(model, FLASC) else np.asarray(raw_labels)
    )
    labels, probabilities = (
        encode_groups(raw_labels, len(X), "The estimator's output"),
        getattr(model, "probabilities_", ()),
    )
    # Some estimators have no such attribute, or store a matrix of soft assignments in it.
    return labels, np.asarray(
        probabilities if np.shape(probabilities) == labels.shape else labels >= 0, float
    )


def _check_finite_values(X: Any) -> None:
    """Reject NaN and infinity in a clusterer's input, because the HDBSCAN variants label such rows as noise."""
    values = X.select_dtypes("number").astype(float) if isinstance(X, pd.DataFrame) else X
    if not issparse(values) and np.size(values):
        check_points(values)


def _check_full_graph_size(model: FLASC, X: Any) -> None:
    """Raise if the full graphs exceed the edge limit. A fit on the core graph gives the clusters and radii."""
    if math.comb(X.shape[0], 2) <= MAX_EDGES:
        return
    X = check_points(X)
    core_model = copy(model)
    core_model.branch_detection_method = "core"
    core_model.fit(X.copy())
    endpoint_count = 0  # the library keeps the graphs of all clusters at once
    for rows, spanning in zip(core_model.cluster_points_, core_model.cluster_msts_, strict=True):
        for n_neighbors in _count_neighbors(model, X, rows, spanning[:, 2].max(initial=0)):
            endpoint_count += n_neighbors
            if endpoint_count // 2 > MAX_EDGES:
                raise InputError(
                    f"The full graph of a cluster of {len(rows):,} points has over {MAX_EDGES:,} edges, too many "
                    "to hold in memory. Use branch_detection_method='core', or remove far outliers."
                )


def _count_neighbors(model: FLASC, X: np.ndarray, rows: np.ndarray, radius: float) -> Iterator[int]:
    """Yield the number of ordered pairs of ``rows`` within ``radius``, in batches so that the caller can stop."""
    metric = {"metric": model.metric, **get_metric_kwargs(model)}
    metric |= {"p": model.p} if model.metric == "minkowski" else {}
    points = X[np.ix_(rows, rows)] if model.metric == "precomputed" else X[rows]
    if model.metric in BallTree.valid_metrics:
        tree = BallTree(points, **metric)
        for batch in np.array_split(points, len(points) // 500 + 1):
            yield int(tree.query_radius(batch, radius, count_only=True).sum()) - len(batch)
    else:
        for distances in pairwise_distances_chunked(points, working_memory=64, **metric):
            yield int((distances <= radius).sum()) - len(distances)


def _assign_centers(model: FLASC) -> np.ndarray:
    """Label by (cluster, branch) pair. pyflasc's own update merges groups when only some clusters branch."""
    branches = model.branch_labels_.copy()
    for rows, centralities in zip(model.cluster_points_, branch_centrality_vectors(model), strict=True):
        if centralities is not None:
            branches[rows] = np.where(branches[rows] < 0, centralities.argmax(axis=1), branches[rows])
    return np.where(model.cluster_labels_ < 0, -1, model.cluster_labels_ * (branches.max() + 1) + branches)
