"""The points that the results under one key were fitted to, and the check that an AnnData still has them."""

import hashlib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from branchlab._utils.transforms import MAX_DIMENSION
from branchlab._utils.validation import check_integer, check_real_array
from branchlab.errors import InputError, ParameterError
from branchlab.preprocessing.counts import select_target_sum
from branchlab.preprocessing.reduction import fit_reduction
from branchlab.tables.annotated import AnnotatedMatrix, Matrix, is_anndata
from branchlab.tables.matrices import convert_to_dense

_DIGEST_CHUNK_ROWS = 1024


class Representation(NamedTuple):
    """The ``points`` to fit, and the ``params`` that selected them.

    If ``is_reduced``, they are principal components that were computed here, and must be stored. ``row_digests``
    identify each cell's values, before and after any reduction.
    """

    points: np.ndarray
    params: dict[str, Any]
    row_digests: np.ndarray
    is_reduced: bool


class FittedCells(NamedTuple):
    """The fitted ``points`` of an AnnData's cells, and each cell's index among the ``rows`` of the fit."""

    points: np.ndarray
    rows: np.ndarray


def check_anndata(adata: Any) -> None:
    """Raise ``InputError`` unless ``adata`` is an AnnData."""
    if not is_anndata(adata):
        raise InputError(
            f"adata must be an AnnData, got {type(adata).__name__}. For a table, use branchlab.analyze."
        )


def create_representation(adata: Any, use_rep: str | None, n_pcs: int | None) -> Representation:
    """Read ``use_rep`` with scanpy's defaults, and reduce a wide ``X`` or sparse matrix to principal components."""
    if n_pcs == 0 and use_rep in (None, "X"):
        use_rep, n_pcs = "X", None
    use_rep = use_rep or ("X_pca" if "X_pca" in adata.obsm else "X")
    n_pcs = None if n_pcs is None else check_integer(n_pcs, "n_pcs", 2)
    params: dict[str, Any] = {"use_rep": use_rep, "n_pcs": n_pcs}
    matrix = _read_matrix(adata, use_rep, n_pcs)
    is_embedding = use_rep != "X" and isinstance(matrix, np.ndarray)
    if is_reduced := not is_embedding and matrix.shape[1] > min(n_pcs or MAX_DIMENSION, MAX_DIMENSION):
        reduction = fit_reduction(matrix, [], select_target_sum(matrix), n_pcs or MAX_DIMENSION)
        points, params["target_sum"] = reduction.transform(matrix), reduction.target_sum
    else:
        points = convert_to_dense(matrix)
    if points.shape[1] < 2 or len(points) < 2:
        raise InputError(f"{use_rep} must have at least 2 rows and 2 columns, got {points.shape}.")
    if len(invalid_rows := np.flatnonzero(~np.isfinite(points).all(axis=1))):
        raise InputError(
            f"{use_rep} has NaN or infinity in {len(invalid_rows):,} of its rows. "
            f"The first is at index {invalid_rows[0]}."
        )
    return Representation(points, params, _identify_rows(matrix, points, is_reduced), is_reduced)


