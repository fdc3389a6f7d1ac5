"""The command, the workspace and the notebooks, as a user runs them."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from typer.testing import CliRunner

import branchlab as bl
from branchlab.cli import app
from branchlab.workspace.layout import initialize_workspace
from branchlab.workspace.study_parameters import StudyParameters

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent
FIGURES = [
    *("centroid_spread_explainer", "flasc_ari", "flasc_centroid_spread", "hdbscan_ari"),
    *("labelling_example", "heatmap_avg_ari", "heatmap_centroid_spread"),
]
TINY_STUDY_ARGUMENTS = ["-p", "lengths", "5", "-p", "noise_ratios", "2e-1", "-p", "repeats", "1"]


def run_process(*arguments, **options):
    return subprocess.run(list(map(str, arguments)), capture_output=True, text=True, check=False, **options)


def invoke_command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def write_notebook(path, code):
    path.parent.mkdir(exist_ok=True)
    cells = [nbformat.v4.new_code_cell(code)]
    nbformat.write(
        nbformat.v4.new_notebook(cells=cells, metadata={"language_info": {"name": "python"}}), path
    )


def edit_parameters(path, **values):
    """Edit the parameters cell as a user does in JupyterLab."""
    notebook = nbformat.read(path, 4)
    (cell,) = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", []))
    for name, value in values.items():
        cell.source, count = re.subn(f"(?m)^{name} = .*", f"{name} = {value!r}", cell.source)
        assert count == 1
    nbformat.write(notebook, path)


def test_wheel_runs_explorer_command_in_empty_directory(tmp_path):
    assert run_process(sys.executable, "-m", "build", "-wn", "-o", tmp_path, ROOT).returncode == 0
    (wheel,) = tmp_path.glob("*.whl")
    shutil.unpack_archive(wheel, tmp_path / "site", "zip")
    assert not (tmp_path / "site/branchlab/data/generated").exists()
    for path in ROOT.glob("src/**/__pycache__/*.nb[ic]"):  # saves compiling the same source again
        target = tmp_path / "site" / path.relative_to(ROOT / "src")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, target)
    env = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    locations = run_process(
        sys.executable, "-c", "import _plotting, branchlab; print(_plotting, branchlab)", env=env, cwd="/"
    )
    assert locations.stdout.count(str(tmp_path)) == 2

    directory = tmp_path / "my {work}'s space"
    explorer = bl.Explorer(n_arms=4, min_samples=6, min_branch_size=9, noise_ratio=0.2)
    process = run_process(
        BIN / "branchlab",
        *shlex.split(explorer.command)[1:],
        "-p",
        "n_jobs",
        1,
        *("-p", "notebooks", "1-data,2-sweeps,3-results"),
        directory,
        env=env,
        cwd=tmp_path,
    )
    assert process.returncode == 0, process.stderr
    results = bl.load_results(directory / "data/generated/explored")
    assert (len(results), set(results["n_true"]), set(results["min_branch_size"].dropna())) == (30, {4}, {9})
    written = {path.name for path in (directory / "images/explored").iterdir()}
    assert written >= {f"branch_stability_{name}.{kind}" for name in FIGURES for kind in ("pdf", "png")}
    assert not (directory / "executed").exists()
    assert process.stdout.splitlines()[-3].startswith("FLASC: mean ARI")
    assert (tmp_path / "site/branchlab/notebooks/your-data.ipynb").exists()


def test_parameter_file_loads_workspace_plugins(plugin_path, tmp_path):
    (tmp_path / "mine.yaml").write_text(
        "notebooks: [1-data, 2-sweeps, 3-results, leaderboard]\n"
        "lengths: [5]\nnoise_ratios: [1e-1]\nrepeats: 1\nn_jobs: 1\ndata_folder: 2027\n"
        "algorithms:\n  <b>$x_$: {estimator: 'mine:Sectors', told: count}\n"
        "  failing: {estimator: 'mine:FailingEstimator', fixed: {failure: raise}}\n"
        "families:\n  lines: {generator: 'mine:make_two_blobs'}\n  disc: built-in\n",
        encoding="utf-16",
    )
    process = run_process(
        BIN / "branchlab", "run", tmp_path, "-f", tmp_path / "mine.yaml", "-p", "repeats", 2, cwd="/"
    )
    assert process.returncode == 0, process.stderr
    assert bl.summarize(bl.load_results(tmp_path / "2027"))["n_failed"].tolist() == [0, 4]
    assert "failing failed 4 times" in json.dumps(nbformat.read(tmp_path / "executed/leaderboard.ipynb", 4))
    assert (tmp_path / "images/leaderboard_overall.pdf").exists()


def test_plain_papermill_finds_workspace(tmp_path):
    initialize_workspace(tmp_path / "space")
    papermill = [BIN / "papermill", "space/notebooks/1-data.ipynb", "out.ipynb", *TINY_STUDY_ARGUMENTS]
    assert run_process(*papermill, cwd=tmp_path).returncode == 0
    assert (
        len(
            StudyParameters(
                lengths=5, noise_ratios=0.2, repeats=1, workspace=tmp_path / "space"
            ).load_datasets()
        )
        == 1
    )


def test_later_notebooks_use_the_design_edited_in_the_first(tmp_path):
    """The command starts in notebooks/, with two workers, and with a foreign kernel named python3 installed."""
    initialize_workspace(tmp_path)
    six_arms = {"six": {"generator": "branchlab:make_star", "fixed": {"n_arms": 6}}}
    edit_parameters(
        tmp_path / "notebooks/1-data.ipynb", lengths=[5, 42], noise_ratios=[0.1], repeats=3, families=six_arms
    )
    edit_parameters(
        tmp_path / "notebooks/2-sweeps.ipynb", min_branch_sizes=[7], min_cluster_sizes=[9], n_jobs=2
    )
    foreign_kernel = tmp_path / "jupyter/kernels/python3/kernel.json"
    foreign_kernel.parent.mkdir(parents=True)
    foreign_kernel.write_text(json.dumps({"argv": ["absent"], "display_name": "", "language": "python"}))
    env = os.environ | {"JUPYTER_PATH": str(tmp_path / "jupyter")}

    process = run_process(BIN / "branchlab", "run", cwd=tmp_path / "notebooks", env=env)
    assert process.returncode == 0, process.stderr
    assert not (tmp_path / "notebooks/notebooks").exists()
    # No progress bar, and no warning of leaked semaphores.
    assert [
        line for line in process.stderr.splitlines() if not line.startswith(("Running", "Compiling"))
    ] == []
    results = bl.load_results(tmp_path / "data/generated")
    assert (len(results), set(results["branch_length"])) == (6 * (4 + 2 + 1), {5, 42})
    kmeans_ari = results.loc[results["algorithm"] == "k-means", "ari"].mean()
    assert process.stdout.splitlines()[-1].startswith(f"k-means: mean ARI {kmeans_ari:.2f}, 95% spread 0.")
    sources = sorted(tmp_path.glob("notebooks/[0-9]*.ipynb"))
    assert len(sources) >= 4
    for source in sources:
        cells = nbformat.read(tmp_path / "executed" / source.name, 4).cells
        assert "Design: lengths [5, 42]; noise_ratios [0.1]; repeats 3" in json.dumps(cells)
        assert next(cell.execution_count for cell in cells if cell.cell_type == "code") == 1
    assert not re.search(
        "a third|three (arms|groups)", (tmp_path / "executed/4-hierarchies.ipynb").read_text("utf-8")
    )


def test_notebooks_share_no_variables_or_plot_settings(tmp_path):
    write_notebook(
        tmp_path / "notebooks/a.ipynb",
        "import matplotlib, os\nmatplotlib.rcParams['font.size'] = 99\nos.chdir('..')",
    )
    write_notebook(
        tmp_path / "notebooks/b.ipynb",
        "assert 'matplotlib' not in globals()\nimport matplotlib, os\n"
        "assert matplotlib.rcParams['font.size'] != 99 and os.path.exists('b.ipynb')",
    )
    result = invoke_command("run", tmp_path, "-p", "notebooks", "a,b,3-results")
    assert result.exit_code == 1
    assert "3-results stopped. data/generated has no results" in result.stderr


def test_progress_bar_leaves_no_widget_or_text_in_saved_notebook():
    code = (
        "import time\nfrom branchlab._utils.progress import create_progress_bar\n"
        "bar = create_progress_bar(2, 'step')\ntime.sleep(1.1)\nbar.update();"
    )
    notebook = nbformat.v4.new_notebook(
        cells=[nbformat.v4.new_code_cell(text) for text in (code, "bar.close()")]
    )
    texts = []
    NotebookClient(
        notebook,
        on_cell_executed=lambda **_: texts.append(
            [dict(output.data) for output in notebook.cells[0].outputs]
        ),
    ).execute(env={name: value for name, value in os.environ.items() if name != "TQDM_DISABLE"})
    assert "1/2" in texts[0][0]["text/plain"]
    assert texts[1] == [{"text/plain": ""}]


def test_package_import_loads_no_heavy_library():
    loaded = run_process(sys.executable, "-c", "import sys, branchlab; print(*sys.modules)").stdout.split()
    assert "branchlab" in loaded
    assert not {"numba", "pandas", "sklearn", "matplotlib"} & set(loaded)


def test_analysis_imports_neither_plugin_loader_nor_process_pool(tmp_path):
    code = (
        "import sys, branchlab as bl;"
        f"values = {{'table': {str(ROOT / 'data/krumsiek11.csv')!r}, 'out': 'out'}};"
        "bl.Report(bl.workspace.read_analysis_parameters(values).analyze()).save('out');"
        "print(*sys.modules)"
    )
    modules = set(run_process(sys.executable, "-c", code, cwd=tmp_path).stdout.split())
    assert "branchlab.report.page" in modules
    assert not {"branchlab._utils.plugins", "branchlab._utils.parallel", "branchlab.study"} & modules


def test_bug_in_notebook_shows_traceback(tmp_path):
    write_notebook(tmp_path / "notebooks/bug.ipynb", "def divide_by_zero():\n    1 / 0\ndivide_by_zero()")
    process = run_process(BIN / "branchlab", "run", tmp_path, "-p", "notebooks", "bug")
    assert process.returncode == 1
    assert all(text in process.stderr for text in ("Traceback", "divide_by_zero", "ZeroDivisionError"))


def test_unusable_temporary_directory_is_an_output_error(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
    result = invoke_command("run", tmp_path)
    assert (result.exit_code, result.stderr.count("\n")) == (1, 1)
    assert "Cannot write to the temporary directory" in result.stderr


def test_killed_kernel_prints_one_line(tmp_path):
    write_notebook(tmp_path / "notebooks/crash.ipynb", "import os\nos._exit(1)")
    result = invoke_command("run", tmp_path, "-p", "notebooks", "crash")
    assert (result.exit_code, "The kernel of crash stopped" in result.stderr) == (1, True)
