"""Positions along one curve through two adjacent groups.

A straight window across a bend takes the empty inside of the bend for a valley. Arc length does not.
"""

import numpy as np

from branchlab.finder.graph import NeighborGraph
from branchlab.finder.skeleton.fitting import optimize_nodes, project_points
from branchlab.finder.skeleton.geometry import Skeleton

_MAX_SIDE_SIZE = 2048
_BAND_COUNT = 20  # Initial nodes, each the mean of one band of points.
# Two Gaussians whose tails overlap span about 9 widths. A longer fit describes a curve.
_MIN_CURVE_WIDTHS = 13
# The median distance to the path over the larger group's leading SD. A Gaussian in 3-D or more has about 1.
_MAX_THICKNESS = 0.6


def compute_curve_positions(graph: NeighborGraph, labels: np.ndarray, saddle: int) -> np.ndarray | None:
    """Fit a path through the groups at the two ends of the edge ``saddle``, and project their points on it.

    Returns the sorted arc lengths from the saddle, or None if the groups are too small or compact to form a curve.
    """
    ends = graph.get_ends(saddle)
    first, second = (graph.points[graph.traverse_group(labels, end, _MAX_SIDE_SIZE)] for end in ends)
    points = np.vstack([graph.points[ends].mean(axis=0), first, second])
    if len(points) <= _BAND_COUNT:
        return None
    nodes = np.array(
        [
            band.mean(axis=0)
            for side in (first[::-1], second)
            for band in np.array_split(side, -(-_BAND_COUNT * len(side) // len(points)))
        ]
    )
    columns = np.ascontiguousarray(points.T, np.float32)
    fit = project_points(columns, Skeleton.from_line(nodes))
    fit = optimize_nodes(columns, fit.skeleton.resample_nodes(fit.spacing), is_final=True)
    spread = max(np.linalg.norm(side - side.mean(axis=0), 2) / len(side) ** 0.5 for side in (first, second))
    if fit.skeleton.length < _MIN_CURVE_WIDTHS * fit.width or fit.compute_radius(0) > _MAX_THICKNESS * spread:
        return None
    positions = fit.compute_arc_lengths()
    return np.sort(positions[1:] - positions[0])
