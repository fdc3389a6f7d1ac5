"""The layout of the results in an AnnData.

Only arrays, strings, numbers and flat DataFrames are stored, so ``write_h5ad`` needs no pickle. The categorical
columns of ``obs`` are the user's to rename, merge and reorder, so the integer labels are also kept in ``uns``.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from branchlab._utils.formatting import join_tuples
from branchlab._utils.palette import format_group_color
from branchlab.errors import InputError, ParameterError
from branchlab.tl.representation import (
    FittedCells,
    Representation,
    check_anndata,
    compute_digest,
    create_stale_error,
)
from branchlab.trajectory.commitment import format_lineage

# The suffixes of the columns of obs that infer_trajectory writes, besides one for each fate.
TRAJECTORY_SUFFIXES = ("pseudotime", "pseudotime_low", "pseudotime_high", "segment", "lineage", "phase")


class StoredTrajectory(NamedTuple):
    """The stored attributes of a ``Trajectory``, with the fate probabilities as an array."""

    pseudotime: np.ndarray
    fates: np.ndarray
    segment_labels: np.ndarray
    segments: pd.DataFrame
    lineages: pd.DataFrame
    lines: list[np.ndarray]


def check_output(adata: Any, key: str, argument: str, copy: bool) -> None:
    """Raise ``InputError`` if results cannot be written under ``key``, the value of the parameter ``argument``."""
    check_anndata(adata)
    if not isinstance(key, str) or not key or "/" in key:
        raise ParameterError(f"{argument} must be a name without a slash, got {key!r}.")
    if adata.isbacked and adata.is_view and not copy:
        raise InputError("adata is a view of a backed AnnData, which cannot be annotated. Set copy=True.")


def create_output(adata: Any, copy: bool) -> Any:
    """Return the AnnData to annotate. The copy of a backed one is in memory, since it has no file of its own."""
    if copy:
        return adata.to_memory(copy=True) if adata.isbacked else adata.copy()
    if adata.is_view:
        adata.uns = dict(adata.uns)  # an assignment gives a view its own data
    return adata


def store_fit(adata: Any, key: str, representation: Representation, params: Mapping[str, Any]) -> None:
    """Replace ``uns[key]`` with the record of a new fit."""
    remove_trajectory(adata, key)
    if representation.is_reduced:
        adata.obsm[f"{key}_pca"] = representation.points
    adata.uns[key] = {
        "params": encode_params({**representation.params, **params}),
        "n_obs": adata.n_obs,
        "row_digests": representation.row_digests,
        "is_reduced": representation.is_reduced,
    }


def store_categories(
    adata: Any, name: str, codes: np.ndarray, categories: list[str], colors: Iterable[int]
) -> None:
    """Write a categorical column of ``obs``, in which -1 is missing, and its palette indices as ``_colors``."""
    adata.obs[name] = pd.Categorical.from_codes(codes, categories)
    adata.uns[f"{name}_colors"] = np.array([format_group_color(color) for color in colors], object)


def encode_params(params: Mapping[str, Any]) -> dict[str, Any]:
    """Drop the values that are None, which older versions of anndata cannot write."""
    return {name: value for name, value in params.items() if value is not None}


def encode_table(table: pd.DataFrame) -> pd.DataFrame:
    """Convert tuples and names to strings. anndata cannot infer the type of an empty column of objects."""
    table = join_tuples(table)
    text_names = [name for name, cells in table.items() if cells.dtype.kind == "O"]
    return table.astype(dict.fromkeys(text_names, "category" if table.empty else object))


def mask_p_values(table: pd.DataFrame, is_series: bool) -> pd.DataFrame:
    """Empty the p-values and the evidence if the rows are a series, for which they do not hold."""
    names = table.columns.intersection(["p_value", "evidence", "bridge_p_value"])
    return table.assign(**dict.fromkeys(names, np.nan)) if is_series else table


def decode_table(table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Convert the columns ``names`` back to tuples of integers."""
    return table.assign(**{name: [tuple(map(int, text.split())) for text in table[name]] for name in names})


def has_branches(adata: Any, key: str) -> bool:
    """Return True if ``uns[key]`` holds the results of ``find_branches``."""
    return isinstance(result := adata.uns.get(key), Mapping) and "branches" in result


def get_result_column(adata: Any, key: str, suffix: str = "") -> pd.Series:
    """Return the column ``key_suffix`` of ``obs``, or raise ``InputError`` if it was removed."""
    if (name := f"{key}_{suffix}" if suffix else key) not in adata.obs:
        raise create_stale_error(adata, key, f"need obs[{name!r}], which was removed")
    return adata.obs[name]


def load_labels(adata: Any, key: str, cells: FittedCells) -> np.ndarray:
    """Return the group that ``find_branches`` gave each cell."""
    if not has_branches(adata, key):
        raise InputError(f"uns[{key!r}] holds no branches. Run branchlab.tl.find_branches first.")
    if "labels" in (result := adata.uns[key]):
        return result["labels"][cells.rows].astype(np.int64)
    return _decode_column(
        adata, key, "", lambda codes: compute_digest(codes[:, None]) == result["label_digest"]
    )


def load_trajectory(adata: Any, key: str, cells: FittedCells) -> StoredTrajectory:
    """Return the stored trajectory, for the cells that ``adata`` has."""
    stored = adata.uns[key].get("trajectory")
    if stored is None or f"{key}_fates" not in adata.obsm:
        raise InputError(f"uns[{key!r}] holds no trajectory. Run branchlab.tl.infer_trajectory first.")
    segments, lineages = stored["segments"], stored["lineages"]
    if "segment_labels" in stored:
        segment_labels = stored["segment_labels"][cells.rows].astype(np.int64)
    else:  # version 0.3.0, which also had no names
        sizes = segments["size"].tolist()
        segment_labels = _decode_column(
            adata,
            key,
            "segment",
            lambda codes: np.bincount(codes[codes >= 0], None, len(sizes)).tolist() == sizes,
        )
        lineages = lineages.assign(name=list(map(format_lineage, lineages["lineage"])))
    return StoredTrajectory(
        get_result_column(adata, key, "pseudotime").to_numpy(float),
        np.asarray(adata.obsm[f"{key}_fates"]),
        segment_labels,
        decode_table(segments, ["lineages"]),
        decode_table(lineages, ["labels", "segments"]),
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


def _decode_column(adata: Any, key: str, suffix: str, is_valid: Callable[[np.ndarray], bool]) -> np.ndarray:
    """Recover integer labels from a column of ``obs``, which is the only place where version 0.3.0 stored them.

    The values survive a reordering of the categories, and the codes survive a renaming.
    """
    column = get_result_column(adata, key, suffix)
    values = pd.to_numeric(column.astype(object), errors="coerce").fillna(-1)
    for candidate in (values, column.astype("category").cat.codes):
        if is_valid(codes := candidate.to_numpy(np.int64)):
            return codes
    raise create_stale_error(adata, key, f"need obs[{column.name!r}], which was edited")
