"""A valley that was almost significant reaches the report and the AnnData."""

import anndata
import numpy as np

import branchlab as bl
from branchlab.report.page import Report


def test_rejected_split_is_shown_and_stored():
    centers = np.repeat([[0, 0], [3.5, 0]], 40, axis=0)
    tables = (np.random.default_rng(seed).normal(centers) for seed in range(20))
    analyses = ((X, bl.analyze(X, scaling="raw")) for X in tables)
    X, analysis = next(pair for pair in analyses if (pair[1].rejected_splits["p_value"] < 1).any())
    assert "Splits that were not significant" in Report(analysis)["links"]._repr_html_()
    adata = anndata.AnnData(X)
    bl.tl.find_branches(adata)
    assert (
        adata.uns["branch"]["rejected_splits"]["size"].tolist() == analysis.rejected_splits["size"].tolist()
    )
