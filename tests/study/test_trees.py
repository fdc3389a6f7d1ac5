"""The scores of the five baseline trees, and their descriptions and figures."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import linkage
from scipy.stats import spearmanr
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score

import _plotting as plot
import branchlab as bl
from branchlab.baselines.trees import build_trees
from branchlab.metrics.ranks import compute_rank_agreement
from branchlab.study.figures.tree_scores import TREE_COLORS
from branchlab.study.prose.trees import describe_agreement, describe_correlations, describe_purity
from branchlab.study.trees import score_study_trees, score_trees

X, y = bl.make_star(18, 0.2, random_state=0)


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    study = bl.Study(lengths=[2, 42], noise_ratios=[0, 0.1, 1], repeats=2)
    return study.write_datasets(tmp_path_factory.mktemp("trees"))


@pytest.fixture(scope="module")
def scores(datasets):
    return score_study_trees(datasets, n_jobs=1)


@pytest.mark.parametrize("name", ["Ward", "Average"])
def test_row_holds_scores_of_its_tree(name):
    row = score_trees(X, np.array(list("abc"))[y], n_neighbors=7).set_index("tree").loc[name]
    tree, graph = linkage(X, name.lower()), bl.neighbor_graph(X, 7, mode="similarity")
    costs = [bl.dasgupta_cost(candidate, graph, mode="similarity") for candidate in (tree, [300] * 301)]
    assert row.to_dict() == pytest.approx(
        {
            "n_points": 300,
            "dasgupta": costs[0] / costs[1],
            "divergence": bl.tree_sampling_divergence(tree, graph, normalized=True),
            "purity": bl.dendrogram_purity(tree, y),
            "ari": adjusted_rand_score(y, AgglomerativeClustering(3, linkage=name.lower()).fit_predict(X)),
        }
    )


@pytest.mark.parametrize("max_points", [300, 100])
def test_scores_are_independent_of_row_order_and_labels(max_points):
    order = np.random.default_rng(0).permutation(300)
    expected = score_trees(X, y, max_points=max_points)
    assert (expected["n_points"] == max_points).all()
    pd.testing.assert_frame_equal(score_trees(X[order], y[order], max_points=max_points), expected)
    pd.testing.assert_frame_equal(
        score_trees(X, max_points=max_points), expected.drop(columns=["purity", "ari"])
    )


@pytest.mark.parametrize("points", [X[:2], X[:7], X.round(), np.ones((40, 1))])
def test_tiny_and_duplicated_inputs_are_scored(points):
    table = score_trees(points, np.arange(len(points))).set_index("tree")
    assert table[["dasgupta", "divergence"]].stack(future_stack=True).between(0, 1 + 1e-12).all()
    assert table["purity"].isna().all()


def test_random_tree_merges_uniformly():
    # Of the 18 orders in which four leaves can merge, 6 give two pairs.
    balanced = [3 not in build_trees(X[:4], 1, random_state=seed)["Random"].tree.sizes for seed in range(300)]
    assert np.mean(balanced) == pytest.approx(1 / 3, abs=0.08)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"flasc": {}}, "Unknown tree"),
        ({"FLASC": {"min_sample": 3}}, "min_samples"),
        ({"HDBSCAN*": {"metric": "manhattan"}}, "requires a library fit"),
    ],
)
def test_invalid_settings_raise(settings, message):
    with pytest.raises(bl.InputError, match=message):
        score_trees(X, settings=settings)


def test_study_scores_equal_per_dataset_scores(datasets, scores):
    last = datasets.iloc[-1]
    rows = scores.query("branch_length == 42 and noise_ratio == 1 and repeat == 1").reset_index(drop=True)
    expected = score_trees(last["X"], last["y"])
    pd.testing.assert_frame_equal(rows[expected.columns][:4], expected[:4])
    assert len(scores) == 5 * len(datasets)


def test_rank_agreement_equals_scipy(scores):
    tables = [rows for _, rows in scores.groupby(["branch_length", "noise_ratio", "repeat"])]
    for row in compute_rank_agreement(scores).itertuples():
        pairs = [(t[row.score] * (-1 if row.score == "dasgupta" else 1), t[row.reference]) for t in tables]
        assert row.rho == pytest.approx(np.mean([spearmanr(a[:4], b[:4])[0] for a, b in pairs]))
        assert row.rho_with_random == pytest.approx(np.mean([spearmanr(a, b)[0] for a, b in pairs]))
        first, second = np.array(pairs).transpose(1, 2, 0)
        across = [spearmanr(a, b)[0] for a, b in zip(first[:4], second[:4], strict=True)]
        assert row.rho_across_datasets == pytest.approx(np.mean(across))
        assert row.same_best == pytest.approx(np.mean([b[a[:4].idxmax()] == b[:4].max() for a, b in pairs]))


@pytest.mark.parametrize(
    ("signs", "answer"),
    [((1, 1), "Yes"), ((-1, -1), "No"), ((1, -1), "Not reliably"), ((0, 0), "The scores tie")],
)
def test_description_follows_correlations(scores, signs, answer):
    purity = scores["purity"]
    synthetic = scores.assign(ari=purity, dasgupta=-signs[0] * purity, divergence=signs[1] * purity)
    agreement = compute_rank_agreement(synthetic)
    assert describe_agreement(synthetic, agreement).startswith(answer)
    for reference in ("purity", "ari"):
        assert describe_correlations(agreement, reference).count("runs against") == signs.count(-1)


def test_purest_tree_is_named_with_its_conditions(scores):
    purity = (scores["tree"] == np.where(scores["noise_ratio"] < 1, "Ward", "Random")).astype(float)
    assert describe_purity(scores.assign(purity=purity)).splitlines()[1:] == [
        "Ward has the purest tree in 4 of 6 cells, at noise 0 to 0.1.",
        "Random has the purest tree in 2 of 6 cells, at noise 1.",
    ]


def test_figures_show_scores_of_single_dataset(scores):
    single_dataset = scores[:5]
    curves, best, pairs = (
        plot.purity_curves(single_dataset),
        plot.purest_tree(single_dataset),
        plot.score_pairs(single_dataset, compute_rank_agreement(single_dataset)),
    )
    assert [line.get_ydata()[0] for line in curves.axes[0].lines] == list(single_dataset["purity"])
    assert [text.get_text() for text in best.axes[0].texts] == [f"{single_dataset['purity'].max():.2f}"]
    for ax, (reference, score) in zip(
        pairs.axes, product(("purity", "ari"), ("dasgupta", "divergence")), strict=True
    ):
        assert sorted(ax.collections[0].get_offsets().tolist()) == sorted(
            single_dataset[[score, reference]].to_numpy().tolist()
        )
    for figure in (curves, best, pairs):
        figure.canvas.draw()
    assert best.axes[0].collections[0].get_facecolor()[0] == pytest.approx(
        TREE_COLORS[single_dataset["tree"][single_dataset["purity"].idxmax()]]
    )
