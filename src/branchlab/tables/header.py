"""Find the column names and the first data row among the first rows of a file or sheet."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate, dropwhile
from operator import not_
from statistics import mode
from typing import NamedTuple

import numpy as np

from branchlab._utils.formatting import format_count
from branchlab.errors import TableError
from branchlab.tables.grammar import DECIMAL_FRACTION, CellType, classify_cell, parse_plain_numbers
from branchlab.tables.names import is_identifier_name

HEAD_ROW_COUNT = 300
_MAX_INSPECTED_COLUMNS = 60
_MIN_RANGE_ROWS = 5  # The range of fewer rows says little about a column.

Row = list[str]


class Header(NamedTuple):
    """The column names (blank if unnamed), the index of the first data row, and notes on skipped rows."""

    names: Row
    start: int
    notes: list[str]


class _DataProfile(NamedTuple):
    """A sample of data rows, their width, and the indices of their non-empty and numeric columns."""

    rows: list[Row]
    width: int
    filled_columns: list[int]
    numeric_columns: list[int]

    def count_types(self, row: Row) -> Counter[CellType]:
        return Counter(classify_cell(row[column]) for column in self.numeric_columns if column < len(row))

    def is_mostly_filled(self, row: Row) -> bool:
        filled_count = sum(bool(row[column]) for column in self.filled_columns if column < len(row))
        return 2 * filled_count > len(self.filled_columns)

    def is_data_row(self, row: Row) -> bool:
        type_counts = self.count_types(row)
        is_mostly_numeric = type_counts[CellType.NUMBER] > type_counts[CellType.TEXT]
        return len(row) >= self.width - 1 and self.is_mostly_filled(row) and is_mostly_numeric


def find_header(rows: list[Row], header: bool | None = None) -> Header:
    """Parse the first rows of a table. ``header`` overrides the detection of a header row.

    >>> find_header([["Results"], [], ["x", "y"], ["mm", "kg"], ["1", "2"], ["3", "4"]])[:2]
    (['x', 'y'], 4)
    """
    rows = [[cell.strip() for cell in row] for row in rows]
    filled_rows = [row_index for row_index, row in enumerate(rows) if any(row)]
    if not filled_rows:
        raise TableError("The table is empty.")
    profile = _profile_data([rows[row_index] for row_index in filled_rows])
    first = _find_first_data_row(rows, filled_rows, profile)
    rows_above = [row_index for row_index in filled_rows if first is None or row_index < first]
    header_row = None if header is False else _find_header_row(rows, rows_above, profile)
    if header_row is None and first is not None and header is not False:
        header_row = first if header or _is_numeric_header(rows[first], rows[first + 1 :], profile) else None
    if header_row is None:
        start = filled_rows[0] if first is None else first
        while (
            start and len(row := rows[start - 1]) == profile.width and _is_incomplete_data_row(row, profile)
        ):
            start -= 1
        notes = ["No header was found, so the columns are numbered.", *_describe_skipped_rows(rows[:start])]
        return Header([""] * profile.width, start, notes)
    notes, start = _describe_skipped_rows(rows[:header_row]), header_row + 1
    names = _align_names(_strip_comment_marker(rows[header_row], profile.width), header_row, profile)
    level_rows = {index for index in rows_above if first is not None and len(rows[index]) == profile.width}
    if header_row - 1 in level_rows and (joined := _join_header_levels(names, rows[header_row - 1], names)):
        names, notes = joined, _describe_skipped_rows(rows[: header_row - 1])
    elif start in level_rows and (joined := _join_header_levels(names, names, rows[start])):
        names, start = joined, start + 1
    if start in level_rows and start - 2 in level_rows and _is_index_name_row(rows[start], names):
        names, start = [name or cell for name, cell in zip(names, rows[start], strict=True)], start + 1
    if start in rows_above and first is not None and _is_units_row(rows[start], profile):
        notes.append(f"Line {start + 1} was read as units, and skipped.")
        start += 1
    return Header(names, start, notes)


def _join_header_levels(names: Row, upper: Row, lower: Row) -> Row | None:
    """Join two header rows if that makes ``names`` distinct. A blank in ``upper`` continues a merged cell."""
    groups: Iterator[str] = accumulate(upper, lambda previous, cell: cell or previous)
    joined = [
        f"{group} {cell}".strip() if cell else own
        for group, own, cell in zip(groups, upper, lower, strict=True)
    ]
    has_duplicates = [len(set(row) - {""}) < sum(map(bool, row)) for row in (names, joined)]
    return (
        joined
        if has_duplicates == [True, False] and CellType.NUMBER not in map(classify_cell, upper)
        else None
    )


def _is_index_name_row(row: Row, names: Row) -> bool:
    """Return True if ``row`` fills just the unnamed columns, as pandas writes it below several header rows."""
    return all(bool(name) != bool(cell) for name, cell in zip(names, row, strict=True))


def is_comment(row: Row, width: int) -> bool:
    """Return True if ``row`` is a comment. A full-width row that starts with #N/A or #12 is data."""
    if not row or not row[0].lstrip().startswith(("#", "```")):
        return False
    return len(row) != width or not any(row[1:]) or row[0].lstrip().startswith("# ")


