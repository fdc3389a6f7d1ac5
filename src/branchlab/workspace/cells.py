"""Inspect and edit the code of notebook cells without running it."""

import ast
from collections.abc import Collection, Iterable, Mapping
from itertools import accumulate
from typing import Any

from branchlab._utils.validation import check_known_names


def list_assigned_names(code: str) -> list[str]:
    """List the names that a cell assigns."""
    try:
        nodes = ast.walk(ast.parse(code))
    except SyntaxError:  # a cell with a syntax error remains in the kernel's history
        return []
    return [node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]


def replace_assigned_values(code: str, values: Mapping[str, Any]) -> str:
    """Set ``values`` in the assignments of ``code``, and keep its comments. Other names are appended.

    >>> print(replace_assigned_values("a = 1  # first\\nb = 2  # second", {"b": "x", "c": None}))
    a = 1  # first
    b = 'x'  # second
    c = None
    """
    source, remaining = code.encode(), dict(values)  # the offsets of ast count UTF-8 bytes
    line_offsets = [0, *accumulate(map(len, source.splitlines(keepends=True)))]
    for statement in reversed(ast.parse(code).body):
        match statement:
            case ast.Assign(
                [ast.Name(name)], ast.expr(end_lineno=int(end_line), end_col_offset=int(end)) as node
            ):
                if name in remaining:
                    start, end = (
                        line_offsets[node.lineno - 1] + node.col_offset,
                        line_offsets[end_line - 1] + end,
                    )
                    source = source[:start] + repr(remaining.pop(name)).encode() + source[end:]
    return "\n".join([source.decode(), *(f"{name} = {value!r}" for name, value in remaining.items())])


def has_tag(cell: Any, tag: str) -> bool:
    """Return whether the notebook cell ``cell`` has ``tag``."""
    return tag in cell.metadata.get("tags", [])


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
