"""The pytest settings that the tests and the doctests share."""

import os
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import pytest
from hypothesis import settings

from branchlab._utils.tuning import raise_collection_threshold

raise_collection_threshold()
matplotlib.use("agg")
settings.register_profile("quick", max_examples=150, deadline=None, derandomize=True, database=None)
settings.register_profile("thorough", max_examples=5000, deadline=None, database=None)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))

INTEGRATION_DIRECTORY = Path(__file__).parent / "tests" / "integration"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if INTEGRATION_DIRECTORY in item.path.parents:
            item.add_marker(pytest.mark.integration)


@pytest.fixture(autouse=True)
def _isolate_test(request):
    """Run each doctest in an empty directory, and close every test's pyplot figures."""
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
    yield
    plt.close("all")
