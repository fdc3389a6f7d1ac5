"""Expected clusters and branches on many blobs, skewed or discrete columns, rare arms and loops."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from sklearn.metrics import adjusted_rand_score

from branchlab import BranchFinder, make_cells, make_clusters, make_unbranched, tl

pytestmark = pytest.mark.integration

SKEWED_SAMPLERS = {
    "log-normal 1": lambda rng, shape: rng.lognormal(0, 1, shape),
    "log-normal 1.5": lambda rng, shape: rng.lognormal(0, 1.5, shape),
    "gamma 0.5": lambda rng, shape: rng.gamma(0.5, size=shape),
    "zero-inflated log-normal": lambda rng, shape: rng.lognormal(0, 1, shape) * (rng.random(shape) < 0.5),
    "zero-inflated Poisson": lambda rng, shape: rng.poisson(5, shape) * (rng.random(shape) < 0.5),
    "Poisson": lambda rng, shape: rng.poisson(1, shape),
}
STAR_DIRECTIONS = np.array([[1, 0], [-0.5, 0.75**0.5], [-0.5, -(0.75**0.5)]])


def fit_finder(X, **options):
    return BranchFinder(n_resamples=0, **options).fit(X)


def sample_segments(rng, segments):
    """Sample each ``(start, end, row_count, noise_std)``. Return the rows, their segments and positions."""
    starts, ends, row_counts, noise_stds = map(np.array, zip(*segments, strict=True))
    y = np.repeat(np.arange(len(segments)), row_counts)
    positions = rng.random(len(y))
    return rng.normal(starts[y] + positions[:, None] * (ends - starts)[y], noise_stds[y, None]), y, positions


def assert_arms_are_branches(finder, y, is_scored):
    """Assert one cluster with a branch per arm, which holds 90% of the arm's rows in ``is_scored``."""
    assert finder.clusters_.n_branches.tolist() == [y.max() + 1]
    fractions = pd.crosstab(y[is_scored], finder.labels_[is_scored], normalize="index")
    assert sorted(fractions.idxmax(axis=1)) == list(range(y.max() + 1))
    assert fractions.max(axis=1).min() >= 0.9


@pytest.mark.parametrize(
    ("blob_count", "blob_size", "column_count"),
    [
        (21, 20, 2),
        (21, 20, 10),
        (30, 20, 2),
        (30, 20, 10),
        (100, 100, 2),
        (100, 100, 10),
        (200, 100, 10),
    ],
)
def test_each_separated_blob_is_one_cluster(blob_count, blob_size, column_count):
    y = np.repeat(np.arange(blob_count), blob_size)
    X = np.random.default_rng(0).normal(size=(len(y), column_count))
    X[:, :2] += 20 * np.column_stack(np.divmod(y, int(blob_count**0.5)))
    finder = fit_finder(X)
    assert len(finder.clusters_) == blob_count
    assert adjusted_rand_score(y, finder.labels_) > 0.98
    assert finder.branches_.empty


@pytest.mark.parametrize(
    "centers",
    [
        4 / 3**0.5 * STAR_DIRECTIONS,
        [[0, 0], [0, 4], [4, 0], [4, 4]],
        [[0, 0], *4 * STAR_DIRECTIONS],
    ],
    ids=["triangle", "square", "star"],
)
def test_overlapping_gaussians_are_clusters_without_branches(centers):
    y = np.repeat(np.arange(len(centers)), 300)
    finders = [fit_finder(np.random.default_rng(seed).normal(np.array(centers)[y])) for seed in range(10)]
    assert [len(finder.branches_) for finder in finders] == [0] * 10
    assert [len(finder.clusters_) for finder in finders] == [len(centers)] * 10
    assert np.mean([adjusted_rand_score(y, finder.labels_) for finder in finders]) > 0.8


@pytest.mark.parametrize("distribution", SKEWED_SAMPLERS)
def test_independent_skewed_columns_have_at_most_5_percent_false_branches(distribution):
    tables = [
        SKEWED_SAMPLERS[distribution](np.random.default_rng(seed), (2000, (3, 5)[seed % 2]))
        for seed in range(20)
    ]
    assert np.mean([not fit_finder(X).branches_.empty for X in tables]) <= 0.05


@pytest.mark.parametrize("gaussian_count", [1, 2, 4])
@pytest.mark.parametrize("kind", ["count", "five levels"])
def test_discrete_column_beside_gaussian_columns_is_one_cluster(kind, gaussian_count):
    rng = np.random.default_rng(0)
    column = rng.poisson(2, 1000) if kind == "count" else rng.integers(1, 6, 1000)
    finder = fit_finder(np.column_stack([column / column.std(), rng.normal(size=(1000, gaussian_count))]))
    assert finder.clusters_.n_branches.tolist() == [0]
    assert np.mean(finder.labels_ == 0) > 0.99


