"""The option ``root`` of ``analyze``, and what it adds to the labels and the report."""

import numpy as np
import pandas as pd
import pytest
from reference import MARKUP

import branchlab as bl
from branchlab.analysis.pipeline import _resolve_root
from branchlab.report.files import write_outputs
from branchlab.tables.columns import select_columns

FRAME = pd.DataFrame(
    {
        "id": [3, 2, 1, 40],
        "name": ["a=b", "007", "c", "c"],
        "kind": ["HSC", "HSC", "x=y", "HSC"],
        "day": [0.0, 0.0, 1.5, 2.0],
        "is_early": [True, False, False, False],
    }
)


def resolve_root(root, frame=FRAME):
    return _resolve_root(root, frame, select_columns(frame), np.ones(len(frame), bool)).nonzero()[0].tolist()


@pytest.mark.parametrize(
    ("root", "expected"),
    [
        ("3", [0]),
        (40, [3]),
        (0, [0]),
        ("007", [1]),
        ("a=b", [0]),
        ("kind=x=y", [2]),
        ("Kind = HSC", [0, 1, 3]),
        ("day=0", [0, 1]),
        ("is_early=true", [0]),
    ],
)
def test_root_selects_rows(root, expected):
    assert resolve_root(root) == expected


def test_text_is_the_row_number_of_the_labels_without_identifiers():
    assert [resolve_root(root, FRAME[["day"]]) for root in ("2", "row=2", 2)] == [[1], [1], [2]]


@pytest.mark.parametrize(
    ("root", "message"),
    [
        (1, "index of one row and the id of another. Write 'id=1' or 'id=2'"),
        ("c", "identifies 2 rows.*'name=c'"),
        ("HSC", "a row's identifier, such as '3'.*Did you mean 'kind=HSC'"),
        ("kind=HSCs", "Unknown value of kind 'HSCs'. Did you mean 'HSC'"),
        ("kinds=HSC", "Unknown column 'kinds'. Did you mean 'kind'"),
        ("=HSC", "Unknown column ''"),
        (99, "a row index below 4"),
    ],
)
def test_invalid_root_is_explained(root, message):
    with pytest.raises(bl.InputError, match=message):
        resolve_root(root)


@pytest.mark.parametrize(("root", "message"), [(4, "missing feature"), (1.5, "got 1.5"), (True, "got True")])
def test_unusable_root_is_refused(table, root, message):
    with pytest.raises(bl.InputError, match=message):
        bl.analyze(table, root=root)


@pytest.fixture(scope="module")
def rooted_analysis(table):
    return bl.analyze(table.assign(pseudotime="mine"), labels="arm", root=f"arm={MARKUP}")


def test_labels_gain_pseudotime_and_fates(rooted_analysis, analysis):
    labels, fates = rooted_analysis.labels, ["fate_0", "fate_1"]
    added_names = ["pseudotime", "pseudotime_low", "pseudotime_high", *fates]
    assert labels.columns[-5:].tolist() == added_names
    assert labels["label"].equals(analysis.labels["label"])
    assert (labels["input_pseudotime"] == "mine").all()
    assert labels.loc[[4, 7], added_names].isna().all(axis=None)
    labels = labels.dropna(subset="pseudotime")
    assert labels["pseudotime"].between(labels["pseudotime_low"], labels["pseudotime_high"]).all()
    np.testing.assert_allclose(labels[fates].sum(axis=1), 1)
    medians = labels.groupby("arm")[["pseudotime", *fates]].median()
    assert medians["pseudotime"].idxmin() == MARKUP
    assert sorted(medians.loc[["b", "c"], "fate_0"].round(2)) == [0, 1]


def test_prediction_equals_the_labels(rooted_analysis):
    predicted = rooted_analysis.predict(rooted_analysis.frame)
    pd.testing.assert_frame_equal(predicted, rooted_analysis.labels, atol=1e-4)
    assert rooted_analysis.predict(rooted_analysis.frame.iloc[[4]]).columns.equals(predicted.columns)


def test_report_and_files_show_the_trajectory(rooted_analysis, analysis, tmp_path):
    report = bl.Report(rooted_analysis)
    assert report["trajectory"].html.count("<img") == 2
    assert "has 2 lineages" in report["answer"].text
    html = report["trends"].html
    assert (MARKUP in html, "p-value" in html, "failure" in html, "<img" in html) == (
        False,
        False,
        False,
        True,
    )
    assert bl.Report(analysis)["trajectory"].html.strip() == ""
    paths = write_outputs(rooted_analysis, "", tmp_path)
    assert pd.read_csv(paths["lineages.csv"])["labels"].str.fullmatch(r"\d \d").tolist() == [True, True]
    assert set(pd.read_csv(paths["forks.csv"])["column"]) == {MARKUP, "mm"}


def test_unbranched_path_has_one_lineage_with_intervals():
    rng = np.random.default_rng(0)
    time = rng.random(150)
    X = (np.column_stack([time, time**2]) + rng.normal(0, 0.02, (150, 2))) * [1, 1000]
    analysis = bl.analyze(X, root=time.argmin())
    assert analysis.labels["pseudotime"].corr(pd.Series(time), "spearman") > 0.95
    assert analysis.labels["pseudotime_high"].notna().equals(analysis.labels["pseudotime"].notna())
    html = bl.Report(analysis)["trends"].html
    assert ("along each lineage" in html, "across each fork" in html) == (True, False)
