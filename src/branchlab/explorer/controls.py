"""The explorer's sliders and dropdowns, keyed by the parameter that each sets."""

from typing import Any

import ipywidgets as widgets


def create_star_controls() -> dict[str, Any]:
    """Create the controls of the generator."""
    return {
        "noise_ratio": widgets.FloatSlider(0.47, min=0, max=1, step=0.01, **_get_appearance("noise ratio")),
        "branch_length": _create_slider("branch length", 18, 2, 100),
        "n_arms": _create_slider("arms", 3, 2, 8),
        "sample": widgets.BoundedIntText(0, min=0, max=2**31 - 1, **_get_appearance("sample")),
    }


def create_method_controls(settings: dict[str, dict[str, Any]], n_rows: int) -> dict[str, dict[str, Any]]:
    """Create the controls of the methods, by heading, at ``settings`` and with ranges that suit ``n_rows``."""
    flasc, hdbscan, alpha = settings["FLASC"], settings["HDBSCAN*"], settings["BranchFinder"]["alpha"]
    max_size = max(n_rows // 5, 50)
    return {
        "FLASC": {
            "min_branch_size": _create_slider("min branch size", flasc["min_branch_size"], 2, max_size),
            "branch_detection_method": _create_dropdown(
                "graph", flasc["branch_detection_method"], ["core", "full"]
            ),
            "branch_selection_method": _create_dropdown(
                "selection", flasc["branch_selection_method"], ["leaf", "eom"]
            ),
            "flasc_min_cluster_size": _create_slider(
                "min cluster size", flasc["min_cluster_size"], 2, max_size
            ),
        },
        "HDBSCAN*": {
            "min_cluster_size": _create_slider("min cluster size", hdbscan["min_cluster_size"], 2, max_size),
            "cluster_selection_method": _create_dropdown(
                "selection", hdbscan["cluster_selection_method"], ["leaf", "eom"]
            ),
        },
        "FLASC and HDBSCAN*": {"min_samples": _create_slider("min samples", flasc["min_samples"], 1, 30)},
        "k-means": {
            "n_clusters": _create_slider("clusters", settings["k-means"]["n_clusters"], 1, min(n_rows, 30))
        },
        "BranchFinder": {"alpha": _create_dropdown("alpha", alpha, sorted({0.001, 0.01, 0.05, 0.1, alpha}))},
    }


def find_violated_constraint(control: Any, value: Any) -> str | None:
    """Describe the values that ``control`` accepts if it would reject or clip ``value``, else return None."""
    if hasattr(control, "options"):
        return None if value in control.options else f"one of {', '.join(map(repr, control.options))}"
    is_integer = isinstance(control.value, int)
    is_valid = isinstance(value, int if is_integer else int | float) and control.min <= value <= control.max
    return (
        None
        if is_valid
        else f"{'an integer' if is_integer else 'a number'} from {control.min} to {control.max}"
    )


def _create_slider(description: str, value: Any, low: int, high: int) -> Any:
    return widgets.IntSlider(value, min=min(low, value), max=max(high, value), **_get_appearance(description))


def _create_dropdown(description: str, value: Any, options: list) -> Any:
    return widgets.Dropdown(options=options, value=value, **_get_appearance(description))


def _get_appearance(description: str) -> dict[str, Any]:
    return {"description": description, "style": {"description_width": "115px"}, "layout": {"width": "97%"}}
