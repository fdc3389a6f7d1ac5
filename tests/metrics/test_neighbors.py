"""The neighbour graph."""

import numpy as np
import pytest
from scipy.cluster.hierarchy import linkage
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from sklearn.cluster import SpectralClustering
from sklearn.datasets import make_blobs

import branchlab as bl

MODES = ["similarity", "dissimilarity"]


@pytest.mark.parametrize(("n_features", "offset"), [(2, 0), (30, 1e7)])
def test_weights_match_definitions(n_features, offset):
    X = np.random.default_rng(0).normal(size=(60, n_features)) + offset
    distances = cdist(X, X)
    radii = np.sort(distances)[:, 4]
    is_connected = (distances > 0) & (distances <= np.maximum.outer(radii, radii))
    np.testing.assert_allclose(
        bl.neighbor_graph(X, 4, mode="dissimilarity").toarray(), distances * is_connected
    )
    expected = np.exp(-(distances**2) / np.outer(radii, radii)) * is_connected
    np.testing.assert_allclose(bl.neighbor_graph(X, 4, mode="similarity").toarray(), expected)


@pytest.mark.parametrize("mode", MODES)
def test_duplicates_do_not_displace_neighbors(mode):
    X = np.random.default_rng(0).random((40, 2)).repeat(np.arange(1, 41), axis=0)
    graph = bl.neighbor_graph(X, mode=mode)
    assert connected_components(graph)[0] == 1
    assert graph.data.min() > 0
    assert graph.nnz <= 2 * 11 * len(X)
    assert np.isfinite(bl.dasgupta_cost(linkage(X), graph, mode=mode))


@pytest.mark.parametrize("mode", MODES)
def test_score_is_permutation_invariant_on_grid_with_duplicates(mode):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 9, (150, 2))
    first, second = (
        bl.dasgupta_cost(linkage(rows), bl.neighbor_graph(rows, 3, mode=mode), mode=mode)
        for rows in (X, rng.permutation(X))
    )
    assert first == pytest.approx(second)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("X", [[[1, 1]] * 3, [[0], [1]], [[0], [1], [2], [1e9]]])
def test_degenerate_input_gives_connected_graph(X, mode):
    graph = bl.neighbor_graph(X, 2, mode=mode)
    assert graph.data.min() > 0
    assert connected_components(graph)[0] == 1


def test_invalid_arguments_raise():
    with pytest.raises(bl.InputError, match="NaN"):
        bl.neighbor_graph([[0], [np.nan]], mode="similarity")
    with pytest.raises(bl.InputError, match="n_neighbors"):
        bl.neighbor_graph([[0], [1]], 0, mode="similarity")
    with pytest.raises(bl.InputError, match="mode"):
        bl.neighbor_graph([[0], [1]], mode="distance")


@pytest.mark.filterwarnings("ignore:Graph is not fully connected")
def test_spectral_clustering_accepts_the_graph():
    X, y = make_blobs(60, centers=[[0, 0], [20, 20]], random_state=0)
    model = SpectralClustering(2, affinity="precomputed", random_state=0)
    assert bl.adjusted_rand_index(y, model.fit_predict(bl.neighbor_graph(X, mode="similarity"))) == 1
