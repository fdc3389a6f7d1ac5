"""Load, fingerprint and serialise user code that is named as ``module:object``."""

import ast
import hashlib
import importlib
import pkgutil
import sys
from functools import cache
from importlib import metadata, util
from pathlib import Path
from typing import Any

import cloudpickle
import psutil

from branchlab.errors import PluginError

# Every partition name includes the versions of these packages, so fingerprints omit them.
VERSIONED_PACKAGES = {
    "branchlab",
    "flasc",
    "hdbscan",
    "numba",
    "numpy",
    "scipy",
    "sklearn",
    *sys.stdlib_module_names,
}
INSTALL_DIRECTORIES = {"site-packages", "dist-packages"}

_loaded_sources: dict[Path, bytes] = {}  # the content of each local file when it was last loaded


def compute_fingerprint(name: str) -> str:
    """Hash the code that an import path depends on, without importing it.

    The hash covers the source of all transitively imported local modules, and the version of each installed
    package that they import. It is empty for ``VERSIONED_PACKAGES``.
    """
    if _get_top_level_package(name) in VERSIONED_PACKAGES:
        return ""
    digest = hashlib.sha256()
    for module, files in _collect_dependencies(_get_top_level_package(name), {}).items():
        digest.update(f"{module} {'' if files else _get_package_version(module)}".encode())
        for path in files:
            digest.update(path.read_bytes())
    if _get_top_level_package(name) == "__main__" and not _list_source_files(
        "__main__"
    ):  # defined in a notebook, so there is no source
        digest.update(cloudpickle.dumps(load_plugin(name)))
    return digest.hexdigest()[:16]


def load_plugin(name: str) -> Any:
    """Import the object ``name``, after reloading any local modules that changed since their import."""
    try:
        if _get_top_level_package(name) not in VERSIONED_PACKAGES:
            importlib.invalidate_caches()
            _reload_changed_modules(_find_local_modules(name))
        return pkgutil.resolve_name(name)
    except (Exception, SystemExit) as error:  # importing runs the plug-in's own code
        raise PluginError(
            f"Cannot import {name!r}, read as module:object. {type(error).__name__}: {error}"
        ) from None


def serialize_with_plugins(objects: Any, names: list[str]) -> bytes:
    """Serialise ``objects``, and include by value the local modules that the import paths ``names`` need."""
    modules = [
        sys.modules[package]
        for package in {package for name in names for package in _find_local_modules(name)} & set(sys.modules)
    ]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(objects)
    except Exception as error:
        raise PluginError(f"Cannot send {', '.join(names)} to the workers: {error}") from None
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def _get_top_level_package(name: str) -> str:
    return name.partition(":")[0].partition(".")[0]


def _find_local_modules(name: str) -> dict[str, list[Path]]:
    dependencies = _collect_dependencies(_get_top_level_package(name), {})
    return {package: files for package, files in dependencies.items() if files and package != "__main__"}


def _collect_dependencies(package: str, dependencies: dict[str, list[Path]]) -> dict[str, list[Path]]:
    """Add ``package`` and the transitive imports of its local files to ``dependencies``, in post-order."""
    if package and package not in dependencies and package not in VERSIONED_PACKAGES:
        dependencies[package] = _list_source_files(package)
        for path in dependencies[package]:
            for imported in _parse_imports(path):
                _collect_dependencies(_get_top_level_package(imported), dependencies)
        dependencies[package] = dependencies.pop(package)
    return dependencies


def _list_source_files(package: str) -> list[Path]:
    """List the source files of a local module or package. An installed or missing one has none."""
    if package == "__main__":
        paths = [Path(getattr(sys.modules[package], "__file__", ""))]
    elif (package in sys.modules and not sys.modules[package].__spec__) or not (
        spec := util.find_spec(package)
    ):
        paths = []
    else:
        paths = [Path(location) for location in spec.submodule_search_locations or [spec.origin or ""]]
    local = [path for path in paths if not INSTALL_DIRECTORIES & set(path.parts) and path != Path()]
    files = [file for path in local for file in (sorted(path.rglob("*.py")) if path.is_dir() else [path])]
    return [file for file in files if file.is_file() and ".ipynb_checkpoints" not in file.parts]


def _parse_imports(path: Path) -> list[str]:
    try:
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
    except (SyntaxError, ValueError):  # the import reports the error
        return []
    return [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names] + [
        node.module or "" for node in nodes if isinstance(node, ast.ImportFrom) and not node.level
    ]


def _reload_changed_modules(modules: dict[str, list[Path]]) -> None:
    sources = {path: path.read_bytes() for files in modules.values() for path in files}
    process_start_time = psutil.Process().create_time()
    if any(
        _loaded_sources[path] != sources[path]
        if path in _loaded_sources
        else path.stat().st_mtime > process_start_time
        for path in sources
    ):
        for (
            path
        ) in sources:  # an edit that keeps the size and the mtime second does not invalidate the bytecode
            Path(util.cache_from_source(str(path))).unlink(missing_ok=True)
        for package in modules:
            for submodule in [name for name in sys.modules if name.startswith(f"{package}.")]:
                if str(getattr(sys.modules[submodule], "__file__", "")).endswith(".py"):
                    del sys.modules[submodule]
                    vars(sys.modules[package]).pop(submodule.partition(".")[2], None)
            if package in sys.modules:
                importlib.reload(sys.modules[package])
    _loaded_sources.update(sources)


@cache
def _get_package_version(package: str) -> str:
    try:
        return metadata.version(package)
    except (
        metadata.PackageNotFoundError
    ):  # a slower lookup, for a distribution whose name differs from the package's
        return " ".join(
            metadata.version(distribution)
            for distribution in metadata.packages_distributions().get(package, [])
        )


def add_plugin_paths(workspace: Path) -> None:
    """Append the workspace to ``sys.path``. It comes last, so that it shadows no installed module."""
    for directory in (workspace, workspace / "notebooks"):
        if str(directory) not in sys.path:
            sys.path.append(str(directory))
