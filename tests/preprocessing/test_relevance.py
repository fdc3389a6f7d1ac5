"""Leaving out the columns that carry no structure."""

import numpy as np
import pandas as pd
import pytest
from reference import THREE_ARMS
from sklearn.metrics import adjusted_rand_score

import branchlab as bl
from branchlab.preprocessing.relevance import find_unrelated_columns
from branchlab.report.prose import describe_preprocessing

X, Y = THREE_ARMS


def test_bookkeeping_columns_do_not_change_the_labels():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(X, columns=["x", "y"]).assign(
        Time=np.sort(rng.uniform(0, 900, len(X)))[rng.permutation(len(X))],
        site=rng.integers(1, 4, len(X)),
        SEQN=rng.choice(10**6, len(X), replace=False) + 10**6,
    )
    frame.loc[:9, "Time"] = np.nan
    result = bl.analyze(frame)
    assert result.labels["label"].tolist() == bl.analyze(X).labels["label"].tolist()
    assert result.labels.columns[:2].tolist() == ["SEQN", "label"]
    assert "Time, site, SEQN (unrelated to the others)" in describe_preprocessing(result)["Excluded"]
    assert bl.analyze(frame, columns="x,y,site", n_branches=1).columns.features == ["x", "y", "site"]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("arm_size", "arm_length"), [(12, 6), (30, 6), (12, 30)])
def test_column_of_a_rare_arm_is_kept(seed, arm_size, arm_length):
    rng = np.random.default_rng(seed)
    positions = np.append(rng.uniform(-20, 20, 1500), np.zeros(arm_size))
    heights = np.append(np.zeros(1500), np.linspace(3, 3 + arm_length, arm_size))
    points = np.column_stack([positions, positions, heights, 0 * heights]) + rng.normal(
        size=(len(heights), 4)
    )
    assert find_unrelated_columns(points, 0).tolist() == [False, False, False, True]


def test_independent_column_is_kept_for_a_valley_or_a_long_tail_but_not_for_its_steps():
    rng = np.random.default_rng(0)
    columns = [
        rng.normal(size=len(X)) + 6 * rng.integers(2, size=len(X)),
        rng.choice([1, 2, 3, 8, 9], len(X)),
        rng.normal(size=len(X))
        + np.append(np.linspace(3, 20, 15), np.zeros(len(X) - 15))[rng.permutation(len(X))],
        rng.choice([5, 10, 15], len(X)),
        rng.poisson(1.5, len(X)),
    ]
    assert np.flatnonzero(find_unrelated_columns(np.column_stack([X, *columns]), 0)).tolist() == [5, 6]


@pytest.mark.parametrize(("column_count", "is_cosine"), [(300, False), (10, True)])
def test_embedding_loses_only_a_dominant_column(column_count, is_cosine):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(len(X), column_count))
    values[:, 1:4] += X / X.std() @ rng.normal(size=(2, 3)) * 2
    values[:, 0] = rng.choice(10**6, len(X), replace=False)
    assert np.flatnonzero(find_unrelated_columns(values, 0, is_cosine)).tolist() == [0]


def test_no_columns_are_selected_from_noise():
    rng = np.random.default_rng(0)
    assert sum(find_unrelated_columns(rng.normal(size=(150, 20)), 0).any() for _ in range(100)) <= 3


def test_related_integer_column_does_not_split_the_rows_by_its_steps():
    rng = np.random.default_rng(0)
    year, species = rng.integers(2007, 2010, 400), rng.integers(2, size=400)
    values = rng.normal(size=(400, 3)) + np.outer(species, [7, 7, 0]) + np.outer(year, [0, 0, 0.5])
    result = bl.analyze(pd.DataFrame(values).assign(year=year))
    assert "year" in result.columns.features
    assert adjusted_rand_score(species, result.labels["label"]) > 0.95


@pytest.mark.parametrize("columns", [None, "a,b,year"])
def test_weakly_related_year_does_not_split_the_rows(columns):
    a, b, noise = np.random.default_rng(0).normal(size=(3, 1500))
    frame = pd.DataFrame({"a": a, "b": a + b, "year": 2007 + pd.qcut(0.25 * a + noise, 3, labels=False)})
    analysis = bl.analyze(frame, columns=columns, scaling="standard")
    assert analysis.columns.features == ["a", "b", "year"]
    assert analysis.finder.labels_.max() == 0


@pytest.mark.filterwarnings("error")
def test_column_with_many_modes_is_kept_beside_a_constant_column():
    rng = np.random.default_rng(0)
    modes = rng.normal(size=len(X)) + 8 * rng.integers(10, size=len(X))
    assert not find_unrelated_columns(np.column_stack([X, modes, np.ones(len(X))]), 0)[:3].any()
