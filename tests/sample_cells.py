"""Simulated cells with two fates, which the tests of the AnnData interface share."""

from functools import cache

import anndata
import numpy as np
from sklearn.decomposition import PCA

import branchlab as bl


@cache
def _create_cells():
    adata = bl.make_cells(2, cells_per_segment=100, random_state=0)
    counts = adata.X.toarray()
    adata.layers["log"] = np.log1p(counts / counts.sum(axis=1, keepdims=True) * np.median(counts.sum(axis=1)))
    adata.obsm["X_pca"] = PCA(5, random_state=0).fit_transform(adata.layers["log"])
    adata.obsm["X_umap"] = 100 + adata.obsm["X_pca"][:, [1, 2]]
    return adata


@cache
def _create_annotated_cells():
    adata = bl.tl.find_branches(_create_cells(), n_resamples=2, copy=True)
    bl.tl.infer_trajectory(adata)
    return adata


def get_cells():
    """Return sparse counts, their logarithms in the layer ``log``, ``X_pca`` and ``X_umap``."""
    return _create_cells().copy()


def get_annotated_cells():
    """Return the same cells after ``find_branches`` and ``infer_trajectory``."""
    return _create_annotated_cells().copy()


def write_and_read(adata, directory):
    adata.write_h5ad(directory / "cells.h5ad")
    return anndata.read_h5ad(directory / "cells.h5ad")


def create_ring(row_count=300):
    """Return noisy points on a circle, and their angles. The first row is at the angle 0."""
    rng = np.random.default_rng(0)
    angles = np.linspace(0, 2 * np.pi, row_count, endpoint=False)
    return np.column_stack([np.cos(angles), np.sin(angles)]) + rng.normal(0, 0.03, (row_count, 2)), angles
