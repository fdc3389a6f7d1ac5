import numpy as np
import pytest
from sample_trajectories import sample_fork

from branchlab.errors import TrajectoryWarning
from branchlab.trajectory.inference import infer_trajectory


def test_distant_time_points_are_reported_and_a_tip_joins_them():
    days = np.repeat(np.arange(5), 100)
    X = np.random.default_rng(0).normal(size=(500, 10))
    X[:, 0] += 10 * days
    with pytest.warns(TrajectoryWarning) as record:
        trajectory = infer_trajectory(X, days == 0)
    missing_count = np.isnan(trajectory.pseudotime).sum()
    assert missing_count >= 100
    assert [str(each.message) for each in record] == list(trajectory.warnings)
    assert f"{missing_count} rows of 500" in trajectory.warnings[0]
    assert "`tips`" in trajectory.warnings[0]
    joined = infer_trajectory(X, days == 0, tips={"last": 499})
    assert not joined.warnings
    assert (np.diff([joined.pseudotime[days == day].mean() for day in range(5)]) > 5).all()


@pytest.mark.parametrize("cyclic", [False, True])
@pytest.mark.parametrize("shape", [(60, 30), (300, 2), (300, 3), (500, 10), (1500, 30)])
def test_isotropic_noise_has_no_direction_and_no_support(shape, cyclic):
    for seed in range(3):
        X = np.random.default_rng(seed).normal(size=shape)
        with pytest.warns(TrajectoryWarning, match="no direction"):
            trajectory = infer_trajectory(
                X, int(X[:, 0].argmin()) if seed else 0, cyclic=cyclic, n_resamples=6
            )
        assert (trajectory.lineages["support"] == 0).all()


def test_root_on_a_far_outlier_is_reported():
    X = np.vstack([sample_fork()[0], [0, 0, 40, 0, 0]])
    with pytest.warns(TrajectoryWarning, match="root is an outlier"):
        trajectory = infer_trajectory(X, len(X) - 1)
    assert trajectory.pseudotime[-1] == 0
    assert np.isfinite(trajectory.pseudotime).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("column_count", [2, 5, 30])
def test_clean_fork_gives_no_warning(column_count):
    for seed in range(3):
        X, _, times = sample_fork(column_count=column_count, seed=seed)
        assert infer_trajectory(X, int(times.argmin())).warnings == ()
