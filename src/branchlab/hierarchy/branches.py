"""Build FLASC's branch hierarchy of each cluster."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from hdbscan.dist_metrics import EuclideanDistance

from branchlab.hierarchy import implicit_graph
from branchlab.hierarchy.density import DensityHierarchy
from branchlab.hierarchy.graphs import Adjacency, build_adjacency, build_radius_graph, find_nearest_sources
from branchlab.hierarchy.linkage import build_level_set_tree
from branchlab.hierarchy.roots import find_branch_roots
from branchlab.hierarchy.tree import Tree

GRAPHS = ("full", "core")

# Up to this cluster size the full graph's edges are stored, which is faster and takes at most 32 MB.
MAX_EXPLICIT_POINTS = 2000


@dataclass
class BranchHierarchy:
    """The connected components of one cluster as its points are removed from the centre outwards.

    ``edges`` and ``tree`` index the points within the cluster, and ``rows`` maps those indices to rows of
    X. If there is an ``implicit`` graph, ``edges`` holds only its spanning tree.
    """

    rows: np.ndarray
    points: np.ndarray
    edges: np.ndarray
    tree: Tree
    implicit: implicit_graph.ImplicitGraph | None = None

    @cached_property
    def _adjacency(self) -> Adjacency:
        return build_adjacency(self.edges, len(self.rows))

    def assign_centers(self, labels: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """In each row of ``labels``, assign each centre point (-1) to the branch whose root is fewest hops away."""
        roots = find_branch_roots(self.points, labels, probabilities, int(labels.max()) + 1)
        return np.where(labels < 0, self._find_nearest_sources(roots)[0], labels)

    def compute_centralities(self, labels: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """For one row of branch ``labels``, return ``1 / (1 + hops to the root)``, of shape (points, branches)."""
        roots = find_branch_roots(self.points, labels, probabilities, int(labels.max()) + 1)[0]
        hops = self._find_nearest_sources(roots[:, None].copy())[1]
        # Among duplicates a point may be listed as its own neighbour, and FLASC then counts that hop.
        hops[np.arange(len(roots)), roots] = np.isin(
            roots, self.edges[self.edges[:, 0] == self.edges[:, 1], 0]
        )
        return 1 / (1 + hops.T)

    def _find_nearest_sources(self, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.implicit is None:
            return find_nearest_sources(self._adjacency, sources)
        return implicit_graph.find_nearest_sources(self.implicit, sources)


def build_branch_hierarchies(
    X: np.ndarray, density: DensityHierarchy, labels: np.ndarray, probabilities: np.ndarray, graph: str
) -> list[BranchHierarchy]:
    """Build the hierarchy of each cluster in ``labels``, on its ``"full"`` or ``"core"`` graph.

    The full graph joins all points no farther apart than the cluster's longest spanning edge.
    The core graph joins each point to its ``min_samples`` neighbours, and adds the spanning edges.
    """
    n_clusters = labels.max() + 1
    endpoint_labels = labels[density.spanning_edges]
    inner_edges = _group_indices(
        np.where(endpoint_labels[:, 0] == endpoint_labels[:, 1], endpoint_labels[:, 0], -1), n_clusters
    )
    local_indices = np.empty(len(X), np.int32)
    hierarchies = []
    for cluster, (rows, edge_indices) in enumerate(
        zip(_group_indices(labels, n_clusters), inner_edges, strict=True)
    ):
        points, implicit = X[rows], None
        centralities = _compute_centrality(points, probabilities[rows])
        if graph == "full" and len(rows) > MAX_EXPLICIT_POINTS:
            implicit = implicit_graph.build_implicit_graph(
                points, density.spanning_weights[edge_indices].max()
            )
            edges = implicit_graph.find_spanning_edges(implicit, centralities)
        elif graph == "full":
            edges = build_radius_graph(points, density.spanning_weights[edge_indices].max())
        else:
            local_indices[rows] = np.arange(len(rows))
            neighbors = density.neighbors[rows]
            is_in_cluster = labels[neighbors] == cluster
            neighbor_edges = np.column_stack([rows[is_in_cluster.nonzero()[0]], neighbors[is_in_cluster]])
            edges = local_indices[np.concatenate([density.spanning_edges[edge_indices], neighbor_edges])]
        tree = build_level_set_tree(edges, centralities)
        hierarchies.append(BranchHierarchy(rows, points, edges, tree, implicit))
    return hierarchies


def _compute_centrality(points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the reciprocal distance to the weighted centroid, which is infinite for a point on it."""
    centroid = np.average(points, weights=weights, axis=0)
    with np.errstate(divide="ignore"):
        return 1 / EuclideanDistance().pairwise(centroid[None], points)[0]


def _group_indices(labels: np.ndarray, label_count: int) -> list[np.ndarray]:
    """Return the indices of each label from 0 to ``label_count - 1``, with a single sort."""
    order = np.argsort(labels, kind="stable")
    bounds = np.searchsorted(labels[order], np.arange(label_count + 1))
    return [order[bounds[label] : bounds[label + 1]] for label in range(label_count)]
