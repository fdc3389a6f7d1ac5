"""Root the skeleton of an AnnData, and store pseudotime and fates."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from branchlab._utils.palette import assign_lineage_colors
from branchlab.analysis.root import select_root_rows
from branchlab.errors import ParameterError
from branchlab.plots.trajectory import format_lineage
from branchlab.tables.alignment import align_rows
from branchlab.tl import storage
from branchlab.tl.branches import compute_label_digest, fit_finder, mask_p_values
from branchlab.trajectory.result import Trajectory

# A cell is committed to a lineage from this probability on. Before a fork, it has at most 1/2.
MIN_COMMITTED_PROBABILITY = 0.75


def infer_trajectory(adata: Any, root: Any = None, *, key: str = "branch", copy: bool = False) -> Any:
    """Order the cells from a root, and give each its probability of every fate.

    It repeats the fit of ``find_branches`` from the stored parameters, so it also works after ``read_h5ad``. It
    raises an error if the cells or their representation have changed since.

    It writes ``obsm[key + "_fates"]``, ``uns[key]["trajectory"]`` with the tables ``lineages``, ``segments`` and
    ``links`` of ``Trajectory``, and the columns of ``obs`` with the suffixes ``_pseudotime``,
    ``_pseudotime_low``, ``_pseudotime_high``, ``_segment``, ``_lineage``, ``_fate_0``, ``_fate_1`` and so on.
    All are missing for a cell that is not connected to the root.

    Parameters
    ----------
    adata : anndata.AnnData
        The cells, after ``find_branches``.
    root : int, str or array_like of bool, optional
        A cell's index or name, ``"COLUMN=VALUE"`` for a column of ``obs``, or a mask of the start cells.
        By default ``uns["iroot"]``.
    key : str, default "branch"
        The ``key_added`` of ``find_branches``.
    copy : bool, default False
        Whether to annotate and return a copy of ``adata``.

    Returns
    -------
    anndata.AnnData or None
        The copy, if ``copy`` is true.

    Examples
    --------
    >>> import branchlab as bl
    >>> adata = bl.make_cells(2, random_state=0)
    >>> bl.tl.find_branches(adata, n_pcs=10, n_resamples=0)
    >>> bl.tl.infer_trajectory(adata, root="cell_type=progenitor1")
    >>> adata.obsm["branch_fates"].columns.tolist()
    ['L0', 'L1']
    """
    points = storage.load_fitted_points(adata, key)
    result, start_rows = adata.uns[key], _resolve_root(adata, root)
    clusters = storage.get_result_codes(adata, key, "cluster") if "groupby" in result["params"] else None
    finder = fit_finder(points, result["params"], clusters)
    if compute_label_digest(finder) != result["label_digest"]:
        raise storage.create_stale_error(
            key,
            f"cannot be reproduced: obs['{key}_cluster'] was edited, or they come from another installation",
        )
    trajectory = finder.infer_trajectory(start_rows)

    adata = adata.copy() if copy else adata
    adata.obs[key] = storage.get_result_column(adata, key)  # turns a view into an AnnData, with its own uns
    storage.remove_trajectory(adata, key)
    _store_columns(adata, key, trajectory)
    stored: dict[str, Any] = {
        name: storage.encode_table(mask_p_values(getattr(trajectory, name), result["is_series"]))
        for name in ("lineages", "segments", "links")
    }
    stored |= {
        "iroot": trajectory.root,
        "n_tips": trajectory.n_tips,
        "lines": {str(segment): line for segment, line in enumerate(trajectory.lines)},
    }
    adata.uns[key] = {**adata.uns[key], "trajectory": stored}
    return adata if copy else None


def _resolve_root(adata: Any, root: Any) -> Any:
    """Convert ``root`` to the index or the mask that ``BranchFinder.infer_trajectory`` takes."""
    if root is None:
        if not isinstance(index := adata.uns.get("iroot"), Integral) or not 0 <= int(index) < adata.n_obs:
            raise ParameterError(
                "root must be a cell's index or name, 'COLUMN=VALUE' or a boolean mask, unless uns['iroot'] "
                f"is an index below {adata.n_obs:,}, got uns['iroot']={index!r}."
            )
        return index
    if isinstance(root, str):
        return select_root_rows(root, pd.DataFrame({"name": adata.obs_names}), adata.obs)
    return align_rows(root, adata.obs_names)


def _store_columns(adata: Any, key: str, trajectory: Trajectory) -> None:
    fates = trajectory.fate_probabilities.to_numpy()
    names, segments = list(map(format_lineage, range(fates.shape[1]))), range(len(trajectory.segments))
    adata.obs[f"{key}_pseudotime"] = trajectory.pseudotime
    adata.obs[f"{key}_pseudotime_low"], adata.obs[f"{key}_pseudotime_high"] = trajectory.pseudotime_interval.T
    storage.store_categories(
        adata, f"{key}_segment", trajectory.segment_labels, list(map(str, segments)), segments
    )
    codes = np.where(fates.max(axis=1) >= MIN_COMMITTED_PROBABILITY, fates.argmax(axis=1), -1)
    storage.store_categories(
        adata, f"{key}_lineage", codes, names, assign_lineage_colors(trajectory.lineages["labels"])
    )
    for lineage, probabilities in enumerate(fates.T):  # scanpy's plots colour by obs, but not by obsm
        adata.obs[f"{key}_fate_{lineage}"] = probabilities
    adata.obsm[f"{key}_fates"] = pd.DataFrame(fates, adata.obs_names, names)
