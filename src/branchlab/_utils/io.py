"""Write files atomically."""

import shutil
import tempfile
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from branchlab.errors import OutputError

TEMPORARY_SUFFIX = ".partial"


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path beside ``path``, and rename it to ``path`` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with _reserve_temporary_path(path) as temporary_path:
        yield temporary_path
        temporary_path.replace(path)


def write_all_atomically(contents: Mapping[Path, bytes]) -> None:
    """Write every file of ``contents``. If one cannot be written or replaced, restore all and raise."""
    with ExitStack() as cleanup, ExitStack() as rollback:
        staged = []
        try:
            for path, content in contents.items():
                new_path, backup_path = (
                    cleanup.enter_context(_reserve_temporary_path(path)) for _ in range(2)
                )
                new_path.write_bytes(content)
                if path.exists():
                    shutil.copy2(path, backup_path)
                staged.append((path, new_path, backup_path))
            for path, new_path, backup_path in staged:
                new_path.replace(path)
                if backup_path.exists():
                    rollback.callback(backup_path.replace, path)
                else:
                    rollback.callback(path.unlink)
        except OSError as error:
            advice = (
                " If another program has it open, close it." if isinstance(error, PermissionError) else ""
            )
            raise OutputError(
                f"Cannot write {path}: {error.strerror or error}. No output was changed.{advice}"
            ) from None
        rollback.pop_all()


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


@contextmanager
def _reserve_temporary_path(path: Path) -> Iterator[Path]:
    """Yield an unused path beside ``path``, and delete any file there on exit."""
    temporary_path = path.with_name(f".{uuid.uuid4().hex}{TEMPORARY_SUFFIX}")
    try:
        yield temporary_path
    finally:
        temporary_path.unlink(missing_ok=True)
