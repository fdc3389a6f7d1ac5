"""Convert the cells below a header to a typed DataFrame, without empty rows, totals and footnotes."""

from collections.abc import Iterable
from itertools import islice, takewhile
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from branchlab._utils.formatting import format_count
from branchlab.errors import TableError
from branchlab.tables.footer import count_data_rows, has_totals_row
from branchlab.tables.header import Header, Row
from branchlab.tables.limits import check_shape
from branchlab.tables.loaded import LoadedTable
from branchlab.tables.names import deduplicate_names
from branchlab.tables.numbers import ColumnTypeOptions, convert_text_columns


class RawTable(NamedTuple):
    """A header, and the string columns of all lines below it. An empty cell is null."""

    header: Header
    columns: list[pa.ChunkedArray]
    has_semicolons: bool = False


def transpose_rows(rows: Iterable[Row], width: int) -> list[pa.ChunkedArray]:
    """Convert rows of at most ``width`` cells to Arrow columns, in batches to limit memory."""
    rows, count = iter(rows), 0
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    while batch := list(islice(rows, 1 + 1_000_000 // width)):
        count += len(batch)
        check_shape(count, width)
        padded = (row[:width] + [""] * (width - len(row)) for row in batch)
        for chunk, cells in zip(chunks, zip(*padded, strict=True), strict=True):
            chunk.append(pa.array([cell.strip() or None for cell in cells], pa.string()))
    return [pa.chunked_array(chunk, pa.string()) for chunk in chunks]


def build_frame(raw_table: RawTable, type_options: ColumnTypeOptions) -> LoadedTable:
    """Infer the column types, and describe the skipped rows in notes."""
    header, notes = raw_table.header, list(raw_table.header.notes)
    table = pa.table(raw_table.columns, deduplicate_names(header.names))
    kept_columns = [
        index
        for index, cells in enumerate(table.columns)
        if header.names[index] or cells.null_count < len(cells)
    ]
    table = table.select(kept_columns)
    rows = _find_non_empty_rows(table)
    rows = rows[: count_data_rows(table, rows)]
    if not len(rows):
        raise TableError("The table has no rows of data.")
    line_numbers = rows + header.start + 1
    if empty_row_count := int(rows[-1] - rows[0]) + 1 - len(rows):
        notes.append(f"Skipped {format_count(empty_row_count, 'empty line')} within the table.")
    if len(_find_non_empty_rows(table.slice(rows[-1] + 1))):
        notes.append(f"Skipped the totals or notes after line {line_numbers[-1]:,}.")
    table = table.take(rows) if empty_row_count else table.slice(rows[0], len(rows))
    values = convert_text_columns(
        dict(zip(table.column_names, table.columns, strict=True)),
        type_options,
        lambda row: f"row {row + 1} (line {line_numbers[row]})",
        raw_table.has_semicolons,
    )
    if has_totals_row(values.values()):
        values = {name: column[:-1] for name, column in values.items()}
        notes.append(f"Skipped line {line_numbers[-1]:,}, which holds the sums of the columns.")
    n_unnamed = next((position for position, index in enumerate(kept_columns) if header.names[index]), 0)
    levels = takewhile(lambda name: values[name].dtype.kind != "f", table.column_names[:n_unnamed])
    index = _build_index([values.pop(name) for name in levels])
    frame = pd.DataFrame(values)
    if index is not None:
        frame.index = index
    return LoadedTable(frame, notes)


def _find_non_empty_rows(table: pa.Table) -> np.ndarray:
    empty = np.ones(len(table), bool)
    for column in table.itercolumns():
        if not (empty := empty & pc.utf8_is_space(column).fill_null(True).to_numpy()).any():
            break
    return np.flatnonzero(~empty)


def _build_index(levels: list[np.ndarray | pd.Series]) -> pd.Index | None:
    """Build an index from the unnamed leading columns that pandas and R write, unless it only counts the rows."""
    if len(levels) != 1:
        return pd.MultiIndex.from_arrays(levels) if levels else None
    (names,) = levels
    is_row_counter = names.dtype.kind == "i" and names[0] in (0, 1) and (np.diff(names) == 1).all()
    return None if is_row_counter else pd.Index(names)
