"""Translate the exceptions of file format libraries."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from branchlab.errors import InputError, TableError

# What the libraries say of a file that lacks its end, or that is of another format altogether.
_MISSING_END = re.compile("not a zip file|in footer|file footer|EOF|mmap length|truncated file|ended before")


@contextmanager
def translate_read_errors(format_name: str, signature: bytes, path: Path) -> Iterator[None]:
    """Raise ``TableError`` for any exception of a library in the block. They share no type for a corrupt file."""
    try:
        yield
    except (InputError, PermissionError, MemoryError):
        raise
    except Exception as error:
        message = f"This is not a readable {format_name} file."
        if _MISSING_END.search(str(error)):
            with path.open("rb") as file:
                message += " Is it cut short?" * file.read(8).startswith(signature)
        raise TableError(f"{message} ({' '.join(str(error).split())[:150].rstrip('.')})") from error
