"""The commands' arguments and messages, without running a notebook."""

import inspect
import warnings
from pathlib import Path

import pytest
from typer.testing import CliRunner

import branchlab as bl
from branchlab.analysis.options import list_options
from branchlab.cli import app, study
from branchlab.cli.study import _parse_parameter
from branchlab.workspace import layout

ROOT = Path(__file__).parents[2]


def invoke_command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def test_every_analysis_option_is_a_flag_and_a_keyword():
    help_text = invoke_command("analyze", "--help").stdout
    for option in list_options():
        assert "--" + option.external_name.replace("_", "-") in help_text
        assert inspect.signature(bl.analyze).parameters[option.name].default == option.default


@pytest.mark.parametrize(
    ("flag", "value"), [("--alpha", "0.9"), ("--seed", "-1"), ("--n-branches", "x"), ("--scaling", "log")]
)
def test_invalid_analysis_option_is_named_by_its_flag(flag, value, tmp_path):
    result = invoke_command("analyze", "t.csv", "--out", tmp_path / "out", flag, value)
    assert (result.exit_code, len(result.stderr.splitlines())) == (1, 1)
    assert flag in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-p", "repeat", "2"], "Did you mean 'repeats'"),
        (["-p", "noise_ratios", "-0.1"], "noise_ratios"),
        (["-p", "lengths", "[]"], "empty"),
        (["-p", "min_branch_sizes", "1"], "min_branch_sizes"),
        (["-p", "branch_selection_methods", "best"], "'eom' or 'leaf'"),
        (["-p", "algorithms", "Ward", "-p", "min_branch_sizes", "4"], "does not list"),
        (["-p", "algorithms", "{a: {estimator: 'no:Such'}}"], "Cannot import"),
        (["-p", "notebooks", "3-result"], "Did you mean '3-results'"),
        (["-p", "executed_directory", "notebooks"], "must differ from notebooks"),
        (["-f", "absent.yaml"], "absent.yaml"),
        (["-f", ROOT / "Makefile"], "YAML"),
    ],
)
def test_invalid_parameter_prints_one_line_before_writing(arguments, message, tmp_path):
    result = invoke_command("run", tmp_path / "space", *arguments)
    assert (result.exit_code, len(result.stderr.splitlines())) == (1, 1)
    assert message in result.stderr
    assert not (tmp_path / "space").exists()


def test_warning_is_one_line_without_a_source_location(tmp_path, monkeypatch):
    monkeypatch.setattr(study, "initialize_workspace", lambda _: warnings.warn("Look", stacklevel=1) or [])
    assert invoke_command("init", tmp_path).stderr == "Warning: Look\n"


def test_unwritable_workspace_is_reported(tmp_path):
    (tmp_path / "file").touch()
    result = invoke_command("run", tmp_path / "file")
    assert (result.exit_code, "it is a file" in result.stderr) == (1, True)


def test_init_upgrades_unedited_files_and_keeps_edited_files(tmp_path, monkeypatch):
    source, workspace = tmp_path / "package/notebooks", tmp_path / "space"
    source.mkdir(parents=True)
    monkeypatch.setattr(layout, "get_resource_directory", lambda: source.parent)
    for release in ("old", "new"):
        for name in ("a", "b"):
            (source / f"{name}.ipynb").write_text(release)
        output = invoke_command("init", workspace).stdout
        if release == "old":
            (workspace / "notebooks/a.ipynb").write_text("mine")
    assert [(workspace / f"notebooks/{name}.ipynb").read_text() for name in "ab"] == ["mine", "new"]
    assert "Kept your edited notebooks/a.ipynb" in output


def test_enclosing_workspace_is_not_an_unrelated_project(tmp_path):
    for name in ("notebooks", "data", "new"):
        (tmp_path / name).mkdir()
    assert layout.find_enclosing_workspace(tmp_path / "new") == tmp_path / "new"
    assert layout.find_enclosing_workspace(ROOT / "notebooks") == ROOT


@pytest.mark.parametrize(
    ("text", "expected"),
    [("7", 7), ("0.5", 0.5), ("None", None), ("True", True), ("007", "007"), ("1e-3", "1e-3")],
)
def test_parameter_text_is_converted_only_without_loss(text, expected):
    _, value = _parse_parameter(f"name={text}")
    assert (value, type(value)) == (expected, type(expected))
