"""Compute the plain data that each macro of ``sections.html`` renders.

Every fit and every figure of a report is triggered here, so the template only arranges values. A column that
is titled like one of ``labels.csv`` holds the same numbers.
"""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from branchlab._utils.formatting import format_list, format_number, format_p_value
from branchlab.analysis import comparison
from branchlab.analysis.result import Analysis
from branchlab.finder.calibration import VALLEY_LEVEL
from branchlab.plots import analysis as panels
from branchlab.plots.group_labels import MAX_LABELLED_GROUPS
from branchlab.plots.projection import MAX_POINTS
from branchlab.report import prose
from branchlab.report.data import Context, ReportData
from branchlab.report.figures import LARGE_SIZE, MEDIUM_SIZE, SMALL_SIZE
from branchlab.report.html_tables import (
    Cell,
    Table,
    create_label_cells,
    create_number_cells,
    create_table,
    create_text_cells,
)
from branchlab.report.trajectory_sections import build_trajectory, build_trends
from branchlab.report.typical_rows import find_typical_rows, select_row_names

MAX_MEDIUM_FIGURE_GROUPS = 12  # With more groups, each overview figure takes the page's width.
MAX_MATRIX_GROUPS = 10  # columns of a table of medians or counts that fit on A4
MAX_MEDIAN_GROUPS = 60  # over all tables of medians
MAX_MARKERS = 14
MAX_CLASSES = 500
MAX_CANDIDATES = 5
MAX_VISIBLE_ROWS = 12  # of the cluster and link tables; further rows are collapsed
MAX_LISTED_ROWS = 2000  # of the same tables, which keeps each below 1 MB
MAX_CLUSTER_NAME_LENGTH = 40  # where the cluster's number precedes the name
MIN_MARKER_EFFECT = 0.2  # the distance of a marker's AUC from 0.5


def _build_answer(data: ReportData) -> Context:
    analysis = data.analysis
    return {
        "source_name": analysis.source and analysis.source.name,
        "row_count": len(analysis.frame),
        "feature_count": len(analysis.columns.features),
        "headline": analysis.headline_sentences,
        "sentences": prose.describe_reliability(analysis),
        "warnings": [text.split("`") for text in analysis.trajectory.warnings] if analysis.trajectory else [],
    }


def _build_overview(data: ReportData) -> Context:
    analysis = data.analysis
    labels, features = analysis.finder.labels_, analysis.columns.features
    has_branches, has_classes = not analysis.branches.empty, panels.has_known_labels(analysis)
    group_count = len(np.unique(labels[labels >= 0]))
    # Principal components can superimpose branches, which two columns cannot and an embedding rarely does.
    is_flat = has_branches and len(features) > 2 and (data.embedding is None or not has_classes)
    has_second = is_flat or has_classes
    is_large = group_count > MAX_MEDIUM_FIGURE_GROUPS
    size = LARGE_SIZE if is_large else MEDIUM_SIZE
    plot_second = panels.plot_flat_layout if is_flat else panels.plot_known_labels
    return {
        "groups_figure": data.render_panel(panels.plot_analysis_groups, size),
        "second_figure": data.render_panel(plot_second, size) if has_second else None,
        "is_large": is_large,
        "is_flat": is_flat,
        "is_rooted": analysis.trajectory is not None,
        "label_column": analysis.columns.labels if has_classes else None,
        "legend": panels.list_class_legend(analysis.classes, labels)
        if analysis.classes and has_classes
        else [],
        "features": features,
        "is_embedding": data.embedding is not None,
        "is_cosine": analysis.options.metric == "cosine",
        "has_branches": has_branches,
        "has_candidates": not analysis.near_misses.empty,
        "is_sampled": len(labels) > MAX_POINTS,
        "numbered_count": MAX_LABELLED_GROUPS if group_count > MAX_LABELLED_GROUPS else None,
        "has_noise": bool((labels < 0).any()),
    }


