import numpy as np
import pytest
from sklearn.neighbors import NearestNeighbors, kneighbors_graph

from branchlab.finder.graph import NEIGHBOR_COUNT, build_neighbor_graph, label_components, restrict_neighbors
from branchlab.hierarchy.neighbors import find_neighbors


@pytest.mark.parametrize("seed", range(5))
def test_graph_is_the_symmetric_neighbor_graph_sorted_by_length(seed):
    points = np.random.default_rng(seed).normal(size=(80, 2 + seed))
    graph, directed = build_neighbor_graph(points), kneighbors_graph(points, NEIGHBOR_COUNT)
    assert sorted(zip(graph.sources, graph.targets, strict=True)) == sorted(
        zip(*(directed + directed.T).nonzero(), strict=True)
    )
    expected_lengths = np.linalg.norm(points[graph.sources] - points[graph.targets], axis=1)
    np.testing.assert_allclose(graph.lengths, expected_lengths, rtol=1e-4)
    assert (np.diff(graph.lengths)[np.diff(graph.sources) == 0] >= 0).all()


def test_distant_groups_are_connected():
    graph = build_neighbor_graph(
        np.random.default_rng(0).normal(np.repeat([[0, 0], [99, 0], [0, 99]], 20, axis=0))
    )
    assert not label_components(60, graph.sources, graph.targets).any()


@pytest.mark.parametrize("size", [3, 40, 190])
def test_restricted_neighbors_equal_a_new_query(size):
    rng = np.random.default_rng(size)
    points, rows = rng.normal(size=(200, 4)), rng.permutation(200)[:size]
    actual = restrict_neighbors(points, find_neighbors(points, points, 17), rows)
    distances, indices = (
        NearestNeighbors().fit(points[rows]).kneighbors(points[rows], min(size, NEIGHBOR_COUNT + 1))
    )
    np.testing.assert_array_equal(actual.indices, indices)
    np.testing.assert_allclose(actual.distances, distances, atol=1e-5)
