"""The neighbourhoods on either side of a saddle, in which a valley is measured.

A projection piles points up wherever a curve turns away from its direction, so a side stops growing where it bends.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from branchlab.finder.graph import NEIGHBOR_COUNT, NeighborGraph

_CURVATURE_Z = 3  # Standard errors by which a bend must exceed the noise.


class Sides(NamedTuple):
    """The points nearest to a saddle through either group: ``first_count`` of the first, then the second's."""

    points: np.ndarray
    core_radii: np.ndarray
    first_count: int

    def standardize_profile(self, values: np.ndarray) -> np.ndarray:
        """Map per-point ``values`` linearly, so that the sides have the medians 0 and 1. NaN if they are reversed."""
        first, second = np.sort(values[: self.first_count]), np.sort(values[self.first_count :])
        low, high = first[len(first) // 2], second[(len(second) - 1) // 2]
        return (values - low) / (high - low if high > low else np.nan)


def iterate_sides(graph: NeighborGraph, first: np.ndarray, second: np.ndarray) -> Iterator[Sides]:
    """Yield neighbourhoods that double in size, given two groups' rows in breadth-first order from a saddle."""
    for size in _list_sizes(max(len(first), len(second))):
        rows = np.concatenate([first[:size], second[:size]])
        yield Sides(graph.points[rows], graph.core_radii[rows], min(size, len(first)))


def _list_sizes(max_size: int) -> list[int]:
    doubling_count = ((max_size - 1) // NEIGHBOR_COUNT).bit_length()
    return [min(NEIGHBOR_COUNT << power, max_size) for power in range(doubling_count + 1)]


def find_straight_size(points: np.ndarray) -> int:
    """Return the size before the first bend that also shows at the next size. A chance bend does not."""
    sizes, offsets = _list_sizes(len(points)), points - points[0]
    order = np.argsort(np.einsum("ij,ij->i", offsets, offsets), kind="stable")
    straight_size = sizes[0]
    for previous, size in pairwise(sizes):
        if not _is_curved(points[order[order < size]]):
            straight_size = size
        elif straight_size < previous:
            break
    return straight_size


def _is_curved(points: np.ndarray) -> bool:
    """Return True if an inner quarter's mean lies significantly over one SD off the outer quarters' chord.

    The points are sorted by their distance from the saddle.
    """
    count, dimension = len(points) // 4, points.shape[1]
    quarters = points[: 4 * count].reshape(4, count, dimension)
    means = np.einsum("ijk->ik", quarters) / count
    chord = means[3] - means[0]
    projector = np.eye(dimension) - chord[:, None] * chord / (chord @ chord or 1)
    sagittas = (means[1:3] - means[0]) @ projector
    residuals = (quarters - means[:, None]).reshape(-1, dimension)
    covariance = residuals.T @ residuals / len(residuals)
    sampling_factor = (1 + 4 / 9 + 1 / 9) / count  # A sagitta weights three means by 1, 2/3 and 1/3.
    noise, margin = sampling_factor * np.vdot(covariance, projector), 1 + _CURVATURE_Z**2 * sampling_factor
    return any(
        (each @ each - noise) * (each @ each) > margin * (each @ covariance @ each) for each in sagittas
    )
