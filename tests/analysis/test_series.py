"""Series are detected from the row order, and sorted tables are not."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from branchlab._utils.paths import get_resource_directory
from branchlab.analysis.series import detect_series

SEEDS = range(10)


@pytest.mark.parametrize("standardize", [False, True])
def test_simulated_time_course_is_a_series_until_shuffled(standardize):
    X = pd.read_csv(get_resource_directory() / "data" / "krumsiek11.csv").select_dtypes("number").to_numpy()
    X = X / X.std(axis=0) if standardize else X
    assert detect_series(X)
    assert not detect_series(np.random.default_rng(0).permutation(X))


@pytest.mark.parametrize("dimension", [2, 5, 50])
@pytest.mark.parametrize("row_count", [200, 1000, 10_000])
def test_random_walk_is_a_series(row_count, dimension):
    for seed in SEEDS:
        assert detect_series(np.random.default_rng(seed).normal(size=(row_count, dimension)).cumsum(axis=0))


SERIES = {
    "repeated rows": lambda steps: np.repeat(steps.cumsum(axis=0), 3, axis=0),
    "rounded": lambda steps: steps.cumsum(axis=0).round(),
    "lattice": lambda steps: np.sign(steps).cumsum(axis=0),
    "drift": lambda steps: (steps + 1).cumsum(axis=0),
    "several runs": lambda steps: steps.reshape(10, -1, 3).cumsum(axis=1).reshape(-1, 3),
    "time column": lambda steps: np.column_stack([np.arange(len(steps)), steps[:, 0].cumsum()]),
    "autoregressive": lambda steps: lfilter([1], [1, -0.95], steps, axis=0),
}


@pytest.mark.parametrize("name", SERIES)
def test_variants_of_a_walk_are_series(name):
    for seed in SEEDS:
        assert detect_series(SERIES[name](np.random.default_rng(seed).normal(size=(1000, 3))))


@pytest.mark.parametrize("dimension", [2, 3, 10])
@pytest.mark.parametrize("resolution", [1e-6, 0.01, 0.1, 0.5])
@pytest.mark.parametrize("row_count", [60, 300, 3000])
def test_table_sorted_by_columns_is_not_a_series(row_count, resolution, dimension):
    for seed in SEEDS:
        X = (np.random.default_rng(seed).normal(size=(row_count, dimension)) / resolution).round()
        assert not detect_series(X[X[:, 0].argsort()])
        assert not detect_series(X[np.lexsort(X.T)])
        assert not detect_series(X[np.lexsort([-X[:, 0], X[:, 1]])])


@pytest.mark.parametrize("dimension", [2, 5, 30])
@pytest.mark.parametrize("separation", [1, 3, 30])
@pytest.mark.parametrize("cluster_size", [4, 10, 25, 200])
def test_table_sorted_by_cluster_is_not_a_series(cluster_size, separation, dimension):
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        labels = np.arange(600) // cluster_size
        X = separation * rng.normal(size=(600, dimension))[labels] + rng.normal(size=(600, dimension))
        assert not detect_series(X)
        assert not detect_series(X[np.lexsort([X[:, 0], labels])])


@pytest.mark.parametrize("dimension", [2, 5])
@pytest.mark.parametrize("noise", [0, 1e-4, 0.003, 0.02, 0.1])
@pytest.mark.parametrize("curvature", [0, 2])
@pytest.mark.parametrize("arm_size", [30, 100, 1000])
def test_table_sorted_along_each_arm_is_not_a_series(arm_size, curvature, noise, dimension):
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        radii = np.sort(rng.random((3, arm_size))) if seed % 2 else np.linspace([0] * 3, 1, arm_size).T
        angles = 2 * np.pi / 3 * np.arange(3)[:, None] + curvature * radii
        X = rng.normal(0, noise, (radii.size, dimension))
        X[:, :2] += np.column_stack([(radii * np.cos(angles)).ravel(), (radii * np.sin(angles)).ravel()])
        assert not detect_series(X)
        assert not detect_series(np.repeat(X, rng.integers(1, 5, len(X)), axis=0))


@pytest.mark.parametrize("noise", [0, 0.001, 0.1])
@pytest.mark.parametrize("row_count", [100, 1000])
def test_curve_sorted_by_one_column_is_not_a_series(row_count, noise):
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        x = np.sort(rng.uniform(-4, 4, row_count))
        for y in (np.sin(x), x**2, np.abs(x), x * rng.choice([-1, 1], row_count)):
            assert not detect_series(np.column_stack([x, y + rng.normal(0, noise, row_count)]))


def test_degenerate_tables_are_not_series():
    assert not detect_series(np.ones((100, 2)))
    assert not detect_series(np.tile(np.eye(3), (50, 1)))
    assert not detect_series(np.indices((30, 30)).reshape(2, -1).T)
