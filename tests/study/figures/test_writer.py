"""Writing figures in a worker process."""

import matplotlib as mpl
import pytest

from branchlab.plots.style import create_figure, create_theme, save_figure
from branchlab.study.figures.writer import FigureWriter


def create_line_figure(title):
    figure = create_figure()
    figure.subplots().plot([1, 2])
    figure.suptitle(title)
    return figure


def test_writer_matches_save_figure_and_raises_the_error_of_another_figure(tmp_path):
    writer = FigureWriter(tmp_path, prefix="")
    with mpl.rc_context(create_theme()):
        save_figure(create_line_figure("title"), "expected", tmp_path, prefix="")
        writer.save(create_line_figure(r"$\undefined$"), "invalid")
        figure = create_line_figure("title")
        writer.save(figure, "actual")
        figure.clear()
    with pytest.raises(ValueError, match="undefined"):
        writer.wait()
    for suffix in ("pdf", "png"):
        assert (tmp_path / f"actual.{suffix}").read_bytes() == (tmp_path / f"expected.{suffix}").read_bytes()
    assert len(list(tmp_path.iterdir())) == 4
