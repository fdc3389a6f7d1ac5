"""Branches of one cluster on background and in diffusion components, their invariances, and their support."""

import numpy as np
import pytest
from scipy.sparse.linalg import eigsh
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import kneighbors_graph

from branchlab import BranchFinder, make_branches, make_star, make_tree
from branchlab.finder.skeleton.branching import BranchSearch

DIRECTIONS = np.array([[1, 0], [-0.5, 0.75**0.5], [-0.5, -(0.75**0.5)]])


def search_points(X, seed=0):
    points = X.astype(np.float32)
    return BranchSearch(points, points[:0], -np.log(0.05), 0, None, np.random.default_rng(seed))


def label_points(X):
    return search_points(X).branching.locate_points(X)[0].argmin(axis=0)


@pytest.mark.parametrize(("column_count", "background_count"), [(2, 100), (2, 300), (2, 500), (3, 300)])
def test_uniform_background_around_star_is_noise(rng, column_count, background_count):
    y, distances = np.repeat(np.arange(3), 200), rng.uniform(0, 20, 600)
    star = rng.normal(np.pad(distances[:, None] * DIRECTIONS[y], [(0, 0), (0, column_count - 2)]))
    background = rng.uniform(-25, 25, (background_count, column_count))
    finder = BranchFinder(n_resamples=0).fit(np.vstack([star, background]))
    assert finder.clusters_.n_branches.tolist() == [3]
    assert adjusted_rand_score(y[distances > 4], finder.labels_[:600][distances > 4]) > 0.97
    is_distant = np.linalg.norm(background[:, None] - star, axis=2).min(axis=1) > 6
    assert np.mean(finder.labels_[600:][is_distant] == -1) > 0.9


@pytest.mark.parametrize("seed", range(4))
def test_star_in_15_diffusion_components_has_three_branches(seed):
    X, y = make_branches(18, 0.15, n_arms=3, points_per_arm=250, n_features=10, random_state=seed)
    graph = kneighbors_graph(X, 15)
    graph = graph.maximum(graph.T)
    scales = np.asarray(graph.sum(axis=1)) ** -0.5
    components = eigsh(graph.multiply(scales).multiply(scales.T), 16, which="LA", v0=np.ones(len(X)))[1]
    components = (scales * components)[:, -2::-1]
    labels = label_points(components)
    assert labels.max() == 2
    assert adjusted_rand_score(y, labels) > 0.8


def test_evidence_is_invariant_to_column_order(rng):
    X = make_tree(18, 0.3, n_forks=2, n_features=6, random_state=rng)[0]
    expected, actual = (search_points(table).branching.evidence for table in (X, X[:, ::-1]))
    assert len(expected) == 5
    assert actual == pytest.approx(expected, rel=0.01)


def test_labels_are_invariant_to_rotation(rng):
    X = make_tree(18, 0.2, n_forks=2, n_features=6, random_state=rng)[0]
    rotation = np.linalg.qr(rng.normal(size=(6, 6))).Q
    assert adjusted_rand_score(label_points(X), label_points(X @ rotation)) > 0.99


def test_support_estimates_recovery_rate_in_independent_searches_of_subsamples(rng):
    """The reference repeats the whole search, with no shared graph, subspace or null sample."""
    X = make_star(18, 0.8, random_state=rng)[0]
    search, resample_count = search_points(X), 30
    rate = np.mean(
        [len(search_points(rng.permutation(X)[:240]).branching.lines) == 3 for _ in range(resample_count)]
    )
    if search.branching.lines:
        skeletons = [search.search_resample(rng) for _ in range(resample_count)]
        assert search.add_support(skeletons).support == pytest.approx([rate] * 3, abs=0.3)
    else:
        assert rate < 0.5
