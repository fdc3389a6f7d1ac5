"""The study's figures show the numbers that they claim, for any parameters."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
import seaborn as sns

import _plotting as plot
import branchlab as bl
from branchlab.study.prose import findings
from branchlab.study.summary import CONDITION_COLUMNS, select_compared_fits, select_example_rows
from branchlab.workspace.study_parameters import StudyParameters


def run_study(directory, **values):
    results = StudyParameters(
        **{"lengths": [2, 18], "noise_ratios": [0, 0.5], "repeats": 2} | values
    ).study.run(directory, 1)
    compared = select_compared_fits(results)
    return results, compared, bl.summarize(compared, ["algorithm", *CONDITION_COLUMNS])


def test_panels_show_their_algorithms_values(tmp_path):
    results, compared, summary = run_study(tmp_path)
    panels = plot.heatmaps(summary, "spread_p95").axes[:2]
    for ax, name in zip(panels, ("FLASC", "k-means"), strict=True):
        spread = bl.centroid_spread(compared[compared["algorithm"] == name])
        expected = spread.groupby(CONDITION_COLUMNS)["centroid_spread"].quantile(0.95).unstack()
        assert ax.get_title() == name
        np.testing.assert_allclose(ax.collections[0].get_array(), expected)
        assert ax.collections[0].get_clim()[1] >= expected.max(axis=None)
    means = results.groupby(["cluster_selection_method", "min_cluster_size"])["ari"].mean().unstack()
    np.testing.assert_allclose(
        [line.get_ydata() for line in plot.hdbscan_curves(results).axes[0].lines], means
    )


@pytest.mark.parametrize(
    "values",
    [
        {"lengths": 3, "noise_ratios": 0, "repeats": 1},
        {"min_branch_sizes": 5, "branch_detection_methods": "full", "min_cluster_sizes": 200},
        {"algorithms": {"$\\bad_$": {"estimator": "sklearn.cluster:KMeans"}}, "families": ["20 dimensions"]},
    ],
)
@pytest.mark.integration
def test_figures_and_findings_handle_any_parameters(values, tmp_path):
    results, compared, summary = run_study(tmp_path, **values)
    figures = [
        *(plot.spread_explainer(compared, tmp_path), plot.labelling_example(compared, tmp_path)),
        *(
            plot.flasc_curves(results, "ari"),
            plot.flasc_curves(results, "spread"),
            plot.hdbscan_curves(results),
        ),
        *(plot.heatmaps(summary, "ari"), plot.heatmaps(summary, "spread_p95")),
    ]
    for figure in figures:
        figure.draw_without_rendering()
    for ax in figures[1].axes[1:]:
        row = (
            select_example_rows(compared)
            .set_index("algorithm", drop=False)
            .loc[ax.get_title().replace("\\$", "$")]
        )
        np.testing.assert_array_equal(ax.collections[0].get_offsets(), bl.load_fit(tmp_path, row).X[:, :2])
        assert ax.get_xlabel() == f"ARI {row['ari']:.2f}"
    for figure, score in zip(figures[-2:], ("ari", "spread_p95"), strict=True):
        for ax in figure.axes[:-1]:
            expected = summary[summary["algorithm"] == ax.get_title().replace("\\$", "$")][score]
            np.testing.assert_allclose(np.ma.filled(ax.collections[0].get_array(), np.nan).ravel(), expected)
    text = (
        findings.describe_means(compared)
        + findings.describe_wins(compared)
        + findings.describe_trends(summary)
    )
    assert "nan" not in (text + plot.score_table(compared).to_string()).lower()
    assert ("unknown" in text) == (values.get("repeats") == 1)


def test_saved_figure_has_its_size_and_reproducible_bytes(tmp_path):
    for name in "ab":
        figure = plot.sized_fig(0.5, 1)
        figure.subplots().plot([1, 2])
        plot.save_figure(figure, name, tmp_path, prefix="")
    assert figure.get_size_inches() * 2.54 == pytest.approx([6.95, 6.95])
    assert (tmp_path / "a.pdf").read_bytes() == (tmp_path / "b.pdf").read_bytes()


def test_only_legend_subtitles_are_left_aligned():
    ax = sns.lineplot(
        {"x": [1, 2], "y": [1, 2], "graph": ["a", "b"], "cut": ["c", "d"]},
        x="x",
        y="y",
        hue="graph",
        style="cut",
    )
    plot.adjust_legend_subtitles(ax.get_legend())
    ax.figure.draw_without_rendering()
    left = {text.get_text(): text.get_window_extent().x0 for text in ax.get_legend().texts}
    assert left["graph"] == left["cut"] < left["a"] == left["d"]


def test_heatmap_has_smallest_length_and_noise_at_lower_left(small_study):
    summary = bl.summarize(small_study[1].query("algorithm == 'k-means'"), CONDITION_COLUMNS)
    ax = plt.figure().subplots()
    bl.plots.plot_heatmap(summary, "ari", ax)
    assert (ax.get_xlim(), ax.get_ylim()) == ((0, 2), (0, 2))
    assert [label.get_text() for label in (*ax.get_xticklabels(), *ax.get_yticklabels())] == [
        "0",
        "0.47",
        "2",
        "18",
    ]


def test_flasc_curves_show_mean_ari_of_each_setting(small_study):
    results = small_study[1]
    by = ["branch_selection_method", "branch_detection_method", "min_branch_size"]
    drawn = [line.get_ydata() for line in plot.flasc_curves(results, "ari").axes[0].lines]
    np.testing.assert_allclose(drawn, results.groupby(by)["ari"].mean().unstack())


def test_spread_explainer_circle_has_95th_percentile_radius(small_study):
    directory, results = small_study
    fits = results.query("algorithm == 'k-means'")
    spread = bl.centroid_spread(fits.query("branch_length == 18 and noise_ratio > 0"))["centroid_spread"]
    (circle,) = plot.spread_explainer(fits, directory).axes[3].patches
    assert circle.radius == pytest.approx(np.percentile(spread, 95))


@pytest.mark.integration
def test_leaderboard_figures_show_each_algorithms_ari(tmp_path):
    bl.Study(lengths=5, noise_ratios=0.2, repeats=4, algorithms=["k-means", "Ward"]).run(tmp_path, 1)
    board = bl.leaderboard(tmp_path, timed_fits=1)
    for figure in (
        plot.leaderboard_overall(board.overall),
        plot.leaderboard_families(board.families, board.overall, "ari"),
    ):
        ax = figure.axes[0]
        np.testing.assert_allclose(ax.lines[0].get_xdata(), board.overall["ari"])
        assert [label.get_text() for label in ax.get_yticklabels()] == [
            f"{name} †" for name in board.overall["algorithm"]
        ]
