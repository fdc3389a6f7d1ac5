"""The power of the valley test on small tables, its false rate there, and the splits that it rejects."""

import numpy as np
import pytest
from hdbscan import HDBSCAN
from sklearn.metrics import adjusted_rand_score

from branchlab import BranchFinder, make_unbranched
from branchlab.datasets.unbranched import SHAPES

TRIANGLE = np.array([[0, 0], [1, 0], [0.5, 0.75**0.5]])


def fit_finder(X, clusters=None):
    return BranchFinder(n_resamples=0).fit(X, clusters=clusters)


def draw_l_and_blob(rng):
    """Return two bars at a right angle with a narrow gap between them, and a blob in their corner."""
    bars = rng.uniform([0, 0], [4, 1], (90, 2)), rng.uniform([0.5, 1.8], [1.3, 5.3], (45, 2))
    return np.vstack([*bars, rng.normal([3, 2.8], 0.3, (45, 2))]), np.repeat([0, 1, 2], [90, 45, 45])


def draw_blobs_in_arc(rng):
    angles = rng.uniform(-0.3, np.pi + 0.3, 60)
    arc = rng.normal(15 * np.column_stack([np.cos(angles), np.sin(angles)]), 0.4)
    y = np.repeat([0, 1, 2], 60)
    return np.vstack([rng.normal(np.array([[-5, 0], [5, 0]])[y[:120]], 1.8), arc]), y


def draw_blobs_of_unequal_density(rng):
    y = np.repeat([0, 1, 2], 40)
    return rng.normal(np.array([[0, 0], [-5, -5], [10, 10]])[y], np.array([1, 1.2, 3.5])[y, None]), y


@pytest.mark.parametrize(("distance", "blob_size"), [(6, 20), (5, 40)])
def test_small_gaussians_are_found_as_often_as_by_hdbscan(distance, blob_size):
    y = np.repeat(np.arange(3), blob_size)
    tables = [np.random.default_rng(seed).normal(distance * TRIANGLE[y]) for seed in range(20)]
    rate, peer_rate = (
        np.mean([adjusted_rand_score(y, estimator.fit_predict(X)) > 0.8 for X in tables])
        for estimator in (BranchFinder(n_resamples=0), HDBSCAN())
    )
    assert rate >= max(0.8, peer_rate - 0.05)


@pytest.mark.parametrize("draw", [draw_l_and_blob, draw_blobs_in_arc, draw_blobs_of_unequal_density])
def test_small_shapes_are_separated(draw):
    draws = [draw(np.random.default_rng(seed)) for seed in range(10)]
    assert np.mean([adjusted_rand_score(y, fit_finder(X).labels_) for X, y in draws]) > 0.7


@pytest.mark.integration
def test_small_unbranched_shapes_are_seldom_split():
    tables = (
        make_unbranched(shape=shape, n_samples=60, random_state=seed)[0]
        for shape in SHAPES
        for seed in range(12)
    )
    assert np.mean([len(fit_finder(X).clusters_) > 1 for X in tables]) <= 0.025


@pytest.mark.integration
@pytest.mark.parametrize(("row_count", "noise_std"), [(100, 0.12), (200, 0.15)])
def test_unequal_half_moons_are_two_clusters(row_count, noise_std):
    y, aris = np.repeat([0, 1], [500, row_count]), []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        arcs = np.exp(1j * rng.uniform(0, np.pi, len(y)))
        arcs = np.where(y, 1 + 0.5j - arcs, arcs)
        finder = fit_finder(
            rng.normal(np.column_stack([arcs.real, arcs.imag]), np.where(y, noise_std, 0.05)[:, None])
        )
        aris.append(adjusted_rand_score(y, finder.cluster_labels_))
    assert np.mean(aris) > 0.9


def test_gaussians_too_close_to_separate_are_a_rejected_split():
    y = np.repeat([0, 1], 40)
    finders = [fit_finder(np.random.default_rng(seed).normal(3.8 * TRIANGLE[y])) for seed in range(20)]
    tables = [finder.rejected_splits_ for finder in finders if len(finder.clusters_) == 1]
    assert {tuple(table) for table in tables} == {("cluster", "size", "density_ratio", "p_value")}
    splits = [table.iloc[0] for table in tables if len(table)]
    assert len(splits) >= max(3, len(tables) / 2)
    assert all(split.cluster == 0 and 0.01 < split.p_value < 1 for split in splits)
    assert np.median([split["size"] for split in splits]) == pytest.approx(36, abs=5)
    assert np.median([split.density_ratio for split in splits]) < 0.4  # The mixture's exact ratio is 0.33.


def test_given_clusters_have_no_rejected_splits():
    X = np.random.default_rng(0).normal(size=(100, 2))
    assert fit_finder(X, X[:, 0] > 0).rejected_splits_.empty


def test_distant_clump_of_three_rows_is_noise():
    rng = np.random.default_rng(0)
    labels = fit_finder(np.vstack([rng.normal(size=(300, 2)), rng.normal(40, 0.3, (3, 2))])).labels_
    assert labels[300:].tolist() == [-1] * 3
    assert np.mean(labels[:300] == 0) > 0.98
