"""Load a table from memory or, by its suffix, from a file. ``read_table`` is the public reader."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.sparse import issparse

from branchlab._utils.validation import check_choice
from branchlab.errors import InputError, ParameterError, TableError
from branchlab.tables.annotated import AnnotatedMatrix, is_anndata, open_h5ad
from branchlab.tables.arrays import convert_array, read_npy
from branchlab.tables.cells import build_frame
from branchlab.tables.grammar import format_value
from branchlab.tables.limits import check_shape, check_text_size
from branchlab.tables.loaded import LoadedTable
from branchlab.tables.names import ColumnNames, deduplicate_names
from branchlab.tables.numbers import ColumnTypeOptions, convert_text_columns

_SUFFIX_ALIASES = {".xlsm": ".xlsx", ".pq": ".parquet"}
_UNSUPPORTED_SUFFIX = re.compile(r"\.(xlsb?|ods|numbers|npz|pkl|pickle|rds|json|zip)")
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


def read_table(
    path: str | os.PathLike[str],
    *,
    sheet: str | None = None,
    embedding: str | None = None,
    numeric: ColumnNames = None,
    text: ColumnNames | Callable[[str], bool] = None,
    header: bool | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read delimited text, xlsx, Parquet, ``.npy``, or an embedding from ``.h5ad``.

    Titles, comments, units, empty rows and totals are skipped. Unnamed row names become the index.
    Ambiguous content raises an ``InputError``.

    Parameters
    ----------
    path : str or pathlib.Path
        The file. Its suffix selects the format.
    sheet : str, optional
        The sheet of a workbook. Required if several sheets hold numbers.
    embedding : str, optional
        The key in ``obsm``, or ``"X"`` for the matrix. By default ``X_pca``, or the only embedding.
    numeric : str or list of str, optional
        The columns that must be numeric. By default all that are mostly numeric, so stray text raises.
    text : str, list of str or callable, optional
        Columns to keep as text, or a predicate on a column's name. Identifiers such as 007 are always kept.
    header : bool, optional
        Whether the first row holds the column names. Detected by default.
    separator : str, optional
        One character, ``"tab"`` or ``"space"``. Detected by default.
    decimal : {".", ","}, optional
        The decimal mark. Detected by default.
    encoding : str, optional
        The text encoding, if it is not UTF-8, UTF-16 or Windows-1252.

    Returns
    -------
    pandas.DataFrame
        The table. Its ``attrs["notes"]`` describes what was skipped.

    Examples
    --------
    >>> from pathlib import Path
    >>> import branchlab as bl
    >>> path = Path("mice.csv")
    >>> _ = path.write_text("Mice, week 3\\n\\nmouse;weight\\n007;21,5\\n012;n/a\\n")
    >>> bl.read_table(path)
      mouse  weight
    0   007    21.5
    1   012     NaN
    """
    frame, notes = _read_file(
        path, ColumnTypeOptions(numeric, text), sheet, embedding, header, separator, decimal, encoding
    )
    frame.attrs["notes"] = notes
    return frame


def load_table(table: Any, type_options: ColumnTypeOptions, **read_options: Any) -> LoadedTable:
    """Convert a path, DataFrame, AnnData or array to a DataFrame with unique names.

    ``read_options`` are the other keyword arguments of ``read_table``.
    """
    if isinstance(table, str | os.PathLike):
        return _read_file(table, type_options, **read_options)
    notes: list[str] = []
    if is_anndata(table):
        table, notes = AnnotatedMatrix.from_anndata(table).read_frame(read_options.pop("embedding", None))
    elif issparse(table):
        raise TableError("The table is a sparse matrix. Pass anndata.AnnData(matrix), which stays sparse.")
    if read_options:
        raise ParameterError(f"`{next(iter(read_options))}` applies only to a file.")
    frame = table if isinstance(table, pd.DataFrame) else convert_array(np.asarray(table))
    return LoadedTable(normalize_frame(frame, type_options), notes)


