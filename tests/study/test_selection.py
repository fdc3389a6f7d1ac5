"""Selection by stability on a study's datasets, and its figures."""

import numpy as np
import pytest
from flasc import FLASC
from reference import SMALL_STUDY, STUDY_FLASC
from sklearn.cluster import AgglomerativeClustering

import _plotting as plot
import branchlab as bl
from branchlab.study.store.schema import KEY_COLUMNS, DatasetKey

ALGORITHMS = bl.Study(**SMALL_STUDY).algorithms
X = bl.make_star(18, 0.1, points_per_arm=20, random_state=0)[0]


def test_strategies_equal_a_direct_sweep(small_study):
    directory, results = small_study
    datasets = bl.load_datasets(directory)
    selections = plot.compare_selections(results, datasets, ALGORITHMS, max_datasets=4, n_jobs=1)
    assert selections["algorithm"].tolist() == ["FLASC"] * 4 + ["HDBSCAN*"] * 4
    row = selections.iloc[3]
    dataset = datasets.merge(selections.iloc[[3]][KEY_COLUMNS]).iloc[0]
    seed = DatasetKey(*row[KEY_COLUMNS]).get_random_state()
    grid = ALGORITHMS["FLASC"].grid
    result = bl.sweep(
        FLASC(**STUDY_FLASC), grid, dataset.X, dataset.y, True, n_resamples=8, random_state=seed
    )
    aris = result.table["ari"]
    tuned_index = (
        results.query("algorithm == 'FLASC'")["ari"].to_numpy().reshape(-1, 48).mean(axis=0).argmax()
    )
    assert row[["selected", "tuned", "best", "average"]].tolist() == pytest.approx(
        [aris[result.best_index], aris[tuned_index], aris.max(), aris.mean()]
    )
    flasc_rows = selections.iloc[:4]
    assert f"mean ARI of {flasc_rows['selected'].mean():.2f}" in plot.describe_selections(selections)
    lines = {line.get_label(): line for line in plot.selection_curves(selections).axes[0].lines}
    expected = flasc_rows.groupby("noise_ratio")["selected"].mean()
    np.testing.assert_allclose(lines["Selected by stability"].get_ydata(), expected)


def test_study_without_a_grid_has_nothing_to_select(small_study):
    directory, results = small_study
    algorithms = {"k-means": ALGORITHMS["k-means"]}
    selections = plot.compare_selections(results, bl.load_datasets(directory), algorithms, n_jobs=1)
    assert "no grid" in plot.describe_selections(selections)
    assert "no grid" in plot.selection_curves(selections).axes[0].texts[0].get_text()


def test_plot_shows_every_score_and_marks_the_selection():
    grid = {"linkage": ["ward", "single"], "n_clusters": [5, 2, 3]}
    result = bl.sweep(AgglomerativeClustering(), grid, X, n_resamples=2)
    table, best = result.table, result.table.iloc[result.best_index]
    lines = {line.get_label(): line.get_xydata().tolist() for line in bl.plot_stability(result).lines}
    assert lines["linkage=single"] == table.loc[[4, 5, 3], ["n_clusters", "selection_score"]].values.tolist()
    assert table.loc[[4, 5, 3], ["n_clusters", "stability"]].values.tolist() in lines.values()
    assert lines["Selected"] == [[best["n_clusters"], best["selection_score"]]]
    ticks = bl.plot_stability(result, x="linkage").get_xticklabels()
    assert [tick.get_text() for tick in ticks] == ["ward", "single"]


@pytest.mark.parametrize(
    ("grid", "n_resamples", "x", "message"),
    [
        ({"n_clusters": [2]}, 0, None, "n_resamples"),
        ({}, 1, None, "at least one parameter"),
        ({"n_clusters": [2]}, 1, "n_cluster", "Did you mean"),
    ],
)
def test_plot_rejects_what_it_cannot_draw(grid, n_resamples, x, message):
    with pytest.raises(bl.InputError, match=message):
        bl.plot_stability(bl.sweep(AgglomerativeClustering(), grid, X, n_resamples=n_resamples), x=x)


def test_failing_setting_is_not_selected(tmp_path):
    algorithm = {"estimator": "hdbscan:HDBSCAN", "grid": {"metric": ["haversine_typo", "euclidean"]}}
    study = bl.Study(lengths=5, noise_ratios=0.2, repeats=1, algorithms={"mine": algorithm})
    results = study.run(tmp_path, n_jobs=1)
    selections = plot.compare_selections(results, bl.load_datasets(tmp_path), study.algorithms, n_jobs=1)
    assert (results["error"].count(), selections["setting"].tolist()) == (1, ["metric=euclidean"])
