"""The dependencies that ``pyproject.toml`` declares."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
DEVELOPMENT_EXTRAS = {"benchmark", "docs", "test"}


def read_requirements():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [
        lines for name, lines in project["optional-dependencies"].items() if name not in DEVELOPMENT_EXTRAS
    ]
    requirements = [Requirement(line) for lines in (project["dependencies"], *extras) for line in lines]
    return {canonicalize_name(requirement.name): requirement.specifier for requirement in requirements}


def test_every_imported_package_is_declared():
    nodes = [node for path in ROOT.glob("src/**/*.py") for node in ast.walk(ast.parse(path.read_bytes()))]
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    modules += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    packages = {module.partition(".")[0] for module in modules} - {"branchlab", *sys.stdlib_module_names}
    distributions, declared = packages_distributions(), set(read_requirements())
    assert "numpy" in packages
    assert [
        package
        for package in packages
        if declared.isdisjoint(map(canonicalize_name, distributions.get(package, [package])))
    ] == []


def test_fast_hdbscan_bound_excludes_release_without_branch_detector():
    assert "0.2.0" not in read_requirements()["fast-hdbscan"]
