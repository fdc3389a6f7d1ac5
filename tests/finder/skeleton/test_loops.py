"""Shortest paths, against SciPy."""

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from branchlab.finder.graph import build_neighbor_graph
from branchlab.finder.skeleton.loops import find_shortest_paths


@pytest.mark.parametrize("sources", [[3], [0, 50, 99]])
def test_shortest_paths_match_scipy(rng, sources):
    graph = build_neighbor_graph(rng.normal(size=(200, 3)))
    matrix = csr_array((graph.lengths, (graph.sources.astype(np.int32), graph.targets.astype(np.int32))))
    expected, predecessors, _ = dijkstra(matrix, indices=sources, min_only=True, return_predecessors=True)
    depths, parents = find_shortest_paths(graph, graph.lengths, sources)
    assert depths == pytest.approx(expected)
    np.testing.assert_array_equal(parents, np.maximum(predecessors, -1))
