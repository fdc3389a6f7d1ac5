"""The size limits of a table."""

from branchlab.errors import TableError

MAX_ROWS = 2_000_000
MAX_COLUMNS = 50_000
MAX_CELLS = 200_000_000
MAX_TEXT_BYTES = 2_000_000_000  # also of a workbook, once unpacked


def check_shape(n_rows: int, n_columns: int) -> None:
    """Raise ``TableError`` if a shape exceeds the limits. Readers call this before loading the values."""
    for count, limit, unit, advice in (
        (n_rows, MAX_ROWS, "rows", "Take a random sample of the rows."),
        (n_columns, MAX_COLUMNS, "columns", "Save it with a row for each observation."),
        (n_rows * n_columns, MAX_CELLS, "cells", "Pass an embedding, such as principal components."),
    ):
        if count > limit:
            raise TableError(f"The table has {count:,} {unit}, and the limit is {limit:,}. {advice}")


def check_text_size(n_bytes: int) -> None:
    """Raise ``TableError`` if ``n_bytes`` exceeds ``MAX_TEXT_BYTES``."""
    if n_bytes > MAX_TEXT_BYTES:
        raise TableError(f"The table holds more than the limit of {MAX_TEXT_BYTES / 1e9:g} GB of text.")
