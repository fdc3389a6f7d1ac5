"""The exceptions and warnings that branchlab raises on purpose. Any other exception indicates a bug.

A message refers to an argument as ``name must ...`` at its start, or by its name in backticks. The
command line replaces both forms with the corresponding flag.
"""


class InputError(ValueError):
    """Base class of all expected failures. Raised directly for invalid arrays, trees and graphs.

    Examples
    --------
    >>> import branchlab as bl
    >>> try:
    ...     bl.make_star(n_arms=0)
    ... except bl.InputError as error:
    ...     print(type(error).__name__, error)
    ParameterError n_arms must be an integer of at least 1, got 0.
    """

    def _render_traceback_(self) -> list[str]:
        """Make IPython show only the message, because the traceback does not locate the cause."""
        return [f"{type(self).__name__}: {self}"]


class ParameterError(InputError):
    """An argument has an unknown name or an invalid value."""


class TableError(InputError):
    """A table cannot be parsed, or has no usable rows or columns."""


class OutputError(InputError):
    """An output cannot be written, for example because the disk is full."""


class StoreError(InputError):
    """A store is locked, has a newer format version, or lacks the requested data."""


class DamagedFileError(StoreError):
    """A file in a store is corrupt."""


class PluginError(InputError):
    """A user's estimator or generator cannot be imported, created, called or serialised."""


class EstimatorError(InputError):
    """An estimator raised an exception during a fit."""


class WorkerError(InputError):
    """A worker process, Dask scheduler or notebook kernel is unavailable or incompatible."""


class TrajectoryWarning(UserWarning):
    """A trajectory leaves rows out, has no direction, or starts at an outlier."""
