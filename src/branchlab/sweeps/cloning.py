"""Clone estimators without losing the metric keywords of FLASC and HDBSCAN*."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from sklearn.base import clone

from branchlab.sweeps.options import SHARED_PATH_ESTIMATORS, get_metric_kwargs


def clone_estimators(value: Any) -> Any:
    """Clone an estimator or a setting as ``sklearn.base.clone`` does, and restore keywords such as ``VI``."""
    cloned = clone(value, safe=False)
    for source, target in zip(_find_density_estimators(value), _find_density_estimators(cloned), strict=True):
        get_metric_kwargs(target).update(deepcopy(get_metric_kwargs(source)))
    return cloned


def _find_density_estimators(value: Any) -> Iterator[Any]:
    """Yield each FLASC and HDBSCAN* in ``value``, at any depth of parameters, dicts, lists and tuples."""
    if isinstance(value, SHARED_PATH_ESTIMATORS):
        yield value
    if hasattr(value, "get_params") and not isinstance(value, type):
        value = value.get_params(deep=False)
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _find_density_estimators(item)
