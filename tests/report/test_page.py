"""The HTML report."""

import re
import subprocess
import sys
from dataclasses import replace
from html import unescape
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
import sklearn
from reference import BLOB, MARKUP, THREE_ARMS
from sample_analyses import CLASS_PREFIX, analyze_many_groups

import branchlab as bl
from branchlab._utils.paths import get_resource_directory
from branchlab.analysis import comparison
from branchlab.report import sections
from branchlab.report.page import Report

X, Y = THREE_ARMS


class ParsedPage(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_report_contains_headline_and_escapes_user_text(analysis):
    page = ParsedPage(Report(analysis).render_html())
    assert "The rows form one cluster with 3 branches." in page.text
    assert "2 rows had a missing value and got no label (rows 5, 8)." in page.text
    assert MARKUP in page.text
    assert not {"script", "link", "a"} & {tag for tag, _ in page.tags}
    assert {attributes["src"][:15] for tag, attributes in page.tags if tag == "img"} == {"data:image/png;"}
    for word in ("Near misses", "FLASC", "HDBSCAN*", "k-means", "Stability", "Dasgupta", "Standardised"):
        assert word in page.text


@pytest.mark.integration
def test_report_states_comparison_sample_size(monkeypatch):
    monkeypatch.setattr(comparison, "MAX_ROWS", 200)

    report = Report(bl.analyze(X))
    assert "random sample of 200 rows" in report["methods"].html


@pytest.mark.integration
@pytest.mark.parametrize(
    ("values", "options", "answer"),
    [
        (BLOB, {}, "No branches were found: the rows form one cluster."),
        (BLOB[:10], {}, "No branches"),
        (np.tile(BLOB[:3], (20, 1)), {}, "No branches"),
        (np.vstack([BLOB, BLOB + 30]), {}, "No branches were found: the rows form 2 separate clusters."),
        (np.vstack([X, BLOB[:, :2] + 90]), {}, "2 separate clusters, and one of them has 3 branches"),
        (np.pad(np.vstack([X, X + 90]), [(0, 0), (0, 1)]), {"columns": "column_1:column_3"}, "6 in all"),
        (BLOB, {"n_branches": 3}, "as asked, and the evidence falls short for 3"),
    ],
)
def test_report_renders_each_kind_of_headline(values, options, answer):
    page = ParsedPage(Report(bl.analyze(values, **options)).render_html())
    assert answer in page.text
    assert not re.search(r"\bnan\b", page.text)


def test_one_forced_group_is_not_reported_as_a_negative_test():
    text = ParsedPage(Report(bl.analyze(X, n_branches=1)).render_html()).text
    assert "forced into one group" in text
    assert not re.search("No branch|candidate", text)


@pytest.mark.integration
@pytest.mark.parametrize("dimension", [2, 5])
def test_series_keeps_its_labels_and_quotes_no_p_value(dimension):
    walk = np.random.default_rng(0).normal(size=(600, dimension)).cumsum(axis=0)
    analysis = bl.analyze(walk, scaling="raw")
    assert analysis.labels["label"].tolist() == bl.BranchFinder().fit(walk).labels_.tolist()
    assert len(analysis.branches) + len(analysis.links) > 0
    for table in (analysis.branches, analysis.links, analysis.near_misses):
        assert table.filter(["p_value", "evidence"]).isna().all(axis=None)
    report = Report(analysis)
    for text in (analysis.answer, report["answer"].text, ParsedPage(report.render_html()).text):
        assert "p-values do not hold" in " ".join(text.split())
        assert not re.search(r"\bp [=<]|< 0\.0001|\bnan\b|significant", text)


@pytest.mark.integration
def test_report_lists_hundreds_of_links_by_escaped_cluster_name():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(0, 12, (2500, 2)), columns=["x", "y"])
    frame["tile"] = [f"<b>{int(x)}/{int(y)}" for x, y in frame.to_numpy()]
    analysis = bl.analyze(frame, clusters="tile")
    page = ParsedPage(str(Report(analysis)["links"].html))
    tags = [tag for tag, _ in page.tags]
    assert len(analysis.links) > 200
    assert tags.count("tr") == 144 + len(analysis.links) + tags.count("table")
    assert (tags.count("details"), "b" in tags, "<b>11/11" in page.text) == (2, False, True)
    assert not re.search(r"\bnan\b", page.text)


