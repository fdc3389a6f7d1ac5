import numpy as np
import pandas as pd
import pytest
from sample_trajectories import Y_SEGMENTS, sample_segments
from scipy.sparse import csr_array
from scipy.stats import spearmanr
from sklearn.cluster import KMeans
from sklearn.exceptions import NotFittedError

from branchlab import BranchFinder
from branchlab.errors import InputError, ParameterError
from branchlab.trajectory.inference import infer_trajectory


def infer_from_point(X, point, n_resamples=0, **fit_options):
    root = int(np.square(X[:, :2] - point).sum(axis=1).argmin())
    return BranchFinder(n_resamples=n_resamples).fit(X, **fit_options).infer_trajectory(root)


@pytest.fixture(scope="module")
def fork():
    X, y, distances = sample_segments(Y_SEGMENTS, column_count=5)
    times = distances + 30 * (y > 0)
    finder = BranchFinder().fit(X)
    return X, y, times, finder, finder.infer_trajectory(int(times.argmin()))


def test_pseudotime_is_the_distance_along_the_tree(fork):
    _, _, times, _, trajectory = fork
    assert trajectory.pseudotime[trajectory.root] == 0
    assert np.std(trajectory.pseudotime - times) < 1.2
    assert abs(np.mean(trajectory.pseudotime - times)) < 2.5


def test_intervals_cover_the_true_times_and_are_narrow(fork):
    _, _, times, _, trajectory = fork
    low, high = trajectory.pseudotime_interval.T
    assert np.mean((low <= times - times.min()) & (times - times.min() <= high)) >= 0.93
    assert np.median(high - low) < 9


def test_fates_are_shared_before_the_fork_and_single_after_it(fork):
    _, y, times, _, trajectory = fork
    fates = trajectory.fate_probabilities.to_numpy()
    np.testing.assert_allclose(fates.sum(axis=1), 1)
    np.testing.assert_allclose(fates[times < 22], 0.5, atol=0.01)
    assert fates[times > 38].max(axis=1).min() > 0.99
    assert (pd.crosstab(y[times > 38], fates[times > 38].argmax(axis=1)) > 0).sum().tolist() == [1, 1]


def test_lineages_list_their_labels_and_evidence(fork):
    _, y, _, finder, trajectory = fork
    stem, *arms = (np.bincount(finder.labels_[y == segment]).argmax() for segment in range(3))
    assert trajectory.n_tips == 3
    assert sorted(trajectory.lineages.labels) == sorted((stem, arm) for arm in arms)
    np.testing.assert_allclose(trajectory.lineages.length, 60, rtol=0.1)
    np.testing.assert_allclose(trajectory.lineages.p_value, finder.branches_.p_value.max())
    assert trajectory.lineages.support.tolist() == [1, 1]
    assert trajectory.segments["size"].sum() == len(y)


def test_new_rows_are_located_like_the_fitted_ones(fork):
    X, _, _, _, trajectory = fork
    locations = trajectory.locate_rows(np.vstack([X, np.full(5, 500)]))
    np.testing.assert_allclose(locations.pseudotime[:-1], trajectory.pseudotime, atol=1e-4)
    np.testing.assert_allclose(locations.pseudotime_interval[:-1], trajectory.pseudotime_interval, atol=1e-4)
    np.testing.assert_allclose(locations.fate_probabilities[:-1], trajectory.fate_probabilities, atol=1e-6)
    assert np.isnan(locations.pseudotime[-1])


def test_mask_over_the_stem_roots_the_tree_at_its_tip(fork):
    _, y, times, finder, _ = fork
    trajectory = finder.infer_trajectory(pd.Series(y == 0))
    assert times[trajectory.root] < 2
    assert len(trajectory.lineages) == 2


def test_root_at_the_fork_gives_three_lineages(fork):
    _, _, times, finder, _ = fork
    assert len(finder.infer_trajectory(int(np.abs(times - 29).argmin())).lineages) == 3


def test_result_does_not_depend_on_row_order_or_units(fork):
    X, _, _, _, trajectory = fork
    order = np.random.default_rng(0).permutation(len(X))
    other = (
        BranchFinder(n_resamples=0)
        .fit(1000 * X[order])
        .infer_trajectory(int(np.argsort(order)[trajectory.root]))
    )
    np.testing.assert_allclose(other.pseudotime / 1000, trajectory.pseudotime[order], atol=0.01)
    assert np.isnan(other.pseudotime_interval).all()
    assert other.lineages.support.isna().all()


@pytest.mark.parametrize(("root_angle", "lineage_count"), [(0, 1), (0.3, 1), (2, 2)])
def test_unbranched_arc_is_ordered_from_the_root(root_angle, lineage_count):
    rng = np.random.default_rng(0)
    angles = rng.uniform(0, 4.5, 500)
    X = rng.normal(20 * np.column_stack([np.cos(angles), np.sin(angles)]))
    trajectory = infer_from_point(X, 20 * np.array([np.cos(root_angle), np.sin(root_angle)]))
    assert (trajectory.n_tips, len(trajectory.lineages)) == (2, lineage_count)
    assert spearmanr(trajectory.pseudotime, np.abs(angles - root_angle))[0] > 0.98
    assert trajectory.lineages.p_value.isna().all()
    assert np.unique(trajectory.pseudotime, return_counts=True)[1].max() <= 2  # No rows pile up at the ends.


