"""Convert any form of weighted graph over a tree's leaves to validated arrays."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from branchlab._utils.validation import check_integer_array, check_real_array
from branchlab.errors import InputError

MODES = ("dissimilarity", "similarity")

# The relative asymmetry of distances that were computed in single precision or from dot products.
SYMMETRY_TOLERANCE = 1e-6

DUPLICATES_ADVICE = (
    "Drop the duplicate points, use mode='similarity', or build the graph with neighbor_graph."
)


class LeafGraph(NamedTuple):
    """The endpoints and weight of each edge. The LCA query checks that the endpoints are leaves."""

    first: np.ndarray
    second: np.ndarray
    weights: np.ndarray
    leaf_areas: np.ndarray | None = None


def convert_leaf_graph(tree: Any, edge_weights: Any, leaf_graph: Any, n_leaves: int, mode: str) -> LeafGraph:
    """Convert the graph arguments of a score. ``tree`` is the original argument, which may carry a Higra graph."""
    if not sparse.issparse(edge_weights):
        edge_weights = check_real_array(edge_weights, "edge_weights")
    if edge_weights.ndim == 2 and leaf_graph is None:
        return _convert_matrix(edge_weights, n_leaves, mode)
    if edge_weights.ndim != 1 or sparse.issparse(edge_weights):
        raise InputError(
            "edge_weights must be a weight for each edge of leaf_graph, or a matrix without a leaf_graph, "
            f"got the shape {edge_weights.shape}."
        )
    if leaf_graph is None:
        leaf_graph = getattr(tree, "leaf_graph", None)
    first, second = _read_edges(leaf_graph, n_leaves)
    if len(edge_weights) != len(first):
        raise InputError(f"edge_weights has {len(edge_weights)} weights, but there are {len(first)} edges.")
    weights = np.ascontiguousarray(edge_weights, np.float64)
    return _check_weights(LeafGraph(first, second, weights, _count_region_pixels(leaf_graph)), mode)


def _read_edges(leaf_graph: Any, n_leaves: int) -> tuple[np.ndarray, np.ndarray]:
    if leaf_graph is None:
        raise InputError(
            "leaf_graph is missing. Pass the edges as an (m, 2) array or a Higra graph, or pass a square "
            "matrix as edge_weights (scipy.spatial.distance.squareform makes one from pdist's output)."
        )
    if hasattr(leaf_graph, "edge_list"):  # Higra's
        if leaf_graph.num_vertices() != n_leaves:
            raise InputError(
                f"leaf_graph has {leaf_graph.num_vertices()} vertices, but the tree has {n_leaves} leaves."
            )
        return leaf_graph.edge_list()
    if sparse.issparse(leaf_graph):
        raise InputError("leaf_graph is a sparse matrix. Pass it as edge_weights, with no leaf_graph.")
    edges = check_integer_array(leaf_graph, "leaf_graph")
    if edges.ndim != 2 or edges.shape[1] != 2:
        raise InputError(f"leaf_graph must have the shape (edges, 2), got {edges.shape}.")
    return edges[:, 0], edges[:, 1]


def _count_region_pixels(graph: Any) -> np.ndarray | None:
    """Count the pixels behind each vertex of a Higra region adjacency graph, as Higra's cost does."""
    if not hasattr(graph, "pre_graph"):
        return None
    return np.bincount(
        np.ravel(graph.vertex_map), _count_region_pixels(graph.pre_graph), graph.num_vertices()
    )


def _convert_matrix(matrix: Any, n_leaves: int, mode: str) -> LeafGraph:
    """Take the edges from the upper triangle of a symmetric matrix, without the diagonal."""
    if matrix.shape != (n_leaves, n_leaves):
        raise InputError(f"edge_weights has the shape {matrix.shape}, but the tree has {n_leaves} leaves.")
    check_real_array(np.empty(0, matrix.dtype), "edge_weights")
    csr = sparse.csr_array(matrix.astype(np.float64))
    csr.sum_duplicates()
    rows = np.repeat(np.arange(n_leaves), np.diff(csr.indptr))
    columns, weights = csr.indices.astype(np.int64), csr.data
    is_off_diagonal = rows != columns
    _check_weights(LeafGraph(rows[is_off_diagonal], columns[is_off_diagonal], weights[is_off_diagonal]), mode)
    _check_symmetry(csr)
    if mode == "dissimilarity" and not sparse.issparse(matrix):
        _check_no_duplicate_points(matrix)
    upper = rows < columns
    return LeafGraph(rows[upper], columns[upper], weights[upper])


def _check_symmetry(matrix: sparse.csr_array) -> None:
    transposed = matrix.T.tocsr()
    if np.array_equal(matrix.indices, transposed.indices) and np.array_equal(matrix.data, transposed.data):
        return
    rows, columns = (matrix * (1 - SYMMETRY_TOLERANCE) > transposed).nonzero()
    if len(rows):
        i, j = rows[0], columns[0]
        raise InputError(
            f"edge_weights is not symmetric: [{i}, {j}] is {matrix[i, j]:g} but [{j}, {i}] is "
            f"{matrix[j, i]:g}. The graph is undirected: for a sparse matrix A, pass A.maximum(A.T)."
        )


def _check_no_duplicate_points(matrix: np.ndarray) -> None:
    """Raise if the zeros of a dense matrix lie only between equal rows. Otherwise they are missing edges."""
    indices = np.arange(len(matrix))
    zeros = matrix == 0
    zeros[indices, indices] = True
    first_duplicates = zeros.argmax(axis=1)
    duplicate_rows = np.flatnonzero(first_duplicates != indices)
    if len(duplicate_rows) and all(
        np.allclose(matrix[row], matrix[first_duplicates[row]], SYMMETRY_TOLERANCE, 0)
        for row in duplicate_rows
    ):
        raise InputError(
            f"Leaves {first_duplicates[duplicate_rows[0]]} and {duplicate_rows[0]} have a zero dissimilarity, "
            "which the cost divides by. "
            f"{DUPLICATES_ADVICE} If the zeros are missing edges, pass a sparse matrix."
        )


def _check_weights(graph: LeafGraph, mode: str) -> LeafGraph:
    weights = graph.weights
    if not len(weights):
        raise InputError("The graph has no edges.")
    min_weight = weights.min()
    if not min_weight >= 0:
        edge, problem = (
            weights.argmin(),
            "a NaN weight." if np.isnan(min_weight) else f"a negative weight, {min_weight:g}.",
        )
    elif mode == "dissimilarity" and min_weight == 0:
        edge, problem = (
            weights.argmin(),
            f"a zero dissimilarity, which the cost divides by. {DUPLICATES_ADVICE}",
        )
    elif mode == "similarity" and weights.max() == np.inf:
        edge, problem = (
            weights.argmax(),
            "an infinite similarity, as one over a duplicate's distance would be.",
        )
    else:
        return graph
    raise InputError(f"The edge between leaves {graph.first[edge]} and {graph.second[edge]} has {problem}")
