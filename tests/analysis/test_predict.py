"""Labelling new rows."""

import pandas as pd
import pytest
from reference import THREE_ARMS
from sklearn.base import clone

import branchlab as bl

X, Y = THREE_ARMS


def test_predict_repeats_the_labels_of_the_analysed_rows(table, analysis, tmp_path):
    table[table.columns[::-1]].to_csv(tmp_path / "t.csv", index=False)
    for new_table in (table, tmp_path / "t.csv"):
        pd.testing.assert_frame_equal(analysis.predict(new_table), analysis.labels, atol=1e-4)
    for new_table in (table[analysis.columns.features], table[analysis.columns.features].to_numpy()):
        for rows in (slice(0, 1), slice(4, 5), slice(0, 20)):  # Row 4 has a missing value.
            predicted = analysis.predict(new_table[rows])
            assert list(predicted) == list(analysis.labels)
            assert predicted["label"].tolist() == analysis.labels["label"][rows].tolist()


def test_predict_names_an_absent_feature(table, analysis):
    with pytest.raises(bl.InputError, match=r"lacks these features.*mm"):
        analysis.predict(table.drop(columns="mm"))


def test_finder_of_scaled_columns_rejects_new_rows(analysis):
    finder = analysis.finder
    with pytest.raises(bl.InputError, match=r"analysis\.scaled\.points"):
        bl.plot_skeleton(finder, analysis.frame.loc[analysis.is_complete, analysis.columns.features])
    for method in (
        finder.predict,
        finder.label_rows,
        finder.embed_rows,
        finder.infer_trajectory(0).locate_rows,
    ):
        with pytest.raises(bl.InputError, match=r"analysis\.predict"):
            method(X * [1, 1000])
    assert type(clone(analysis.finder)) is bl.BranchFinder


def test_predict_repeats_the_labels_with_reordered_columns():
    analysis = bl.analyze(X, columns=["column_2", "column_1"])
    assert analysis.predict(X)["label"].tolist() == analysis.labels["label"].tolist()
