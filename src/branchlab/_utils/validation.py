"""Validate and convert the arguments of public functions."""

from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from branchlab._utils.formatting import format_list, format_unknown_name
from branchlab.errors import InputError, ParameterError

# Squared distances overflow above about 1e154, and the libraries' tree search then does not terminate.
MAX_ABS_VALUE = 1e150


def check_points(X: ArrayLike) -> np.ndarray:
    """Return a finite, C-ordered float64 copy of X, with at least two rows."""
    if hasattr(X, "toarray"):
        raise InputError("X is a sparse matrix. Pass X.toarray(), or an embedding of it.")
    try:
        points = np.asarray(X)
        points = points.astype(np.float64, order="C", casting="unsafe" if np.isrealobj(points) else "safe")
    except (TypeError, ValueError) as error:
        raise InputError(f"X must be a table of real numbers: {error}") from None
    if points.ndim != 2 or points.shape[1] == 0:
        raise InputError(f"X must have the shape (rows, columns), got {points.shape}.")
    if len(points) < 2:
        raise InputError(f"X has too few rows: got {len(points)}, and at least 2 are needed.")
    for problem, is_invalid in (
        ("NaN", np.isnan(points)),
        ("infinity", np.isinf(points)),
        (f"values beyond {MAX_ABS_VALUE:g}", np.abs(points) > MAX_ABS_VALUE),
    ):
        if is_invalid.any():
            rows = np.flatnonzero(is_invalid.any(axis=1))

            raise InputError(
                f"X contains {problem} in {len(rows)} of its rows: {format_list(rows, 5)} (counted from 0)."
            )
    return points


def check_nonzero_rows(table: np.ndarray) -> np.ndarray:
    """Return ``table`` if each of its rows has a direction, as the cosine metric requires."""
    if len(zero_rows := np.flatnonzero(~table.any(axis=1))):
        raise InputError(
            f"metric='cosine' needs a direction for every row, but X has only zeros in {len(zero_rows):,} "
            f"of its rows. The first is at index {zero_rows[0]}."
        )
    return table


def encode_labels(labels: Any, n_points: int, name: str) -> np.ndarray:
    """Encode hashable labels as 0, 1, ... in order of appearance. A missing value gets its own code."""
    import pandas as pd

    if getattr(labels, "ndim", 1) != 1 or not hasattr(labels, "__len__"):
        raise InputError(f"{name} must hold one label per point, got the shape {np.shape(labels)}.")
    if len(labels) != n_points:
        raise InputError(f"{name} has {len(labels)} labels, but there are {n_points} points.")
    values = labels if hasattr(labels, "dtype") else np.fromiter(labels, object, n_points)
    try:
        return pd.factorize(values, use_na_sentinel=False)[0]
    except TypeError as error:
        raise InputError(f"{name} must hold hashable labels: {error}") from None


def encode_groups(labels: ArrayLike, n_points: int, name: str) -> np.ndarray:
    """Encode labels as 0, 1, ... in sorted order. Negative and NaN labels become noise, -1."""
    values = np.asarray(labels)
    if values.shape != (n_points,):
        raise InputError(
            f"{name} must hold one label for each of {n_points} points, got the shape {values.shape}."
        )
    is_grouped = values >= 0 if np.issubdtype(values.dtype, np.number) else np.ones(n_points, bool)
    codes = np.full(n_points, -1)
    codes[is_grouped] = np.unique(values[is_grouped], return_inverse=True)[1]
    return codes


def check_integer(value: Any, name: str, minimum: int) -> int:
    """Return ``value`` as an int if it is an integer of at least ``minimum``."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise ParameterError(f"{name} must be an integer of at least {minimum}, got {value!r}.")
    return int(value)


def check_choice(value: Any, name: str, choices: tuple[str, ...]) -> str:
    """Return ``value`` if it is one of ``choices``."""
    if not isinstance(value, str) or value not in choices:
        raise ParameterError(f"{name} must be {' or '.join(map(repr, choices))}, got {value!r}.")
    return value


def check_alpha(alpha: Any) -> float:
    """Return the significance level ``alpha`` as a float if it is a real number in (0, 0.5]."""
    if not (isinstance(alpha, Real) and 0 < float(alpha) <= 0.5):
        raise ParameterError(f"alpha must be above 0 and at most 0.5, got {alpha!r}.")
    return float(alpha)


def check_known_names(names: Iterable[str], known_names: Iterable[str], kind: str = "parameter") -> None:
    """Raise ``ParameterError`` for the first of ``names`` that is not in ``known_names``."""
    known_names = sorted(known_names)
    for name in names:
        if name not in known_names:
            raise ParameterError(format_unknown_name(name, known_names, kind))


def check_real(value: Any, name: str, below: float = np.inf) -> float:
    """Return ``value`` as a float if it is a real number in [0, ``below``)."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < below:
        raise ParameterError(f"{name} must be a number of at least 0 and below {below:g}, got {value!r}.")
    return float(value)


def check_real_array(values: Any, name: str) -> np.ndarray:
    """Convert ``values`` to a boolean, integer or float array, without copying if it is one."""
    try:
        array = np.asarray(values)
        if array.dtype == object:
            array = array.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be an array of real numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must be an array of real numbers, got the type {array.dtype}.")
    return array


def check_integer_array(values: Any, name: str) -> np.ndarray:
    """Convert ``values`` to int64. Integral floats, as in a linkage matrix, are accepted."""
    array = check_real_array(values, name)
    if array.dtype.kind != "f":
        return array.astype(np.int64, copy=False)
    with np.errstate(invalid="ignore"):
        integers = array.astype(np.int64)
    if (integers != array).any():
        raise InputError(f"{name} must hold integers, got {array[integers != array][0]}.")
    return integers
