"""Writing the output files of an analysis."""

import errno
import itertools
import os
import signal
import stat
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

import branchlab as bl
from branchlab.report.files import TRAJECTORY_NAMES, write_outputs
from branchlab.report.output_directory import LOCK_NAME, MANIFEST_NAME, publish_outputs

NAMES = ("branches.csv", "labels.csv", "report.html", "your-data.ipynb")
requires_posix = pytest.mark.skipif(os.name != "posix", reason="needs fork or file modes")


def publish_texts(directory, text, input_path=None, names=NAMES):
    """Publish in ``directory`` a set of files that all hold ``text``."""

    def write_files(staging_directory):
        for name in names:
            (staging_directory / name).write_text(text)

    return publish_outputs(write_files, directory, input_path, optional_names=TRAJECTORY_NAMES)


@pytest.fixture
def publish_run(tmp_path):
    return partial(publish_texts, tmp_path)


def publish_until_killed(directory, text, step_count):
    """Publish in a child process that gets SIGKILL at its rename or deletion ``step_count``. Return True if so."""
    if (pid := os.fork()) == 0:
        counter = itertools.count()

        def call_or_die(function, *args, **kwargs):
            if next(counter) == step_count:
                os.kill(os.getpid(), signal.SIGKILL)
            return function(*args, **kwargs)

        try:
            for name in ("replace", "unlink", "rmdir"):
                setattr(os, name, partial(call_or_die, getattr(os, name)))
            publish_texts(directory, text)
        finally:
            os._exit(0)
    return os.WIFSIGNALED(os.waitpid(pid, 0)[1])


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def read_texts(directory, pattern="[!.]*"):
    return {path.name: path.read_text() for path in directory.glob(pattern)}


def test_whole_marker_table_is_written(analysis, tmp_path):
    paths = write_outputs(analysis, {"report.html": ""}, tmp_path)
    assert set(paths) == {"labels.csv", "branches.csv", "markers.csv", "report.html"}
    assert pd.read_csv(paths["markers.csv"])["auc"].tolist() == pytest.approx(
        analysis.markers["auc"].tolist()
    )


def test_trajectory_tables_of_an_earlier_run_are_removed_unless_edited(publish_run, tmp_path):
    publish_run("first", names=(*NAMES, "lineages.csv", "trends.csv"))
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
        **dict.fromkeys(["branches-2.csv", "labels-2.csv", "your-data.ipynb"], "see <code>labels.csv</code>"),
        "report-2.html": "see <code>labels-2.csv</code>",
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
    locked_path = tmp_path / locked_name

    def replace_unless_locked(path, target):  # as Windows does for a file that is open in Excel
        if locked_path in (path, target):
            raise PermissionError(13, "Permission denied")
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", replace_unless_locked)
    with pytest.raises(bl.errors.OutputError, match=f"{locked_name}: Permission denied"):
        publish_run("second")
    assert read_texts(tmp_path, "*") == before


def test_concurrent_runs_leave_one_whole_set(publish_run, tmp_path):
    with ThreadPoolExecutor(4) as executor:
        list(executor.map(publish_run, map(str, range(12))))
    texts = read_texts(tmp_path)
    assert (set(texts), len(set(texts.values()))) == (set(NAMES), 1)


@requires_posix
@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_run_killed_at_any_step_mixes_no_runs_and_the_next_recovers(tmp_path, caplog):
    for step_count in itertools.count():
        directory = tmp_path / str(step_count)
        publish_texts(directory, "first", names=(*NAMES, "lineages.csv"))
        (directory / "labels.csv").chmod(0o600)
        if not publish_until_killed(directory, "second", step_count):
            break
        assert len(set(read_texts(directory).values())) <= 1
        publish_until_killed(directory, "third", step_count // 3)  # often during its rollback
        assert len(set(read_texts(directory).values())) <= 1
        publish_texts(directory, "last")
        assert read_texts(directory) == dict.fromkeys(NAMES, "last")
        assert {path.name for path in directory.glob(".*")} <= {LOCK_NAME, MANIFEST_NAME}
        assert get_mode(directory / "labels.csv") == 0o600
    assert (step_count > 2 * len(NAMES), caplog.text) == (True, "")


@requires_posix
@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_recovery_keeps_a_file_that_was_edited_after_the_kill(tmp_path):
    for step_count in itertools.count():
        directory = tmp_path / str(step_count)
        publish_texts(directory, "first")
        if not publish_until_killed(directory, "second", step_count):
            break
        (directory / "labels.csv").write_text("edited")
        assert publish_texts(directory, "last")["labels.csv"].name == "labels-2.csv"
        assert (directory / "labels.csv").read_text() == "edited"
    assert step_count > 2 * len(NAMES)


@requires_posix
def test_replaced_and_numbered_files_keep_the_mode(publish_run, tmp_path):
    default_mode = get_mode(publish_run("first")["report.html"])
    (tmp_path / "labels.csv").chmod(0o600)
    assert get_mode(publish_run("second")["labels.csv"]) == 0o600
    (tmp_path / "labels.csv").write_text("edited")
    paths = publish_run("third")
    assert (get_mode(tmp_path / "labels-2.csv"), get_mode(paths["report.html"])) == (0o600, default_mode)


def test_outputs_need_no_temporary_directory(analysis, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
    assert len(pd.read_csv(write_outputs(analysis, {}, tmp_path)["labels.csv"])) == len(analysis.labels)


def test_full_disk_is_an_output_error_and_changes_nothing(publish_run, tmp_path):
    def write_files(staging_directory):
        (staging_directory / "labels.csv").write_text("second")
        raise OSError(errno.ENOSPC, "No space left on device")

    publish_run("first")
    before = read_texts(tmp_path, "*")
    with pytest.raises(bl.errors.OutputError, match=r"No space left on device\. No output was changed"):
        publish_outputs(write_files, tmp_path, None)
    assert read_texts(tmp_path, "*") == before
