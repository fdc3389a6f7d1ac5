"""Given tips, names, support and rejected tips."""

import numpy as np
import pandas as pd
import pytest
from sample_trajectories import sample_fork, sample_segments

from branchlab import BranchFinder
from branchlab.errors import ParameterError, TrajectoryWarning
from branchlab.trajectory.inference import infer_trajectory

X, ARMS, TIMES = sample_fork()
ROOT = int(TIMES.argmin())
ENDS = {name: (arm == ARMS) & (TIMES > 52) for arm, name in ((2, "lower"), (1, "upper"))}


def test_given_tips_are_the_lineages_in_their_order():
    upper_row = int(np.where(ARMS == 1, np.abs(TIMES - 50), np.inf).argmin())
    trajectory = (
        BranchFinder().fit(X).infer_trajectory(ROOT, tips={"lower": ENDS["lower"], "upper": upper_row})
    )
    fates = trajectory.fate_probabilities.to_numpy()
    assert trajectory.lineages["name"].tolist() == ["lower", "upper"]
    assert trajectory.lineages["support"].tolist() == [1, 1]
    np.testing.assert_allclose(fates.sum(axis=1), 1)
    np.testing.assert_array_equal(fates[TIMES > 36].argmax(axis=1), 2 - ARMS[TIMES > 36])
    assert trajectory.segments["end"][0] == pytest.approx(30, abs=4)


def test_dropped_lineage_is_a_candidate_that_can_be_asked_for():
    with pytest.warns(TrajectoryWarning, match="lie on no lineage.*tip 1"):
        trajectory = infer_trajectory(X, ROOT, tips={"lower": ENDS["lower"]}, labels=ARMS)
    candidate = trajectory.candidates.iloc[0]
    assert (candidate["name"], candidate["support"], ARMS[candidate["tip"]]) == ("1", 1, 1)
    restored = infer_trajectory(X, ROOT, tips={"lower": ENDS["lower"], "other": candidate["tip"]})
    assert restored.fate_probabilities[1][ENDS["upper"]].min() > 0.99
    assert not restored.warnings


def test_one_mask_merges_two_lineages_without_a_warning():
    trajectory = infer_trajectory(X, ROOT, tips={"both": ENDS["lower"] | ENDS["upper"]})
    assert trajectory.lineages["name"].tolist() == ["both"]
    assert not trajectory.warnings


def test_given_tip_that_is_no_end_has_no_support_and_no_p_value():
    tips = ENDS | {"trunk": int(np.abs(TIMES - 15).argmin())}
    lineages = BranchFinder().fit(X).infer_trajectory(ROOT, tips=tips).lineages
    assert lineages["support"].tolist() == [1, 1, 0]
    assert lineages["p_value"].isna().tolist() == [False, False, True]


def test_labels_name_the_lineages_and_change_nothing_else():
    plain = infer_trajectory(X, ROOT)
    named = infer_trajectory(X, ROOT, labels=pd.Categorical(np.array(["stem", "b", "c"])[ARMS]))
    assert plain.lineages["name"].tolist() == ["L0", "L1"]
    assert named.lineages["name"].tolist() == ["abc"[arm] for arm in ARMS[plain.lineages["tip"]]]
    pd.testing.assert_frame_equal(plain.lineages.drop(columns="name"), named.lineages.drop(columns="name"))
    np.testing.assert_array_equal(plain.pseudotime, named.pseudotime)


def test_names_are_distinct_when_labels_repeat_or_are_missing():
    assert infer_trajectory(X, ROOT, labels=["x"] * len(X), n_resamples=0).lineages["name"].tolist() == [
        "x",
        "x (2)",
    ]
    assert infer_trajectory(X, ROOT, labels=[None] * len(X), n_resamples=0).lineages["name"].tolist() == [
        "L0",
        "L1",
    ]


def test_support_rises_with_the_angle_of_a_fork():
    supports = []
    for half_width in (0.5, 10):
        segments = [([0, 0], [15, 0]), ([15, 0], [30, half_width]), ([15, 0], [30, -half_width])]
        points, y, distances = sample_segments(segments, column_count=20)
        tips = {arm: (y == arm) & (distances > 12) for arm in (1, 2)}
        supports.append(
            infer_trajectory(points, (y == 0) & (distances < 2), tips=tips).lineages["support"].sum()
        )
    assert supports[0] < 1.2
    assert supports[1] == 2


def test_trunk_is_shared_equally_when_one_lineage_forks_early():
    segments = [
        ([0, 0], [20, 0]),
        ([20, 0], [20, 20]),
        ([20, 0], [40, 0]),
        ([40, 0], [55, 12]),
        ([40, 0], [55, -12]),
    ]
    points, y, distances = sample_segments(segments, column_count=5)
    tips = {arm: (y == arm) & (distances > 15) for arm in (1, 3, 4)}
    trajectory = infer_trajectory(points, (y == 0) & (distances < 2), tips=tips, n_resamples=0)
    fates = trajectory.fate_probabilities.to_numpy()
    np.testing.assert_allclose(fates[(y == 0) & (distances < 12)], 1 / 3, atol=0.02)
    assert fates[(y == 2) & (distances > 14), 0].max() < 0.1
    assert trajectory.segments["lineages"].tolist() == [(0, 1, 2), (0,), (1, 2), (1,), (2,)]
    np.testing.assert_allclose(trajectory.segments["start"], [0, 20, 20, 40, 40], atol=5)


@pytest.mark.parametrize("is_mask", [True, False])
def test_rare_fate_in_a_large_table_keeps_its_lineage(is_mask):
    points, y, distances = sample_segments([([0, 0], [60, 0]), ([30, 8], [30, 14])], [100_000, 40], 5)
    tips = {"main": (y == 0) & (distances > 57), "rare": y == 1 if is_mask else len(y) - 1}
    trajectory = infer_trajectory(points, (y == 0) & (distances < 1), tips=tips, n_resamples=0)
    fates = trajectory.fate_probabilities.to_numpy()
    assert (fates[y == 1, 1] > 0.75).mean() >= 0.9
    assert (fates[(y == 0) & (distances > 40), 0] > 0.75).mean() > 0.99
    assert np.nanstd(trajectory.pseudotime[y == 0] - distances[y == 0]) < 1.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tips": [3, 4]}, "tips must be a dict"),
        ({"tips": {}}, "tips must be a dict"),
        ({"tips": {1: 3, "1": 4}}, "distinct names"),
        ({"tips": {"a": 600}}, r"tips\['a'\] must be a row index below 600"),
        ({"tips": {"a": np.zeros(600, bool)}}, "at least one row"),
        ({"tips": {"a": ROOT}}, "differ from the root"),
        ({"tips": {"a": ARMS > 0, "b": ARMS == 2}}, "'a' and 'b' share"),
        ({"tips": {"a": 300}, "cyclic": True}, "cannot be combined"),
        ({"cyclic": "yes"}, "cyclic must be"),
        ({"labels": ["a", "b"]}, "one label for each of 600 rows"),
    ],
)
def test_invalid_options_are_refused(options, message):
    with pytest.raises(ParameterError, match=message):
        infer_trajectory(X, ROOT, **options)


def test_tips_at_copies_of_one_row_are_refused():
    with pytest.raises(ParameterError, match="equal"):
        infer_trajectory(np.vstack([X, X[[300]]]), ROOT, tips={"a": 300, "b": 600})