def test_sparse_stretch_is_bridged_and_distant_cluster_is_not():
    rng = np.random.default_rng(0)
    centers = np.repeat([[0, 0], [30, 0], [0, 60]], 200, axis=0)
    X = rng.normal(np.vstack([centers, np.outer(np.linspace(4, 26, 8), [1, 0])]))
    trajectory = infer_from_point(X, [-2, 0], n_resamples=3)
    assert np.isnan(trajectory.pseudotime[400:600]).all()
    assert trajectory.fate_probabilities[400:600].isna().all(axis=None)
    assert np.median(trajectory.pseudotime[200:400]) == pytest.approx(32, abs=2)
    (lineage,) = trajectory.lineages.itertuples()
    assert len(lineage.bridges) == len(trajectory.links) == 1
    assert lineage.bridge_p_value == trajectory.links.p_value[0] < 0.01


@pytest.mark.parametrize(("segments", "tip_count"), [(Y_SEGMENTS, 3), (Y_SEGMENTS[:2], 2)])
def test_given_clusters_that_cut_a_continuum_add_no_tips(segments, tip_count):
    X, y, distances = sample_segments(segments)
    trajectory = infer_from_point(X, [-30, 0], clusters=KMeans(9, random_state=0).fit_predict(X))
    assert trajectory.n_tips == tip_count
    assert spearmanr(trajectory.pseudotime, distances + 30 * (y > 0))[0] > 0.98


@pytest.mark.parametrize("seed", range(30))
def test_any_table_and_root_give_consistent_results(seed):
    rng = np.random.default_rng(seed)
    size, column_count = rng.choice([1, 2, 3, 8, 30, 120]), rng.integers(2, 6)
    X = rng.normal(size=(size, column_count)) + rng.choice([0, 5, 40]) * rng.integers(3, size=(size, 1))
    X = np.round(X) if seed % 3 == 0 else X
    clusters = rng.integers(3, size=size) if seed % 4 == 0 else None
    root = rng.integers(size) if seed % 2 else np.arange(size) <= rng.integers(size)
    trajectory = BranchFinder(n_resamples=2).fit(X, clusters=clusters).infer_trajectory(root)
    is_connected = np.isfinite(trajectory.pseudotime)
    low, high = trajectory.pseudotime_interval[is_connected].T
    assert trajectory.pseudotime[trajectory.root] == 0
    assert (
        (low <= trajectory.pseudotime[is_connected]) & (trajectory.pseudotime[is_connected] <= high)
    ).all()
    np.testing.assert_allclose(trajectory.fate_probabilities.sum(axis=1), is_connected)
    assert trajectory.n_tips - len(trajectory.lineages) in (0, 1)


@pytest.mark.parametrize("root", [600, 1.5, "a", True, None, [1, 2], np.zeros(600, bool), np.ones(600, int)])
def test_invalid_root_is_refused(fork, root):
    with pytest.raises(ParameterError, match="root must"):
        fork[3].infer_trajectory(root)


def test_unfitted_finder_and_sparse_matrix_are_refused():
    with pytest.raises(NotFittedError):
        BranchFinder().infer_trajectory(0)
    with pytest.raises(InputError, match="sparse"):
        BranchFinder().fit(csr_array(np.eye(3)))


def test_result_does_not_depend_on_a_rotation_or_on_the_finder(fork):
    X, _, _, _, trajectory = fork
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(5, 5)))[0]
    other = infer_trajectory(X @ rotation, trajectory.root)
    np.testing.assert_allclose(other.pseudotime_interval, trajectory.pseudotime_interval, atol=0.2)
    assert other.lineages["tip"].tolist() == trajectory.lineages["tip"].tolist()
    assert other.lineages["p_value"].isna().all()


def test_intervals_from_a_root_mask_cover_93_to_98_percent():
    segments = [
        ([0, 0], [18, 0]),
        ([18, 0], [30, 12]),
        ([18, 0], [32, -9]),
        ([32, -9], [48, -5]),
        ([32, -9], [38, -24]),
    ]
    start_times, coverages = np.array([0, 18, 18, 18 + np.hypot(14, 9), 18 + np.hypot(14, 9)]), []
    for seed, column_count in enumerate([2, 5, 10, 20] * 2):
        X, y, distances = sample_segments(segments, 120, column_count, seed)
        times = start_times[y] + distances
        low, high = infer_trajectory(X, times < 3).pseudotime_interval.T
        coverages.append(np.mean((low <= times) & (times <= high)))
    assert 0.93 <= np.mean(coverages) <= 0.98


def test_row_of_zeros_is_refused_under_the_cosine_metric():
    with pytest.raises(InputError, match="first is at index 3"):
        infer_trajectory(np.vstack([np.eye(3), np.zeros(3)]), 0, metric="cosine")
