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
    first_labels, rows, meets = model.first_labels, [], []
    for index, cluster in enumerate(model.clusters):
        for branch, ends in enumerate(cluster.ends):
            rows.append((index, branch, *ends))
            others = [other for other, other_ends in enumerate(cluster.ends) if {*other_ends} & {*ends}]
            meets.append(tuple(int(first_labels[index]) + other for other in others if other != branch))
    clusters, branches, starts, ends_column = np.array(rows, np.int64).reshape(-1, 4).T
    evidence = np.concatenate([cluster.evidence for cluster in model.clusters])
    branch_labels = first_labels[clusters] + branches
    return pd.DataFrame(
        {
            "cluster": clusters,
            "branch": branches,
            "label": branch_labels,
            "size": _count_labels(labels, first_labels[-1])[branch_labels],
            "p_value": compute_p_values(evidence),
            "support": np.concatenate([cluster.support for cluster in model.clusters]),
            "evidence": evidence,
            "start": starts,
            "end": ends_column,
            "meets": pd.Series(meets, dtype=object),
        }
    )


def create_candidate_table(model: FinderModel, clusters: np.ndarray) -> pd.DataFrame:
    """List the best rejected branches, cluster by cluster."""
    rows = [
        (index, candidate.fraction, candidate.evidence)
        for index, cluster in enumerate(model.clusters)
        for candidate in cluster.rejected
    ]
    indices, fractions, evidence = np.array(rows, float).reshape(-1, 3).T
    indices = indices.astype(np.int64)
    sizes = np.rint(fractions * _count_labels(clusters, len(model.clusters))[indices]).astype(np.int64)
    return pd.DataFrame(
        {"cluster": indices, "size": sizes, "p_value": compute_p_values(evidence), "evidence": evidence}
    )


def create_split_table(model: FinderModel, clusters: np.ndarray) -> pd.DataFrame:
    """List the best rejected split of each cluster that has one."""
    landmark_clusters, best = model.landmarks.clusters, {}
    for split in sorted(model.splits, key=lambda split: split.valley):
        first, second = landmark_clusters[split.ends]
        if first == second and not split.valley.is_significant:
            best[first] = first, min(split.sizes), *split.valley[:2]
    indices, sizes, evidence, ratios = np.array(sorted(best.values()), float).reshape(-1, 4).T
    indices, count = indices.astype(np.int64), len(model.clusters)
    sizes *= _count_labels(clusters, count)[indices] / _count_labels(landmark_clusters, count)[indices]
    return pd.DataFrame(
        {
            "cluster": indices,
            "size": np.rint(sizes).astype(np.int64),
            "density_ratio": ratios,
            "p_value": compute_p_values(evidence),
        }
    )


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
    rows = [(link.a, link.b, *link.valley[:2], link.height_ratio) for link in links]
    a, b, evidence, ratios, height_ratios = np.array(rows, float).reshape(-1, 5).T
    return pd.DataFrame(
        {
            "cluster_a": a.astype(np.int64),
            "cluster_b": b.astype(np.int64),
            "density_ratio": ratios,
            "p_value": compute_p_values(evidence),
            "is_touching": height_ratios < TOUCHING_HEIGHT_RATIO,
        }
    )


def create_loop_table(model: FinderModel) -> pd.DataFrame:
    """List the loops that were cut, each with the groups on the two sides of its cut."""
    rows = []
    for index, cluster in enumerate(model.clusters):
        for cut in cluster.cuts:
            points = cluster.transform.inverse_transform(cut)
            branches = cluster.locate_points(points)[0].argmin(axis=0) if cluster.lines else np.zeros(2, int)
            rows.append((index, *np.sort(model.first_labels[index] + branches)))
    return pd.DataFrame(np.array(rows, np.int64).reshape(-1, 3), columns=["cluster", "label_a", "label_b"])


def _count_labels(labels: np.ndarray, label_count: int) -> np.ndarray:
    return np.bincount(labels + 1, minlength=label_count + 1)[1:]


def compute_p_values(evidence: np.ndarray) -> np.ndarray:
    """Convert evidence to p-values that stay above 0."""
    return np.maximum(np.exp(-evidence), np.finfo(float).tiny)
