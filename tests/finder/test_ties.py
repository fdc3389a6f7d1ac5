"""Tied values in a column do not make clusters, unless other columns support them."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from branchlab import BranchFinder

pytestmark = pytest.mark.integration


def fit_finder(X):
    return BranchFinder(n_resamples=0).fit(X)


@pytest.mark.parametrize(
    "impute",
    [
        lambda rng, count: rng.uniform(1, 5, count),
        lambda rng, count: np.full(count, 3.04),
        lambda rng, count: rng.integers(1, 6, (count, 5)).mean(axis=1),
    ],
    ids=["regression", "mean", "neighbours"],
)
def test_imputed_five_level_column_is_one_cluster(impute):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        column = np.append(rng.integers(1, 6, 950), impute(rng, 50))
        X = np.column_stack([column / column.std(), rng.normal(size=(1000, 1 + seed))])
        assert fit_finder(X).labels_.max() == 0


@pytest.mark.parametrize("zero_fraction", [0.3, 0.6])
@pytest.mark.parametrize(
    "draw",
    [lambda rng, shape: rng.lognormal(1, 0.4, shape), lambda rng, shape: rng.poisson(8, shape)],
    ids=["log-normal", "Poisson"],
)
def test_independent_zero_inflated_columns_are_one_cluster(draw, zero_fraction):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        X = draw(rng, (1000, 3)) * (rng.random((1000, 3)) > zero_fraction)
        assert len(fit_finder(X).clusters_) == 1


def test_columns_that_are_zero_together_separate_clusters():
    rng, y = np.random.default_rng(0), np.repeat([0, 1], 200)
    X = np.column_stack([rng.normal(5, 1, (400, 3)) * y[:, None], rng.normal(size=400)])
    assert adjusted_rand_score(y, fit_finder(X).labels_) > 0.95
