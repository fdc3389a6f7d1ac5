"""False-positive counts on each null shape, and proof that the bounds fail if a calibration constant is 0."""

from itertools import product

import numpy as np
import pytest
from scipy.stats import binom

from branchlab import BranchFinder, make_unbranched
from branchlab.datasets.unbranched import SHAPES
from branchlab.finder import calibration
from branchlab.finder.skeleton import forks
from branchlab.finder.skeleton.copula import sample_gaussian_copula
from branchlab.finder.skeleton.fitting import project_points
from branchlab.finder.skeleton.geometry import Skeleton

pytestmark = pytest.mark.integration

ALPHA = 0.05
DRAW_COUNT = 24
# A thick S is the documented exception to the valley test's level.
VALLEY_LEVELS = dict.fromkeys([*SHAPES, "log-normal"], calibration.VALLEY_LEVEL) | {"s": 0.05}
STAR_CASES = {dimension: ("box", dimension) for dimension in calibration.STAR_QUANTILES}
VALLEY_CASES = {"slab": ("arc", 2), "shell": ("arc", 2)}


def draw_tables(shape, column_count):
    for seed in range(1000, 1000 + DRAW_COUNT):
        if shape == "log-normal":
            yield np.random.default_rng(seed).lognormal(0, 1.5, (300, column_count))
        else:
            yield make_unbranched(shape=shape, n_features=column_count, random_state=seed)[0]


def assert_rate_is_within_level(is_positive, level, name):
    """Assert that the number of positives is within the 99% binomial quantile at ``level``."""
    assert np.sum(is_positive) <= binom.ppf(0.99, len(is_positive), level), f"too many false {name}"


def check_default_fit(shape, column_count):
    finders = [BranchFinder(ALPHA, n_resamples=0).fit(X) for X in draw_tables(shape, column_count)]
    assert_rate_is_within_level(
        [len(each.clusters_) > 1 for each in finders], VALLEY_LEVELS[shape], "clusters"
    )
    assert_rate_is_within_level([len(each.branches_) > 0 for each in finders], ALPHA, "branches")


def check_forced_star(shape, column_count):
    """``n_branches=3`` reports the pooled p-value even of a blob, which a default fit rejects as too compact."""
    finder = BranchFinder(n_branches=3, n_resamples=0)
    p_values = np.array([finder.fit(X).branches_.p_value.max() for X in draw_tables(shape, column_count)])
    assert_rate_is_within_level(p_values <= ALPHA, ALPHA, "stars")


def check_gaps_between_skewed_columns():
    """Independent log-normal columns have false arms along the axes, which only the copula null explains."""
    p_values = []
    for seed in range(150):
        rng = np.random.default_rng(seed)
        X = rng.lognormal(0, 1.5, (1000, 3)).astype(np.float32)
        nodes = np.median(X, axis=0) + np.vstack([np.zeros(3), np.diag(np.quantile(X, 0.99, axis=0))])
        columns, null_columns = X.T.copy(), sample_gaussian_copula(X, 8000, rng).T.copy()
        test = forks.ForkTest(columns, null_columns, columns[:, :0], -np.log(ALPHA))
        gaps = test.measure_gaps(project_points(columns, Skeleton(nodes, [[0, 1], [0, 2], [0, 3]])))
        p_values.append(np.exp(-gaps[seed % 2].evidence))
    for level in (ALPHA, 0.2):
        assert_rate_is_within_level(np.array(p_values) <= level, level, "gaps")


@pytest.mark.parametrize(("shape", "column_count"), list(product(VALLEY_LEVELS, [2, 5, 20])))
def test_false_clusters_and_branches_are_within_their_levels(shape, column_count):
    check_default_fit(shape, column_count)


@pytest.mark.parametrize("dimension", STAR_CASES)
def test_false_stars_are_within_alpha_unless_star_quantile_is_zero(dimension, monkeypatch):
    check_forced_star(*STAR_CASES[dimension])
    monkeypatch.setitem(calibration.STAR_QUANTILES, dimension, 0)
    with pytest.raises(AssertionError, match="false stars"):
        check_forced_star(*STAR_CASES[dimension])


def test_false_gaps_are_within_level_unless_copula_shift_is_zero(monkeypatch):
    check_gaps_between_skewed_columns()
    monkeypatch.setattr(forks, "COPULA_SHIFT", 0)
    with pytest.raises(AssertionError, match="false gaps"):
        check_gaps_between_skewed_columns()


def test_zero_gap_location_exceeds_bound(monkeypatch):
    monkeypatch.setattr(calibration, "GAP_LOCATION", 0)
    with pytest.raises(AssertionError, match="false branches"):
        check_default_fit("log-normal", 5)


@pytest.mark.parametrize("family", calibration.VALLEY_QUANTILES)
def test_zero_valley_quantile_exceeds_bound(family, monkeypatch):
    monkeypatch.setitem(calibration.VALLEY_QUANTILES, family, 0)
    with pytest.raises(AssertionError, match="false clusters"):
        check_default_fit(*VALLEY_CASES[family])
