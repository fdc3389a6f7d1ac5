"""The names that the notebooks use, as ``import _plotting as plot``.

All are defined in the package. Each is imported at its first use, so a notebook loads only the libraries it needs.
"""

import pkgutil
from typing import Any

_IMPORT_PATHS = {
    "say": "branchlab._formatting:print_wrapped",
    "adjusted_rand_index": "branchlab.metrics.ari:adjusted_rand_index",
    "bayes_ceiling": "branchlab.metrics.ari:bayes_ceiling",
    "compute_rank_agreement": "branchlab.metrics.ranks:compute_rank_agreement",
    "centroid_spread": "branchlab.metrics.spread:centroid_spread",
    "FigureWriter": "branchlab.plots.figure_writer:FigureWriter",
    "flasc_tree": "branchlab.plots.hierarchy_figures:plot_flasc_tree",
    "purest_tree": "branchlab.plots.hierarchy_figures:plot_purest_tree",
    "purity_curves": "branchlab.plots.hierarchy_figures:plot_purity_curves",
    "score_pairs": "branchlab.plots.hierarchy_figures:plot_score_pairs",
    "family_gallery": "branchlab.plots.leaderboard_figures:plot_family_gallery",
    "leaderboard_families": "branchlab.plots.leaderboard_figures:plot_leaderboard_families",
    "leaderboard_overall": "branchlab.plots.leaderboard_figures:plot_leaderboard_overall",
    "DISPLAY_NAMES": "branchlab.plots.names:DISPLAY_NAMES",
    "display_name": "branchlab.plots.names:get_display_name",
    "selection_curves": "branchlab.plots.selection_figures:plot_selection_curves",
    "selection_example": "branchlab.plots.selection_figures:plot_selection_example",
    "dataset_gallery": "branchlab.plots.study_figures:plot_dataset_gallery",
    "finder_curves": "branchlab.plots.study_figures:plot_finder_curves",
    "flasc_curves": "branchlab.plots.study_figures:plot_flasc_curves",
    "hdbscan_curves": "branchlab.plots.study_figures:plot_hdbscan_curves",
    "heatmaps": "branchlab.plots.study_figures:plot_heatmaps",
    "labelling_example": "branchlab.plots.study_figures:plot_labelling_example",
    "spread_explainer": "branchlab.plots.study_figures:plot_spread_explainer",
    "adjust_legend_subtitles": "branchlab.plots.style:adjust_legend_subtitles",
    "configure_matplotlib": "branchlab.plots.style:configure_matplotlib",
    "sized_fig": "branchlab.plots.style:create_figure",
    "frame_off": "branchlab.plots.style:hide_frame",
    "save_figure": "branchlab.plots.style:save_figure",
    "describe_failures": "branchlab.report.findings:describe_failures",
    "describe_losses": "branchlab.report.findings:describe_losses",
    "describe_means": "branchlab.report.findings:describe_means",
    "describe_trends": "branchlab.report.findings:describe_trends",
    "describe_winners": "branchlab.report.findings:describe_winners",
    "describe_wins": "branchlab.report.findings:describe_wins",
    "with_intervals": "branchlab.report.score_tables:format_intervals",
    "leaderboard_table": "branchlab.report.score_tables:format_leaderboard_table",
    "score_table": "branchlab.report.score_tables:format_score_table",
    "describe_selections": "branchlab.report.selection_findings:describe_selections",
    "describe_scores": "branchlab.report.study_summary:describe_scores",
    "describe_agreement": "branchlab.report.tree_findings:describe_agreement",
    "describe_correlations": "branchlab.report.tree_findings:describe_correlations",
    "describe_purity": "branchlab.report.tree_findings:describe_purity",
    "add_finder_fits": "branchlab.study.extension:add_finder_fits",
    "check_repeats": "branchlab.study.leaderboard:check_repeats",
    "find_significant_losses": "branchlab.study.leaderboard:find_significant_losses",
    "compare_selections": "branchlab.study.selection:compare_selections",
    "select_compared_fits": "branchlab.study.summary:select_compared_fits",
    "score_study_trees": "branchlab.study.trees:score_study_trees",
    "compute_leiden_clusters": "branchlab.tl.leiden:compute_leiden_clusters",
    "write_csv": "branchlab.tables.write:write_csv",
}
__all__ = list(_IMPORT_PATHS)


def __getattr__(name: str) -> Any:
    if name not in _IMPORT_PATHS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return pkgutil.resolve_name(_IMPORT_PATHS[name])


def __dir__() -> list[str]:
    return __all__
