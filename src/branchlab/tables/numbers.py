"""Convert text columns to numbers, or else to normalised text."""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, cast

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from branchlab._utils.threads import map_in_threads
from branchlab.errors import TableError
from branchlab.tables import grammar
from branchlab.tables.grammar import CellType, classify_cell
from branchlab.tables.names import ColumnNames, is_identifier_name, normalize_text, resolve_names

RowFormatter = Callable[[int], str]
_MIN_THREADED_ROWS = 10_000  # Casting a shorter column takes less time than handing it to a thread.
_MISSING_TOKENS = pa.array(grammar.MISSING_TOKENS | set(map(str.upper, grammar.MISSING_TOKENS)))


class ColumnTypeOptions(NamedTuple):
    """Overrides of type inference. See ``read_table``."""

    numeric: ColumnNames = None
    text: ColumnNames | Callable[[str], bool] = None
    decimal: str | None = None


class _NormalizedColumn(NamedTuple):
    """A column's normalised cells, and for each decimal mark a mask of the cells that are valid numbers."""

    cells: pa.Array
    matches: dict[str, np.ndarray]

    def infer_decimal_marks(self) -> set[str]:
        """Return each decimal mark that is the only valid one for some cell."""
        return {mark for mark, other in (".,", ",.") if (self.matches[mark] & ~self.matches[other]).any()}


def convert_text_columns(
    table: dict[str, pa.ChunkedArray | None],
    type_options: ColumnTypeOptions,
    format_row: RowFormatter,
    has_semicolons: bool = False,
) -> dict[str, np.ndarray | pd.Series]:
    """Convert the string columns of ``table``. ``format_row`` names a row in a message.

    Non-numeric text raises ``TableError`` in the columns ``type_options.numeric`` or, if that is empty, in any
    column that is mostly numeric.
    """
    numeric, decimal = set(resolve_names(type_options.numeric, list(table))), type_options.decimal
    text = type_options.text
    text_names = set(filter(text, table) if callable(text) else resolve_names(text, list(table)))
    strings = {name: cells for name, cells in table.items() if cells is not None}
    parsed, plain_marks, normalized_columns = {}, {}, {}
    candidates = {name: cells for name, cells in strings.items() if name not in text_names}
    column_marks = {
        name: _find_unambiguous_mark(cells, decimal or ".,") for name, cells in candidates.items()
    }
    is_long = any(len(cells) >= _MIN_THREADED_ROWS for cells in candidates.values())
    casts = (map_in_threads if is_long else map)(
        lambda name: _cast_plain_numbers(candidates[name], column_marks[name]), candidates
    )
    for (name, cells), values in zip(candidates.items(), list(casts), strict=True):
        if values is not None:
            parsed[name], plain_marks[name] = values, column_marks[name]
        elif name in numeric or _is_mostly_numeric(cells):
            column = _normalize_column(cells)
            is_number = column.matches["."] | column.matches[","]
            invalid_rows = np.flatnonzero(_to_mask(column.cells.is_valid()) & ~is_number)
            if not len(invalid_rows):
                _check_percent_signs(name, cells, column.cells, format_row)
                normalized_columns[name] = column
            elif name in numeric or not (numeric or is_identifier_name(name, is_integer=True)):
                remainder = f" (and {len(invalid_rows) - 1:,} more)" if len(invalid_rows) > 1 else ""
                raise TableError(
                    f"Column {name!r} should hold numbers, but {format_row(invalid_rows[0])} has "
                    f"{cells[invalid_rows[0]].as_py()[:40]!r}{remainder}. "
                    "Correct or empty the cell, or list the column in `ids`."
                )
    marks = set(filter(None, plain_marks.values()))
    marks = marks.union(*(column.infer_decimal_marks() for column in normalized_columns.values()))
    if has_semicolons or decimal == "," or "," in marks:  # The points that were cast may separate thousands.
        for name, mark in plain_marks.items():
            if mark is None and parsed[name].dtype.kind == "f":
                normalized_columns[name] = _normalize_column(strings[name])
                marks |= normalized_columns[name].infer_decimal_marks()
    table_decimal = decimal or (marks.pop() if len(marks) == 1 else None)
    parsed |= {
        name: _convert_column(name, column, format_row, decimal, table_decimal, has_semicolons)
        for name, column in normalized_columns.items()
    }
    return {
        name: parsed[name]
        if name in parsed and (name in numeric or not _is_lossy_identifier(name, cells, parsed[name]))
        else _normalize_text_column(cells)
        for name, cells in strings.items()
    }


def _normalize_text_column(cells: pa.ChunkedArray) -> pd.Series:
    if not pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        cells = pa.chunked_array([[cell and normalize_text(cell) for cell in cells.to_pylist()]], pa.string())
    cells = pc.utf8_trim(cells, " \t\r\n")
    return pc.if_else(pc.equal(cells, ""), None, cells).to_pandas()


def _find_unambiguous_mark(cells: pa.ChunkedArray, marks: str) -> str | None:
    matches = (grammar.UNAMBIGUOUS_DECIMAL.fullmatch(str(cell).strip()) for cell in cells[:20].to_pylist())
    return next((match[1] for match in matches if match and match[1] in marks), None)


