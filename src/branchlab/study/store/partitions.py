"""Partitions: directories of Parquet files that were all produced by one recipe."""

import hashlib
import json
from pathlib import Path
from typing import Any, Literal, NamedTuple

from branchlab.study.store import parquet

PartitionKind = Literal["datasets", "fits"]
DIGEST_FILE_PATTERN = "[0-9a-f]" * 16 + ".parquet"


class Partition(NamedTuple):
    """The datasets of one family, or one algorithm's fits on them. ``name`` is the digest of the recipe."""

    kind: PartitionKind
    name: str


class Recipe(NamedTuple):
    """All the ``parameters`` that determine the content of a ``partition``."""

    parameters: dict[str, Any]
    partition: Partition


class RecordLocation(NamedTuple):
    """The file that holds a dataset or its fits, and the dataset's position among those of that file."""

    path: Path
    position: int


def create_recipe(kind: PartitionKind, parameters: dict[str, Any]) -> Recipe:
    """Name a partition after ``parameters``, the format version and the library versions."""
    content = json.dumps([parameters, parquet.FORMAT_VERSION, parquet.get_library_versions()])
    return Recipe(parameters, Partition(kind, compute_digest(content.encode())))


def compute_digest(content: bytes) -> str:
    """Return the first 16 hexadecimal digits of the SHA-256 of ``content``."""
    return hashlib.sha256(content).hexdigest()[:16]
