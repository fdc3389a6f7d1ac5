"""Match the rows of a Series or DataFrame to those of a table."""

from typing import Any

import pandas as pd


def align_rows(values: Any, index: pd.Index) -> Any:
    """Reorder a Series or DataFrame whose index is a permutation of ``index``. Return other values unchanged.

    A ``RangeIndex`` identifies no rows, so rows then correspond by position.
    """
    is_permutation = (
        isinstance(values, pd.Series | pd.DataFrame)
        and not any(isinstance(item, pd.RangeIndex) for item in (index, values.index))
        and index.is_unique
        and len(values) == len(index)
        and index.isin(values.index).all()
    )
    return values.loc[index] if is_permutation else values
