"""Create an estimator with scikit-learn's parameter interface from a class, a factory or an instance."""

import inspect
from copy import deepcopy
from typing import Any

from branchlab._utils.validation import check_known_names
from branchlab.errors import PluginError
from branchlab.sweeps.cloning import clone_estimators
from branchlab.sweeps.grid import Setting


def create_estimator(source: Any, fixed: Setting, example_setting: Setting) -> Any:
    """Create an estimator with the parameters ``fixed``, and reset every other ``random_state`` to None.

    ``example_setting`` is one setting of the grid, which supplies any required constructor arguments.
    """
    if hasattr(source, "get_params") and not isinstance(source, type):
        estimator = clone_estimators(source).set_params(**fixed)
    elif not callable(source):
        raise PluginError(f"{source!r} is not a class, a function that makes an estimator, or an estimator.")
    else:
        defaults, accepts_kwargs = _inspect_signature(source)
        required = {
            name: example_setting[name]
            for name in example_setting
            if defaults.get(name) is inspect.Parameter.empty
        }
        if hasattr(source, "get_params"):
            check_known_names([] if accepts_kwargs else fixed, defaults)
            estimator = source(**fixed, **required)
        else:
            estimator = EstimatorAdapter(source, fixed | example_setting)
    model = estimator.build() if isinstance(estimator, EstimatorAdapter) else estimator
    if not (hasattr(model, "fit_predict") or hasattr(model, "fit")):
        raise PluginError(f"{type(model).__name__} is not a clusterer: it has neither fit_predict nor fit.")
    seeds = {
        name: None for name in estimator.get_params() if name.endswith("random_state") and name not in fixed
    }
    return estimator.set_params(**seeds)


class EstimatorAdapter:
    """Adds ``get_params`` and ``set_params`` to a plain class or a factory.

    The parameters are those of its signature, and those of the estimator that it returns.
    """

    def __init__(self, source: Any, values: Setting) -> None:
        self.source, self.values = source, values
        self.defaults, self.accepts_kwargs = _inspect_signature(source)

    def get_params(self) -> Setting:
        model = self._call_source()
        params = (model.get_params() if hasattr(model, "get_params") else {}) | self.defaults
        if not self.accepts_kwargs:
            check_known_names(self.values, params, f"{self.source.__name__} parameter")
        return params | self.values

    def set_params(self, **values: Any) -> "EstimatorAdapter":
        return EstimatorAdapter(self.source, self.values | values)

    def build(self) -> Any:
        """Instantiate the clusterer."""
        model = self._call_source()
        model_params = model.get_params() if hasattr(model, "get_params") else {}
        remaining = {
            name: value
            for name, value in self.values.items()
            if name in model_params and name not in self.defaults
        }
        return model.set_params(**remaining) if remaining else model

    def _call_source(self) -> Any:
        arguments = {
            name: self.values[name] for name in self.values if self.accepts_kwargs or name in self.defaults
        }
        return self.source(**deepcopy(arguments))


def _inspect_signature(source: Any) -> tuple[Setting, bool]:
    """Return the named parameters of ``source`` with their defaults, and whether it accepts ``**kwargs``."""
    parameters = inspect.signature(source).parameters.values()
    defaults = {
        parameter.name: parameter.default
        for parameter in parameters
        if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
    }
    return defaults, any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters)
