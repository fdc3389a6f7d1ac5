"""The projection, the fit and the skeleton's edits, against definitions and NumPy."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from branchlab.finder.skeleton.fitting import optimize_nodes, project_points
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


def test_interpolation_matches_numpy_on_each_path(rng):
    skeleton = Skeleton(rng.normal(size=(7, 3)), [[0, 1, 2], [3, 0], [0, 4, 5, 6]])
    fractions = np.array([0, *rng.random(5), 1])
    for index, path in enumerate(skeleton.paths):
        vertices = skeleton.nodes[path]
        distances = np.append(0, np.linalg.norm(np.diff(vertices, axis=0), axis=1).cumsum())
        expected = np.transpose(
            [np.interp(fractions * distances[-1], distances, column) for column in vertices.T]
        )
        assert skeleton.interpolate_paths(np.full(len(fractions), index), fractions) == pytest.approx(
            expected
        )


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
            skeleton = skeleton.add_branch(
                rng.integers(len(skeleton.edges)), rng.choice([0, 0.4, 1]), rng.normal(size=2)
            )
        degrees = np.bincount(skeleton.edges.ravel())
        assert np.count_nonzero(degrees) == len(skeleton.edges) + 1
        assert set(np.flatnonzero(degrees > 2)) == set(skeleton.forks)
        assert np.sum(degrees == 1) == skeleton.tip_count
