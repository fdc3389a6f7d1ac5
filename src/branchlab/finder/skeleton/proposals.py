"""Skeletons to test: from the cluster's branch hierarchy, and from the points that a skeleton misses."""

import numpy as np
from scipy.spatial.distance import cdist

from branchlab.finder.graph import NeighborGraph
from branchlab.finder.skeleton.fitting import (
    NOISE_WIDTHS,
    Projection,
    count_edges,
    optimize_nodes,
    project_points,
)
from branchlab.finder.skeleton.geometry import Skeleton
from branchlab.finder.skeleton.loops import compute_geodesics
from branchlab.hierarchy.cuts import condense_tree
from branchlab.hierarchy.linkage import build_level_set_tree

MIN_BRANCH_SIZE = 5
_TIP_QUANTILES = 0.25 * np.linspace(0, 1, 24) ** 2  # Candidate tips, by rank from the farthest point.


def trace_skeleton(graph: NeighborGraph) -> tuple[Skeleton, list[np.ndarray]]:
    """Follow the cluster outwards from its centre, and fork wherever it separates. Also list the loops' cuts.

    This is FLASC's branch hierarchy, with the geodesic distance as eccentricity. Each of its segments
    becomes a path through the means of its points, band by band.
    """
    points, (edges, depths, cuts) = graph.points, compute_geodesics(graph)
    tree = build_level_set_tree(edges, 1 / (depths + depths.max() * 1e-9 + 1e-300), stable=True)
    band_size = int(len(points) / count_edges(len(points)))
    # A branch with less than half a band is left to ``propose_branch``.
    condensed = condense_tree(tree, max(MIN_BRANCH_SIZE, band_size // 2))
    if len(condensed.parents) == 1:
        return Skeleton(points[[depths.argmin(), depths.argmax()]], [[0, 1]]), cuts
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
    return Skeleton(np.vstack(nodes), paths).join_paths(), cuts


def propose_branch(fit: Projection) -> Skeleton:
    """Add a straight branch from the skeleton towards the most points that it misses."""
    tip = _select_tip(fit)
    return fit.skeleton.add_branch(fit.edges[tip], float(fit.fractions[tip]), fit.columns[:, tip])


def fit_star(other: Projection, branch_count: int) -> Projection:
    """Fit straight branches to the points of ``other``, starting from its only fork, or else its mean."""
    columns, forks = other.columns, other.skeleton.nodes[list(other.skeleton.forks)]
    nodes = [forks[0] if len(forks) == 1 else columns[:, other.is_inlier].mean(axis=1, dtype=np.float64)]
    skeleton = Skeleton(np.array(nodes), [[0, 0]])
    for _ in range(branch_count):
        nodes.append(columns[:, _select_tip(project_points(columns, skeleton), nodes[0])])
        skeleton = Skeleton(np.array(nodes), [[0, tip] for tip in range(1, len(nodes))])
    return optimize_nodes(columns, optimize_nodes(columns, skeleton, 8).skeleton, 12)


def _select_tip(fit: Projection, base: np.ndarray | None = None) -> int:
    """Try segments from ``base``, or else from the skeleton, to distant points. Return the best one's index."""
    order = np.argsort(-fit.squared_distances, kind="stable")
    tips = order[(_TIP_QUANTILES * len(order)).astype(int)]
    bases = (
        fit.skeleton.interpolate_edges(fit.edges[tips], fit.fractions[tips]) if base is None else base[None]
    )
    steps = fit.columns.T[tips] - bases
    squared_lengths = np.square(steps).sum(axis=1, keepdims=True) + 1e-300
    dots = steps @ fit.columns - (steps * bases).sum(axis=1, keepdims=True)
    fractions = (dots / squared_lengths).clip(0, 1)
    squared_distances = cdist(bases, fit.columns.T, "sqeuclidean") - fractions * (
        2 * dots - fractions * squared_lengths
    )
    limits = np.minimum(fit.squared_distances, fit.compute_radius(NOISE_WIDTHS) ** 2)
    return int(tips[np.minimum(squared_distances, limits).sum(axis=1).argmin()])