def _cast_plain_numbers(cells: pa.Array | pa.ChunkedArray, mark: str | None = None) -> np.ndarray | None:
    """Cast ``cells`` to int64 if all are integer literals, else to float64. Return None if that fails."""
    cells = pc.ascii_trim_whitespace(cells)
    if pc.any(is_missing := pc.is_in(cells, _MISSING_TOKENS)).as_py():
        cells = pc.if_else(is_missing, None, cells)
    if mark == "," and not pc.any(pc.match_substring(cells, ".")).as_py():
        cells = pc.replace_substring(cells, ",", ".")
    values = None
    with suppress(pa.ArrowInvalid):
        head = cells[:20].cast(pa.float64()).to_numpy(zero_copy_only=False)  # a long failing cast is slow
        values = cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
        if not cells.null_count and (head == np.floor(head)).all():
            values = cells.cast(pa.int64()).to_numpy(zero_copy_only=False)
    return values


def _is_mostly_numeric(cells: pa.ChunkedArray) -> bool:
    non_null = cells.drop_null()
    sample = non_null.take(np.linspace(0, len(non_null) - 1, min(len(non_null), 200)).astype(int)).to_pylist()
    counts = Counter(map(classify_cell, sample))
    # Many different numbers mark a measurement, however often a word such as <0.5 or a unit occurs with them.
    distinct = Counter(classify_cell(re.sub(r"([.,][0-9]+) \S+$", r"\1", cell)) for cell in set(sample))
    number, text = CellType.NUMBER, CellType.TEXT
    return counts[number] >= counts[text] or distinct[number] > 2 * distinct[text]


def _check_percent_signs(
    name: str, cells: pa.ChunkedArray, numbers: pa.Array, format_row: RowFormatter
) -> None:
    """Raise ``TableError`` if a column mixes percentages with fractions, which may be on another scale."""
    if not (is_percentage := _to_mask(pc.match_substring(cells, "%"))).any():
        return
    if len(rows := np.flatnonzero(~is_percentage & _match_cells(numbers, "^-?0?[.,]0*[1-9]"))):
        raise TableError(
            f"Column {name!r} holds percentages, but {format_row(rows[0])} has {cells[rows[0]].as_py()!r}. "
            "Write every value with a percent sign, or none."
        )


def _normalize_column(column: pa.ChunkedArray) -> _NormalizedColumn:
    cells = column.combine_chunks()
    if not _to_mask(pc.string_is_ascii(cells.drop_null())).all():
        cells = pc.utf8_normalize(cells, "NFKC")
    cells = pc.ascii_lower(pc.ascii_trim_whitespace(cells))
    if _match_cells(cells, "[^0-9a-z.,+-]|-$").any():
        for pattern, replacement in grammar.NORMALIZATIONS:
            cells = pc.replace_substring_regex(cells, pattern, replacement)
    cells = pc.if_else(pc.is_in(cells, _MISSING_TOKENS), None, cells)
    return _NormalizedColumn(cells, {m: _match_cells(cells, grammar.NUMBER_PATTERNS[m]) for m in ".,"})


def _convert_column(
    name: str,
    column: _NormalizedColumn,
    format_row: RowFormatter,
    explicit_decimal: str | None,
    table_decimal: str | None,
    has_semicolons: bool,
) -> np.ndarray:
    """Parse each cell with its only valid decimal mark, or else with that of its column or of the table."""
    cells, matches = column
    marks = column.infer_decimal_marks()
    mark = explicit_decimal or (next(iter(marks)) if len(marks) == 1 else None if marks else table_decimal)
    if mark is None:
        ambiguous_pattern = "[.,]" if has_semicolons or marks else ","
        rows = np.flatnonzero(matches["."] & matches[","] & _match_cells(cells, ambiguous_pattern))
        if len(rows):
            raise TableError(
                f"In column {name!r}, {format_row(rows[0])} has {cells[rows[0]].as_py()!r}, which is ambiguous: "
                "its mark may be a decimal or a thousands separator. Set `decimal` to '.' or ','."
            )
    has_decimal_comma = matches[","] if mark == "," else ~matches["."]
    with_decimal_point = pc.replace_substring(pc.replace_substring(cells, ".", ""), ",", ".")
    canonical = pc.if_else(has_decimal_comma, with_decimal_point, pc.replace_substring(cells, ",", ""))
    return cast(np.ndarray, _cast_plain_numbers(canonical))  # Arrow parses whatever NUMBER_PATTERNS match.


def _is_lossy_identifier(name: str, cells: pa.ChunkedArray, values: np.ndarray) -> bool:
    """Return True if parsing the column as numbers would alter an identifier, such as 007 or 1.10."""
    if is_identifier_name(name) and values.dtype.kind == "f":
        return True
    if (values > np.floor(values)).any():
        return False
    lossy_pattern = r"^\s*(0[0-9]+|-?[0-9]{16,})\s*$" if values.dtype.kind == "f" else r"^\s*0[0-9]+\s*$"
    return bool(_match_cells(cells, lossy_pattern).any())


def _match_cells(cells: pa.Array | pa.ChunkedArray, pattern: str) -> np.ndarray:
    return _to_mask(pc.match_substring_regex(cells, pattern))


def _to_mask(flags: pa.Array | pa.ChunkedArray) -> np.ndarray:
    return flags.fill_null(False).to_numpy(zero_copy_only=False)
