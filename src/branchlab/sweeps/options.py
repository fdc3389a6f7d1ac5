"""Validate a setting of FLASC or HDBSCAN*, and split it into hierarchy options and cuts."""

from numbers import Integral
from typing import Any, NamedTuple

from flasc import FLASC
from hdbscan import HDBSCAN
from joblib import cpu_count

from branchlab._utils.validation import check_choice, check_integer
from branchlab.errors import ParameterError
from branchlab.hierarchy.branches import GRAPHS
from branchlab.hierarchy.cuts import Cut
from branchlab.hierarchy.density import DensityOptions
from branchlab.sweeps.grid import Setting

SHARED_PATH_ESTIMATORS = (FLASC, HDBSCAN)
JOB_PARAMETERS = ("num_jobs", "core_dist_n_jobs")

# The libraries' thresholds for choosing a spanning-tree algorithm and for searching neighbours in parallel.
MAX_BORUVKA_FEATURES = 60
MAX_SERIAL_BORUVKA_POINTS = 16_384
MAX_SERIAL_FLASC_POINTS = 125_000

# The shared path supports only these values of these parameters.
SUPPORTED_VALUES: dict[str, tuple[Any, ...]] = {
    "metric": ("euclidean", "l2", "minkowski"),
    "alpha": (1,),
    "algorithm": ("best", "boruvka_kdtree", "prims_kdtree"),
    "cluster_selection_epsilon": (0,),
    "cluster_selection_epsilon_max": (float("inf"),),
    "cluster_selection_persistence": (0,),
    "branch_selection_epsilon": (0,),
    "branch_selection_persistence": (0,),
    "match_reference_implementation": (False,),
}


class SharedSetting(NamedTuple):
    """A setting that the shared path supports. For HDBSCAN*, ``graph`` and ``branch_cut`` are None."""

    density: DensityOptions
    cluster_cut: Cut
    graph: str | None = None
    branch_cut: Cut | None = None
    min_branches: int = 3


def get_metric_kwargs(estimator: Any) -> Setting:
    """Return the ``**kwargs`` of a FLASC or HDBSCAN*, which ``get_params`` and ``clone`` drop."""
    return estimator._kwargs if isinstance(estimator, FLASC) else estimator._metric_kwargs


def normalize_parameters(params: Setting) -> Setting:
    """Convert integers to the floats that the libraries require, and reject an unsupported metric."""
    if params["metric"] in ("cosine", "arccos") and params["algorithm"] != "generic":
        raise ParameterError(
            f"metric={params['metric']!r} works only with algorithm='generic'. Or scale the rows to "
            "unit length and keep the Euclidean metric, which ranks neighbours identically."
        )
    float_suffixes = ("alpha", "_epsilon", "_persistence")
    return {
        name: float(value) if name.endswith(float_suffixes) and isinstance(value, Integral) else value
        for name, value in params.items()
    }


def parse_shared_setting(estimator: Any, params: Setting) -> SharedSetting | None:
    """Validate ``params``, and return them as a ``SharedSetting``, or None if they need a library fit."""
    cluster_cut = _parse_cut(params, "cluster", params["min_cluster_size"])
    density = DensityOptions(
        check_integer(_replace_none(params["min_samples"], cluster_cut.min_size), "min_samples", 1),
        params["algorithm"],
        check_integer(params["leaf_size"], "leaf_size", 1),
        bool(params["approx_min_span_tree"]),
    )
    setting = SharedSetting(density, cluster_cut)
    if isinstance(estimator, FLASC):
        setting = setting._replace(
            graph=check_choice(params["branch_detection_method"], "branch_detection_method", GRAPHS),
            branch_cut=_parse_cut(
                params, "branch", _replace_none(params["min_branch_size"], cluster_cut.min_size)
            ),
            min_branches=2 if params["label_sides_as_branches"] else 3,
        )
    is_supported = (
        type(estimator) in SHARED_PATH_ESTIMATORS
        and not get_metric_kwargs(estimator)
        and all(params[name] in values for name, values in SUPPORTED_VALUES.items() if name in params)
        and (params["metric"] != "minkowski" or params["p"] == 2)
        and density.leaf_size >= 3  # below this, the two libraries build different search trees
    )
    return setting if is_supported else None


def get_search_job_count(params: Setting, shape: tuple[int, ...]) -> int:
    """Return the number of jobs in the library's neighbour search, which affects how it breaks ties."""
    n_points, n_features = shape
    uses_prim = params["algorithm"] == "prims_kdtree" or (
        params["algorithm"] == "best" and n_features > MAX_BORUVKA_FEATURES
    )
    # Before Prim's algorithm, FLASC splits the search at any size, and HDBSCAN* never does.
    if not ("num_jobs" in params if uses_prim else n_points > MAX_SERIAL_BORUVKA_POINTS):
        return 1
    jobs = _replace_none(
        params.get("core_dist_n_jobs", params.get("num_jobs")), 4 if n_points > MAX_SERIAL_FLASC_POINTS else 1
    )
    return jobs if jobs > 0 else max(cpu_count() + 1 + jobs, 1)


def _parse_cut(params: Setting, level: str, min_size: Any) -> Cut:
    method = check_choice(params[f"{level}_selection_method"], f"{level}_selection_method", ("eom", "leaf"))
    return Cut(
        check_integer(min_size, f"min_{level}_size", 2),
        method == "leaf",
        bool(params[f"allow_single_{level}"]),
        check_integer(params[f"max_{level}_size"], f"max_{level}_size", 0),
    )


def _replace_none(value: Any, default: Any) -> Any:
    return default if value is None else value
