"""Validate the arrays that describe a tree. The kernels do no bounds checking, so this must be exhaustive."""

from typing import Any

import numpy as np

from branchlab._utils.numba import compile_kernel
from branchlab._utils.validation import check_integer_array, check_real_array
from branchlab.errors import InputError
from branchlab.hierarchy.tree import Tree, build_binary_tree, count_leaves

MAX_NODES = 2**31 - 1  # the scores use 32-bit node indices


def convert_parents(parents: Any, heights: Any = None) -> Tree:
    """Validate a parent array and convert it. Without ``heights``, a node's height is its leaf count minus one."""
    parents = check_integer_array(parents, "The parent array")
    if parents.ndim != 1 or not 3 <= len(parents) <= MAX_NODES:
        raise InputError(f"A parent array lists 3 to {MAX_NODES:,} nodes, got the shape {parents.shape}.")
    parents = np.require(parents, requirements=("C", "A", "W"))
    if heights is not None:
        heights = _check_heights(heights, len(parents))
    n_leaves = _find_first_inner_node(parents)
    if n_leaves < 0:
        order = _sort_topologically(parents)
        parents, heights = np.argsort(order)[parents[order]], None if heights is None else heights[order]
        n_leaves = _find_first_inner_node(parents)
    sizes = count_leaves(parents, n_leaves)
    if not sizes.all():
        raise _create_leaf_order_error(int(sizes.argmin()))
    if sizes[-1] < 2:
        raise InputError("The tree has one leaf, and at least 2 are needed.")
    return Tree(parents, sizes, sizes - 1.0 if heights is None else heights)


def convert_children(children: Any, heights: Any = None) -> Tree:
    """Validate and convert the merges of a binary tree, as in the first two columns of a linkage matrix."""
    children = np.require(check_integer_array(children, "The merges' children"), requirements=("C", "A", "W"))
    n = len(children) + 1
    if not 2 <= n <= MAX_NODES // 2:
        raise InputError(f"A linkage matrix has 1 to {MAX_NODES // 2 - 1:,} merges, got {n - 1:,}.")
    is_undefined = (children < 0) | (children >= np.arange(n, 2 * n - 1)[:, None])
    if is_undefined.any():
        row, side = np.argwhere(is_undefined)[0]
        raise InputError(
            f"Merge {row} joins node {children[row, side]}, but only nodes 0 to {n + row - 1} exist by then. "
            "The merges hold a cycle, or some are missing and leave a forest."
        )
    merge_counts = np.bincount(children.ravel())
    if merge_counts.max() > 1:
        raise InputError(
            f"Node {merge_counts.argmax()} is merged more than once, so the merges form no single tree."
        )
    if heights is None:
        return convert_parents(build_binary_tree(children, np.zeros(n - 1)).parents)
    return build_binary_tree(children, _check_heights(heights, n - 1))


def _check_heights(values: Any, node_count: int) -> np.ndarray:
    heights = check_real_array(values, "The heights").astype(np.float64)
    if heights.shape != (node_count,):
        raise InputError(f"The tree needs {node_count} heights, got the shape {heights.shape}.")
    if not heights.min() >= 0:
        raise InputError(f"The tree's heights must not be negative or NaN, got {heights.min()}.")
    return heights


def _sort_topologically(parents: np.ndarray) -> np.ndarray:
    """Order the nodes so that each precedes its parent. Raise ``InputError`` if they do not form one tree."""
    node_count = len(parents)
    invalid_nodes = np.flatnonzero((parents < 0) | (parents >= node_count))
    if len(invalid_nodes):
        raise InputError(
            f"Node {invalid_nodes[0]} has the parent {parents[invalid_nodes[0]]}, "
            f"but the nodes are 0 to {node_count - 1}. "
            "The root is its own parent."
        )
    roots = np.flatnonzero(parents == np.arange(node_count))
    if len(roots) > 1:
        raise InputError(
            f"The parent array is a forest: it has {len(roots)} roots, first {roots[0]} and {roots[1]}."
        )
    pending_children = np.bincount(parents, minlength=node_count)
    leaves = np.flatnonzero(pending_children == 0)
    pending_children[roots] -= 1
    order = np.resize(leaves, node_count)
    if _append_ready_nodes(parents, pending_children, order, len(leaves)) < node_count:
        raise InputError(f"The parent array has a cycle through node {np.argmax(pending_children > 0)}.")
    if leaves[-1] >= len(leaves):
        raise _create_leaf_order_error(leaves[-1])
    return order


def _create_leaf_order_error(node: int) -> InputError:
    return InputError(f"The leaves must come first in a parent array, but node {node} has no children.")


@compile_kernel
def _find_first_inner_node(parents: np.ndarray) -> int:
    """Return the smallest parent index, or -1 unless every node precedes its parent and the root is last."""
    root = len(parents) - 1
    min_parent, is_ordered = root, parents[root] == root
    for node in range(root):
        is_ordered &= (node < parents[node]) & (parents[node] <= root)
        min_parent = min(min_parent, parents[node])
    return min_parent if is_ordered else -1


@compile_kernel
def _append_ready_nodes(
    parents: np.ndarray, pending_children: np.ndarray, order: np.ndarray, sorted_count: int
) -> int:
    """Run Kahn's algorithm: append each node to ``order`` after all its children. Return the number of nodes."""
    head = 0
    while head < sorted_count:
        parent = parents[order[head]]
        head += 1
        pending_children[parent] -= 1
        if pending_children[parent] == 0:
            order[sorted_count] = parent
            sorted_count += 1
    return sorted_count
