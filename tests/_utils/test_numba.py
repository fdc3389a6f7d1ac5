"""Compiling and caching kernels."""

import runpy
import subprocess
import sys

import numba

SOURCE = "from branchlab._utils.numba import compile_kernel\n@compile_kernel\ndef increment(x):\n    return x + 1\n"


def test_kernel_runs_uncached_without_writable_directory(tmp_path, monkeypatch):
    (tmp_path / "module.py").write_text(SOURCE)
    (tmp_path / "__pycache__").touch()  # unlike permissions, a file in the way also stops root
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "__pycache__"))
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    assert runpy.run_path(str(tmp_path / "module.py"))["increment"](1) == 2
    assert list(tmp_path.rglob("*.nbi")) == []


def run_python(code, directory):
    code = f"import logging\nlogging.basicConfig()\nlogging.getLogger('branchlab').setLevel('INFO')\n{code}"
    return subprocess.run(
        [sys.executable, "-c", code], cwd=directory, capture_output=True, text=True, check=True
    )


def test_compilation_is_logged_once_and_a_cache_hit_never(tmp_path):
    (tmp_path / "module.py").write_text(SOURCE)
    code = (
        "import branchlab\nbranchlab.__path__.append('.')\nfrom branchlab.module import increment\n"
        "print(increment(1), increment(1.5))"
    )
    for expected_count in (1, 0):
        process = run_python(code, tmp_path)
        assert (process.stdout, process.stderr.count("Compiling")) == ("2 2.5\n", expected_count)


def test_generated_function_of_another_library_compiles_without_a_message(tmp_path):
    """Like numba's own generated functions, the result of this ``eval`` has no module."""
    code = "import branchlab._utils.numba, numba\nprint(numba.njit(eval('lambda x: x + 1', {}))(1))"
    process = run_python(code, tmp_path)
    assert (process.stdout, process.stderr) == ("2\n", "")