def _profile_data(rows: list[Row]) -> _DataProfile:
    """Profile the later half of ``rows``, which lies below any title."""
    rows = [row for row in rows if not row[0].startswith(("# ", "```")) and row[0] != "#"] or rows
    data_rows = rows[min(len(rows) // 2, len(rows) - 1) if len(rows) > 8 else min(1, len(rows) - 1) :]
    widths = [len(row) for row in data_rows if len(row) > 1]
    width = mode(widths) if 2 * len(widths) >= len(data_rows) else 1
    data_rows = [row for row in data_rows if len(row) == width][:40]
    filled_columns = [column for column in range(width) if any(row[column] for row in data_rows)]
    filled_columns = filled_columns[:: len(filled_columns) // _MAX_INSPECTED_COLUMNS + 1]
    counts = {column: Counter(classify_cell(row[column]) for row in data_rows) for column in filled_columns}
    numeric_columns = [
        c for c in filled_columns if counts[c][CellType.NUMBER] >= max(counts[c][CellType.TEXT], 1)
    ]
    return _DataProfile(data_rows, width, filled_columns, numeric_columns)


def _find_first_data_row(rows: list[Row], filled_rows: list[int], profile: _DataProfile) -> int | None:
    """Find the first numeric row. A partial one above the header, such as "Gain, 1.5", does not count."""
    first = None
    for row_index in filled_rows:
        row = rows[row_index]
        if profile.is_data_row(row) and not is_comment(row, profile.width):
            first = row_index if first is None else first
            if len(row) >= profile.width and all(row[column] for column in profile.filled_columns):
                break
        elif (
            len(row) == profile.width
            and profile.count_types(row)[CellType.TEXT] == len(profile.numeric_columns) > 1
            and row_index < 30
        ):
            first = None
    return first


def _find_header_row(rows: list[Row], rows_above: list[int], profile: _DataProfile) -> int | None:
    """Select the row above the data with the most distinct names. Titles, groups and units have fewer."""

    def score_row(row_index: int) -> tuple:
        names = _strip_comment_marker(rows[row_index], profile.width)
        has_data_width = len(names) in (profile.width, profile.width - 1)
        breaks_below = sum(
            not any(row) or _has_leading_digits(row) for row in rows[row_index + 1 : rows_above[-1]]
        )
        is_uncommented = not is_comment(rows[row_index], profile.width) and names[0][:1] != "#"
        name_count = len(set(names) - {""})
        return (
            has_data_width,
            name_count,
            not _has_leading_digits(names),
            is_uncommented,
            -breaks_below,
            -row_index,
        )

    candidates = []
    for row_index in rows_above:
        names = _strip_comment_marker(rows[row_index], profile.width)
        has_data_width = len(names) == profile.width
        is_followed_by_blank = not any(map(any, rows[row_index + 1 : row_index + 2]))
        if is_comment(rows[row_index], profile.width) and not (
            has_data_width and row_index == rows_above[-1]
        ):
            continue
        if profile.numeric_columns and not has_data_width and (is_followed_by_blank or len(names) == 1):
            continue  # a title
        names = [""] * (len(names) == profile.width - 1 and len(profile.filled_columns) > 1) + names
        if (profile.is_mostly_filled(names) or _is_header_with_index(names)) and not _is_incomplete_data_row(
            names, profile
        ):
            candidates.append(row_index)
    if not profile.numeric_columns:
        return next(iter(candidates), rows_above[0])
    return max(candidates, key=score_row, default=None)


def _is_header_with_index(row: Row) -> bool:
    names = list(dropwhile(not_, row))
    return all(names) and len(names) >= min(2, len(row) - 1)


def _has_leading_digits(row: Row) -> bool:
    return any(cell[:1].isdigit() for cell in row)


def _is_incomplete_data_row(row: Row, profile: _DataProfile) -> bool:
    """Return True if ``row`` is data with missing values, or with some text beside its decimal numbers."""
    cells = [row[column] for column in profile.numeric_columns if column < len(row)]
    fraction_count = sum(bool(DECIMAL_FRACTION.fullmatch(cell)) for cell in cells)
    return any(cells) and profile.count_types(row)[CellType.TEXT] <= fraction_count


def _is_numeric_header(row: Row, rows_below: list[Row], profile: _DataProfile) -> bool:
    """Return True if a numeric row holds names, such as 0, 1, 2, or years, or wavelengths."""
    if len(row) == profile.width - 1:
        return True
    if is_identifier_name(row[0], is_integer=True) and not re.search(r"\d", row[0]):
        return all(other is row or other[0] != row[0] for other in profile.rows)
    columns = [column for column in profile.numeric_columns if classify_cell(row[column]) is CellType.NUMBER]
    differences = np.diff(values := _parse_numbers([row], columns)[0])
    if not len(differences) or not _is_monotonic(differences):
        return False
    others = [other for other in profile.rows if other is not row]
    is_integral = all(row[column].isdigit() for column in columns)
    has_fractions_below = not any(
        other[column].lstrip("-").isdigit() for other in others for column in columns
    )
    values_below = _parse_numbers([other for other in rows_below if len(other) == len(row)], columns)
    differences_below = np.diff(values_below)
    return (
        (not row[0] and all(other[0] for other in others))
        or (is_integral and bool(profile.count_types(row)[CellType.TEXT]))
        or (is_integral and has_fractions_below and (differences[0] == 1 or len(differences) > 1))
        or (len(differences) >= 2 and _is_far_outside(values, values_below))
        or (
            len(differences) >= 3
            and _is_constant(differences)
            and _is_constant(differences_below).sum() <= len(values_below) / 10
        )
        or (len(differences) >= 9 and not _is_monotonic(differences_below).any())
    )


def _parse_numbers(rows: list[Row], columns: list[int]) -> np.ndarray:
    cells = [row[column] for row in rows for column in columns]
    return parse_plain_numbers(cells).reshape(len(rows), len(columns))


def _is_monotonic(differences: np.ndarray) -> np.ndarray:
    return np.logical_or((differences > 0).all(axis=-1), (differences < 0).all(axis=-1))


def _is_constant(differences: np.ndarray) -> np.ndarray:
    return np.isclose(differences, differences[..., :1], atol=0).all(axis=-1)


def _is_far_outside(values: np.ndarray, other_rows: np.ndarray) -> bool:
    """Return True if each of ``values`` is farther from its column of ``other_rows`` than that column is wide."""
    if len(other_rows) < _MIN_RANGE_ROWS:
        return False
    low, high = np.fmin.reduce(other_rows), np.fmax.reduce(other_rows)
    return bool((np.maximum(low - values, values - high) > high - low).all())


def _is_units_row(row: Row, profile: _DataProfile) -> bool:
    """Return True if ``row`` has text only above numeric columns. A row with its own identifier is data."""
    text_columns = set(profile.filled_columns) - set(profile.numeric_columns)
    others = [row[column] for column in text_columns if column < len(row)]
    type_counts = profile.count_types(row)
    return (
        not type_counts[CellType.NUMBER]
        and all(re.fullmatch(r"|-|units?:?|[(\[].*[)\]]", cell.lower()) for cell in others)
        and bool(type_counts[CellType.TEXT] or (others and "-" in row))
    )


def _strip_comment_marker(row: Row, width: int) -> Row:
    """Remove the comment marker that ``numpy.savetxt`` writes before the names."""
    if row[0] == "#" and len(row) > width:
        return row[1:]
    return [row[0].removeprefix("# ").strip(), *row[1:]]


def _align_names(names: Row, row_index: int, profile: _DataProfile) -> Row:
    names = ["" if re.fullmatch(r"Unnamed: \d+", name) else name for name in names]
    if not any(names[profile.width :]) and not any(any(row[len(names) :]) for row in profile.rows):
        return (names + [""] * profile.width)[: profile.width]
    # R's write.table omits the heading of the row names. Decimals in that column mean that a name is missing.
    if len(names) == profile.width - 1 and not any(DECIMAL_FRACTION.fullmatch(r[0]) for r in profile.rows):
        return ["", *names]
    raise TableError(
        f"The header on line {row_index + 1} has {len(names)} names, but the rows have {profile.width} values. "
        "Put quotes around any name or value that holds the separator."
    )


def _describe_skipped_rows(rows: list[Row]) -> list[str]:
    count = sum(map(any, rows))
    return [f"Skipped {format_count(count, 'line')} above the table."] if count else []
