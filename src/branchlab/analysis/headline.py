"""The headline of an analysis: its result in one sentence, and the sentences that qualify it.

All other generated prose is in ``report``. The headline is here because it is the public attribute
``Analysis.answer``, and ``analysis`` may not import ``report``.
"""

import pandas as pd

from branchlab._utils.formatting import format_count, format_list
from branchlab.analysis.options import AnalysisOptions
from branchlab.finder.calibration import DETECTABLE_ARM_WIDTHS, VALLEY_LEVEL
from branchlab.trajectory.result import Trajectory

# A branch or lineage that fewer resamples recover is tentative. It is the usual bootstrap cutoff for trees.
MIN_SUPPORT = 0.7
MAX_NAMED_LINEAGES = 8


def describe_lineages(trajectory: Trajectory, has_given_tips: bool) -> list[str]:
    """State the lineages by name and support, and any loop. With a root, these sentences open the headline."""
    if trajectory.phase is not None:
        sentences = ["The rows were ordered by their phase around a cycle, as asked."]
        return sentences + ["They do not close a loop, so the phase may be wrong."] * (
            not trajectory.has_loop
        )
    lineages = trajectory.lineages
    entries = [
        name if pd.isna(support) else f"{name} (support {support:.0%})"
        for name, support in zip(lineages["name"], lineages["support"], strict=True)
    ]
    count = format_count(len(lineages), "lineage") + ", as asked" * has_given_tips
    sentences = [f"The trajectory has {count}: {format_list(entries, MAX_NAMED_LINEAGES)}."]
    if len(tentative_names := lineages["name"][lineages["support"] < MIN_SUPPORT]):
        sentences.append(
            f"Under {MIN_SUPPORT:.0%} of refits find a tip at {format_list(tentative_names, MAX_NAMED_LINEAGES)}, "
            f"so {'it is' if len(tentative_names) == 1 else 'they are'} tentative."
        )
    if trajectory.has_loop:
        sentences.append(
            "The rows contain a loop. If the process is a cycle, the option cyclic gives a phase."
        )
    return sentences


def format_headline(
    clusters: pd.DataFrame,
    branches: pd.DataFrame,
    links: pd.DataFrame,
    options: AnalysisOptions,
    is_series: bool,
    lineage_count: int = 0,
) -> list[str]:
    """Summarise the finder's ``clusters``, accepted ``branches`` and ``links``, as a list of sentences.

    With a ``lineage_count``, they follow ``describe_lineages``, and must not seem to deny its forks.
    """
    is_given = options.clusters is not None
    description = _describe_clusters(len(clusters), links, is_given)
    if options.n_branches is not None:
        sentences = [_describe_forced_split(branches, options, is_series)]
    elif lineage_count and branches.empty:
        caveat = ", with no fork that passes the test for branches, so the lineages rest on their support"
        sentences = [f"The rows form {description}{caveat * (lineage_count > 1)}."]
    else:
        sentences = [_describe_groups(description, len(clusters), branches)]
    if tentative_count := _count_tentative(branches):
        article = "the" if tentative_count == 1 else "each"
        sentences.append(f"Under {MIN_SUPPORT:.0%} of resamples recover {article} tentative branch.")
    if is_series:
        return [*sentences, "Successive rows are steps of a series, so p-values do not hold."]
    if is_given and len(clusters) > 1:
        sentences.append(_describe_splits(links))
    if branches.empty and options.n_branches is None and not lineage_count:
        sentences.append(_describe_detection_limit(clusters))
    return sentences


def _count_tentative(branches: pd.DataFrame) -> int:
    return int((branches["support"] < MIN_SUPPORT).sum())


def _describe_branches(branches: pd.DataFrame) -> str:
    tentative_count = _count_tentative(branches)
    if not tentative_count:
        return format_count(len(branches), "branch")
    tentative = format_count(tentative_count, "tentative branch")
    stable_count = len(branches) - tentative_count
    return f"{stable_count:,} stable and {tentative}" if stable_count else tentative


def _describe_clusters(cluster_count: int, links: pd.DataFrame, is_given: bool) -> str:
    if cluster_count == 1:
        return "one given cluster" if is_given else "one cluster"
    if is_given:
        return format_count(cluster_count, "given cluster")
    touching_count = len(set(links.loc[links["is_touching"], ["cluster_a", "cluster_b"]].to_numpy().flat))
    if 0 < touching_count < cluster_count:
        return f"{cluster_count:,} clusters ({touching_count:,} touching)"
    return format_count(cluster_count, "touching cluster" if touching_count else "separate cluster")


def _describe_groups(clusters: str, cluster_count: int, branches: pd.DataFrame) -> str:
    branched_count, description = branches["cluster"].nunique(), _describe_branches(branches)
    if not branched_count:
        return f"No branches were found: the rows form {clusters}."
    if cluster_count == 1:
        return f"The rows form {clusters} with {description}."
    if branched_count == 1:
        return f"The rows form {clusters}, and one of them has {description}."
    total = description if _count_tentative(branches) else f"{len(branches):,}"
    return f"The rows form {clusters}, and {branched_count:,} of them have branches, {total} in all."


def _describe_forced_split(branches: pd.DataFrame, options: AnalysisOptions, is_series: bool) -> str:
    if options.n_branches == 1:
        return "The rows were forced into one group, as asked, so no branch was tested."
    if branches.empty:
        return f"The rows could not be split into {options.n_branches} branches, and remain one group."
    sentence = f"The rows were split into {_describe_branches(branches)}, as asked"
    if insignificant_count := (branches["p_value"] > options.alpha).sum():
        return f"{sentence}, and the evidence falls short for {insignificant_count} of them."
    if is_series or _count_tentative(branches):
        return f"{sentence}."
    return f"{sentence}, and the evidence supports each."


def _describe_splits(links: pd.DataFrame) -> str:
    if links.empty:
        return "No two of the clusters are adjacent, so no split was tested."
    significant_count = (links["p_value"] <= VALLEY_LEVEL).sum()
    return (
        f"{significant_count:,} of {format_count(len(links), 'split')} between adjacent clusters "
        f"{'is' if 1 in (significant_count, len(links)) else 'are'} significant (p at most {VALLEY_LEVEL})."
    )


def _describe_detection_limit(clusters: pd.DataFrame) -> str:
    sizes = clusters["detectable_size"].dropna().astype(int)
    if sizes.empty:
        return f"{'The' if len(clusters) == 1 else 'Each'} cluster is too small to search for branches."
    size = f"{sizes.min():,}" + (f" to {sizes.max():,}" if sizes.max() > sizes.min() else "")
    branch = f"A branch of {size} rows that reaches {DETECTABLE_ARM_WIDTHS} noise widths"
    sentence = f"{branch} would usually have been found"
    if skipped_count := len(clusters) - len(sizes):
        return f"{sentence}, except in {format_count(skipped_count, 'cluster')} too small to search."
    return f"{sentence}."
