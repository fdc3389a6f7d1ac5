"""Stored results after their categories were edited, and those that version 0.3.0 wrote.

``results_0.3.0.h5ad`` has four genes of ``make_cells(2)``, after that version's three tools.
"""

from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sample_cells import get_annotated_cells
from scipy import sparse

import branchlab as bl
from branchlab.tl.representation import compute_row_digests


def read_earlier_results():
    return anndata.read_h5ad(Path(__file__).with_name("results_0.3.0.h5ad"))


def reorder_categories(cells):
    return cells.cat.reorder_categories(cells.cat.categories[::-1])


def rename_categories(cells):
    return cells.cat.rename_categories(list("zyxwvu")[: len(cells.cat.categories)])


def rebuild_categories(cells):
    return pd.Categorical(cells.astype(object), cells.dropna().astype(str).unique()[::-1])


def draw_tree(adata):
    return bl.pl.plot_tree(adata, "time", show=False).collections[0].get_offsets()


@pytest.mark.parametrize("load_cells", [get_annotated_cells, read_earlier_results])
@pytest.mark.parametrize("edit", [reorder_categories, rename_categories, rebuild_categories])
def test_cells_stay_on_their_segments_after_an_edit_of_the_categories(load_cells, edit):
    adata = load_cells()
    expected = draw_tree(adata)
    adata.obs["branch_segment"] = edit(adata.obs["branch_segment"])
    np.testing.assert_array_equal(draw_tree(adata), expected)


def test_earlier_segments_that_cannot_be_recovered_are_refused():
    adata = read_earlier_results()
    adata.obs["branch_segment"] = reorder_categories(rename_categories(adata.obs["branch_segment"]))
    with pytest.raises(bl.InputError, match=r"branch_segment.*was edited"):
        draw_tree(adata)


def test_earlier_results_are_refused_for_other_cells():
    for adata, message in (
        (read_earlier_results()[::-1], "row order"),
        (read_earlier_results()[:9], "there are 9"),
    ):
        with pytest.raises(bl.InputError, match=message):
            draw_tree(adata)


def test_earlier_results_open_in_every_function():
    adata = read_earlier_results()
    expected = adata.uns["branch"]["genes"]["across_forks"]
    bl.tl.rank_genes(adata)
    forks = adata.uns["branch"]["genes"]["across_forks"]
    assert forks["column"].tolist()[::4] == expected["column"].tolist()[::4] == ["fate1_1", "fate2_1"]
    np.testing.assert_allclose(forks["effect_size"][::4], expected["effect_size"][::4], atol=0.1)
    for plot in (bl.pl.plot_branches, bl.pl.plot_tree):
        assert [text.get_text() for text in plot(adata, show=False).texts] == ["L0", "L1"]
    assert len(bl.pl.plot_branches(adata, rooted=False, show=False).lines) == 3
    assert len(bl.pl.plot_trends(adata, "fate1_1", show=False).lines) == 2
    adata.obs["branch"] = reorder_categories(adata.obs["branch"])
    bl.tl.infer_trajectory(adata, "cell_type=progenitor1", tips=["fate1", "fate2"])
    last_labels = [labels.split()[-1] for labels in adata.uns["branch"]["trajectory"]["lineages"]["labels"]]
    assert last_labels == [
        adata.obs["branch"][adata.obs["cell_type"] == name].mode()[0] for name in ("fate1", "fate2")
    ]


@given(arrays(np.float32, (6, 3), elements=st.sampled_from([0.0, -0.0, 1.0, -1.0, 2.0, 0.5])))
def test_row_digests_are_equal_for_equal_rows_in_any_format(matrix):
    digests = compute_row_digests(matrix)
    np.testing.assert_array_equal(digests[:, None] == digests, (matrix[:, None] == matrix).all(axis=2))
    np.testing.assert_array_equal(
        compute_row_digests(sparse.csr_array(matrix[::-1].astype(float))), digests[::-1]
    )
