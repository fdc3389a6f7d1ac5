"""Inspect the code of notebook cells without running it."""

import ast
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from branchlab._utils.validation import check_known_names


def list_assigned_names(code: str) -> list[str]:
    """List the names that a cell assigns."""
    try:
        nodes = ast.walk(ast.parse(code))
    except SyntaxError:  # a cell with a syntax error remains in the kernel's history
        return []
    return [node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]


def has_tag(cell: Any, tag: str) -> bool:
    """Return True if the notebook cell ``cell`` has ``tag``."""
    return tag in cell["metadata"].get("tags", [])


def check_injected_parameters(namespace: Mapping[str, Any], allowed: Iterable[str] = ()) -> None:
    """Reject a parameter that papermill injected but no earlier cell assigns. papermill only warns.

    Parameters
    ----------
    namespace : dict
        The notebook's ``globals()``.
    allowed : iterable of str, default ()
        Further names to accept.

    Examples
    --------
    >>> import branchlab as bl
    >>> bl.workspace.check_injected_parameters(globals())
    """
    known_names = set(allowed)
    for cell in namespace.get("In", [])[:-1]:
        names = list_assigned_names(cell)
        if cell.startswith("# Parameters\n"):
            check_known_names(names, known_names)
        known_names.update(names)


def collect_parameters(namespace: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    """Return the values of those ``names`` that a notebook's ``globals()`` define."""
    check_injected_parameters(namespace, names)
    return {name: namespace[name] for name in names if name in namespace}
