"""Write one file atomically, and report a failed write."""

import stat
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from branchlab.errors import OutputError

TEMPORARY_SUFFIX = ".partial"


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path beside ``path``, and rename it to ``path`` if the block succeeds.

    A replaced file keeps its mode. An ``OSError`` is raised as ``OutputError``.
    """
    temporary_path = path.with_name(f".{uuid.uuid4().hex}{TEMPORARY_SUFFIX}")
    with translate_write_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            temporary_path.touch(0o600 if path.exists() else 0o666)  # the replaced file may be private
            yield temporary_path
            copy_mode(path, temporary_path)
            temporary_path.replace(path)
        finally:
            temporary_path.unlink(missing_ok=True)


def copy_mode(source: Path, target: Path) -> None:
    """Set the mode of ``target`` to that of ``source``, if that is a file."""
    # A file system without modes, such as FAT, shows one mode for all files and may reject chmod.
    if source.is_file() and (mode := source.stat().st_mode) != target.stat().st_mode:
        target.chmod(stat.S_IMODE(mode))


@contextmanager
def translate_write_errors(target: Path | str, advice: str = "") -> Iterator[None]:
    """Raise an ``OSError`` of the block as an ``OutputError`` that names ``target`` and ends with ``advice``."""
    try:
        yield
    except OSError as error:
        if isinstance(error, PermissionError):  # as on Windows, for a file that is open in Excel
            advice += " If another program has it open, close it."
        raise OutputError(
            f"Cannot write {target}: {error.strerror or error}. {advice.strip()}".strip()
        ) from error


def ensure_writable(directory: Path) -> None:
    """Create ``directory`` if it is missing, and raise ``OutputError`` unless it accepts files."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
    except OSError as error:
        cause = "it is a file" if directory.is_file() else error.strerror
        raise OutputError(f"Cannot write to the directory {directory}: {cause}.") from None


def remove_temporary_files(directory: Path) -> None:
    """Delete the temporary files that a killed ``write_atomically`` left in ``directory``."""
    for path in directory.glob(f".*{TEMPORARY_SUFFIX}"):
        path.unlink()
