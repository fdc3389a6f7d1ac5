"""Pseudotime: each point's distance from the start rows, through the neighbour graph."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from branchlab.hierarchy.neighbors import find_neighbors
from branchlab.trajectory.graph import (
    Graph,
    add_edges,
    build_graph,
    compute_edge_lengths,
    find_bridges,
    replace_weights,
    symmetrize_edges,
)

# A start row whose neighbourhood holds under this fraction of the usual share of start rows is mislabelled.
_MIN_START_SHARE = 0.25
_NARROW_FACTOR = 0.5  # Of the neighbours, in the second graph of the final pseudotime.
_CHORD_DOUBLING_COUNT = 2  # A chord spans four edges.


class Ordering(NamedTuple):
    """A graph, its points averaged over their neighbours, the sharper graph of those, and their times.

    ``times`` holds the values of the geodesic ``distances``, in the order of their mean rank with the resolvent's.
    """

    graph: Graph
    denoised: np.ndarray
    denoised_weights: csr_array
    starts: np.ndarray
    distances: np.ndarray
    walk_ranks: np.ndarray
    times: np.ndarray


def order_points(points: np.ndarray, graph: Graph, starts: np.ndarray) -> Ordering:
    """Order the points of a graph in which every component holds one of ``starts``.

    The geodesic distance resolves thin paths, and the resolvent withstands noise. The order is their mean rank.
    """
    shares = graph.smooth_values(np.bincount(starts, minlength=len(points)).astype(float))[starts]
    starts = starts[shares >= _MIN_START_SHARE * np.median(shares)]
    denoised = np.ascontiguousarray(graph.smooth_values(points), np.float32)
    indices, neighbor_distances = find_neighbors(denoised, denoised, graph.neighbor_count + 1)
    lengths = compute_edge_lengths(denoised, graph.weights)
    weights = symmetrize_edges(indices[:, 1:], np.ones(indices[:, 1:].shape))
    bridges = find_bridges(denoised, weights)[1]  # Denoising tears the graph at its sparse stretches.
    weights = add_edges(weights, bridges, 1)
    # An edge that stays long after denoising is a shortcut through a stray point.
    radii = np.maximum(*neighbor_distances[:, -1].take([graph.sources, graph.weights.indices]))
    graph = graph.scale_weights(1 / (1 + np.square(lengths / (radii + np.finfo(np.float32).tiny))))
    distances = graph.smooth_values(_compute_geodesics(denoised, weights, starts))
    walk_ranks = _compute_ranks(-graph.compute_log_resolvent(starts))
    times = np.sort(distances)[_compute_ranks(_compute_ranks(distances) + walk_ranks)]
    return Ordering(graph, denoised, weights, starts, distances, walk_ranks, times)


def refine_times(points: np.ndarray, ordering: Ordering, fates: np.ndarray) -> np.ndarray:
    """Return the final pseudotime, from ``ordering`` and a graph with fewer neighbours, which has fewer shortcuts.

    The order takes the values of the geodesic in two ways, which are averaged. Within each lineage, that corrects
    for the rate at which its resolvent falls. Over all points, it does not depend on where a geodesic forks.
    """
    graph = build_graph(points, ordering.starts, np.arange(len(points)), _NARROW_FACTOR)[0]
    narrow = order_points(points, graph, ordering.starts)
    by_time = np.argsort(
        ordering.walk_ranks + narrow.walk_ranks + _compute_ranks(narrow.distances), kind="stable"
    )
    by_distance, times = np.argsort(narrow.distances), np.zeros(len(points))
    for weights in np.vstack([fates.T, np.ones(len(points))]) / 2:
        levels = [np.cumsum(weights[order]) - weights[order] / 2 for order in (by_time, by_distance)]
        times[by_time] += weights[by_time] * np.interp(levels[0], levels[1], narrow.distances[by_distance])
    # Averaging over neighbours moves the first points forwards by about two edges, which shortens every distance.
    times += 2 * np.average(
        np.abs(times[graph.sources] - times[graph.weights.indices]), weights=graph.weights.data
    )
    times[ordering.starts[ordering.distances[ordering.starts].argmin()]] = 0
    return times


def _compute_geodesics(denoised: np.ndarray, weights: csr_array, starts: np.ndarray) -> np.ndarray:
    """Measure from the boundary of the start rows, forwards outside and backwards inside, from 0 up."""
    lengths = replace_weights(weights, compute_edge_lengths(denoised, weights))
    distances, parents, _ = dijkstra(lengths, indices=starts, min_only=True, return_predecessors=True)
    # A shortest path zigzags through the noise. The chords across several of its edges measure by how much.
    ancestors = np.where(parents < 0, np.arange(len(parents)), parents)
    for _ in range(_CHORD_DOUBLING_COUNT):
        ancestors = ancestors[ancestors]
    chord_sum = np.linalg.norm(denoised - denoised[ancestors], axis=1).sum()
    straightness = chord_sum / ((distances - distances[ancestors]).sum() or 1)
    if len(starts) > 1 and distances.any():
        distances -= np.nan_to_num(
            dijkstra(lengths, indices=np.flatnonzero(distances), min_only=True), posinf=0
        )
    return (straightness or 1) * (distances - distances.min())


def _compute_ranks(values: np.ndarray) -> np.ndarray:
    return np.argsort(np.argsort(values, kind="stable"))
