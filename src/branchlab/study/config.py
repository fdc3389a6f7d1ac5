"""The configuration of a study as plain data: its datasets, and the algorithms to fit on each."""

import math
from itertools import product
from typing import Annotated, Any

import numpy as np
from pydantic import Field, model_validator

from branchlab._utils.config import ConfigModel, Integer, Number, UniqueList, create_preset_validator
from branchlab.baselines.algorithms import Algorithm
from branchlab.baselines.presets import BUILT_IN_ALGORITHMS, PUBLISHED_ALGORITHMS
from branchlab.errors import ParameterError
from branchlab.study.families import FAMILIES, AnyFamily, TableFamily
from branchlab.study.store.schema import NO_CONDITION, DatasetKey

MAX_FITS = 10_000_000
MAX_DATASETS = 200_000

Algorithms = Annotated[dict[str, Algorithm], create_preset_validator(BUILT_IN_ALGORITHMS, "algorithm")]


class DatasetConfig(ConfigModel):
    """The datasets of a study: one for each family, length, noise ratio and repeat. A table has only repeats."""

    lengths: UniqueList[Annotated[Number, Field(gt=1, le=1e9)]] = [
        2.0,
        3.0,
        5.0,
        7.0,
        11.0,
        18.0,
        27.0,
        42.0,
        65.0,
        100.0,
    ]
    noise_ratios: UniqueList[Annotated[Number, Field(ge=0, le=1e9)]] = (np.geomspace(1, 2, 10) - 1).tolist()
    repeats: Annotated[Integer, Field(ge=1)] = 10
    seed: Annotated[Integer, Field(ge=0)] = 0
    families: Annotated[dict[str, AnyFamily], create_preset_validator(FAMILIES, "family")] = {
        "star": FAMILIES["star"]
    }

    @model_validator(mode="after")
    def _check_datasets(self) -> "DatasetConfig":
        if self.n_datasets > MAX_DATASETS:
            raise ParameterError(
                f"lengths, noise_ratios and repeats give {self.n_datasets:,} datasets. The limit is {MAX_DATASETS:,}."
            )
        return self

    @property
    def n_datasets(self) -> int:
        return self.repeats * sum(math.prod(map(len, self._get_axes(family))) for family in self.families)

    def list_dataset_keys(self, family: str | None = None) -> list[DatasetKey]:
        """List the dataset keys of ``family``, by default the first, with the repeat varying fastest."""
        axes = self._get_axes(next(iter(self.families)) if family is None else family)
        return [DatasetKey(self.seed, *key) for key in product(*axes, range(self.repeats))]

    def _get_axes(self, family: str) -> tuple[list[float], list[float]]:
        if isinstance(self.families[family], TableFamily):
            return [NO_CONDITION], [NO_CONDITION]
        return self.lengths, self.noise_ratios

    def get_dataset_parameters(self) -> dict[str, Any]:
        """Return the parameters that determine the datasets."""
        return self.model_dump(include=set(DatasetConfig.model_fields))


class StudyConfig(DatasetConfig):
    """The datasets and the algorithms of a study. ``Study`` documents the fields."""

    algorithms: Algorithms = PUBLISHED_ALGORITHMS

    @model_validator(mode="after")
    def _check_algorithms(self) -> "StudyConfig":
        if self.n_fits > MAX_FITS:
            raise ParameterError(f"The study has {self.n_fits:,} fits. The limit is {MAX_FITS:,}.")
        return self

    @property
    def n_fits(self) -> int:
        return self.n_datasets * sum(len(algorithm.settings) for algorithm in self.algorithms.values())
