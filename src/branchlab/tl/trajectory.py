"""Infer the trajectory of an AnnData, and store pseudotime, lineages and fates."""

import logging
from collections.abc import Mapping
from numbers import Integral
from typing import Any, Literal

import numpy as np
import pandas as pd

from branchlab._utils.formatting import format_list
from branchlab._utils.palette import assign_lineage_colors
from branchlab._utils.validation import check_integer, check_known_names
from branchlab.analysis.headline import describe_lineages, format_headline
from branchlab.analysis.options import AnalysisOptions
from branchlab.analysis.root import RowSelector, list_annotation_columns
from branchlab.errors import ParameterError
from branchlab.tables.alignment import align_rows
from branchlab.tables.names import deduplicate_names
from branchlab.tl import storage
from branchlab.tl.representation import FittedCells, create_representation, load_fitted_cells
from branchlab.trajectory import inference
from branchlab.trajectory.commitment import assign_lineages, format_lineage
from branchlab.trajectory.result import Grouping, Trajectory

logger = logging.getLogger(__name__)

DEFAULT_PARAMS = {"n_resamples": 20, "metric": "euclidean", "random_state": 0}


def infer_trajectory(
    adata: Any,
    root: Any = None,
    *,
    tips: Any = None,
    labels: Any = None,
    cyclic: bool = False,
    use_rep: str | None = None,
    n_pcs: int | None = None,
    n_resamples: int | None = None,
    metric: Literal["euclidean", "cosine"] | None = None,
    random_state: int | None = None,
    key: str = "branch",
    copy: bool = False,
) -> Any:
    """Order the cells from a root, find their lineages, and give each cell its probability of every fate.

    It needs no ``find_branches``. If that has run under the same ``key``, its representation is used, its
    parameters are the defaults, and the table ``lineages`` lists the groups that each lineage passes.

    It writes ``obsm[key + "_fates"]``, and the columns of ``obs`` with the suffixes ``_pseudotime``,
    ``_pseudotime_low``, ``_pseudotime_high``, ``_segment``, ``_lineage``, ``_fate_0``, ``_fate_1`` and so on,
    and ``_phase`` if ``cyclic``. All are missing for a cell that is not connected to the root.
    ``uns[key]["trajectory"]`` has the ``lineages``, ``candidates``, ``segments``, ``links`` and ``warnings`` of
    ``Trajectory``, and ``uns[key]["answer"]`` states the lineages.

    Parameters
    ----------
    adata : anndata.AnnData
        The cells.
    root : int, str or array_like of bool, optional
        A cell's index or name, ``"COLUMN=VALUE"`` for a column of ``obs``, or a mask of the start cells.
        By default ``uns["iroot"]``.
    tips : list or dict, optional
        The ends of the lineages, which are then exactly these, in this order. Each is a value of the root's
        column or of ``labels``, or has any form of ``root``. A dict maps each lineage's name to a tip, or to a
        list of tips to merge. By default the tips are searched for.
    labels : str or array_like, optional
        A column of ``obs``, or a label for each cell. A lineage is named after the label at its end, and nothing
        else depends on them. By default the root's column, unless it holds numbers.
    cyclic : bool, default False
        Whether the cells lie on a cycle. Each then gets a phase.
    use_rep : str, optional
        A key of ``obsm``, or ``"X"``, as in ``find_branches``. By default ``X_pca`` if it exists.
    n_pcs : int, optional
        The number of leading columns or principal components to use. 0 selects ``X``, as in scanpy.
    n_resamples : int, optional
        The number of refits for the support of the lineages and the intervals of pseudotime. By default 20.
    metric : {"euclidean", "cosine"}, optional
        The distance in the representation. By default Euclidean.
    random_state : int, optional
        The seed of the refits. By default 0.
    key : str, default "branch"
        The name of the results, and the prefix of their columns.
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
    >>> bl.tl.infer_trajectory(adata, root="cell_type=progenitor1", n_pcs=10)
    >>> sorted(adata.uns["branch"]["trajectory"]["lineages"]["name"])
    ['fate1', 'fate2']
    >>> bl.tl.infer_trajectory(adata, root="cell_type=progenitor1", tips=["fate2", "fate1"], n_pcs=10)
    >>> adata.obsm["branch_fates"].columns.tolist()
    ['fate2', 'fate1']
    """
    storage.check_output(adata, key, "key", copy)
    selector = create_cell_selector(adata)
    root_rows = _resolve_root(adata, root, selector)
    labels = selector.select_label_column(root) if labels is None else labels
    label_column = _resolve_labels(adata, labels)
    tip_masks = selector.select_tips(tips, root, label_column)
    params: dict[str, Any] = dict(DEFAULT_PARAMS)
    if storage.has_branches(adata, key):
        representation, cells = None, load_fitted_cells(adata, key)
        _check_same_representation(adata.uns[key]["params"], use_rep, n_pcs, key)
        params = {name: np.asarray(adata.uns[key]["params"][name]).item() for name in params}
        points, grouping = cells.points, _load_grouping(adata, key, cells)
    else:
        representation = create_representation(adata, use_rep, n_pcs)
        points, grouping = representation.points, None
    params |= storage.encode_params(
        {"n_resamples": n_resamples, "metric": metric, "random_state": random_state}
    )
    check_integer(params["random_state"], "random_state", 0)
    trajectory = inference.infer_trajectory(
        points, root_rows, tips=tip_masks, labels=label_column, cyclic=cyclic, grouping=grouping, **params
    )

    adata = storage.create_output(adata, copy)
    if representation is not None:
        storage.store_fit(adata, key, representation, {})
    storage.remove_trajectory(adata, key)
    _store_columns(adata, key, trajectory, has_given_tips=tips is not None)
    params |= {"labels": labels if isinstance(labels, str) else None, "cyclic": bool(cyclic)}
    result = adata.uns[key]
    stored = _encode_trajectory(trajectory, selector, result.get("is_series", False))
    answer = " ".join(_format_answer(result, trajectory, has_given_tips=tips is not None))
    adata.uns[key] = {
        **result,
        "answer": answer,
        "trajectory": stored | {"params": storage.encode_params(params)},
    }
    logger.info("%s", answer)
    return adata if copy else None


