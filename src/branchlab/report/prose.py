"""The sentences of an analysis report."""

from collections import defaultdict

import numpy as np
import pandas as pd

from branchlab._utils.formatting import (
    format_count,
    format_list,
    format_number,
    format_p_relation,
    pluralize,
    wrap_lines,
)
from branchlab.analysis.headline import MIN_SUPPORT
from branchlab.analysis.result import Analysis
from branchlab.preprocessing.column_roles import ExclusionReason
from branchlab.preprocessing.counts import describe_normalization

SMALL_SAMPLE_ROWS = 200  # below this, a negative result gets a warning about power
_SCALING_NAMES = {"raw": "raw values", "standard": "standardised columns"}


def describe_reliability(analysis: Analysis) -> list[str]:
    """Describe the strength of the evidence, and the rows that got no group."""
    branches, labels = analysis.branches, analysis.finder.labels_
    sentences = []
    if len(branches):
        unstable_labels = branches["label"][branches["support"] < MIN_SUPPORT]
        if not analysis.is_series:
            sentences.append(f"The weakest branch has {format_p_relation(branches['p_value'].max())}.")
        if len(unstable_labels):
            subject = f"{pluralize('label', len(unstable_labels))} {format_list(unstable_labels)}"
            sentences.append(f"Treat {subject} with care: recovered in under {MIN_SUPPORT:.0%} of resamples.")
        elif (branches["support"] == 1).all():
            sentences.append("Each branch was recovered in every resample.")
        else:
            sentences.append(
                f"Each branch was recovered in at least {branches['support'].min():.0%} of resamples."
            )
    elif analysis.options.n_branches is None and analysis.trajectory is None:
        if len(analysis.near_misses) and not analysis.is_series:
            sentences.append(
                f"The best candidate has {format_p_relation(analysis.near_misses['p_value'].min())}."
            )
        if len(labels) < SMALL_SAMPLE_ROWS:
            sentences.append(
                f"With only {format_count(len(labels), 'row')}, a real branch can easily be missed."
            )
    if analysis.is_series:
        sentences.append(
            "The tests and the resamples assume independent rows, so the groups only describe the path "
            "that the series took."
        )
    if analysis.trajectory is None and (loop_count := len(analysis.finder.loops_)):
        sentences.append(f"The skeleton is a tree, so {format_count(loop_count, 'loop')} had to be cut.")
    if noise_count := int((labels < 0).sum()):
        reason = (
            "lay too far from the rest to be assigned to a group"
            if analysis.columns.clusters is None
            else "had no given cluster and counted as noise"
        )
        sentences.append(f"{format_count(noise_count, 'row')} {reason}.")
    if len(incomplete_rows := np.flatnonzero(~analysis.is_complete)):
        rows = f"{pluralize('row', len(incomplete_rows))} {format_list(incomplete_rows + 1, 5)}"
        sentences.append(
            f"{format_count(len(incomplete_rows), 'row')} had a missing value and got no label ({rows})."
        )
    if (tips := analysis.rejected_tips) is not None and len(tips) and analysis.options.tips is None:
        sentences.append(_describe_rejected_tips(tips))
    return sentences


def _describe_rejected_tips(tips: pd.DataFrame) -> str:
    best = tips.iloc[0]
    return (
        f"{format_count(len(tips), 'further tip')} got no lineage; the strongest is {best['name']} "
        f"(support {format_number(best['support'], '.0%')}). The option tips sets the lineages."
    )


def describe_units(analysis: Analysis) -> str:
    """Name the values that the markers and trends describe."""
    if (genes := analysis.genes) is not None:
        return f"the genes in {genes.layer}" + ", normalised and log-transformed" * (
            genes.target_sum is not None
        )
    is_counts = analysis.scaled.scaling == "counts"
    return "the normalised, log-transformed counts" if is_counts else "the columns in the table's own units"


def _describe_genes(analysis: Analysis) -> str:
    if (genes := analysis.genes) is None:
        return ""
    is_sampled = len(genes.rows) < len(analysis.finder.labels_)
    return (
        f"Markers and trends are of the {format_count(len(genes.names), 'gene')} in {genes.layer}"
        f"{describe_normalization(genes.target_sum)}{f', in a sample of {len(genes.rows):,} rows' * is_sampled}."
    )


def describe_preprocessing(analysis: Analysis) -> dict[str, str]:
    """Describe the rows, columns, scaling and reduction that were used, by heading."""
    columns, dimension = analysis.columns, analysis.embedded_points.shape[1]
    by_reason = defaultdict(list)
    for name, reason in columns.excluded.items():
        by_reason[reason].append(name)
    descriptions = {
        "Rows": f"{analysis.is_complete.sum():,} of {len(analysis.frame):,}.",
        "Reading": " ".join(analysis.notes),
        "Columns": f"{len(columns.features):,}: {format_list(columns.features, 30)}.",
        "Excluded": " ".join(
            f"{format_list(names)} ({reason.description})." for reason, names in by_reason.items()
        )
        + " Set columns to use a column that is unrelated." * (ExclusionReason.UNRELATED in by_reason),
        "Scaling": _describe_scaling(analysis),
        "Metric": "Cosine: each row is scaled to unit length." if analysis.options.metric == "cosine" else "",
        "Clusters": f"Given by {columns.clusters}: {format_list(analysis.finder.clusters_['name'])}."
        if columns.clusters
        else "",
        "Reduction": f"The first {dimension} principal components."
        if dimension < len(columns.features)
        else "None, beyond the above."
        if analysis.preprocessor.reduction_
        else "None.",
        "Genes": _describe_genes(analysis),
    }
    return {title: text for title, text in descriptions.items() if text}


def select_number_format(values: pd.Series) -> str:
    """Return a format specification that shows two significant digits of the range of ``values``.

    >>> [select_number_format(pd.Series(pair)) for pair in ([0.003, 0.98], [350, 1400], [1e-9, 0])]
    [',.2f', ',.0f', '.2g']
    """
    largest = values.abs().max()
    digits = 1 - int(np.floor(np.log10(values.max() - values.min() or largest or 1)))
    return f",.{max(digits, 0)}f" if digits <= 6 and largest < 1e12 else ".2g"


def _describe_scaling(analysis: Analysis) -> str:
    selected, branch_counts = analysis.scaled.scaling, analysis.branch_counts
    if selected == "counts":
        return (
            "The values were taken as counts: each row was normalised to a total of "
            f"{analysis.preprocessor.scaler_.target_sum:,.6g}, then transformed with log(1 + x). "
            "Set scaling to raw to keep them as they are."
        )
    sentence = f"{_SCALING_NAMES[selected].capitalize()}."
    if len(branch_counts) == 1:
        return sentence
    other = next(name for name in branch_counts if name != selected)
    outcome = format_count(branch_counts[other], "branch") if branch_counts[other] else "no branches"
    qualifier = ", without clearly stronger evidence" if branch_counts[other] else ""
    correction = "" if analysis.is_series else " The p-values are doubled for the two tests."
    return f"{sentence} {_SCALING_NAMES[other].capitalize()} were tried too, and gave {outcome}{qualifier}.{correction}"


def format_text_summary(analysis: Analysis) -> str:
    """Summarise an analysis as plain text, without any terminal control characters from the user's table."""
    details = [f"{title}: {text}" for title, text in describe_preprocessing(analysis).items()]
    text = wrap_lines("\n".join([analysis.answer, " ".join(describe_reliability(analysis)), "", *details]))
    return "".join(character for character in text if character.isprintable() or character == "\n")
