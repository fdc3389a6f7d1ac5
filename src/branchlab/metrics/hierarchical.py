"""Scores of a whole hierarchy: Dasgupta's cost, dendrogram purity and tree sampling divergence."""

from typing import Any

import numpy as np
from scipy import sparse

from branchlab._utils.validation import check_choice, encode_labels
from branchlab.errors import InputError
from branchlab.hierarchy.ancestors import build_lca_index, find_common_ancestors
from branchlab.hierarchy.convert import as_tree
from branchlab.hierarchy.tree import Tree
from branchlab.metrics import tree_sums
from branchlab.metrics.leaf_graph import MODES, LeafGraph, convert_leaf_graph


def dasgupta_cost(tree: Any, edge_weights: Any, leaf_graph: Any = None, mode: str = "dissimilarity") -> float:
    """Compute Dasgupta's cost of a tree on a graph. Lower is better.

    Each edge costs the number of leaves under the lowest common ancestor of its endpoints, divided by its
    dissimilarity or multiplied by its similarity (Dasgupta, 2016). Time is linear in the tree and the
    graph.

    Parameters
    ----------
    tree : object
        Any input of ``as_tree``.
    edge_weights : array_like or sparse matrix
        A weight for each edge of ``leaf_graph``, or a symmetric matrix such as that of ``neighbor_graph``.
    leaf_graph : array_like of shape (n_edges, 2) or Higra graph, optional
        The edges, each listed once. Not needed with a matrix, or with a Higra tree that was built on a
        graph.
    mode : {"dissimilarity", "similarity"}, default "dissimilarity"
        The meaning of the weights.

    Returns
    -------
    float
        The total cost.

    Examples
    --------
    >>> import branchlab as bl
    >>> bl.dasgupta_cost([4, 4, 5, 5, 6, 6, 6], [1, 4, 2], [[0, 1], [1, 2], [2, 3]])
    4.0
    """
    check_choice(mode, "mode", MODES)
    validated_tree = as_tree(tree)
    graph = convert_leaf_graph(tree, edge_weights, leaf_graph, validated_tree.n_leaves, mode)
    areas = (
        validated_tree.sizes
        if graph.leaf_areas is None
        else tree_sums.sum_over_leaves(validated_tree.parents, graph.leaf_areas)
    )
    return tree_sums.sum_edge_costs(
        _find_edge_ancestors(validated_tree, graph), areas, graph.weights, mode == "dissimilarity"
    )


def dendrogram_purity(tree: Any, leaf_labels: Any) -> float:
    """Compute the dendrogram purity of a tree for known classes. Higher is better.

    This is the mean, over all pairs of leaves of one class, of that class's fraction of the leaves under
    their lowest common ancestor (Heller and Ghahramani, 2005). Time and memory are linear in the tree, for
    any number of classes.

    Parameters
    ----------
    tree : object
        Any input of ``as_tree``.
    leaf_labels : array_like of shape (n_leaves,)
        A hashable class for each leaf. -1 is an ordinary class.

    Returns
    -------
    float
        The purity, at most 1.

    Examples
    --------
    >>> import branchlab as bl
    >>> bl.dendrogram_purity([4, 4, 5, 5, 6, 6, 6], ["a", "b", "b", "a"])
    0.5
    """
    validated_tree = as_tree(tree)
    classes = _encode_classes(leaf_labels, validated_tree.n_leaves)
    counts = np.bincount(classes)
    if counts.max() < 2:
        raise InputError("Dendrogram purity is undefined, because no two leaves share a class.")
    lca_index = build_lca_index(validated_tree)
    leaves = tree_sums.sort_by_class(lca_index.leaf_positions, classes, counts)
    return tree_sums.compute_mean_purity(
        find_common_ancestors(lca_index, leaves[:-1], leaves[1:]), validated_tree.sizes, counts
    )


