"""The layout of the results in an AnnData, and the checks that they still describe it.

Only arrays, strings, numbers and flat DataFrames are stored, so ``write_h5ad`` needs no pickle.
"""

import hashlib
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from branchlab._utils.formatting import join_tuples
from branchlab._utils.palette import format_group_color
from branchlab._utils.validation import check_real_array
from branchlab.errors import InputError, ParameterError
from branchlab.tables.annotated import AnnotatedMatrix, Matrix, is_anndata
from branchlab.tables.matrices import convert_to_dense

# The suffixes of the columns of obs that infer_trajectory writes, besides one for each fate.
TRAJECTORY_SUFFIXES = ("pseudotime", "pseudotime_low", "pseudotime_high", "segment", "lineage")
_DIGEST_CHUNK_ROWS = 1024


class StoredTrajectory(NamedTuple):
    """The stored attributes of a ``Trajectory``, with the fate probabilities as an array."""

    pseudotime: np.ndarray
    fates: np.ndarray
    segment_labels: np.ndarray
    segments: pd.DataFrame
    lineages: pd.DataFrame
    lines: list[np.ndarray]


def check_anndata(adata: Any) -> None:
    """Raise ``InputError`` unless ``adata`` is an AnnData."""
    if not is_anndata(adata):
        raise InputError(
            f"adata must be an AnnData, got {type(adata).__name__}. For a table, use branchlab.analyze."
        )


def read_representation(adata: Any, use_rep: str, n_pcs: int | None) -> Matrix:
    """Return ``X``, or the first ``n_pcs`` columns of ``obsm[use_rep]``. A sparse matrix stays sparse."""
    data = AnnotatedMatrix.from_anndata(adata)
    if use_rep == "X":
        return data.read_layer("X")
    values = data.read_embedding(use_rep, "use_rep")
    values = sparse.csr_array(values) if sparse.issparse(values) else check_real_array(values, use_rep)
    if values.ndim != 2:
        raise InputError(f"obsm[{use_rep!r}] must have rows and columns, got the shape {values.shape}.")
    if n_pcs is not None and n_pcs > values.shape[1]:
        raise ParameterError(
            f"n_pcs must be at most the {values.shape[1]} columns of {use_rep}, got {n_pcs}."
        )
    return values[:, :n_pcs]


def compute_digest(matrix: Matrix) -> str:
    """Hash the shape and the values of ``matrix`` in single precision, whatever its dtype and memory order."""
    digest = hashlib.sha256(str(tuple(map(int, matrix.shape))).encode())
    for start in range(0, matrix.shape[0], _DIGEST_CHUNK_ROWS):
        chunk = sparse.csr_array(matrix[start : start + _DIGEST_CHUNK_ROWS].astype(np.float32))
        chunk.sum_duplicates()
        chunk.eliminate_zeros()
        for array in (chunk.indptr.astype("<i8"), chunk.indices.astype("<i8"), chunk.data.astype("<f4")):
            digest.update(array.tobytes())
    return digest.hexdigest()


def load_fitted_points(adata: Any, key: str) -> np.ndarray:
    """Return the points that ``find_branches`` fitted, or raise ``InputError`` if they have changed since."""
    check_anndata(adata)
    if not isinstance(result := adata.uns.get(key), Mapping) or "digest" not in result:
        raise InputError(
            f"uns[{key!r}] holds no branches. Run branchlab.tl.find_branches first, or set `key`."
        )
    params = result["params"]
    if adata.n_obs != result["n_obs"]:
        raise create_stale_error(
            key, f"were fitted to {result['n_obs']:,} cells, but there are {adata.n_obs:,}"
        )
    try:
        matrix = read_representation(adata, params["use_rep"], params.get("n_pcs"))
    except InputError:
        raise create_stale_error(
            key, f"were fitted to {params['use_rep']}, which was removed or cut"
        ) from None
    if compute_digest(matrix) != result["digest"]:
        raise create_stale_error(
            key, f"were fitted to {params['use_rep']}, whose values or row order changed"
        )
    if "pca_digest" not in result:
        return convert_to_dense(matrix)
    points = adata.obsm.get(f"{key}_pca")
    if points is None or compute_digest(points) != result["pca_digest"]:
        raise create_stale_error(key, f"were fitted to obsm['{key}_pca'], which was removed or changed")
    return np.asarray(points)


def create_stale_error(key: str, reason: str) -> InputError:
    """Create the error for a result that no longer describes its AnnData."""
    return InputError(f"The branches in uns[{key!r}] {reason}. Run branchlab.tl.find_branches again.")


def get_result_column(adata: Any, key: str, suffix: str = "") -> pd.Series:
    """Return the column ``key_suffix`` of ``obs``, or raise ``InputError`` if it was removed."""
    if (name := f"{key}_{suffix}" if suffix else key) not in adata.obs:
        raise create_stale_error(key, f"need obs[{name!r}], which was removed")
    return adata.obs[name]


def get_result_codes(adata: Any, key: str, suffix: str = "") -> np.ndarray:
    """Return the category codes of a result column, which renaming its categories preserves."""
    return get_result_column(adata, key, suffix).astype("category").cat.codes.to_numpy(np.int64)


def store_categories(
    adata: Any, name: str, codes: np.ndarray, categories: list[str], colors: Iterable[int]
) -> None:
    """Write a categorical column of ``obs``, in which -1 is missing, and its palette indices as ``_colors``."""
    adata.obs[name] = pd.Categorical.from_codes(codes, categories)
    adata.uns[f"{name}_colors"] = np.array([format_group_color(color) for color in colors], object)


def encode_table(table: pd.DataFrame) -> pd.DataFrame:
    """Convert tuples and names to strings. anndata cannot infer the type of an empty column of objects."""
    table = join_tuples(table)
    return table.astype(dict.fromkeys(table.select_dtypes(object), "category")) if table.empty else table


def load_trajectory(adata: Any, key: str) -> StoredTrajectory:
    """Return the stored trajectory. The caller has checked the fit with ``load_fitted_points``."""
    stored = adata.uns[key].get("trajectory")
    if stored is None or f"{key}_fates" not in adata.obsm:
        raise InputError(f"uns[{key!r}] holds no trajectory. Run branchlab.tl.infer_trajectory first.")
    return StoredTrajectory(
        get_result_column(adata, key, "pseudotime").to_numpy(float),
        np.asarray(adata.obsm[f"{key}_fates"]),
        get_result_codes(adata, key, "segment"),
        _split_tuples(stored["segments"], ["lineages"]),
        _split_tuples(stored["lineages"], ["labels", "segments"]),
        [stored["lines"][str(index)] for index in range(len(stored["lines"]))],
    )


def remove_trajectory(adata: Any, key: str) -> None:
    """Remove everything that ``infer_trajectory`` and ``rank_genes`` wrote under ``key``."""
    if not isinstance(result := adata.uns.get(key), Mapping) or "trajectory" not in result:
        return
    fate_suffixes = [f"fate_{lineage}" for lineage in range(len(result["trajectory"]["lineages"]))]
    for name in (f"{key}_{suffix}" for suffix in (*TRAJECTORY_SUFFIXES, *fate_suffixes)):
        if name in adata.obs:
            del adata.obs[name]
        adata.uns.pop(f"{name}_colors", None)
    adata.obsm.pop(f"{key}_fates", None)
    adata.uns[key] = {name: value for name, value in result.items() if name not in ("trajectory", "genes")}


def _split_tuples(table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    return table.assign(**{name: [tuple(map(int, text.split())) for text in table[name]] for name in names})
