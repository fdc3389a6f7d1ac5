"""Read NumPy arrays, from memory or from a ``.npy`` file."""

from pathlib import Path

import numpy as np
import pandas as pd

from branchlab.errors import TableError
from branchlab.tables.limits import check_shape
from branchlab.tables.read_errors import translate_read_errors


def read_npy(path: Path) -> pd.DataFrame:
    """Read one array. Object arrays are rejected, because unpickling them can execute code."""
    with translate_read_errors("npy", b"\x93NUMPY", path):
        return convert_array(np.lib.format.open_memmap(path, mode="r"))


def convert_array(array: np.ndarray, prefix: str = "column") -> pd.DataFrame:
    """Convert a plain or structured array to a DataFrame with named columns."""
    if array.ndim not in (1, 2) or array.dtype.kind == "c":
        raise TableError(
            f"Expected real numbers in rows and columns, got {array.dtype} of shape {array.shape}."
        )
    check_shape(len(array), array.shape[1] if array.ndim == 2 else len(array.dtype.names or [0]))
    frame = pd.DataFrame(np.array(array, array.dtype.newbyteorder("=")))
    return frame if array.dtype.names else frame.rename(columns=lambda index: f"{prefix}_{index + 1}")
