"""The leaderboard's weights and intervals."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.datasets import load_iris

import branchlab as bl
from branchlab.study.leaderboard import select_held_out_fits
from branchlab.study.summary import compute_mean_interval

ALGORITHMS = {
    "Ward": "built-in",
    "DBSCAN": {"estimator": "sklearn.cluster:DBSCAN", "fixed": {"eps": 0.6}},
}


@pytest.fixture(scope="module")
def board(tmp_path_factory):
    """Eight held-out fits of each generator, and two of each table. One table is a control."""
    directory = tmp_path_factory.mktemp("board")
    iris = load_iris(as_frame=True).frame
    iris.to_csv(directory / "iris.csv", index=False)
    iris.assign(target=0).to_csv(directory / "one.csv", index=False)
    families = dict.fromkeys(["star", "six arms", "gaussian"], "built-in") | {
        name: {"table": directory / f"{name}.csv", "labels": "target"} for name in ("iris", "one")
    }
    study = bl.Study(
        families=families, algorithms=ALGORITHMS, lengths=[5, 9], noise_ratios=[0.1, 0.5], repeats=4
    )
    study.run(directory, n_jobs=1)
    return bl.leaderboard(directory)


def test_each_family_has_the_same_weight_in_every_overall_score(board):
    assert board.fits.groupby(["family", "algorithm"]).size().agg(["min", "max"]).tolist() == [2, 8]
    for _, row in board.overall.iterrows():
        families = board.families[board.families["algorithm"] == row["algorithm"]]
        for score in ("ari", "spread", "false_rate"):
            assert row[score] == pytest.approx(families[score].mean(), nan_ok=True)
        assert row["seconds"] == pytest.approx(np.exp(np.log(families["seconds"]).mean()))


def test_intervals_contain_the_mean_and_stay_in_the_range_of_the_score(board):
    table = pd.concat([board.overall, board.families])
    for score, minimum, maximum in (("ari", -0.5, 1), ("spread", 0, np.inf), ("false_rate", 0, 1)):
        low, mean, high = table[[f"{score}_low", score, f"{score}_high"]].dropna().to_numpy().T
        assert len(mean)
        assert ((minimum <= low) & (low <= mean) & (mean <= high) & (high <= maximum)).all()


@pytest.mark.parametrize(("name", "expected"), [("ari", [0.25, -0.5, 1]), ("purity", [0.25, 0, 1])])
def test_interval_of_two_distant_scores_is_the_whole_range(name, expected):
    """The t interval of 0 and 0.5 is -2.9 to 3.4."""
    columns = compute_mean_interval(pd.Series([0, 0.5]), pd.Series([0, 0]), pd.Series([0, 1]), name)
    assert [column.item() for column in columns.values()] == expected


def test_false_rate_of_a_family_has_wilsons_interval(board):
    for name in ("gaussian", "one"):
        query = f"family == '{name}' and algorithm == 'DBSCAN'"
        is_split, row = board.fits.query(query)["n_groups"] > 1, board.families.query(query).iloc[0]
        expected = binomtest(is_split.sum(), len(is_split)).proportion_ci(method="wilson")
        assert (row["false_rate_low"], row["false_rate_high"]) == pytest.approx(expected)


def test_setting_of_a_control_is_best_when_each_family_counts_once():
    scores = [("many", 3, "a", 0.6), ("many", 3, "b", 0.4)] * 4 + [("few", 3, "a", 0.1), ("few", 3, "b", 0.7)]
    results = pd.DataFrame(
        [*scores, ("control", 1, "a", 1), ("control", 1, "b", 1)],
        columns=["family", "n_true", "setting", "ari"],
    ).merge(pd.DataFrame({"algorithm": "mine", "repeat": [0, 1]}), how="cross")
    assert select_held_out_fits(results).query("control")["setting"].tolist() == ["b"]
