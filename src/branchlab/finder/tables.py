"""The DataFrames that describe a fitted model."""

import numpy as np
import pandas as pd

from branchlab.finder.calibration import DETECTABLE_ARM_SIZE, DETECTABLE_ARM_WIDTHS
from branchlab.finder.clusters.links import Link
from branchlab.finder.graph import TOUCHING_HEIGHT_RATIO
from branchlab.finder.model import FinderModel
from branchlab.finder.skeleton.branching import MAX_TESTED_ROWS


def create_branch_table(model: FinderModel, labels: np.ndarray) -> pd.DataFrame:
    """List the accepted branches, in the order of their labels."""
    first_labels, rows = model.first_labels.tolist(), []
    sizes = _count_labels(labels, first_labels[-1])
    for index, cluster in enumerate(model.clusters):
        ends_by_label = dict(enumerate(cluster.ends, first_labels[index]))
        for branch, (label, ends) in enumerate(ends_by_label.items()):
            meets = tuple(
                other for other, shared in ends_by_label.items() if other != label and {*shared} & {*ends}
            )
            evidence, support = cluster.evidence[branch], cluster.support[branch]
            rows.append(
                (
                    index,
                    branch,
                    label,
                    sizes[label],
                    _compute_p_value(evidence),
                    support,
                    evidence,
                    *ends,
                    meets,
                )
            )
    types: dict[str, type] = dict.fromkeys(["cluster", "branch", "label", "size"], int)
    types |= dict.fromkeys(["p_value", "support", "evidence"], float)
    return _create_table(rows, **types, start=int, end=int, meets=object)


def create_candidate_table(model: FinderModel, clusters: np.ndarray) -> pd.DataFrame:
    """List the best rejected branches, cluster by cluster."""
    sizes = _count_labels(clusters, len(model.clusters))
    rows = [
        (
            index,
            round(candidate.fraction * sizes[index]),
            _compute_p_value(candidate.evidence),
            candidate.evidence,
        )
        for index, cluster in enumerate(model.clusters)
        for candidate in cluster.rejected
    ]
    return _create_table(rows, cluster=int, size=int, p_value=float, evidence=float)


def create_split_table(model: FinderModel, clusters: np.ndarray) -> pd.DataFrame:
    """List the best rejected split of each cluster that has one."""
    landmark_clusters, count, best = model.landmarks.clusters, len(model.clusters), {}
    rows_per_landmark = _count_labels(clusters, count) / _count_labels(landmark_clusters, count).clip(1)
    for ends, valley, sizes in sorted(model.splits, key=lambda split: split.valley):
        index, other = landmark_clusters[ends]
        if index == other and not valley.is_significant:
            size = round(min(sizes) * rows_per_landmark[index])
            best[index] = index, size, valley.density_ratio, _compute_p_value(valley.evidence)
    return _create_table(sorted(best.values()), cluster=int, size=int, density_ratio=float, p_value=float)


def create_cluster_table(
    model: FinderModel, clusters: np.ndarray, names: np.ndarray | None, scale: float
) -> pd.DataFrame:
    """List the clusters, each with the smallest branch that its search would usually have found."""
    indices, sizes = np.arange(len(model.clusters)), _count_labels(clusters, len(model.clusters))
    widths = scale * np.array([cluster.width for cluster in model.clusters])
    min_sizes = np.ceil(DETECTABLE_ARM_SIZE * np.maximum(1, sizes / MAX_TESTED_ROWS))
    return pd.DataFrame(
        {
            "cluster": indices,
            "name": indices if names is None else names,
            "size": sizes,
            "n_branches": [len(cluster.lines) for cluster in model.clusters],
            "width": widths,
            "detectable_size": np.where(np.isnan(widths), np.nan, min_sizes),
            "detectable_length": DETECTABLE_ARM_WIDTHS * widths,
        }
    )


def create_link_table(links: list[Link]) -> pd.DataFrame:
    """List the pairs of adjacent clusters."""
    rows = [
        (a, b, valley.density_ratio, _compute_p_value(valley.evidence), height_ratio < TOUCHING_HEIGHT_RATIO)
        for a, b, valley, height_ratio in links
    ]
    return _create_table(
        rows, cluster_a=int, cluster_b=int, density_ratio=float, p_value=float, is_touching=bool
    )


def create_loop_table(model: FinderModel) -> pd.DataFrame:
    """List the loops that were cut, each with the groups on the two sides of its cut."""
    rows = []
    for index, cluster in enumerate(model.clusters):
        for cut in cluster.cuts:
            points = cluster.transform.inverse_transform(cut)
            branches = cluster.locate_points(points)[0].argmin(axis=0) if cluster.lines else np.zeros(2, int)
            rows.append((index, *np.sort(model.first_labels[index] + branches)))
    return _create_table(rows, cluster=int, label_a=int, label_b=int)


def _create_table(rows: list, **types: type) -> pd.DataFrame:
    return pd.DataFrame(np.array(rows, list(types.items())))


def _count_labels(labels: np.ndarray, label_count: int) -> np.ndarray:
    return np.bincount(labels + 1, minlength=label_count + 1)[1:]


def _compute_p_value(evidence: float) -> float:
    """Convert evidence to a p-value that stays above 0."""
    return max(np.exp(-evidence), np.finfo(float).tiny)
