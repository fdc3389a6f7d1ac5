"""Dataset families as plain data: a generator with its fixed arguments, or a labelled table."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from branchlab._utils.config import ConfigModel, Integer, JsonMapping, UniqueList
from branchlab.datasets.unbranched import SHAPES

STAR_GENERATOR = "branchlab:make_star"


class Family(ConfigModel):
    """A generator that returns ``X, y``, named as ``module:object``, and its fixed arguments.

    The generator receives those of ``branch_length``, ``noise_ratio``, ``random_state`` and ``layout`` that
    it declares. ``layout`` is a seed that all repeats of one length and noise ratio share. A fixed
    integer ``random_state`` seeds repeat 0 at every length and noise ratio, and repeat r gets ``random_state + r``.

    The JSON of this model seeds every family except the star, so any change to its fields changes the data.
    """

    generator: str
    fixed: JsonMapping = {}


class TableFamily(ConfigModel):
    """A file whose column ``labels`` holds the true groups.

    Its repeats are subsamples of at most ``max_rows`` rows. It has no length or noise ratio. ``sheet`` and the
    fields after it are passed to ``read_table``.
    """

    table: Annotated[
        str, BeforeValidator(lambda path: os.fspath(path) if isinstance(path, os.PathLike) else path)
    ]
    labels: str = Field(min_length=1)
    columns: UniqueList[str] | None = None
    standardize: bool = False
    max_rows: Annotated[Integer, Field(ge=2)] = 5000  # Ward linkage needs 200 MB at this size
    sheet: str | None = None
    embedding: str | None = None
    header: bool | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None


def resolve_table_paths(
    families: Mapping[str, Family | TableFamily], directory: Path
) -> dict[str, TableFamily]:
    """Return the tables among ``families``, with each relative path resolved against ``directory``."""
    return {
        name: family.model_copy(update={"table": str(directory.absolute() / Path(family.table).expanduser())})
        for name, family in families.items()
        if isinstance(family, TableFamily)
    }


def _parse_family(value: Any) -> Any:
    """Select the model by its keys, so that an error describes only that model."""
    if isinstance(value, Family | TableFamily):
        return value
    if not isinstance(value, Mapping):
        raise ValueError(f"Expected 'built-in', or a mapping with `generator` or `table`, got {value!r}.")
    return (TableFamily if {"table", "labels"} & set(value) else Family)(
        **{str(name): value[name] for name in value}
    )


AnyFamily = Annotated[Family | TableFamily, BeforeValidator(_parse_family)]


def _create_built_in_family(function: str, **fixed: Any) -> Family:
    return Family(generator=f"branchlab:{function}", fixed=fixed)


FAMILIES = {
    "star": Family(generator=STAR_GENERATOR),
    "six arms": _create_built_in_family("make_branches", n_arms=6),
    "curved arms": _create_built_in_family("make_branches", curvature=1.0, inequality=0.5),
    "tree": _create_built_in_family("make_tree"),
    "20 dimensions": _create_built_in_family("make_branches", n_features=20),
    "clusters": _create_built_in_family("make_clusters", points_per_arm=60),
    "background": _create_built_in_family("make_branches", n_arms=3, background=0.1),
    **{shape: _create_built_in_family("make_unbranched", shape=shape) for shape in SHAPES},
}
