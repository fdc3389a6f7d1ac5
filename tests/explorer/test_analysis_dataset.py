"""The explorer of a report."""

import re
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import branchlab as bl
from branchlab.analysis import comparison
from branchlab.plots.style import PALETTE

X, Y = bl.make_star(18, 0.1, n_arms=4, random_state=0)
SWATCH_PATTERN = r'color: (#\w+)"></span>(arm \d|unknown)<'


@pytest.fixture(scope="module")
def report():
    """A forced split of a table with a shuffled index, an incomplete row, unknown labels and unsampled rows."""
    frame = pd.DataFrame(X, np.random.default_rng(0).permutation(len(X)) + 1000, ["x", "y"])
    frame["arm"] = [f"arm {arm}" if row % 2 else None for row, arm in enumerate(Y)]
    frame.iloc[5, 0] = np.nan
    with patch.multiple(comparison, MAX_ROWS=300, N_RESAMPLES=2):
        report = bl.Report(bl.analyze(frame, labels="arm", n_branches=5, alpha=0.02, random_state=3))
        assert len(report.analysis.comparison.rows) == 300
    return report


def test_labels_join_onto_every_row_of_the_table(report):
    explorer, analysis = report.create_explorer(), report.analysis
    joined = analysis.frame.assign(truth=Y).join(explorer.labels)
    assert explorer.labels.index.equals(analysis.frame.index)
    assert np.flatnonzero(explorer.labels.isna().any(axis=1)).tolist() == [5]
    assert joined["BranchFinder"].tolist() == analysis.labels["label"].tolist()
    complete = joined[analysis.is_complete]
    for method in ("FLASC", "HDBSCAN*", "k-means"):
        sampled_labels = complete[method].iloc[analysis.comparison.rows]
        assert sampled_labels.tolist() == analysis.comparison.labels[method].tolist()
    unsampled = complete.drop(complete.index[analysis.comparison.rows])
    assert adjusted_rand_score(unsampled["truth"], unsampled["FLASC"]) > 0.7
    np.testing.assert_array_equal(explorer.y, np.where((np.arange(len(X)) % 2) & analysis.is_complete, Y, -1))
    assert np.isnan(explorer.X).any(axis=1).tolist() == (~analysis.is_complete).tolist()


def test_scores_settings_and_colors_are_those_of_the_report(report):
    explorer, analysis = report.create_explorer(), report.analysis
    assert (explorer.parameters["n_clusters"], explorer.parameters["alpha"]) == (5, 0.02)
    legend = re.findall(SWATCH_PATTERN, explorer.notes.value)
    assert len(legend) == 5
    assert legend == re.findall(SWATCH_PATTERN, report["overview"].html)
    captions = explorer.captions.value
    explorer.set(view="BranchFinder")
    captions += explorer.captions.value.replace("BranchFinder", "branchlab")
    for row in analysis.comparison.methods.itertuples():
        assert f"{row.method}</b><br>ARI {row.ari:.2f}, {row.n_groups} group" in captions
    colors = explorer.figure().axes[1].collections[0].get_facecolor()
    np.testing.assert_array_equal(colors, PALETTE[analysis.finder.labels_[analysis.comparison.rows]])


def test_other_alpha_keeps_the_forced_number_of_branches(report):
    explorer = report.create_explorer()
    explorer.set(alpha=0.1, view="BranchFinder")
    assert explorer.message.value == ""
    assert explorer.labels["BranchFinder"].nunique() == 5


def test_explorer_labels_rows_after_a_failed_comparison(report, caplog):
    analysis = replace(report.analysis)  # without the cached comparison
    with patch("branchlab.analysis.result.compare_methods", side_effect=RuntimeError("injected")):
        explorer = bl.Report(analysis).create_explorer()
    assert "default settings" in caplog.text
    assert explorer.message.value == ""
    assert adjusted_rand_score(Y[analysis.is_complete], explorer.labels["FLASC"].dropna()) > 0.7
    with patch("branchlab.explorer.dataset.ExplorerDataset.fit", side_effect=RuntimeError("injected")):
        labels = explorer.labels
    assert labels["FLASC"].isna().all()
    assert labels["BranchFinder"].tolist() == analysis.labels["label"].tolist()
