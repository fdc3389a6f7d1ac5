"""The sweep reproduces the libraries' labels and probabilities."""

import tracemalloc

import flasc
import hdbscan
import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from flasc.prediction import branch_centrality_vectors, update_labels_with_branch_centrality
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from reference import STUDY_FLASC, fit_with_library, make_mixture
from sklearn.cluster import DBSCAN, HDBSCAN, KMeans
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.impute import SimpleImputer
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import branchlab as bl
from branchlab.baselines.algorithms import Algorithm
from branchlab.baselines.planning import create_plan
from branchlab.hierarchy import branches, cache, density
from branchlab.sweeps import plan

BRANCH_GRID = {
    "min_branch_size": [2, 4, 12],
    "branch_detection_method": ["full", "core"],
    "branch_selection_method": ["eom", "leaf"],
}
CLUSTER_GRID = {
    "min_cluster_size": [2, 8, 25],
    "cluster_selection_method": ["eom", "leaf"],
    "allow_single_cluster": [False, True],
}
STAR, ARMS = bl.make_star(18, 0.2, random_state=0)
TABLES = {
    "star": STAR,
    "noisy star": bl.make_star(100, 1, random_state=1)[0],
    "noiseless star": bl.make_star(5, 0, random_state=2)[0],
    "long arms": bl.make_star(3, 0.05, points_per_arm=500, random_state=3)[0].round(2),
    "mixture": make_mixture(0),
    "mixture in 7-D": make_mixture(1, 7),
    "mixture in 70-D": make_mixture(2, 70),
    "rounded": make_mixture(3).round(),
    "repeated rows": np.repeat(STAR[:60], 6, axis=0),
    "identical rows": np.ones((30, 2)),
    "grid with a point on its centroid": np.indices((9, 9)).reshape(2, -1).T.astype(float, order="C"),
    "one column": STAR[:, :1].round(1),
    "far outlier": np.vstack([STAR, [[1000, 1000]]]),
    "iris": load_iris().data,
    "three rows": STAR[:3],
}
FAST_TABLES = {"star", "rounded", "three rows"}


@pytest.fixture
def forbid_library_fits(monkeypatch):
    monkeypatch.setattr(plan, "fit_estimator", lambda *_: pytest.fail("a setting left the shared path"))


def assert_equals_library(estimator, grid, X, assign_centers=False):
    result = bl.sweep(estimator, grid, X, assign_centers=assign_centers)
    assert len(result.table) == len(ParameterGrid(grid))
    for row, setting in enumerate(result.table[list(grid)].to_dict("records") or [{}]):
        labels, probabilities = fit_with_library(estimator, setting, X, assign_centers)
        np.testing.assert_array_equal(result.labels[row], labels, err_msg=str(setting))
        np.testing.assert_array_equal(result.probabilities[row], probabilities, err_msg=str(setting))
        assert result.table["n_groups"][row] == len(set(labels) - {-1})


@pytest.mark.usefixtures("forbid_library_fits")
@pytest.mark.parametrize(
    "table",
    [pytest.param(name, marks=() if name in FAST_TABLES else pytest.mark.integration) for name in TABLES],
)
class TestSharedPath:
    @pytest.mark.parametrize("assign_centers", [False, True])
    def test_branch_cuts_equal_flasc(self, table, assign_centers):
        assert_equals_library(flasc.FLASC(**STUDY_FLASC), BRANCH_GRID, TABLES[table], assign_centers)

    def test_cluster_cuts_equal_flasc(self, table):
        assert_equals_library(flasc.FLASC(min_branch_size=4), CLUSTER_GRID, TABLES[table], True)

    def test_cuts_equal_hdbscan(self, table):
        assert_equals_library(hdbscan.HDBSCAN(), CLUSTER_GRID | {"min_samples": [None, 5]}, TABLES[table])


@st.composite
def generate_points(draw):
    shape = draw(st.integers(2, 90)), draw(st.integers(1, 4))
    if draw(st.booleans()):
        return draw(arrays(float, shape, elements=st.integers(-6, 6), fill=st.nothing()))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    return (rng.standard_t(3, shape) + 8 * rng.integers(0, 3, (shape[0], 1))).round(draw(st.integers(0, 6)))


