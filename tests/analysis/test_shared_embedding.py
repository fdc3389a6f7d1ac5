"""``predict`` on a second AnnData, whose principal components may or may not be those of the analysis."""

import anndata
import pandas as pd
import pytest
from sample_cells import get_cells
from sklearn.decomposition import PCA

import branchlab as bl


@pytest.fixture(scope="module")
def analysis():
    return bl.analyze(get_cells()[:200].copy(), root="cell_type=progenitor1")


def test_new_cells_in_the_analysed_components_are_ordered(analysis):
    new = get_cells()[200:, ::-1].copy()
    new.obs_names = analysis.frame.index[:100]  # two samples can share barcodes
    assert analysis.predict(new)["pseudotime"].corr(new.obs["time"].reset_index(drop=True), "spearman") > 0.9


def test_components_of_the_second_sample_alone_are_refused(analysis):
    new = get_cells()[200:]
    new = new[new.obs["cell_type"] != "fate1"].copy()
    new.obsm["X_pca"] = PCA(5, random_state=0).fit_transform(new.layers["log"])
    with pytest.raises(bl.InputError, match=r"X_pca of the new cells.*other axes"):
        analysis.predict(new)


@pytest.mark.parametrize("component", [0, 1])
def test_flipped_component_is_refused(analysis, component):
    new = get_cells()[200:].copy()
    new.obsm["X_pca"][:, component] *= -1
    with pytest.raises(bl.InputError, match="other axes"):
        analysis.predict(new)


def test_without_genes_only_a_known_cell_shows_the_axes(analysis):
    cells = get_cells()
    adata = anndata.AnnData(obs=cells.obs, obsm={"X_pca": cells.obsm["X_pca"]})
    with pytest.raises(bl.InputError, match=r"no shared cells or genes.*DataFrame with the columns pca_1"):
        analysis.predict(adata[200:])
    frame = pd.DataFrame(adata.obsm["X_pca"][199:], columns=[f"pca_{number}" for number in range(1, 6)])
    expected = analysis.predict(frame)["label"]
    assert analysis.predict(adata[199:])["label"].equals(expected)
