"""The projection, the sparse solver and the skeleton's edits, against definitions and NumPy."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from branchlab.finder.skeleton.fitting import _solve_sparse, optimize_nodes, project_points
from branchlab.finder.skeleton.geometry import Skeleton


def test_projection_matches_brute_force_search(rng):
    points, nodes = rng.normal(size=(50, 4)), rng.normal(size=(5, 4))
    skeleton = Skeleton(nodes, [[0, 1, 2], [0, 3], [4, 0]])
    samples = np.vstack([np.linspace(*nodes[edge], 3000) for edge in skeleton.edges])
    expected = cdist(points, samples).min(axis=1)
    fit = project_points(np.ascontiguousarray(points.T, np.float32), skeleton)
    assert np.sqrt(fit.squared_distances) == pytest.approx(expected, abs=1e-3)
    starts, ends = nodes[skeleton.edges[fit.edges].T]
    projected = starts + fit.fractions[:, None] * (ends - starts)
    assert np.linalg.norm(points - projected, axis=1) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("density", [0.05, 1])
def test_sparse_solver_matches_numpy(rng, density):
    factor = rng.normal(size=(30, 30)) * (rng.random((30, 30)) < density)
    matrix, sums, solution = factor @ factor.T + np.eye(30), rng.normal(size=(30, 3)), np.empty((30, 3))
    expected = np.linalg.solve(matrix, sums)
    _solve_sparse(matrix, sums, solution)
    assert solution == pytest.approx(expected, abs=1e-9)


def test_optimize_nodes_recovers_displaced_star(rng):
    """Only the length penalty retracts a tip that overshoots, which takes hundreds of iterations."""
    nodes = np.vstack([np.zeros(3), 20 * np.eye(3)])
    points = rng.normal(np.vstack([np.linspace(nodes[0], tip, 300) for tip in nodes[1:]]), 0.3)
    skeleton = Skeleton(nodes + 1.5, [[0, 1], [0, 2], [0, 3]])
    fit = optimize_nodes(np.ascontiguousarray(points.T, np.float32), skeleton, 1000)
    assert np.linalg.norm(fit.skeleton.nodes - nodes, axis=1).max() < 1
    assert fit.width == pytest.approx(0.3, rel=0.2)


def test_skeleton_edits_preserve_tree_invariants(rng):
    skeleton = Skeleton(rng.normal(size=(2, 2)), [[0, 1]])
    for _ in range(40):
        if skeleton.forks and rng.random() < 0.3:
            skeleton = skeleton.remove_path(rng.integers(len(skeleton.paths)))
        else:
            skeleton = skeleton.add_arm(
                rng.integers(len(skeleton.edges)), rng.choice([0, 0.4, 1]), rng.normal(size=2)
            )
        degrees = np.bincount(skeleton.edges.ravel())
        assert np.count_nonzero(degrees) == len(skeleton.edges) + 1
        assert set(np.flatnonzero(degrees > 2)) == set(skeleton.forks)
        assert np.sum(degrees == 1) == skeleton.tip_count
