"""The key and the columns of stored rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

# The length and the noise ratio of a table's subsample, which has neither. A generator's length is above 1.
NO_CONDITION = 0.0


class DatasetKey(NamedTuple):
    """The values that identify a dataset within one family."""

    seed: int
    branch_length: float
    noise_ratio: float
    repeat: int

    @property
    def is_subsample(self) -> bool:
        """Whether the dataset is drawn from a table, where -1 marks an unknown label instead of background."""
        return self.branch_length == NO_CONDITION

    def get_seed_sequence(self, *extra_words: int) -> np.random.SeedSequence:
        """Derive a seed sequence from this key and from ``extra_words``."""
        # Rounded to 12 digits, so that a ratio whose last bit differs between machines gives the same seed.
        rounded = np.array([float(f"{value:.12g}") + 0.0 for value in (self.branch_length, self.noise_ratio)])
        words = rounded.astype("<f8").view("<u4").tolist()
        return np.random.SeedSequence(self.seed, spawn_key=(*words, self.repeat, *extra_words))

    def get_random_state(self, *extra_words: int) -> int:
        """Derive the seed of the estimators for this dataset. ``extra_words`` select an independent seed."""
        return int(self.get_seed_sequence(0, *extra_words).generate_state(1)[0])


KEY_COLUMNS = list(DatasetKey._fields)
SCORE_COLUMNS = ["n_groups", "n_true", "ari", "ceiling", "error", "centroids", "centroid_arms"]

Dataset = tuple[DatasetKey, np.ndarray, np.ndarray]  # key, X, y


def create_list_column(arrays: Sequence[np.ndarray], lengths: Any, dtype: Any) -> pa.Array:
    """Concatenate the flattened ``arrays``, and split the values into lists of the given ``lengths``."""
    offsets = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, np.concatenate([array.ravel() for array in arrays], dtype=dtype))


def convert_results(table: pa.Table) -> pd.DataFrame:
    """Convert stored results to pandas. Integer and boolean columns with nulls get nullable dtypes."""
    nullable_dtypes = {pa.int64(): "Int64", pa.bool_(): "boolean"}
    frame = table.to_pandas()
    for field in table.schema:
        if field.type in nullable_dtypes and table[field.name].null_count:
            frame[field.name] = frame[field.name].astype(nullable_dtypes[field.type])
    return frame