def _build_groups(data: ReportData) -> Context:
    analysis, finder = data.analysis, data.analysis.finder
    labels, first_rows, sizes = (
        np.roll(values, -int((finder.labels_ < 0).any()))  # noise last
        for values in np.unique(finder.labels_, return_index=True, return_counts=True)
    )
    row_names, typical_rows = select_row_names(analysis), find_typical_rows(analysis)
    branches = finder.branch_labels_[first_rows]
    table = create_table(
        {
            "label": create_label_cells(labels),
            "cluster": _create_cluster_cells(analysis, finder.cluster_labels_[first_rows]),
            **({"branch": create_number_cells(branches, ".0f")} if (branches >= 0).any() else {}),
            "Rows": create_number_cells(sizes),
            "Typical rows": create_text_cells(
                format_list(row_names.iloc[typical_rows.get(label, [])]) for label in labels
            ),
        }
    )
    return {"groups": table, "identifier": row_names.name, "has_branches": bool((branches >= 0).any())}


def _build_branches(data: ReportData) -> Context:
    analysis, branches = data.analysis, data.analysis.branches
    forks = set(zip(branches["cluster"], branches["start"], strict=True))
    ends = zip(branches["cluster"], branches["end"], strict=True)
    candidates = analysis.near_misses.sort_values("p_value", kind="stable").query("p_value < 1")
    candidates = candidates.head(MAX_CANDIDATES)
    return {
        "branches": create_table(
            {
                "label": create_label_cells(branches["label"]),
                "cluster": _create_cluster_cells(analysis, branches["cluster"]),
                "Rows": create_number_cells(branches["size"]),
                **_create_p_value_column(analysis, branches),
                "Support": create_number_cells(branches["support"], ".0%"),
                "Runs": create_text_cells("between forks" if end in forks else "to a tip" for end in ends),
                "Meets labels": create_text_cells(format_list(meets, 100) for meets in branches["meets"]),
            }
        ),
        "candidates": create_table(
            {
                "cluster": _create_cluster_cells(analysis, candidates["cluster"]),
                "Rows": create_number_cells(candidates["size"]),
                **_create_p_value_column(analysis, candidates),
            }
        ),
        "alpha": analysis.options.alpha,
        "is_rooted": analysis.trajectory is not None,
        "is_forced": analysis.options.n_branches is not None,
        "is_series": analysis.is_series,
    }


def _build_links(data: ReportData) -> Context:
    """List the clusters, their links with the weakest first, the rejected splits, and the loops."""
    analysis, loops = data.analysis, data.analysis.finder.loops_
    links = analysis.links.sort_values(["p_value", "density_ratio"], ascending=False, kind="stable")
    listed_links, clusters = links.head(MAX_LISTED_ROWS), analysis.finder.clusters_.head(MAX_LISTED_ROWS)
    cluster_columns = {
        "cluster": create_number_cells(clusters["cluster"], ".0f"),
        **(
            {"Given name": create_text_cells(map(str, clusters["name"]))} if analysis.columns.clusters else {}
        ),
        "Rows": create_number_cells(clusters["size"]),
        "Branches": create_number_cells(clusters["n_branches"]),
        "Detectable branch": create_number_cells(clusters["detectable_size"]),
    }
    link_columns = {
        "cluster": _create_cluster_cells(analysis, listed_links["cluster_a"]),
        "Adjacent cluster": _create_cluster_cells(analysis, listed_links["cluster_b"]),
        "Valley depth": create_number_cells((1 - listed_links["density_ratio"]).clip(lower=0), ".0%"),
        **_create_p_value_column(analysis, listed_links),
        "Touching": [Cell("yes" if is_touching else "no") for is_touching in listed_links["is_touching"]],
    }
    splits = analysis.rejected_splits.query("p_value < 1").nsmallest(MAX_CANDIDATES, "p_value")
    split_columns = {
        "cluster": _create_cluster_cells(analysis, splits["cluster"]),
        "Rows on the smaller side": create_number_cells(splits["size"]),
        "Valley depth": create_number_cells(1 - splits["density_ratio"], ".0%"),
        **_create_p_value_column(analysis, splits),
    }
    loop_columns = {
        "cluster": _create_cluster_cells(analysis, loops["cluster"]),
        "Label before the cut": create_label_cells(loops["label_a"]),
        "Label after the cut": create_label_cells(loops["label_b"]),
    }
    return {
        "clusters": create_table(cluster_columns, MAX_VISIBLE_ROWS),
        "links": create_table(link_columns, MAX_VISIBLE_ROWS),
        "rejected_splits": create_table(split_columns, MAX_VISIBLE_ROWS),
        "loops": create_table(loop_columns, MAX_VISIBLE_ROWS),
        "link_count": len(links),
        "touching_count": int(links["is_touching"].sum()),
        "significant_count": int((links["p_value"] <= VALLEY_LEVEL).sum()),
        "level": VALLEY_LEVEL,
        "is_series": analysis.is_series,
    }


