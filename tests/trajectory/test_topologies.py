"""Kinds of trajectory on which a root mask, a batch or a loop could give a wrong order or number of lineages."""

import numpy as np
import pytest
from sample_trajectories import sample_ring, sample_segments
from scipy.stats import spearmanr

from branchlab.trajectory.inference import infer_trajectory

FORK = np.array([([-20, 0], [0, 0]), ([0, 0], [14, 14]), ([0, 0], [14, -14])])


def draw_fork(seed):
    X, y, distances = sample_segments(FORK, 300, 10, seed)
    return X, y, distances + 20 * (y > 0)


def draw_paths(seed, offset):
    X, _, times = sample_segments([([0, 0], [30, 0]), ([0, offset], [30, offset])], 450, 10, seed)
    return X, times < 3, times, 2


def draw_converging_starts(seed):
    X, _, times = draw_fork(seed)
    return X, times > 37, -times, 1


def draw_parallel_paths(seed):
    return draw_paths(seed, 8)


def draw_separate_paths(seed):
    return draw_paths(seed, 25)


def draw_path_with_cell_cycle(seed):
    X, _, times = sample_segments([([0], [30])], 900, 10, seed)
    angles = np.random.default_rng([seed, 1]).uniform(0, 2 * np.pi, len(X))
    X[:, 1:3] += 6 * np.column_stack([np.cos(angles), np.sin(angles)])
    return X, times < 3, times, 1


def draw_fork_in_two_batches(seed):
    X, _, times = draw_fork(seed)
    X[::2, 2] += 6
    return X, times < 3, times, 2


def draw_root_inside_trunk(seed):
    X, _, times = draw_fork(seed)
    return X, int(np.abs(times - 8).argmin()), np.abs(times - 8), 2


def draw_ring(seed):
    X, angles = sample_ring(900, seed=seed)
    return X, int(angles.argmin()), np.pi - np.abs(angles - np.pi), 1


@pytest.mark.integration
@pytest.mark.filterwarnings("ignore::branchlab.errors.TrajectoryWarning")
@pytest.mark.parametrize(
    "draw",
    [
        draw_converging_starts,
        draw_parallel_paths,
        draw_separate_paths,
        draw_path_with_cell_cycle,
        draw_fork_in_two_batches,
        draw_root_inside_trunk,
        draw_ring,
    ],
)
def test_order_lineage_count_and_loop_are_right_in_nine_draws_of_ten(draw):
    outcomes = []
    for seed in range(10):
        X, root, times, lineage_count = draw(seed)
        trajectory = infer_trajectory(X, root)
        is_ordered = spearmanr(trajectory.pseudotime, times)[0] >= 0.9
        outcomes.append(
            (
                is_ordered and len(trajectory.lineages) == lineage_count,
                trajectory.has_loop == (draw is draw_ring),
            )
        )
    assert (np.sum(outcomes, axis=0) >= 9).all(), outcomes


def test_stages_of_an_embryo_keep_their_order_despite_stray_cells():
    """Compact stages fork twice, and two stray cells lie between an early stage and a late fate."""
    rng, centers = np.random.default_rng(0), np.zeros((7, 20))
    centers[:, :3] = [[0, 0, 0], [7, 0, 0], [12, 5, 0], [12, 12, 0], [10, 8, 6], [6, 4, 10], [14, 8, 12]]
    stages = np.repeat(np.arange(7), 60)
    X = rng.normal(
        np.vstack(
            [centers[stages], [0.6 * centers[1] + 0.4 * centers[5], 0.4 * centers[1] + 0.6 * centers[5]]]
        )
    )
    trajectory = infer_trajectory(X, np.append(stages == 0, [False, False]), labels=[*stages, None, None])
    medians = [np.median(trajectory.pseudotime[:-2][stages == stage]) for stage in range(7)]
    assert sorted(trajectory.lineages["name"]) == ["3", "5", "6"]
    assert medians[0] < medians[1] < medians[2] < medians[4] < min(medians[5:])


def test_large_compact_population_keeps_its_lineage_in_any_number_of_components():
    """Two fifths of the rows form one blob beside the root, as erythroid cells do in blood."""
    X, y, distances = sample_segments(
        [([0, 0], [10, 0]), ([10, 0], [40, 0]), ([5, 0], [5, 10])], [200, 300, 60], 50
    )
    blob = np.random.default_rng(1).normal(size=(400, 50)) * np.append([2, 2], np.ones(48))
    blob[:, :2] += 5, 14
    X, labels = np.vstack([X, blob]), [*np.where(y == 1, "myeloid", "progenitor"), *["erythroid"] * 400]
    root = np.append((y == 0) & (distances < 3), np.zeros(400, bool))
    for count in (50, 30, 20):
        assert sorted(infer_trajectory(X[:, :count], root, labels=labels).lineages["name"]) == [
            "erythroid",
            "myeloid",
        ]


def test_mislabelled_start_rows_do_not_reverse_an_arm():
    X, _, times = draw_fork(0)
    root = times < 4
    root[np.argsort(times)[-2:]] = True
    trajectory = infer_trajectory(X, root)
    assert spearmanr(trajectory.pseudotime, times)[0] > 0.98
    assert len(trajectory.lineages) == 2


def test_sparse_arm_is_no_background():
    X, y, distances = sample_segments(FORK, [1000, 1000, 80])
    trajectory = infer_trajectory(X, (y == 0) & (distances < 2), labels=y)
    assert sorted(trajectory.lineages["name"]) == ["1", "2"]
    assert np.isfinite(trajectory.pseudotime[y == 2]).mean() > 0.95
