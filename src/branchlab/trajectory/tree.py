"""The rooted tree that the fate probabilities imply, and its lines through the points."""

from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import ClusterNode, linkage, to_tree

from branchlab.trajectory.graph import get_neighbor_count

_MAX_BAND_COUNT = 40  # Of equal point count, into which a range of pseudotime is cut.
# A segment between forks is contracted if it is shorter than this fraction of the way to the nearest tip.
_MIN_SEGMENT_FRACTION = 0.15


class Segment(NamedTuple):
    """The stretch from the root or a fork to the next fork or tip, and the lineages that pass it."""

    parent: int
    start: float
    end: float
    lineages: tuple[int, ...]


def build_segments(times: np.ndarray, fates: np.ndarray, ends: np.ndarray) -> list[Segment]:
    """Join lineages with the end times ``ends`` by average linkage of their fork times. Parents come first."""
    count = len(ends)
    fork_times = _compute_fork_times(times, fates, ends)[np.triu_indices(count, 1)]
    segments: list[Segment] = []

    def add_segments(node: ClusterNode, parent: int, start: float) -> None:
        lineages = sorted(node.pre_order())
        end = max(start, ends[node.id] if node.is_leaf() else times.max() - node.dist)
        if node.is_leaf() or end - start > _MIN_SEGMENT_FRACTION * max(ends[lineages].min() - start, 0):
            segments.append(Segment(parent, float(start), float(end), tuple(lineages)))
            parent, start = len(segments) - 1, end
        for child in (
            [] if node.is_leaf() else sorted([node.left, node.right], key=lambda n: min(n.pre_order()))
        ):
            add_segments(child, parent, start)

    distances = np.maximum(times.max() - fork_times, 0)
    add_segments(to_tree(linkage(distances, "average")) if count > 1 else ClusterNode(0), -1, 0)
    return segments


def assign_segments(segments: list[Segment], times: np.ndarray, fates: np.ndarray) -> np.ndarray:
    """Return the segment of each point's likeliest lineage at its time, or -1 where the time is NaN."""
    labels, likeliest = np.full(len(times), -1), fates.argmax(axis=1)
    for index, segment in enumerate(segments):
        labels[np.isin(likeliest, segment.lineages) & (times >= segment.start)] = index
    return labels


def trace_lines(
    segments: list[Segment], labels: np.ndarray, points: np.ndarray, times: np.ndarray
) -> tuple[list[np.ndarray], np.ndarray]:
    """Return each segment's line through the means of its bands, and each point's position on it by time."""
    table, band_size = np.column_stack([times, points]), get_neighbor_count(len(times))
    lines: list[np.ndarray] = []
    positions = np.empty_like(points)
    for index, segment in enumerate(segments):
        rows = np.flatnonzero(labels == index)
        inner_rows = rows[
            times[rows] <= segment.end
        ]  # A given tip may lie before the last of its lineage's rows.
        bands = [table[inner_rows[band]].mean(axis=0) for band in split_bands(times[inner_rows], band_size)]
        first = lines[segment.parent][-1] if segment.parent >= 0 else (bands or table[[times.argmin()]])[0]
        line = np.array([first, *(bands or [first])])
        lines.append(line)
        positions[rows] = np.column_stack(
            [np.interp(times[rows], line[:, 0], values) for values in line.T[1:]]
        )
    for line in lines:
        line[1:-1] = (line[:-2] + 2 * line[1:-1] + line[2:]) / 4  # The means of single bands zigzag.
    return [line[:, 1:] for line in lines], positions


def split_bands(times: np.ndarray, band_size: int) -> list[np.ndarray]:
    """Split the indices of ``times``, in order of time, into bands of at least ``band_size`` if there are enough."""
    count = np.clip(len(times) // band_size, 1, _MAX_BAND_COUNT)
    return np.array_split(np.argsort(times, kind="stable"), count) if len(times) else []


def _compute_fork_times(times: np.ndarray, fates: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Integrate over time the cosine between two lineages' probabilities: 1 on a shared trunk, 0 after a fork."""
    fork_times, start = np.zeros((len(ends), len(ends))), 0.0
    for band in split_bands(times, get_neighbor_count(len(times))):
        gram, end = fates[band].T @ fates[band], times[band[-1]]
        norms = np.sqrt(gram.diagonal()) + np.finfo(np.float32).tiny
        fork_times += gram / np.outer(norms, norms) * (np.minimum.outer(ends, ends).clip(start, end) - start)
        start = end
    return fork_times
