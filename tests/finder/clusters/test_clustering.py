"""``links_``, the ``clusters`` argument of ``fit``, and the cosine metric."""

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from branchlab import BranchFinder, InputError, make_star

LINK_COLUMNS = ["cluster_a", "cluster_b", "density_ratio", "p_value", "is_touching"]


def fit_finder(X, clusters=None, **options):
    return BranchFinder(n_resamples=0, **options).fit(X, clusters=clusters)


def make_blobs(offsets, size=200, column_count=2):
    """Return unit Gaussians at ``offsets`` along the first column, and each row's blob."""
    y = np.repeat(np.arange(len(offsets)), size)
    X = np.random.default_rng(0).normal(size=(len(y), column_count))
    X[:, 0] += np.array(offsets)[y]
    return X, y


@pytest.mark.integration
def test_links_distinguish_touching_from_separated_clusters():
    X, _ = make_blobs([0, 4, 24], size=500)
    finder = fit_finder(X)
    assert list(finder.links_) == LINK_COLUMNS
    left, middle, right = finder.predict([[0, 0], [4, 0], [24, 0]])
    assert sorted([left, middle, right]) == [0, 1, 2]
    links = finder.links_.set_index(["cluster_a", "cluster_b"])
    touching, separated = links.loc[tuple(sorted([left, middle]))], links.loc[tuple(sorted([middle, right]))]
    assert touching.is_touching
    assert not separated.is_touching
    assert touching.density_ratio == pytest.approx(2 * np.exp(-2), abs=0.15)  # The mixture's exact ratio.
    assert separated.density_ratio < 0.02
    assert 0 < separated.p_value < touching.p_value <= 0.01


def test_single_cluster_has_empty_links():
    links = fit_finder(make_blobs([0])[0]).links_
    assert links.empty
    assert list(links) == LINK_COLUMNS


def test_given_clusters_are_neither_merged_nor_split():
    X, y = make_blobs([0, 20, 40])
    clusters = np.where(y > 0, 2, X[:, 1] > 0)
    finder = fit_finder(X, clusters)
    np.testing.assert_array_equal(finder.cluster_labels_, clusters)
    assert finder.clusters_["size"].tolist() == np.bincount(clusters).tolist()


def test_branches_are_detected_within_given_clusters():
    star, arms = make_star(18, 0.1, random_state=0)
    finder = fit_finder(np.vstack([make_blobs([60])[0], star]), np.repeat([3, 7], [200, len(star)]))
    assert finder.clusters_.name.tolist() == [3, 7]
    assert finder.clusters_.n_branches.tolist() == [0, 3]
    assert set(finder.labels_[:200]) == {0}
    assert adjusted_rand_score(arms, finder.labels_[200:]) == pytest.approx(
        adjusted_rand_score(arms, fit_finder(star).labels_), abs=0.02
    )


@pytest.mark.parametrize("container", [list, np.array, pd.Series, pd.Categorical])
@pytest.mark.parametrize(
    ("names", "noise"), [(["T cell", "B cell"], None), ([9, 4], -1), ([9.0, 4.0], np.nan)]
)
def test_given_labels_are_sorted_and_missing_or_negative_labels_are_noise(names, noise, container):
    X, y = make_blobs([0, 20], size=60)
    is_noise = np.arange(len(y)) % 10 == 0
    finder = fit_finder(X, container([noise if is_noise[row] else names[y[row]] for row in range(len(y))]))
    assert finder.clusters_.name.tolist() == sorted(names)
    np.testing.assert_array_equal(finder.cluster_labels_, np.where(is_noise, -1, 1 - y))
    np.testing.assert_array_equal(finder.labels_, finder.cluster_labels_)
    np.testing.assert_array_equal(finder.probabilities_ == 0, is_noise)
    assert finder.links_[["cluster_a", "cluster_b"]].to_numpy().tolist() == [[0, 1]]