def load_fitted_cells(adata: Any, key: str, *, allow_subset: bool = False) -> FittedCells:
    """Return the points of the results in ``uns[key]``, or raise ``InputError`` if they have changed since.

    With ``allow_subset``, ``adata`` may hold any of the fitted cells, in any order.
    """
    check_anndata(adata)
    if not isinstance(result := adata.uns.get(key), Mapping) or "n_obs" not in result:
        raise InputError(
            f"uns[{key!r}] holds no results. Run branchlab.tl.infer_trajectory or "
            "branchlab.tl.find_branches first, or set `key`."
        )
    if not adata.n_obs:
        raise InputError("adata has no cells.")
    # Version 0.3.0 stored no `row_digests`, so its results need all their cells.
    allow_subset, use_rep = allow_subset and "row_digests" in result, result["params"]["use_rep"]
    if adata.n_obs != result["n_obs"] and not allow_subset:
        reason = f"were fitted to {result['n_obs']:,} cells, but there are {adata.n_obs:,}"
        raise create_stale_error(adata, key, reason)
    try:
        matrix = _read_matrix(adata, use_rep, result["params"].get("n_pcs"))
    except InputError:
        raise create_stale_error(adata, key, f"were fitted to {use_rep}, which was removed or cut") from None
    is_reduced = bool(result.get("is_reduced", "pca_digest" in result))
    if is_reduced and f"{key}_pca" not in adata.obsm:
        raise create_stale_error(adata, key, f"were fitted to obsm['{key}_pca'], which was removed")
    points = np.asarray(adata.obsm[f"{key}_pca"]) if is_reduced else convert_to_dense(matrix)
    rows = np.arange(adata.n_obs)
    if "row_digests" in result:
        digests = _identify_rows(matrix, points, is_reduced)
        if allow_subset and not np.array_equal(digests, result["row_digests"]):
            distinct_digests, first_rows = np.unique(result["row_digests"], return_index=True)
            rows = first_rows[np.searchsorted(distinct_digests[:-1], digests)]
        is_current = np.array_equal(digests, result["row_digests"][rows])
    else:
        is_current = compute_digest(matrix) == result["digest"] and (
            not is_reduced or compute_digest(points) == result["pca_digest"]
        )
    if not is_current:
        changes = "values" + " or principal components" * is_reduced + " or row order" * (not allow_subset)
        raise create_stale_error(adata, key, f"were fitted to {use_rep}, whose {changes} changed")
    return FittedCells(points, rows)


def create_stale_error(adata: Any, key: str, reason: str) -> InputError:
    """Create the error for the results in ``uns[key]``, which no longer describe ``adata``."""
    function = "find_branches" if "branches" in adata.uns[key] else "infer_trajectory"
    return InputError(f"The results in uns[{key!r}] {reason}. Run branchlab.tl.{function} again.")


def compute_digest(matrix: Matrix) -> str:
    """Hash the shape and the values of ``matrix`` in single precision, as the results of version 0.3.0 require."""
    digest = hashlib.sha256(str(tuple(map(int, matrix.shape))).encode())
    for chunk in map(sparse.csr_array, _iterate_chunks(matrix)):
        chunk.eliminate_zeros()
        for array in (chunk.indptr.astype("<i8"), chunk.indices.astype("<i8"), chunk.data.astype("<f4")):
            digest.update(array.tobytes())
    return digest.hexdigest()


def compute_row_digests(matrix: Matrix) -> np.ndarray:
    """Hash each row: sum the bits of its values in single precision times fixed odd multipliers, modulo 2**64.

    A zero adds nothing, so a sparse matrix has the digests of its dense form.
    """
    multipliers = np.frombuffer(hashlib.shake_128().digest(8 * matrix.shape[1]), "<u8") | np.uint64(1)
    digests = []
    for chunk in _iterate_chunks(matrix):
        values = chunk if isinstance(chunk, np.ndarray) else chunk.data
        bits = (values + np.float32(0)).view(np.uint32).astype(np.uint64)  # the addition turns -0.0 into 0.0
        if not isinstance(chunk, np.ndarray):
            bits = sparse.csr_array((bits, chunk.indices, chunk.indptr), chunk.shape)
        digests.append(bits @ multipliers)
    return np.concatenate(digests)


def _identify_rows(matrix: Matrix, points: np.ndarray, is_reduced: bool) -> np.ndarray:
    digests = compute_row_digests(matrix)
    return digests ^ compute_row_digests(points) if is_reduced else digests


def _iterate_chunks(matrix: Matrix) -> Iterator[Matrix]:
    """Yield copies of consecutive rows in single precision. Sparse ones have sorted, distinct indices."""
    for start in range(0, matrix.shape[0], _DIGEST_CHUNK_ROWS):
        chunk = matrix[start : start + _DIGEST_CHUNK_ROWS].astype(np.float32)
        if not isinstance(chunk, np.ndarray):
            chunk.sum_duplicates()
        yield chunk


def _read_matrix(adata: Any, use_rep: str, n_pcs: int | None) -> Matrix:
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
