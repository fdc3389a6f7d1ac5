"""Format counts, lists and suggestions for messages and reports."""

import math
import textwrap
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


def pluralize(noun: str, count: int) -> str:
    """Return ``noun`` in the plural unless ``count`` is 1."""
    return noun if count == 1 else noun + ("es" if noun.endswith(("ch", "ss")) else "s")


def format_count(count: int, noun: str) -> str:
    """Format a count followed by its noun.

    >>> format_count(1, "row"), format_count(1200, "branch")
    ('1 row', '1,200 branches')
    """
    return f"{count:,} {pluralize(noun, count)}"


def format_list(items: Iterable[object], max_count: int = 12) -> str:
    """Join the first ``max_count`` items with commas, and count the remainder.

    >>> format_list("abcd", 2)
    'a, b and 2 more'
    """
    texts = [" ".join(str(item).split()) for item in items]
    remainder = f" and {len(texts) - max_count:,} more" if len(texts) > max_count else ""
    return ", ".join(texts[:max_count]) + remainder


def format_number(value: float, spec: str) -> str:
    """Format ``value`` with ``spec``, and NaN as a dash."""
    return "\N{EN DASH}" if math.isnan(value) else format(value, f"z{spec}")


def format_p_value(p: float) -> str:
    """Format a p-value with two significant digits, or as a bound if it is below 0.0001. NaN is a dash.

    >>> format_p_value(0.0312), format_p_value(1e-30)
    ('0.031', '< 0.0001')
    """
    return "< 0.0001" if p < 1e-4 else format_number(p, ".2g")


def format_p_relation(p: float) -> str:
    """Format a p-value as "p = 0.031" or "p < 0.0001"."""
    return f"p {'= ' * bool(p >= 1e-4)}{format_p_value(p)}"


def format_unknown_name(name: str, known_names: Sequence[str], kind: str) -> str:
    """Report an unknown name, with the closest of ``known_names`` or else a list of them."""
    matches = get_close_matches(str(name), known_names, n=1)
    hint = f"Did you mean {matches[0]!r}?" if matches else f"Choose from: {format_list(known_names, 30)}."
    return f"Unknown {kind} {name!r}. {hint}"


def wrap_lines(text: str) -> str:
    """Wrap each line of ``text`` at 100 characters."""
    return "\n".join(textwrap.fill(line, 100) for line in text.splitlines())


def print_wrapped(text: str) -> None:
    """Print ``text`` with each line wrapped at 100 characters."""
    print(wrap_lines(text))


def show_table(table: "pd.DataFrame", empty_message: str) -> "pd.DataFrame | None":
    """Return ``table`` for a notebook to display or, if it has no rows, print ``empty_message`` instead."""
    if len(table):
        return table
    print_wrapped(empty_message)
    return None


def join_tuples(frame: "pd.DataFrame") -> "pd.DataFrame":
    """Convert each tuple to its items separated by spaces, and each pair within one to ``a-b``.

    >>> import pandas as pd
    >>> join_tuples(pd.DataFrame({"meets": [(1, 2)], "bridges": [((0, 1), (1, 3))]})).iloc[0].tolist()
    ['1 2', '0-1 1-3']
    """

    def join_items(items: tuple) -> str:
        return " ".join("-".join(map(str, item)) if isinstance(item, tuple) else str(item) for item in items)

    names = [name for name, cells in frame.items() if len(cells) and isinstance(cells.iloc[0], tuple)]
    return frame.assign(**{name: frame[name].map(join_items) for name in names})
