"""The DataFrames that describe a trajectory, with the names of its tips and the finder's evidence."""

from collections import Counter

import numpy as np
import pandas as pd

from branchlab.trajectory.result import Grouping, RowLocations
from branchlab.trajectory.tree import Segment

_LINEAGE_COLUMNS = [
    "lineage",
    "name",
    "tip",
    "size",
    "labels",
    "segments",
    "length",
    "p_value",
    "support",
    "bridges",
    "bridge_p_value",
]


def name_tips(end_rows: list[np.ndarray], labels: pd.Series, given_names: list[str]) -> list[str]:
    """Name each tip after the given ones by the most frequent label at its end, or else by its number."""
    names = list(given_names)
    for index, rows in list(enumerate(end_rows))[len(names) :]:
        counts = Counter(labels.iloc[rows].dropna().map(str))
        name = stem = counts.most_common(1)[0][0] if counts else f"L{index}"
        number = 1
        while name in names:
            number += 1
            name = f"{stem} ({number})"
        names.append(name)
    return names


def describe_tree(
    tips: pd.DataFrame,
    end_rows: list[np.ndarray],
    segments: list[Segment],
    locations: RowLocations,
    grouping: Grouping | None,
    scale: float,
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Return the tables of the lineages that end at ``tips``, of their segments, and of the links that they cross."""
    labels, grouping = locations.segment_labels, grouping or _create_empty_grouping(len(locations.pseudotime))
    paths = [
        tuple(index for index, each in enumerate(segments) if lineage in each.lineages)
        for lineage in tips.index
    ]
    passages, links = _describe_passages(paths, labels, locations.pseudotime, grouping)
    p_values = _find_tip_p_values(end_rows, grouping)
    lineages = tips.join(passages).assign(
        lineage=tips.index,
        size=np.bincount(
            locations.fate_probabilities.to_numpy()[labels >= 0].argmax(axis=1), minlength=len(tips)
        ),
        segments=pd.Series(paths, dtype=object),
        length=[scale * segments[path[-1]].end for path in paths],
        p_value=p_values,
    )
    table = pd.DataFrame(segments).reset_index(names="segment")
    table[["start", "end"]] *= scale
    table.insert(4, "size", np.bincount(labels + 1, minlength=len(segments) + 1)[1:])
    table["p_value"] = [p_values[each[0]] if len(each) == 1 else np.nan for each in table["lineages"]]
    return lineages[_LINEAGE_COLUMNS], table, links


def _find_tip_p_values(end_rows: list[np.ndarray], grouping: Grouping) -> np.ndarray:
    """Return the p-value of the finder's branch that ends in each tip and in no other, or NaN."""
    groups = [Counter(grouping.labels[rows].tolist()).most_common(1)[0][0] for rows in end_rows]
    branches = grouping.branches
    forks = set(zip(branches["cluster"], branches["start"], strict=True))
    p_values = {
        each.label: each.p_value for each in branches.itertuples() if (each.cluster, each.end) not in forks
    }
    return np.array([p_values.get(group, np.nan) if groups.count(group) == 1 else np.nan for group in groups])


def _describe_passages(
    paths: list[tuple[int, ...]], segment_labels: np.ndarray, times: np.ndarray, grouping: Grouping
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the groups and valleys that each path of segments passes, and the links that any of them crosses.

    A path passes a group if it has at least half as many of the group's rows as the path with most, or if
    the group holds most of one of its segments.
    """
    rows = pd.DataFrame(
        {
            "group": grouping.labels,
            "cluster": grouping.cluster_labels,
            "segment": segment_labels,
            "time": times,
        }
    )
    rows = rows[(grouping.labels >= 0) & (segment_labels >= 0)]
    groups = (
        rows.groupby("group").agg(cluster=("cluster", "first"), time=("time", "mean")).sort_values("time")
    )
    counts = np.zeros((len(groups), max(map(max, paths)) + 1))
    np.add.at(counts, (groups.index.get_indexer(rows["group"]), rows["segment"].to_numpy()), 1)
    path_counts = np.column_stack([counts[:, path].sum(axis=1) for path in paths])
    is_majority = 2 * counts > counts.sum(axis=0)
    links = {frozenset((link.cluster_a, link.cluster_b)): link for link in grouping.links.itertuples()}
    records, crossed = [], set()
    for path, own_counts in zip(paths, path_counts.T, strict=True):
        passed = groups[(2 * own_counts > path_counts.max(axis=1)) | is_majority[:, path].any(axis=1)]
        clusters = list(dict.fromkeys(passed["cluster"].tolist()))
        # Each cluster is entered from the latest earlier one that it adjoins.
        entries = {
            b: a for index, b in enumerate(clusters) for a in clusters[:index] if frozenset((a, b)) in links
        }
        own_links = [links[frozenset(pair)] for pair in entries.items()]
        crossed |= {link.Index for link in own_links}
        p_value = min((link.p_value for link in own_links), default=np.nan)
        records.append((tuple(passed.index.tolist()), tuple((a, b) for b, a in entries.items()), p_value))
    table = pd.DataFrame(records, columns=["labels", "bridges", "bridge_p_value"])
    return table, grouping.links.loc[sorted(crossed)].reset_index(drop=True)


def _create_empty_grouping(row_count: int) -> Grouping:
    """Return the grouping of a trajectory without a finder, in which every row is noise."""
    labels = np.full(row_count, -1)
    branches = pd.DataFrame(columns=["cluster", "label", "start", "end", "p_value"])
    dtypes = {
        "cluster_a": int,
        "cluster_b": int,
        "density_ratio": float,
        "p_value": float,
        "is_touching": bool,
    }
    return Grouping(labels, labels, branches, pd.DataFrame(columns=list(dtypes)).astype(dtypes))