def tree_sampling_divergence(
    tree: Any, edge_weights: Any, leaf_graph: Any = None, normalized: bool = False
) -> float:
    """Compute the tree sampling divergence of a tree on a graph. Higher is better.

    This is the sum over nodes of ``p * ln(p / q)`` (Charpentier and Bonald, 2019). ``p`` is the fraction of
    the edge weight whose lowest common ancestor is the node. ``q`` is the probability of that ancestor for
    two leaves sampled independently by weighted degree. Time is linear in the tree and the graph.

    Parameters
    ----------
    tree : object
        Any input of ``as_tree``.
    edge_weights : array_like or sparse matrix
        The similarities, in a form that ``dasgupta_cost`` accepts.
    leaf_graph : array_like of shape (n_edges, 2) or Higra graph, optional
        The edges, as in ``dasgupta_cost``.
    normalized : bool, default False
        Whether to divide by the graph's mutual information, which is an upper bound.

    Returns
    -------
    float
        The divergence, at least 0. Higra's value is lower by ln 2.

    Examples
    --------
    >>> import branchlab as bl
    >>> round(bl.tree_sampling_divergence([4, 4, 5, 5, 6, 6, 6], [1, 1, 1], [[0, 1], [1, 2], [2, 3]]), 5)
    0.59725
    """
    validated_tree = as_tree(tree)
    graph = convert_leaf_graph(tree, edge_weights, leaf_graph, validated_tree.n_leaves, "similarity")
    nodes = _find_edge_ancestors(validated_tree, graph)
    with np.errstate(over="ignore"):
        total = graph.weights.sum()
    if not 0 < total < np.inf:
        raise InputError(f"The divergence is undefined, because the similarities add up to {total:g}.")
    p, degrees = np.zeros(len(validated_tree.parents)), np.zeros(validated_tree.n_leaves)
    tree_sums.accumulate_edge_weights(graph.first, graph.second, graph.weights, total, nodes, p, degrees)
    divergence = _compute_kl_divergence(
        p, tree_sums.compute_lca_probabilities(validated_tree.parents, degrees)
    )
    if not normalized:
        return divergence
    bound = _compute_mutual_information(graph, total, degrees)
    return min(divergence / bound, 1.0) if bound > 0 else 0.0


def _encode_classes(labels: Any, n: int) -> np.ndarray:
    """Encode the classes as integers below ``n``. Integers in a narrow range are shifted instead of hashed."""
    if type(labels) is np.ndarray and labels.dtype.kind == "i" and labels.shape == (n,):
        min_label = int(labels.min())
        if int(labels.max()) - min_label < n:
            return np.subtract(labels, min_label, dtype=np.int64)
    return encode_labels(labels, n, "leaf_labels")


def _find_edge_ancestors(tree: Tree, graph: LeafGraph) -> np.ndarray:
    try:
        return find_common_ancestors(build_lca_index(tree), graph.first, graph.second)
    except IndexError as error:
        (edge,) = error.args
        raise InputError(
            f"Edge {edge} joins vertices {graph.first[edge]} and {graph.second[edge]}, but the tree has "
            f"{tree.n_leaves} leaves, numbered from 0."
        ) from None


def _compute_mutual_information(graph: LeafGraph, total: float, degrees: np.ndarray) -> float:
    """Return the mutual information of an edge's endpoints, after summing the weights of duplicate edges."""
    n, probabilities = len(degrees), graph.weights / total
    low, high = np.minimum(graph.first, graph.second), np.maximum(graph.first, graph.second)
    if not (np.diff(low * n + high) > 0).all():  # strictly sorted edges, as from a matrix, have no duplicates
        pairs = sparse.csr_array((probabilities, (low, high)), shape=(n, n)).tocoo()
        probabilities, (low, high) = pairs.data, pairs.coords
    return _compute_kl_divergence(probabilities, degrees[low] * degrees[high] * np.where(low == high, 1, 2))


def _compute_kl_divergence(p: np.ndarray, q: np.ndarray) -> float:
    """Return the Kullback-Leibler divergence of ``p`` from ``q``, overwriting ``q``.

    Each ``q`` is at least ``p**2 / 2``, so a term whose ``q`` underflows is negligible.
    """
    tiny = np.finfo(float).tiny
    np.divide(p, np.maximum(q, tiny, out=q), out=q)
    np.log(np.maximum(q, tiny, out=q), out=q)
    return max(float(np.multiply(p, q, out=q).sum()), 0.0)
