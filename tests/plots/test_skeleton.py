"""The skeleton on an embedding, its colours, its labels, and the report's panels."""

from itertools import combinations

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sample_analyses import analyze_many_groups

import branchlab as bl
from branchlab.plots import analysis as panels
from branchlab.plots.projection import interpolate_line
from branchlab.plots.style import NOISE_COLOR
from branchlab.report import figures

X, Y = bl.make_star(18, 0.1, points_per_arm=200, random_state=0)
FRAME = pd.DataFrame(X, [f"cell {row}" for row in range(len(X))], ["x", "y"])


@pytest.fixture(scope="module")
def finder():
    return bl.BranchFinder(n_resamples=0).fit(FRAME)


def warp_points(points):
    return np.column_stack([100 + points[:, 1] + points[:, 0] ** 2 / 10, -points[:, 0]])


def get_colors_by_row(ax, points):
    """Return the drawn colour of each of ``points``, found by its coordinates."""
    ax.figure.draw_without_rendering()
    colors = dict(
        zip(map(tuple, ax.collections[0].get_offsets()), ax.collections[0].get_facecolor(), strict=True)
    )
    return np.array([colors[tuple(point)] for point in points])


def test_skeleton_follows_a_nonlinear_embedding_with_a_shuffled_index(finder):
    embedding = pd.DataFrame(warp_points(X), FRAME.index, ["UMAP$1", "UMAP2"]).sample(frac=1, random_state=0)
    ax = bl.plot_skeleton(finder, FRAME, embedding=embedding)
    assert (ax.get_xlabel(), len(ax.lines)) == ("UMAP$1", 3)
    for drawn, line in zip(ax.lines, finder.skeleton_.values(), strict=True):
        expected = warp_points(interpolate_line(line, np.linspace(0, 1, len(drawn.get_xydata()))))
        assert np.median(np.linalg.norm(drawn.get_xydata() - expected, axis=1)) < 0.5
        np.testing.assert_allclose(drawn.get_xydata()[0], ax.lines[0].get_xydata()[0])  # the fork


def test_categorical_color_matches_its_legend(finder):
    names = pd.Series(np.array(["_$a^$", "b", None])[Y], FRAME.index, name="$kind_$")
    ax = bl.plot_skeleton(finder, FRAME, color=names.iloc[::-1])
    colors, legend = get_colors_by_row(ax, X), ax.get_legend()
    assert [text.get_text() for text in legend.get_texts()] == [r"_\$a^\$", "b", "missing"]
    expected = mpl.colors.to_rgba_array([handle.get_color() for handle in legend.legend_handles])
    np.testing.assert_allclose(colors, expected[Y])
    assert len(np.unique(expected, axis=0)) == 3


def test_continuous_color_has_a_color_bar_and_grey_for_missing(finder):
    ax = bl.plot_skeleton(finder, FRAME, color="x")
    expected = mpl.colormaps["viridis"]((X[:, 0] - X[:, 0].min()) / np.ptp(X[:, 0]))
    np.testing.assert_allclose(get_colors_by_row(ax, X), expected)
    assert ax.figure.axes[1].get_ylabel() == "x"
    ax = bl.plot_skeleton(finder, X, color=np.where(Y == 0, np.nan, X[:, 0]))
    assert (get_colors_by_row(ax, X) == NOISE_COLOR).all(axis=1).tolist() == (Y == 0).tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"embedding": X[1:]}, "embedding must have 600 rows"),
        ({"embedding": X[:, :1]}, "at least 2 columns"),
        ({"embedding": X * np.nan}, "embedding must be finite"),
        ({"embedding": "umap"}, "real numbers"),
        ({"color": Y[1:]}, "color must hold one value for each of 600 rows"),
        ({"color": "z"}, "Unknown column 'z'"),
    ],
)
def test_invalid_embedding_or_color_raises(finder, options, message):
    with pytest.raises(bl.InputError, match=message):
        bl.plot_skeleton(finder, FRAME, **options)


def draw_panel(plot):
    analysis, figure = analyze_many_groups(), Figure(figures.LARGE_SIZE)
    with mpl.rc_context({"font.size": figures.FONT_SIZE}):
        plot(analysis, panels.project_analysis(analysis, None), figure.add_axes((0, 0, 1, 1)))
    figure.draw_without_rendering()
    return figure.axes[0]


@pytest.mark.parametrize("plot", [panels.plot_analysis_groups, panels.plot_flat_layout])
def test_labels_of_thirty_groups_are_inside_the_figure_and_disjoint(plot):
    ax = draw_panel(plot)
    assert [text.get_text() for text in ax.texts] == list(map(str, range(30)))
    boxes = [text.get_window_extent().padded(-0.5) for text in ax.texts]
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))
    assert all(ax.figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


@pytest.mark.parametrize("plot", [panels.plot_known_labels, panels.plot_flat_layout])
def test_picture_by_known_label_draws_every_cluster(plot):
    markers = draw_panel(plot).collections[0]
    assert len(markers.get_offsets()) == len(analyze_many_groups().frame)
    assert len(np.unique(markers.get_facecolor(), axis=0)) == 30
