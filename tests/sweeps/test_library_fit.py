"""FLASC's full graph is counted before the library builds it."""

import flasc
import numpy as np
import pytest
import sklearn
from scipy.spatial.distance import cdist
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import branchlab as bl
from branchlab.sweeps import library_fit
from branchlab.sweeps.library_fit import fit_estimator

X = bl.make_star(18, 0.1, random_state=0)[0]
X_WITH_OUTLIER = np.vstack([X, [[-900.0, 1000.0]]])


def create_flasc(**options):
    return flasc.FLASC(min_samples=5, min_cluster_size=25, allow_single_cluster=True, **options)


@pytest.mark.parametrize(
    ("estimator", "points"),
    [
        (create_flasc(metric="manhattan"), X_WITH_OUTLIER),
        (create_flasc(p=3), X_WITH_OUTLIER),
        (create_flasc(metric="sqeuclidean"), X_WITH_OUTLIER),
        (create_flasc(metric="precomputed"), cdist(X_WITH_OUTLIER, X_WITH_OUTLIER)),
        (make_pipeline(StandardScaler(), create_flasc()), X_WITH_OUTLIER),
    ],
)
def test_oversized_full_graph_is_rejected_before_building(monkeypatch, estimator, points):
    monkeypatch.setattr(library_fit, "MAX_EDGES", 20_000)
    for builder in ("extract_full_cluster_graph", "_extract_full_cluster_graph_generic"):
        monkeypatch.setattr(f"flasc._flasc_branches.{builder}", lambda *_: pytest.fail("it was built"))
    with pytest.raises(bl.InputError, match="has over 20,000 edges"):
        bl.sweep(estimator, {}, points)


def test_edge_count_matches_library_and_labels_are_unchanged(monkeypatch):
    fitted = create_flasc(metric="manhattan").fit(X)
    n_edges = sum(map(len, fitted._cluster_approximation_graphs))
    monkeypatch.setattr(library_fit, "MAX_EDGES", (n_edges + 1))
    np.testing.assert_array_equal(
        fit_estimator(create_flasc(metric="manhattan"), X, False)[0], fitted.labels_
    )
    monkeypatch.setattr(library_fit, "MAX_EDGES", (n_edges - 2))
    with pytest.raises(bl.InputError, match="edges"):
        fit_estimator(create_flasc(metric="manhattan"), X, False)


def test_pandas_transform_output_does_not_change_labels(monkeypatch):
    monkeypatch.setattr(library_fit, "MAX_EDGES", 20_000)  # forces the edge count
    pipeline = make_pipeline(StandardScaler(), create_flasc())
    expected = bl.sweep(pipeline, {}, X, assign_centers=True).labels
    with sklearn.config_context(transform_output="pandas"):
        np.testing.assert_array_equal(bl.sweep(pipeline, {}, X, assign_centers=True).labels, expected)
