"""Resolve what a user says about a trajectory to rows: its root, its tips, and the labels that name its lineages."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from branchlab._utils.formatting import format_count, format_list, format_unknown_name
from branchlab.analysis.external_validation import clean_labels
from branchlab.analysis.options import AnalysisOptions
from branchlab.errors import ParameterError
from branchlab.tables.alignment import align_rows
from branchlab.tables.names import deduplicate_names, normalize_text, resolve_names
from branchlab.trajectory.commitment import format_lineage

MAX_SUGGESTED_VALUES = 1000  # of a column, among which an error looks for the closest
MAX_ANNOTATION_VALUES = 100  # distinct values of a column that could hold cell types


@dataclass
class _Column:
    """A column in which to look up values. Its distinct values are normalised once, at the first look-up."""

    cells: pd.Series

    @cached_property
    def _encoding(self) -> tuple[np.ndarray, pd.Index]:
        codes, values = pd.factorize(self.cells)
        values = pd.Index(np.asarray(values)).infer_objects()
        return codes, values if values.dtype.kind in "iufb" else values.astype(str).map(normalize_text)

    @property
    def is_text(self) -> bool:
        return self._encoding[1].dtype.kind == "O"

    def match_value(self, text: str) -> np.ndarray:
        """Compare numbers by value, so that 0 matches 0.0, booleans in any case, and everything else as text."""
        codes, values = self._encoding
        if values.dtype.kind == "b":
            is_equal = values.astype(str).str.casefold() == text.casefold()
        else:
            is_equal = values == (text if self.is_text else pd.to_numeric(text, errors="coerce"))
        return np.append(is_equal, False)[codes]

    def create_unknown_value_error(self, value: str, argument: str) -> ParameterError:
        values = list(map(str, self._encoding[1][:MAX_SUGGESTED_VALUES]))
        message = format_unknown_name(value, values, f"value of {self.cells.name or 'labels'}")
        return ParameterError(f"Invalid `{argument}`: {message}")


@dataclass
class RowSelector:
    """Select the rows of ``annotations`` by an identifier, which is a value in ``identifiers``, or by a value.

    Each method's ``argument`` is the name of the user's parameter, for error messages.
    """

    identifiers: pd.DataFrame
    annotations: pd.DataFrame

    @cached_property
    def _columns(self) -> dict[str, _Column]:
        """The columns that ``COLUMN=VALUE`` can name. ``row`` counts from 1, unless a table has that column."""
        numbers = pd.DataFrame({"row": np.arange(1, len(self.annotations) + 1)})
        tables = numbers, self.annotations, self.identifiers
        return {str(name): _Column(cells) for table in tables for name, cells in table.items()}

    def get_column(self, name: str) -> pd.Series:
        """Return a column of either table."""
        return self._columns[name].cells

    def select_rows(self, selector: str | int, argument: str = "root") -> np.ndarray:
        """Return the mask of the rows that ``selector`` names.

        Text is an identifier, ``COLUMN=VALUE``, or a row's number from 1 if there are no identifiers. An integer is
        a row's index or its identifier, and must not be the index of one row and the identifier of another.

        >>> table = pd.DataFrame({"id": [7, 8, 9], "day": [0.0, 0.0, 2.0]})
        >>> selector = RowSelector(table[["id"]], table)
        >>> [selector.select_rows(root).nonzero()[0].tolist() for root in ("8", 9, 0, "day=0")]
        [[1], [2], [0], [0, 1]]
        """
        text, row_count = normalize_text(selector), len(self.annotations)
        identifiers = {name: self._columns[name] for name in self.identifiers}
        if not identifiers and isinstance(selector, str):
            identifiers = {"row": self._columns["row"]}
        matches = {
            name: mask for name, column in identifiers.items() if (mask := column.match_value(text)).any()
        }
        if not isinstance(selector, str) and -row_count <= selector < row_count:
            index_mask = np.arange(row_count) == selector % row_count
            for name, mask in matches.items():
                if (mask != index_mask).any():
                    raise ParameterError(
                        f"`{argument}` {selector} is the index of one row and the {name} of another. "
                        f"Write '{name}={selector}' or '{name}={identifiers[name].cells.iloc[selector]}'."
                    )
            return index_mask
        if matches:
            mask = np.any(list(matches.values()), axis=0)
            if mask.sum() > 1:
                raise ParameterError(
                    f"`{argument}` {selector!r} identifies {format_count(mask.sum(), 'row')}, by "
                    f"{format_list(matches)}. Write {f'{next(iter(matches))}={text}'!r} for all with that value."
                )
            return mask
        if "=" in text:
            return self._select_by_value(*self._split_condition(text, argument), argument)
        raise ParameterError(self._describe_unknown(selector, identifiers, argument))

    def find_root_column(self, root: Any) -> str | None:
        """Return the column that a valid ``root`` of the form ``COLUMN=VALUE`` names, and otherwise None."""
        if not isinstance(root, str) or "=" not in (text := normalize_text(root)):
            return None
        if any(self._columns[name].match_value(text).any() for name in self.identifiers):
            return None
        return self._split_condition(text, "root")[0]

    def select_label_column(self, root: Any) -> str | None:
        """Return the root's column if its values can name lineages: text that is not an identifier."""
        if (name := self.find_root_column(root)) is None or name in self.identifiers:
            return None
        return name if self._columns[name].is_text else None

    def select_tips(self, tips: Any, root: Any, labels: pd.Series | None) -> dict[str, np.ndarray] | None:
        """Map the name of each lineage to the mask of its tip, in the order of ``tips``.

        ``tips`` is a list of tips, one text with commas between them, or a dict from a name to a tip or to a list
        of tips to merge. A tip is a value of the root's column or of ``labels``, the text of ``select_rows``, a row
        index or a mask. In a list, a tip is named by its value or, if it is one row, by that row's label.

        >>> table = pd.DataFrame({"kind": ["stem", "B", "T, naive", "T, naive"]})
        >>> tips = RowSelector(table[[]], table).select_tips("T, naive,kind=B", "kind=stem", None)
        >>> {name: mask.nonzero()[0].tolist() for name, mask in tips.items()}
        {'T, naive': [2, 3], 'B': [1]}
        """
        if tips is None:
            return None
        root_column = self.find_root_column(root)
        value_columns = [] if root_column is None else [self._columns[root_column]]
        value_columns += [] if labels is None else [_Column(labels)]
        if isinstance(tips, Mapping):
            names = list(map(str, tips))
            masks = [self._merge_tips(tip, value_columns) for tip in tips.values()]
        else:
            names, masks = [], []
            for lineage, tip in enumerate(self._list_tips(tips, value_columns)):
                _check_unambiguous(tip, value_columns)
                name, mask = self._select_tip(tip, value_columns)
                if labels is not None and mask.sum() == 1 and pd.notna(label := labels.iloc[mask.argmax()]):
                    name = str(label)
                names.append(name or format_lineage(lineage))
                masks.append(mask)
        if not masks:
            raise ParameterError("tips must hold at least one tip, or be None.")
        return dict(zip(deduplicate_names(names), masks, strict=True))

    def format_rows(self, rows: Iterable[int]) -> list[str]:
        """Return a text for each of the indices ``rows`` that selects just that row, also as a tip."""
        name = next((name for name, cells in self.identifiers.items() if cells.is_unique), "row")
        values = map(str, self.get_column(name).iloc[list(rows)])
        # A bare number could also be a value of the root's column.
        return [f"{name}={value}" if value.isdecimal() else value for value in values]

    def _list_tips(self, tips: Any, value_columns: list[_Column]) -> list[Any]:
        """Split a text at its commas. A value may contain commas, so the longest known tip is matched first."""
        if not isinstance(tips, str):
            return list(tips) if np.iterable(tips) else [tips]
        parts = tips.split(",")
        texts: list[str] = []
        while parts:
            counts = range(len(parts), 1, -1)
            count = next(
                (count for count in counts if self._is_tip(",".join(parts[:count]), value_columns)), 1
            )
            texts, parts = [*texts, ",".join(parts[:count])], parts[count:]
        return list(filter(str.strip, texts))

    def _is_tip(self, text: str, value_columns: list[_Column]) -> bool:
        try:
            self._select_tip(text, value_columns)
        except ParameterError:
            return False
        return True

    def _merge_tips(self, tips: Any, value_columns: list[_Column]) -> np.ndarray:
        is_list = np.iterable(tips) and not isinstance(tips, str) and not _is_boolean(tips)
        mask = np.zeros(len(self.annotations), bool)
        for tip in tips if is_list else [tips]:
            mask |= self._select_tip(tip, value_columns)[1]
        return mask

    def _select_tip(self, tip: Any, value_columns: list[_Column]) -> tuple[str, np.ndarray]:
        """Return the name of one tip, which is empty unless it is text, and its mask."""
        row_count = len(self.annotations)
        if isinstance(tip, Integral) and not isinstance(tip, bool) and -row_count <= int(tip) < row_count:
            return "", np.arange(row_count) == int(tip) % row_count
        if _is_boolean(tip) and len(tip) == row_count:
            return "", pd.array(align_rows(tip, self.annotations.index), "boolean").to_numpy(
                bool, na_value=False
            )
        if not isinstance(tip, str):
            description = f"{len(tip):,} values" if np.ndim(tip) else repr(tip)
            raise ParameterError(
                f"tips must hold texts, row indices below {row_count:,} or boolean masks of that many rows, "
                f"got {description}."
            )
        text = normalize_text(tip)
        for column in value_columns:
            if (mask := column.match_value(text)).any():
                return text, mask
        try:
            mask = self.select_rows(text, "tips")
        except ParameterError:
            if "=" in text or not value_columns or self._find_column_with_value(text):
                raise
            raise value_columns[0].create_unknown_value_error(text, "tips") from None
        return self._split_condition(text, "tips")[1] if self.find_root_column(text) else text, mask

    def _split_condition(self, text: str, argument: str) -> tuple[str, str]:
        """Split ``text`` at the first equals sign that follows a column's name, since either side may contain one."""
        splits = [
            (text[:index].strip(), text[index + 1 :].strip())
            for index, each in enumerate(text)
            if each == "="
        ]
        name, value = next((split for split in splits if split[0] in self._columns), splits[0])
        try:
            (name,) = resolve_names([name], list(self._columns))
        except ValueError:
            message = format_unknown_name(name, list(self._columns), "column")
            raise ParameterError(f"Invalid `{argument}`: {message}") from None
        return name, value

    def _select_by_value(self, name: str, value: str, argument: str) -> np.ndarray:
        if not (mask := self._columns[name].match_value(value)).any():
            raise self._columns[name].create_unknown_value_error(value, argument)
        return mask

    def _find_column_with_value(self, text: str) -> str | None:
        names = (name for name, column in self._columns.items() if column.cells.dtype.kind in "Ob")
        return next((name for name in names if self._columns[name].match_value(text).any()), None)

    def _describe_unknown(self, selector: str | int, identifiers: dict[str, _Column], argument: str) -> str:
        text = normalize_text(selector)
        forms = [
            f"a row's identifier, such as {str(column.cells.iloc[0])!r}" for column in identifiers.values()
        ][:1]
        if not isinstance(selector, str):
            forms.insert(0, f"a row index below {len(self.annotations):,}")
        name = self._find_column_with_value(text)
        hint = f" Did you mean {f'{name}={text}'!r}?" if name else ""
        return f"{argument} must be {', or '.join([*forms, 'COLUMN=VALUE'])}, got {selector!r}.{hint}"


