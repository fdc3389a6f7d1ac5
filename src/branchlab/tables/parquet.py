"""Read Parquet files."""

from itertools import accumulate
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from branchlab._utils.formatting import format_list
from branchlab.errors import TableError
from branchlab.tables.arrays import convert_array
from branchlab.tables.limits import MAX_TEXT_BYTES, check_shape, check_text_size
from branchlab.tables.read_errors import translate_read_errors


def read_parquet(path: Path) -> pd.DataFrame:
    """Read a Parquet file. A column of equal-length float lists is expanded to one column per element."""
    with translate_read_errors("Parquet", b"PAR1", path), pyarrow.parquet.ParquetFile(path) as file:
        _check_parquet_size(file)
        table = file.read()
        # Arrow would convert integers with nulls to floats, and cannot restore pandas' own list types.
        frame = table.to_pandas(
            integer_object_nulls=True,
            types_mapper=lambda dtype: pd.ArrowDtype(dtype) if _is_list(dtype) else None,
        )
    vector_names = {
        f.name for f in table.schema if _is_list(f.type) and pa.types.is_floating(f.type.value_type)
    }
    if not vector_names:
        return frame
    columns = [
        _expand_vector_column(cells) if name in vector_names else cells for name, cells in frame.items()
    ]
    return pd.concat(columns, axis=1)


def _check_parquet_size(file: pyarrow.parquet.ParquetFile) -> None:
    """Check the limits in bounded memory. The metadata give the size of a repeated string only once."""
    metadata = file.metadata
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    chunks = [group.column(index) for group in groups for index in range(group.num_columns)]
    check_shape(metadata.num_rows, sum(chunk.num_values for chunk in chunks) // max(metadata.num_rows, 1))
    sizes = [(c.path_in_schema, c.total_uncompressed_size) for c in chunks if "BYTE_ARRAY" in c.physical_type]
    if sizes:
        check_text_size(sum(size for _, size in sizes))
        # No value is longer than its chunk, so no batch of a column exceeds the limit.
        batch_size = min(1024, MAX_TEXT_BYTES // max(1, *(size for _, size in sizes)))
        for byte_count in accumulate(
            batch.nbytes for batch in file.iter_batches(batch_size, columns=list(dict(sizes)))
        ):
            check_text_size(byte_count)


def _is_list(dtype: pa.DataType) -> bool:
    return isinstance(dtype, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _expand_vector_column(cells: pd.Series) -> pd.DataFrame:
    lengths = sorted(set(cells.list.len().dropna()))
    if len(lengths) > 1:
        raise TableError(f"Column {cells.name!r} holds lists of different lengths: {format_list(lengths)}.")
    elements = np.asarray(pc.list_flatten(pa.array(cells)))
    values = np.full((len(cells), max(lengths, default=0)), np.nan, elements.dtype)
    values[cells.notna()] = elements.reshape(cells.count(), values.shape[1])
    return convert_array(values, str(cells.name)).set_axis(cells.index)
