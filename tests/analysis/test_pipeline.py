"""``analyze``, from a table to labelled rows."""

import numpy as np
import pandas as pd
import pytest
from reference import THREE_ARMS
from sklearn import config_context
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score, roc_auc_score

import branchlab as bl
from branchlab.analysis import options as analysis_options
from branchlab.finder import estimator
from branchlab.report.page import Report

X, Y = THREE_ARMS


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.integration
def test_scaling_handles_mixed_units_and_principal_components(seed):
    points, y = bl.make_branches(n_features=3, random_state=seed)
    noisy = np.pad(points, [(0, 0), (0, 37)]) + np.random.default_rng(seed).normal(0, 0.3, (len(y), 40))
    for values, scaling in ((points * [1000, 1, 1], "standard"), (PCA(20).fit_transform(noisy), "raw")):
        result = bl.analyze(values)
        assert result.scaled.scaling == scaling
        assert adjusted_rand_score(y, result.labels["label"]) > 0.8


def test_testing_two_scalings_doubles_p_values(table, analysis):
    single_test = bl.analyze(table, labels="arm", scaling="standard")
    assert (list(single_test.branch_counts), len(analysis.branch_counts)) == (["standard"], 2)
    np.testing.assert_allclose(analysis.branches["p_value"], 2 * single_test.branches["p_value"])
    assert analysis.finder.alpha == 0.025


def test_column_std_is_robust_to_outliers():
    points = X * [1, 1000]
    points[0, 0] = 99999
    assert adjusted_rand_score(Y, bl.analyze(points).labels["label"]) > 0.8


@pytest.mark.integration
def test_wide_table_is_reduced_by_the_finder():
    rng = np.random.default_rng(0)
    result = bl.analyze(X @ rng.normal(size=(2, 400)) + rng.normal(size=(len(X), 400)))
    assert (result.scaled.points.shape, result.embedded_points.shape) == ((len(X), 400), (len(X), 50))
    assert adjusted_rand_score(Y, result.labels["label"]) > 0.8
    assert "first 50 principal components" in Report(result)["preprocessing"].html


@pytest.mark.integration
def test_labels_keep_row_order_and_are_permutation_invariant(table, analysis):
    labels = analysis.labels
    assert list(labels) == ["input_label", "arm", "label", "cluster", "branch", "probability", "position"]
    assert labels["input_label"].tolist() == table["label"].tolist()
    assert labels.index[labels["label"].isna()].tolist() == [4, 7]
    shuffled = bl.analyze(table.sample(frac=1, random_state=0), labels="arm")
    restored = shuffled.labels.set_index("row_name").sort_index()
    assert restored["label"].tolist() == labels["label"].tolist()
    pd.testing.assert_frame_equal(shuffled.comparison.methods, analysis.comparison.methods)


def test_agreement_and_markers_match_definitions(table, analysis):
    rows = analysis.labels.dropna(subset=["label", "arm"])
    counts = pd.crosstab(rows["arm"], rows["label"])
    assert analysis.agreement == pytest.approx(
        {"ari": adjusted_rand_score(rows["arm"], rows["label"]), "purity": counts.max().sum() / len(rows)}
    )
    np.testing.assert_array_equal(analysis.cross_table.loc[counts.index], counts)
    labels = analysis.labels["label"].dropna()
    labels = labels[labels >= 0]
    for marker in analysis.markers.itertuples():
        assert marker.auc == pytest.approx(
            roc_auc_score(labels == marker.label, table[marker.column][labels.index])
        )


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (X[:, :1], {}, "at least two numeric columns"),
        (X[:9], {}, "9 complete rows"),
        (np.vstack([X, [1e300, 0]]), {}, "'column_1' has 1e.300 in row 301"),
        (pd.DataFrame({"a": ["1", "2", "x"], "b": [1.5, 2, 3]}), {}, "row 3 has 'x'"),
        (X, {"scaling": "log"}, "scaling must be"),
        (X, {"alpha": 0.9}, "alpha must be"),
        (X, {"metric": "manhattan"}, "metric must be"),
        (np.vstack([X, [0, 0]]), {"metric": "cosine"}, "The first is row 301"),
        (X, {"clusters": "leiden"}, "Unknown column 'leiden'"),
        (
            X,
            {"clusters": "column_1", "columns": "column_1,column_2"},
            "both a feature and the given clusters",
        ),
        (np.column_stack([X, Y]), {"clusters": "column_3", "n_branches": 2}, "cannot be combined"),
        (X, {"sheet": "a"}, "only to a file"),
    ],
)
def test_invalid_input_raises_with_cause(values, options, message):
    with pytest.raises(bl.InputError, match=message):
        bl.analyze(values, **options)


