"""The headline, for tables of clusters, branches and links that are written by hand."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from branchlab.analysis.headline import describe_lineages, format_headline
from branchlab.analysis.options import AnalysisOptions


def create_headline(sizes=(20,), supports=(), links=(), is_series=False, lineage_count=0, **options):
    """``sizes`` are the clusters' detectable sizes, and all branches are in cluster 0."""
    clusters = pd.DataFrame({"detectable_size": np.array(sizes, float)})
    branches = pd.DataFrame({"support": np.array(supports, float)}).assign(cluster=0, p_value=1e-3)
    link_table = pd.DataFrame(links, columns=["cluster_a", "cluster_b", "p_value", "is_touching"])
    link_table = link_table.astype({"is_touching": bool})
    return " ".join(
        format_headline(clusters, branches, link_table, AnalysisOptions(**options), is_series, lineage_count)
    )


def test_plain_headline_is_one_sentence():
    assert create_headline(supports=[1, 0.7, 1]) == "The rows form one cluster with 3 branches."


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"supports": [1, 0.65, 1]}, "with 2 stable and 1 tentative branch. Under 70% of resamples"),
        ({"supports": [0.1, 0.2, 0.3]}, "with 3 tentative branches."),
        ({"supports": [0.1, 0.2], "n_branches": 2}, "split into 2 tentative branches, as asked."),
        ({"supports": [1, 1], "n_branches": 2, "is_series": True}, "as asked. Successive rows are steps"),
        ({"n_branches": 1}, "forced into one group"),
        ({}, "A branch of 20 rows that reaches 12 noise widths would usually have been found."),
        ({"sizes": [np.nan]}, "The cluster is too small to search"),
        ({"sizes": [20, 45, np.nan]}, "of 20 to 45 rows"),
        ({"sizes": [20, 45, np.nan]}, "except in 1 cluster too small to search."),
        ({"sizes": [20] * 2, "links": [(0, 1, 0, False)]}, "form 2 separate clusters."),
        ({"sizes": [20] * 2, "links": [(0, 1, 0, True)]}, "form 2 touching clusters."),
        ({"sizes": [20] * 3, "links": [(0, 1, 0, True), (1, 2, 0, False)]}, "form 3 clusters (2 touching)."),
        (
            {"sizes": [20] * 3, "links": [(0, 1, 0.01, True), (1, 2, 0.011, True)], "clusters": "leiden"},
            "3 given clusters. 1 of 2 splits between adjacent clusters is significant (p at most 0.01).",
        ),
    ],
)
def test_headline_qualifies_the_result(arguments, expected):
    assert expected in create_headline(**arguments)


def test_groups_do_not_deny_the_forks_of_a_trajectory():
    assert create_headline(lineage_count=1) == "The rows form one cluster."
    assert create_headline(lineage_count=2).endswith("so the lineages rest on their support.")
    assert (
        create_headline(supports=[1, 1, 1], lineage_count=2) == "The rows form one cluster with 3 branches."
    )


@pytest.mark.parametrize(
    ("supports", "has_loop", "expected"),
    [
        ([1, 0.7], False, "The trajectory has 2 lineages: Ery (support 100%), Neu (support 70%)."),
        ([1, 0.65], False, "Under 70% of refits find a tip at Neu, so it is tentative."),
        ([np.nan] * 2, False, "The trajectory has 2 lineages: Ery, Neu."),
        (
            [1, 1],
            True,
            "The rows contain a loop. If the process is a cycle, the option cyclic gives a phase.",
        ),
    ],
)
def test_lineages_are_stated_by_name_and_support(supports, has_loop, expected):
    lineages = pd.DataFrame({"name": ["Ery", "Neu"], "support": supports})
    trajectory = SimpleNamespace(lineages=lineages, phase=None, has_loop=has_loop)
    assert describe_lineages(trajectory, has_given_tips=False)[-1] == expected
