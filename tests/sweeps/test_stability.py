"""Selection of a setting without labels."""

import hdbscan
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator
from sklearn.cluster import DBSCAN, AgglomerativeClustering
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_blobs
from sklearn.pipeline import make_pipeline

import branchlab as bl
from branchlab.baselines.selection import StabilitySelector, create_selection_grid
from branchlab.metrics import jaccard
from branchlab.sweeps import api

# Two pairs of blobs, so that both two and four groups are perfectly stable.
X, Y = make_blobs(200, centers=[[0, 0], [0, 10], [40, 0], [40, 10]], random_state=0)


def compute_reference_jaccard(reference, labels):
    groups, candidates = (
        [set(np.flatnonzero(row == label)) for label in set(row) - {-1}] for row in (reference, labels)
    )
    matches = [
        max([len(a & b) / len(a | b) for b in candidates if len(a & b) > 1], default=0) for a in groups
    ]
    return np.mean(matches or [0])


@given(arrays(np.int64, (2, 5, 12), elements=st.integers(-1, 3)), st.sampled_from([1, 30, 1000]))
def test_mean_jaccard_equals_set_definition(labels, chunk_size):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jaccard, "MAX_CHUNK_LABELS", chunk_size)
        actual = jaccard.compute_mean_jaccards(*labels)
    np.testing.assert_allclose(actual, list(map(compute_reference_jaccard, *labels)))


def record_subsamples(**options):
    """Return the row indices of the subsamples of ``X`` that a sweep passes to an estimator."""
    subsamples = []

    class Recorder(BaseEstimator):
        def fit_predict(self, points):
            subsamples.append(cdist(points, X).argmin(axis=1))
            return np.zeros(len(points), int)

    bl.sweep(Recorder(), {}, X, **options)
    return [rows for rows in subsamples if len(rows) < len(X)]


def test_scores_equal_those_of_library_fits():
    options = {"n_resamples": 3, "random_state": 0}
    result = bl.sweep(hdbscan.HDBSCAN(), {"min_cluster_size": [3]}, X, **options)
    model, subsamples = hdbscan.HDBSCAN(min_cluster_size=3), record_subsamples(**options)
    assert [len(set(rows)) for rows in set(map(frozenset, subsamples))] == [160] * 3
    labels = model.fit_predict(X)
    stability = np.mean(
        [compute_reference_jaccard(labels[rows], model.fit_predict(X[rows])) for rows in subsamples]
    )
    grouped = labels[labels >= 0]
    score = stability * np.mean(labels >= 0) * np.mean(grouped[:, None] != grouped) ** 0.5
    actual = result.table.loc[0, ["stability", "noise_fraction", "selection_score"]]
    assert actual.tolist() == pytest.approx([stability, np.mean(labels < 0), score])


@pytest.mark.parametrize(
    ("estimator", "grid"),
    [
        (AgglomerativeClustering(), {"n_clusters": [1, 2, 3, 4, 5, 8]}),
        (DBSCAN(min_samples=1), {"eps": [1e-9, 3, 15, 100]}),  # from singletons to one group
        (DBSCAN(), {"eps": [1e-9, 0.5, 3, 15]}),  # from all noise to two groups
    ],
)
def test_finest_stable_partition_is_selected(estimator, grid):
    result = bl.sweep(estimator, grid, X, n_resamples=4)
    assert bl.adjusted_rand_index(Y, result.labels[result.best_index]) == 1


def test_true_labels_do_not_affect_the_selection():
    grid = {"n_clusters": [2, 4]}
    result = bl.sweep(AgglomerativeClustering(), grid, X, X[:, 0] > 20, n_resamples=2)
    assert (result.table["ari"].idxmax(), result.best_index) == (0, 1)


def test_one_group_is_selected_only_if_no_setting_has_more():
    result = bl.sweep(DBSCAN(), {"eps": [1e-9, 100]}, X, n_resamples=2)
    assert (result.table["selection_score"].tolist(), result.best_index) == ([0, 0], 1)


def test_nothing_is_selected_without_resamples():
    assert bl.sweep(DBSCAN(), {}, X).best_index is None


@pytest.mark.parametrize(
    ("estimator", "data"),
    [
        (DBSCAN(metric="precomputed"), cdist(X, X)),
        (make_pipeline(DBSCAN(metric="precomputed")), pd.DataFrame(cdist(X, X))),
        (
            make_pipeline(make_column_transformer(("passthrough", ["a", "b"])), DBSCAN()),
            pd.DataFrame(X, columns=["a", "b"], index=[7] * len(X)).assign(name="text"),
        ),
    ],
)
def test_distance_matrices_and_frames_are_subsampled_like_points(estimator, data):
    expected = bl.sweep(DBSCAN(), {}, X, n_resamples=2).table
    pd.testing.assert_frame_equal(bl.sweep(estimator, {}, data, n_resamples=2).table, expected)


@pytest.mark.integration
def test_processes_do_not_change_the_result(monkeypatch):
    arguments = hdbscan.HDBSCAN(), {"min_cluster_size": [3, 10]}, X
    expected = bl.sweep(*arguments, n_resamples=4, n_jobs=1).table
    monkeypatch.setattr(api, "MIN_PARALLEL_SECONDS", 0)
    pd.testing.assert_frame_equal(bl.sweep(*arguments, n_resamples=4, n_jobs=2).table, expected)


@pytest.mark.parametrize(("name", "value"), [("n_resamples", -1), ("random_state", 0.5), ("n_jobs", 0)])
def test_invalid_resampling_argument_is_named(name, value):
    with pytest.raises(bl.InputError, match=f"{name} must"):
        bl.sweep(DBSCAN(), {}, X, **{name: value})


@pytest.mark.parametrize(
    ("name", "data"), [("HDBSCAN*", (X, Y)), ("FLASC", bl.make_star(18, 0.1, random_state=0))]
)
def test_selector_recovers_groups_and_reports_its_parameters(name, data):
    selector = StabilitySelector(name).fit(data[0])
    assert bl.adjusted_rand_index(data[1], selector.labels_) > 0.7  # the star's Bayes ceiling is 0.83
    model = type(create_selection_grid(name, 2)[0])(**selector.parameters_)
    np.testing.assert_array_equal(
        bl.sweep(model, {}, data[0], assign_centers=True).labels[0], selector.labels_
    )


@pytest.mark.parametrize("name", ["HDBSCAN*", "FLASC"])
@pytest.mark.parametrize("points", [X[:2], X[:7], np.ones((30, 2))])
def test_selector_finds_no_split_in_degenerate_input(name, points):
    assert StabilitySelector(name, n_resamples=2).fit(points).labels_.max() <= 0