def test_report_mentions_a_loop():
    rng = np.random.default_rng(0)
    angles = rng.uniform(0, 2 * np.pi, 600)
    ring = np.column_stack([np.cos(angles), np.sin(angles)]) + rng.normal(0, 0.05, (600, 2))
    report = Report(bl.analyze(ring))
    assert "1 loop had to be cut" in report["answer"].html
    assert "<h3>Loops</h3>" in report["links"].html


def test_example_table_has_independent_rows_and_four_stable_branches():
    analysis = bl.analyze(get_resource_directory() / "data" / "simulated_cells.csv", labels="cell_type")
    assert analysis.answer == "The rows form one cluster with 4 branches."
    assert analysis.cross_table.idxmax(axis=1).nunique() == 4


def read_tables(section):
    """Parse each table of a section into a DataFrame of texts, whose columns are the cells' titles."""
    return [
        pd.DataFrame(
            {unescape(title): unescape(re.sub("<.*?>", "", text)).strip() for title, text in cells}
            for row in re.findall("<tr>(<td.*)</tr>", table)
            for cells in [re.findall(r'<td data-title="(.*?)".*?>(.*?)</td>', row)]
        )
        for table in str(section.html).split("<table>")[1:]
    ]


def test_report_columns_hold_the_numbers_of_labels_csv():
    analysis = analyze_many_groups()
    report, rows = Report(analysis), analysis.labels.dropna(subset="label")
    (groups,), branches = read_tables(report["groups"]), read_tables(report["branches"])[0]
    assert (len(groups), len(branches)) == (30, 3)
    assert (rows["label"] != rows["branch"]).all()
    for group in [*groups.to_dict("records"), *branches.to_dict("records")]:
        members = rows[rows["label"] == int(group["label"])]
        assert len(members) == int(group["Rows"])
        assert set(members["cluster"]) == {int(group["cluster"].split()[0])}
        if "branch" in group:
            assert set(members["branch"]) == {int(group["branch"])}
            assert members["row_name"].isin(group["Typical rows"].split(", ")).sum() == 3
    assert "<code>labels.csv</code>" in report["groups"].html


def test_typical_rows_are_nearest_to_the_median_and_numbered_from_one():
    points = BLOB.copy()
    points[0], points[[41, 7, 99]] = np.nan, np.median(BLOB, axis=0) + np.array([[0.0], [0.03], [-0.06]])
    (groups,) = read_tables(Report(bl.analyze(points))["groups"])
    assert set(groups["Typical rows"][0].split(", ")) == {"42", "8", "100"}


def test_many_groups_all_get_markers_counts_and_distinct_legend_entries():
    analysis = analyze_many_groups()
    report, names = Report(analysis), analysis.classes[1]
    summary, *medians = read_tables(report["markers"])
    assert summary["label"].tolist() == list(map(str, range(30)))
    assert [title for table in medians for title in table.columns[1:]] == [f"label {n}" for n in range(30)]
    (cross_table,) = read_tables(report["known_labels"])
    counts = {
        (name, int(label)): int(count)
        for name, entries in zip(cross_table["kind"], cross_table["By label"], strict=True)
        for label, count in re.findall(r"(\d+): (\d+)", entries)
    }
    assert counts == analysis.labels.value_counts(["kind", "label"]).to_dict()
    legend = dict(re.findall(f'color: (#\\w+)"></span>({CLASS_PREFIX}.*?)<', report["overview"].html))
    assert sorted(legend.values()) == names


