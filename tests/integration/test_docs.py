"""Every Python block of the README and the docs runs, and so does every command on the example data."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from branchlab.cli import app

ROOT = Path(__file__).parents[2]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
    for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "data/README.md"])
}
BLOCKS_BY_PAGE = {
    page: blocks
    for page, text in PAGES.items()
    if (blocks := re.findall(r"(?ms)^```(?:python|py)\n(.*?)^```", text))
}
COMMANDS_BY_PAGE = {
    page: commands
    for page, text in PAGES.items()
    if (commands := re.findall(r"(?m)^branchlab (.* data/.*)", text))
}


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "data", tmp_path / "data", ignore=shutil.ignore_patterns("generated"))
    monkeypatch.chdir(tmp_path)


def test_examples_are_found():
    assert {"README.md", "docs/finder.md", "docs/study.md"} <= set(BLOCKS_BY_PAGE)
    assert {"README.md", "docs/your-data.md"} <= set(COMMANDS_BY_PAGE)


@pytest.mark.usefixtures("workspace")
@pytest.mark.parametrize("page", BLOCKS_BY_PAGE)
def test_python_blocks_run_in_page_order(page):
    namespace = {"__name__": "__main__"}
    for index, block in enumerate(BLOCKS_BY_PAGE[page], 1):
        exec(compile(block, f"{page}, block {index}", "exec"), namespace)
    assert namespace["bl"].__name__ == "branchlab", "a page's blocks must include their own imports"


@pytest.mark.usefixtures("workspace")
@pytest.mark.parametrize("page", COMMANDS_BY_PAGE)
def test_commands_run_in_page_order(page):
    for command in COMMANDS_BY_PAGE[page]:
        result = CliRunner().invoke(app, shlex.split(command, comments=True), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        assert "missing from the report" not in result.stderr