def _create_cluster_cells(analysis: Analysis, clusters: Iterable[int]) -> list[Cell]:
    """Show each cluster's number, followed by its name if the clusters were given."""
    if analysis.columns.clusters is None:
        return create_number_cells(clusters, ".0f")
    names = [
        name[:MAX_CLUSTER_NAME_LENGTH] + "\N{HORIZONTAL ELLIPSIS}" * (len(name) > MAX_CLUSTER_NAME_LENGTH)
        for name in map(str, analysis.finder.clusters_["name"])
    ]
    return create_text_cells(
        f"{cluster} ({names[cluster]})" if cluster >= 0 else "-1" for cluster in clusters
    )


def _create_p_value_column(analysis: Analysis, table: pd.DataFrame) -> dict[str, list[Cell]]:
    return {} if analysis.is_series else {"p-value": [Cell(format_p_value(p)) for p in table["p_value"]]}


def _build_markers(data: ReportData) -> Context:
    markers = data.analysis.markers
    labels = markers["label"].unique()
    columns = {"label": create_label_cells(labels)}
    for title, sign in (("High in", 1), ("Low in", -1)):
        best = markers[sign * (markers["auc"] - 0.5) > MIN_MARKER_EFFECT].groupby("label").head(3)
        names = best.groupby("label")["column"].agg(format_list)
        columns[title] = create_text_cells(names.get(label, "") for label in labels)
    median_labels = labels[:MAX_MEDIAN_GROUPS]
    blocks = np.array_split(median_labels, -(-len(median_labels) // MAX_MATRIX_GROUPS)) if len(labels) else []
    return {
        "summary": create_table(columns),
        "units": prose.describe_units(data.analysis),
        "median_tables": [_create_median_table(markers[markers["label"].isin(block)]) for block in blocks],
        "median_group_count": len(median_labels) if len(median_labels) < len(labels) else None,
    }


def _create_median_table(markers: pd.DataFrame) -> Table:
    """Tabulate each group's best feature, then each group's second best, and so on."""
    ranks = markers.groupby("label").cumcount().to_numpy()
    names = markers["column"].iloc[np.argsort(ranks, kind="stable")].unique()[:MAX_MARKERS]
    selected = markers[markers["column"].isin(names)]
    aucs, medians = (
        selected.pivot(index="column", columns="label", values=name) for name in ("auc", "median")
    )
    names = aucs.idxmax(axis=1).sort_values(kind="stable").index
    aucs, medians = aucs.loc[names], medians.loc[names]
    specs = [prose.select_number_format(row) for _, row in medians.iterrows()]
    columns = [(Cell("Median"), create_text_cells(map(str, names)))]
    for label, title in zip(aucs, create_label_cells(aucs), strict=True):
        cells = [
            Cell(
                format_number(median, spec),
                shade=(2 * auc - 1) * abs(2 * auc - 1),
                tooltip=f"AUC {auc:.2f}",
            )
            for auc, median, spec in zip(aucs[label], medians[label], specs, strict=True)
        ]
        columns.append((title, cells))
    return create_table(columns, span_title="label")


def _build_methods(data: ReportData) -> Context:
    analysis, methods = data.analysis, data.analysis.comparison.methods
    columns = {
        "Method": create_text_cells(methods["method"]),
        "Groups": create_number_cells(methods["n_groups"]),
        "Noise": create_number_cells(methods["noise"], ".0%"),
        "Stability": create_number_cells(methods["stability"], ".2f"),
        "ARI with branchlab": create_number_cells(methods["agreement"], ".2f"),
    }
    if panels.has_known_labels(analysis):
        columns["ARI with known labels"] = create_number_cells(methods["ari"], ".2f")
        columns["Purity"] = create_number_cells(methods["purity"], ".2f")
    return {
        "scores": create_table(columns),
        "figures": {
            name: data.render_panel(panels.plot_method, SMALL_SIZE, name) for name in methods["method"]
        },
        "settings": analysis.comparison.settings,
        "sample_size": _get_sample_size(analysis),
        "resample_count": comparison.N_RESAMPLES,
        "resample_fraction": comparison.RESAMPLE_FRACTION,
    }


def _build_trees(data: ReportData) -> Context:
    trees = data.analysis.comparison.trees
    titles = {
        "dasgupta": "Dasgupta's cost ↓",
        "divergence": "Sampling divergence ↑",
        "purity": "Dendrogram purity ↑",
    }
    columns = {
        title: create_number_cells(trees[name], ".3f") for name, title in titles.items() if name in trees
    }
    return {
        "scores": create_table({"Tree": create_text_cells(trees["tree"]), **columns}),
        "sample_size": _get_sample_size(data.analysis),
    }


def _build_known_labels(data: ReportData) -> Context:
    analysis = data.analysis
    context = {"label_column": analysis.columns.labels}
    if not panels.has_known_labels(analysis):
        return context
    assert analysis.classes is not None
    counts = analysis.cross_table
    assert counts is not None
    return context | {
        "agreement": analysis.agreement,
        "is_given": analysis.columns.labels == analysis.columns.clusters,
        "counts": _create_cross_table(counts.head(MAX_CLASSES), str(analysis.columns.labels)),
        "unlabelled_count": int((analysis.classes[0] < 0).sum()),
        "omitted_count": max(0, len(counts) - MAX_CLASSES),
    }


def _create_cross_table(counts: pd.DataFrame, label_column: str) -> Table:
    """Tabulate the rows of each class in each group: as a matrix or, for many groups, as the non-zero counts."""
    classes, totals = (Cell(label_column), create_text_cells(counts.index)), counts.sum(axis=1).to_numpy()
    titles = create_label_cells(counts)
    if (counts.columns >= 0).sum() <= MAX_MATRIX_GROUPS:
        columns = [
            [Cell(f"{count:,}", shade=-count / total) for count, total in zip(column, totals, strict=True)]
            for column in counts.to_numpy().T
        ]
        return create_table([classes, *zip(titles, columns, strict=True)], span_title="label")
    lists = []
    for row in counts.to_numpy():
        indices = np.argsort(-row, kind="stable")[: np.count_nonzero(row)]
        parts = [titles[index]._replace(text=f"{titles[index].text}: {row[index]:,}") for index in indices]
        lists.append(Cell(is_text=True, parts=tuple(parts)))
    return create_table([classes, (Cell("Rows"), create_number_cells(totals)), (Cell("By label"), lists)])


def _build_preprocessing(data: ReportData) -> Context:
    return {"descriptions": prose.describe_preprocessing(data.analysis)}


def _get_sample_size(analysis: Analysis) -> int | None:
    """Return the number of compared rows, or None if all rows were compared."""
    size = len(analysis.comparison.rows)
    return size if size < len(analysis.finder.labels_) else None


# In page order. Each key is also the name of a macro.
SECTION_BUILDERS: dict[str, Callable[[ReportData], Context]] = {
    "answer": _build_answer,
    "trajectory": build_trajectory,
    "trends": build_trends,
    "overview": _build_overview,
    "groups": _build_groups,
    "branches": _build_branches,
    "links": _build_links,
    "markers": _build_markers,
    "methods": _build_methods,
    "trees": _build_trees,
    "known_labels": _build_known_labels,
    "preprocessing": _build_preprocessing,
}
# The subject of the message that replaces a section which raises. The other sections are required.
OPTIONAL_SECTION_SUBJECTS = {
    "overview": "The overview",
    "markers": "The ranking of the markers",
    "trends": "The ranking of the trends",
    "methods": "The comparison with other methods",
    "trees": "The comparison of the hierarchies",
    "known_labels": "The comparison with the known labels",
}
