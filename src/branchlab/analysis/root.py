"""Resolve the text that names a trajectory's root: a row's identifier, or ``COLUMN=VALUE``."""

import numpy as np
import pandas as pd

from branchlab._utils.formatting import format_count, format_list, format_unknown_name
from branchlab.errors import ParameterError
from branchlab.tables.names import normalize_text, resolve_names


def select_root_rows(root: str | int, identifiers: pd.DataFrame, annotations: pd.DataFrame) -> np.ndarray:
    """Return the mask of the rows that ``root`` names.

    Text is a value in a column of ``identifiers``, or ``COLUMN=VALUE`` for a column of either table. An integer
    is a row's index or its identifier, and must not be the index of one row and the identifier of another.

    >>> table = pd.DataFrame({"id": [7, 8, 9], "day": [0.0, 0.0, 2.0]})
    >>> [select_root_rows(root, table[["id"]], table).nonzero()[0].tolist() for root in ("8", 9, 0, "day=0")]
    [[1], [2], [0], [0, 1]]
    """
    text, row_count = normalize_text(root), len(annotations)
    matches = {name: mask for name, cells in identifiers.items() if (mask := _match_value(cells, text)).any()}
    if not isinstance(root, str) and -row_count <= root < row_count:
        index_mask = np.arange(row_count) == root % row_count
        for name, mask in matches.items():
            if (mask != index_mask).any():
                raise ParameterError(
                    f"`root` {root} is the index of one row and the {name} of another. "
                    f"Write '{name}={root}' or '{name}={identifiers[name].iloc[root]}'."
                )
        return index_mask
    if matches:
        is_root = np.any(list(matches.values()), axis=0)
        if is_root.sum() > 1:
            raise ParameterError(
                f"`root` {root!r} identifies {format_count(is_root.sum(), 'row')}, by {format_list(matches)}. "
                f"Write {f'{next(iter(matches))}={text}'!r} to start from all with that value."
            )
        return is_root
    columns = {str(name): cells for table in (identifiers, annotations) for name, cells in table.items()}
    if "=" in text:
        return _select_by_value(text, columns)
    raise ParameterError(_describe_unknown_root(root, identifiers, columns))


def _select_by_value(text: str, columns: dict[str, pd.Series]) -> np.ndarray:
    """Split ``text`` at the first equals sign that follows a column's name, since either side may contain one."""
    splits = [
        (text[:index].strip(), text[index + 1 :].strip()) for index, each in enumerate(text) if each == "="
    ]
    name, value = next((split for split in splits if split[0] in columns), splits[0])
    try:
        (name,) = resolve_names([name], list(columns))
    except ValueError:
        raise ParameterError(
            f"Invalid `root`: {format_unknown_name(name, list(columns), 'column')}"
        ) from None
    if not (is_root := _match_value(columns[name], value)).any():
        values = [str(each) for each in columns[name].dropna().unique()[:1000]]
        raise ParameterError(f"Invalid `root`: {format_unknown_name(value, values, f'value of {name}')}")
    return is_root


def _match_value(cells: pd.Series, text: str) -> np.ndarray:
    """Compare numbers by value, so that 0 matches 0.0, booleans in any case, and everything else as text."""
    codes, values = pd.factorize(cells)
    values = pd.Index(np.asarray(values)).infer_objects()
    if values.dtype.kind in "iuf":
        is_equal = values == pd.to_numeric(text, errors="coerce")
    elif values.dtype.kind == "b":
        is_equal = values.astype(str).str.casefold() == text.casefold()
    else:
        is_equal = values.astype(str).map(normalize_text) == text
    return np.append(is_equal, False)[codes]


def _describe_unknown_root(root: str | int, identifiers: pd.DataFrame, columns: dict[str, pd.Series]) -> str:
    text = normalize_text(root)
    forms = [f"a row's identifier, such as {str(cells.iloc[0])!r}" for _, cells in identifiers.items()][:1]
    if not isinstance(root, str):
        forms.insert(0, f"a row index below {len(identifiers):,}")
    names = (
        name
        for name, cells in columns.items()
        if cells.dtype.kind in "Ob" and _match_value(cells, text).any()
    )
    hint = f" Did you mean {f'{name}={text}'!r}?" if (name := next(names, None)) else ""
    return f"root must be {', or '.join([*forms, 'COLUMN=VALUE'])}, got {root!r}.{hint}"
