"""The notes below the explorer's views: the legend, the finder's evidence, and explanations of a single group."""

import numpy as np

from branchlab._utils.formatting import format_count, format_p_relation
from branchlab.explorer.dataset import FINDER, METHODS, ControlValues, ExplorerDataset
from branchlab.explorer.markup import Note


def annotate_methods(dataset: ExplorerDataset, values: ControlValues) -> list[Note]:
    """Return the legend, and a note for each method that finds at most one group."""
    notes = [_explain_group_count(dataset, values, method, "so it draws one colour") for method in METHODS]
    return [*_create_legend(dataset), *(note for method_notes in notes for note in method_notes)]


def annotate_spread(dataset: ExplorerDataset, values: ControlValues) -> list[Note]:
    """Warn that the spread of a single group does not describe the arms."""
    consequence = (
        "whose centroid is the star's centre, so a small spread does not mean that it finds the arms"
    )
    return [note for method in METHODS for note in _explain_group_count(dataset, values, method, consequence)]


def annotate_branch_tree(dataset: ExplorerDataset, values: ControlValues) -> list[Note]:
    """Explain a tree whose cut leaves the cluster whole."""
    consequence = (
        "since a cluster is split only where the cut selects at least 3 branches of the minimum size"
    )
    return _explain_group_count(dataset, values, "FLASC", consequence)


def annotate_sizes(dataset: ExplorerDataset, values: ControlValues) -> list[Note]:
    """Explain the curve's value for a single group."""
    consequence = "so the dot lies at 1" if dataset.y is None else "which tells nothing about the true labels"
    return _explain_group_count(dataset, values, "FLASC", consequence)


def annotate_membership(dataset: ExplorerDataset, values: ControlValues) -> list[Note]:
    """Explain the uniform memberships of a single group."""
    return _explain_group_count(dataset, values, "FLASC", "in which every clustered point has membership 1")


def annotate_finder(dataset: ExplorerDataset, values: ControlValues) -> list[Note]:
    """Return the size and the p-value of each accepted branch and each rejected candidate, and the legend."""
    fit = dataset.fit_finder(values["alpha"])
    colors = dict(zip(fit.labels, dataset.match_colors(FINDER, fit.labels), strict=True))
    branches = [
        (colors.get(row.label), _format_evidence(row.size, row.p_value)) for row in fit.branches.itertuples()
    ]
    candidates = [(None, _format_evidence(row.size, row.p_value)) for row in fit.candidates.itertuples()]
    group_count = format_count(int(fit.finder.labels_.max()) + 1, "group")
    return [
        Note("Branches:", branches)
        if branches
        else Note(f"No branch at alpha = {values['alpha']:g}, so each cluster stays whole: {group_count}."),
        Note("Rejected (dotted):", candidates) if candidates else Note("No rejected candidate."),
        *_create_legend(dataset),
    ]


def _create_legend(dataset: ExplorerDataset) -> list[Note]:
    return [Note("Known labels:", dataset.legend)] if dataset.legend else []


def _explain_group_count(
    dataset: ExplorerDataset, values: ControlValues, method: str, consequence: str
) -> list[Note]:
    group_count = dataset.fit(method, values)[0].max() + 1
    if group_count == 0:
        return [Note(f"{method} finds no group at these settings, so every point is noise (grey).")]
    return [Note(f"{method} finds one group at these settings, {consequence}.")] if group_count == 1 else []


def _format_evidence(size: int, p_value: float) -> str:
    """Format a branch's evidence. ``p_value`` is NaN for a series."""
    return format_count(size, "point") + ("" if np.isnan(p_value) else f", {format_p_relation(p_value)}")
