"""The local worker processes."""

import os
import subprocess
import sys

import joblib
import pytest

from branchlab._utils.parallel import map_with_processes


def test_worker_runs_exit_handlers_of_preloaded_libraries(tmp_path):
    # The handler is registered before the worker's initializer runs, as an imported library's would be.
    (tmp_path / "sitecustomize.py").write_text(
        "import atexit, os, pathlib\natexit.register(lambda: pathlib.Path(f'exited-{os.getpid()}').touch())\n"
    )
    code = (
        "import os; from branchlab._utils.parallel import map_with_processes;"
        "print(*map_with_processes(lambda _: os.getpid(), [0], 2, preload='json'))"
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    worker_pid = subprocess.check_output(
        [sys.executable, "-c", code], cwd=tmp_path, env=environment, text=True
    )
    assert (tmp_path / f"exited-{worker_pid.strip()}").exists()


@pytest.mark.parametrize(
    "config", [{"backend": "threading"}, {"backend": "multiprocessing"}, {"require": "sharedmem"}]
)
def test_workers_are_processes_under_any_parallel_config(config):
    with joblib.parallel_config(**config):
        worker_pids = list(map_with_processes(lambda _: os.getpid(), range(3), 2, preload="json"))
    assert len(worker_pids) == 3
    assert os.getpid() not in worker_pids


def test_orphaned_worker_exits_although_getppid_is_constant():
    # The monitored process is not the worker's parent, so os.getppid() never changes, as on Windows.
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as monitored:
        code = (
            "from branchlab._utils.parallel import _initialize_worker;"
            f"_initialize_worker({monitored.pid}, 'json'); print(flush=True); input()"
        )
        with subprocess.Popen(
            [sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        ) as worker:
            worker.stdout.readline()
            with pytest.raises(subprocess.TimeoutExpired):
                worker.wait(timeout=0.6)
            monitored.kill()
            assert worker.wait(timeout=30) == 1
