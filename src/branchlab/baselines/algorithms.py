"""The definition of an algorithm as plain data."""

from collections import Counter
from typing import Any

from pydantic import field_validator, model_validator

from branchlab._utils.config import ConfigModel, JsonMapping
from branchlab.errors import ParameterError
from branchlab.sweeps.grid import Setting, describe_setting, expand_grid

GROUP_COUNT_PARAMETERS = {"n_clusters", "n_components", "n_branches", "k"}

# Import paths that occur in stores of format version 1, and the current location of each.
STORED_IMPORT_PATHS = {"branchlab.study.peers:FastBranches": "branchlab.baselines.fast_hdbscan:FastBranches"}


class Algorithm(ConfigModel):
    """An estimator, named as ``module:object``, with its fixed parameters and its grid.

    ``told`` names a parameter that is set to each dataset's true number of groups. ``assign_centers`` is as
    in ``sweep``. All values must be JSON-compatible, because they are stored with the results.
    """

    estimator: str
    fixed: JsonMapping = {}
    grid: JsonMapping = {}
    told: str | None = None
    assign_centers: bool = True

    @field_validator("estimator")
    @classmethod
    def _migrate_import_path(cls, estimator: str) -> str:
        return STORED_IMPORT_PATHS.get(estimator, estimator)

    @model_validator(mode="after")
    def _check_grid(self) -> "Algorithm":
        setting, count = Counter(map(describe_setting, self.settings)).most_common(1)[0]
        if count > 1:
            raise ParameterError(f"The grid holds the setting {setting} {count} times.")
        name, count = Counter([*self.fixed, *self.grid, self.told]).most_common(1)[0]
        if count > 1:
            raise ParameterError(f"{name} appears in more than one of fixed, grid and told.")
        return self

    @property
    def settings(self) -> list[Setting]:
        return expand_grid(self.grid)  # type: ignore[arg-type]

    @property
    def receives_group_count(self) -> bool:
        """Whether the number of groups is an input, through ``told`` or one of ``GROUP_COUNT_PARAMETERS``."""
        return bool(self.told or GROUP_COUNT_PARAMETERS & {*self.fixed, *self.grid})

    def get_oracle_parameters(self, y: Any) -> Setting:
        """Return the parameter values that derive from the true labels ``y``."""
        return {self.told: int(y.max()) + 1} if self.told else {}