def create_cell_selector(adata: Any) -> RowSelector:
    """Create a selector in which a cell's name is its identifier."""
    (name,) = deduplicate_names(["name"], excluded_names=adata.obs.columns)
    return RowSelector(pd.DataFrame({name: adata.obs_names}), adata.obs)


def _resolve_root(adata: Any, root: Any, selector: RowSelector) -> Any:
    """Convert ``root`` to a row index or a mask."""
    if root is not None:
        return selector.select_rows(root) if isinstance(root, str) else align_rows(root, adata.obs_names)
    if isinstance(index := adata.uns.get("iroot"), Integral) and 0 <= int(index) < adata.n_obs:
        return index
    problem = "is not set" if index is None else f"is {index!r}, which is no index below {adata.n_obs:,}"
    raise ParameterError(
        f"root must be a cell's index or name, 'COLUMN=VALUE' or a boolean mask, since uns['iroot'] {problem}."
        + _suggest_root(adata.obs)
    )


def _suggest_root(obs: pd.DataFrame) -> str:
    """Name the columns of ``obs`` that could select the start cells."""
    if not (names := list_annotation_columns(obs)):
        return ""
    name, *other_names = names
    values = obs[name].dropna().drop_duplicates().astype(str)
    others = f" Other columns: {format_list(other_names)}." if other_names else ""
    return f" Write root='{name}=VALUE' with the earliest of: {format_list(sorted(values), 30)}.{others}"


def _resolve_labels(adata: Any, labels: Any) -> pd.Series | None:
    if labels is None:
        return None
    if isinstance(labels, str):
        check_known_names([labels], map(str, adata.obs.columns), "column of obs")
        return adata.obs[labels]
    if np.shape(labels) != (adata.n_obs,):
        raise ParameterError(
            f"labels must be a column of obs or hold one label for each of {adata.n_obs:,} cells, "
            f"got the shape {np.shape(labels)}."
        )
    return pd.Series(align_rows(labels, adata.obs_names))


