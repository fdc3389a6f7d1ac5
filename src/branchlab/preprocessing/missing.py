"""Detect missing-value codes such as -999, and replace them with NaN."""

import re
from collections import defaultdict
from itertools import product

import numpy as np

from branchlab._utils.formatting import format_count, format_list
from branchlab._utils.sampling import sample_rows
from branchlab.errors import TableError
from branchlab.tables.loaded import LoadedTable

MAX_CELLS = 20_000_000  # Of the sample that is searched.
MAX_CODE_COUNT = 3  # At each end of a column, as in 997, 998 and 999.
# A repeated value is a code if its distance from the other values exceeds their range by this factor. Any value
# but 0 qualifies at the larger factor, if the others have enough levels for their range to be meaningful.
MIN_CONVENTIONAL_GAP_RATIO = 1
MIN_GAP_RATIO = 10
MIN_LEVEL_COUNT = 10
_CONVENTIONAL_CODE = re.compile(r"-[1789]|-?(99+|9+[78]|88+|77+)(\.9+|\.25)?")


def check_missing_codes(X: np.ndarray, names: list[str]) -> None:
    """Raise ``TableError`` if a column of ``X`` repeats a value that lies far outside its other values."""
    if X.size > MAX_CELLS:
        X = X[sample_rows(np.nan_to_num(X, posinf=0, neginf=0), MAX_CELLS // X.shape[1], 0)]
    names_by_code = defaultdict(list)
    for name, values in zip(names, X.T, strict=True):
        for code in _find_codes(values[np.isfinite(values)]):
            names_by_code[_format_code(code)].append(repr(name))
    if names_by_code:
        findings = format_list(
            f"{code} (in {format_list(found, 5)})" for code, found in names_by_code.items()
        )
        raise TableError(
            f"A value that is repeated far outside the rest of its column may mark missing data: {findings}. "
            f"Set `missing` to {','.join(list(names_by_code)[:12])} to empty such cells, or to none to keep them."
        )


def replace_missing_codes(table: LoadedTable, names: list[str], codes: list[float]) -> LoadedTable:
    """Return a copy of ``table`` with NaN for ``codes`` in the columns ``names``, and a note of their count."""
    frame, cell_count = table.frame.copy(), 0
    for name in names:
        values = frame[name].to_numpy(float, na_value=np.nan)
        # A file in single precision holds the code -999.9 as -999.9000244.
        is_code = np.isin(values, [*codes, *(float(np.float32(code)) for code in codes if code % 1)])
        if is_code.any():
            frame[name] = np.where(is_code, np.nan, values)
            cell_count += int(is_code.sum())
    note = f"Emptied {format_count(cell_count, 'cell')} that held {format_list(map(_format_code, codes))}."
    return LoadedTable(frame, [*table.notes, note])


def _format_code(code: float) -> str:
    """Format ``code`` so that ``replace_missing_codes`` matches it, without the digits that float32 adds."""
    is_single_precision = code % 1 != 0 and float(np.float32(code)) == code
    return str(np.float32(code) if is_single_precision else code).removesuffix(".0")


def _find_codes(values: np.ndarray) -> list[float]:
    """Return the repeated values that a wide gap separates from the rest of ``values``."""
    levels, counts = np.unique(values, return_counts=True)
    # Both ends are trimmed at once, so that a code at one does not widen the range that the other is compared with.
    for low_count, high_count in product(range(MAX_CODE_COUNT, -1, -1), repeat=2):
        end = len(levels) - high_count
        if end - low_count < 2 or not low_count + high_count:
            continue
        low, high = float(levels[low_count]), float(levels[end - 1])
        indices = [*range(low_count), *range(end, len(levels))]
        min_ratio = MIN_GAP_RATIO if end - low_count >= MIN_LEVEL_COUNT else np.inf
        for index in indices:
            code = float(levels[index])
            ratio = max(low - code, code - high) / (high - low)
            is_conventional = ratio > MIN_CONVENTIONAL_GAP_RATIO and _CONVENTIONAL_CODE.fullmatch(
                _format_code(code)
            )
            if not (is_conventional or (ratio > min_ratio and counts[index] > 1 and code != 0)):
                break
        else:
            if counts[indices].max() > 1:
                return levels[indices].tolist()
    return []
