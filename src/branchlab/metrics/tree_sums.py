"""The compiled kernels of the hierarchy scores. They take validated arrays."""

import numpy as np

from branchlab._utils.numba import compile_kernel


@compile_kernel
def sum_over_leaves(parents: np.ndarray, leaf_values: np.ndarray) -> np.ndarray:
    """Return, for each node, the sum of ``leaf_values`` over its leaves."""
    sums = np.zeros(len(parents))
    for node in range(len(parents) - 1):
        if node < len(leaf_values):
            sums[node] = leaf_values[node]
        sums[parents[node]] += sums[node]
    return sums


@compile_kernel
def sum_edge_costs(nodes: np.ndarray, areas: np.ndarray, weights: np.ndarray, divide: bool) -> float:
    """Sum the area of each edge's LCA, divided or multiplied by the edge's weight."""
    cost = 0.0
    for edge in range(len(nodes)):
        area = areas[nodes[edge]]
        cost += area / weights[edge] if divide else area * weights[edge]
    return cost


@compile_kernel
def accumulate_edge_weights(
    first: np.ndarray,
    second: np.ndarray,
    weights: np.ndarray,
    total: float,
    nodes: np.ndarray,
    node_probabilities: np.ndarray,
    degrees: np.ndarray,
) -> None:
    """Add each edge's fraction of the ``total`` weight to its LCA, and half of it to each endpoint's degree."""
    for edge in range(len(nodes)):
        fraction = weights[edge] / total
        node_probabilities[nodes[edge]] += fraction
        degrees[np.uintp(first[edge])] += fraction / 2
        degrees[np.uintp(second[edge])] += fraction / 2


@compile_kernel
def compute_lca_probabilities(parents: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """Return the probability that each node is the LCA of two leaves sampled independently by degree.

    Products of sibling volumes are accumulated, because a difference of squares would suffer cancellation.
    """
    n = len(degrees)
    volumes, probabilities = np.zeros(len(parents) - n), np.zeros(len(parents))
    for node in range(len(parents) - 1):
        if node < n:
            volume = degrees[node]
            probabilities[node] = volume * volume
        else:
            volume = volumes[node - n]
        parent = parents[node]
        probabilities[parent] += 2 * volume * volumes[parent - n]
        volumes[parent - n] += volume
    return probabilities


@compile_kernel
def sort_by_class(leaf_positions: np.ndarray, classes: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Sort the leaves by class, and in tree order within each class."""
    n = len(leaf_positions)
    in_order = np.empty((n, 2), np.uint32)
    for leaf in range(n):
        in_order[leaf_positions[leaf], 0], in_order[leaf_positions[leaf], 1] = leaf, classes[leaf]
    slots = np.zeros(len(counts), np.uint32)
    for label in range(1, len(counts)):
        slots[label] = slots[label - 1] + counts[label - 1]
    leaves = np.empty(n, np.uint32)
    for position in range(n):
        label = in_order[position, 1]
        leaves[slots[label]] = in_order[position, 0]
        slots[label] += 1
    return leaves


@compile_kernel
def compute_mean_purity(nodes: np.ndarray, areas: np.ndarray, counts: np.ndarray) -> float:
    """Compute the purity from ``nodes``, the LCA of each two consecutive leaves of ``sort_by_class``.

    Within a class, these are the LCAs of all its pairs. The unfinished ones are nested, so they form a
    stack, and two of them with equal area are the same node.
    """
    max_count = 0
    for count in counts:
        max_count = max(max_count, count)
    # For each node on the stack: its area, its leaves of this class so far, and the pairs whose LCA it is.
    open_areas, members, pairs = (
        np.empty(max_count + 1, np.int64),
        np.empty(max_count + 1),
        np.empty(max_count + 1),
    )
    sentinel_area = areas[-1] + 1
    open_areas[0] = sentinel_area + 1
    total = all_pairs = 0.0
    start = 0
    for count in counts:
        top = 0
        for index in range(start, start + count):
            area = (
                areas[nodes[index]] if index < start + count - 1 else sentinel_area
            )  # the end closes every node
            size = 1.0
            while open_areas[top] < area:
                pair_count = pairs[top] + members[top] * size
                size += members[top]
                total += pair_count * size / open_areas[top]
                top -= 1
            if open_areas[top] == area:
                pairs[top] += members[top] * size
                members[top] += size
            else:
                top += 1
                open_areas[top], members[top], pairs[top] = area, size, 0.0
        start += count
        all_pairs += count * (count - 1) / 2
    return min(total / all_pairs, 1.0)