def _check_same_representation(
    params: Mapping[str, Any], use_rep: str | None, n_pcs: int | None, key: str
) -> None:
    """Raise ``ParameterError`` if ``use_rep`` or ``n_pcs`` contradicts the ``params`` of ``find_branches``."""
    for name, value in (("use_rep", use_rep), ("n_pcs", n_pcs)):
        if value and value != params.get(name):
            raise ParameterError(
                f"{name} must match the branches in uns[{key!r}], which have {name}={params.get(name)}, got "
                f"{value!r}. Omit it, run find_branches with that value, or set another `key`."
            )


def _load_grouping(adata: Any, key: str, cells: FittedCells) -> Grouping:
    result, labels = adata.uns[key], storage.load_labels(adata, key, cells)
    group_clusters = np.repeat(result["clusters"]["cluster"], np.maximum(result["clusters"]["n_branches"], 1))
    return Grouping(
        labels,
        np.append(group_clusters, -1)[labels],
        storage.decode_table(result["branches"], ["meets"]),
        result["links"].drop(columns=["name_a", "name_b"]),
    )


def _format_answer(result: Mapping[str, Any], trajectory: Trajectory, has_given_tips: bool) -> list[str]:
    sentences = describe_lineages(trajectory, has_given_tips)
    if "branches" not in result:
        return sentences
    params = result["params"]
    options = AnalysisOptions(
        alpha=params["alpha"], n_branches=params.get("n_branches"), clusters=params.get("groupby")
    )
    tables = result["clusters"], result["branches"], result["links"]
    return sentences + format_headline(*tables, options, result["is_series"], len(trajectory.lineages))


def _encode_trajectory(trajectory: Trajectory, selector: RowSelector, is_series: bool) -> dict[str, Any]:
    tables = {name: getattr(trajectory, name) for name in ("lineages", "candidates", "segments", "links")}
    for name in ("lineages", "candidates"):
        tables[name] = tables[name].assign(
            tip_name=np.array(selector.format_rows(tables[name]["tip"]), object)
        )
    return {
        **{
            name: storage.encode_table(storage.mask_p_values(table, is_series))
            for name, table in tables.items()
        },
        "iroot": trajectory.root,
        "n_tips": trajectory.n_tips,
        "has_loop": trajectory.has_loop,
        "warnings": np.array(trajectory.warnings, object),
        "lines": {str(segment): line for segment, line in enumerate(trajectory.lines)},
        "segment_labels": trajectory.segment_labels.astype(np.int32),
    }


def _store_columns(adata: Any, key: str, trajectory: Trajectory, has_given_tips: bool) -> None:
    fates, lineages = trajectory.fate_probabilities.to_numpy(), trajectory.lineages
    names, segments = list(lineages["name"]), range(len(trajectory.segments))
    adata.obs[f"{key}_pseudotime"] = trajectory.pseudotime
    adata.obs[f"{key}_pseudotime_low"], adata.obs[f"{key}_pseudotime_high"] = trajectory.pseudotime_interval.T
    if trajectory.phase is not None:
        adata.obs[f"{key}_phase"] = trajectory.phase
    storage.store_categories(
        adata, f"{key}_segment", trajectory.segment_labels, list(map(str, segments)), segments
    )
    codes = assign_lineages(fates, trajectory.segment_labels, trajectory.segments)
    storage.store_categories(adata, f"{key}_lineage", codes, names, assign_lineage_colors(lineages["labels"]))
    for lineage, probabilities in enumerate(fates.T):  # scanpy's plots colour by obs, but not by obsm
        adata.obs[f"{key}_fate_{lineage}"] = probabilities
    # A program can index only by names that it chose. write_h5ad refuses a slash in the name of a column.
    columns = (
        (name.replace("/", "_") for name in names)
        if has_given_tips
        else map(format_lineage, range(len(names)))
    )
    adata.obsm[f"{key}_fates"] = pd.DataFrame(fates, adata.obs_names, deduplicate_names(columns))
