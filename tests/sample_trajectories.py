"""Rows around known trees, with unit noise, for the tests of trajectories."""

import numpy as np

Y_SEGMENTS = [([-30, 0], [0, 0]), ([0, 0], [24, 18]), ([0, 0], [24, -18])]


def sample_segments(segments, size=200, column_count=2, seed=0):
    """Return rows with unit noise along each ``(start, end)``, their segments, and their distances from its start."""
    rng, (starts, ends) = np.random.default_rng(seed), np.array(segments, float).transpose(1, 0, 2)
    y = np.repeat(np.arange(len(segments)), size)
    steps = rng.random(len(y))[:, None] * (ends - starts)[y]
    X = rng.normal(size=(len(y), column_count))
    X[:, : starts.shape[1]] += starts[y] + steps
    return X, y, np.linalg.norm(steps, axis=1)


def sample_fork(size=200, column_count=5, seed=0):
    """Return a Y, each row's arm, of which 0 is the trunk, and its distance from the start of the trunk."""
    X, y, distances = sample_segments(Y_SEGMENTS, size, column_count, seed)
    return X, y, distances + 30 * (y > 0)


def sample_ring(size=600, column_count=10, seed=0, height=0):
    """Return a ring of radius 10 and its angles. ``height`` bends it into a saddle."""
    rng = np.random.default_rng(seed)
    angles, X = rng.uniform(0, 2 * np.pi, size), rng.normal(size=(size, column_count))
    X[:, :3] += np.column_stack([10 * np.cos(angles), 10 * np.sin(angles), height * np.cos(2 * angles)])
    return X, angles
