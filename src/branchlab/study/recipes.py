"""Derive the store's recipes, and the study's name, from a study's configuration."""

import json
from typing import Any

from branchlab._utils.plugins import compute_fingerprint
from branchlab.study.config import DatasetConfig, StudyConfig
from branchlab.study.families import Family, TableFamily
from branchlab.study.store.partitions import Recipe, compute_digest, create_recipe
from branchlab.study.table_datasets import compute_table_digest

FitRecipes = dict[str, dict[str, Recipe]]  # by family, then by algorithm


def create_dataset_recipes(config: DatasetConfig) -> dict[str, Recipe]:
    """Return the recipe of each family's datasets."""
    return {
        name: create_recipe("datasets", _describe_family(family, config.seed))
        for name, family in config.families.items()
    }


def _describe_family(family: Family | TableFamily, seed: int) -> dict[str, Any]:
    if isinstance(family, TableFamily):  # identified by its content, so that a moved file is not refitted
        return family.model_dump() | {"seed": seed, "table": compute_table_digest(family)}
    return family.model_dump() | {"seed": seed, "code": compute_fingerprint(family.generator)}


def create_fit_recipes(config: StudyConfig, dataset_recipes: dict[str, Recipe]) -> FitRecipes:
    """Return the recipe of each algorithm's fits on each family."""
    definitions = {
        name: algorithm.model_dump() | {"code": compute_fingerprint(algorithm.estimator)}
        for name, algorithm in config.algorithms.items()
    }
    return {
        family: {
            name: create_recipe("fits", definition | {"datasets": datasets.partition.name})
            for name, definition in definitions.items()
        }
        for family, datasets in dataset_recipes.items()
    }


def compute_study_name(config: StudyConfig, fit_recipes: FitRecipes) -> str:
    """Return a digest of everything that determines a study's results."""
    names = [recipe.partition.name for recipes in fit_recipes.values() for recipe in recipes.values()]
    return compute_digest(json.dumps([config.model_dump(), names]).encode())