def test_arm_of_300_rows_on_line_of_100000_gives_three_branches():
    segments = [([0, 0], [50, 0], 50_000, 1), ([0, 0], [-50, 0], 50_000, 1), ([0, 0], [0, 30], 300, 1)]
    X, y, positions = sample_segments(np.random.default_rng(0), segments)
    assert_arms_are_branches(fit_finder(X), y, positions > 0.25)


@pytest.mark.parametrize("seed", range(5))
def test_arms_of_2000_100_and_30_rows_give_three_branches(seed):
    segments = [
        ([0, 0], 20 * tip, count, 1) for tip, count in zip(STAR_DIRECTIONS, (2000, 100, 30), strict=True)
    ]
    X, y, positions = sample_segments(np.random.default_rng(seed), segments)
    assert_arms_are_branches(fit_finder(X), y, positions > 0.25)


@pytest.mark.parametrize("seed", range(3))
def test_thick_arm_on_thin_tree_preserves_forks(seed):
    segments = [
        ([0, 0], [30, 0], 200, 0.5),
        ([0, 0], [-15, 20], 200, 0.5),
        ([0, 0], [-15, -20], 200, 0.5),
        ([30, 0], [45, -20], 200, 0.5),
        ([30, 0], [55, 30], 600, 3),
    ]
    X, y, positions = sample_segments(np.random.default_rng(seed), segments)
    assert_arms_are_branches(fit_finder(X), y, (positions > 0.3) & ((y > 0) | (positions < 0.7)))


@pytest.mark.parametrize("seed", range(3))
def test_fork_in_sparse_region_is_preserved(seed):
    """The inner half of each arm has a fifth of the density of the outer half."""
    inner = [([0, 0], 15 * direction, 60, 1) for direction in STAR_DIRECTIONS]
    outer = [(15 * direction, 30 * direction, 300, 1) for direction in STAR_DIRECTIONS]
    X, y, _ = sample_segments(np.random.default_rng(seed), inner + outer)
    assert_arms_are_branches(fit_finder(X), y % 3, np.linalg.norm(X, axis=1) > 4)


@pytest.mark.parametrize("column_count", [2, 10])
def test_identical_rows_far_from_blob_are_second_cluster(column_count):
    blob = np.random.default_rng(0).normal(size=(300, column_count))
    finder = fit_finder(np.vstack([blob, np.full_like(blob, 30)]))
    assert len(finder.clusters_) == 2
    assert set(finder.labels_[300:]) in ({0}, {1})
    assert np.mean(finder.labels_[:300] == 1 - finder.labels_[-1]) > 0.98


@pytest.mark.parametrize("background_count", [50, 200, 500])
def test_uniform_background_is_noise_or_has_low_probability(background_count):
    rng = np.random.default_rng(0)
    X = np.vstack([rng.normal(size=(1000, 2)), rng.uniform(-10, 10, (background_count, 2))])
    finder, radii = fit_finder(X), np.linalg.norm(X, axis=1)
    assert finder.probabilities_[radii > 5].max() < 0.5
    assert finder.probabilities_[radii < 2].min() > 0.9
    assert set(finder.labels_[radii < 2]) == {0}


@pytest.mark.parametrize("seed", range(5))
def test_positions_are_ordered_on_arm_that_curls_back_to_its_stem(seed):
    """The third arm runs along the x axis, then through 270 degrees of a circle, and ends 5 SDs above the axis."""
    rng = np.random.default_rng(seed)
    straight = sample_segments(rng, [([0, 0], 30 * tip, 250, 1) for tip in STAR_DIRECTIONS[1:]])[0]
    distances = rng.uniform(0, 35 + 15 * np.pi + 5, 700)
    angles = np.clip((distances - 35) / 10, 0, 1.5 * np.pi)
    x = np.minimum(distances, 35) + 10 * np.sin(angles)
    y = 10 - 10 * np.cos(angles) - np.maximum(distances - 35 - 15 * np.pi, 0)
    finder = fit_finder(np.vstack([rng.normal(np.column_stack([x, y])), straight]))
    assert finder.clusters_.n_branches.tolist() == [3]
    labels, positions = finder.labels_[:700], finder.positions_[:700]
    is_on_branch = labels == np.median(labels)
    assert is_on_branch[distances > 4].mean() > 0.95
    assert spearmanr(distances[is_on_branch], positions[is_on_branch])[0] > 0.98


