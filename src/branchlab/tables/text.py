"""Decode delimited text, detect its separator, and split it into cells."""

import csv
import gzip
import io
import re
from collections import deque
from collections.abc import Iterator
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from bs4 import UnicodeDammit

from branchlab._utils.formatting import format_count
from branchlab.errors import TableError
from branchlab.tables import limits
from branchlab.tables.cells import RawTable, transpose_rows
from branchlab.tables.grammar import CellType, classify_cell
from branchlab.tables.header import HEAD_ROW_COUNT, Header, Row, find_header, is_comment
from branchlab.tables.read_errors import translate_read_errors

SEPARATORS = ["\t", ";", ",", "|", " "]
# These mask what the sniffer would mistake for a separator: quoted text, decimal commas, padding, and spaces or
# commas on a line that has a stronger separator.
_SNIFFER_MASKS: tuple[tuple[str, Any], ...] = (
    (r'"[^"\n]*"', "a"),
    (r"(?m)(?<=[;\t| ])-?[\d.]+,\d+(e.\d+)?(?=[;\t| ]|$)|^-?[\d.]+,\d+(e.\d+)?(?=[;\t| ])", "1"),
    (r"([,;])\t(?=[^\t])", r"\1"),
    (r" *([,;\t|]) *", r"\1"),
    (r" +", " "),
    (r"(?m)^.*[,;\t|].*$", lambda line: line[0].replace(" ", "")),
    (r"(?m)^.*\t.*$", lambda line: re.sub("[,;|]", "", line[0])),
)


def read_text(path: Path, encoding: str | None, separator: str | None, header: bool | None) -> RawTable:
    """Read a file of separated values, which may be gzipped."""
    data = _convert_to_utf8(_read_bytes(path), encoding)
    if data.startswith(b"%%MatrixMarket"):
        raise TableError(
            "This is a Matrix Market file, which lists the entries of a sparse matrix. Pass an .h5ad file, "
            "or a dense table with a row for each observation."
        )
    separator = separator or _detect_separator(data)
    if separator != " ":  # checked before a Python object is allocated for every cell
        limits.check_shape(
            1, max((line.count(separator) for line in islice(_iterate_lines(data), 20)), default=0) + 1
        )
    head = list(islice(_iterate_rows(data, separator), _count_head_rows(data)))
    parsed_header = find_header(head, header)
    width = len(parsed_header.names)
    limits.check_shape(_count_lines(data) - parsed_header.start, width)
    columns = _split_complete_rows(data, separator, head, parsed_header) or transpose_rows(
        _iterate_data_rows(data, separator, parsed_header), width
    )
    return RawTable(parsed_header, columns, separator == ";")


def _split_complete_rows(data: bytes, separator: str, head: list[Row], header: Header) -> list | None:
    """Split ``data`` into string columns with Arrow. Return None unless every line is a complete row."""
    has_quotes = b'"' in data
    if has_quotes and (data.count(b'"') % 2 or (separator != " " and f'{separator} "'.encode() in data)):
        return None
    if any("\n" in cell or "\r" in cell for row in head[: header.start] for cell in row):
        return None  # Arrow skips lines, not rows
    types = dict.fromkeys(map(str, range(len(header.names))), pa.string())
    try:
        columns = pyarrow.csv.read_csv(
            pa.BufferReader(_copy_to_arrow(data)),
            pyarrow.csv.ReadOptions(skip_rows=header.start, column_names=list(types), block_size=1 << 22),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=has_quotes, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True),
        ).columns
    except pa.ArrowInvalid:
        return None
    if has_quotes and header.start + len(columns[0]) < _count_lines(data):
        deque(_iterate_rows(data, separator), maxlen=0)  # raises if a value of several lines holds rows
    is_padded = separator == " " and any(cells.null_count for cells in columns)
    return None if is_padded or pc.any(pc.starts_with(columns[0], "# ")).as_py() else columns


def _copy_to_arrow(data: bytes) -> pa.Buffer:
    """Copy ``data`` to memory that Arrow owns.

    Arrow's threads may release their input after ``read_csv`` has returned. To release a Python object they
    acquire the GIL, which aborts the process if the interpreter is exiting by then.
    """
    buffer = pa.allocate_buffer(len(data))
    pa.FixedSizeBufferWriter(buffer).write(data)
    return buffer


def _count_lines(data: bytes) -> int:
    return (data.count(b"\n") or data.count(b"\r")) + (not data.endswith((b"\n", b"\r")))


def _read_bytes(path: Path) -> bytes:
    limits.check_text_size(path.stat().st_size)
    if path.suffix.lower() != ".gz":
        return path.read_bytes()
    with translate_read_errors("gzip", b"\x1f\x8b", path), gzip.open(path) as file:
        data = file.read(limits.MAX_TEXT_BYTES + 1)
    limits.check_text_size(len(data))
    return data