class TrajectoryArguments(NamedTuple):
    """The arguments of ``BranchFinder.infer_trajectory``."""

    root: np.ndarray
    tips: dict[str, np.ndarray] | None
    labels: pd.Series | None
    cyclic: bool


def resolve_trajectory_options(
    options: AnalysisOptions, selector: RowSelector, label_name: str | None, is_complete: np.ndarray
) -> TrajectoryArguments | None:
    """Resolve the options of ``analyze`` among the complete rows, or return None without a root.

    ``label_name`` is the column of known labels, if any.
    """
    if options.root is None:
        if options.tips is not None or options.cyclic:
            raise ParameterError(f"`{'cyclic' if options.cyclic else 'tips'}` needs a `root`, the first row.")
        return None
    if not (is_root := selector.select_rows(options.root)[is_complete]).any():
        raise ParameterError(f"`root` {options.root!r} selects only rows that have a missing feature.")
    label_name = label_name or selector.select_label_column(options.root)
    labels = None if label_name is None else clean_labels(selector.get_column(label_name))
    if (tips := selector.select_tips(options.tips, options.root, labels)) is not None:
        tips = {name: mask[is_complete] for name, mask in tips.items()}
        if empty_names := [name for name, mask in tips.items() if not mask.any()]:
            raise ParameterError(f"`tips` {empty_names[0]!r} selects no row that has all features.")
    return TrajectoryArguments(
        is_root, tips, None if labels is None else labels[is_complete], bool(options.cyclic)
    )


def _is_boolean(values: Any) -> bool:
    return np.ndim(values) == 1 and pd.api.types.infer_dtype(values) == "boolean"


def _check_unambiguous(tip: Any, value_columns: list[_Column]) -> None:
    """Raise ``ParameterError`` for an integer that is both a row index and a value, such as a cluster's number."""
    for column in value_columns if isinstance(tip, Integral) else []:
        if column.match_value(str(tip)).any():
            raise ParameterError(
                f"`tips` {tip} is both a row index and a value of {column.cells.name}. Write '{tip}' for the value, "
                f"or 'row={int(tip) + 1}' for the row."
            )


def list_annotation_columns(table: pd.DataFrame) -> list[str]:
    """List the columns of a few distinct texts, such as cell types. Those with "type" in their name come first."""
    names = [
        str(name)
        for name, cells in table.items()
        if cells.dtype.kind == "O" and 1 < cells.nunique() <= MAX_ANNOTATION_VALUES
    ]
    return sorted(names, key=lambda name: "type" not in name.casefold())