@pytest.mark.parametrize("seed", range(5))
def test_paths_that_rejoin_are_cut_once_and_reported_as_loop(seed):
    """A circle of radius 15, with a straight stem on each side."""
    rng = np.random.default_rng(seed)
    angles = rng.uniform(0, 2 * np.pi, 800)
    circle = 15 * np.column_stack([np.cos(angles), np.sin(angles)])
    stems = sample_segments(rng, [([15, 0], [40, 0], 200, 0), ([-15, 0], [-40, 0], 200, 0)])[0]
    noiseless = np.vstack([circle, stems])
    finder = fit_finder(rng.normal(noiseless))
    assert len(finder.clusters_) == 1
    assert list(finder.loops_) == ["cluster", "label_a", "label_b"]
    assert finder.loops_.cluster.tolist() == [0]
    assert set(finder.loops_.iloc[0, 1:]) <= set(finder.labels_)
    assert len(finder.branches_) in (3, 5)  # A cut at a fork leaves 3 branches, and a cut elsewhere 5.
    for label in finder.branches_.label:
        rows = np.flatnonzero(finder.labels_ == label)
        ordered = noiseless[rows[np.argsort(finder.positions_[rows], stable=True)]]
        assert np.mean(np.linalg.norm(np.diff(ordered, axis=0), axis=1) < 6) > 0.98


def test_star_has_no_loop():
    X = sample_segments(np.random.default_rng(0), [([0, 0], 20 * tip, 200, 1) for tip in STAR_DIRECTIONS])[0]
    finder = fit_finder(X)
    assert len(finder.branches_) == 3
    assert finder.loops_.empty


@pytest.mark.parametrize("noise_ratio", [0, 0.1, 0.3])
def test_two_forced_branches_on_arc_are_not_significant(noise_ratio):
    finder = fit_finder(make_unbranched(18, noise_ratio, shape="arc", random_state=0)[0], n_branches=2)
    assert len(finder.branches_) == 2
    assert finder.branches_.p_value.min() > 0.05


def test_bends_of_a_thick_curve_are_valleys_in_at_most_5_percent_of_draws():
    tables = (
        make_unbranched(18, 0.6, shape="s", n_features=column_count, random_state=seed)[0]
        for column_count in (2, 5)
        for seed in range(30)
    )
    assert np.mean([len(fit_finder(X).clusters_) > 1 for X in tables]) <= 0.05


def test_arm_along_the_last_of_three_components_is_found():
    ends = [[30, 0, 0], [-30, 0, 0], [0, 15, 0], [0, 0, 15]]
    rng, y = np.random.default_rng(0), np.repeat(np.arange(4), 100)
    positions = rng.random(len(y))
    assert_arms_are_branches(
        fit_finder(rng.normal(positions[:, None] * np.array(ends)[y])), y, positions > 0.3
    )


@pytest.mark.parametrize("seed", range(4))
def test_background_does_not_join_separate_clusters(seed):
    X, _ = make_clusters(random_state=seed)
    background = np.random.default_rng(seed).uniform(X.min(axis=0), X.max(axis=0), (len(X) // 20, 2))
    finder = fit_finder(np.vstack([X, background]))
    assert len(finder.clusters_) == 4
    is_connected = np.isfinite(finder.infer_trajectory(0).pseudotime)
    assert set(finder.cluster_labels_[is_connected]) <= {finder.cluster_labels_[0], -1}


def test_corners_of_a_simplex_are_seldom_clusters():
    tables = (
        make_unbranched(18, 0, shape="simplex", n_samples=1000, n_features=5, random_state=seed)[0]
        for seed in range(20)
    )
    assert np.mean([len(fit_finder(X).clusters_) > 1 for X in tables]) <= 0.05


def test_short_random_walks_from_one_state_are_seldom_branches():
    tables = (np.random.default_rng(seed).normal(size=(15, 20, 30)).cumsum(axis=1) for seed in range(5))
    assert sum(len(fit_finder(walks.reshape(-1, 30)).branches_) > 0 for walks in tables) <= 1


@pytest.mark.parametrize("seed", range(4))
def test_narrow_neck_between_two_forks_does_not_split_a_tree(seed):
    cells = make_cells(3, random_state=seed)
    tl.find_branches(cells, n_pcs=10, n_resamples=0)
    assert (len(cells.uns["branch"]["clusters"]), len(cells.uns["branch"]["branches"])) == (1, 5)