def test_empty_label_column_is_reported_as_empty():
    frame = pd.DataFrame(X, columns=["x", "y"]).assign(kind=None)
    text = ParsedPage(Report(bl.analyze(frame, labels="kind")).render_html()).text
    assert "The column kind is empty" in text
    assert not re.search(r"Purity|By kind|failed|\bnan\b", text)


@pytest.mark.parametrize(
    ("target", "image_count", "failure_count"),
    [("analysis.result.compare_methods", 2, 2), ("plots.analysis.draw_skeleton", 5, 1)],
)
def test_failed_part_is_named_and_the_rest_is_saved(
    analysis, target, image_count, failure_count, monkeypatch, tmp_path, caplog
):
    def raise_error(*_, **__):
        raise RuntimeError("<b>no memory")

    monkeypatch.setattr(f"branchlab.{target}", raise_error)
    Report(replace(analysis) if "compare" in target else analysis).save(tmp_path)
    page = ParsedPage((tmp_path / "report.html").read_text())
    assert page.text.count("is missing from the report. RuntimeError: <b>no memory") == failure_count
    assert caplog.text.count("RuntimeError: <b>no memory") == failure_count
    assert [tag for tag, _ in page.tags].count("img") == image_count
    assert "Against your known labels" in page.text
    assert len(pd.read_csv(tmp_path / "labels.csv")) == len(analysis.frame)


def test_report_and_plots_do_not_depend_on_transform_output():
    analysis = replace(analyze_many_groups())
    analysis.__dict__["comparison"] = analyze_many_groups().comparison
    with sklearn.config_context(transform_output="pandas"):
        html = Report(analysis).render_html()
        bl.plot_skeleton(analysis.finder, analysis.scaled.points)
        assert Report(analysis).create_explorer().message.value == ""
    assert html == Report(analysis).render_html()
    assert "failed" not in ParsedPage(html).text


def test_report_draws_the_complete_rows_of_an_embedding(analysis):
    embedding = np.random.default_rng(0).normal(size=(len(analysis.frame), 3))
    embedding[~analysis.is_complete] = np.nan
    report = Report(analysis, embedding=embedding)
    assert "the embedding that you gave" in report["overview"].html
    assert "failed" not in ParsedPage(report["overview"].html).text
    drawn_points = report.create_explorer().figure().axes[0].collections[0].get_offsets()
    np.testing.assert_array_equal(
        np.sort(drawn_points, axis=0), np.sort(embedding[analysis.is_complete, :2], axis=0)
    )
    with pytest.raises(bl.InputError, match=f"embedding must have {len(embedding)} rows"):
        Report(analysis, embedding=embedding[1:])


def is_plain_data(value):
    if isinstance(value, dict):
        return all(map(is_plain_data, value.values()))
    if isinstance(value, list | tuple):
        return all(map(is_plain_data, value))
    return value is None or isinstance(value, str | int | float | np.number)


@pytest.mark.parametrize("name", sections.SECTION_BUILDERS)
def test_template_receives_only_plain_data(analysis, name):
    assert is_plain_data(sections.SECTION_BUILDERS[name](sections.ReportData(analysis)))


def test_report_states_that_counts_were_transformed():
    rng = np.random.default_rng(0)
    rates = rng.lognormal(size=(2, 200))[np.arange(120) % 2] * rng.uniform(0.5, 2, (120, 1))
    report = Report(bl.analyze(rng.poisson(rates)))
    assert "Medians of the normalised, log-transformed counts." in report["markers"].html
    assert "taken as counts" in report["preprocessing"].html


@pytest.mark.integration
def test_report_imports_neither_seaborn_nor_pyplot():
    code = (
        "import sys, branchlab.report.page; sys.exit(bool({'seaborn', 'matplotlib.pyplot'} & {*sys.modules}))"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
