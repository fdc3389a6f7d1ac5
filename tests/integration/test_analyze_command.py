"""``branchlab analyze``, run as a user runs it."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from typer.testing import CliRunner

import branchlab as bl
from branchlab._utils.paths import get_resource_directory
from branchlab.cli import app
from branchlab.workspace import analysis_run
from branchlab.workspace.analysis_run import NOTEBOOK_NAME
from branchlab.workspace.cells import has_tag
from branchlab.workspace.layout import initialize_workspace


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def invoke_analyze(*arguments):
    return CliRunner().invoke(app, ["analyze", *map(str, arguments)])


@pytest.fixture(scope="module")
def completed_run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("run") / 'it\'s a "{folder}" é'
    directory.mkdir()
    cells = pd.read_csv(get_resource_directory() / "data" / "krumsiek11.csv").rename(
        columns={"cell_type": "$type, 2"}
    )
    cells.assign(cell="=" + cells["cell"]).to_csv(
        directory / "my cells.csv", index=False, sep=";", decimal=","
    )
    result = invoke_analyze(directory / "my cells.csv", "--labels", "$type, 2", "--out", directory / "out")
    assert result.exit_code == 0, result.output
    return directory, result


def test_example_assigns_each_fate_its_own_branch(completed_run):
    directory, result = completed_run
    names = {path.name for path in (directory / "out").glob("[!.]*")}
    assert names == {"labels.csv", "branches.csv", "markers.csv", "report.html", "your-data.ipynb"}
    labels, branches = (pd.read_csv(directory / "out" / name) for name in ("labels.csv", "branches.csv"))
    assert "steps of a series, so p-values do not hold" in " ".join(result.stdout.split())
    assert branches[["p_value", "evidence"]].isna().all(axis=None)
    assert (len(labels), labels["cell"][0]) == (640, "'=run1_t000")
    assert branches["size"].tolist() == labels["label"].value_counts()[branches["label"]].tolist()
    fates = pd.crosstab(labels["$type, 2"], labels["label"]).drop("progenitor")
    assert fates.idxmax(axis=1).nunique() == 4
    assert fates.max(axis=1).min() >= 72


def test_example_continuum_is_one_cluster(completed_run):
    directory, result = completed_run
    branches = pd.read_csv(directory / "out" / "branches.csv")
    assert result.stdout.startswith(f"The rows form one cluster with {len(branches)} branches.")


def test_flags_reach_the_outputs_and_an_edited_notebook_is_kept(completed_run, tmp_path):
    shutil.copytree(completed_run[0] / "out", tmp_path, dirs_exist_ok=True)
    edited = (tmp_path / NOTEBOOK_NAME).read_bytes().replace(b"alpha = 0.05", b"alpha = 0.01")
    (tmp_path / NOTEBOOK_NAME).write_bytes(edited)
    table = get_resource_directory() / "data" / "simulated_cells.csv"
    result = invoke_analyze(table, "--clusters", "cell_type", "--metric", "cosine", "--out", tmp_path)
    assert result.exit_code == 0, result.output
    assert (tmp_path / NOTEBOOK_NAME).read_bytes() == edited
    assert "Kept your-data.ipynb" in result.stderr
    assert "your-data-2.ipynb" in result.stdout
    assert "4 given clusters" in result.stdout
    assert "Metric: Cosine" in result.stdout
    labels = pd.read_csv(tmp_path / "labels.csv")
    assert labels["cluster"].tolist() == pd.factorize(labels["cell_type"], sort=True)[0].tolist()
    assert ">megakaryocyte</td>" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_invalid_input_prints_one_line_and_preserves_outputs(completed_run):
    directory, _ = completed_run
    before = read_files(directory / "out")
    result = invoke_analyze(
        directory / "my cells.csv", "--columns", "Gata1,Gatta2", "--out", directory / "out"
    )
    assert result.exit_code == 1
    assert result.stderr == "Error: my cells.csv: Unknown column 'Gatta2'. Did you mean 'Gata2'?\n"
    assert read_files(directory / "out") == before


def test_written_notebook_has_one_parameters_cell_with_values_and_comments(completed_run):
    directory, _ = completed_run
    cells = nbformat.read(directory / "out" / NOTEBOOK_NAME, as_version=4).cells
    (cell,) = (cell for cell in cells if re.search(r"(?m)^table = ", cell.source))
    values = {}
    exec(cell.source, {}, values)
    assert (values["table"], values["labels"]) == (str(directory / "my cells.csv"), "$type, 2")
    assert all("  # " in line for line in cell.source.splitlines())
    assert not any("simulated" in cell.source for cell in cells)


def test_copied_notebook_uses_edited_values_and_writes_beside_itself(completed_run, tmp_path):
    """Also, a failing figure leaves the other outputs, and an edited result is kept."""
    original = completed_run[0] / "out"
    before = read_files(original)
    initialize_workspace(tmp_path)  # relative paths would resolve to this enclosing workspace
    copy = Path(shutil.copytree(original, tmp_path / "copy"))
    (copy / "labels.csv").write_text("edited")
    notebook = nbformat.read(copy / NOTEBOOK_NAME, as_version=4)
    (cell,) = (cell for cell in notebook.cells if has_tag(cell, "parameters"))
    cell.source = cell.source.replace("n_branches = None", "n_branches = 2")
    cell.source += "\nimport matplotlib.figure\nmatplotlib.figure.Figure.savefig = None"
    nbformat.write(notebook, copy / NOTEBOOK_NAME)

    papermill = Path(sys.executable).with_name("papermill")
    subprocess.run([papermill, f"copy/{NOTEBOOK_NAME}", "rerun.ipynb"], cwd=tmp_path, check=True)
    assert read_files(original) == before
    assert (copy / "labels.csv").read_text() == "edited"
    assert pd.read_csv(copy / "labels-2.csv")["label"].max() == 1
    assert "not callable" in (copy / "report-2.html").read_text(encoding="utf-8")
    assert "Kept labels.csv" in (tmp_path / "rerun.ipynb").read_text(encoding="utf-8")


def test_failed_run_removes_the_directories_that_it_created(tmp_path):
    result = invoke_analyze(tmp_path / "absent.csv", "--out", tmp_path / "new" / "out")
    assert (result.exit_code, list(tmp_path.iterdir())) == (1, [])


def test_written_notebook_is_valid_and_has_no_output_of_the_example(completed_run):
    notebook = nbformat.read(completed_run[0] / "out" / NOTEBOOK_NAME, as_version=4)
    nbformat.validate(notebook)
    assert [cell for cell in notebook.cells if cell.get("outputs") or cell.get("execution_count")] == []


def test_damaged_packaged_notebook_is_reported_before_the_analysis(tmp_path, monkeypatch):
    monkeypatch.setattr(analysis_run, "get_resource_directory", lambda: tmp_path)
    result = invoke_analyze("absent.csv", "--out", tmp_path)
    assert (result.exit_code, "your-data.ipynb must be a notebook" in result.stderr) == (1, True)


def test_error_names_flag_in_command_and_argument_in_library(tmp_path):
    (tmp_path / "t.csv").write_text("x;y\n1.234;5\n2.345;6\n")
    assert "Set --decimal to" in invoke_analyze(tmp_path / "t.csv", "--out", tmp_path / "out").stderr
    with pytest.raises(bl.errors.TableError, match="Set `decimal` to"):
        bl.analyze(tmp_path / "t.csv")


def test_tips_set_the_lineages_of_the_files_and_the_notebook(tmp_path):
    X, arms = bl.make_star(18, 0.1, random_state=0)
    frame = pd.DataFrame(X, columns=["x", "y"]).assign(kind=pd.Series(["stem", "B", "T, naive"])[arms].array)
    frame.to_csv(tmp_path / "cells.csv", index=False)
    result = invoke_analyze(
        tmp_path / "cells.csv", "--root", "kind=stem", "--tips", "T, naive,B", "--out", tmp_path
    )
    assert result.exit_code == 0, result.output
    assert pd.read_csv(tmp_path / "lineages.csv")["name"].tolist() == ["T, naive", "B"]
    assert pd.read_csv(tmp_path / "labels.csv")["fate_0"][arms == 2].min() > 0.5
    assert "tips = 'T, naive,B'" in (tmp_path / NOTEBOOK_NAME).read_text(encoding="utf-8")