def create_cut_strategies(level):
    return {
        f"min_{level}_size": st.integers(2, 15),
        f"max_{level}_size": st.sampled_from([0, 0, 10, 30]),
        f"{level}_selection_method": st.sampled_from(["eom", "leaf"]),
        f"allow_single_{level}": st.booleans(),
    }


DENSITY = {
    "min_samples": st.none() | st.integers(1, 8),
    "algorithm": st.sampled_from(["best", "prims_kdtree"]),
    "leaf_size": st.sampled_from([40, 6]),
    "approx_min_span_tree": st.booleans(),
}


@given(generate_points(), st.fixed_dictionaries(DENSITY | create_cut_strategies("cluster")))
@pytest.mark.integration
def test_generated_input_equals_hdbscan(X, params):
    assert_equals_library(hdbscan.HDBSCAN(**params), {}, X)


@given(
    generate_points(),
    st.fixed_dictionaries(DENSITY | create_cut_strategies("cluster") | create_cut_strategies("branch")),
    st.booleans(),
    st.booleans(),
)
@pytest.mark.integration
def test_generated_input_equals_flasc(X, params, sides, assign_centers):
    estimator = flasc.FLASC(**params, label_sides_as_branches=sides)
    assert_equals_library(estimator, {"branch_detection_method": ["full", "core"]}, X, assign_centers)


@pytest.mark.integration
def test_ties_equal_hdbscan_with_parallel_neighbor_search():
    X = np.random.default_rng(0).normal(size=(17_000, 2)).round(2)
    assert_equals_library(hdbscan.HDBSCAN(min_cluster_size=20, min_samples=5, core_dist_n_jobs=2), {}, X)


@pytest.mark.parametrize(("algorithm", "column_count"), [("prims_kdtree", 3), ("best", 61)])
def test_ties_equal_flasc_with_parallel_search_before_prim(algorithm, column_count):
    X = np.pad(np.random.default_rng(0).normal(0, 3, (400, 3)).round(), [(0, 0), (0, column_count - 3)])
    estimator = flasc.FLASC(**STUDY_FLASC, algorithm=algorithm, branch_detection_method="core")
    grid = {"num_jobs": [1, 3], "min_branch_size": [2], "branch_selection_method": ["leaf"]}
    with joblib.parallel_config(backend="threading"):
        assert_equals_library(estimator, grid, X)
        serial, parallel = bl.sweep(estimator, grid, X).probabilities
    assert (serial != parallel).any()


def test_single_cluster_equals_library_center_assignment():
    estimator = flasc.FLASC(**STUDY_FLASC, min_branch_size=12, branch_detection_method="core")
    result = bl.sweep(estimator, {}, STAR, assign_centers=True)
    labels, _ = update_labels_with_branch_centrality(
        estimator.fit(STAR), branch_centrality_vectors(estimator)
    )
    np.testing.assert_array_equal(result.labels[0], labels)


@pytest.mark.parametrize("epsilon", [0.0, 1e-9], ids=["shared", "fitted"])
@pytest.mark.parametrize("seed", range(4))
def test_groups_never_span_clusters(seed, epsilon):
    X = make_mixture(seed)
    estimator = flasc.FLASC(min_cluster_size=20, min_samples=5, branch_selection_epsilon=epsilon)
    assert_equals_library(estimator, {"min_branch_size": [10]}, X, assign_centers=True)
    groups = bl.sweep(estimator, {"min_branch_size": [10]}, X, assign_centers=True).labels[0]
    assert pd.Series(estimator.fit(X).cluster_labels_).groupby(groups).nunique().max() == 1


def test_each_hierarchy_is_built_once(monkeypatch):
    built = []
    for name in ("build_density_hierarchy", "build_branch_hierarchies"):
        build = getattr(cache, name)
        monkeypatch.setattr(
            cache, name, lambda *args, name=name, build=build: built.append(name) or build(*args)
        )
    bl.sweep(flasc.FLASC(**STUDY_FLASC), BRANCH_GRID | {"min_cluster_size": [200, 250]}, STAR)
    assert built == ["build_density_hierarchy"] + 2 * ["build_branch_hierarchies"]


