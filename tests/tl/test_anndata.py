"""The tools that annotate an AnnData."""

import anndata
import dask.array
import numpy as np
import pandas as pd
import pytest
from sample_cells import get_annotated_cells, get_cells, write_and_read
from scipy import sparse
from sklearn.decomposition import PCA

import branchlab as bl
from branchlab.tables.annotated import AnnotatedMatrix
from branchlab.tl.leiden import compute_leiden_clusters


def test_results_equal_the_estimator_and_the_simulated_truth():
    adata = get_annotated_cells()
    finder = bl.BranchFinder(n_resamples=2).fit(adata.obsm["X_pca"])
    trajectory = finder.infer_trajectory(adata.uns["iroot"])
    np.testing.assert_array_equal(adata.obs["branch"].cat.codes, finder.labels_)
    np.testing.assert_array_equal(adata.obs["branch_pseudotime"], trajectory.pseudotime)
    np.testing.assert_array_equal(adata.obsm["branch_fates"], trajectory.fate_probabilities)
    np.testing.assert_array_equal(adata.obs[["branch_fate_0", "branch_fate_1"]], adata.obsm["branch_fates"])
    assert list(adata.obs["branch"].cat.categories) == ["0", "1", "2"]
    assert len(adata.uns["branch_colors"]) == 3
    assert adata.obs["time"].corr(adata.obs["branch_pseudotime"], "spearman") > 0.95
    early, late = adata.obs.query("time < 0.5"), adata.obs.query("time > 1.6")
    assert early["branch_lineage"].isna().all()
    assert bl.adjusted_rand_index(late["cell_type"], late["branch_lineage"]) == 1


def test_copy_leaves_the_input_unchanged():
    adata = get_annotated_cells()
    pseudotime = adata.obs["branch_pseudotime"].copy()
    copy = bl.tl.infer_trajectory(adata, "cell_type=fate1", copy=True)
    assert copy.obs["cell_type"].iloc[copy.uns["branch"]["trajectory"]["iroot"]] == "fate1"
    assert adata.obs["branch_pseudotime"].equals(pseudotime)
    assert "branch" not in get_cells().obs


def test_trajectory_is_reproduced_after_reading_and_renaming(tmp_path):
    expected = get_annotated_cells()
    adata = write_and_read(expected, tmp_path)
    adata.obs["branch"] = adata.obs["branch"].cat.rename_categories(["c", "a", "b"])
    assert bl.tl.infer_trajectory(adata, adata.obs_names[adata.uns["iroot"]]) is None
    pd.testing.assert_frame_equal(adata.obs.drop(columns="branch"), expected.obs.drop(columns="branch"))
    bl.tl.rank_genes(adata, n_genes=3)
    forks = write_and_read(adata, tmp_path).uns["branch"]["genes"]["across_forks"]
    for lineage, genes in forks.groupby("lineages", observed=True)["column"]:
        fate = adata.obs["cell_type"][adata.obs["branch_lineage"] == f"L{lineage}"].mode()[0]
        assert genes.str.startswith(fate).tolist() == [True] * 3


def test_given_clusters_and_empty_tables_survive_a_round_trip(tmp_path):
    adata = bl.make_cells(1, random_state=0)
    # write_h5ad sorts these names naturally, which reverses their lexical order.
    adata.obs["stage"] = np.where(adata.obs["time"] < 0.5, "day10", "day9")
    bl.tl.find_branches(adata, n_pcs=3, groupby="stage", key_added="given", n_resamples=0)
    assert adata.obs["given_cluster"].astype(str).equals(adata.obs["stage"])
    adata = write_and_read(adata, tmp_path)
    bl.tl.infer_trajectory(adata, tips=[adata.obs["time"].idxmax()], key="given")
    bl.tl.rank_genes(adata, key="given")
    result = write_and_read(adata, tmp_path).uns["given"]
    assert (len(result["branches"]), len(result["genes"]["across_forks"])) == (0, 0)
    assert result["links"][["name_a", "name_b"]].to_numpy().tolist() == [["day10", "day9"]]
    assert result["links"]["p_value"].item() > 0.01


def scale_embedding(adata):
    adata.obsm["X_pca"] = adata.obsm["X_pca"] * [1, 1, 1, 1, 2]
    return adata


def remove_embedding(adata):
    del adata.obsm["X_pca"]
    return adata


@pytest.mark.parametrize("function", [bl.tl.infer_trajectory, bl.tl.rank_genes])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda adata: adata[:200], "300 cells, but there are 200"),
        (lambda adata: adata[::-1], "row order changed"),
        (scale_embedding, "values or row order changed"),
        (remove_embedding, "was removed"),
    ],
)
def test_stale_fit_is_refused(function, change, message):
    with pytest.raises(bl.InputError, match=f"{message}.*find_branches again"):
        function(change(get_annotated_cells()))


@pytest.mark.parametrize("function", [bl.pl.plot_branches, bl.pl.plot_tree])
@pytest.mark.parametrize("rows", [slice(None), slice(100)])
@pytest.mark.parametrize(("change", "message"), [(scale_embedding, "changed"), (remove_embedding, "removed")])
def test_plot_refuses_another_representation(function, rows, change, message):
    with pytest.raises(bl.InputError, match=f"{message}.*find_branches again"):
        function(change(get_annotated_cells()[rows].copy()))


def test_subset_of_genes_keeps_the_fit_of_an_embedding():
    adata = get_annotated_cells()[:, :40].copy()
    bl.tl.rank_genes(adata, layer="log", n_genes=None)
    assert set(adata.uns["branch"]["genes"]["along_lineages"]["column"]) == set(adata.var_names)


