"""Read a directory of labelled datasets.

It holds ``manifest.csv``, with the columns ``name``, ``kind`` (shape, table, tree or path), ``branched``,
``tip_count`` and ``tip_labels`` (separated by semicolons). Each ``NAME.npz`` holds the table ``X`` and
``references``, one or more labellings as strings, in which an empty string marks an unlabelled row. A tree
or path may also have ``root``, a row's index, and ``time``.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd


def read_datasets(directory: Path) -> Iterator[tuple[Any, dict[str, np.ndarray]]]:
    """Yield each dataset's row of the manifest, and its arrays."""
    for entry in pd.read_csv(directory / "manifest.csv", keep_default_na=False).itertuples():
        with np.load(directory / f"{entry.name}.npz") as archive:
            yield entry, dict(archive) | {"X": archive["X"].astype(float)}


def encode_references(entry: Any, arrays: dict[str, np.ndarray]) -> list[np.ndarray]:
    """Number each labelling. -1 marks a row that is not scored: one without a label or, in a tree, a tip label."""
    references = []
    for labels in arrays["references"]:
        is_scored = np.isin(labels, entry.tip_labels.split(";")) if entry.kind == "tree" else labels != ""
        references.append(np.where(is_scored, pd.factorize(labels)[0], -1))
    return references


def list_datasets(directory: Path) -> Iterator[tuple[str, str, np.ndarray, list[np.ndarray]]]:
    """Yield the name, kind, points and encoded labellings of each dataset that is not a path."""
    for entry, arrays in read_datasets(directory):
        if entry.kind != "path":
            yield entry.name, entry.kind, arrays["X"], encode_references(entry, arrays)
