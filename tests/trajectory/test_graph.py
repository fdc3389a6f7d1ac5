import numpy as np
import pytest
from scipy.spatial.distance import cdist

from branchlab.trajectory.graph import build_graph, compute_edge_lengths


@pytest.fixture(params=range(3))
def points(request):
    return np.random.default_rng(request.param).normal(size=(200, 4)).astype(np.float32)


def test_weights_and_lengths_match_their_definitions(points):
    graph, distances = build_graph(points, np.array([0]), np.array([0]))[0], cdist(points, points)
    neighborhoods, expected = np.argsort(distances)[:, :11].tolist(), np.zeros((200, 200))
    for row, own in enumerate(neighborhoods):
        for rank, other in enumerate(own[1:], 2):
            sets = set(own), set(neighborhoods[other])
            expected[row, other] = np.sqrt(len(sets[0] & sets[1]) / len(sets[0] | sets[1]) / rank)
    np.testing.assert_allclose(graph.weights.toarray(), expected + expected.T)
    lengths = compute_edge_lengths(points, graph.weights)
    np.testing.assert_allclose(lengths, distances[graph.sources, graph.weights.indices], rtol=1e-5)


def test_resolvent_matches_a_dense_solution(points):
    graph = build_graph(points, np.array([0]), np.arange(200))[0]
    weights = graph.weights.toarray()
    expected = np.linalg.solve(np.diag(1.003 * weights.sum(axis=1)) - weights, weights[7] / weights[7].sum())
    np.testing.assert_allclose(graph.compute_log_resolvent(np.array([7])), np.log(expected), atol=1e-6)


def test_wide_gaps_are_crossed_only_on_the_way_to_a_required_row():
    blobs = np.repeat(np.arange(4), 40)
    points = np.random.default_rng(0).normal(size=(160, 3)) + np.outer([-30, 0, 30, 60], [1, 0, 0])[blobs]
    for required_row, expected in ((40, [1]), (159, [1, 2, 3])):
        is_connected = build_graph(points.astype(np.float32), np.array([40]), np.array([required_row]))[1]
        np.testing.assert_array_equal(is_connected, np.isin(blobs, expected))
