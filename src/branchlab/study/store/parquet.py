"""Encode and read Parquet files with branchlab's provenance metadata."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from branchlab import __version__
from branchlab.errors import DamagedFileError, StoreError

FORMAT_VERSION = 1
LIBRARIES = ("pyflasc", "hdbscan", "scikit-learn", "scipy", "numpy", "numba")
METADATA_KEY = b"branchlab"


def encode_table(
    table: pa.Table, parameters: dict[str, Any], dictionary_columns: Sequence[str] = (), **metadata: Any
) -> bytes:
    """Serialise ``table`` with ``metadata``, the format version, ``parameters`` and the library versions.

    ``dictionary_columns`` lists the columns to dictionary-encode.
    """
    metadata |= {
        "format_version": FORMAT_VERSION,
        "parameters": parameters,
        "versions": get_library_versions(),
    }
    sink = pa.BufferOutputStream()
    pq.write_table(
        table.replace_schema_metadata({METADATA_KEY: json.dumps(metadata)}),
        sink,
        compression="zstd",
        use_dictionary=list(dictionary_columns),
        write_statistics=False,
        write_page_checksum=True,
    )
    return sink.getvalue().to_pybytes()


def read_metadata(path: Path) -> dict[str, Any]:
    """Read the metadata of a file from its footer."""
    with _open_file(path) as (_, metadata):
        return metadata


def read_columns(path: Path, columns: list[str] | None = None) -> pa.Table:
    """Read ``columns`` of a file, by default all."""
    with _open_file(path) as (file, _):
        return file.read(columns)


@cache
def get_library_versions() -> dict[str, str]:
    """Return the version of each library that results depend on."""
    return {"branchlab": __version__} | {name: version(name) for name in LIBRARIES}


@contextmanager
def _open_file(path: Path) -> Iterator[tuple[pq.ParquetFile, dict[str, Any]]]:
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            metadata = json.loads(file.metadata.metadata[METADATA_KEY])
            if metadata["format_version"] > FORMAT_VERSION:
                raise StoreError(
                    f"{path} has format version {metadata['format_version']}. Upgrade branchlab to read it."
                )
            yield file, metadata
    except (StoreError, FileNotFoundError, PermissionError):
        raise
    except (pa.ArrowException, OSError, KeyError, TypeError, ValueError) as error:
        raise DamagedFileError(
            f"{path} is damaged ({error}). Run the study again to regenerate it."
        ) from None
