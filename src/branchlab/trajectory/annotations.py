"""What a finder's results say of each lineage: the groups and valleys that it passes, and the test of its tip."""

from collections import Counter

import numpy as np
import pandas as pd

from branchlab.trajectory.result import Grouping, RowLocations


def find_tip_p_values(end_rows: list[np.ndarray], root: int, grouping: Grouping) -> list[float]:
    """Return the p-value of the finder's branch that ends in each tip and in no other, or NaN."""
    groups = [Counter(grouping.labels[rows].tolist()).most_common(1)[0][0] for rows in end_rows]
    branches = list(grouping.branches.itertuples())
    forks = {(each.cluster, each.start) for each in branches}
    p_values = {each.label: each.p_value for each in branches if (each.cluster, each.end) not in forks}
    p_values.pop(grouping.labels[root], None)  # The tip of that branch is the start.
    return [p_values.get(group, np.nan) if groups.count(group) == 1 else np.nan for group in groups]


def list_passed_groups(
    paths: list[tuple[int, ...]], locations: RowLocations, labels: np.ndarray
) -> list[tuple[int, ...]]:
    """List the groups that each path of segments passes, in order of their mean pseudotime.

    A path passes a group if it has over half as many of the group's rows as the path with most, or if the group
    holds most of one of its segments.
    """
    is_counted = (labels >= 0) & (locations.segment_labels >= 0)
    labels, segments = labels[is_counted], locations.segment_labels[is_counted]
    counts = np.zeros((labels.max(initial=0) + 1, max(map(max, paths)) + 1))
    np.add.at(counts, (labels, segments), 1)
    time_sums = np.bincount(labels, locations.pseudotime[is_counted], len(counts))
    order = np.argsort(time_sums / np.maximum(counts.sum(axis=1), 1), kind="stable")
    counts, is_majority = counts[order], 2 * counts[order] > counts.sum(axis=0)
    path_counts = np.array([counts[:, path].sum(axis=1) for path in paths])
    is_passed = (2 * path_counts > path_counts.max(axis=0)) | [
        is_majority[:, path].any(axis=1) for path in paths
    ]
    return [tuple(order[mask].tolist()) for mask in is_passed]


def find_bridges(
    passed_groups: list[tuple[int, ...]], grouping: Grouping
) -> tuple[list[tuple], list[float], pd.DataFrame]:
    """Return each lineage's bridges and their smallest p-value, and the links that any lineage crosses.

    A lineage enters each cluster from the latest earlier one that it adjoins.
    """
    group_clusters = np.zeros(grouping.labels.max() + 2, int)
    group_clusters[grouping.labels] = grouping.cluster_labels
    links = {frozenset((link.cluster_a, link.cluster_b)): link for link in grouping.links.itertuples()}
    bridges, p_values, crossed = [], [], set()
    for groups in passed_groups:
        clusters = list(dict.fromkeys(group_clusters[list(groups)].tolist()))
        pairs = ((a, b) for index, b in enumerate(clusters) for a in clusters[:index])
        bridges.append(tuple({b: (a, b) for a, b in pairs if frozenset((a, b)) in links}.values()))
        own_links = [links[frozenset(pair)] for pair in bridges[-1]]
        p_values.append(min((link.p_value for link in own_links), default=np.nan))
        crossed |= {link.Index for link in own_links}
    return bridges, p_values, grouping.links.loc[sorted(crossed)].reset_index(drop=True)


def create_empty_grouping(row_count: int) -> Grouping:
    """Return the grouping of a trajectory without a finder, in which every row is noise."""
    labels, indices, values = np.full(row_count, -1), np.empty(0, int), np.empty(0)
    links = {"cluster_a": indices, "cluster_b": indices, "density_ratio": values, "p_value": values}
    return Grouping(labels, labels, pd.DataFrame(), pd.DataFrame(links | {"is_touching": np.empty(0, bool)}))