def test_analyze_and_finder_accept_float32_alpha():
    alpha = np.float32(0.25)
    assert bl.analyze(X, alpha=alpha, scaling="raw").finder.alpha == 0.25
    assert len(bl.BranchFinder(alpha=alpha, n_resamples=0).fit(X).branches_) == 3


def test_column_names_may_be_an_index_or_integers():
    frame = pd.DataFrame(np.column_stack([Y, X]))
    roles = bl.analyze(frame, columns=frame.columns[1:], labels=0).columns
    assert (roles.features, roles.labels) == (["1", "2"], "0")


def test_options_accept_the_metrics_of_the_finder():
    assert analysis_options.METRICS == estimator.METRICS


@pytest.mark.integration
@pytest.mark.parametrize("options", [{}, {"scaling": "raw"}, {"metric": "cosine"}])
def test_wide_table_gets_the_labels_of_the_estimator(options):
    rng = np.random.default_rng(0)
    axes = np.linalg.qr(rng.normal(size=(384, 3)))[0].T
    values = np.column_stack([X, np.full(len(X), 60)]) @ axes + rng.normal(0, 0.5, (len(X), 384))
    metric = options.get("metric", "euclidean")
    if metric == "cosine":
        values *= rng.lognormal(size=(len(X), 1))
    result = bl.analyze(values, **options)
    if options:
        assert (list(result.branch_counts), result.finder.alpha) == (["raw"], 0.05)
        np.testing.assert_array_equal(result.scaled.points, values)
    expected = bl.BranchFinder(alpha=result.finder.alpha, metric=metric).fit(result.scaled.points)
    assert result.labels["label"].tolist() == expected.labels_.tolist()
    assert adjusted_rand_score(Y, expected.labels_) > 0.8
    explored = Report(result).create_explorer().X
    np.testing.assert_allclose(explored, expected.embed_rows(result.scaled.points))
    assert result.comparison.methods["stability"][0] > 0.8


def test_given_clusters_are_copied_sorted_and_never_a_feature(tmp_path):
    codes = np.array([10, 9, 2])[Y]
    frame = pd.DataFrame({"x": X[:, 0], "y": X[:, 1], "zone": codes.astype(object)})
    frame.loc[:2, "zone"], frame.loc[3, "x"] = [-1, "NA", None], np.nan
    frame.to_csv(tmp_path / "zones.csv", index=False)
    result = bl.analyze(tmp_path / "zones.csv", clusters="zone")
    assert result.columns.features == ["x", "y"]
    assert result.finder.clusters_["name"].tolist() == [2, 9, 10]
    assert result.labels["zone"][4:].astype(int).tolist() == codes[4:].tolist()
    assert result.labels["cluster"].tolist() == [-1, -1, -1, pd.NA, *(2 - Y[4:])]


def test_testing_two_scalings_doubles_p_values_of_links():
    values = np.random.default_rng(0).normal(size=(400, 2)) + np.repeat([[0, 0], [6, 0]], 200, axis=0)
    frame = pd.DataFrame(values * [1, 100]).assign(side=np.repeat(["left", "right"], 200))
    result = bl.analyze(frame, clusters="side")
    assert (len(result.branch_counts), len(result.links)) == (2, 1)
    assert result.links["p_value"][0] == 2 * result.finder.links_["p_value"][0]
    assert "1 of 1 split between adjacent clusters is significant (p at most 0.01)." in result.answer


def test_comparisons_select_their_settings_from_the_data():
    rng, classes = np.random.default_rng(0), np.repeat(np.arange(4), 300)
    values = rng.normal(size=(1200, 2)) + 12 * np.column_stack([classes % 2, classes // 2])
    with config_context(transform_output="pandas"):
        result = bl.analyze(pd.DataFrame(values).assign(kind=classes), labels="kind")
        methods = result.comparison.methods.set_index("method")
    assert methods.loc[["FLASC", "HDBSCAN*"], "n_groups"].tolist() == [4, 4]
    assert methods.loc[["FLASC", "HDBSCAN*"], "ari"].min() > 0.95


def test_labels_do_not_depend_on_the_comparisons(table, analysis, monkeypatch):
    monkeypatch.setattr("branchlab.analysis.result.compare_methods", lambda *_, **__: 1 / 0)
    result = bl.analyze(table, labels="arm")
    with pytest.raises(ZeroDivisionError):
        _ = result.comparison
    pd.testing.assert_frame_equal(result.labels, analysis.labels)
    assert result.answer == analysis.answer


def test_unknown_option_gets_suggestion():
    with pytest.raises(bl.errors.ParameterError, match="Did you mean 'scaling'"):
        bl.analyze(X, scalling="raw")
