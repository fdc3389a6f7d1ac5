"""Build the nearest-neighbour graph on which the label-free scores evaluate a tree."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.spatial import KDTree

from branchlab._utils.validation import check_choice, check_integer, check_points
from branchlab.metrics.leaf_graph import MODES

MAX_KD_TREE_COLUMNS = 15  # with more columns, brute force is faster than a k-d tree


def neighbor_graph(X: ArrayLike, n_neighbors: int = 10, *, mode: str) -> sparse.csr_array:
    """Connect each point to its nearest neighbours, as a symmetric matrix for ``edge_weights``.

    Neighbours are searched among the unique points, so that duplicates cannot displace them. Each copy of a
    point is connected to one copy of each neighbour, and to the next copy of itself.

    Parameters
    ----------
    X : array_like of shape (n_samples, n_features)
        The points. Distances are Euclidean.
    n_neighbors : int, default 10
        Two points are connected if either is among this many nearest neighbours of the other.
    mode : {"similarity", "dissimilarity"}
        A similarity is ``exp(-d**2 / (r_i * r_j))``, where ``r`` is the distance to a point's farthest
        neighbour. It is scale invariant, and 1 between copies. A dissimilarity is the distance ``d``, and
        between copies the smallest distance between unique points. There is no default, because a score
        cannot infer the mode.

    Returns
    -------
    scipy.sparse.csr_array of shape (n_samples, n_samples)
        The weights.

    Examples
    --------
    >>> import branchlab as bl
    >>> bl.neighbor_graph([[0], [0], [2], [5]], 1, mode="dissimilarity").toarray()
    array([[0., 2., 2., 0.],
           [2., 0., 2., 0.],
           [2., 2., 0., 3.],
           [0., 0., 3., 0.]])
    """
    points = check_points(X)
    check_integer(n_neighbors, "n_neighbors", 1)
    check_choice(mode, "mode", MODES)
    n = len(points)
    # Sorting makes copies adjacent, and makes ties between neighbours independent of the row order.
    rows = np.lexsort(points.T)
    points = points[rows]
    is_first_copy = np.append(True, (points[1:] != points[:-1]).any(axis=1))
    starts, unique_indices = np.flatnonzero(is_first_copy), np.cumsum(is_first_copy) - 1
    neighbors, weights, copy_weight = _compute_neighbor_weights(points[starts], n_neighbors, mode)

    ranks, counts = np.arange(n) - starts[unique_indices], np.diff(starts, append=n)
    neighbors, copies = neighbors[unique_indices], np.flatnonzero(~is_first_copy)
    first = np.append(np.repeat(np.arange(n), neighbors.shape[1]), copies)
    second = np.append(starts[neighbors] + ranks[:, None] % counts[neighbors], copies - 1)
    weights = np.append(weights[unique_indices], np.full(len(copies), copy_weight))
    rows = rows.astype(np.int32)  # scikit-learn's sparse routines reject 64-bit indices
    directed = sparse.csr_array((weights, (rows[first], rows[second])), shape=(n, n))
    return directed.maximum(directed.T)


def _compute_neighbor_weights(
    points: np.ndarray, n_neighbors: int, mode: str
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the neighbours of the unique ``points``, their weights, and the weight between copies."""
    if len(points) == 1:
        return np.empty((1, 0), int), np.empty((1, 0)), 1.0
    distances, neighbors = _query_neighbors(points, min(n_neighbors, len(points) - 1))
    min_distance = distances[distances > 0].min() if distances.any() else 1.0
    distances = np.maximum(distances, min_distance)
    if mode == "dissimilarity":
        return neighbors, distances, min_distance
    radii = distances[:, -1]
    similarities = np.exp(-(distances / radii[:, None]) * (distances / radii[neighbors]))
    return neighbors, np.maximum(similarities, np.finfo(float).tiny), 1.0  # a zero would drop the edge


def _query_neighbors(points: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the distances to each point's ``k`` nearest other points, and their indices."""
    if points.shape[1] <= MAX_KD_TREE_COLUMNS:
        return KDTree(points).query(points, range(2, k + 2))
    from sklearn.neighbors import NearestNeighbors

    # This search uses dot products, which lose digits far from the origin.
    return NearestNeighbors(n_neighbors=k).fit(points - np.median(points, axis=0)).kneighbors()