def _read_file(
    path: str | os.PathLike[str],
    type_options: ColumnTypeOptions,
    sheet: str | None = None,
    embedding: str | None = None,
    header: bool | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> LoadedTable:
    file = Path(path).expanduser()
    type_options = type_options._replace(decimal=decimal and check_choice(decimal, "decimal", (".", ",")))
    separator = separator and _SEPARATOR_NAMES.get(separator, separator)
    if separator and (len(separator.encode()) > 1 or separator in '"\r\n'):
        raise ParameterError(f"separator must be one character, 'tab' or 'space', got {separator!r}.")
    suffix = _SUFFIX_ALIASES.get(file.suffix.lower(), file.suffix.lower())
    with _check_file(file):
        if _UNSUPPORTED_SUFFIX.fullmatch(suffix):
            raise TableError(f"{file.suffix} files are not read. Save the table as CSV, xlsx or Parquet.")
        for option, value, required_suffix in (("sheet", sheet, ".xlsx"), ("embedding", embedding, ".h5ad")):
            if value and suffix != required_suffix:
                raise ParameterError(f"`{option}` applies only to {required_suffix} files.")
        if suffix == ".h5ad":
            with open_h5ad(file) as data:
                frame, notes = data.read_frame(embedding)
            return LoadedTable(normalize_frame(frame, type_options), notes)
        if suffix == ".npy":
            return LoadedTable(normalize_frame(read_npy(file), type_options), [])
        if suffix == ".parquet":
            from branchlab.tables.parquet import read_parquet

            return LoadedTable(normalize_frame(read_parquet(file), type_options), [])
        if suffix == ".xlsx":
            from branchlab.tables.workbook import read_workbook

            return build_frame(read_workbook(file, sheet, header), type_options)
        from branchlab.tables.text import read_text

        return build_frame(read_text(file, encoding, separator, header), type_options)


def is_annotated(table: Any) -> bool:
    """Return True if ``table`` is an AnnData or the path of an ``.h5ad`` file."""
    return (
        Path(table).suffix.lower() == ".h5ad" if isinstance(table, str | os.PathLike) else is_anndata(table)
    )


@contextmanager
def open_annotated_matrix(table: Any) -> Iterator[AnnotatedMatrix]:
    """Access an AnnData, or open an ``.h5ad`` file."""
    if is_anndata(table):
        yield AnnotatedMatrix.from_anndata(table)
        return
    with _check_file(file := Path(table).expanduser()), open_h5ad(file) as data:
        yield data


@contextmanager
def _check_file(file: Path) -> Iterator[None]:
    """Check that ``file`` exists and is not empty, and prefix its name to each ``InputError`` of the block."""
    try:
        if not file.is_file():
            raise TableError("This is a directory." if file.is_dir() else f"There is no file {file}.")
        if not file.stat().st_size:
            raise TableError("The file is empty.")
        yield
    except InputError as error:
        raise type(error)(f"{file.name or file}: {error}") from None
    except (PermissionError, MemoryError) as error:
        cause = "Permission denied" if isinstance(error, PermissionError) else "It does not fit in memory"
        raise TableError(f"{file.name}: {cause}.") from None


def normalize_frame(frame: pd.DataFrame, type_options: ColumnTypeOptions) -> pd.DataFrame:
    """Return a copy of ``frame`` with unique column names, and with numeric text converted to numbers."""
    check_shape(*frame.shape)
    if frame.empty:
        raise TableError("The table is empty.")
    names = deduplicate_names(" ".join(map(str, name)) if isinstance(name, tuple) else name for name in frame)
    frame = frame.set_axis(names, axis=1)
    for name, cells in frame.loc[:, frame.dtypes.map(pd.api.types.is_object_dtype).to_numpy(bool)].items():
        if pd.api.types.infer_dtype(cells) != "integer":  # A None among integers would make them floats.
            frame[name] = cells.infer_objects()
        elif cells.dropna().abs().max() < 2**63:
            frame[name] = cells.astype("Int64")
    columns = {name: _convert_to_text(cells) for name, cells in frame.items()}
    for name, values in convert_text_columns(columns, type_options, lambda row: f"row {row + 1}").items():
        frame[name] = getattr(values, "array", values)
    return frame


def _convert_to_text(cells: pd.Series) -> pa.ChunkedArray | None:
    """Convert an untyped column to text, from which a number parses back exactly. Return None for a typed one."""
    if cells.dtype.kind not in "OSUV" or isinstance(cells.dtype, pd.CategoricalDtype):
        return None
    if pd.api.types.infer_dtype(cells) != "string":
        cells = pd.Series([format_value(cell) for cell in cells]).mask(cells.isna().to_numpy(), None)
    try:
        text = pa.array(cells, pa.large_string(), from_pandas=True)
    except UnicodeError as error:
        raise TableError(f"A column holds text that is not valid Unicode: {error}.") from None
    check_text_size(text.nbytes)  # Arrow's string type holds at most 2 GiB
    return pa.chunked_array([text.cast(pa.string())])
