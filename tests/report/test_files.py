"""Writing the output files of an analysis."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest

import branchlab as bl
from branchlab.report.files import write_outputs
from branchlab.report.output_directory import MANIFEST_NAME, publish_outputs

NAMES = ("branches.csv", "labels.csv", "report.html", "your-data.ipynb")


@pytest.fixture
def publish_run(tmp_path_factory, tmp_path):
    """A function that publishes in ``tmp_path`` a set of files that all hold ``text``."""

    def publish(text, input_path=None):
        staging_directory = tmp_path_factory.mktemp("staging")
        for name in NAMES:
            (staging_directory / name).write_text(text)
        return publish_outputs(staging_directory, tmp_path, input_path)

    return publish


def read_texts(directory, pattern="[!.]*"):
    return {path.name: path.read_text() for path in directory.glob(pattern)}


def test_whole_marker_table_is_written(analysis, tmp_path):
    paths = write_outputs(analysis, "", tmp_path)
    assert set(paths) == {"labels.csv", "branches.csv", "markers.csv", "report.html"}
    assert pd.read_csv(paths["markers.csv"])["auc"].tolist() == pytest.approx(
        analysis.markers["auc"].tolist()
    )


def test_trajectory_tables_of_an_earlier_run_are_removed_unless_edited(
    publish_run, tmp_path, tmp_path_factory
):
    staging_directory = tmp_path_factory.mktemp("rooted")
    for name in (*NAMES, "lineages.csv", "trends.csv"):
        (staging_directory / name).write_text("first")
    publish_outputs(staging_directory, tmp_path, None)
    (tmp_path / "trends.csv").write_text("edited")
    publish_run("second")
    assert read_texts(tmp_path) == dict.fromkeys(NAMES, "second") | {"trends.csv": "edited"}


def test_unchanged_files_are_replaced_silently(publish_run, tmp_path, caplog):
    publish_run("first")
    publish_run("second")
    assert (read_texts(tmp_path), caplog.text) == (dict.fromkeys(NAMES, "second"), "")


def test_edited_result_keeps_its_set_and_new_set_is_numbered(publish_run, tmp_path, caplog):
    publish_run("first")
    (tmp_path / "labels.csv").write_text("edited")
    publish_run("second")
    publish_run("see <code>labels.csv</code>")
    assert read_texts(tmp_path) == {
        "labels.csv": "edited",
        **dict.fromkeys(["branches.csv", "report.html"], "first"),
        **dict.fromkeys(["branches-2.csv", "labels-2.csv"], "see <code>labels.csv</code>"),
        **dict.fromkeys(["report-2.html", "your-data.ipynb"], "see <code>labels-2.csv</code>"),
    }
    assert "Kept labels.csv" in caplog.text


@pytest.mark.parametrize("manifest", [None, "{", "[1]"])
def test_files_of_unknown_origin_are_kept(publish_run, tmp_path, manifest):
    (tmp_path / "labels.csv").write_text("mine")
    (tmp_path / "report-2.html").mkdir()
    if manifest:
        (tmp_path / MANIFEST_NAME).write_text(manifest)
    assert publish_run("first")["labels.csv"].name == "labels-3.csv"
    assert (tmp_path / "labels.csv").read_text() == "mine"


def test_input_table_is_kept(publish_run, tmp_path):
    publish_run("first")
    (tmp_path / "link.csv").symlink_to(tmp_path / "labels.csv")
    publish_run("second", tmp_path / "link.csv")
    assert (tmp_path / "labels.csv").read_text() == "first"


@pytest.mark.parametrize("locked_name", [*NAMES, MANIFEST_NAME])
def test_file_that_cannot_be_replaced_restores_all(publish_run, tmp_path, monkeypatch, locked_name):
    publish_run("first")
    (tmp_path / "branches.csv").unlink()
    before, replace = read_texts(tmp_path, "*"), Path.replace

    def replace_unless_locked(path, target):  # as Windows does for a file that is open in Excel
        if target.name == locked_name:
            raise PermissionError(13, "Permission denied")
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", replace_unless_locked)
    with pytest.raises(bl.errors.OutputError, match=f"{locked_name}: Permission denied"):
        publish_run("second")
    assert read_texts(tmp_path, "*") == before


def test_concurrent_runs_leave_one_whole_set(tmp_path):
    staging_directories = [tmp_path / str(index) for index in range(12)]
    for directory in staging_directories:
        directory.mkdir()
        for name in NAMES:
            (directory / name).write_text(directory.name)
    with ThreadPoolExecutor(4) as executor:
        list(executor.map(lambda path: publish_outputs(path, tmp_path / "out", None), staging_directories))
    texts = read_texts(tmp_path / "out")
    assert (set(texts), len(set(texts.values()))) == (set(NAMES), 1)
