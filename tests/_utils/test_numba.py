"""Compiling and caching kernels."""

import logging
import os
import runpy
import time

import numba

from branchlab._utils import numba as _numba

SOURCE = "from branchlab._utils.numba import compile_kernel\n@compile_kernel\ndef increment(x):\n    return x + 1\n"


def load_kernel(path):
    return runpy.run_path(str(path), run_name="branchlab.sample")["increment"]


def test_kernel_runs_uncached_without_writable_directory(tmp_path, monkeypatch):
    (tmp_path / "module.py").write_text(SOURCE)
    (tmp_path / "__pycache__").touch()  # unlike permissions, a file in the way also stops root
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "__pycache__"))
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    kernel = load_kernel(tmp_path / "module.py")
    assert (kernel(1), kernel.stats.cache_path) == (2, None)
    assert not _numba.is_missing_from_cache(kernel)  # precompiling could not fill a cache


def test_compilation_is_logged_but_cache_hit_is_not(tmp_path, monkeypatch, caplog):
    (tmp_path / "module.py").write_text(SOURCE)
    caplog.set_level(logging.INFO, "branchlab")
    for expected_count in (1, 0):
        caplog.clear()
        monkeypatch.setattr(_numba._compilation_logger, "has_logged", False)
        assert load_kernel(tmp_path / "module.py")(1) == 2
        assert caplog.text.count("Compiling") == expected_count


def test_kernel_is_missing_from_cache_before_compilation_and_after_an_edit(tmp_path):
    source_path = tmp_path / "module.py"
    source_path.write_text(SOURCE)
    kernel = load_kernel(source_path)
    assert _numba.is_missing_from_cache(kernel)
    kernel(1)
    assert not _numba.is_missing_from_cache(kernel)
    os.utime(source_path, (time.time() + 60,) * 2)
    assert _numba.is_missing_from_cache(kernel)


def test_generated_function_of_another_library_compiles(monkeypatch):
    monkeypatch.setattr(_numba._compilation_logger, "has_logged", False)
    function = eval("lambda x: x + 1", {})  # like numba's own generated functions, it has no module
    assert function.__module__ is None
    assert numba.njit(function)(1) == 2