def _convert_to_utf8(data: bytes, encoding: str | None) -> bytes:
    if encoding:
        try:
            data = data.decode(encoding).removeprefix("\ufeff").encode()
        except (LookupError, UnicodeError) as error:
            raise TableError(f"The text cannot be read as {encoding}: {error}.") from None
    else:
        data = (UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or "").encode()
    prefix = data[:4096]
    if len(re.findall(rb"[\x00-\x08\x0e-\x19]", prefix)) > len(prefix) / 25:
        raise TableError(
            "This is not text in UTF-8, UTF-16 or Windows-1252. If it is text, set `encoding`. "
            "Other tables must end in .xlsx, .parquet, .npy or .h5ad."
        )
    return data.replace(b"\0", b"")  # fixed-width exports pad text with them


def _iterate_lines(data: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")


def _count_head_rows(data: bytes) -> int:
    """Return how many rows to inspect: all leading comments, plus fewer rows if the table is very wide."""
    comments = sum(
        1 for _ in takewhile(lambda line: line.startswith("#"), islice(_iterate_lines(data), 10_000))
    )
    return comments + max(20, min(HEAD_ROW_COUNT, data.count(b"\n", 0, 2_000_000) or HEAD_ROW_COUNT))


def _detect_separator(data: bytes) -> str:
    """Detect the separator in a sample of lines below any title."""
    lines = [line.strip(" \r\n") for line in islice(_iterate_lines(data), _count_head_rows(data))]
    lines = [line[:1000] for line in lines if line.strip(",;\t") and not line.startswith(("# ", "```"))]
    sample = "\n".join(lines[len(lines) // 2 if len(lines) > 30 else 0 :][:20])
    for pattern, replacement in _SNIFFER_MASKS:
        sample = re.sub(pattern, replacement, sample)
    marks = [[mark for mark in line if mark in SEPARATORS] for line in sample.split("\n")]
    if 2 * sum(map(bool, marks)) < len(marks) and not all(marks[-2:]):
        return "\t"  # A single column, for which CleverCSV finds no dialect or a wrong one.
    if len(set(marks[0])) == 1 and all(line_marks == marks[0] for line_marks in marks):
        return marks[0][0]
    import clevercsv  # slow to import

    dialect = clevercsv.Sniffer().sniff(sample, delimiters=SEPARATORS)
    if dialect is None or re.fullmatch(r"[^,\n]+(\n-?[0-9]+,[0-9]+)+", sample):  # or one column of decimals
        raise TableError("Cannot detect the column separator. Set `separator`.")
    return dialect.delimiter or "\t"


def _iterate_rows(data: bytes, separator: str) -> Iterator[Row]:
    lines = _iterate_lines(data)
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for row in reader:
            if reader.line_num > line and any(_contains_rows(cell, separator, len(row)) for cell in row):
                raise TableError(
                    f"Line {line} opens a quote that makes one value of the rows up to line {reader.line_num}. "
                    "Remove the quote or, if it is a ditto mark, replace it with the value that it repeats."
                )
            yield row
            line = reader.line_num + 1
    except csv.Error as error:
        raise TableError(f"Line {line} cannot be read ({error}). Is a quote left open?") from None


def _contains_rows(cell: str, separator: str, width: int) -> bool:
    """Return True if most lines of a quoted ``cell`` are rows of ``width`` values with a number, and not prose."""
    first, *others = re.split(r"\r\n?|\n", cell)
    if not others:
        return False
    # The end of the first line and the start of the last have the separators of one row between them.
    lines = [line for line in (*others[:-1], f"{others[-1]} {first}") if line.strip()]
    rows = [line.split(separator) for line in lines[:HEAD_ROW_COUNT]]
    row_count = sum(len(row) >= max(width, 2) and CellType.NUMBER in map(classify_cell, row) for row in rows)
    return 2 * row_count > len(rows)


def _iterate_data_rows(data: bytes, separator: str, parsed_header: Header) -> Iterator[Row]:
    """Yield the data rows, with comments emptied. A row of another width raises, unless it is a footnote."""
    width, deferred_error = len(parsed_header.names), None
    has_final_newline = data.endswith((b"\n", b"\r"))
    row: Row = []
    rows = enumerate(
        islice(_iterate_rows(data, separator), parsed_header.start, None), parsed_header.start + 1
    )
    for line, row in rows:
        if not "".join(row).strip() or is_comment(row, width):
            yield []
            continue
        if len(row) >= width and not "".join(row[width:]).strip():
            if deferred_error:
                raise deferred_error
            yield row
            continue
        is_cut_short = len(row) < width and not has_final_newline and next(rows, None) is None
        width_error = TableError(
            f"Line {line} has {format_count(len(row), 'value')}, but the table has {width} columns."
            + " Is the file cut short?" * is_cut_short
            + " Does a value hold the separator?" * (len(row) > width)
        )
        if not has_final_newline or any(classify_cell(cell) is CellType.NUMBER for cell in row[:3]):
            raise width_error
        deferred_error = deferred_error or width_error
        yield [f"Note: {separator.join(row)}"]
    if data.count(b'"') % 2 and row and re.search(rb'(^|[,;\t| \n])"[^"]*$', data[data.rfind(b'"') - 1 :]):
        line = _count_lines(data[: data.rfind(b'"') + 1])
        raise TableError(f"Line {line} opens a quote that is never closed.")
