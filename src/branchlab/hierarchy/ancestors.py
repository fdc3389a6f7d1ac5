"""Lowest common ancestor (LCA) queries on leaves, in constant time each.

The leaves are sorted in tree order, and a *join* is the LCA of two consecutive leaves. A node's index is
larger than its children's, so the LCA of any two leaves is the maximum join between them: a range-maximum
query.
"""

from typing import Any, NamedTuple

import numpy as np

from branchlab._utils.numba import compile_kernel
from branchlab.hierarchy.tree import Tree

BLOCK_SHIFT = 3  # a block has 2**SHIFT leaves
BATCH_SIZE = 512

_to_unsigned: Any = np.uintp  # an unsigned index skips numba's check for negative indices
_to_signed: Any = np.int64


class LcaIndex(NamedTuple):
    """The leaves' positions in tree order, and two sparse tables for range-maximum queries on the joins.

    ``leaf_table[k, i]`` is the maximum of the ``2**k`` joins after position ``i``, up to one block.
    ``block_table[k, i]`` is the same over ``2**k`` whole blocks. At a million leaves, the two take a third
    of the memory of a single sparse table.
    """

    leaf_positions: np.ndarray
    leaf_table: np.ndarray
    block_table: np.ndarray
    log2_table: np.ndarray


def build_lca_index(tree: Tree) -> LcaIndex:
    """Build the index for ``find_common_ancestors``, in linear time at any tree depth."""
    n = tree.n_leaves
    block_count = (n >> BLOCK_SHIFT) + 1
    # Allocated by NumPy, which requests huge pages while numba does not.
    ends = np.empty(len(tree.parents), np.uint32)
    leaf_table = np.zeros((BLOCK_SHIFT + 1, block_count << BLOCK_SHIFT), np.uint32)
    block_table = np.zeros((block_count.bit_length(), block_count + 1), np.uint32)
    log2_table = np.zeros(max(block_count, 1 << BLOCK_SHIFT) + 1, np.uint8)
    _assign_positions(tree.parents, tree.sizes, ends, leaf_table[0])
    _fill_tables(leaf_table, block_table, log2_table)
    return LcaIndex(ends[:n], leaf_table, block_table, log2_table)


def find_common_ancestors(lca_index: LcaIndex, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the LCA of each pair of leaves. Raise ``IndexError`` with the pair's index if one is not a leaf."""
    nodes = np.empty(len(first), np.uint32)
    invalid_pair = _query_ranges(*lca_index, first, second, nodes)
    if invalid_pair >= 0:
        raise IndexError(invalid_pair)
    return nodes


@compile_kernel
def _assign_positions(parents: np.ndarray, sizes: np.ndarray, ends: np.ndarray, joins: np.ndarray) -> None:
    """Assign each node a range of positions from the end of its parent's. For a leaf, ``ends`` is its position."""
    root = len(parents) - 1
    ends[root] = sizes[root] - 1
    for node in range(root - 1, -1, -1):
        parent = _to_unsigned(parents[node])
        last = ends[parent]
        ends[node] = last
        ends[parent] = last - sizes[node]
        # The last child ends where its parent does, and that position already holds a higher ancestor.
        joins[last] = max(joins[last], np.uint32(parent))


@compile_kernel
def _fill_tables(leaf_table: np.ndarray, block_table: np.ndarray, log2_table: np.ndarray) -> None:
    _fill_sparse_table(leaf_table)
    for block in range(block_table.shape[1] - 1):
        block_table[0, block] = leaf_table[BLOCK_SHIFT, block << BLOCK_SHIFT]
    _fill_sparse_table(block_table)
    for length in range(2, len(log2_table)):
        log2_table[length] = log2_table[length >> 1] + 1


@compile_kernel
def _fill_sparse_table(table: np.ndarray) -> None:
    for level in range(1, len(table)):
        left, right, merged = table[level - 1], table[level - 1, 1 << (level - 1) :], table[level]
        for start in range(len(right)):
            merged[start] = max(left[start], right[start])


@compile_kernel
def _query_ranges(
    leaf_positions: np.ndarray,
    leaf_table: np.ndarray,
    block_table: np.ndarray,
    log2_table: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    nodes: np.ndarray,
) -> int:
    """Fill ``nodes``, and return the index of the first out-of-range pair, or -1.

    A range is covered by one window at each end and by the whole blocks between them. Each step is a
    separate loop over a batch of pairs, because a single loop compiles to unpredictable branches and takes
    twice as long.
    """
    lows, highs = np.empty(BATCH_SIZE, np.uint32), np.empty(BATCH_SIZE, np.uint32)
    lengths, starts, counts = (
        np.empty(BATCH_SIZE, np.uint32),
        np.empty(BATCH_SIZE, np.uint32),
        np.empty(BATCH_SIZE, np.uint32),
    )
    for offset in range(0, len(nodes), BATCH_SIZE):
        a, b, ancestors = (
            first[offset : offset + BATCH_SIZE],
            second[offset : offset + BATCH_SIZE],
            nodes[offset : offset + BATCH_SIZE],
        )
        for i in range(len(ancestors)):
            if _to_unsigned(a[i]) >= _to_unsigned(len(leaf_positions)) or _to_unsigned(b[i]) >= _to_unsigned(
                len(leaf_positions)
            ):
                return offset + i
            lows[i], highs[i] = leaf_positions[_to_unsigned(a[i])], leaf_positions[_to_unsigned(b[i])]
        for i in range(len(ancestors)):
            low, high = _to_signed(min(lows[i], highs[i])), _to_signed(max(lows[i], highs[i]))
            lows[i], highs[i], lengths[i] = low, high, min(high - low, 1 << BLOCK_SHIFT)
            starts[i], counts[i] = (
                (low >> BLOCK_SHIFT) + 1,
                max((high >> BLOCK_SHIFT) - (low >> BLOCK_SHIFT) - 1, 0),
            )
        # From here on, the batch's arrays hold the four joins that were looked up.
        for i in range(len(ancestors)):
            if lengths[i] == 0:  # a leaf with itself
                lows[i] = highs[i] = a[i]
            else:
                level = log2_table[lengths[i]]
                lows[i], highs[i] = (
                    leaf_table[level, lows[i]],
                    leaf_table[level, _to_unsigned(highs[i] - (1 << level))],
                )
        for i in range(len(ancestors)):
            level = log2_table[counts[i]]
            last = _to_unsigned(starts[i] + counts[i] - (1 << level))
            starts[i], lengths[i] = block_table[level, starts[i]], block_table[level, last]
        for i in range(len(ancestors)):
            ancestors[i] = max(lows[i], highs[i], max(starts[i], lengths[i]) if counts[i] else np.uint32(0))
    return -1
