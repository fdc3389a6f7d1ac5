"""A tree of line segments, and the edits that change its topology."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from branchlab._utils.numba import compile_kernel

Path = list[int]


@dataclass(frozen=True)
class Skeleton:
    """Nodes, and the paths through them from one fork or tip to the next. A path is a branch.

    A node that no path visits is ignored. The edges are numbered path by path.
    """

    nodes: np.ndarray
    paths: list[Path]

    @classmethod
    def from_line(cls, vertices: np.ndarray) -> "Skeleton":
        """Create a single path through ``vertices``, in order."""
        return cls(vertices, [list(range(len(vertices)))])

    @classmethod
    def from_edges(cls, nodes: np.ndarray, edges: list[list[int]]) -> "Skeleton":
        """Create the skeleton of a tree that is given as pairs of node indices."""
        neighbors: dict[int, list[int]] = {}
        for start, end in edges:
            neighbors.setdefault(start, []).append(end)
            neighbors.setdefault(end, []).append(start)
        tip = next(node for node, others in neighbors.items() if len(others) == 1)
        paths = [[tip, *neighbors[tip]]]
        for path in paths:
            while len(following := [node for node in neighbors[path[-1]] if node != path[-2]]) == 1:
                path += following
            paths += [[path[-1], node] for node in following]
        return cls(nodes, paths)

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
        """Tell whether a path runs between two forks."""
        return self.paths[path_index][0] in self.forks and self.paths[path_index][-1] in self.forks

    def orient_path(self, path_index: int, start: int) -> Path:
        """Return a path in the direction that begins at the node ``start``."""
        path = self.paths[path_index]
        return path if path[0] == start else path[::-1]

    def compute_clearance(self, path_index: int) -> float:
        """Return the distance from the tip of a path to the nearest node of any other path."""
        path = self.paths[path_index]
        node = path[-1] if path[0] in self.forks else path[0]
        others = self.nodes[self.edges[self.edge_paths != path_index].ravel()]
        return np.sqrt(np.square(others - self.nodes[node]).sum(axis=1).min())

    def interpolate_path(self, path: Path, fractions: np.ndarray) -> np.ndarray:
        """Return the points at these fractions of a path's length."""
        return _interpolate_line(self.nodes[path].astype(np.float64), fractions)

    def resample_nodes(self, spacing: float) -> "Skeleton":
        """Place nodes evenly along each path, about ``spacing`` apart, and drop all other nodes."""
        ends = sorted({node for path in self.paths for node in (path[0], path[-1])})
        nodes, paths, node_count = [self.nodes[ends]], [], len(ends)
        for path, length in zip(self.paths, self.path_lengths.tolist(), strict=True):
            edge_count = max(1, round(length / spacing))
            nodes.append(self.interpolate_path(path, np.arange(1, edge_count) / edge_count))
            inner_nodes = range(node_count, node_count + edge_count - 1)
            paths.append([ends.index(path[0]), *inner_nodes, ends.index(path[-1])])
            node_count += edge_count - 1
        return Skeleton(np.concatenate(nodes), paths)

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

    def split_edge(self, edge: int, fraction: float) -> tuple[np.ndarray, int, list[Path]]:
        """Cut a path at this fraction of the way along ``edge``.

        Returns the nodes, the node at the cut, and the path's parts: one if the cut is at its end, else two.
        """
        path, (start, end) = self.paths[self.edge_paths[edge]], self.edges[edge].tolist()
        nodes = np.vstack([self.nodes, (1 - fraction) * self.nodes[start] + fraction * self.nodes[end]])
        cut = start if fraction == 0 else end if fraction == 1 else len(self.nodes)
        if cut not in path:
            path = [*path[: path.index(end)], cut, *path[path.index(end) :]]
        halves = path[: path.index(cut) + 1], path[path.index(cut) :]
        return nodes, cut, [half for half in halves if len(half) > 1]

    def add_arm(self, edge: int, fraction: float, tip: np.ndarray) -> "Skeleton":
        """Add a straight path to ``tip`` from this fraction of the way along ``edge``."""
        nodes, fork, halves = self.split_edge(edge, fraction)
        others = [path for index, path in enumerate(self.paths) if index != self.edge_paths[edge]]
        return Skeleton(np.vstack([nodes, tip]), [*others, *halves, [fork, len(nodes)]]).join_paths()


@compile_kernel
def _interpolate_line(vertices: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    distances, points = np.zeros(len(vertices)), np.zeros((len(fractions), vertices.shape[1]))
    for end in range(1, len(vertices)):
        for column in range(vertices.shape[1]):
            distances[end] += (vertices[end, column] - vertices[end - 1, column]) ** 2
        distances[end] = distances[end - 1] + distances[end] ** 0.5
    for index in range(len(fractions)):
        target, end = fractions[index] * distances[-1], 1
        while end < len(vertices) - 1 and distances[end] < target:
            end += 1
        weight = (target - distances[end - 1]) / max(distances[end] - distances[end - 1], 1e-300)
        for column in range(vertices.shape[1]):
            points[index, column] = (1 - weight) * vertices[end - 1, column] + weight * vertices[end, column]
    return points
