"""Rank the genes of an AnnData by their change along lineages and across forks."""

from typing import Any

import numpy as np

from branchlab._utils.validation import check_integer
from branchlab.analysis.expression import Expression, load_expression
from branchlab.errors import InputError, ParameterError
from branchlab.tables.annotated import AnnotatedMatrix
from branchlab.tl import storage
from branchlab.tl.representation import load_fitted_cells
from branchlab.trajectory.trends import fit_trends


def rank_genes(
    adata: Any,
    *,
    layer: str | None = None,
    use_raw: bool | None = None,
    n_genes: int | None = 100,
    key: str = "branch",
    copy: bool = False,
) -> Any:
    """Rank the genes by their change along each lineage, and by their difference across each fork.

    It writes the tables ``along_lineages`` and ``across_forks`` of ``Trends`` to ``uns[key]["genes"]``. They hold
    effect sizes and no p-values, because the same cells chose the lineages. Raw counts are normalised and
    log-transformed, in a copy, and a sparse matrix stays sparse.

    Parameters
    ----------
    adata : anndata.AnnData
        The cells, after ``infer_trajectory``.
    layer : str, optional
        The key of ``layers`` that holds the expression.
    use_raw : bool, optional
        Whether to use ``raw``. By default it is used if it exists and ``layer`` is not given.
    n_genes : int or None, default 100
        The number of genes to keep for each lineage and each side of a fork. None keeps all.
    key : str, default "branch"
        The ``key`` of ``infer_trajectory``.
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
    >>> bl.tl.infer_trajectory(adata, n_pcs=10)
    >>> bl.tl.rank_genes(adata, n_genes=1)
    >>> sorted(name[:5] for name in adata.uns["branch"]["genes"]["across_forks"]["column"])
    ['fate1', 'fate2']
    """
    storage.check_output(adata, key, "key", copy)
    trajectory = storage.load_trajectory(adata, key, load_fitted_cells(adata, key))
    count = None if n_genes is None else check_integer(n_genes, "n_genes", 1)
    expression = load_genes(adata, trajectory, layer, use_raw)
    trends = fit_trends(expression.values, expression.names, trajectory, expression.rows)
    count = count or len(expression.names)
    tables = {
        "along_lineages": trends.along_lineages.groupby("lineage").head(count),
        "across_forks": trends.across_forks.groupby(["fork", "lineages"]).head(count),
    }
    genes: dict[str, Any] = {
        name: storage.encode_table(table.reset_index(drop=True)) for name, table in tables.items()
    }
    genes["params"] = storage.encode_params({"layer": expression.layer, "target_sum": expression.target_sum})
    adata = storage.create_output(adata, copy)
    adata.uns[key] = {**adata.uns[key], "genes": genes}
    return adata if copy else None


def select_layer(data: AnnotatedMatrix, layer: str | None, use_raw: bool | None) -> str | None:
    """Resolve scanpy's ``layer`` and ``use_raw`` to a layer of ``data``, or None if it has no matrix."""
    if layer is not None and use_raw:
        raise ParameterError(
            f"`layer` and `use_raw` exclude each other, got layer={layer!r} and use_raw=True."
        )
    return data.select_layer(layer or (None if use_raw is None else "raw" if use_raw else "X"))


def load_genes(
    adata: Any, trajectory: storage.StoredTrajectory, layer: str | None, use_raw: bool | None
) -> Expression:
    """Load the expression of a sample of the cells that covers every segment."""
    data = AnnotatedMatrix.from_anndata(adata)
    if (layer := select_layer(data, layer, use_raw)) is None:
        raise InputError("adata has no genes in X or raw. Set `layer`.")
    return load_expression(data, layer, trajectory.segment_labels, np.arange(adata.n_obs))
