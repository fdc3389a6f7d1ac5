"""``tl.infer_trajectory``: its own representation, tips, names, cycles and warnings."""

import anndata
import numpy as np
import pandas as pd
import pytest
from sample_cells import create_ring, get_annotated_cells, get_cells, write_and_read

import branchlab as bl

ROOT = "cell_type=progenitor1"


def get_table(adata, name="lineages"):
    return adata.uns["branch"]["trajectory"][name]


def test_finder_is_neither_needed_nor_refitted(monkeypatch, tmp_path):
    expected, adata = get_annotated_cells(), get_cells()
    monkeypatch.delattr(bl.BranchFinder, "fit")
    bl.tl.infer_trajectory(expected)
    bl.tl.infer_trajectory(adata, n_resamples=2)
    adata = write_and_read(adata, tmp_path)
    pd.testing.assert_frame_equal(adata.obs, expected.obs[adata.obs.columns])
    assert "branch" not in adata.obs
    assert adata.uns["branch"]["answer"].startswith("The trajectory has 2 lineages: L0 (support")
    assert (
        expected.uns["branch"]["answer"]
        == f"{adata.uns['branch']['answer']} The rows form one cluster with 3 branches."
    )
    with pytest.raises(bl.InputError, match="find_branches first"):
        bl.pl.plot_branches(adata, rooted=False)


def test_stored_groups_annotate_the_lineages_as_the_finder_does():
    adata = get_annotated_cells()
    adata.obs["branch"] = pd.Categorical(["merged"] * adata.n_obs)
    bl.tl.infer_trajectory(adata)
    expected = (
        bl.BranchFinder(n_resamples=2).fit(adata.obsm["X_pca"]).infer_trajectory(adata.uns["iroot"]).lineages
    )
    assert get_table(adata)["labels"].tolist() == [
        " ".join(map(str, labels)) for labels in expected["labels"]
    ]
    np.testing.assert_allclose(get_table(adata)["p_value"], expected["p_value"], equal_nan=False)


def test_subset_is_fitted_again_without_branches():
    adata = bl.tl.infer_trajectory(get_cells(), ROOT, n_resamples=0, copy=True)
    subset = adata[adata.obs["cell_type"] != "fate1"].copy()
    with pytest.raises(bl.InputError, match="infer_trajectory again"):
        bl.tl.rank_genes(subset)
    bl.tl.infer_trajectory(subset, ROOT, tips="fate2", n_resamples=0)
    assert subset.obs.filter(like="fate").columns.tolist() == ["branch_fate_0"]


def test_lineages_are_named_after_the_labels_or_the_column_of_the_root():
    adata = get_annotated_cells()
    for labels, expected in (
        (None, ["fate1", "fate2"]),
        (adata.obs["cell_type"].str.upper()[::-1], ["FATE1", "FATE2"]),
    ):
        bl.tl.infer_trajectory(adata, ROOT, labels=labels)
        late = adata.obs.query("time > 1.6")
        assert sorted(get_table(adata)["name"]) == expected
        assert late["branch_lineage"].str.lower().tolist() == late["cell_type"].tolist()
        assert adata.obsm["branch_fates"].columns.tolist() == ["L0", "L1"]


def test_given_tips_are_the_lineages_in_their_order(tmp_path):
    adata = get_cells()
    bl.tl.infer_trajectory(
        adata, ROOT, tips={"b/c": "fate2", "a": adata.obs["cell_type"] == "fate1"}, n_resamples=0
    )
    bl.tl.rank_genes(adata, n_genes=1)
    adata = write_and_read(adata, tmp_path)
    assert (
        get_table(adata)["name"].tolist()
        == adata.obs["branch_lineage"].cat.categories.tolist()
        == ["b/c", "a"]
    )
    assert adata.obsm["branch_fates"]["b_c"][adata.obs["cell_type"] == "fate2"].min() > 0.5
    forks = adata.uns["branch"]["genes"]["across_forks"]
    assert dict(zip(forks["lineage_names"], forks["column"].str[:5], strict=True)) == {
        "b/c": "fate2",
        "a": "fate1",
    }


def test_rejected_tip_and_its_warning_are_stored_and_the_tip_can_be_given(tmp_path):
    adata = get_annotated_cells()
    with pytest.warns(bl.errors.TrajectoryWarning, match="no lineage") as records:
        bl.tl.infer_trajectory(adata, ROOT, tips=["fate1"])
    adata = write_and_read(adata, tmp_path)
    assert list(get_table(adata, "warnings")) == [str(record.message) for record in records]
    bl.tl.infer_trajectory(adata, ROOT, tips=["fate1", get_table(adata, "candidates")["tip_name"].iloc[0]])
    assert get_table(adata)["name"].tolist() == ["fate1", "fate2"]


def test_phase_is_stored_only_for_a_cycle():
    X, angles = create_ring()
    adata = anndata.AnnData(X)
    bl.tl.infer_trajectory(adata, 0, cyclic=True, n_resamples=0)
    assert max(np.cos(adata.obs["branch_phase"] + sign * angles).mean() for sign in (1, -1)) > 0.95
    bl.tl.infer_trajectory(adata, 0)
    assert "branch_phase" not in adata.obs
    assert "a loop" in adata.uns["branch"]["answer"]


def test_results_are_not_the_default_embedding_of_analyze():
    adata = bl.make_cells(2, cells_per_segment=30, random_state=0)
    bl.tl.infer_trajectory(adata, n_pcs=3, n_resamples=0)
    assert "Read the sparse matrix X" in bl.Report(bl.analyze(adata, n_branches=1))["preprocessing"].html


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_pcs": 3}, "n_pcs must match the branches"),
        ({"labels": "celltype"}, "Did you mean 'cell_type'"),
        ({"labels": ["a"]}, "one label for each of 300 cells"),
        ({"tips": ["fate3"]}, "Unknown value of cell_type 'fate3'"),
        ({"key": "a/b"}, "key must be a name without a slash"),
    ],
)
def test_invalid_argument_is_named_and_changes_nothing(options, message):
    adata = get_annotated_cells()
    with pytest.raises(bl.InputError, match=message):
        bl.tl.infer_trajectory(adata, ROOT, **options)
    pd.testing.assert_frame_equal(adata.obs, get_annotated_cells().obs)