@pytest.mark.parametrize(
    ("estimator", "grid"),
    [
        (flasc.FLASC(**STUDY_FLASC), {"metric": ["manhattan", "euclidean"], "alpha": [1.0, 1.3]}),
        (flasc.FLASC(**STUDY_FLASC), {"p": [1, 2], "branch_selection_epsilon": [0.0, 0.3]}),
        (hdbscan.HDBSCAN(), {"cluster_selection_epsilon": [0.0, 1.5], "algorithm": ["best", "generic"]}),
        (HDBSCAN(copy=True), {"min_samples": [5, 6]}),
    ],
)
def test_unsupported_settings_use_library_fit(estimator, grid):
    assert_equals_library(estimator, grid, STAR, assign_centers=True)


class HDBSCANSubclass(hdbscan.HDBSCAN):
    pass


@pytest.mark.parametrize("estimator_class", [hdbscan.HDBSCAN, flasc.FLASC, HDBSCANSubclass])
def test_metric_kwargs_are_preserved(estimator_class):
    estimator = estimator_class(metric="seuclidean", V=np.array([1.0, 50.0]))
    plug_in = create_plan(Algorithm(estimator="mine:instance", assign_centers=False), estimator)
    actual = [
        bl.sweep(estimator, {}, STAR).labels[0],
        bl.sweep(make_pipeline("passthrough", make_pipeline(estimator)), {}, STAR).labels[0],
        bl.sweep(make_pipeline(DBSCAN()), {"dbscan": [estimator]}, STAR).labels[0],
        plug_in.run(cache.HierarchyCache(STAR))[0][0],
    ]
    np.testing.assert_array_equal(actual, [estimator.fit(STAR).labels_] * len(actual))


def test_data_frame_reaches_column_transformer_unchanged():
    frame = pd.DataFrame({"name": "text", "x": STAR[:, 0], "y": STAR[:, 1]})
    frame.loc[3, "x"] = np.nan
    pipeline = make_pipeline(make_column_transformer((SimpleImputer(), ["x", "y"])), hdbscan.HDBSCAN())
    np.testing.assert_array_equal(bl.sweep(pipeline, {}, frame).labels[0], pipeline.fit_predict(frame))


@pytest.mark.parametrize(
    "estimator", [HDBSCAN(copy=True), make_pipeline(StandardScaler(), hdbscan.HDBSCAN())]
)
def test_nan_that_reaches_the_clusterer_is_rejected(estimator):
    with pytest.raises(bl.InputError, match="NaN in 2 of its rows: 7, 9"):
        bl.sweep(estimator, {}, pd.DataFrame(insert_invalid_value(np.nan)))


@pytest.mark.parametrize(
    "name", ["branch_selection_epsilon", "branch_selection_persistence", "cluster_selection_persistence"]
)
def test_integers_are_accepted_for_float_parameters(name):
    estimator = flasc.FLASC(min_samples=5, min_branch_size=2, allow_single_cluster=True)
    expected, _ = fit_with_library(estimator, {name: 1.0}, STAR)
    np.testing.assert_array_equal(bl.sweep(estimator, {name: [1]}, STAR).labels[0], expected)


@pytest.mark.parametrize(
    ("estimator", "name", "values"),
    [
        (KMeans(random_state=0), "n_clusters", [2, 3]),
        (GaussianMixture(random_state=0), "n_components", [2, 3]),
        (make_pipeline(StandardScaler(), DBSCAN()), "dbscan__eps", [1e-9, 0.2]),
    ],
)
def test_any_clusterer_gives_same_result_format(estimator, name, values):
    result = bl.sweep(estimator, {name: values}, pd.DataFrame(STAR), np.array(["a", "b", "c"])[ARMS])
    assert list(result.table) == [name, "n_groups", "ari"]
    for row, value in enumerate(values):
        labels = estimator.set_params(**{name: value}).fit_predict(STAR)
        np.testing.assert_array_equal(result.labels[row], labels)
        np.testing.assert_array_equal(result.probabilities[row], labels >= 0)
        assert result.table["ari"][row] == pytest.approx(adjusted_rand_score(ARMS, labels))


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_estimator_stays_unfitted_and_never_receives_y(metric):
    estimator = flasc.FLASC(**STUDY_FLASC, metric=metric)
    np.testing.assert_array_equal(
        bl.sweep(estimator, {}, STAR, ARMS).labels, bl.sweep(estimator, {}, STAR).labels
    )
    assert estimator.labels_ is None


def test_settings_keep_grid_order():
    grids = [{"min_samples": [9, 3], "min_cluster_size": [8, 5]}, {"min_cluster_size": [7]}]
    table = bl.sweep(hdbscan.HDBSCAN(), grids, STAR).table
    assert table["min_samples"].tolist() == [9, 9, 3, 3, None]
    assert table["min_cluster_size"].tolist() == [8, 5, 8, 5, 7]


