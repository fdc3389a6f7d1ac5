"""Curves and effect sizes along lineages, and the markers of a sparse matrix."""

from collections import namedtuple

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import roc_auc_score

from branchlab.analysis.markers import find_markers
from branchlab.trajectory.trends import fit_trends, list_forks

NAMES = ["time", "peak", "first_only", "noise", "constant", "missing"]
Tree = namedtuple("Tree", ["pseudotime", "segment_labels", "segments", "lineages"])


def create_fork(row_count=3000):
    """Create two lineages that separate at 1 and end at 2 and 3, and columns with known curves."""
    rng = np.random.default_rng(0)
    is_first = rng.random(row_count) < 0.5
    time = rng.random(row_count) * np.where(is_first, 2, 3)
    segment_labels = np.where(time < 1, 0, np.where(is_first, 1, 2))
    noise = rng.normal(size=row_count)
    peak, first_only = np.exp(-(((time - 1) / 0.4) ** 2)), is_first * np.maximum(time - 1, 0)
    values = np.column_stack(
        [time, peak, first_only, noise, np.ones(row_count), np.append(np.nan, noise[1:])]
    )
    segments = pd.DataFrame({"parent": [-1, 0, 0], "start": [0, 1, 1]})
    lineages = pd.DataFrame({"name": ["short", "long"], "segments": [(0, 1), (0, 2)], "length": [2, 3]})
    return values, NAMES, Tree(time, segment_labels, segments, lineages)


def test_effect_sizes_match_the_generating_functions():
    trends = fit_trends(*create_fork())
    assert trends.names == NAMES[:4]
    along = trends.along_lineages.set_index(["lineage", "column"])
    assert along.loc[(1, "time"), ["r_squared", "change"]].tolist() == pytest.approx([1, 3], rel=0.05)
    assert along.loc[(0, "peak"), ["change", "amplitude", "peak_time"]].tolist() == pytest.approx(
        [0, 1, 1], abs=0.05
    )
    assert along.loc[[(0, "noise"), (1, "noise"), (1, "first_only")], "r_squared"].max() < 0.01
    across = trends.across_forks
    differences = across[across["lineages"] == (0,)].set_index("column")["difference"]
    assert differences.index[0] == "first_only"
    assert set(zip(across["lineages"], across["lineage_names"], strict=True)) == {
        ((0,), "short"),
        ((1,), "long"),
    }
    assert along.loc[(1, "time"), "lineage_name"] == "long"
    # The second lineage is longer, which is no difference at equal pseudotime.
    assert differences[["first_only", "time"]].tolist() == pytest.approx([0.5, 0], abs=0.03)


def test_sparse_shifted_and_chunked_columns_give_the_same_trends(monkeypatch):
    values, *arguments = create_fork(300)
    expected = fit_trends(values, *arguments)
    monkeypatch.setattr("branchlab.trajectory.trends.CHUNK_VALUE_COUNT", 1000)
    for variant in (sparse.csr_array(values), values + 1e6):
        trends = fit_trends(variant, *arguments)
        for name, column in (("along_lineages", "r_squared"), ("across_forks", "effect_size")):
            np.testing.assert_allclose(
                getattr(trends, name)[column], getattr(expected, name)[column], atol=1e-6
            )


def test_curve_crosses_a_gap_without_a_bump():
    time = np.append(np.linspace(0, 1, 200), np.linspace(4, 5, 200))
    values = np.where(time < 2, time, 5 - time)[:, None]  # both slopes point to a peak in the gap
    tree = (
        pd.DataFrame({"parent": [-1], "start": [0]}),
        pd.DataFrame({"name": ["only"], "segments": [(0,)], "length": [5]}),
    )
    trends = fit_trends(values, ["a"], Tree(time, np.zeros(400, int), *tree))
    assert trends.compute_curves("a")["value"].max() < 1.1


def test_rows_beyond_the_tip_do_not_bend_the_curve():
    values, names, tree = create_fork()
    values[:200, 0], tree.pseudotime[:200], tree.segment_labels[:200] = -10, 2.5, 1
    along = fit_trends(values, names, tree).along_lineages.set_index(["lineage", "column"])
    assert along.loc[(0, "time"), "change"] == pytest.approx(2, rel=0.05)


def test_forks_exclude_a_stub_behind_the_root():
    segments = pd.DataFrame({"parent": [-1, -1, 1, 1, 3, 3], "start": [0, 0, 1, 1, 2, 2]})
    lineages = pd.DataFrame({"segments": [(1, 2), (1, 3, 4), (1, 3, 5)]})
    assert list_forks(segments, lineages) == [(1, [(0,), (1, 2)]), (2, [(1,), (2,)])]


def test_sparse_markers_equal_scikit_learn_and_numpy():
    rng = np.random.default_rng(0)
    X = rng.integers(-2, 4, (60, 12)) * (rng.random((60, 12)) < np.linspace(0, 1, 12))
    labels = np.arange(60) % 3
    markers = find_markers(
        sparse.csr_array(X), list(range(12)), labels, np.zeros(60, int), rng.permutation(60)
    )
    markers = markers.query("label == 1").sort_values("column")
    np.testing.assert_allclose(markers["auc"], [roc_auc_score(labels == 1, column) for column in X.T])
    np.testing.assert_array_equal(markers["median"], np.median(X[labels == 1], axis=0))
    np.testing.assert_array_equal(markers["median_of_rest"], np.median(X[labels != 1], axis=0))
