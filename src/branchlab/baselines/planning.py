"""Convert an algorithm's definition to a validated sweep plan."""

import pkgutil
from typing import Any

from branchlab._utils.validation import check_known_names
from branchlab.baselines.algorithms import Algorithm
from branchlab.errors import InputError, PluginError
from branchlab.sweeps.adapter import create_estimator
from branchlab.sweeps.plan import SweepPlan


def create_plan(algorithm: Algorithm, source: Any = None) -> SweepPlan:
    """Instantiate the estimator and validate every setting.

    ``source`` is the object that ``algorithm.estimator`` names, if the caller has loaded it as a plug-in.
    """
    source = pkgutil.resolve_name(algorithm.estimator) if source is None else source
    fixed = algorithm.fixed | ({algorithm.told: 2} if algorithm.told else {})
    try:
        estimator = create_estimator(source, fixed, algorithm.settings[0])
    except InputError:
        raise
    except Exception as error:  # the constructor is the plug-in's code
        raise PluginError(f"Cannot create {algorithm.estimator}: {error}") from error
    plan = SweepPlan(estimator, algorithm.grid, assign_centers=algorithm.assign_centers)  # type: ignore[arg-type]
    # FLASC and HDBSCAN* silently accept unknown keyword arguments.
    check_known_names(fixed, estimator.get_params(), f"{algorithm.estimator} parameter")
    return plan
