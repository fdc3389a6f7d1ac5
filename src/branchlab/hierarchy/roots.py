"""Find the root of each branch: the point nearest to its weighted centroid.

Several points are often equidistant (in a two-point branch, or with rounded values), and floating-point
rounding then selects the root. The sums therefore use the same order as ``numpy.average``.
"""

import numpy as np

from branchlab._utils.numba import compile_kernel


@compile_kernel
def find_branch_roots(
    points: np.ndarray, labels: np.ndarray, weights: np.ndarray, max_branches: int
) -> np.ndarray:
    """For each row of ``labels``, return the roots of up to ``max_branches`` branches, padded with -1."""
    n, n_features = points.shape
    roots = np.empty((len(labels), max_branches), np.int64)
    list_heads, next_members = np.empty(max_branches, np.int64), np.empty(n, np.int64)
    members, terms, centroid = np.empty(n, np.int64), np.empty(n), np.empty(n_features)
    for row in range(len(labels)):
        list_heads[:] = -1
        for point in range(n - 1, -1, -1):
            if labels[row, point] >= 0:
                next_members[point] = list_heads[labels[row, point]]
                list_heads[labels[row, point]] = point
        for branch in range(max_branches):
            size, point = 0, list_heads[branch]
            while point >= 0:
                members[size], terms[size] = point, weights[row, point]
                size, point = size + 1, next_members[point]
            total = _sum_pairwise(terms, size)
            for column in range(n_features):
                sequential_sum = 0.0
                for index in range(size):
                    terms[index] = points[members[index], column] * weights[row, members[index]]
                    sequential_sum += terms[index]
                # NumPy sums the rows of a matrix sequentially, but a single column pairwise.
                centroid[column] = (sequential_sum if n_features > 1 else _sum_pairwise(terms, size)) / total
            roots[row, branch], min_distance = -1, np.inf
            for index in range(size):
                squared_distance = 0.0
                for column in range(n_features):
                    squared_distance += (centroid[column] - points[members[index], column]) ** 2
                if np.sqrt(squared_distance) < min_distance:
                    roots[row, branch], min_distance = members[index], np.sqrt(squared_distance)
    return roots


@compile_kernel
def _sum_pairwise(terms: np.ndarray, size: int) -> float:
    """Sum by recursive halving down to blocks of 128, with an explicit stack because numba cannot cache recursion."""
    if size <= 128:
        return _sum_block(terms[:size])
    stack, sums = (
        np.empty(128, np.int64),
        np.empty(64),
    )  # a size of 0 on the stack means: add the last two sums
    stack[0] = size
    stack_size, n_sums, start = 1, 0, 0
    while stack_size:
        stack_size -= 1
        size = stack[stack_size]
        if size == 0:
            n_sums -= 1
            sums[n_sums - 1] += sums[n_sums]
        elif size <= 128:
            sums[n_sums] = _sum_block(terms[start : start + size])
            n_sums, start = n_sums + 1, start + size
        else:
            half = size // 16 * 8
            stack[stack_size], stack[stack_size + 1], stack[stack_size + 2] = 0, size - half, half
            stack_size += 3
    return sums[0]


@compile_kernel
def _sum_block(terms: np.ndarray) -> float:
    """Sum in eight interleaved accumulators, which overwrite the first terms, and then add the remainder."""
    aligned_size = len(terms) // 8 * 8
    total = 0.0
    if aligned_size:
        for index in range(8, aligned_size):
            terms[index % 8] += terms[index]
        low = (terms[0] + terms[1]) + (terms[2] + terms[3])
        total = low + ((terms[4] + terms[5]) + (terms[6] + terms[7]))
    for index in range(aligned_size, len(terms)):
        total += terms[index]
    return total
