"""BranchFinder's accuracy, attributes, invariances and input validation."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.spatial import KDTree
from sklearn.datasets import load_iris
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from branchlab import (
    BranchFinder,
    InputError,
    make_branches,
    make_clusters,
    make_star,
    make_tree,
    make_unbranched,
)
from branchlab.datasets.unbranched import SHAPES
from branchlab.plots.skeleton import plot_skeleton


def fit_finder(X, **options):
    return BranchFinder(**{"n_resamples": 0} | options).fit(X)


@pytest.fixture(scope="module")
def mixed_fit():
    X, y = make_clusters(n_branched=1, n_unbranched=2, n_features=3, random_state=0)
    X = np.vstack([X, [900, 900, 900]])
    return X, y, BranchFinder(n_resamples=5).fit(X)


@parametrize_with_checks([BranchFinder(n_resamples=2)])
def test_estimator_passes_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (make_branches, {"n_arms": 7}),
        (make_branches, {"curvature": 1, "inequality": 0.5}),
        (make_branches, {"n_arms": 5, "n_features": 80}),
        (make_tree, {"n_forks": 4, "n_features": 10}),
        (make_clusters, {}),
    ],
)
@pytest.mark.integration
def test_ari_is_close_to_nearest_true_arm_baseline(make, options):
    ari_deficits = []
    for seed in range(4):
        X, y = make(18, 0.2, random_state=seed, **options)
        noiseless, arms = make(18, 0, random_state=seed, points_per_arm=300, **options)
        labels = fit_finder(X).labels_
        assert labels.max() == y.max()
        ari_deficits.append(
            adjusted_rand_score(y, arms[KDTree(noiseless).query(X)[1]]) - adjusted_rand_score(y, labels)
        )
    assert np.mean(ari_deficits) < 0.04


@pytest.mark.integration
def test_unbranched_shapes_are_not_split():
    draws = [make_unbranched(shape=shape, random_state=seed)[0] for shape in SHAPES for seed in range(15)]
    assert np.mean([fit_finder(X).labels_.max() > 0 for X in draws]) <= 0.02


@pytest.mark.integration
def test_pooled_test_detects_noisy_stars():
    found = [len(fit_finder(make_star(18, 0.7, random_state=seed)[0]).branches_) == 3 for seed in range(20)]
    assert np.mean(found) >= 0.8


def test_p_value_decreases_with_noise_and_small_alpha_reports_candidate():
    fits = [fit_finder(make_star(18, noise, random_state=1)[0]) for noise in (0.55, 0.3, 0.1)]
    p_values = [finder.branches_.p_value.max() for finder in fits]
    assert 0.05 >= p_values[0] > p_values[1] > p_values[2] > 0
    strict = fit_finder(make_star(18, 0.55, random_state=1)[0], alpha=1e-30)
    assert strict.branches_.empty
    assert list(strict.branches_) == list(fits[0].branches_)
    assert 1e-30 < strict.candidates_.p_value[0] < 0.05
    assert len(strict.candidate_lines_) == len(strict.candidates_)


@pytest.mark.parametrize("n_branches", [2, 3, 5])
def test_forced_branches_are_reported_with_large_p_values(n_branches):
    finder = fit_finder(make_unbranched(random_state=0)[0], n_branches=n_branches)
    assert len(finder.branches_) == n_branches == finder.labels_.max() + 1
    assert (finder.branches_.p_value > 0.05).all()


def test_meets_column_matches_true_arm_adjacency():
    X, y = make_tree(18, 0.05, n_forks=3, random_state=0)
    finder = fit_finder(X)
    arms = pd.crosstab(finder.labels_, y).idxmax(axis=1)
    touching = {(y[a], y[b]) for a, b in KDTree(X).query_pairs(2) if y[a] != y[b]}
    meeting = {(arms[row.label], arms[other]) for row in finder.branches_.itertuples() for other in row.meets}
    assert meeting == touching | {pair[::-1] for pair in touching}


def test_positions_and_skeleton_are_oriented_from_fork_to_tip():
    X, _ = make_star(100, 0, random_state=0)
    finder = fit_finder(X + 50)
    assert finder.positions_ == pytest.approx(np.linalg.norm(X, axis=1) / 99, abs=0.03)
    for line in finder.skeleton_.values():
        assert np.linalg.norm(line[[0, -1]] - 50, axis=1) == pytest.approx([0, 99], abs=2)


def test_fitted_attributes_are_consistent(mixed_fit):
    X, y, finder = mixed_fit
    labels, table = finder.labels_, finder.branches_
    assert adjusted_rand_score(y, labels[:-1]) > 0.9
    assert (labels[-1], finder.cluster_labels_[-1], finder.probabilities_[-1]) == (-1, -1, 0)
    assert np.array_equal(finder.predict(X), labels)
    assert finder.memberships_.sum(axis=1) == pytest.approx((labels >= 0) * 1.0, abs=1e-6)
    assert np.array_equal(finder.memberships_.argmax(axis=1)[labels >= 0], labels[labels >= 0])
    assert np.array_equal(np.isnan(finder.positions_), finder.branch_labels_ < 0)
    assert table.support.tolist() == [1, 1, 1]
    for row in table.to_dict("records"):
        members = (finder.cluster_labels_ == row["cluster"]) & (finder.branch_labels_ == row["branch"])
        assert np.array_equal(members, labels == row["label"])
        assert members.sum() == row["size"]
    assert np.array_equal(fit_finder(X).labels_, labels)


def test_probabilities_are_low_for_misclassified_rows():
    X, y = make_branches(noise_ratio=0.3, points_per_arm=300, random_state=0)
    finder = fit_finder(X)
    is_correct = pd.crosstab(finder.labels_, y).idxmax(axis=1)[finder.labels_].to_numpy() == y
    assert finder.probabilities_[~is_correct].mean() < 0.7 < 0.9 < finder.probabilities_[is_correct].mean()


def test_support_is_low_for_forced_branches_on_disc():
    X, _ = make_unbranched(shape="disc", random_state=0)
    assert BranchFinder(n_branches=5, n_resamples=10).fit(X).branches_.support.min() < 0.9


@pytest.mark.parametrize("points_per_arm", [100, 600])
@pytest.mark.integration
def test_labels_are_invariant_to_row_order_scale_and_duplicates(points_per_arm):
    X, _ = make_tree(n_forks=2, points_per_arm=points_per_arm, random_state=0)
    labels, order = fit_finder(X).labels_, np.random.default_rng(0).permutation(len(X))
    assert np.array_equal(fit_finder(X[order]).labels_, labels[order])
    assert np.array_equal(fit_finder(X * 1e-200).labels_, labels)
    assert np.array_equal(fit_finder(X * 3e200).labels_, labels)
    assert np.array_equal(fit_finder(np.vstack([X, X[:70], X])).labels_[: len(X)], labels)


@pytest.mark.parametrize(
    ("perturb", "min_ari"),
    [
        (lambda X, rng: np.vstack([X, [1e300, -1e300]]), 0.99),
        (lambda X, rng: np.column_stack([X, np.ones(len(X))]), 0.99),
        (lambda X, rng: rng.normal(np.tile(X, (6, 1)), 1e-3), 0.9),
        (lambda X, rng: np.vstack([X, rng.uniform(-25, 25, (20, 2))]), 0.9),
        (lambda X, rng: np.round(X / 2), 0.8),
    ],
)
@pytest.mark.integration
def test_labels_are_robust_to_perturbations(perturb, min_ari):
    rng, draws = np.random.default_rng(0), [make_branches(random_state=seed)[0] for seed in range(4)]
    assert (
        np.mean(
            [
                adjusted_rand_score(fit_finder(X).labels_, fit_finder(perturb(X, rng)).labels_[: len(X)])
                for X in draws
            ]
        )
        >= min_ari
    )


@pytest.mark.integration
@pytest.mark.parametrize("points_per_arm", [100, 500])
def test_labels_are_invariant_to_column_order_rotation_and_translation(points_per_arm):
    X, _ = make_clusters(18, 0.4, points_per_arm=points_per_arm, n_features=8, random_state=0)
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(8, 8)))[0]
    expected = fit_finder(X)
    np.testing.assert_array_equal(fit_finder(X[:, ::-1]).labels_, expected.labels_)
    np.testing.assert_array_equal(fit_finder(X @ rotation + 7).cluster_labels_, expected.cluster_labels_)


def test_dithered_labels_are_invariant_to_column_order():
    X = make_clusters(18, 0.3, n_features=3, random_state=0)[0].round()
    np.testing.assert_array_equal(fit_finder(X[:, ::-1]).labels_, fit_finder(X).labels_)


@pytest.mark.integration
def test_results_do_not_depend_on_n_jobs():
    X, _ = make_tree(n_forks=2, points_per_arm=500, n_features=10, random_state=0)
    serial, parallel = (fit_finder(X, n_resamples=4, n_jobs=n_jobs) for n_jobs in (1, 3))
    np.testing.assert_array_equal(serial.labels_, parallel.labels_)
    pd.testing.assert_frame_equal(serial.branches_, parallel.branches_)


@pytest.mark.integration
def test_rare_cluster_in_large_table_is_detected():
    X, _ = make_branches(n_arms=3, points_per_arm=33_000, n_features=4, random_state=0)
    small = np.random.default_rng(0).normal(20, 1, (200, 4))
    finder = fit_finder(np.vstack([X, small]))
    assert finder.labels_.max() == 3
    assert np.array_equal(np.flatnonzero(finder.labels_ == 3), len(X) + np.arange(200))


def test_pipeline_on_dataframe_separates_setosa():
    X, y = load_iris(return_X_y=True, as_frame=True)
    pipeline = make_pipeline(StandardScaler(), BranchFinder()).set_output(transform="pandas")
    assert adjusted_rand_score(y == 0, pipeline.fit_predict(X)) > 0.95
    assert pipeline[-1].feature_names_in_.tolist() == list(X)


@pytest.mark.parametrize("n_branches", [None, 1, 3])
@pytest.mark.parametrize("X", [[[1, 2]], [[0, 0], [1, 1]], np.ones((50, 3)), np.eye(5)])
def test_degenerate_input_is_one_group(X, n_branches):
    finder = BranchFinder(n_branches=n_branches).fit(X)
    assert not finder.labels_.any()
    assert finder.branches_.empty
    plot_skeleton(finder, X, Figure().add_subplot())


def make_irregular_table(seed):
    """Return sparse Cauchy columns of very different scales, rounded to five levels if ``seed`` is odd."""
    rng = np.random.default_rng(seed)
    shape = rng.choice([7, 21, 60, 200]), rng.choice([2, 3, 12, 70])
    X = (
        rng.standard_cauchy(shape)
        * 10.0 ** rng.integers(-6, 6, shape[1])
        * (rng.random(shape) < rng.random())
    )
    return np.clip(X.round(), -2, 2) if seed % 2 else X


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.integration
def test_irregular_table_has_consistent_attributes(seed):
    X = make_irregular_table(seed)
    finder = BranchFinder(n_branches=[None, None, 4][seed % 3], n_resamples=1).fit(X)
    assert np.array_equal(finder.predict(X), finder.labels_)
    assert finder.memberships_.sum(axis=1) == pytest.approx((finder.labels_ >= 0) * 1.0, abs=1e-6)
    assert finder.branches_.p_value.between(0, 1).all()


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.integration
def test_distant_blob_beside_irregular_table_is_separate_cluster(seed):
    X = make_irregular_table(seed)
    blob = (np.abs(X).max() or 1) * np.random.default_rng(seed).normal(20, 0.2, (60, X.shape[1]))
    table_labels, blob_labels = np.split(fit_finder(np.vstack([X, blob])).cluster_labels_, [len(X)])
    label = np.median(blob_labels)
    assert label >= 0
    assert set(blob_labels) <= {label, -1}
    assert np.mean(blob_labels == label) >= 0.95
    assert label not in table_labels


@pytest.mark.parametrize(
    ("X", "cause"), [([[0, np.nan]], "NaN"), ([[0, np.inf]], "infinity"), ([[1], [2]], "1 feature")]
)
def test_invalid_data_error_names_cause(X, cause):
    with pytest.raises(ValueError, match=cause):
        fit_finder(X)


@pytest.mark.parametrize(
    ("name", "value"),
    [("alpha", 0), ("alpha", "0.1"), ("n_branches", 0), ("n_resamples", -1), ("metric", "l1"), ("n_jobs", 0)],
)
def test_invalid_parameter_error_names_parameter(name, value):
    with pytest.raises(InputError, match=name):
        fit_finder(np.eye(3), **{name: value})


def test_plot_shows_every_point_branch_and_label(mixed_fit):
    X, _, finder = mixed_fit
    ax = plot_skeleton(finder, X, Figure().add_subplot())
    assert len(ax.collections[0].get_offsets()) == len(X)
    assert len(ax.lines) == 3
    assert [text.get_text() for text in ax.texts] == list("01234")
    with pytest.raises(InputError, match="that was fitted"):
        plot_skeleton(finder, X[:10])


def test_plot_labels_do_not_overlap_when_branches_do():
    X = make_star(18, 0.1, random_state=0)[0]
    finder = fit_finder(X)
    finder.skeleton_[1] = finder.skeleton_[0]
    text_positions = [text.get_position() for text in plot_skeleton(finder, X, Figure().add_subplot()).texts]
    assert np.linalg.norm(np.subtract(text_positions[0], text_positions[1])) > np.ptp(X, axis=0).max() / 20
