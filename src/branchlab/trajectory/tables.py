"""The DataFrames that describe a trajectory, and the names of its tips."""

from collections import Counter

import numpy as np
import pandas as pd

from branchlab.trajectory import annotations
from branchlab.trajectory.commitment import format_lineage
from branchlab.trajectory.result import Grouping, RowLocations
from branchlab.trajectory.tree import Segment


def name_tips(end_rows: list[np.ndarray], labels: pd.Series, given_names: list[str]) -> list[str]:
    """Name each tip after the given ones by the most frequent label at its end, or else by its number."""
    names = list(given_names)
    for index, rows in list(enumerate(end_rows))[len(names) :]:
        counts = Counter(labels.iloc[rows].dropna().map(str))
        name = stem = counts.most_common(1)[0][0] if counts else format_lineage(index)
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
    labels, indices = locations.segment_labels, range(len(tips))
    grouping = grouping or annotations.create_empty_grouping(len(labels))
    paths = [
        tuple(index for index, each in enumerate(segments) if lineage in each.lineages) for lineage in indices
    ]
    groups = annotations.list_passed_groups(paths, locations, grouping.labels)
    bridges, bridge_p_values, links = annotations.find_bridges(groups, grouping)
    p_values = annotations.find_tip_p_values(end_rows, int(np.nanargmin(locations.pseudotime)), grouping)
    likeliest = locations.fate_probabilities.to_numpy().argmax(axis=1)[labels >= 0]
    lineage_columns = {
        "lineage": indices,
        "name": tips["name"],
        "tip": tips["tip"],
        "size": np.bincount(likeliest, minlength=len(tips)),
        "labels": groups,
        "segments": paths,
        "length": [scale * segments[path[-1]].end for path in paths],
        "p_value": p_values,
        "support": tips["support"],
        "bridges": bridges,
        "bridge_p_value": bridge_p_values,
    }
    parents, starts, ends, lineages = map(list, zip(*segments, strict=True))
    segment_columns = {
        "segment": range(len(segments)),
        "parent": parents,
        "start": scale * np.array(starts),
        "end": scale * np.array(ends),
        "size": np.bincount(labels + 1, minlength=len(segments) + 1)[1:],
        "lineages": lineages,
        "p_value": [p_values[each[0]] if len(each) == 1 else np.nan for each in lineages],
    }
    return pd.DataFrame(lineage_columns), pd.DataFrame(segment_columns), links
