"""Read the labelled table of a ``TableFamily``, and draw its subsamples."""

import hashlib
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from branchlab._utils.formatting import format_count
from branchlab._utils.validation import check_points, encode_groups
from branchlab.errors import InputError, TableError
from branchlab.study.families import TableFamily
from branchlab.study.store.schema import Dataset, DatasetKey

READ_OPTIONS = {"sheet", "embedding", "header", "separator", "decimal", "encoding"}
MIN_LABELLED_ROWS = 10
SUBSAMPLE_FRACTION = 0.8


def compute_table_digest(family: TableFamily) -> str:
    """Hash the file's bytes and its suffix, which selects the format."""
    path = Path(family.table).expanduser()
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16] + path.suffix.lower()
    except OSError as error:
        raise TableError(f"Cannot read the table {path.absolute()}: {error.strerror}.") from None


def read_labelled_table(family: TableFamily) -> tuple[np.ndarray, np.ndarray]:
    """Return the features and the classes of the rows whose features are all finite. -1 marks a missing label."""
    # A study of generators does not import the readers.
    from branchlab.preprocessing.column_roles import select_columns
    from branchlab.tables.read import read_table

    frame = read_table(
        family.table, numeric=family.columns, text=[family.labels], **family.model_dump(include=READ_OPTIONS)
    )
    try:
        roles = select_columns(frame, family.columns, family.labels)
        X = frame[roles.features].astype(float).to_numpy()
        is_complete = np.isfinite(X).all(axis=1)
        y = pd.factorize(frame[roles.labels][is_complete])[0]
        if (labelled_count := int(np.sum(y >= 0))) < MIN_LABELLED_ROWS:
            raise TableError(
                f"It has {format_count(labelled_count, 'complete row')} with a label in {roles.labels!r}, "
                f"and at least {MIN_LABELLED_ROWS} are needed."
            )
        X = check_points(X[is_complete])
    except InputError as error:
        raise TableError(f"{family.table}: {error}") from None
    if not is_complete.all():
        dropped_rows = format_count(len(frame) - len(X), "row")
        warnings.warn(f"{family.table}: dropped {dropped_rows} with missing feature values.", stacklevel=1)
    if family.standardize:
        deviations = X.std(axis=0)
        X = (X - X.mean(axis=0)) / np.where(deviations > 0, deviations, 1)
    return X, y


def draw_subsample(family: TableFamily, X: np.ndarray, y: np.ndarray, key: DatasetKey) -> Dataset:
    """Draw the rows of one repeat, without replacement and in random order."""
    size = min(round(SUBSAMPLE_FRACTION * len(X)), family.max_rows)
    rows = np.random.default_rng(key.get_seed_sequence()).permutation(len(X))[:size]
    if np.count_nonzero(y[rows] >= 0) < 2:
        raise TableError(
            f"{family.table}: a subsample of {size:,} rows has under 2 labels. Raise `max_rows`."
        )
    return key, X[rows], encode_groups(y[rows], size, "y")
