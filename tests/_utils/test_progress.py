"""Progress bars outside notebooks."""

import io

import pytest

from branchlab._utils.progress import create_progress_bar


@pytest.mark.parametrize("is_terminal", [False, True])
def test_bar_is_drawn_only_on_terminal(is_terminal, monkeypatch):
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    monkeypatch.setattr("sys.stderr", stream)
    monkeypatch.delenv("TQDM_DISABLE", raising=False)
    with create_progress_bar(2, "step") as bar:
        bar.refresh()
    assert ("0/2" in stream.getvalue()) == is_terminal
