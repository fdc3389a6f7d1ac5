"""Compute the plain data of the macros ``trajectory`` and ``trends``."""

from collections.abc import Iterable
from functools import partial

import numpy as np
import pandas as pd

from branchlab._utils.formatting import format_list, format_p_value
from branchlab._utils.palette import assign_lineage_colors
from branchlab.analysis.headline import MIN_SUPPORT
from branchlab.plots import analysis as panels
from branchlab.plots.trajectory import format_lineage
from branchlab.report import prose
from branchlab.report.data import Context, ReportData
from branchlab.report.figures import LARGE_SIZE, MEDIUM_SIZE, SMALL_SIZE, render_figure
from branchlab.report.html_tables import Cell, create_number_cells, create_table, create_text_cells
from branchlab.report.typical_rows import select_row_names
from branchlab.trajectory.trends import Trends

MAX_MEDIUM_FIGURE_LINEAGES = 10
MAX_LISTED_COLUMNS = 3  # per cell of a table
MAX_CURVE_FIGURES = 10  # along the lineages, and again across the forks
MIN_R_SQUARED = 0.1  # of a listed column
MIN_NET_CHANGE = 0.5  # Of a curve's amplitude. With less, the change is transient.
MIN_EFFECT_SIZE = 0.5  # of a listed column, in standard deviations


def build_trajectory(data: ReportData) -> Context:
    analysis, trajectory, lineages = data.analysis, data.analysis.trajectory, data.analysis.lineages
    if trajectory is None or lineages is None:
        return {}
    colors, has_forks = assign_lineage_colors(lineages["labels"]), len(lineages) > 1
    columns = {
        "Lineage": [_create_lineage_cell([lineage], colors) for lineage in lineages["lineage"]],
        "Passes labels": create_text_cells(format_list(labels, 100) for labels in lineages["labels"]),
        "Length": create_number_cells(lineages["length"], ".3g"),
    }
    if lineages["p_value"].notna().any():
        columns["Weakest p-value"] = [Cell(format_p_value(p)) for p in lineages["p_value"]]
    columns["Support"] = create_number_cells(lineages["support"], ".0%")
    if has_bridges := any(lineages["bridges"]):
        columns["Bridges clusters"] = create_text_cells(
            format_list(f"{a} to {b}" for a, b in bridges) for bridges in lineages["bridges"]
        )
        if not analysis.is_series:
            columns["Valley p-value"] = [Cell(format_p_value(p)) for p in lineages["bridge_p_value"]]
    is_large = len(lineages) > MAX_MEDIUM_FIGURE_LINEAGES
    size, row_names = LARGE_SIZE if is_large else MEDIUM_SIZE, select_row_names(analysis)
    interval_widths = np.diff(trajectory.pseudotime_interval[np.isfinite(trajectory.pseudotime)])
    return {
        "lineages": create_table(columns),
        "summary": prose.describe_trajectory(analysis),
        "root_name": str(row_names.iloc[np.flatnonzero(analysis.is_complete)[trajectory.root]]),
        "identifier": row_names.name,
        "figures": [
            data.render_panel(plot, size) for plot in (panels.plot_pseudotime, panels.plot_rooted_tree)
        ],
        "is_large": is_large,
        "interval_width": float(np.median(interval_widths)),
        "has_forks": has_forks,
        "has_bridges": has_bridges,
        "weak_lineages": format_list(
            map(format_lineage, lineages["lineage"][lineages["support"] < MIN_SUPPORT])
        ),
    }


def build_trends(data: ReportData) -> Context:
    analysis, trends, lineages = data.analysis, data.analysis.trends, data.analysis.lineages
    if trends is None or lineages is None:
        return {}
    colors = assign_lineage_colors(lineages["labels"])
    along = trends.along_lineages[trends.along_lineages["r_squared"] >= MIN_R_SQUARED]
    across = trends.across_forks[trends.across_forks["effect_size"] >= MIN_EFFECT_SIZE]
    along_columns = {"Lineage": [_create_lineage_cell([lineage], colors) for lineage in trends.fits]}
    directions = np.sign(along["change"]) * (along["change"].abs() >= MIN_NET_CHANGE * along["amplitude"])
    for title, direction in (("Rises", 1), ("Falls", -1), ("Peaks or dips", 0)):
        rows = along[directions == direction]
        along_columns[title] = create_text_cells(
            _format_effects(rows[rows["lineage"] == lineage], "r_squared") for lineage in trends.fits
        )
    sides = trends.across_forks.drop_duplicates(["fork", "lineages"])
    across_columns = {
        "Lineages": [_create_lineage_cell(side, colors) for side in sides["lineages"]],
        "Fork at": create_number_cells(sides["fork_time"], ".3g"),
        "Higher on this side": create_text_cells(
            _format_effects(across[[each == side for each in across["lineages"]]], "effect_size")
            for side in sides["lineages"]
        ),
    }
    return {
        "along": create_table(along_columns),
        "across": create_table(across_columns),
        "along_figures": _render_curves(trends, along, [along["lineage"], directions], colors),
        "across_figures": _render_curves(trends, across, [across["lineages"]], colors),
        "legend": [(int(colors[lineage]), format_lineage(lineage)) for lineage in trends.fits],
        "units": prose.describe_units(analysis),
        "min_r_squared": MIN_R_SQUARED,
        "min_effect_size": MIN_EFFECT_SIZE,
    }


def _create_lineage_cell(lineages: Iterable[int], colors: list[int]) -> Cell:
    parts = tuple(Cell(format_lineage(lineage), int(colors[lineage])) for lineage in lineages)
    return parts[0] if len(parts) == 1 else Cell(is_text=True, parts=parts)


def _format_effects(table: pd.DataFrame, effect_name: str) -> str:
    pairs = table[["column", effect_name]].head(MAX_LISTED_COLUMNS).itertuples(index=False)
    return format_list(f"{name} ({effect:.2f})" for name, effect in pairs)


def _render_curves(
    trends: Trends, table: pd.DataFrame, groups: list[pd.Series], colors: list[int]
) -> Context:
    """Draw the best column of each of the ``groups``, then the second best of each, and so on."""
    ranks = table.groupby(groups).cumcount().to_numpy()
    names = table["column"].iloc[np.argsort(ranks, kind="stable")].unique()[:MAX_CURVE_FIGURES]
    return {
        name: render_figure(partial(panels.plot_curves, trends.compute_curves(name), colors), SMALL_SIZE)
        for name in names
    }
