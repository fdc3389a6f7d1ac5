"""Labelled tables as families of a study."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_1samp
from sklearn.datasets import load_iris
from sklearn.metrics import adjusted_rand_score

import branchlab as bl
from branchlab.study import runner
from branchlab.study.families import FAMILIES, resolve_table_paths
from branchlab.study.leaderboard import find_significant_losses

IRIS = pd.DataFrame(load_iris().data, columns=list("abcd")).assign(species=load_iris().target - 1)


def create_study(path, algorithms=("Ward",), repeats=4, **options):
    families = {"mine": {"table": path, "labels": "species", **options}}
    return bl.Study(families=families, algorithms=algorithms, repeats=repeats)


@pytest.fixture
def iris_path(tmp_path):
    IRIS.to_csv(tmp_path / "iris.csv", index=False)
    return tmp_path / "iris.csv"


def test_repeats_are_distinct_subsamples_beside_a_generator(iris_path, tmp_path):
    families = {"star": "built-in", "iris": {"table": iris_path, "labels": "species"}, "disc": "built-in"}
    study = bl.Study(
        families=families, algorithms=["Ward", "k-means"], lengths=[5, 9], noise_ratios=0.2, repeats=2
    )
    results = study.run(tmp_path / "store", n_jobs=1)
    assert results["family"].tolist() == ["star"] * 8 + ["iris"] * 4 + ["disc"] * 8
    assert len(results) == study.n_fits
    for _, row in results.iterrows():
        fit = bl.load_fit(tmp_path / "store", row)
        assert row["ari"] == pytest.approx(adjusted_rand_score(fit.y, fit.labels))
    first, second = bl.load_datasets(tmp_path / "store").query("family == 'iris'").itertuples()
    assert first.X.shape == (120, 4)
    assert set(map(tuple, first.X)) != set(map(tuple, second.X))
    species = pd.DataFrame(first.X, columns=list("abcd")).merge(IRIS.drop_duplicates(), how="left")["species"]
    assert adjusted_rand_score(species, first.y) == 1
    assert first.y.min() == 0  # the label -1 is a class
    assert bl.summarize(results, "family")["spread"].isna().tolist() == [False, True, False]


def test_formats_give_the_same_datasets(iris_path, tmp_path):
    IRIS.to_parquet(tmp_path / "iris.parquet")
    IRIS.to_excel(tmp_path / "iris.xlsx", sheet_name="plants", index=False)
    expected = create_study(iris_path).write_datasets(tmp_path / "store")
    for name, options in (("iris.parquet", {}), ("iris.xlsx", {"sheet": "plants"})):
        actual = create_study(tmp_path / name, **options).write_datasets(tmp_path / "store")
        np.testing.assert_equal(actual[["X", "y"]].values.tolist(), expected[["X", "y"]].values.tolist())


def test_options_select_scale_and_limit(iris_path, tmp_path):
    study = create_study(iris_path, columns=["a", "c"], standardize=True, max_rows=30)
    X = study.write_datasets(tmp_path / "store")["X"][0]
    assert X.shape == (30, 2)
    assert np.isin(X[:, 1].round(9), ((IRIS["c"] - IRIS["c"].mean()) / IRIS["c"].std(ddof=0)).round(9)).all()


def test_unlabelled_rows_are_clustered_but_not_scored(tmp_path):
    frame = IRIS.assign(species=IRIS["species"].mask(IRIS.index % 3 == 0), a=IRIS["a"].mask(IRIS.index < 10))
    frame.to_csv(tmp_path / "gaps.csv", index=False)
    with pytest.warns(UserWarning, match="dropped 10 rows"):
        row = create_study(tmp_path / "gaps.csv").run(tmp_path / "store", n_jobs=1).iloc[0]
    fit = bl.load_fit(tmp_path / "store", row)
    assert (len(fit.labels), row["n_true"], fit.y.min()) == (112, 3, -1)
    assert row["ari"] == pytest.approx(adjusted_rand_score(fit.y[fit.y >= 0], fit.labels[fit.y >= 0]))


def test_changed_file_is_refitted_and_moved_file_is_not(iris_path, tmp_path, monkeypatch):
    before = create_study(iris_path).run(tmp_path / "store", n_jobs=1)
    IRIS.assign(species=np.arange(150) % 3).to_csv(iris_path, index=False)
    after = create_study(iris_path).run(tmp_path / "store", n_jobs=1)
    assert after["ari"].max() < 0.1 < 0.5 < before["ari"].min()
    moved_path = iris_path.rename(tmp_path / "moved.csv")
    assert len(bl.load_datasets(tmp_path / "store")) == 4
    monkeypatch.setattr(runner, "_run_pending_fits", lambda *_: pytest.fail("it was refitted"))
    pd.testing.assert_frame_equal(create_study(moved_path).run(tmp_path / "store", n_jobs=1), after)


def test_identical_scores_have_no_interval_but_count_as_a_loss(tmp_path):
    IRIS.assign(a=IRIS["a"] + 100 * IRIS["species"]).to_csv(tmp_path / "separated.csv", index=False)
    single = {"estimator": "sklearn.cluster:DBSCAN", "fixed": {"eps": 1000}}
    create_study(tmp_path / "separated.csv", {"Ward": "built-in", "single": single}).run(tmp_path, n_jobs=1)
    board = bl.leaderboard(tmp_path, timed_fits=1)
    for table in (board.overall, board.families):
        assert table["ari"].tolist() == [1, 0]
        assert table[["ari_low", "ari_high"]].isna().all(axis=None)
    assert find_significant_losses(board, "single")[["algorithm", "lead"]].values.tolist() == [["Ward", 1]]


def test_each_table_is_one_observation_in_the_overall_interval(iris_path, tmp_path):
    families = {name: {"table": iris_path, "labels": "species", "columns": [name]} for name in "abc"}
    bl.Study(families=families, algorithms=["Ward"], repeats=6).run(tmp_path, n_jobs=1)
    board = bl.leaderboard(tmp_path, timed_fits=0)
    for row, sample in (
        (board.overall.iloc[0], board.families["ari"]),
        (board.families.iloc[0], board.fits.query("family == 'a'")["ari"]),
    ):
        assert (row["ari_low"], row["ari_high"]) == pytest.approx(
            np.clip(ttest_1samp(sample, 0).confidence_interval(), -0.5, 1)
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"table": "absent.csv"}, "absent.csv"),
        ({"labels": "specie"}, "Did you mean 'species'"),
        ({"label": "species"}, "Did you mean 'labels'"),
        ({"columns": ["a", "species"]}, "species"),
        ({"shet": "a"}, "Did you mean 'sheet'"),
        ({"separator": True}, "separator"),
        ({"max_rows": 1}, "max_rows"),
    ],
)
def test_invalid_table_is_rejected_before_the_store_exists(iris_path, tmp_path, options, message):
    with pytest.raises(bl.InputError, match=message):
        create_study(iris_path, **options).run(tmp_path / "store", n_jobs=1)
    assert not (tmp_path / "store").exists()


def test_relative_paths_resolve_against_a_directory(tmp_path):
    families = create_study("data/a.csv").families | {"star": FAMILIES["star"]}
    resolved = resolve_table_paths(families, tmp_path)
    assert {name: family.table for name, family in resolved.items()} == {"mine": str(tmp_path / "data/a.csv")}


def test_json_that_seeds_a_generator_is_unchanged():
    expected = '{"generator":"branchlab:make_branches","fixed":{"n_arms":6}}'
    assert bl.Study(families=["six arms"]).families["six arms"].model_dump_json() == expected


def test_label_free_algorithms_separate_setosa(iris_path, tmp_path):
    algorithms = ["FLASC by stability", "HDBSCAN* by stability", "PLSCAN"]
    results = create_study(iris_path, algorithms, repeats=1).run(tmp_path / "store", n_jobs=1)
    assert results["algorithm"].tolist() == algorithms
    assert (results["ari"] > 0.45).all()  # setosa against the rest scores 0.57


@pytest.mark.filterwarnings("error::pandas.errors.PerformanceWarning")
def test_wide_table_is_summarised_without_warnings(tmp_path):
    pd.DataFrame(np.random.default_rng(0).normal(size=(150, 80))).add_prefix("x").assign(
        species=IRIS["species"]
    ).to_parquet(tmp_path / "wide.parquet")
    results = create_study(tmp_path / "wide.parquet").run(tmp_path / "store", n_jobs=1)
    assert bl.summarize(results)["n_fits"].tolist() == [4]
