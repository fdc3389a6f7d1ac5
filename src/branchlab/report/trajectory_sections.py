"""Compute the plain data of the macros ``trajectory`` and ``trends``."""

import shlex
from functools import partial

import numpy as np
import pandas as pd

from branchlab._utils.formatting import format_list, format_p_value
from branchlab._utils.palette import assign_lineage_colors
from branchlab.analysis.external_validation import encode_classes
from branchlab.analysis.result import Analysis
from branchlab.plots import analysis as panels
from branchlab.report import prose
from branchlab.report.data import Context, ReportData
from branchlab.report.figures import LARGE_SIZE, MEDIUM_SIZE, SMALL_SIZE, render_figure
from branchlab.report.html_tables import Cell, Table, create_number_cells, create_table, create_text_cells
from branchlab.report.typical_rows import select_row_names
from branchlab.trajectory.trends import Trends

MAX_MEDIUM_FIGURE_LINEAGES = 10
MAX_REJECTED_TIPS = 10
MAX_LISTED_COLUMNS = 3  # per cell of a table
MAX_CURVE_FIGURES = 10  # along the lineages, and again across the forks
MIN_R_SQUARED = 0.1  # of a listed column
MIN_NET_CHANGE = 0.5  # Of a curve's amplitude. With less, the change is transient.
MIN_EFFECT_SIZE = 0.5  # of a listed column, in standard deviations


def build_trajectory(data: ReportData) -> Context:
    analysis, trajectory, lineages = data.analysis, data.analysis.trajectory, data.analysis.lineages
    if trajectory is None or lineages is None or analysis.rejected_tips is None:
        return {}
    is_large = len(lineages) > MAX_MEDIUM_FIGURE_LINEAGES
    size, row_names = LARGE_SIZE if is_large else MEDIUM_SIZE, select_row_names(analysis)
    color_column, row_colors, legend = _assign_row_colors(analysis)
    rejected_tips = analysis.rejected_tips.head(MAX_REJECTED_TIPS)
    interval_widths = np.diff(trajectory.pseudotime_interval[np.isfinite(trajectory.pseudotime)])
    root = analysis.options.root
    return {
        "lineages": _create_lineage_table(lineages, analysis.is_series),
        "root_condition": root if analysis.row_selector.find_root_column(root) else None,
        "root_name": str(row_names.iloc[np.flatnonzero(analysis.is_complete)[trajectory.root]]),
        "identifier": row_names.name,
        "figures": [
            data.render_panel(panels.plot_pseudotime, size),
            render_figure(partial(panels.plot_rooted_tree, trajectory, row_colors), size),
        ],
        "color_column": color_column,
        "legend": legend,
        "is_large": is_large,
        "is_cyclic": trajectory.phase is not None,
        "has_given_tips": analysis.options.tips is not None,
        "interval_width": float(np.median(interval_widths)),
        "has_bridges": any(lineages["bridges"]),
        "has_p_values": lineages["p_value"].notna().any(),
        "rejected_tips": create_table(
            {"Name": create_text_cells(rejected_tips["name"]), **_create_tip_columns(rejected_tips)}
        ),
        "tips_example": shlex.quote(",".join([*lineages["tip_name"], *rejected_tips["tip_name"][:1]])),
    }


def _assign_row_colors(analysis: Analysis) -> tuple[str | None, np.ndarray, list[tuple[int, str]]]:
    """Return the column that names the lineages, each row's palette index by it or else by group, and the legend."""
    selector, labels = analysis.row_selector, analysis.finder.labels_
    name = analysis.columns.labels or selector.select_label_column(analysis.options.root)
    if name is None or not (classes := encode_classes(selector.get_column(name)[analysis.is_complete]))[1]:
        return None, labels, []
    return (
        name,
        panels.assign_class_colors(classes, labels)[classes[0]],
        panels.list_class_legend(classes, labels),
    )


def _create_tip_columns(tips: pd.DataFrame) -> dict[str, list[Cell]]:
    return {
        "Tip": create_text_cells(tips["tip_name"]),
        "Rows": create_number_cells(tips["size"]),
        "Length": create_number_cells(tips["length"], ".3g"),
        "Support": create_number_cells(tips["support"], ".0%"),
    }


