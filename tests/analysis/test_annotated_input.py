"""An AnnData or an ``.h5ad`` file as the input of ``analyze``."""

import tracemalloc

import anndata
import numpy as np
import pandas as pd
import pytest
from sample_cells import get_cells
from scipy import sparse

import branchlab as bl
from branchlab.analysis import expression
from branchlab.tables.matrices import convert_to_dense
from branchlab.tables.read import open_annotated_matrix


def test_markers_and_trends_are_genes_in_memory_and_on_disk(tmp_path):
    adata = get_cells()
    adata.write_h5ad(tmp_path / "cells.h5ad")
    analysis = bl.analyze(tmp_path / "cells.h5ad", root=adata.obs_names[adata.uns["iroot"]], basis="umap")
    assert sparse.issparse(analysis.genes.values)
    np.testing.assert_allclose(analysis.genes.values.toarray(), adata.layers["log"], atol=1e-5)
    best_markers = analysis.markers.query("auc > 0.5").groupby("label")["column"].first()
    assert sorted(best_markers.str.partition("_")[0]) == ["fate1", "fate2", "stem"]
    assert analysis.trends.across_forks["column"][0].startswith("fate")
    report = bl.Report(analysis)
    np.testing.assert_array_equal(report._data.projection.points, adata.obsm["X_umap"])
    assert "270 genes in X (counts" in report["preprocessing"].html
    assert analysis.predict(adata[:20])["label"].equals(analysis.labels["label"][:20])


@pytest.mark.parametrize("matrix_type", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
def test_sample_of_raw_or_a_layer_is_read_from_disk(matrix_type, tmp_path, monkeypatch):
    values = np.random.default_rng(0).random((100, 4))
    adata = anndata.AnnData(matrix_type(values))
    adata.raw = adata
    adata = adata[:, :2].copy()
    adata.layers["negated"] = -adata.X
    adata.write_h5ad(tmp_path / "cells.h5ad")
    monkeypatch.setattr(expression, "MAX_EXPRESSION_ROWS", 10)
    monkeypatch.setattr(expression, "MIN_GROUP_ROWS", 5)
    labels, positions = np.repeat([0, 1], [47, 3]), np.arange(0, 100, 2)
    for table in (adata, tmp_path / "cells.h5ad", anndata.read_h5ad(tmp_path / "cells.h5ad", backed="r")):
        for layer, expected in ((None, values), ("X", values[:, :2]), ("negated", -values[:, :2])):
            with open_annotated_matrix(table) as data:
                genes = expression.load_expression(data, data.select_layer(layer), labels, positions)
            assert {47, 48, 49} < set(genes.rows) < set(range(50))
            np.testing.assert_array_equal(convert_to_dense(genes.values), expected[2 * genes.rows])


def test_sparse_matrix_is_never_dense():
    rng = np.random.default_rng(0)
    row_count, gene_count, cell_types = 3000, 20_000, np.arange(3000) % 2
    genes = rng.integers(0, 30, (row_count, 40)) + 30 * cell_types[:, None]
    genes[:, :3] = rng.integers(0, gene_count, (row_count, 3))
    entries = np.ones(genes.size, np.float32), (np.repeat(np.arange(row_count), 40), genes.ravel())
    adata = anndata.AnnData(sparse.csr_matrix(entries, (row_count, gene_count)))
    tracemalloc.start()
    try:
        analysis = bl.analyze(adata, n_branches=1)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < row_count * gene_count * 4 / 2
    assert abs(np.corrcoef(analysis.frame["pca_1"], cell_types)[0, 1]) > 0.95
    reversed_genes = adata[:50, ::-1]
    np.testing.assert_allclose(
        analysis.preprocessor.transform(reversed_genes).frame["pca_1"],
        analysis.frame["pca_1"][:50],
        atol=1e-4,
    )
    with pytest.raises(bl.InputError, match="lacks these genes"):
        analysis.predict(adata[:, 1:])


@pytest.mark.parametrize(
    ("create_table", "options", "message"),
    [
        (get_cells, {"layer": "logs"}, "Unknown layer 'logs'. Did you mean 'log'"),
        (get_cells, {"basis": "tsne"}, "Unknown basis 'tsne'"),
        (get_cells, {"sheet": "a"}, "`sheet` applies only to a file"),
        (lambda: pd.DataFrame(np.eye(20)), {"basis": "umap"}, "`basis` applies only to an AnnData"),
        (lambda: sparse.eye_array(20), {}, "is a sparse matrix"),
    ],
)
def test_invalid_input_is_named(create_table, options, message):
    with pytest.raises(bl.InputError, match=message):
        bl.analyze(create_table(), **options)