@pytest.mark.parametrize(
    ("clusters", "options", "message"),
    [
        ([0, 1], {}, "one label for each of 3 rows"),
        ([-1, -1, -1], {}, "besides noise, got 0"),
        ([0, 0, 1], {"n_branches": 3}, "cannot be combined"),
    ],
)
def test_invalid_clusters_are_rejected(clusters, options, message):
    with pytest.raises(InputError, match=message):
        fit_finder(np.eye(3), clusters, **options)


@pytest.mark.integration
@pytest.mark.parametrize("column_count", [2, 5, 20])
def test_kmeans_partition_of_one_gaussian_is_not_significant(column_count):
    p_values = []
    for cluster_count in range(2, 11):
        X = np.random.default_rng(cluster_count).normal(size=(1000, column_count))
        links = fit_finder(X, KMeans(cluster_count, random_state=0).fit_predict(X)).links_
        assert set(links.cluster_a) | set(links.cluster_b) == set(range(cluster_count))
        assert links.p_value.min() > 0.05 / len(links), cluster_count  # The Bonferroni threshold.
        p_values.extend(links.p_value)
    assert np.mean(np.array(p_values) <= 0.05) <= 0.05


@pytest.mark.parametrize("column_count", [2, 5, 20])
def test_kmeans_partition_of_separated_blobs_is_significant(column_count):
    X, _ = make_blobs([0, 10, 20, 30], size=100, column_count=column_count)
    links = fit_finder(X, KMeans(4, n_init=3, random_state=0).fit_predict(X)).links_
    assert set(links.cluster_a) | set(links.cluster_b) == {0, 1, 2, 3}
    assert links.p_value.max() < 1e-3


def test_cosine_metric_is_invariant_to_row_scale():
    rng, (star, arms) = np.random.default_rng(0), make_star(18, 0.1, random_state=0)
    X = np.column_stack([star, np.full(len(star), 50)])
    scaled = X * 10 ** rng.uniform(-3, 3, (len(X), 1))
    finder = fit_finder(X, metric="cosine")
    assert len(finder.branches_) == 3
    assert adjusted_rand_score(arms, finder.labels_) > 0.8
    np.testing.assert_array_equal(fit_finder(scaled, metric="cosine").labels_, finder.labels_)
    np.testing.assert_array_equal(finder.predict(scaled), finder.labels_)


def test_cosine_metric_clusters_embeddings_by_direction():
    rng, y = np.random.default_rng(0), np.repeat(np.arange(4), 100)
    X = rng.normal(rng.normal(size=(4, 64))[y], 0.5) * rng.lognormal(0, 2, (len(y), 1))
    assert adjusted_rand_score(y, fit_finder(X, metric="cosine").labels_) == 1


def test_cosine_metric_rejects_zero_rows():
    X, _ = make_blobs([10], size=50)
    finder = fit_finder(X, metric="cosine")
    X[[7, 9]] = 0
    for method in (finder.predict, finder.fit):
        with pytest.raises(InputError, match=r"only zeros in 2 of its rows.*index 7"):
            method(X)


def test_given_cluster_shaped_by_its_neighbors_has_no_branches():
    """A Y that is cut out of an even disc has gaps, but the other clusters fill them."""
    X = np.random.default_rng(0).uniform(-1, 1, (3000, 2))
    X = X[np.linalg.norm(X, axis=1) < 1]
    rotated = (X @ [1, 1j])[:, None] * np.exp(-2j * np.pi * np.arange(3) / 3)
    is_y = ((rotated.real > 0) & (np.abs(rotated.imag) < 0.12)).any(axis=1)
    assert len(fit_finder(X[is_y]).branches_) == 3
    assert fit_finder(X, np.where(is_y, 3, rotated.real.argmin(axis=1))).branches_.empty


def test_small_given_cluster_between_two_others_does_not_hide_their_valley():
    X, y = make_blobs([0, 9], column_count=20)
    rng = np.random.default_rng(1)
    few = rng.normal(0, 0.5, (3, 20)) + np.eye(20)[0] * 4.5 + np.eye(20)[1] * 7
    links = fit_finder(np.vstack([X, few]), np.append(y, [2] * 3)).links_.set_index(
        ["cluster_a", "cluster_b"]
    )
    assert links.p_value[0, 1] < 1e-6
