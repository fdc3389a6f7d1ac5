"""The names that the notebooks use, as ``import _plotting as plot``.

All are defined in the package. Each is imported at its first use, so a notebook loads only the libraries it needs.
"""

import pkgutil
from typing import Any

_IMPORT_PATHS = {
    "say": "branchlab._utils.formatting:print_wrapped",
    "show_table": "branchlab._utils.formatting:show_table",
    "adjusted_rand_index": "branchlab.metrics.ari:adjusted_rand_index",
    "bayes_ceiling": "branchlab.metrics.ari:bayes_ceiling",
    "compute_rank_agreement": "branchlab.metrics.ranks:compute_rank_agreement",
    "centroid_spread": "branchlab.metrics.spread:centroid_spread",
    "FigureWriter": "branchlab.study.figures.writer:FigureWriter",
    "flasc_tree": "branchlab.study.figures.hierarchies:plot_flasc_tree",
    "purest_tree": "branchlab.study.figures.hierarchies:plot_purest_tree",
    "purity_curves": "branchlab.study.figures.hierarchies:plot_purity_curves",
    "score_pairs": "branchlab.study.figures.hierarchies:plot_score_pairs",
    "family_gallery": "branchlab.study.figures.leaderboard:plot_family_gallery",
    "leaderboard_families": "branchlab.study.figures.leaderboard:plot_leaderboard_families",
    "leaderboard_overall": "branchlab.study.figures.leaderboard:plot_leaderboard_overall",
    "DISPLAY_NAMES": "branchlab.plots.names:DISPLAY_NAMES",
    "display_name": "branchlab.plots.names:get_display_name",
    "selection_curves": "branchlab.study.figures.selection:plot_selection_curves",
    "selection_example": "branchlab.study.figures.selection:plot_selection_example",
    "dataset_gallery": "branchlab.study.figures.stability:plot_dataset_gallery",
    "finder_curves": "branchlab.study.figures.stability:plot_finder_curves",
    "flasc_curves": "branchlab.study.figures.stability:plot_flasc_curves",
    "hdbscan_curves": "branchlab.study.figures.stability:plot_hdbscan_curves",
    "heatmaps": "branchlab.study.figures.stability:plot_heatmaps",
    "labelling_example": "branchlab.study.figures.stability:plot_labelling_example",
    "spread_explainer": "branchlab.study.figures.stability:plot_spread_explainer",
    "adjust_legend_subtitles": "branchlab.plots.style:adjust_legend_subtitles",
    "configure_matplotlib": "branchlab.plots.style:configure_matplotlib",
    "sized_fig": "branchlab.plots.style:create_figure",
    "frame_off": "branchlab.plots.style:hide_frame",
    "save_figure": "branchlab.plots.style:save_figure",
    "describe_failures": "branchlab.study.prose.findings:describe_failures",
    "describe_losses": "branchlab.study.prose.findings:describe_losses",
    "describe_means": "branchlab.study.prose.findings:describe_means",
    "describe_trends": "branchlab.study.prose.findings:describe_trends",
    "describe_winners": "branchlab.study.prose.findings:describe_winners",
    "describe_wins": "branchlab.study.prose.findings:describe_wins",
    "with_intervals": "branchlab.study.prose.score_tables:format_intervals",
    "leaderboard_table": "branchlab.study.prose.score_tables:format_leaderboard_table",
    "score_table": "branchlab.study.prose.score_tables:format_score_table",
    "describe_selections": "branchlab.study.prose.selection:describe_selections",
    "describe_scores": "branchlab.study.prose.summary:describe_scores",
    "describe_agreement": "branchlab.study.prose.trees:describe_agreement",
    "describe_correlations": "branchlab.study.prose.trees:describe_correlations",
    "describe_purity": "branchlab.study.prose.trees:describe_purity",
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
