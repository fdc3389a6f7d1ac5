"""Recognising and normalising counts."""

import anndata
import numpy as np
import pandas as pd
import pytest
from reference import THREE_ARMS
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

import branchlab as bl
from branchlab.preprocessing.counts import find_count_columns, normalize_counts, select_target_sum
from branchlab.preprocessing.preprocessor import Preprocessor
from branchlab.report.prose import describe_preprocessing

X, Y = THREE_ARMS


def test_counts_are_normalised_and_log_transformed():
    rng = np.random.default_rng(0)
    rates = np.exp(X / X.std() @ rng.normal(0, 0.4, (2, 120)) + rng.normal(1, 1, 120))
    counts = rng.poisson(rates * rng.lognormal(0, 0.6, (len(X), 1)))
    frame = pd.DataFrame(counts).add_prefix("g").assign(percent_mito=rng.random(len(X)))
    result, totals = bl.analyze(frame), counts.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(result.scaled.points, np.log(1 + counts / totals * np.median(totals)))
    assert adjusted_rand_score(Y, result.labels["label"]) > 0.7
    assert "percent_mito (not counts)" in describe_preprocessing(result)["Excluded"]
    assert "log(1 + x)" in describe_preprocessing(result)["Scaling"]
    assert result.predict(frame * 3)["label"].tolist() == result.labels["label"].tolist()
    np.testing.assert_array_equal(bl.analyze(counts, scaling="raw", n_branches=1).scaled.points, counts)


def test_other_integer_tables_are_not_counts():
    rng, shape = np.random.default_rng(0), (200, 80)
    ratings = np.column_stack([rng.integers(1, 6, shape), rng.integers(18, 90, 200)])
    for values in (
        ratings,
        rng.integers(0, 17, shape),
        rng.integers(0, 2, shape),
        rng.poisson(3, (200, 9)),
        rng.random(shape),
    ):
        assert not find_count_columns(values.astype(float)).any()


@pytest.mark.parametrize("dropout_rate", [0, 0.02, 0.3])
def test_integer_intensities_are_not_counts(dropout_rate):
    rng = np.random.default_rng(0)
    groups = np.repeat([0, 1, 2], 60)
    intensities = np.round(
        2.0 ** groups[:, None] * rng.uniform(100, 900, 80) * rng.lognormal(0, 0.1, (180, 80))
    )
    intensities[rng.random(intensities.shape) < dropout_rate] = 0
    assert not find_count_columns(intensities).any()
    if not dropout_rate:
        assert adjusted_rand_score(groups, bl.analyze(intensities).finder.cluster_labels_) > 0.95


def create_cells(fault, is_sparse):
    """Return cells with a fault in their counts, and the clean cells that must give the same result."""
    cells = bl.make_cells(2, random_state=0)
    cells.X = cells.X.toarray()
    faulty = cells.copy()
    if fault == "fraction":
        faulty.X[0, 7] += 0.5
    elif fault == "outer join":
        faulty = anndata.concat([cells[:400], cells[400:, 20:]], join="outer")[:, cells.var_names].copy()
        cells = cells[:, 20:].copy()
    else:
        faulty.X[{"NaN gene": slice(None), "NaN count": 3}[fault], 7] = np.nan
        cells = cells[:, np.arange(cells.n_vars) != 7].copy()
    if is_sparse:
        faulty.X, cells.X = sparse.csr_matrix(faulty.X), sparse.csr_matrix(cells.X)
    return faulty, cells


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize("fault", ["fraction", "NaN gene", "NaN count", "outer join"])
def test_faulty_counts_give_the_points_of_clean_counts(fault, is_sparse):
    faulty, clean = create_cells(fault, is_sparse)
    preprocessor = Preprocessor()
    points, expected = (
        preprocessor.fit_transform(faulty).scaled.points,
        Preprocessor().fit_transform(clean).scaled.points,
    )
    tolerance = 0.02 if fault == "fraction" else 1e-4
    np.testing.assert_allclose(points[1:, :2], expected[1:, :2], atol=tolerance)
    assert points.shape == expected.shape
    np.testing.assert_array_equal(preprocessor.transform(faulty).scaled.points, points)


@pytest.mark.parametrize(
    ("fault", "is_sparse"), [("fraction", True), ("NaN gene", True), ("outer join", False)]
)
def test_faulty_counts_give_the_branches_of_clean_counts(fault, is_sparse):
    faulty, clean = create_cells(fault, is_sparse)
    for cells in (faulty, clean):
        bl.tl.find_branches(cells, n_pcs=10, n_resamples=0)
    assert len(faulty.uns["branch"]["branches"]) == 3
    assert adjusted_rand_score(clean.obs["branch"].cat.codes, faulty.obs["branch"].cat.codes) > 0.9
    analysis = bl.analyze(faulty, embedding="X")
    assert analysis.is_complete.all()
    assert len(analysis.branches) == 3
    assert analysis.markers["auc"].notna().all()


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_missing_counts_stay_missing_and_do_not_enter_the_totals(convert):
    counts = convert(np.array([[1, 3, np.nan], [2, 6, 100], [0, 0, 5]]))
    assert select_target_sum(counts, "counts") == 6
    normalized = sparse.csr_array(normalize_counts(counts, 6)).toarray()
    np.testing.assert_allclose(np.expm1(normalized[:2]), [[1.5, 4.5, np.nan], [1.5, 4.5, 75]])


def test_empty_row_costs_no_gene():
    frame = pd.DataFrame(bl.make_cells(2, random_state=0).X.toarray())
    frame.iloc[5] = np.nan
    table = Preprocessor().fit_transform(frame)
    assert (table.scaled.scaling, table.features.shape) == ("counts", (len(frame) - 1, frame.shape[1]))
    with pytest.raises(bl.InputError, match=r"NaN or infinity in 1 row.*index 5"):
        bl.analyze(anndata.AnnData(sparse.csr_matrix(frame.to_numpy())))


def test_normalised_counts_are_not_counts():
    counts = sparse.csr_array(bl.make_cells(2, random_state=0).X)
    assert select_target_sum(counts) == np.median(counts.sum(axis=1))
    assert select_target_sum(normalize_counts(counts, 1e4)) is None
