"""Publish a set of files in an output directory, all or none, without replacing a file that a user changed."""

import hashlib
import itertools
import json
import logging
from pathlib import Path

from filelock import FileLock

from branchlab._utils.formatting import format_list
from branchlab._utils.io import ensure_writable, write_all_atomically

logger = logging.getLogger(__name__)

# Maps the name of each published file to the SHA-256 of its content at that time.
MANIFEST_NAME = ".branchlab-outputs.json"
LOCK_NAME = ".branchlab-outputs.lock"
NOTEBOOK_SUFFIX = ".ipynb"
OPTIONAL_NAMES = ("lineages.csv", "trends.csv", "forks.csv")  # Only a run with a root writes these.


def publish_outputs(staging_directory: Path, directory: Path, input_path: Path | None) -> dict[str, Path]:
    """Copy the visible files of ``staging_directory`` to ``directory``, and map each name to its new path.

    A file is replaced only if it matches the manifest and is not ``input_path``. Otherwise all results get
    the first available suffix ``-2``, ``-3``, ..., so that files with one suffix always belong to one run.
    A notebook is numbered separately, because running it modifies it. An unedited file of an earlier run is
    removed if this run has no successor for it.
    """
    contents = {path.name: path.read_bytes() for path in sorted(staging_directory.glob("[!.]*"))}
    notebook_names = [name for name in contents if name.endswith(NOTEBOOK_SUFFIX)]
    result_names = [name for name in contents if name not in notebook_names]
    ensure_writable(directory)
    with FileLock(directory / LOCK_NAME):
        manifest = _read_manifest(directory / MANIFEST_NAME)
        paths: dict[str, Path] = {}
        kept_names, obsolete_paths = [], []
        for names in (result_names, notebook_names):
            for number in itertools.count(1):
                candidates = {name: _add_number(directory / name, number) for name in names}
                conflicts = [
                    path.name
                    for path in candidates.values()
                    if not _is_replaceable(path, manifest, input_path)
                ]
                if not conflicts:
                    break
                kept_names += conflicts
            paths |= candidates
            if names is result_names:
                obsolete_paths = [
                    _add_number(directory / name, number) for name in OPTIONAL_NAMES if name not in names
                ]
        files = {paths[name]: _rename_references(name, content, paths) for name, content in contents.items()}
        manifest |= {path.name: hashlib.sha256(content).hexdigest() for path, content in files.items()}
        write_all_atomically(files | {directory / MANIFEST_NAME: json.dumps(manifest, indent=1).encode()})
        for path in obsolete_paths:
            if _is_replaceable(path, manifest, input_path):
                path.unlink(missing_ok=True)
    if kept_names:
        logger.warning(
            "Kept %s in %s, which you edited, added or used as input. Wrote %s instead.",
            format_list(kept_names),
            directory,
            format_list(path.name for name, path in paths.items() if path.name != name),
        )
    return paths


def _read_manifest(path: Path) -> dict[str, str]:
    """Read the manifest. A missing or corrupt one is empty, so that no existing file is replaced."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (FileNotFoundError, TypeError, ValueError):
        return {}


def _add_number(path: Path, number: int) -> Path:
    return path if number == 1 else path.with_stem(f"{path.stem}-{number}")


def _is_replaceable(path: Path, manifest: dict[str, str], input_path: Path | None) -> bool:
    if path.is_symlink():
        return False
    if not path.exists():
        return True
    is_input = input_path is not None and input_path.exists() and path.samefile(input_path)
    return (
        path.is_file()
        and not is_input
        and manifest.get(path.name) == hashlib.sha256(path.read_bytes()).hexdigest()
    )


def _rename_references(name: str, content: bytes, paths: dict[str, Path]) -> bytes:
    """Update the file names that a report or notebook cites. Users' text is escaped, so it cannot match."""
    if name.endswith((".html", NOTEBOOK_SUFFIX)):
        for cited_name, path in paths.items():
            content = content.replace(
                f"<code>{cited_name}</code>".encode(), f"<code>{path.name}</code>".encode()
            )
    return content
