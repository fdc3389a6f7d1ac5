"""Publish a set of files in an output directory, all or none, without replacing a file that a user changed."""

import hashlib
import itertools
import json
import logging
import os
from collections.abc import Callable, Collection
from pathlib import Path

from filelock import FileLock

from branchlab._utils.formatting import format_list
from branchlab._utils.io import copy_mode, ensure_writable, translate_write_errors
from branchlab._utils.transaction import ROLLBACK_NOTICE, FileTransaction, compute_file_digest

logger = logging.getLogger(__name__)

# Maps the name of each published file to the SHA-256 of its content at that time, and optionally of its input's path.
MANIFEST_NAME = ".branchlab-outputs.json"
LOCK_NAME = ".branchlab-outputs.lock"
NOTEBOOK_SUFFIX = ".ipynb"


def publish_outputs(
    write_files: Callable[[Path], None],
    directory: Path,
    input_path: Path | None,
    *,
    optional_names: Collection[str] = (),
    keep_other_inputs: bool = False,
) -> dict[str, Path]:
    """Call ``write_files`` on an empty directory, move its files to ``directory``, and map each name to its path.

    A file is replaced only if it is unedited and is not ``input_path``. With ``keep_other_inputs``, it must also
    be a result of that ``input_path``. Otherwise all results get the first available suffix ``-2``, ``-3``, ...,
    so that files with one suffix always belong to one run. A notebook is numbered separately, because running
    it modifies it. A replaceable file of ``optional_names`` is deleted if this run has no successor for it.
    """
    input_key = hashlib.sha256(os.fsencode(input_path.resolve() if input_path else "")).hexdigest()

    def compute_entry(path: Path) -> str:
        return compute_file_digest(path) + (f" {input_key}" if keep_other_inputs else "")

    def is_replaceable(name: str) -> bool:
        path = directory / name
        if path.is_symlink() or not path.is_file():
            return not (path.is_symlink() or path.exists())
        is_input = input_path is not None and input_path.exists() and path.samefile(input_path)
        return not is_input and str(manifest.get(name)).startswith(compute_entry(path))

    ensure_writable(directory)
    with (
        translate_write_errors(f"to {directory}", ROLLBACK_NOTICE),
        FileLock(directory / LOCK_NAME),
        FileTransaction(directory) as transaction,
    ):
        manifest, staging_directory = _read_manifest(directory), transaction.staging_directory
        write_files(staging_directory)
        names = sorted(path.name for path in staging_directory.iterdir())
        new_names: dict[str, str] = {}
        kept_names: list[str] = []
        for is_notebook in (True, False):
            group = [name for name in names if name.endswith(NOTEBOOK_SUFFIX) == is_notebook]
            number, conflicts = _find_available_number(group, is_replaceable)
            new_names |= {name: _add_number(name, number) for name in group}
            kept_names = conflicts + kept_names
        for name, new_name in new_names.items():
            path = (staging_directory / name).replace(staging_directory / new_name)
            if path.suffix == ".html":
                _rename_references(path, new_names)
            copy_mode(directory / name, path)  # labels-2.csv is as private as labels.csv
        unused_names = (_add_number(name, number) for name in optional_names if name not in names)
        obsolete_names = list(filter(is_replaceable, unused_names))
        manifest |= {name: compute_entry(staging_directory / name) for name in new_names.values()}
        (staging_directory / MANIFEST_NAME).write_text(json.dumps(manifest, indent=1))
        transaction.commit(obsolete_names)
    if kept_names:
        logger.warning(
            "Kept %s in %s, which you edited, added%s. Wrote %s instead.",
            format_list(kept_names),
            directory,
            ", used as input or made from another input" if keep_other_inputs else " or used as input",
            format_list(new_names[name] for name in names if new_names[name] != name),
        )
    return {name: directory / new_names[name] for name in names}


def _read_manifest(directory: Path) -> dict[str, str]:
    """Read the manifest. A missing or corrupt one is empty, so that no existing file is replaced."""
    try:
        return dict(json.loads((directory / MANIFEST_NAME).read_bytes()))
    except (FileNotFoundError, TypeError, ValueError):
        return {}


def _find_available_number(names: list[str], is_replaceable: Callable[[str], bool]) -> tuple[int, list[str]]:
    """Return the first number with which all ``names`` are replaceable, and the conflicts of the lower numbers."""
    kept_names: list[str] = []
    for number in itertools.count(1):
        candidates = (_add_number(name, number) for name in names)
        if not (conflicts := [name for name in candidates if not is_replaceable(name)]):
            break
        kept_names += conflicts
    return number, kept_names


def _add_number(name: str, number: int) -> str:
    return name if number == 1 else f"{Path(name).stem}-{number}{Path(name).suffix}"


def _rename_references(page_path: Path, new_names: dict[str, str]) -> None:
    """Update the file names that an HTML page cites. Users' text is escaped, so it cannot match."""
    content = page_path.read_bytes()
    for name, new_name in new_names.items():
        content = content.replace(f"<code>{name}</code>".encode(), f"<code>{new_name}</code>".encode())
    page_path.write_bytes(content)
