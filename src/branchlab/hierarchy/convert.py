"""Convert other libraries' trees and fitted models to ``Tree``."""

from typing import Any

import numpy as np

from branchlab._utils.validation import check_real_array
from branchlab.errors import InputError
from branchlab.hierarchy.joined import join_trees
from branchlab.hierarchy.tree import Tree, merge_tied_nodes
from branchlab.hierarchy.validation import convert_children, convert_parents

ACCEPTED_FORMS = (
    "a parent array, a linkage matrix, a Higra tree, or a fitted HDBSCAN*, FLASC or AgglomerativeClustering"
)


def as_tree(tree: Any, heights: Any = None, *, merge_ties: bool = True) -> Tree:
    """Validate a hierarchy, and convert it to arrays of ``parents``, ``sizes`` and ``heights``.

    Parameters
    ----------
    tree : object
        A parent array (leaves first, and the root is its own parent), a SciPy linkage matrix, a Higra tree,
        a ``Tree``, or a fitted ``HDBSCAN`` (hdbscan's or scikit-learn's), ``AgglomerativeClustering`` or
        ``FLASC``. FLASC gives its density tree, with each cluster's subtree replaced by its branch tree.
    heights : array_like of shape (n_nodes,), optional
        The height of each node of a parent array or Higra tree. By default the tree is not modified, and a
        node's height is its number of leaves minus one.
    merge_ties : bool, default True
        Whether to collapse nested merges of equal height into one node, as the scores do. Their order
        depends only on the order of the rows.

    Returns
    -------
    Tree
        A named tuple of arrays with one entry per node.

    Examples
    --------
    >>> import branchlab as bl
    >>> linkage = [[0, 1, 0.5, 2], [2, 4, 0.5, 3], [3, 5, 2.0, 4]]
    >>> bl.as_tree(linkage).parents
    array([4, 4, 4, 5, 5, 5])
    """
    if isinstance(tree, Tree):
        converted = convert_parents(tree.parents, tree.heights if heights is None else heights)
    elif hasattr(tree, "fit"):
        _check_no_heights(heights)
        converted = _convert_model(tree)
    elif (array := _convert_to_array(tree)).ndim == 2:
        _check_no_heights(heights)
        converted = _convert_linkage(array)
    elif heights is None:
        return convert_parents(array)
    else:
        converted = convert_parents(array, heights)
    return merge_tied_nodes(converted) if merge_ties else converted


def _convert_to_array(tree: Any) -> np.ndarray:
    if hasattr(tree, "num_leaves"):  # Higra's
        return tree.parents()
    if hasattr(tree, "to_numpy"):  # hdbscan's single_linkage_tree_, or a data frame
        tree = tree.to_numpy()
    if isinstance(tree, tuple) and tree and hasattr(tree[0], "num_leaves"):
        raise InputError(
            "tree is Higra's pair (tree, altitudes). Pass its tree, or as_tree(tree, altitudes)."
        )
    if not hasattr(tree, "__len__") or isinstance(tree, str):
        raise InputError(f"tree must be {ACCEPTED_FORMS}, got {type(tree).__name__}.")
    return check_real_array(tree, "tree")


def _convert_linkage(linkage: np.ndarray) -> Tree:
    if linkage.ndim != 2 or linkage.shape[1] != 4:
        raise InputError(f"A linkage matrix has the shape (leaves - 1, 4), got {linkage.shape}.")
    return convert_children(linkage[:, :2], linkage[:, 2])


def _convert_model(model: Any) -> Tree:
    name = type(model).__name__
    if hasattr(model, "children_"):
        if len(model.children_) != model.n_leaves_ - 1:
            raise InputError(f"This {name} stopped early and holds a forest. Use compute_full_tree=True.")
        return convert_children(model.children_, getattr(model, "distances_", None))
    if hasattr(model, "_single_linkage_tree_"):  # scikit-learn's HDBSCAN
        merges = model._single_linkage_tree_
        return convert_children(np.column_stack([merges["left_node"], merges["right_node"]]), merges["value"])
    if getattr(model, "_override_cluster_labels", None) is not None:
        raise InputError(f"This {name} was given its clusters, so it has no density tree. Fit it on X alone.")
    if getattr(model, "_single_linkage_tree", None) is None:
        raise InputError(f"This {name} is not fitted, or keeps no hierarchy. tree must be {ACCEPTED_FORMS}.")
    density = _convert_linkage(model._single_linkage_tree)
    if not hasattr(model, "_branch_linkage_trees"):
        return density
    branches = [_convert_linkage(linkage) for linkage in model._branch_linkage_trees]
    if [branch.n_leaves for branch in branches] != [len(rows) for rows in model.cluster_points_]:
        raise InputError(f"A branch hierarchy of this {name} does not span its cluster, so it is a forest.")
    return join_trees(density, list(zip(model.cluster_points_, branches, strict=True)))


def _check_no_heights(heights: Any) -> None:
    if heights is not None:
        raise InputError(
            "heights applies to a parent array or a Higra tree, not a linkage matrix or a model."
        )