@pytest.mark.parametrize("table", TABLES)
def test_implicit_full_graph_equals_stored_edges(table, monkeypatch):
    estimator = flasc.FLASC(**STUDY_FLASC, min_branch_size=4)
    grid = {"min_branch_size": [2, 4, 12], "branch_selection_method": ["eom", "leaf"]}

    def compute_outputs():
        result = bl.sweep(estimator, grid, TABLES[table], assign_centers=True)
        return result.labels, result.probabilities, bl.branch_membership(estimator, TABLES[table])

    expected = compute_outputs()
    monkeypatch.setattr(branches, "MAX_EXPLICIT_POINTS", 0)
    np.testing.assert_equal(compute_outputs(), expected)


@pytest.mark.integration
@pytest.mark.parametrize("decimals", [1, 12], ids=["tied", "untied"])
def test_large_full_graph_equals_flasc(decimals):
    X = bl.make_star(18, 0.05, points_per_arm=700, random_state=0)[0].round(decimals)
    assert len(X) > max(branches.MAX_EXPLICIT_POINTS, density.MIN_SINGLE_TREE_POINTS)
    estimator = flasc.FLASC(min_samples=5, min_cluster_size=1000, allow_single_cluster=True)
    assert_equals_library(estimator, {"min_branch_size": [5]}, X, assign_centers=True)


def test_far_outlier_does_not_make_full_graph_quadratic_in_memory():
    X = np.vstack([np.random.default_rng(0).normal(size=(5000, 2)), [[1000, 1000]]])
    estimator = flasc.FLASC(min_samples=5, min_cluster_size=3000, allow_single_cluster=True)
    bl.sweep(estimator, {}, X[-2500:])  # compiles the kernels
    tracemalloc.start()
    try:
        bl.sweep(estimator, {}, X)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < 10e6  # its 12.5 million edges would take 100 MB


def insert_invalid_value(value):
    X = STAR.copy()
    X[[7, 9], 1] = value
    return X


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": insert_invalid_value(np.nan)}, "NaN in 2 of its rows: 7, 9"),
        ({"X": insert_invalid_value(np.inf)}, "infinity in 2 of its rows"),
        ({"X": insert_invalid_value(1e200)}, "values beyond"),
        ({"X": STAR[:1]}, "too few rows"),
        ({"X": STAR[:, 0]}, "shape"),
        ({"X": [["a", "b"], ["c", "d"]]}, "real numbers"),
        ({"X": STAR + 1j}, "real numbers"),
        ({"X": scipy.sparse.csr_array(STAR)}, "sparse"),
        ({"y": ARMS[:5]}, "5 labels, but there are 300"),
        ({"grid": {"min_branch_sise": [4]}}, "Did you mean 'min_branch_size'"),
        ({"grid": {"min_branch_size": []}}, "empty list for min_branch_size"),
        ({"grid": {"min_branch_size": 4}}, r"such as \[4\]"),
        ({"grid": {"min_branch_size": [4, 1]}}, "min_branch_size must be an integer of at least 2, got 1"),
        ({"grid": {"branch_selection_method": ["lief"]}}, "'eom' or 'leaf', got 'lief'"),
        ({"grid": {"metric": ["cosine"]}}, "unit length"),
        ({"grid": {"min_samples": range(1, 1001), "min_branch_size": range(2, 1002)}}, "limit is 100,000"),
        ({"grid": "min_branch_size"}, "must map parameter names"),
        ({"estimator": flasc.FLASC}, "instance"),
        (
            {"estimator": KMeans(), "grid": {"n_clusters": [301]}},
            "KMeans failed on 300 rows with n_clusters=301",
        ),
        ({"estimator": KMeans(), "grid": {"n_clusters": [3, 0]}}, "n_clusters"),
    ],
)
def test_invalid_input_is_named(arguments, message):
    with pytest.raises(bl.InputError, match=message):
        bl.sweep(**{"estimator": flasc.FLASC(), "grid": {}, "X": STAR} | arguments)


def test_bug_in_shared_path_is_not_an_input_error(monkeypatch):
    monkeypatch.setattr(cache, "build_density_hierarchy", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        bl.sweep(hdbscan.HDBSCAN(), {}, STAR)
