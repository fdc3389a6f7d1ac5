"""The plots of an AnnData."""

import anndata
import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pytest
from sample_cells import create_ring, get_annotated_cells, get_cells

import branchlab as bl


def find_drawn_rows(markers, coordinates):
    return np.abs(markers.get_offsets()[:, None, 0] - coordinates).argmin(axis=1)


def test_cells_and_lines_are_drawn_on_the_umap_in_the_stored_colours():
    adata = get_annotated_cells()
    adata.uns["cell_type_colors"] = colors = np.array(["#ff0000", "#00ff00", "#0000ff"])
    ax = bl.pl.plot_branches(adata, color="cell_type", show=False)
    markers, umap = ax.collections[0], adata.obsm["X_umap"]
    rows = find_drawn_rows(markers, umap[:, 0])
    np.testing.assert_allclose(markers.get_offsets(), umap[rows])
    expected_colors = mpl.colors.to_rgba_array(colors[adata.obs["cell_type"].cat.codes.to_numpy()[rows]])
    np.testing.assert_array_equal(markers.get_facecolor(), expected_colors)
    vertices = np.vstack([line.get_xydata() for line in ax.lines])
    assert ((vertices >= umap.min(axis=0)) & (vertices <= umap.max(axis=0))).all()
    assert [text.get_text() for text in ax.texts] == ["L0", "L1"]
    assert len(bl.pl.plot_branches(adata, "pca", rooted=False, show=False).lines) == 3


def test_tree_has_each_cell_at_its_pseudotime_in_the_colour_of_a_normalised_gene():
    adata = get_annotated_cells()
    markers = bl.pl.plot_tree(adata, "fate1_1", show=False).collections[0]
    drawn = sorted(zip(markers.get_offsets()[:, 0], markers.get_array(), strict=True))
    expected = list(zip(adata.obs["branch_pseudotime"], adata.to_df("log")["fate1_1"], strict=True))
    np.testing.assert_allclose(drawn, sorted(pair for pair in expected if not np.isnan(pair[0])), atol=1e-5)


def test_gene_of_a_fate_rises_only_on_its_lineage():
    adata = get_annotated_cells()
    own_lineage = adata.obs["branch_lineage"][adata.obs["cell_type"] == "fate1"].mode()[0]
    expression = adata.to_df("log").filter(like="fate1")
    gene = expression[adata.obs["cell_type"] == "fate1"].mean().idxmax()
    ax = bl.pl.plot_trends(adata, gene, show=False)
    assert {line.get_label() for line in ax.lines if line.get_ydata()[-1] > line.get_ydata()[0] + 0.5} == {
        own_lineage
    }


def test_diffusion_map_is_drawn_without_its_steady_state():
    adata = get_annotated_cells()
    adata.obsm["X_diffmap"] = np.column_stack([np.ones(adata.n_obs), adata.obsm["X_umap"]])
    offsets = bl.pl.plot_branches(adata, "diffmap", show=False).collections[0].get_offsets()
    np.testing.assert_array_equal(np.sort(offsets, axis=0), np.sort(adata.obsm["X_umap"], axis=0))


def test_names_of_lineages_are_drawn_as_text():
    adata, names = get_cells(), [r"$\x$", "_b"]
    bl.tl.infer_trajectory(
        adata, tips={names[0]: "cell_type=fate1", names[1]: "cell_type=fate2"}, n_resamples=0
    )
    axes = [plot(adata, show=False) for plot in (bl.pl.plot_branches, bl.pl.plot_tree)]
    assert [[text.get_text() for text in ax.texts] for ax in axes] == [names, names]
    axes.append(bl.pl.plot_trends(adata, "fate1_1", show=False))
    assert [text.get_text() for text in axes[-1].get_legend().texts] == [r"\$\x\$", "_b"]
    axes.append(bl.pl.plot_tree(adata, "branch_fate_1", show=False))
    assert axes[-1].get_title() == "branch_fate_1 (_b)"
    for ax in axes:
        ax.figure.draw_without_rendering()


@pytest.mark.parametrize("use_rep", ["X_pca", "X"])
def test_subset_is_drawn_on_its_own_segment(use_rep):
    adata = get_cells()
    bl.tl.infer_trajectory(
        adata, "cell_type=progenitor1", tips=["fate1", "fate2"], use_rep=use_rep, n_pcs=5, n_resamples=0
    )
    subset = adata[(adata.obs["cell_type"] == "fate2") & (adata.obs["time"] > 1.5)][::-1]
    ax = bl.pl.plot_tree(subset, "cell_type", show=False)
    times, heights = ax.collections[0].get_offsets().T
    np.testing.assert_allclose(np.sort(times), np.sort(subset.obs["branch_pseudotime"]))
    assert set(np.round(heights)) == {text.xy[1] for text in ax.texts if text.get_text() == "fate2"}
    ax = bl.pl.plot_branches(subset, show=False)
    assert len(ax.collections[0].get_offsets()) == subset.n_obs
    assert [text.get_text() for text in ax.texts] == ["fate2"]
    assert "o" not in [line.get_marker() for line in ax.lines]
    assert [line.get_label() for line in bl.pl.plot_trends(subset, "fate2_1", show=False).lines] == ["fate2"]


def test_cells_are_drawn_at_their_phase():
    adata = anndata.AnnData(create_ring()[0])
    bl.tl.infer_trajectory(adata, 0, cyclic=True, n_resamples=0)
    markers = bl.pl.plot_phase(adata, show=False).collections[0]
    x, y = markers.get_offsets().T
    np.testing.assert_allclose(np.exp(1j * np.arctan2(x, y)), np.exp(1j * markers.get_array()), atol=1e-6)
    np.testing.assert_allclose(np.sort(markers.get_array()), np.sort(adata.obs["branch_phase"]))
    np.testing.assert_allclose(markers.to_rgba(0.0), markers.to_rgba(2 * np.pi), atol=0.1)
    assert not bl.pl.plot_branches(adata, show=False).texts
    with pytest.raises(bl.InputError, match="cyclic=True first"):
        bl.pl.plot_phase(get_annotated_cells())


def test_only_a_new_figure_is_shown_by_default(monkeypatch):
    calls, adata, ax = [], get_annotated_cells(), plt.figure().subplots()
    monkeypatch.setattr(plt, "show", lambda: calls.append("show"))
    assert (bl.pl.plot_branches(adata, ax=ax), calls) == (ax, [])
    assert (bl.pl.plot_branches(adata), calls) == (None, ["show"])


def test_dollar_signs_are_not_parsed():
    adata = get_annotated_cells()
    adata.obs[r"$\x$"] = r"$\y$"
    bl.pl.plot_branches(adata, color=r"$\x$", show=False).figure.draw_without_rendering()
    assert plt.gca().get_title() == r"$\x$"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"color": "celltype"}, "Did you mean 'cell_type'"),
        ({"color": np.zeros(300)}, "color must be a name"),
        ({"basis": "tsne"}, "Unknown basis 'tsne'"),
        ({"color": "stem_1", "use_raw": True}, "Unknown layer 'raw'"),
        ({"color": ["time", "branch"], "ax": [None]}, "one Axes for each of 2 panels"),
    ],
)
def test_invalid_argument_is_named(options, message):
    with pytest.raises(bl.InputError, match=message):
        bl.pl.plot_branches(get_annotated_cells(), **options)
