"""The report's tables as plain data, with the width below which a page stacks their cells."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from branchlab._utils.formatting import format_number

# In em. The character widths are those of DejaVu Sans, the widest common system font.
CHARACTER_WIDTH, BOLD_CHARACTER_WIDTH, SWATCH_WIDTH, CELL_PADDING = 0.64, 0.68, 1.1, 1.2
MIN_WRAPPED_LENGTH = 13  # characters; a column of longer texts wraps, but gets at least this width
MAX_VISIBLE_ROWS = 40


class Cell(NamedTuple):
    """The content of a table cell.

    ``color`` is the palette index of a swatch before ``text``. ``shade`` in [-1, 1] tints the background, blue
    if negative and orange if positive. ``is_text`` cells wrap and are left-aligned. ``parts`` follow ``text``.
    """

    text: str = ""
    color: int | None = None
    shade: float = 0.0
    is_text: bool = False
    tooltip: str = ""
    parts: tuple[Any, ...] = ()


class Table(NamedTuple):
    """A table that needs ``width`` em. ``span_title`` heads all columns but the first."""

    titles: list[Cell]
    rows: list[list[Cell]]
    width: float
    visible_count: int
    span_title: str


def create_table(
    columns: Mapping[str, Sequence[Cell]] | Iterable[tuple[Cell, Sequence[Cell]]],
    visible_count: int = MAX_VISIBLE_ROWS,
    span_title: str = "",
) -> Table:
    """Create a table from its titles and columns. On screen, rows after ``visible_count`` are collapsed."""
    pairs = (
        [(Cell(title), cells) for title, cells in columns.items()]
        if isinstance(columns, Mapping)
        else list(columns)
    )
    titles = [title._replace(is_text=any(cell.is_text for cell in cells)) for title, cells in pairs]
    rows = [list(row) for row in zip(*(cells for _, cells in pairs), strict=True)]
    width = sum(_estimate_column_width(title, cells) for title, cells in pairs)
    return Table(titles, rows, round(width, 1), visible_count, span_title)


def create_number_cells(values: Iterable[float], spec: str = ",.0f") -> list[Cell]:
    """Format ``values`` with the format specification ``spec``."""
    return [Cell(format_number(value, spec)) for value in values]


def create_text_cells(texts: Iterable[str]) -> list[Cell]:
    """Create cells that wrap. An empty text is a dash."""
    return [Cell(text or "\N{EN DASH}", is_text=True) for text in texts]


def create_label_cells(labels: Iterable[int]) -> list[Cell]:
    """Show each label beside its colour."""
    return [Cell(str(label) if label >= 0 else "-1 (noise)", int(label)) for label in labels]


def _estimate_column_width(title: Cell, cells: Sequence[Cell]) -> float:
    title_length = min(max(map(len, title.text.split()), default=0), MIN_WRAPPED_LENGTH)
    widths = [BOLD_CHARACTER_WIDTH * title_length + SWATCH_WIDTH * (title.color is not None)]
    for cell in cells:
        length = min(len(cell.text), MIN_WRAPPED_LENGTH) if cell.is_text else len(cell.text)
        widths.append(CHARACTER_WIDTH * length + SWATCH_WIDTH * (cell.color is not None))
    return max(widths) + CELL_PADDING
