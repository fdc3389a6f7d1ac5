"""Recognise a table whose observations are in columns, and transpose it."""

import re

import pandas as pd

from branchlab._utils.formatting import format_count, format_list
from branchlab.errors import TableError
from branchlab.tables.loaded import LoadedTable

MIN_COLUMNS = 20  # With fewer, the rows are more likely the observations, even if they are genes.
MAX_INSPECTED_NAMES = 1000
_OBSERVATION_NAME = re.compile(r"[ACGT]{12}|^(?i:cell|sample|patient|subject|spot|obs|GSM|SRR)[ _.-]?[0-9]+$")
_FEATURE_NAME = re.compile(
    r"^(?i:gene|feature|probe|protein|component|PC|OTU|ASV)[ _.-]?[0-9]+$|^ENS[A-Z]*[GT][0-9]{11}"
)
_FEATURE_HEADING = re.compile(r"(?i)(gene|feature|probe|symbol|transcript)s?([ _.-]?(id|name|symbol)s?)?")
_HOUSEKEEPING_GENES = {"ACTB", "B2M", "EEF1A1", "GAPDH", "MALAT1", "RPLP0", "TMSB4X"}


def check_orientation(frame: pd.DataFrame, features: list[str]) -> None:
    """Raise ``TableError`` if the names of the columns or rows show that each column is an observation."""
    if len(features) < MIN_COLUMNS:
        return
    row_names = _get_row_names(frame)
    if _match_most_names(_OBSERVATION_NAME, pd.Index(features)):
        evidence = f"The columns are named like observations ({format_list(features, 2)})"
    elif row_names is not None and (
        (row_names.nunique() > len(row_names) / 2 and _FEATURE_HEADING.fullmatch(str(row_names.name)))
        or _match_most_names(_FEATURE_NAME, row_names)
        or (row_names.is_unique and row_names.astype(str).str.upper().isin(_HOUSEKEEPING_GENES).any())
    ):
        evidence = f"The rows are named like features ({format_list(row_names[:2])})"
    else:
        return
    raise TableError(
        f"{evidence}, but each row must be one observation. Set `transpose` to analyse the "
        f"{format_count(len(features), 'column')}, or `transpose=False` to analyse the rows."
    )


def transpose_frame(table: LoadedTable) -> LoadedTable:
    """Make each numeric column a row. The index or the first text column names the new columns."""
    frame = table.frame
    row_names = _get_row_names(frame)
    if row_names is None:
        row_names = pd.Index([f"row_{number}" for number in range(1, len(frame) + 1)])
    numbers = frame.select_dtypes("number").drop(columns=[row_names.name], errors="ignore")
    transposed = pd.DataFrame(numbers.astype(float).to_numpy().T, numbers.columns, row_names)
    notes = [*table.notes, "Transposed the table, so that each column is an observation."]
    if skipped_names := [name for name in frame if name not in numbers and name != row_names.name]:
        notes.append(f"Skipped the columns without numbers: {format_list(skipped_names)}.")
    return LoadedTable(transposed, notes)


def _get_row_names(frame: pd.DataFrame) -> pd.Index | None:
    if frame.index.name or not frame.index.equals(pd.RangeIndex(len(frame))):
        return frame.index.to_flat_index()
    first_column = frame.iloc[:, 0]
    is_name = first_column.dtype.kind not in "iuf" or _FEATURE_HEADING.fullmatch(str(first_column.name))
    return pd.Index(first_column) if is_name else None


def _match_most_names(pattern: re.Pattern, names: pd.Index) -> bool:
    sample = names[:MAX_INSPECTED_NAMES]
    return 2 * sum(bool(pattern.search(str(name))) for name in sample) > len(sample)