def _create_lineage_table(lineages: pd.DataFrame, is_series: bool) -> Table:
    columns = {"Lineage": _create_lineage_cells(lineages), **_create_tip_columns(lineages)}
    if lineages["p_value"].notna().any():
        columns["p-value"] = [Cell(format_p_value(p)) for p in lineages["p_value"]]
    columns["Passes labels"] = create_text_cells(format_list(labels, 100) for labels in lineages["labels"])
    if any(lineages["bridges"]):
        columns["Bridges clusters"] = create_text_cells(
            format_list(f"{a} to {b}" for a, b in bridges) for bridges in lineages["bridges"]
        )
        if not is_series:
            columns["Valley p-value"] = [Cell(format_p_value(p)) for p in lineages["bridge_p_value"]]
    columns["Column"] = [Cell(f"fate_{lineage}") for lineage in lineages["lineage"]]
    return create_table(columns)


def build_trends(data: ReportData) -> Context:
    analysis, trends, lineages = data.analysis, data.analysis.trends, data.analysis.lineages
    if trends is None or lineages is None:
        return {}
    cells = _create_lineage_cells(lineages)
    along = trends.along_lineages[trends.along_lineages["r_squared"] >= MIN_R_SQUARED]
    across = trends.across_forks[trends.across_forks["effect_size"] >= MIN_EFFECT_SIZE]
    along_columns = {"Lineage": [cells[lineage] for lineage in trends.fits]}
    directions = np.sign(along["change"]) * (along["change"].abs() >= MIN_NET_CHANGE * along["amplitude"])
    for title, direction in (("Rises", 1), ("Falls", -1), ("Peaks or dips", 0)):
        rows = along[directions == direction]
        along_columns[title] = create_text_cells(
            _format_effects(rows[rows["lineage"] == lineage], "r_squared") for lineage in trends.fits
        )
    sides = trends.across_forks.drop_duplicates(["fork", "lineages"])
    across_columns = {
        "Lineages": [
            Cell(is_text=True, parts=tuple(cells[each] for each in side)) for side in sides["lineages"]
        ],
        "Fork at": create_number_cells(sides["fork_time"], ".3g"),
        "Higher on this side": create_text_cells(
            _format_effects(across[[each == side for each in across["lineages"]]], "effect_size")
            for side in sides["lineages"]
        ),
    }
    return {
        "along": create_table(along_columns),
        "across": create_table(across_columns),
        "along_figures": _render_curves(trends, along, [along["lineage"], directions], lineages),
        "across_figures": _render_curves(trends, across, [across["lineages"]], lineages),
        "legend": [(cells[lineage].color, cells[lineage].text) for lineage in trends.fits],
        "units": prose.describe_units(analysis),
        "min_r_squared": MIN_R_SQUARED,
        "min_effect_size": MIN_EFFECT_SIZE,
    }


def _create_lineage_cells(lineages: pd.DataFrame) -> list[Cell]:
    """Show each lineage's name beside its colour, followed by the figures' name for it if that is its number."""
    figure_names, colors = (
        panels.replace_unprintable_names(lineages)["name"],
        assign_lineage_colors(lineages["labels"]),
    )
    return [
        Cell(name if name == figure_name else f"{name} ({figure_name})", color, is_text=True)
        for name, figure_name, color in zip(lineages["name"], figure_names, colors, strict=True)
    ]


def _format_effects(table: pd.DataFrame, effect_name: str) -> str:
    pairs = table[["column", effect_name]].head(MAX_LISTED_COLUMNS).itertuples(index=False)
    return format_list(f"{name} ({effect:.2f})" for name, effect in pairs)


def _render_curves(
    trends: Trends, table: pd.DataFrame, groups: list[pd.Series], lineages: pd.DataFrame
) -> Context:
    """Draw the best column of each of the ``groups``, then the second best of each, and so on."""
    ranks = table.groupby(groups).cumcount().to_numpy()
    names = table["column"].iloc[np.argsort(ranks, kind="stable")].unique()[:MAX_CURVE_FIGURES]
    return {
        name: render_figure(partial(panels.plot_curves, trends.compute_curves(name), lineages), SMALL_SIZE)
        for name in names
    }
