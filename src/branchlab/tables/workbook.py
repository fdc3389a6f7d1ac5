"""Read the cells of one sheet of an Excel workbook."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any

import openpyxl

from branchlab._utils.formatting import format_list
from branchlab._utils.progress import create_progress_bar
from branchlab.errors import TableError
from branchlab.tables.cells import RawTable, transpose_rows
from branchlab.tables.grammar import CellType, classify_cell, format_value
from branchlab.tables.header import HEAD_ROW_COUNT, Row, find_header
from branchlab.tables.limits import check_text_size
from branchlab.tables.names import resolve_names
from branchlab.tables.read_errors import translate_read_errors


def read_workbook(path: Path, sheet: str | None, header: bool | None) -> RawTable:
    """Read the sheet named ``sheet`` or, by default, the only one that holds numeric data."""
    # openpyxl warns about styles and extensions, and parses a sheet only as its rows are read.
    with (
        translate_read_errors("xlsx", b"PK", path),
        warnings.catch_warnings(action="ignore", category=UserWarning),
    ):
        with zipfile.ZipFile(path) as archive:
            check_text_size(sum(part.file_size for part in archive.infolist()))
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as workbook:
            return _read_sheet(workbook, sheet, header)


def _read_sheet(workbook: Any, name: str | None, header: bool | None) -> RawTable:
    names = resolve_names([name] if name else None, workbook.sheetnames, "sheet")
    sheet = workbook[names[0]] if names else _find_data_sheet(workbook)
    head = list(islice(_iterate_rows(sheet), HEAD_ROW_COUNT))
    width = max(map(len, head), default=0)
    parsed = find_header([row + [""] * (width - len(row)) for row in head], header)
    if len(workbook.worksheets) > 1:
        parsed.notes.insert(0, f"Read the sheet {sheet.title!r}.")
    return RawTable(parsed, transpose_rows(_iterate_data_rows(sheet, parsed.start, width), width))


def _find_data_sheet(workbook: Any) -> Any:
    sheets = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"] or workbook.worksheets
    tables = [sheet for sheet in sheets if len(sheets) == 1 or _has_numeric_data(sheet)]
    if len(tables) > 1:
        titles = format_list(repr(sheet.title) for sheet in tables)
        raise TableError(f"Several sheets hold numbers: {titles}. Select one with `sheet`.")
    return (tables or sheets)[0]


def _has_numeric_data(sheet: Any) -> bool:
    rows = islice(_iterate_rows(sheet), HEAD_ROW_COUNT)
    return sum(sum(classify_cell(cell) is CellType.NUMBER for cell in row[:50]) > 1 for row in rows) > 2


def _iterate_data_rows(sheet: Any, start: int, width: int) -> Iterator[Row]:
    with create_progress_bar(0, "row") as bar:
        for line, row in enumerate(islice(_iterate_rows(sheet), start, None), start + 1):
            if len(row) > width:
                raise TableError(f"Line {line} has {row[-1][:40]!r} to the right of the table. Remove it.")
            bar.update()
            yield row


def _iterate_rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs write a wrong size, which would truncate the sheet
    for cells in sheet.iter_rows():
        row = [_format_cell(cell) for cell in cells]
        while row and not row[-1]:
            row.pop()
        yield row


def _format_cell(cell: Any) -> str:
    """Format a cell as text, with the leading zeros or the percent sign that its number format shows."""
    value = cell.value
    if type(value) is int and re.fullmatch("00+", cell.number_format):
        return str(value).zfill(len(cell.number_format))
    if type(value) in (int, float) and "%" in re.sub(r'"[^"]*"|\\.', "", cell.number_format):
        return f"{format_value(float(Decimal(repr(value)) * 100))}%"
    return format_value(value)
