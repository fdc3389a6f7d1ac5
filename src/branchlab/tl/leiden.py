"""Leiden clusters for the tutorial, which must run without scanpy."""

from typing import Any

import pandas as pd
from scipy import sparse

from branchlab.errors import InputError
from branchlab.metrics.neighbors import neighbor_graph
from branchlab.tl.representation import load_fitted_cells

NEIGHBOR_COUNT = 15  # scanpy's default


def compute_leiden_clusters(adata: Any, resolution: float = 1.0, key: str = "branch") -> pd.Categorical:
    """Cluster the neighbour graph of the points of the results under ``key``, with scikit-network's Leiden."""
    try:
        from sknetwork.clustering import Leiden
    except ImportError:
        raise InputError("Leiden needs scikit-network: pip install 'branchlab[single-cell]'.") from None

    graph = neighbor_graph(load_fitted_cells(adata, key).points, NEIGHBOR_COUNT, mode="similarity")
    labels = Leiden(resolution=resolution, random_state=0).fit_predict(sparse.csr_matrix(graph))
    return pd.Categorical.from_codes(labels, list(map(str, range(labels.max() + 1))))
