"""The p-values of the fork test."""

import numpy as np

from branchlab import BranchFinder


def get_best_p_value(X, alpha):
    finder = BranchFinder(alpha=alpha, n_resamples=0).fit(X, clusters=np.zeros(len(X)))
    return min([1, *finder.candidates_.p_value, *finder.branches_.p_value])


def test_candidate_p_values_of_skewed_columns_are_corrected_at_every_alpha():
    tables = [np.random.default_rng(seed).lognormal(0, 1.5, (300, 3)) for seed in range(12)]
    p_values = np.array([[get_best_p_value(X, alpha) for alpha in (0.05, 0.01, 1e-9)] for X in tables])
    is_rejected = (p_values > 0.05).all(axis=1)
    assert is_rejected.sum() >= 9
    assert not np.ptp(p_values[is_rejected], axis=1).any()
