"""Join FLASC's density tree and branch trees into one tree."""

from collections.abc import Sequence

import numpy as np

from branchlab._utils.numba import compile_kernel
from branchlab.hierarchy.ancestors import build_lca_index, find_common_ancestors
from branchlab.hierarchy.tree import Tree, count_leaves, filter_nodes


def join_trees(density: Tree, clusters: Sequence[tuple[np.ndarray, Tree]]) -> Tree:
    """Replace each cluster's subtree of the density tree with its branch tree.

    A cluster is a pair of its sorted rows and a branch tree that indexes them from 0. The two kinds of tree
    have different height units, so a cluster's eccentricities are mapped linearly onto the densities that
    it spans. That preserves their order and ties, and therefore every score. A cluster of all points
    replaces the whole density tree and keeps its own heights.
    """
    n = density.n_leaves
    if not clusters:
        return density
    if len(clusters[0][0]) == n:
        return clusters[0][1]

    # The branch trees' inner nodes go between the leaves and the density tree's inner nodes.
    added_count = sum(len(branches.parents) - len(rows) for rows, branches in clusters)
    parents = np.concatenate(
        [density.parents[:n] + added_count, np.zeros(added_count, int), density.parents[n:] + added_count]
    )
    heights = np.concatenate([np.zeros(n + added_count), density.heights[n:]])
    start = n
    for (rows, branches), subtree_root in zip(clusters, _find_subtree_roots(density, clusters), strict=True):
        size = len(rows)
        attachment = density.parents[subtree_root] if density.sizes[subtree_root] == size else subtree_root
        stop = start + len(branches.parents) - size
        parents[rows] = branches.parents[:size] + (start - size)
        parents[start:stop] = branches.parents[size:] + (start - size)
        parents[stop - 1] = attachment + added_count
        merge_heights = density.heights[density.parents[rows]]
        max_height = density.heights[attachment]
        heights[start:stop] = _rescale_heights(
            branches, max_height, merge_heights.min(initial=max_height, where=merge_heights > 0)
        )[size:]
        start = stop
    sizes = count_leaves(parents, n)
    return filter_nodes(Tree(parents, sizes, heights), sizes > 0)


def _find_subtree_roots(density: Tree, clusters: Sequence[tuple[np.ndarray, Tree]]) -> np.ndarray:
    """Return the lowest node above each cluster: the LCA of its first and last leaves in tree order."""
    lca_index = build_lca_index(density)
    extreme_leaves = np.array(
        [
            rows[[lca_index.leaf_positions[rows].argmin(), lca_index.leaf_positions[rows].argmax()]]
            for rows, _ in clusters
        ]
    )
    return find_common_ancestors(lca_index, extreme_leaves[:, 0], extreme_leaves[:, 1])


@compile_kernel
def _rescale_heights(branches: Tree, max_height: float, min_height: float) -> np.ndarray:
    """Return heights in [``min_height``, ``max_height``) whose levels are linear in the eccentricity."""
    parents, sizes, centralities = branches
    root, n = len(parents) - 1, sizes[-1]
    min_centrality = np.inf
    for node in range(n, root + 1):
        min_centrality = min(min_centrality, centralities[node])
    span = 1 / min_height - 1 / max_height if min_height < max_height else 1 / max_height
    heights = np.zeros(root + 1)
    for node in range(root, n - 1, -1):
        parent = parents[node]
        if node != root and centralities[node] == centralities[parent]:
            heights[node] = heights[parent]
            continue
        # Rounding must not create a tie. The comparison is also false for the NaN of a cluster of identical points.
        upper_bound = np.nextafter(max_height if node == root else heights[parent], 0.0)
        height = 1 / (1 / max_height + span * (min_centrality / centralities[node]))
        heights[node] = height if height < upper_bound else upper_bound
    return heights
