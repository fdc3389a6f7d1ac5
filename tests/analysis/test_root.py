"""The options ``root``, ``tips`` and ``cyclic`` of ``analyze``, and what they add to the labels and the report."""

import html
import re
import shlex

import numpy as np
import pandas as pd
import pytest
from reference import MARKUP
from sample_cells import create_ring

import branchlab as bl
from branchlab.analysis.identifiers import select_row_keys
from branchlab.analysis.root import RowSelector
from branchlab.preprocessing.column_roles import select_columns
from branchlab.report.files import write_outputs

FRAME = pd.DataFrame(
    {
        "id": [3, 2, 1, 40],
        "name": ["a=b", "007", "c", "c"],
        "kind": ["HSC", "HSC", "x=y", "HSC"],
        "day": [0.0, 0.0, 1.5, 2.0],
        "is_early": [True, False, False, False],
    }
)


def create_selector(frame=FRAME):
    return RowSelector(select_row_keys(frame, select_columns(frame)), frame)


def resolve_root(root, frame=FRAME):
    return create_selector(frame).select_rows(root).nonzero()[0].tolist()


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


def resolve_tips(tips, root="kind=HSC", labels=None):
    masks = create_selector().select_tips(tips, root, labels and FRAME[labels])
    return [(name, mask.nonzero()[0].tolist()) for name, mask in masks.items()]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ((["x=y", "day=2"],), [("x=y", [2]), ("2", [3])]),
        (("2, 1.5", "day=0"), [("2", [3]), ("1.5", [2])]),  # the root's column has priority over identifiers
        ((["007", 2, FRAME["day"] == 2],), [("007", [1]), ("L1", [2]), ("L2", [3])]),
        ((["007", 2, "row=4"], "3", "kind"), [("HSC", [1]), ("x=y", [2]), ("HSC_2", [3])]),
        (({"late": ["x=y", "day=2"], 7: [False, True, False, False]},), [("late", [2, 3]), ("7", [1])]),
    ],
)
def test_tips_select_and_name_rows_in_order(arguments, expected):
    assert resolve_tips(*arguments) == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("HSCs",), "`tips`: Unknown value of kind 'HSCs'. Did you mean 'HSC'"),
        (("HSC", "day=0"), "Did you mean 'kind=HSC'"),
        (([2], "day=0"), "both a row index and a value of day. Write '2' for the value, or 'row=3'"),
        (([4],), "row indices below 4.*got 4"),
        (([[True, False]],), "got 2 values"),
        (([],), "at least one tip"),
    ],
)
def test_invalid_tips_are_explained(arguments, message):
    with pytest.raises(bl.InputError, match=message):
        resolve_tips(*arguments)


@pytest.mark.parametrize("names", [["id", "day"], ["name", "day"], ["day"]])
def test_formatted_rows_select_themselves_as_tips(names):
    selector = create_selector(FRAME[names])
    masks = selector.select_tips(",".join(selector.format_rows([1, 3, 0])), "day=0", None)
    assert [mask.nonzero()[0].tolist() for mask in masks.values()] == [[1], [3], [0]]


@pytest.mark.parametrize(
    ("root", "expected"), [("kind=HSC", "kind"), ("day=0", None), ("name=c", None), ("a=b", None), (0, None)]
)
def test_only_a_column_of_categories_names_lineages(root, expected):
    assert create_selector().select_label_column(root) == expected


@pytest.mark.parametrize("options", [{"tips": "b"}, {"cyclic": True}])
def test_option_without_a_root_is_refused(table, options):
    with pytest.raises(bl.InputError, match="needs a `root`"):
        bl.analyze(table, **options)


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
    names = labels.groupby("arm")["lineage_name"].agg(lambda cells: cells.mode(dropna=False)[0])
    assert (pd.isna(names[MARKUP]), names["b"], names["c"]) == (True, "b", "c")


def test_prediction_equals_the_labels(rooted_analysis):
    predicted = rooted_analysis.predict(rooted_analysis.frame)
    pd.testing.assert_frame_equal(predicted, rooted_analysis.labels, atol=1e-4)
    assert rooted_analysis.predict(rooted_analysis.frame.iloc[[4]]).columns.equals(predicted.columns)


def test_report_and_files_show_the_trajectory(rooted_analysis, analysis, tmp_path):
    report = bl.Report(rooted_analysis)
    assert report["trajectory"].html.count("<img") == 2
    assert "has 2 lineages" in report["answer"].text
    page = report["trends"].html
    assert (MARKUP in page, "p-value" in page, "failure" in page, "<img" in page) == (
        False,
        False,
        False,
        True,
    )
    assert bl.Report(analysis)["trajectory"].html.strip() == ""
    paths = write_outputs(rooted_analysis, {}, tmp_path)
    assert pd.read_csv(paths["lineages.csv"])["labels"].str.fullmatch(r"\d \d").tolist() == [True, True]
    assert set(pd.read_csv(paths["lineages.csv"])["name"]) == {"b", "c"}
    assert set(pd.read_csv(paths["forks.csv"])["column"]) == {MARKUP, "mm"}


def test_unbranched_path_has_one_lineage_with_intervals():
    rng = np.random.default_rng(0)
    time = rng.random(150)
    X = (np.column_stack([time, time**2]) + rng.normal(0, 0.02, (150, 2))) * [1, 1000]
    analysis = bl.analyze(X, root=time.argmin())
    assert analysis.labels["pseudotime"].corr(pd.Series(time), "spearman") > 0.95
    assert analysis.labels["pseudotime_high"].notna().equals(analysis.labels["pseudotime"].notna())
    page = bl.Report(analysis)["trends"].html
    assert ("along each lineage" in page, "across each fork" in page) == (True, False)


def test_report_tells_how_to_add_a_rejected_tip(table):
    root = f"arm={MARKUP}"
    with pytest.warns(bl.errors.TrajectoryWarning, match="no lineage") as records:
        analysis = bl.analyze(table, root=root, tips="c")
    assert analysis.answer.startswith("The trajectory has 1 lineage, as asked: c (support")
    assert (
        table["arm"][analysis.rejected_tips["tip"][0]] == "b"
    )  # an index in the table, with incomplete rows
    report = bl.Report(analysis)
    assert str(records[0].message).replace("`", "") in html.unescape(
        re.sub("<.*?>", "", report["answer"].html)
    )
    (tips,) = shlex.split(html.unescape(re.search("--tips (.*?)</code>", report["trajectory"].html)[1]))
    assert bl.analyze(table, root=root, tips=tips).lineages["name"].tolist() == ["c", "b"]


def test_name_outside_the_font_is_numbered_in_figures(table, recwarn):
    analysis = bl.analyze(table, root=f"arm={MARKUP}", tips={"赤血球": "b", r"<b>$\x$": "c"})
    page = bl.Report(analysis)["trajectory"].html
    assert ("赤血球 (L0)" in page, "<b>" in page, page.count("<img")) == (True, False, 2)
    assert not recwarn


def test_cycle_has_a_phase_in_the_labels_and_the_report():
    X, angles = create_ring()
    analysis = bl.analyze(X, root=0, cyclic=True)
    phase = analysis.labels["phase"]
    assert max(np.cos(phase - angles).mean(), np.cos(phase + angles).mean()) > 0.95
    np.testing.assert_allclose(analysis.predict(X[5:10])["phase"], phase[5:10], atol=1e-4)
    assert "around a cycle" in analysis.answer
    page = bl.Report(analysis)["trajectory"].html
    assert (page.count("<img"), "--tips" in page) == (2, False)
    assert "a loop" in bl.analyze(X, root=0).answer
