"""The result type of the readers."""

from typing import NamedTuple

import pandas as pd


class LoadedTable(NamedTuple):
    """A table, and sentences for the report on how it was read, such as which lines were skipped."""

    frame: pd.DataFrame
    notes: list[str]
