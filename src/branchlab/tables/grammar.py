"""The spellings of numbers and of missing values."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from enum import Enum, auto
from numbers import Real

import numpy as np
import pandas as pd

# These also mean "missing" in a column of known labels.
NOT_AVAILABLE_TOKENS = ("NA", "N/A", "#N/A", "NaN", "nan")

# In lower case. They apply only to numeric columns: in a text column, NA may be Namibia.
MISSING_TOKENS = frozenset(
    [
        *map(str.lower, NOT_AVAILABLE_TOKENS),
        *("", "n.a.", "-nan", "<na>", "null", "none", "missing", "\\n", "?", ".", "-", "--", "\N{EM DASH}"),
        *("#na", "#nv", "#div/0!", "#value!", "#num!", "#ref!", "#name?"),
    ]
)

EXPONENT_PATTERN = "(?:[eE][+-]?[0-9]+)?"
DECIMAL_FRACTION = re.compile(r"-?[0-9]*[.,][0-9]+")
# The captured mark cannot be a thousands separator: 1.25 and 0,250 match, and 1.250 does not.
UNAMBIGUOUS_DECIMAL = re.compile(rf"-?(?:0|[0-9]+(?![.,][0-9]{{3}}$))([.,])[0-9]+{EXPONENT_PATTERN}")


class CellType(Enum):
    """What the text of one cell represents."""

    MISSING = auto()
    NUMBER = auto()
    TEXT = auto()


def _build_number_pattern(thousands_mark: str, decimal_mark: str) -> str:
    integer = f"([0-9]+|[1-9][0-9]{{0,2}}([{thousands_mark}][0-9]{{3}})+)"
    mantissa = f"({integer}([{decimal_mark}][0-9]*)?|[{decimal_mark}][0-9]+)"
    return f"^[+-]?({mantissa}{EXPONENT_PATTERN}|inf|infinity)$"


# By decimal mark. These and NORMALIZATIONS are valid both in Python and in Arrow's RE2.
NUMBER_PATTERNS = {".": _build_number_pattern(",", "."), ",": _build_number_pattern(".", ",")}

# These rewrite typographic minus signs, accounting negatives, units and spaced thousands.
NORMALIZATIONS = (
    ("[\N{MINUS SIGN}\N{EN DASH}]", "-"),
    (r"^\(([0-9.,' ]+)\)$", r"-\1"),
    (r"^([0-9.,' ]+)-$", r"-\1"),
    (r"^(-?)[$€£] ?| ?[%$€£]$", r"\1"),
    *[("([0-9])[ '\N{RIGHT SINGLE QUOTATION MARK}]([0-9]{3})\\b", r"\1\2")] * 2,  # matches cannot overlap
)

_ANY_NUMBER = re.compile("|".join(NUMBER_PATTERNS.values()))
_COMPILED_NORMALIZATIONS = [(re.compile(pattern), replacement) for pattern, replacement in NORMALIZATIONS]


def classify_cell(cell: str) -> CellType:
    """Classify the text of one cell, accepting either decimal mark."""
    cell = unicodedata.normalize("NFKC", cell).strip().lower()
    if not _ANY_NUMBER.match(cell):
        for pattern, replacement in _COMPILED_NORMALIZATIONS:
            cell = pattern.sub(replacement, cell)
    if cell in MISSING_TOKENS:
        return CellType.MISSING
    return CellType.NUMBER if _ANY_NUMBER.match(cell) else CellType.TEXT


def parse_plain_numbers(cells: Sequence[str | None]) -> np.ndarray:
    """Parse finite numbers with either decimal mark, to recognise a header or a footer. Any other cell is NaN."""
    texts = [unicodedata.normalize("NFKC", cell or "").replace(",", ".") for cell in cells]
    values = pd.to_numeric(np.array(texts, object), errors="coerce")
    return np.where(np.isfinite(values), values, np.nan)


def format_value(value: object) -> str:
    """Format a typed value as text that parses back to it, under either decimal convention.

    >>> [format_value(value) for value in (Decimal("7.808"), 0.5, b"ab", bytes(range(6)))]
    ['7.8080', '0.5', 'ab', '00010203-0405']
    """
    if isinstance(value, bytes):
        text = value.decode(errors="surrogateescape")
        return text if text.isprintable() else value.hex("-", -4)
    text = "" if value is None else str(value).strip()
    if isinstance(value, Real | Decimal) and re.search(r"\.[0-9]{3}$", text):
        return f"{text}0"  # The point in 1.234 could be a thousands separator, but not the one in 1.2340.
    return text.removesuffix(" 00:00:00") if isinstance(value, datetime) else text
