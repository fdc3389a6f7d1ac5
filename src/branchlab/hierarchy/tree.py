"""The array representation of a tree."""

from typing import NamedTuple

import numpy as np

from branchlab._utils.numba import compile_kernel


class Tree(NamedTuple):
    """A hierarchy. The leaves come first, every node precedes its parent, and the root is last.

    Attributes
    ----------
    parents : numpy.ndarray of shape (n_nodes,)
        The parent of each node. The root is its own parent.
    sizes : numpy.ndarray of shape (n_nodes,)
        The number of leaves under each node.
    heights : numpy.ndarray of shape (n_nodes,)
        The distance at which each node's children merge: 0 for a leaf, and possibly infinite.
    """

    parents: np.ndarray
    sizes: np.ndarray
    heights: np.ndarray

    @property
    def n_leaves(self) -> int:
        return int(self.sizes[-1])


def build_binary_tree(children: np.ndarray, heights: np.ndarray) -> Tree:
    """Build a binary tree from its merges, whose ``children`` are indexed as in a SciPy linkage matrix.

    Descending indices from the root visit the inner nodes breadth first, left before right. hdbscan numbers
    its groups in that order, so the cuts of this tree get the same labels.
    """
    parents, merges = _index_breadth_first(children)
    n_leaves = len(children) + 1
    return Tree(
        parents, count_leaves(parents, n_leaves), np.concatenate([np.zeros(n_leaves), heights[merges]])
    )


def merge_tied_nodes(tree: Tree) -> Tree:
    """Collapse nested merges of equal height, whose order depends only on the order of the rows."""
    is_kept = tree.heights != tree.heights[tree.parents]
    is_kept[: tree.n_leaves] = is_kept[-1] = True
    return filter_nodes(tree, is_kept)


def filter_nodes(tree: Tree, is_kept: np.ndarray) -> Tree:
    """Keep the nodes in the mask ``is_kept``, which includes the leaves and the root, and reattach the children."""
    if is_kept.all():
        return tree
    return Tree(
        _reattach_children(tree.parents, is_kept, np.cumsum(is_kept) - 1),
        tree.sizes[is_kept],
        tree.heights[is_kept],
    )


@compile_kernel
def _reattach_children(parents: np.ndarray, is_kept: np.ndarray, new_indices: np.ndarray) -> np.ndarray:
    new_parents = np.empty(new_indices[-1] + 1, np.int64)
    for node in range(len(parents) - 1, -1, -1):
        if is_kept[node]:
            new_parents[new_indices[node]] = new_indices[parents[node]]
        else:
            new_indices[node] = new_indices[parents[node]]
    return new_parents


@compile_kernel
def count_leaves(parents: np.ndarray, n_leaves: int) -> np.ndarray:
    """Count the leaves under each node."""
    sizes = np.zeros(len(parents), np.int64)
    sizes[:n_leaves] = 1
    for node in range(len(parents) - 1):
        sizes[parents[node]] += sizes[node]
    return sizes


@compile_kernel
def _index_breadth_first(children: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    n = len(children) + 1
    parents = np.empty(2 * n - 1, np.int64)
    # The merge of each inner node. It is filled from the end, and serves as the breadth-first queue.
    merges = np.empty(n - 1, np.int64)
    last = n - 2
    merges[last] = last
    parents[-1] = n + last
    for inner in range(n - 2, -1, -1):
        for side in range(2):
            child = children[merges[inner], side]
            if child >= n:
                last -= 1
                merges[last] = child - n
                child = n + last
            parents[child] = n + inner
    return parents, merges
