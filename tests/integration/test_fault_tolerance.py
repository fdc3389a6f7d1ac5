"""Runs that are interrupted, corrupted, extended, concurrent or distributed, with real processes."""

import os
import resource
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

import pandas as pd
import pytest
from distributed import LocalCluster

import branchlab as bl
from branchlab.study.store import parquet

DATASET_COUNT = 24


@pytest.fixture
def log(plugin_path):
    return plugin_path.with_name("fits.log")


@pytest.fixture
def study(log):
    sectors = {"estimator": "mine:Sectors", "fixed": {"count": 3, "log": str(log), "delay": 0.04}}
    return bl.Study(lengths=5, noise_ratios=0.2, repeats=DATASET_COUNT, algorithms={"sectors": sectors})


def start_run(study, directory, n_jobs=1):
    # If the tests are a background job, Ctrl-C is ignored, and a child inherits that.
    code = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
        f"import branchlab as bl; bl.Study(**{study.model_dump()}).run('store', {n_jobs})"
    )
    return subprocess.Popen(
        [sys.executable, "-c", code],
        cwd=directory,
        stderr=subprocess.PIPE,
        text=True,
    )


def wait_for_fit_files(directory, count):
    deadline = time.monotonic() + 120
    while len(list_fit_files(directory)) < count:
        assert time.monotonic() < deadline
        time.sleep(0.01)


def list_fit_files(directory):
    return sorted(directory.glob("store/fits/*/*.parquet"))


def run_and_count_fits(study, log, **options):
    """Run the study, and return its results and the number of fits that it performed."""
    log.write_text("")
    results = study.run(log.with_name("store"), **{"n_jobs": 1} | options)
    return results, len(log.read_text().splitlines())


def assert_resumes(study, log, tmp_path):
    stored_count = len(list_fit_files(tmp_path))
    results, count = run_and_count_fits(study, log)
    assert 0 < count == DATASET_COUNT - stored_count < DATASET_COUNT
    pd.testing.assert_frame_equal(results, study.run(tmp_path / "uninterrupted", n_jobs=1))


@pytest.mark.parametrize(("stop_signal", "n_jobs"), [(signal.SIGINT, 1), (signal.SIGKILL, 2)])
def test_interrupted_run_keeps_completed_tasks_and_previous_study(study, log, tmp_path, stop_signal, n_jobs):
    earlier = bl.Study(lengths=2, noise_ratios=0, repeats=1).run(tmp_path / "store", n_jobs=1)
    earlier_files = list_fit_files(tmp_path)
    process = start_run(study, tmp_path, n_jobs)
    wait_for_fit_files(tmp_path, len(earlier_files) + 3)
    process.send_signal(stop_signal)
    process.communicate(timeout=60)  # the pipe closes only when the workers are gone too
    pd.testing.assert_frame_equal(bl.load_results(tmp_path / "store"), earlier)
    for path in earlier_files:
        path.unlink()
    assert_resumes(study, log, tmp_path)


def test_write_failure_is_reported_and_run_resumes(study, log, tmp_path):
    study.write_datasets(tmp_path / "store")
    process = start_run(study, tmp_path)
    wait_for_fit_files(tmp_path, 3)
    resource.prlimit(
        process.pid, resource.RLIMIT_FSIZE, (1000, 1000)
    )  # writes now fail halfway, as on a full disk
    assert "Completed tasks are kept" in process.communicate()[1]
    assert not list(tmp_path.rglob("*.partial"))
    assert_resumes(study, log, tmp_path)


def test_concurrent_run_is_rejected_and_first_succeeds(study, tmp_path):
    process = start_run(study, tmp_path)
    wait_for_fit_files(tmp_path, 1)
    process.send_signal(signal.SIGSTOP)
    try:
        with pytest.raises(bl.errors.StoreError, match="Another run"):
            study.run(tmp_path / "store")
    finally:
        process.send_signal(signal.SIGCONT)
    process.communicate()
    assert (process.returncode, len(bl.load_results(tmp_path / "store"))) == (0, DATASET_COUNT)


def test_only_missing_fits_are_computed(study, log, tmp_path, monkeypatch):
    values = study.model_dump() | {"repeats": 3}
    assert [
        run_and_count_fits(bl.Study(**values | {"repeats": repeats}), log)[1] for repeats in (3, 3, 5, 2)
    ] == [
        3,
        0,
        2,
        0,
    ]
    larger = bl.Study(**values | {"algorithms": {"Ward": "built-in", **values["algorithms"]}})
    results, count = run_and_count_fits(larger, log)
    assert count == 0
    pd.testing.assert_frame_equal(results, larger.run(tmp_path / "fresh", n_jobs=1))

    upgraded = parquet.get_library_versions() | {"numpy": "99"}
    monkeypatch.setattr(parquet, "get_library_versions", lambda: upgraded)
    assert run_and_count_fits(larger, log)[1] == 3
    studies = bl.list_studies(tmp_path / "store")
    assert [len(bl.load_results(tmp_path / "store", name)) for name in studies["study"]] == [6, 6, 2, 5, 3]


@pytest.mark.parametrize(("pattern", "refit_count"), [("fits/*/*", 1), ("datasets/*/*", 0), ("results", 0)])
@pytest.mark.parametrize("damage", [lambda data: data[:99], lambda data: data[:60] + bytes(40) + data[100:]])
def test_damaged_file_is_reported_and_regenerated(study, log, tmp_path, pattern, refit_count, damage):
    study = bl.Study(**study.model_dump() | {"repeats": 3})
    expected, _ = run_and_count_fits(study, log)
    path = next(tmp_path.glob(f"store/{pattern}.parquet"))
    path.write_bytes(damage(path.read_bytes()))
    with pytest.warns(UserWarning, match=f"{path} is damaged"):
        results, count = run_and_count_fits(study, log)
    assert count == refit_count
    pd.testing.assert_frame_equal(results, expected)
    assert all(len(bl.load_fit(tmp_path / "store", row).labels) == 300 for _, row in results.iterrows())


def test_dask_equals_local_run_despite_killed_worker_and_missing_plugin(study, log, plugin_path, tmp_path):
    study = bl.Study(**study.model_dump() | {"algorithms": {**study.algorithms, "FLASC": "built-in"}})
    local, killed = study.run(tmp_path / "local", n_jobs=1), []

    def kill_worker():
        wait_for_fit_files(tmp_path, 4)
        killed.append(int(log.read_text().split()[-1]))
        with suppress(ProcessLookupError):
            os.kill(killed[0], signal.SIGKILL)

    sys.path.remove(str(plugin_path.parent))  # workers inherit the path
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        sys.path.append(str(plugin_path.parent))
        killer = threading.Thread(target=kill_worker)
        killer.start()
        results, _ = run_and_count_fits(study, log, scheduler=cluster.scheduler_address)
        killer.join()
    assert killed[0] != os.getpid()
    pd.testing.assert_frame_equal(results, local)


def test_malformed_scheduler_address_is_reported(tmp_path):
    with pytest.raises(bl.errors.WorkerError, match="Cannot reach the Dask scheduler"):
        bl.Study(repeats=1).run(tmp_path, scheduler="nonsense://127.0.0.1:1")
