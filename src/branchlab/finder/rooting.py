"""Orient a skeleton away from a root, and measure distances and fates along it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from branchlab._utils.threads import map_in_threads
from branchlab.finder.skeleton.fitting import Projection, project_points
from branchlab.finder.skeleton.geometry import Skeleton

# The stretch from the root to a tip of its own path is no lineage if it is shorter than this many
# widths, or than this fraction of that path. The root is then at that tip, up to noise.
_MIN_LINEAGE_WIDTHS, _MIN_LINEAGE_FRACTION = 5, 0.25
_MAX_POSITION_COUNT = (
    150  # Of widths along the skeleton. Under less noise, the width is taken to be that long.
)
# Of the noise, a Student's t, whose density then falls with the fourth power of the squared distance. Under
# Gaussian noise, a row just before a fork would show no bias to the nearer arm.
_DEGREES_OF_FREEDOM = 7
_CHUNK_SIZE = 1024  # Points per step, whose weights fit in the processor's cache.


@dataclass(frozen=True)
class RootedTree:
    """A skeleton whose paths, the *segments*, lead away from the root and follow their parents in order.

    ``parents`` is -1 for a segment at the root, and ``source_paths`` has its path in the unrooted
    skeleton. ``terminals`` lists the last segment of each lineage.
    """

    skeleton: Skeleton
    parents: list[int]
    source_paths: list[int]
    terminals: list[int]

    @cached_property
    def start_times(self) -> np.ndarray:
        times = np.zeros(len(self.parents))
        for segment, parent in enumerate(self.parents):
            times[segment] = 0 if parent < 0 else times[parent] + self.skeleton.path_lengths[parent]
        return times

    @cached_property
    def lineages(self) -> list[list[int]]:
        """The segments of each lineage, from the root."""
        lineages = [[terminal] for terminal in self.terminals]
        for segments in lineages:
            while self.parents[segments[0]] >= 0:
                segments.insert(0, self.parents[segments[0]])
        return lineages

    @cached_property
    def incidence(self) -> np.ndarray:
        """Segments by lineages: whether the lineage passes the segment. All pass a stub behind the root."""
        incidence = np.zeros((len(self.parents), len(self.terminals)), bool)
        for lineage, segments in enumerate(self.lineages):
            incidence[segments, lineage] = True
        return incidence | ~incidence.any(axis=1, keepdims=True)

    def compute_times(self, projection: Projection) -> np.ndarray:
        """Return the time of each point's nearest position, given its projection on ``self.skeleton``."""
        lengths = self.skeleton.path_lengths
        return (
            projection.compute_arc_lengths()
            + (self.start_times - lengths.cumsum() + lengths)[projection.paths]
        )

    def compute_posteriors(self, columns: np.ndarray, width: float) -> tuple[np.ndarray, np.ndarray]:
        """Return each point's expected time and its fate probabilities, under noise of this width.

        Unlike the nearest position, the expectation does not pile points up at the skeleton's corners.
        """
        skeleton, spacing = self.skeleton, max(width, self.skeleton.length / _MAX_POSITION_COUNT) / 2
        counts = np.maximum(np.ceil(skeleton.path_lengths / (spacing or 1)), 1).astype(int)
        fractions = [(np.arange(count) + 0.5) / count for count in counts]
        positions = np.vstack(list(map(skeleton.interpolate_path, skeleton.paths, fractions)))
        segments = np.repeat(np.arange(len(counts)), counts)
        times = self.start_times[segments] + np.concatenate(fractions) * skeleton.path_lengths[segments]
        fates = self.incidence / self.incidence.sum(axis=1, keepdims=True)
        priors = (skeleton.path_lengths / counts + 1e-30)[segments, None]
        values = priors * np.column_stack([np.ones(len(times)), times, fates[segments]])
        factor = 2 / (_DEGREES_OF_FREEDOM * (2 * spacing) ** 2)
        offsets = np.square(positions).sum(axis=1) / 2

        def sum_chunk(chunk: np.ndarray) -> np.ndarray:
            excess = offsets - chunk.T @ positions.T  # Half the squared distance, less a constant per point.
            excess -= excess.min(axis=1, keepdims=True)
            return np.reciprocal(np.square(np.square(1 + factor * excess))) @ values

        chunks = np.array_split(columns, 1 + columns.shape[1] // _CHUNK_SIZE, axis=1)
        sums = np.vstack(list(map_in_threads(sum_chunk, chunks)))
        return sums[:, 1] / sums[:, 0], sums[:, 2:] / sums[:, :1]


def root_skeleton(skeleton: Skeleton, root: np.ndarray) -> RootedTree:
    """Root ``skeleton`` at its nearest position to the point ``root``. Every tip ends a lineage."""
    projection = project_points(np.array(root[:, None], np.float32), skeleton)
    root_path = int(projection.paths[0])
    nodes, root_node, halves = skeleton.split_edge(projection.edges[0], float(projection.fractions[0]))
    pending = [(index, path) for index, path in enumerate(skeleton.paths) if index != root_path]
    pending += [(root_path, half) for half in halves]
    paths, parents, sources, ends = [], [], [], [root_node]
    for parent, node in enumerate(ends, -1):
        for source, path in [each for each in pending if node in (each[1][0], each[1][-1])]:
            pending.remove((source, path))
            paths.append(path if path[0] == node else path[::-1])
            parents.append(parent)
            sources.append(source)
            ends.append(paths[-1][-1])
    terminals = [segment for segment in range(len(paths)) if segment not in parents]
    return RootedTree(Skeleton(nodes, paths), parents, sources, terminals)


def remove_root_stub(tree: RootedTree, fit: Projection, labels: np.ndarray, root_label: int) -> RootedTree:
    """Stop counting a short stretch from the root to a tip as a lineage, unless it holds another group.

    ``labels`` are the groups of the points of ``fit``.
    """
    lengths = tree.skeleton.path_lengths
    halves = [segment for segment, parent in enumerate(tree.parents) if parent < 0]
    if len(halves) != 2 or (stub := min(halves, key=lengths.__getitem__)) not in tree.terminals:
        return tree
    limit = max(_MIN_LINEAGE_WIDTHS * fit.width, _MIN_LINEAGE_FRACTION * lengths[halves].sum())
    is_on_stub = project_points(fit.columns, tree.skeleton).paths == stub
    holds_group = 2 * np.bincount(labels, is_on_stub) > np.bincount(labels)
    if lengths[stub] >= limit or set(np.flatnonzero(holds_group)) - {root_label}:
        return tree
    return replace(tree, terminals=[segment for segment in tree.terminals if segment != stub])


def extend_tips(fit: Projection) -> Skeleton:
    """Lengthen each tip's last edge as far as the points beyond it, which would otherwise share one time."""
    skeleton, nodes = fit.skeleton, fit.skeleton.nodes.copy()
    for tip in skeleton.tips:
        edge = (skeleton.edges == tip).any(axis=1).argmax()
        step = skeleton.nodes[tip] - skeleton.nodes[skeleton.edges[edge].sum() - tip]
        direction = step / (np.linalg.norm(step) or 1)
        offsets = fit.columns.T[fit.edges == edge] - skeleton.nodes[tip]
        nodes[tip] += direction * (offsets @ direction).max(initial=0)
    return Skeleton(nodes, skeleton.paths)
