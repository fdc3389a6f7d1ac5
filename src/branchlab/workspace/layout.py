"""Create or upgrade a workspace from the packaged notebooks and example data."""

import hashlib
import json
from pathlib import Path

from branchlab._utils.io import ensure_writable, write_atomically
from branchlab._utils.paths import get_resource_directory

# Records the digest of each file as it was written. A file that still matches is unedited, and may be upgraded.
MANIFEST_NAME = ".branchlab.json"


def find_enclosing_workspace(directory: Path) -> Path:
    """Return the nearest ancestor of ``directory`` that is a workspace or a clone, or else ``directory``.

    Unrelated projects also have ``notebooks/`` and ``data/``, so only branchlab's own files identify one.
    """
    markers = (MANIFEST_NAME, "src/branchlab/__init__.py")
    ancestors = (directory, *directory.parents)
    return next((path for path in ancestors if any((path / name).is_file() for name in markers)), directory)


def list_notebooks(workspace: Path) -> dict[str, Path]:
    """Map the name of each packaged or workspace notebook to its path, in execution order."""
    paths = {
        path.stem: path
        for root in (get_resource_directory(), workspace)
        for path in root.glob("notebooks/*.ipynb")
    }
    return {name: paths[name] for name in sorted(paths, key=_get_sort_key)}


def initialize_workspace(workspace: Path) -> list[str]:
    """Write missing files and upgrade unedited ones. Return the names of the edited files, which are kept."""
    for subdirectory in ("", "notebooks", "data", "images"):
        ensure_writable(workspace / subdirectory)
    if workspace.samefile(get_resource_directory()):
        return []
    path = workspace / MANIFEST_NAME
    manifest = json.loads(path.read_bytes()) if path.exists() else {}
    edited_names = []
    for source in sorted(
        [*get_resource_directory().glob("notebooks/[!.]*.*"), *get_resource_directory().glob("data/[!.]*.*")]
    ):
        name, content = source.relative_to(get_resource_directory()).as_posix(), source.read_bytes()
        target, digest = workspace / name, hashlib.sha256(content).hexdigest()
        current_digest = hashlib.sha256(target.read_bytes()).hexdigest() if target.exists() else None
        if current_digest not in (None, manifest.get(name), digest):
            edited_names.append(name)
            continue
        manifest[name] = digest
        if current_digest != manifest[name]:
            with write_atomically(target) as temporary_path:
                temporary_path.write_bytes(content)
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(json.dumps(manifest, indent=1))
    return edited_names


def _get_sort_key(name: str) -> tuple[int, str]:
    """Sort by the leading number, so that 10 comes after 9."""
    return len(name) - len(name.lstrip("0123456789")), name
