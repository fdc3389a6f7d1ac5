"""Deduplicate, look up and classify column names."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from branchlab._utils.formatting import format_unknown_name
from branchlab.errors import ParameterError

ColumnNames = str | Sequence[str] | None

_SUBJECT = "(patient|subject|participant|sample|specimen|cell|case|record|row|obs|donor|user|customer)"
_IDENTIFIER_NAME = (
    rf"(.* )?(ids?|uu?id|identifier|barcode|accession|mrn|rownames)|{_SUBJECT} ?(id|no|nr|code|key|name)"
)
_INTEGER_IDENTIFIER_NAME = (
    rf"{_IDENTIFIER_NAME}|{_SUBJECT}|(?!cell){_SUBJECT} ?num(ber)?|index|idx|name|level 0|id .*|#"
)


def normalize_text(text: object) -> str:
    """Convert ``text`` to a stripped string in Unicode normal form NFC."""
    return unicodedata.normalize("NFC", str(text)).strip()


def deduplicate_names(names: Iterable[object], excluded_names: Iterable[str] = ()) -> list[str]:
    """Name blank columns by their position, and add a numeric suffix to duplicates and ``excluded_names``.

    >>> deduplicate_names(["x", "", "x", "x_2"])
    ['x', 'column_2', 'x_3', 'x_2']
    """
    stems = [normalize_text(name) or f"column_{index}" for index, name in enumerate(names, 1)]
    used, reserved, result = set(excluded_names), set(stems), []
    suffix_counters: dict[str, int] = {}
    for stem in stems:
        name = stem
        while name in used or (name != stem and name in reserved):
            suffix_counters[stem] = suffix_counters.get(stem, 1) + 1
            name = f"{stem}_{suffix_counters[stem]}"
        used.add(name)
        result.append(name)
    return result


def resolve_names(requested: ColumnNames, known_names: Sequence[str], kind: str = "column") -> list[str]:
    """Resolve a list of names or a comma-separated string. ``first:last`` selects an inclusive range.

    >>> resolve_names("age, PC1:PC3", ["Age", "PC1", "PC2", "PC3", "PC4"])
    ['Age', 'PC1', 'PC2', 'PC3']
    """
    indices = {name: index for index, name in enumerate(known_names)}
    indices_by_folded_name: dict[str, list[int]] = {}
    for name, index in indices.items():
        indices_by_folded_name.setdefault(name.casefold(), []).append(index)

    def find_matches(name: str) -> list[int]:
        name = normalize_text(name)
        return [indices[name]] if name in indices else indices_by_folded_name.get(name.casefold(), [])

    def get_index(name: str) -> int:
        if len(find_matches(name)) != 1:
            raise ParameterError(format_unknown_name(name.strip(), known_names, kind))
        return find_matches(name)[0]

    if isinstance(requested, str):
        parts, requested = requested.split(","), []
        while parts:  # a name may contain commas, so the longest known name is matched first
            part_count = next(
                (n for n in range(min(len(parts), 8), 1, -1) if find_matches(",".join(parts[:n]))), 1
            )
            requested, parts = [*requested, ",".join(parts[:part_count])], parts[part_count:]
    selected: list[str] = []
    for name in filter(str.strip, map(str, () if requested is None else requested)):
        ends = name.split(":") if name.count(":") == 1 and not find_matches(name) else [name]
        end_indices = [get_index(end) for end in ends]
        selected += known_names[min(end_indices) : max(end_indices) + 1]
    return list(dict.fromkeys(selected))


def normalize_name(name: str) -> str:
    """Convert a name such as ``patientID`` or ``cell_no.`` to lower-case words, separated by spaces."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def is_identifier_name(name: str, is_integer: bool = False) -> bool:
    """Return True if ``name`` indicates an identifier. More names do if the column's values are integers.

    >>> [is_identifier_name(name) for name in ("PatientID", "sample no", "lipid", "Id2", "patient")]
    [True, True, False, False, False]
    """
    pattern = _INTEGER_IDENTIFIER_NAME if is_integer else _IDENTIFIER_NAME
    return bool(re.fullmatch(pattern, normalize_name(name) or name))
