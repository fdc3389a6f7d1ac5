"""The ``Store``, which owns the paths, the lock and the index of one directory."""

import shutil
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from filelock import FileLock, Timeout

from branchlab._utils.io import ensure_writable, remove_temporary_files, write_atomically
from branchlab._utils.validation import check_known_names
from branchlab.errors import DamagedFileError, OutputError, StoreError
from branchlab.study.store import parquet
from branchlab.study.store.partitions import (
    DIGEST_FILE_PATTERN,
    Partition,
    Recipe,
    RecordLocation,
    compute_digest,
)
from branchlab.study.store.schema import Dataset, DatasetKey, create_list_column

PartitionIndex = dict[DatasetKey, RecordLocation]


class Store:
    """A directory of studies.

    A run adds files to partitions, and finally replaces ``results.parquet``. Until then the previous study
    remains complete. A partition file is named after the digest of its bytes, which verifies it.
    """

    def __init__(self, directory: str | Path) -> None:
        self.directory = Path(directory).expanduser()
        self.results_path = self.directory / "results.parquet"
        self._earlier_directory = self.directory / "earlier"
        self._index: dict[Partition, PartitionIndex] = {}
        self._read_errors: dict[Partition, DamagedFileError] = {}
        self._is_locked = False

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Hold the exclusive write lock, which the operating system releases if this process dies."""
        ensure_writable(self.directory)
        try:
            with FileLock(self.directory / ".lock", timeout=0):
                self._is_locked = True
                self._index.clear()
                remove_temporary_files(self.directory)
                yield
        except Timeout:
            raise StoreError(
                f"Another run is writing to {self.directory}. Wait for it, or use another directory."
            ) from None
        except (OSError, OutputError) as error:
            raise OutputError(
                f"The run in {self.directory} stopped: {error.__cause__ or error}. "
                "Completed tasks are kept, so run it again."
            ) from error
        finally:
            self._is_locked = False

    def get_index(self, partition: Partition) -> PartitionIndex:
        """Return the location of each dataset in ``partition``, which is scanned at the first call."""
        if partition not in self._index:
            self._index[partition] = self._scan_partition(partition)
        return self._index[partition]

    def locate_records(self, partition: Partition, keys: Iterable[DatasetKey]) -> PartitionIndex:
        """Return the locations of ``keys``, or raise ``StoreError`` if one is missing."""
        index = self.get_index(partition)
        try:
            return {key: index[key] for key in keys}
        except KeyError:
            missing = StoreError(f"{self._get_path(partition)} lacks a file. Run the study again.")
            raise self._read_errors.get(partition, missing) from None

    def add_file(self, partition: Partition, content: bytes, keys: list[DatasetKey]) -> None:
        """Write an encoded file with the datasets ``keys``, or their fits. The caller must hold the lock."""
        index = self.get_index(partition)
        path = self._get_path(partition) / f"{compute_digest(content)}.parquet"
        with write_atomically(path) as temporary_path:
            temporary_path.write_bytes(content)
        index.update(_index_file(path, keys))

    def add_datasets(self, recipe: Recipe, datasets: list[Dataset]) -> None:
        """Write ``datasets`` as one file. The caller must hold the lock."""
        keys, X, y = map(list, zip(*datasets, strict=True))
        table = pa.table(
            {
                **pd.DataFrame(keys),
                "X": create_list_column(X, [points.size for points in X], np.float64),
                "y": create_list_column(y, [labels.size for labels in y], np.int32),
            }
        )
        content = parquet.encode_table(table, recipe.parameters, ["y.list.element"], datasets=keys)
        self.add_file(recipe.partition, content, keys)

    def read_datasets(self, partition: Partition, keys: Iterable[DatasetKey]) -> Iterator[Dataset]:
        """Yield the datasets ``keys``, grouped by file so that each file is read once."""
        locations = self.locate_records(partition, keys)
        keys_by_file: dict[Path, list[DatasetKey]] = defaultdict(list)
        for key, location in locations.items():
            keys_by_file[location.path].append(key)
        for path, file_keys in keys_by_file.items():
            table = parquet.read_columns(path, ["X", "y"])
            points, labels = table["X"].to_numpy(), table["y"].to_numpy()
            for key in file_keys:
                X, y = points[locations[key].position], labels[locations[key].position]
                yield key, X.reshape(len(y), -1).copy(), y.astype(np.int64)

    def get_results_path(self, study_name: str | None = None) -> Path:
        """Return the results file of the study ``study_name``, by default of the latest study."""
        if study_name is not None:
            paths = self.list_results()
            check_known_names([study_name], paths, "study")
            return paths[study_name]
        if not self.results_path.exists():
            raise StoreError(
                f"There are no results in {self.directory}. Run Study().run(folder) or the notebook 2-sweeps first."
            )
        return self.results_path

    def read_latest_metadata(self) -> dict[str, Any]:
        """Read the metadata of the latest study."""
        return parquet.read_metadata(self.get_results_path())

    def list_results(self) -> dict[str, Path]:
        """Map each study's name to its results file, the latest first."""
        earlier = sorted(
            self._earlier_directory.glob(DIGEST_FILE_PATTERN), key=lambda path: -path.stat().st_mtime_ns
        )
        latest = (
            {self.read_latest_metadata()["study"]: self.results_path} if self.results_path.exists() else {}
        )
        return latest | {path.stem: path for path in earlier if path.stem not in latest}

    def load_cached_results(self, study_name: str) -> pa.Table | None:
        """Return the latest results if they belong to ``study_name``, and quarantine them if corrupt.

        The caller must hold the lock.
        """
        try:
            if self.results_path.exists() and self.read_latest_metadata()["study"] == study_name:
                return parquet.read_columns(self.results_path)
        except DamagedFileError:
            _quarantine_file(self.results_path)
        return None

    def save_results(
        self, table: pa.Table, parameters: dict[str, Any], study_name: str, datasets: dict[str, Partition]
    ) -> None:
        """Replace the latest results, and archive the previous study's. The caller must hold the lock.

        ``datasets`` maps each family to the partition of its datasets.
        """
        if self.results_path.exists() and (previous := self.read_latest_metadata()["study"]) != study_name:
            with write_atomically(
                self._earlier_directory / f"{Path(previous).name}.parquet"
            ) as temporary_path:
                shutil.copy2(self.results_path, temporary_path)
        scalar_columns = [field.name for field in table.schema if not pa.types.is_list(field.type)]
        partition_names = {family: partition.name for family, partition in datasets.items()}
        content = parquet.encode_table(
            table, parameters, scalar_columns, study=study_name, shelves=partition_names
        )
        with write_atomically(self.results_path) as temporary_path:
            temporary_path.write_bytes(content)

    def _get_path(self, partition: Partition) -> Path:
        # A name may come from a stored file, so any directory components are discarded.
        return self.directory / partition.kind / Path(partition.name).name

    def _scan_partition(self, partition: Partition) -> PartitionIndex:
        """Index the files of ``partition`` from their footers.

        Under the lock, also delete temporary files, and quarantine files whose digest differs from their name.
        """
        directory, index = self._get_path(partition), {}
        if self._is_locked:
            remove_temporary_files(directory)
        for path in sorted(directory.glob(DIGEST_FILE_PATTERN)):
            if self._is_locked and compute_digest(path.read_bytes()) != path.stem:
                _quarantine_file(path)
                continue
            try:
                index.update(_index_file(path, parquet.read_metadata(path)["datasets"]))
            except DamagedFileError as error:  # raised later, if a requested key is missing
                self._read_errors[partition] = error
        return index


def _index_file(path: Path, keys: list) -> PartitionIndex:
    return {DatasetKey(*key): RecordLocation(path, position) for position, key in enumerate(keys)}


def _quarantine_file(path: Path) -> None:
    """Rename a corrupt file to ``*.damaged``, so that its content is regenerated, and warn."""
    renamed = path.replace(path.with_name(f"{path.name}.{compute_digest(path.read_bytes())[:6]}.damaged"))
    warnings.warn(
        f"{path} is damaged and will be regenerated. It was renamed to {renamed.name}.", stacklevel=2
    )
