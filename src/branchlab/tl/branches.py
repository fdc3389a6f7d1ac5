"""Find the clusters and branches of an AnnData."""

import logging
from typing import Any, Literal

import numpy as np

from branchlab._utils.validation import check_integer, check_known_names
from branchlab.analysis.headline import format_headline
from branchlab.analysis.options import AnalysisOptions
from branchlab.analysis.series import detect_series
from branchlab.errors import ParameterError
from branchlab.finder.estimator import BranchFinder
from branchlab.tables.names import deduplicate_names
from branchlab.tl import storage
from branchlab.tl.representation import create_representation

logger = logging.getLogger(__name__)


def find_branches(
    adata: Any,
    use_rep: str | None = None,
    n_pcs: int | None = None,
    groupby: str | None = None,
    key_added: str = "branch",
    *,
    alpha: float = 0.05,
    n_branches: int | None = None,
    n_resamples: int = 20,
    metric: Literal["euclidean", "cosine"] = "euclidean",
    random_state: int = 0,
    copy: bool = False,
) -> Any:
    """Find the clusters of cells, and within each the branches that pass a test.

    It writes the categorical ``obs[key_added]``, in which noise is missing, the columns of ``obs`` with the
    suffixes ``_cluster``, ``_probability`` and ``_position``, and ``uns[key_added]``. That holds the
    ``answer``, the ``params``, the ``skeleton``, and the tables ``branches``, ``clusters``, ``links``,
    ``candidates``, ``rejected_splits`` and ``loops`` of ``BranchFinder``. An earlier trajectory under the same key
    is removed.

    Parameters
    ----------
    adata : anndata.AnnData
        The cells.
    use_rep : str, optional
        A key of ``obsm``, or ``"X"``. By default ``X_pca`` if it exists, and otherwise ``X``. Over 50 columns of
        ``X`` or of a sparse matrix are reduced to the principal components ``obsm[key_added + "_pca"]``, without
        making them dense. Raw counts are first normalised and log-transformed, in a copy.
    n_pcs : int, optional
        The number of leading columns or principal components to use. 0 selects ``X``, as in scanpy.
    groupby : str, optional
        A column of ``obs`` with your own clusters, such as ``"leiden"``. They are searched for branches, and
        ``links`` tests the valleys between them.
    key_added : str, default "branch"
        The name of the results, and the prefix of their columns.
    alpha : float, default 0.05
        The significance level of a branch.
    n_branches : int, optional
        Split all cells into this many branches at one fork, regardless of the evidence.
    n_resamples : int, default 20
        The number of resamples for the support of branches. It is also the default of ``infer_trajectory``.
    metric : {"euclidean", "cosine"}, default "euclidean"
        The distance in the representation, after any reduction.
    random_state : int, default 0
        The seed.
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
    >>> adata.uns["branch"]["answer"]
    'The rows form one cluster with 3 branches.'
    """
    storage.check_output(adata, key_added, "key_added", copy)
    if groupby is not None:
        check_known_names([groupby], map(str, adata.obs.columns), "column of obs")
        if groupby == key_added:
            raise ParameterError(
                f"key_added must differ from `groupby`, whose column {groupby!r} it would replace."
            )
    params: dict[str, Any] = {
        "alpha": alpha,
        "n_branches": n_branches,
        "n_resamples": n_resamples,
        "metric": metric,
        "random_state": check_integer(random_state, "random_state", 0),
    }
    options = AnalysisOptions(alpha=alpha, n_branches=n_branches, clusters=groupby, random_state=random_state)
    representation = create_representation(adata, use_rep, n_pcs)
    clusters = None if groupby is None else adata.obs[groupby]
    finder = BranchFinder(**params).fit(representation.points, clusters=clusters)
    result = _describe_fit(finder, options, detect_series(representation.points))

    adata = storage.create_output(adata, copy)
    storage.store_fit(adata, key_added, representation, params | {"groupby": groupby})
    _store_labels(adata, key_added, finder)
    adata.uns[key_added] |= result
    logger.info("%s", result["answer"])
    return adata if copy else None


def _describe_fit(finder: BranchFinder, options: AnalysisOptions, is_series: bool) -> dict[str, Any]:
    tables = {
        name: storage.mask_p_values(getattr(finder, f"{name}_"), is_series)
        for name in ("branches", "clusters", "links", "candidates", "rejected_splits", "loops")
    }
    sentences = format_headline(tables["clusters"], tables["branches"], tables["links"], options, is_series)
    names = np.array(_list_cluster_names(finder), object)
    tables["clusters"] = tables["clusters"].assign(name=names)
    tables["links"] = tables["links"].assign(
        name_a=names[finder.links_["cluster_a"]], name_b=names[finder.links_["cluster_b"]]
    )
    return {name: storage.encode_table(table) for name, table in tables.items()} | {
        "answer": " ".join(sentences),
        "is_series": is_series,
        "skeleton": {str(label): line for label, line in finder.skeleton_.items()},
        "labels": finder.labels_.astype(np.int32),
    }


def _list_cluster_names(finder: BranchFinder) -> list[str]:
    return deduplicate_names(finder.clusters_["name"])


def _store_labels(adata: Any, key: str, finder: BranchFinder) -> None:
    labels = range(np.maximum(finder.clusters_["n_branches"], 1).sum())
    storage.store_categories(adata, key, finder.labels_, list(map(str, labels)), labels)
    names = _list_cluster_names(finder)
    storage.store_categories(adata, f"{key}_cluster", finder.cluster_labels_, names, range(len(names)))
    adata.obs[f"{key}_probability"], adata.obs[f"{key}_position"] = finder.probabilities_, finder.positions_