def test_new_fit_removes_the_trajectory():
    adata = get_annotated_cells()
    bl.tl.find_branches(adata, n_pcs=2, n_resamples=0)
    assert set(adata.obs.filter(like="branch_")) == {
        "branch_cluster",
        "branch_probability",
        "branch_position",
    }
    assert "branch_fates" not in adata.obsm
    with pytest.raises(bl.InputError, match="infer_trajectory first"):
        bl.pl.plot_tree(adata)


@pytest.mark.parametrize("matrix_type", [sparse.csr_matrix, sparse.csc_array])
def test_sparse_counts_are_normalised_and_reduced(matrix_type):
    adata = get_cells()
    counts = adata.X.toarray().astype(np.int32)
    adata.X = matrix_type(counts)
    bl.tl.find_branches(adata, use_rep="X", n_pcs=3, n_resamples=0)
    expected = PCA(3, svd_solver="full").fit_transform(adata.layers["log"])
    np.testing.assert_allclose(np.abs(adata.obsm["branch_pca"]), np.abs(expected), atol=1e-3)
    np.testing.assert_array_equal(adata.X.toarray(), counts)
    adata.X = adata.X * 2
    with pytest.raises(bl.InputError, match="fitted to X, whose values"):
        bl.pl.plot_branches(adata)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"use_rep": "X_pac"}, "Unknown use_rep 'X_pac'. Did you mean 'X_pca'"),
        ({"n_pcs": 6}, "n_pcs must be at most the 5 columns"),
        ({"groupby": "celltype"}, "Did you mean 'cell_type'"),
        ({"groupby": "cell_type", "key_added": "cell_type"}, "key_added must differ"),
        ({"random_state": None}, "random_state must be an integer"),
    ],
)
def test_invalid_argument_is_named(options, message):
    with pytest.raises(bl.InputError, match=message):
        bl.tl.find_branches(get_cells(), **options)


def test_missing_prerequisite_is_named():
    with pytest.raises(bl.InputError, match="must be an AnnData, got ndarray"):
        bl.tl.find_branches(np.eye(3))
    with pytest.raises(bl.InputError, match="find_branches first"):
        bl.tl.rank_genes(get_cells())
    adata = get_cells()
    del adata.uns["iroot"]
    with pytest.raises(bl.InputError, match=r"iroot.*root='cell_type=VALUE'.*fate1, fate2, progenitor1"):
        bl.tl.infer_trajectory(adata)


def test_backed_file_is_annotated_in_a_copy_in_memory(tmp_path):
    get_cells().write_h5ad(tmp_path / "cells.h5ad")
    backed, expected = anndata.read_h5ad(tmp_path / "cells.h5ad", backed="r"), get_annotated_cells()
    copy = bl.tl.find_branches(backed, n_resamples=0, copy=True)
    assert (copy.isbacked, "branch" in backed.obs) == (False, False)
    assert copy.obs["branch"].equals(expected.obs["branch"])
    bl.tl.infer_trajectory(backed, n_resamples=2)
    assert (
        bl.tl.rank_genes(backed, copy=True).uns["branch"]["genes"]["across_forks"]["column"][0][:4] == "fate"
    )
    with pytest.raises(bl.InputError, match=r"view of a backed AnnData.*copy=True"):
        bl.tl.find_branches(backed[:100])
    assert bl.tl.infer_trajectory(backed[:200], 0, n_resamples=0, copy=True).n_obs == 200


@pytest.mark.parametrize("is_sparse", [True, False])
def test_dask_matrix_gives_the_results_of_one_in_memory(is_sparse):
    expected, adata = get_cells(), get_cells()
    adata.X = dask.array.from_array(adata.X if is_sparse else adata.X.toarray(), (100, -1), asarray=False)
    for each in (expected, adata):
        bl.tl.infer_trajectory(each, use_rep="X", n_pcs=3, n_resamples=0)
        bl.tl.rank_genes(each, n_genes=2)
    np.testing.assert_allclose(
        np.abs(adata.obsm["branch_pca"]), np.abs(expected.obsm["branch_pca"]), atol=1e-3
    )
    genes, expected_genes = (
        each.uns["branch"]["genes"]["along_lineages"]["column"] for each in (adata, expected)
    )
    assert genes.equals(expected_genes)
    assert AnnotatedMatrix.from_anndata(adata).is_sparse("X") == is_sparse


def test_counts_with_genes_that_one_batch_lacks_are_normalised():
    cells = get_cells()
    cells.X = cells.X.toarray()
    adata = anndata.concat([cells[:150], cells[150:, :-5]], join="outer")
    assert np.isnan(adata.X).any()
    bl.tl.infer_trajectory(adata, "cell_type=progenitor1", use_rep="X", n_pcs=5, n_resamples=2)
    bl.tl.rank_genes(adata)
    assert adata.obs["time"].corr(adata.obs["branch_pseudotime"], "spearman") > 0.9
    assert adata.uns["branch"]["genes"]["params"]["target_sum"] == pytest.approx(
        np.median(cells.X.sum(axis=1)), 0.05
    )


def test_matrix_that_is_listed_as_a_layer_without_a_name_is_read():
    """anndata lists ``X`` as ``layers[None]`` from version 0.13."""
    matrix = np.eye(3)
    data = AnnotatedMatrix({"X": matrix, "var": pd.DataFrame(index=list("abc")), "layers": {None: matrix}})
    np.testing.assert_array_equal(data.read_layer(data.select_layer("X")), matrix)


def test_leiden_separates_the_ends_of_the_fates():
    adata = get_annotated_cells()
    is_late = adata.obs["time"] > 1.6
    counts = pd.crosstab(compute_leiden_clusters(adata)[is_late], adata.obs["cell_type"][is_late].array)
    assert ((counts > 0).sum(axis=1) == 1).all()
