"""The built-in algorithms: the three of the published study, and the others of the leaderboard."""

from typing import Any

from branchlab.baselines.algorithms import Algorithm

STAR_ROW_COUNT = 300


DEFAULT_MIN_SIZES: list[Any] = list(range(2, 25, 2))


PUBLISHED_ALGORITHMS = {
    "FLASC": Algorithm(
        estimator="flasc:FLASC",
        fixed={"min_samples": 5, "min_cluster_size": 25, "allow_single_cluster": True},
        grid={
            "branch_detection_method": ["full", "core"],
            "min_branch_size": DEFAULT_MIN_SIZES,
            "branch_selection_method": ["eom", "leaf"],
        },
    ),
    "HDBSCAN*": Algorithm(
        estimator="hdbscan:HDBSCAN",
        fixed={"min_samples": 5},
        grid={"min_cluster_size": DEFAULT_MIN_SIZES, "cluster_selection_method": ["eom", "leaf"]},
    ),
    "k-means": Algorithm(estimator="sklearn.cluster:KMeans", told="n_clusters"),
}


BUILT_IN_ALGORITHMS = PUBLISHED_ALGORITHMS | {
    "Ward": Algorithm(estimator="sklearn.cluster:AgglomerativeClustering", told="n_clusters"),
    "spectral": Algorithm(
        estimator="sklearn.cluster:SpectralClustering",
        fixed={"affinity": "nearest_neighbors", "assign_labels": "cluster_qr"},
        grid={"n_neighbors": [10, 30]},
        told="n_clusters",
    ),
    "Gaussian mixture": Algorithm(
        estimator="sklearn.mixture:GaussianMixture", fixed={"n_init": 3}, told="n_components"
    ),
    "fast_hdbscan": Algorithm(
        estimator="branchlab.baselines.fast_hdbscan:FastBranches",
        grid={"min_branch_size": [6, 12, 24], "branch_selection_method": ["eom", "leaf"]},
    ),
    "PLSCAN": Algorithm(estimator="fast_plscan:PLSCAN", fixed={"num_threads": 1}),
    **{
        f"{name} by stability": Algorithm(
            estimator="branchlab.baselines.selection:StabilitySelector", fixed={"name": name}
        )
        for name in ("FLASC", "HDBSCAN*")
    },
    "BranchFinder": Algorithm(estimator="branchlab:BranchFinder", fixed={"n_resamples": 0}),
}

# The module that each of these built-in algorithms needs from an optional extra.
OPTIONAL_MODULES = {"fast_hdbscan": "fast_hdbscan", "PLSCAN": "fast_plscan"}


# The setting of each algorithm that the published figures compare.
COMPARED_SETTINGS: dict[str, dict[str, Any]] = {
    "FLASC": {"min_branch_size": 12, "branch_detection_method": "core", "branch_selection_method": "leaf"},
    "HDBSCAN*": {"min_cluster_size": 8, "cluster_selection_method": "leaf"},
}


def scale_compared_setting(name: str, n_rows: int) -> dict[str, Any]:
    """Return all parameters of the compared setting of ``name``, with minimum sizes scaled to ``n_rows``."""
    values: dict[str, Any] = PUBLISHED_ALGORITHMS[name].fixed | COMPARED_SETTINGS[name]
    sizes = {
        key: max(5, round(value * n_rows / STAR_ROW_COUNT))
        for key, value in values.items()
        if key.endswith("_size")
    }
    return values | sizes


# For each grid parameter of the published algorithms, the notebook parameter that lists its values.
GRID_PARAMETER_NAMES = {
    "branch_detection_method": "branch_detection_methods",
    "min_branch_size": "min_branch_sizes",
    "branch_selection_method": "branch_selection_methods",
    "min_cluster_size": "min_cluster_sizes",
    "cluster_selection_method": "cluster_selection_methods",
}
