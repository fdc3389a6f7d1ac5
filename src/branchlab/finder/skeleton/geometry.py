"""A tree of line segments, and the edits that change its topology."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.spatial.distance import cdist


@dataclass(frozen=True)
class Skeleton:
    """Nodes, and the paths through them from one fork or tip to the next. A path is a branch.

    A node that no path visits is ignored. The edges are numbered path by path.
    """

    nodes: np.ndarray
    paths: list[list[int]]

    @classmethod
    def from_line(cls, vertices: np.ndarray) -> "Skeleton":
        """Create a single path through ``vertices``, in order."""
        return cls(vertices, [list(range(len(vertices)))])

    @cached_property
    def edges(self) -> np.ndarray:
        return np.array([edge for path in self.paths for edge in pairwise(path)], np.int64)

    @cached_property
    def edge_paths(self) -> np.ndarray:
        return np.array([index for index, path in enumerate(self.paths) for _ in path[1:]])

    @cached_property
    def edge_lengths(self) -> np.ndarray:
        return np.sqrt(np.square(self.nodes[self.edges[:, 0]] - self.nodes[self.edges[:, 1]]).sum(axis=1))

    @cached_property
    def path_lengths(self) -> np.ndarray:
        return np.bincount(self.edge_paths, self.edge_lengths)

    @cached_property
    def length(self) -> float:
        return float(self.edge_lengths.sum())

    @cached_property
    def forks(self) -> dict[int, list[int]]:
        """The indices of the paths that meet at each node where several do."""
        incident_paths: dict[int, list[int]] = {}
        for index, path in enumerate(self.paths):
            for node in (path[0], path[-1]):
                incident_paths.setdefault(node, []).append(index)
        return {node: indices for node, indices in incident_paths.items() if len(indices) > 1}

    @property
    def tips(self) -> list[int]:
        return [node for path in self.paths for node in (path[0], path[-1]) if node not in self.forks]

    @property
    def tip_paths(self) -> list[int]:
        """The indices of the paths that end in a tip."""
        return [index for index in range(len(self.paths)) if not self.is_inner(index)]

    @property
    def tip_count(self) -> int:
        return len(self.paths) + 1 - len(self.forks)

    def is_inner(self, path_index: int) -> bool:
        """Return True if a path runs between two forks."""
        return self.paths[path_index][0] in self.forks and self.paths[path_index][-1] in self.forks

    def orient_path(self, path_index: int, start: int) -> list[int]:
        """Return a path in the direction that begins at the node ``start``."""
        path = self.paths[path_index]
        return path if path[0] == start else path[::-1]

    def compute_clearance(self, path_index: int) -> float:
        """Return the greatest distance from a node of a path to the nearest node of the other paths."""
        others = self.nodes[self.edges[self.edge_paths != path_index].ravel()]
        return cdist(self.nodes[self.paths[path_index]], others).min(axis=1).max()

    def interpolate_paths(self, path_indices: np.ndarray, fractions: np.ndarray) -> np.ndarray:
        """Return the point at each fraction of the length of the corresponding path, from its first node."""
        edge_ends, path_ends = self.edge_lengths.cumsum(), self.path_lengths.cumsum()
        distances = path_ends[path_indices] - (1 - fractions) * self.path_lengths[path_indices]
        # Rounding must not select an edge of the previous or the next path.
        edges = np.maximum(edge_ends.searchsorted(distances), self.edge_paths.searchsorted(path_indices))
        edges = np.minimum(edges, self.edge_paths.searchsorted(path_indices, "right") - 1)
        remainders = (edge_ends[edges] - distances) / np.maximum(self.edge_lengths[edges], 1e-300)
        return self.interpolate_edges(edges, 1 - remainders.clip(0, 1))

    def interpolate_edges(self, edges: np.ndarray, fractions: np.ndarray) -> np.ndarray:
        """Return the point at each fraction of the way along the corresponding edge."""
        starts, ends = self.nodes[self.edges[edges].T]
        return starts + fractions[:, None] * (ends - starts)

    def resample_nodes(self, spacing: float) -> "Skeleton":
        """Place nodes evenly along each path, about ``spacing`` apart, and drop all other nodes."""
        ends = sorted({node for path in self.paths for node in (path[0], path[-1])})
        paths, path_indices = [], []
        fractions: list[float] = []
        for index, path in enumerate(self.paths):
            edge_count, first = max(1, round(self.path_lengths[index] / spacing)), len(ends) + len(fractions)
            paths.append([ends.index(path[0]), *range(first, first + edge_count - 1), ends.index(path[-1])])
            path_indices += [index] * (edge_count - 1)
            fractions += [step / edge_count for step in range(1, edge_count)]
        inner_nodes = self.interpolate_paths(np.array(path_indices, np.int64), np.array(fractions))
        return Skeleton(np.concatenate([self.nodes[ends], inner_nodes]), paths)

    def join_paths(self) -> "Skeleton":
        """Concatenate any two paths that meet where no third does."""
        for node, indices in self.forks.items():
            if len(indices) == 2:
                joined = self.orient_path(indices[0], node)[:0:-1] + self.orient_path(indices[1], node)
                others = [path for index, path in enumerate(self.paths) if index not in indices]
                return Skeleton(self.nodes, [*others, joined]).join_paths()
        return self

    def remove_path(self, path_index: int) -> "Skeleton":
        """Delete a path that ends in a tip, or contract an inner path so that its two forks become one."""
        others = self.paths[:path_index] + self.paths[path_index + 1 :]
        if not self.is_inner(path_index):
            return Skeleton(self.nodes, others).join_paths()
        ends = [self.paths[path_index][0], self.paths[path_index][-1]]
        fork = np.average(self.nodes[ends], axis=0, weights=[len(self.forks[end]) - 2 for end in ends])
        paths = [[len(self.nodes) if node in ends else node for node in path] for path in others]
        return Skeleton(np.vstack([self.nodes, fork]), paths)

    def add_branch(self, edge: int, fraction: float, tip: np.ndarray) -> "Skeleton":
        """Add a straight path to ``tip`` from this fraction of the way along ``edge``."""
        path, (start, end) = self.paths[self.edge_paths[edge]], self.edges[edge].tolist()
        nodes = np.vstack([self.nodes, tip, (1 - fraction) * self.nodes[start] + fraction * self.nodes[end]])
        fork = start if fraction == 0 else end if fraction == 1 else len(nodes) - 1
        if fork not in path:
            path = [*path[: path.index(end)], fork, *path[path.index(end) :]]
        parts = [part for part in (path[: path.index(fork) + 1], path[path.index(fork) :]) if len(part) > 1]
        others = [other for index, other in enumerate(self.paths) if index != self.edge_paths[edge]]
        return Skeleton(nodes, [*others, *parts, [fork, len(self.nodes)]]).join_paths()
