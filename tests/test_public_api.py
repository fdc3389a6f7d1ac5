"""The top-level names and their documentation."""

import inspect
import pkgutil
from pathlib import Path

import pytest
from numpydoc.docscrape import NumpyDocString
from numpydoc.validate import validate

import _plotting
import branchlab as bl
from branchlab._utils.config import read_yaml

ROOT = Path(__file__).parents[1]

# The optional extended summary and See Also section, and the position of the opening quotes.
IGNORED_NUMPYDOC_CHECKS = {"ES01", "SA01", "GL01"}
PUBLIC_NAMES = [
    f"{module.__name__}.{name}"
    for module in (bl, bl.pl, bl.plots, bl.tl, bl.workspace)
    for name in module.__all__
    if callable(getattr(module, name))
]
PUBLIC_METHODS = [
    f"branchlab.{owner.__name__}.{name}"
    for owner in (bl.Explorer, bl.Report, bl.Study)
    for name, member in vars(owner).items()
    if inspect.isfunction(member) and not name.startswith("_")
]


@pytest.mark.filterwarnings("ignore:Widget.* is deprecated")  # numpydoc reads every inherited attribute
@pytest.mark.parametrize("name", PUBLIC_NAMES + PUBLIC_METHODS)
def test_public_docstring_is_valid_numpydoc(name):
    ignored = IGNORED_NUMPYDOC_CHECKS | ({"EX01"} if name in PUBLIC_METHODS else set())
    ignored |= {"PR01", "PR02"} if name == "branchlab.Study" else set()  # its fields are checked below
    ignored |= {"PR01", "EX01"} if name == "branchlab.Trajectory" else set()  # a result, never constructed
    assert [error for error in validate(name)["errors"] if error[0] not in ignored] == []


def test_study_docstring_lists_every_field():
    documented = [parameter.name for parameter in NumpyDocString(inspect.getdoc(bl.Study))["Parameters"]]
    assert documented == list(bl.Study.model_fields)


@pytest.mark.parametrize("name", PUBLIC_NAMES)
def test_public_name_is_in_api_reference(name):
    assert name in (ROOT / "docs/api.md").read_text().split()


def test_version_matches_citation_file():
    assert read_yaml((ROOT / "CITATION.cff").read_text())["version"] == bl.__version__


def test_documented_deep_imports_resolve():
    for path in (
        "plots.skeleton:plot_skeleton",
        "plots.trees:plot_condensed_tree",
        "report.page:Report",
        "study.trees:score_trees",
    ):
        assert pkgutil.resolve_name(f"branchlab.{path}") is getattr(bl, path.partition(":")[2])


def test_every_plotting_name_resolves():
    assert [name for name in dir(_plotting) if not callable(getattr(_plotting, name))] == ["DISPLAY_NAMES"]
    assert not hasattr(_plotting, "unknown")
