"""Pseudotime: each point's distance from the start rows, through the neighbour graph."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra

from branchlab.trajectory.graph import Graph, query_neighbors, symmetrize_edges

STOP_PROBABILITY = 0.003  # Per step of a random walk, which then crosses a graph of a few thousand points.
# A start row whose neighbourhood holds under this fraction of the usual share of start rows is mislabelled.
_MIN_START_SHARE = 0.25
RW, SM, GJ = 1, 1, 0


class Ordering(NamedTuple):
    """A graph, its points averaged over their neighbours, the sharper graph of those, and their times."""

    graph: Graph
    denoised: np.ndarray
    denoised_weights: csr_array
    starts: np.ndarray
    times: np.ndarray


def order_points(points: np.ndarray, graph: Graph, starts: np.ndarray) -> Ordering:
    """Order the points of a graph in which every component holds one of ``starts``.

    The geodesic distance resolves thin paths, and the resolvent withstands noise and shortcuts. The order is
    their mean rank, and the values are the geodesic's.
    """
    shares = graph.smooth_values(np.bincount(starts, minlength=len(points)).astype(float))[starts]
    starts = starts[shares >= _MIN_START_SHARE * np.median(shares)]
    denoised = graph.smooth_values(points).astype(np.float32)
    weights = _build_denoised_weights(denoised, graph)
    distances = _compute_geodesics(denoised, weights, starts)
    for _ in range(SM):
        distances = graph.smooth_values(distances)
    resolvent = graph.compute_log_resolvent(starts, STOP_PROBABILITY)
    ranks = _compute_ranks(_compute_ranks(distances) + RW * _compute_ranks(-resolvent))
    return Ordering(graph, denoised, weights, starts, np.sort(distances)[ranks])


def _build_denoised_weights(denoised: np.ndarray, graph: Graph) -> csr_array:
    """Denoising tears the graph at sparse stretches, so the edges of ``graph`` across each tear are kept."""
    indices = query_neighbors(denoised).indices[:, 1:]
    weights = symmetrize_edges(indices, np.ones(indices.shape))
    components = connected_components(weights, connection="strong")[1]
    if not components.any():
        return weights
    crossing = graph.weights.copy()
    crossing.data *= components[graph.sources] != components[crossing.indices]
    return weights + crossing


def _compute_geodesics(denoised: np.ndarray, weights: csr_array, starts: np.ndarray) -> np.ndarray:
    """Measure from the boundary of the start rows, forwards outside and backwards inside, from 0 up."""
    steps = np.repeat(denoised, np.diff(weights.indptr), axis=0) - denoised[weights.indices]
    lengths = csr_array(
        (np.sqrt(np.einsum("ij,ij->i", steps, steps)), weights.indices, weights.indptr), weights.shape
    )
    distances = dijkstra(lengths, indices=starts, min_only=True)
    if len(starts) > 1 and distances.any():
        depths = dijkstra(lengths, indices=np.flatnonzero(distances), min_only=True)
        distances -= np.nan_to_num(depths, posinf=0)
    return distances - distances.min()


def _compute_ranks(values: np.ndarray) -> np.ndarray:
    return np.argsort(np.argsort(values, kind="stable"))
