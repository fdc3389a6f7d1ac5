import numpy as np
import pytest
from sample_trajectories import sample_ring

from branchlab import BranchFinder
from branchlab.errors import InputError
from branchlab.trajectory.inference import infer_trajectory


def compute_agreement(phase, angles):
    return max(np.cos(phase + sign * angles).mean() for sign in (1, -1))


@pytest.mark.parametrize("height", [0, 14])
def test_phase_is_the_angle_from_the_root(height):
    """At the height 14, the saddle's own axis is the first principal component."""
    X, angles = sample_ring(height=height)
    trajectory = BranchFinder().fit(X).infer_trajectory(5, cyclic=True)
    assert trajectory.phase[5] == 0
    assert ((trajectory.phase >= 0) & (trajectory.phase < 2 * np.pi)).all()
    assert compute_agreement(trajectory.phase, angles - angles[5]) > 0.95
    assert trajectory.lineages[["name", "support"]].to_numpy().tolist() == [["cycle", 1]]
    np.testing.assert_array_equal(np.argsort(trajectory.phase), np.argsort(trajectory.pseudotime))


def test_new_rows_get_their_phase_across_the_root():
    X, angles = sample_ring(1000)
    trajectory = infer_trajectory(X[:500], 0, cyclic=True, n_resamples=0)
    assert trajectory.lineages["length"][0] == pytest.approx(20 * np.pi, rel=0.05)
    assert compute_agreement(trajectory.locate_rows(X[500:]).phase, angles[500:] - angles[0]) > 0.95


@pytest.mark.parametrize("seed", range(4))
def test_thin_ring_without_the_option_is_one_lineage_with_a_loop(seed):
    X, angles = sample_ring(300, 3, seed)
    X = 0.3 * X[:, :2] + 7 * np.column_stack([np.cos(angles), np.sin(angles)])
    trajectory = infer_trajectory(X, 0)
    assert (len(trajectory.lineages), trajectory.has_loop, trajectory.phase, trajectory.warnings) == (
        1,
        True,
        None,
        (),
    )


def test_open_arc_has_no_loop():
    X, angles = sample_ring()
    assert not infer_trajectory(X[angles < 5.2], int(angles.argmin()), n_resamples=0).has_loop


def test_too_few_rows_for_a_cycle_are_refused():
    with pytest.raises(InputError, match="8 distinct rows"):
        infer_trajectory(np.tile(np.eye(4), (5, 1)), 0, cyclic=True)
