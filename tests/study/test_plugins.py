"""Users' estimators and generators in a study, and the leaderboard that ranks them."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score

import branchlab as bl
from branchlab._utils.plugins import compute_fingerprint
from branchlab.baselines.presets import BUILT_IN_ALGORITHMS
from branchlab.study.families import FAMILIES
from branchlab.study.leaderboard import find_significant_losses, select_held_out_fits

TINY_STUDY = {"lengths": 5, "noise_ratios": 0.2, "repeats": 2}


def run_study(directory, n_jobs=1, **values):
    return bl.Study(**TINY_STUDY | values).run(directory / "store", n_jobs)


def test_estimator_by_import_path_replaces_defaults(tmp_path):
    ward = {
        "estimator": "sklearn.cluster:AgglomerativeClustering",
        "fixed": {"linkage": "ward"},
        "grid": {"n_clusters": [3, 4]},
    }
    results = run_study(tmp_path, algorithms={"Ward": ward, "k-means": "built-in"})
    assert results["algorithm"].tolist() == ["Ward", "Ward", "k-means"] * 2
    fit = bl.load_fit(tmp_path / "store", results.iloc[1])
    np.testing.assert_array_equal(fit.labels, AgglomerativeClustering(4).fit_predict(fit.X))


@pytest.mark.integration
@pytest.mark.usefixtures("plugin_path")
def test_plain_classes_and_factories_are_seeded_by_dataset(tmp_path):
    algorithms = {
        "random": {"estimator": "mine:RandomLabeler"},
        "seeded": {"estimator": "mine:RandomLabeler", "fixed": {"random_state": 1}},
        "pipeline": {"estimator": "mine:create_scaled_kmeans", "grid": {"kmeans__n_clusters": [7]}},
        "sectors": {"estimator": "mine:Sectors", "told": "count"},
    }
    results = run_study(tmp_path, algorithms=algorithms)
    assert results["n_groups"].tolist() == [2, 2, 7, 3] * 2
    pd.testing.assert_frame_equal(run_study(tmp_path / "again", n_jobs=2, algorithms=algorithms), results)
    random, seeded, other_random, other_seeded = (
        bl.load_fit(tmp_path / "store", results.iloc[row]).labels for row in (0, 1, 4, 5)
    )
    assert ((random == other_random).all(), (seeded == other_seeded).all()) == (False, True)


@pytest.mark.usefixtures("plugin_path")
def test_failed_fit_is_recorded_and_run_continues(tmp_path):
    results = run_study(
        tmp_path,
        algorithms={
            "failing": {
                "estimator": "mine:FailingEstimator",
                "grid": {"failure": ["raise", "truncate", "none"]},
            }
        },
    )
    assert results["error"][0] == "RuntimeError: simulated failure"
    assert "shape (5,)" in results["error"][1]
    assert results["ari"].notna().tolist() == [False, False, True] * 2
    assert bl.summarize(results)["n_failed"].tolist() == [2, 2, 0]
    assert bl.leaderboard(tmp_path / "store").families[["setting", "n_failed"]].values.tolist() == [
        ["failure=none", 4]
    ]


@pytest.mark.usefixtures("plugin_path")
@pytest.mark.parametrize(
    ("definition", "message"),
    [
        ({"estimator": "nowhere:Thing"}, "No module named 'nowhere'"),
        ({"estimator": "mine:Nothing"}, "Nothing"),
        ({"estimator": "mine:ANGLE_OFFSET"}, "not a class"),
        ({"estimator": "pathlib:Path"}, "not a clusterer"),
        ({"estimator": "mine:Sectors"}, "count"),
        ({"estimator": "mine:RandomLabeler", "grid": {"sides": [6]}}, "'sides'"),
        ({"estimator": "flasc:FLASC", "fixed": {"min_sample": 5}}, "Did you mean 'min_samples'"),
        ({"estimator": "sklearn.cluster:KMeans", "grid": {"n_clusters": [3, -1]}}, "n_clusters"),
        ({"estimator": "sklearn.cluster:KMeans", "told": "k"}, "'k'"),
        ({"generator": "mine:make_unseeded"}, "random_state"),
        ({"generator": "mine:make_two_blobs", "fixed": {"sise": 5}}, "Did you mean 'size'"),
        ({"generator": "branchlab:make_tree", "fixed": {"n_forks": -1}}, "n_forks"),
    ],
)
def test_invalid_definition_raises_before_writing(definition, message, tmp_path):
    with pytest.raises(bl.InputError, match=message):
        run_study(
            tmp_path, **{"algorithms" if "estimator" in definition else "families": {"mine": definition}}
        )
    assert not (tmp_path / "store").exists()


@pytest.mark.parametrize("n_jobs", [1, pytest.param(2, marks=pytest.mark.integration)])
def test_edited_plugin_is_refitted_and_old_results_remain(plugin_path, tmp_path, n_jobs):
    (tmp_path / "inner.py").write_text("ANGLE_OFFSET = 0\n")
    plugin_path.write_text(
        plugin_path.read_text().replace("ANGLE_OFFSET = 0", "from inner import ANGLE_OFFSET")
    )
    values = {"algorithms": {"mine": {"estimator": "mine:Sectors", "fixed": {"count": 3}}}, "n_jobs": n_jobs}
    before = run_study(tmp_path, **values)
    (tmp_path / "inner.py").write_text("ANGLE_OFFSET = 1\n")
    after = run_study(tmp_path, **values)
    assert (after["ari"] != before["ari"]).all()
    latest, earlier = bl.list_studies(tmp_path / "store")["study"]
    for name, results in ((latest, after), (None, after), (earlier, before)):
        pd.testing.assert_frame_equal(bl.load_results(tmp_path / "store", name), results)
        fit = bl.load_fit(tmp_path / "store", results.iloc[0])
        assert adjusted_rand_score(fit.y, fit.labels) == pytest.approx(results["ari"][0])
    del sys.modules["inner"]


@pytest.mark.usefixtures("plugin_path")
@pytest.mark.integration
def test_every_family_is_scored_against_its_true_labels(tmp_path):
    moons = {"generator": "sklearn.datasets:make_moons"}
    families = FAMILIES | {"lines": {"generator": "mine:make_two_blobs"}, "moons": moons}
    results = run_study(tmp_path, families=families, algorithms=["k-means"])
    assert results.dropna(subset="ceiling")["family"].unique().tolist() == ["star"]
    for _, row in results.iterrows():
        fit = bl.load_fit(tmp_path / "store", row)
        assert row["n_groups"] == row["n_true"] == len(set(fit.y) - {-1})
        assert row["ari"] == pytest.approx(adjusted_rand_score(fit.y, fit.labels))
    assert len(bl.centroid_spread(results)) == results["n_groups"].sum()


def test_repeats_of_a_family_share_their_layout(tmp_path):
    results = run_study(
        tmp_path, families=["20 dimensions", "tree", "clusters"], algorithms=["k-means"], noise_ratios=0.05
    )
    for _, (first, second) in (
        bl.load_datasets(tmp_path / "store")
        .groupby("family")[["X", "y"]]
        .apply(lambda rows: rows.values)
        .items()
    ):
        means = [pd.DataFrame(X).groupby(y).mean() for X, y in (first, second)]
        assert 0 < np.abs(means[0] - means[1]).max(axis=None) < 1
    assert results["error"].count() == 0


def test_setting_is_selected_on_even_repeats_and_scored_on_odd():
    aris = {
        ("arms", "overfitted"): [0.9, 0.1],
        ("arms", "robust"): [0.5, 0.8],
        ("blob", "overfitted"): [0, 0],
        ("blob", "robust"): [1, 1],
    }
    results = pd.DataFrame(
        {
            "family": family,
            "algorithm": "a",
            "setting": setting,
            "repeat": repeat,
            "ari": ari,
            "n_true": 3 if family == "arms" else 1,
        }
        for (family, setting), repeat_aris in aris.items()
        for repeat, ari in enumerate(repeat_aris)
    )
    assert select_held_out_fits(results)[["family", "setting", "ari"]].values.tolist() == [
        ["arms", "overfitted", 0.1],
        ["blob", "overfitted", 0],
    ]
    with pytest.raises(bl.InputError, match="2 repeats"):
        select_held_out_fits(results.query("repeat == 0"))


@pytest.mark.usefixtures("plugin_path")
def test_leaderboard_reports_false_rate_and_oracle_flag(tmp_path):
    algorithms = {"random": {"estimator": "mine:RandomLabeler"}, "k-means": "built-in"}
    results = run_study(tmp_path, algorithms=algorithms, families=["star", "disc"], repeats=8)
    board = bl.leaderboard(tmp_path / "store")
    kmeans, random = board.overall.itertuples()
    assert (kmeans.algorithm, kmeans.told, random.told) == ("k-means", True, False)
    assert kmeans.ari == pytest.approx(
        results.query("algorithm == 'k-means' and family == 'star'")["ari"][1::2].mean()
    )
    assert np.isnan(kmeans.false_rate)
    assert (random.false_rate, random.false_rate_low) == pytest.approx(
        (1, 4 / (4 + 1.96**2)), abs=1e-3
    )  # Wilson
    assert kmeans.seconds_low < kmeans.seconds < kmeans.seconds_high
    assert find_significant_losses(board, "random")[["family", "algorithm"]].values.tolist() == [
        ["star", "k-means"]
    ]
    assert find_significant_losses(board, "k-means").empty


@pytest.mark.integration
def test_fast_hdbscan_finds_arms_of_clean_stars(tmp_path):
    """Compiling fast_hdbscan takes longer than running one setting of its grid uncompiled."""
    preset = BUILT_IN_ALGORITHMS["fast_hdbscan"].model_dump()
    preset["grid"] = {name: [values[len(values) // 2]] for name, values in preset["grid"].items()}
    design = TINY_STUDY | {"algorithms": {"fast_hdbscan": preset}, "noise_ratios": 0.1, "repeats": 4}
    code = f"import branchlab as bl; bl.Study(**{design!r}).run({str(tmp_path)!r}, 1)"
    subprocess.run([sys.executable, "-c", code], env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, check=True)
    results = bl.load_results(tmp_path)
    assert results["error"].count() == 0
    assert bl.summarize(results)["ari"].max() > 0.75


def test_fingerprint_ignores_branchlab_source(plugin_path, monkeypatch):
    plugin_path.write_text("import branchlab\n" + plugin_path.read_text())
    before = [compute_fingerprint(name) for name in ("mine:Sectors", "branchlab:BranchFinder")]
    read_bytes, package = Path.read_bytes, Path(bl.__file__).parent
    monkeypatch.setattr(
        Path, "read_bytes", lambda path: read_bytes(path) + b"# edit\n" * (package in path.parents)
    )
    assert [compute_fingerprint(name) for name in ("mine:Sectors", "branchlab:BranchFinder")] == before


def test_import_path_of_format_version_1_resolves():
    study = bl.Study(algorithms={"stored": {"estimator": "branchlab.study.peers:FastBranches"}})
    assert study.algorithms["stored"].estimator == BUILT_IN_ALGORITHMS["fast_hdbscan"].estimator
