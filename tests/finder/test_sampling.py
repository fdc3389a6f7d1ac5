"""Distinct rows, nearest neighbours, the spanning tree and the copula, against NumPy and SciPy."""

import numpy as np
import pytest
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.stats import ks_2samp, spearmanr

from branchlab._utils.sampling import find_distinct_rows
from branchlab.finder.skeleton.copula import sample_gaussian_copula
from branchlab.hierarchy.neighbors import build_reachability_tree, find_neighbors


def test_neighbors_match_kd_tree(rng):
    points, references = rng.normal(size=(2, 200, rng.integers(1, 9)))
    neighbors = find_neighbors(points, references, 6)
    expected, _ = KDTree(references).query(points, 6)
    assert neighbors.distances == pytest.approx(expected, abs=1e-5)
    distances = np.linalg.norm(points[:, None] - references[neighbors.indices], axis=2)
    assert distances == pytest.approx(expected, abs=1e-5)


def test_reachability_tree_matches_scipy(rng):
    points, core_radii = rng.normal(size=(150, 3)), rng.random(150)
    reachability = np.maximum(cdist(points, points), np.maximum.outer(core_radii, core_radii))
    edges = build_reachability_tree(points, core_radii)
    adjacency = np.zeros_like(reachability)
    adjacency[tuple(edges.T)] = 1
    assert minimum_spanning_tree(adjacency).nnz == len(edges) == len(points) - 1
    expected = np.sort(minimum_spanning_tree(reachability).data)
    assert np.sort(reachability[tuple(edges.T)]) == pytest.approx(expected, rel=1e-5)


def test_distinct_rows_match_numpy(rng):
    for X in (rng.integers(-2, 3, (100, 3)) * 1.0, rng.normal(size=(100, 3))):
        rows, inverse = find_distinct_rows(X)
        assert np.array_equal(X[rows], np.unique(X, axis=0))
        assert np.array_equal(X[rows][inverse], X)


def test_copula_preserves_marginals_and_rank_correlations(rng):
    scores = rng.multivariate_normal(np.zeros(3), [[1, 0.8, -0.4], [0.8, 1, 0], [-0.4, 0, 1]], 2000)
    points = np.column_stack([np.exp(scores[:, 0]), scores[:, 1] ** 3, scores[:, 2]])
    sample = sample_gaussian_copula(points, 20_000, rng)
    assert sample.shape == (20_000, 3)
    assert ks_2samp(points, sample, method="asymp").statistic.max() < 0.015
    assert spearmanr(sample)[0] == pytest.approx(spearmanr(points)[0], abs=0.04)


def test_copula_does_not_correlate_tied_columns(rng):
    points = rng.lognormal(size=(2000, 3)) * (rng.random((2000, 3)) < 0.3)
    sample = sample_gaussian_copula(points, 20_000, rng)
    assert np.mean(sample == 0, axis=0) == pytest.approx(np.mean(points == 0, axis=0), abs=0.015)
    assert spearmanr(sample)[0] == pytest.approx(np.eye(3), abs=0.07)
