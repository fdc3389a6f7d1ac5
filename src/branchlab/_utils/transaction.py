"""Replace several files of a directory, all or none, even if the process is killed."""

import hashlib
import json
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from branchlab._utils.io import TEMPORARY_SUFFIX, copy_mode, translate_write_errors, write_atomically

TRANSACTION_NAME = f".branchlab-outputs{TEMPORARY_SUFFIX}"
ROLLBACK_NOTICE = "No output was changed."


def compute_file_digest(path: Path) -> str:
    """Return the SHA-256 of the content of ``path``, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class FileTransaction:
    """A context in which to write files in ``staging_directory``, and then ``commit`` them to ``directory``.

    The caller must hold a lock on ``directory``. Entering rolls back the transaction of a killed process.
    All old files leave ``directory`` before a new one enters, so it never mixes the files of two transactions.
    """

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._root = directory / TRANSACTION_NAME
        self.staging_directory, self._backup_directory = self._root / "new", self._root / "old"
        # Maps the name of each new file to its digest. It exists only while ``commit`` renames files.
        self._journal_path = self._root / "journal.json"

    def __enter__(self) -> Self:
        self._roll_back()
        self._root.mkdir(mode=0o700)  # the files that it replaces may be private
        self.staging_directory.mkdir()
        self._backup_directory.mkdir()
        return self

    def __exit__(self, *exception: object) -> None:
        self._roll_back()

    def commit(self, obsolete_names: Iterable[str] = ()) -> None:
        """Move the staged files to ``directory``, and delete ``obsolete_names``. A replaced file keeps its mode."""
        digests = {path.name: compute_file_digest(path) for path in sorted(self.staging_directory.iterdir())}
        for name in digests:
            copy_mode(self.directory / name, self.staging_directory / name)
        with write_atomically(self._journal_path) as temporary_path:
            temporary_path.write_text(json.dumps(digests))
        old_names = [name for name in (*digests, *obsolete_names) if (self.directory / name).is_file()]
        for names, source, target in (
            (old_names, self.directory, self._backup_directory),
            (list(digests), self.staging_directory, self.directory),
        ):
            for name in names:
                with translate_write_errors(self.directory / name, ROLLBACK_NOTICE):
                    (source / name).replace(target / name)
        self._journal_path.unlink()

    def _roll_back(self) -> None:
        """Undo the renames of an incomplete commit, except over a file that changed since, and clean up.

        Each step is the inverse of one rename, so a rollback that is killed can be repeated.
        """
        if self._journal_path.exists():
            for name, digest in json.loads(self._journal_path.read_bytes()).items():
                path = self.directory / Path(name).name
                staged_path = self.staging_directory / path.name
                if not staged_path.exists() and path.is_file() and compute_file_digest(path) == digest:
                    path.replace(staged_path)
            for backup_path in list(self._backup_directory.iterdir()):
                if not (path := self.directory / backup_path.name).exists():
                    backup_path.replace(path)
            self._journal_path.unlink()
        if self._root.exists():
            shutil.rmtree(self._root)
