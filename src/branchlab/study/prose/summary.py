"""Summarise a study's design and scores as plain text."""

import json
from collections.abc import Mapping
from typing import Any

import pandas as pd

from branchlab._utils.formatting import format_list
from branchlab.study.summary import select_compared_fits, select_first_family, summarize


def describe_parameters(values: Mapping[str, Any]) -> str:
    """List dumped study parameters, with only the names of families and algorithms.

    >>> describe_parameters({"lengths": [5.0, 42.0], "repeats": 3, "families": {"star": {}}})
    'lengths [5, 42]; repeats 3; families [star]'
    """
    return "; ".join(f"{name} {_format_value(value)}" for name, value in values.items())


def describe_differences(
    values: Mapping[str, Any], stored_values: Mapping[str, Any], prefix: str = ""
) -> str:
    """Name each entry of ``values`` that differs from ``stored_values``, with both values. Empty if none does.

    >>> describe_differences({"seed": 1, "a": {"b": [2.0], "c": 0}}, {"seed": 0, "a": {"b": [2.5], "c": 0}})
    'seed is 1 here, but 0 in the store; a.b is [2] here, but [2.5] in the store'
    """
    differences = []
    for name, value in values.items():
        if value == (stored := stored_values.get(name)):
            continue
        if isinstance(value, dict) and isinstance(stored, dict) and value.keys() == stored.keys():
            differences.append(describe_differences(value, stored, f"{prefix}{name}."))
            continue
        text, stored_text = _format_value(value), _format_value(stored)
        if text == stored_text:  # the difference was rounded or truncated away
            text, stored_text = json.dumps(value), json.dumps(stored)
        differences.append(f"{prefix}{name} is {text} here, but {stored_text} in the store")
    return "; ".join(differences)


def describe_scores(results: pd.DataFrame) -> str:
    """Give each algorithm's mean ARI and 95% centroid spread, at its compared setting on the first family."""
    means = summarize(select_compared_fits(select_first_family(results)), "algorithm")
    return "\n".join(
        f"{row.algorithm}: mean ARI {row.ari:z.2f}, 95% spread "
        + ("unknown" if pd.isna(row.spread_p95) else f"{row.spread_p95:.3f}")
        for row in means.itertuples()
    )


def _format_value(value: Any) -> str:
    if isinstance(value, list | dict):
        return f"[{format_list(map(_format_value, value), 20)}]"
    return f"{value:.4g}" if isinstance(value, float) else str(value)
