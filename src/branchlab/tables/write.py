"""Write CSV that a spreadsheet cannot execute."""

from pathlib import Path

import pandas as pd

from branchlab.tables.grammar import EXPONENT_PATTERN

# A spreadsheet evaluates a cell with this prefix as a formula, unless the cell is only a signed number.
_FORMULA_START = rf"^(?![+-]?[0-9.]+{EXPONENT_PATTERN}\Z)(?=\s*[=+\-@]|[\t\r])"


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Write ``frame`` without its index. Text that would evaluate as a formula is prefixed with an apostrophe."""
    escaped = frame.copy()
    for name, cells in frame.items():
        if cells.dtype.kind in "OU":
            escaped[name] = _escape_formulas(cells)
    escaped.columns = _escape_formulas(frame.columns.to_series())
    # With \r\n for line ends, a lone \r in a cell is quoted too.
    text = escaped.to_csv(index=False, lineterminator="\r\n")
    # Excel reads UTF-8 only after a byte-order mark, which plain ASCII can do without.
    path.write_bytes(text.encode("utf-8" if text.isascii() else "utf-8-sig"))


def _escape_formulas(cells: pd.Series) -> pd.Series:
    return cells.astype("string[python]").str.replace(_FORMULA_START, "'", regex=True)
