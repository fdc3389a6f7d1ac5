"""Skeletons to test: from the cluster's branch hierarchy, and from the points that a skeleton misses."""

from functools import reduce

import numpy as np

from branchlab.finder.graph import NeighborGraph, build_neighbor_graph, restrict_neighbors
from branchlab.finder.skeleton.fitting import Projection, compute_arm_losses, optimize_nodes, project_points
from branchlab.finder.skeleton.geometry import Skeleton
from branchlab.finder.skeleton.loops import (
    Geodesics,
    compute_geodesics,
    find_spanning_edges,
    order_along_diameter,
)
from branchlab.hierarchy.cuts import condense_tree
from branchlab.hierarchy.linkage import build_level_set_tree
from branchlab.hierarchy.neighbors import Neighbors

MIN_BRANCH_SIZE = 5
# Of the points, for a branch of the hierarchy. Smaller arms are proposed singly.
_MIN_TRACED_FRACTION = 1 / 150
_MIN_BAND_SIZE, _MAX_BAND_COUNT = 8, 80  # A traced node is the mean of one band of points.
_PATH_BAND_SIZE, _MAX_PATH_BAND_COUNT = 12, 20  # The same, for a single path.
# Background has over this multiple of the median core radius, and is at most this fraction of the points.
_BACKGROUND_RADIUS_RATIO, _MAX_BACKGROUND_FRACTION = 2.5, 0.1
_TIP_QUANTILES = 0.25 * np.linspace(0, 1, 24) ** 2  # Candidate tips, by rank from the farthest point.
_COVERED_WIDTHS = 3  # An arm is credited with the points that it brings within this many widths.


def trace_skeleton(points: np.ndarray, neighbors: Neighbors) -> tuple[Skeleton, list[np.ndarray]]:
    """Follow the cluster outwards from its centre, and fork wherever it separates. Also list the loops' cuts.

    This is FLASC's branch hierarchy, with the geodesic distance as eccentricity. Each of its segments
    becomes a path through the means of its points, band by band. ``neighbors`` is their query against themselves.
    """
    graph = _build_foreground_graph(points, neighbors)
    geodesics = compute_geodesics(graph)
    return _build_skeleton(graph.points, geodesics), geodesics.cuts


def trace_path(points: np.ndarray) -> Skeleton:
    """Follow an unbranched cluster from end to end, through the means of bands of its points."""
    ordered = points[order_along_diameter(build_neighbor_graph(points))]
    bands = np.array_split(ordered, np.clip(len(points) // _PATH_BAND_SIZE, 2, _MAX_PATH_BAND_COUNT))
    return Skeleton.from_line(np.array([band.mean(axis=0, dtype=np.float64) for band in bands]))


def propose_branch(fit: Projection) -> Skeleton:
    """Add a straight arm from the skeleton towards the most points that it misses."""
    tip = _select_tip(fit)
    return fit.skeleton.add_arm(fit.edges[tip], float(fit.fractions[tip]), fit.columns[:, tip])


def fit_star(other: Projection, arm_count: int) -> Projection:
    """Fit straight arms to the points of ``other``, starting from their centre and from its first forks."""
    columns, forks = other.columns, other.skeleton.nodes[list(other.skeleton.forks)]
    centers = [np.median(columns, axis=1), columns[:, other.is_inlier].mean(axis=1), *forks[:3]]
    fits = []
    for center in np.array(centers, np.float64):
        nodes, skeleton = [center], Skeleton(center[None], [[0, 0]])
        for _ in range(arm_count):
            nodes.append(columns[:, _select_tip(project_points(columns, skeleton), center)])
            skeleton = Skeleton(np.array(nodes), [[0, tip] for tip in range(1, len(nodes))])
        fits.append(optimize_nodes(columns, skeleton, 8))
    best = reduce(lambda best, fit: fit if fit.compute_likelihood_ratio(best) > 0 else best, fits)
    return optimize_nodes(columns, best.skeleton, 12)


def _build_foreground_graph(points: np.ndarray, neighbors: Neighbors) -> NeighborGraph:
    """Leave out the sparsest points, since they would bridge the arms, unless they alone join two parts."""
    graph = build_neighbor_graph(points, neighbors)
    median, high = np.quantile(graph.core_radii, [0.5, 1 - _MAX_BACKGROUND_FRACTION])
    is_background = graph.core_radii > max(_BACKGROUND_RADIUS_RATIO * median, high)
    if not is_background.any():
        return graph
    tree, is_kept = find_spanning_edges(graph, graph.heights), np.ones(len(points), bool)
    sources, targets = graph.sources[tree], graph.targets[tree]
    while (is_leaf := is_kept & is_background & (np.bincount(sources, is_kept[targets]) <= 1)).any():
        is_kept &= ~is_leaf
    return build_neighbor_graph(
        points[is_kept], restrict_neighbors(points, neighbors, np.flatnonzero(is_kept))
    )


def _build_skeleton(points: np.ndarray, geodesics: Geodesics) -> Skeleton:
    depths = geodesics.depths
    tree = build_level_set_tree(geodesics.edges, 1 / (depths + depths.max() * 1e-9 + 1e-300), stable=True)
    condensed = condense_tree(tree, max(MIN_BRANCH_SIZE, int(len(points) * _MIN_TRACED_FRACTION)))
    if len(condensed.parents) == 1:
        return Skeleton(points[[depths.argmin(), depths.argmax()]], [[0, 1]])
    band_size = max(_MIN_BAND_SIZE, len(points) // _MAX_BAND_COUNT)
    nodes, ends, paths, node_count = [points[[depths.argmin()]]], [0], [], 1
    order = np.argsort(depths, kind="stable")
    for segment in range(1, len(condensed.parents)):
        members = points[order[condensed.point_segments[order] == segment]]
        band_count = -(-len(members) // band_size)
        path = [ends[condensed.parents[segment]], *range(node_count, node_count + band_count)]
        ends.append(path[-1])
        if band_count:
            bounds = np.arange(band_count + 1) * len(members) // band_count
            nodes.append(np.add.reduceat(members, bounds[:-1]) / np.diff(bounds)[:, None])
            paths.append(path)
            node_count += band_count
    return Skeleton(np.vstack(nodes), paths).join_paths()


def _select_tip(fit: Projection, base: np.ndarray | None = None) -> int:
    """Try arms from ``base``, or else from the skeleton, to distant points. Return the best one's index."""
    order = np.argsort(-fit.squared_distances, kind="stable")
    tips = order[(_TIP_QUANTILES * len(order)).astype(int)]
    ends, fractions = fit.skeleton.nodes[fit.skeleton.edges[fit.edges[tips]]], fit.fractions[tips, None]
    bases = (
        (1 - fractions) * ends[:, 0] + fractions * ends[:, 1]
        if base is None
        else np.tile(base, (len(tips), 1))
    )
    limits = np.minimum(fit.squared_distances, np.float32(fit.compute_radius(_COVERED_WIDTHS) ** 2))
    tip_points = np.ascontiguousarray(fit.columns[:, tips].T)
    return int(tips[compute_arm_losses(fit.columns, bases, tip_points, limits).argmin()])
