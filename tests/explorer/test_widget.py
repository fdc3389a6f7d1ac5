"""The explorer's callbacks, called directly."""

import asyncio
import gc
import io
import json
import shlex

import flasc
import hdbscan
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from reference import STUDY_FLASC, fit_with_library, make_mixture
from sklearn.metrics import adjusted_rand_score

import branchlab as bl
from branchlab.explorer import dataset
from branchlab.explorer.renderer import ViewRenderer
from branchlab.hierarchy import cache
from branchlab.plots.style import NOISE_COLOR, PALETTE
from branchlab.study.summary import select_compared_fits
from branchlab.workspace.study_parameters import StudyParameters


@pytest.fixture
def explorer(tmp_path):
    return bl.Explorer(folder=tmp_path)


def has_point_color(pixels, is_blended):
    """Return whether some pixel has a marker's colour, or with ``is_blended`` any non-grey colour."""
    colors = np.unique(pixels.reshape(-1, 3)[(pixels < 1).any(axis=2).ravel()], axis=0)
    marker_colors = np.vstack([PALETTE, NOISE_COLOR])[:, :3]
    is_marker = np.abs(colors[:, None] - marker_colors).max(axis=2).min(axis=1) < 0.01
    return is_marker.any() or (is_blended and (np.ptp(colors, axis=1) > 0.05).any())


def count_calls(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args, **kwargs: calls.append(args) or original(*args, **kwargs))
    return calls


def test_labels_and_scores_equal_libraries(explorer):
    explorer.set(noise_ratio=0.2, branch_length=7, min_branch_size=9, min_samples=7, min_cluster_size=11)
    model = flasc.FLASC(**STUDY_FLASC, branch_detection_method="core", branch_selection_method="leaf")
    expected = {
        "FLASC": fit_with_library(model, {"min_branch_size": 9, "min_samples": 7}, explorer.X, True)[0],
        "HDBSCAN*": hdbscan.HDBSCAN(11, 7, cluster_selection_method="leaf").fit_predict(explorer.X),
    }
    for name, labels in expected.items():
        np.testing.assert_array_equal(explorer.labels[name], labels)
        assert f"{name}</b><br>ARI {adjusted_rand_score(explorer.y, labels):.2f}" in explorer.captions.value


def test_slider_redraws_synchronously_without_event_loop(explorer):
    images = {explorer.picture.value}
    for name, value in (("noise_ratio", 0.1), ("branch_length", 3), ("n_arms", 5), ("sample", 1)):
        explorer.controls[name].value = value
        images.add(explorer.picture.value)
    assert len(images) == 5
    assert explorer.parameters["n_clusters"] == 5


def test_event_loop_coalesces_redraws(explorer, monkeypatch):
    renders = count_calls(monkeypatch, ViewRenderer, "render")

    async def drag_slider():
        for step in range(40):
            explorer.controls["noise_ratio"].value = step / 100
        await asyncio.sleep(0.05)

    asyncio.run(drag_slider())
    assert [values["noise_ratio"] for _, _, values in renders] == [0.39]
    assert explorer.picture.value == bl.Explorer(**explorer.parameters).picture.value


def test_cut_reuses_hierarchy_and_hidden_views_are_lazy(explorer, monkeypatch):
    builds = [
        count_calls(monkeypatch, cache, f"build_{kind}")
        for kind in ("density_hierarchy", "branch_hierarchies")
    ]
    finder_fits = count_calls(monkeypatch, dataset.ExplorerDataset, "fit_finder")
    explorer.set(min_branch_size=4, branch_selection_method="eom", min_cluster_size=20, n_clusters=5)
    assert builds == [[], []]
    explorer.set(noise_ratio=0.1)
    assert ([len(item) for item in builds], finder_fits) == ([1, 1], [])


def test_colors_match_true_labels_and_noise_is_grey(explorer):
    for noise in (0.05, 0.06, 0.07):
        explorer.set(noise_ratio=noise, branch_length=5)
        truth, predicted, _, density = (ax.collections[0].get_facecolor() for ax in explorer.figure().axes)
        np.testing.assert_array_equal(truth, PALETTE[explorer.y])
        assert (truth == predicted).all(axis=1).mean() > 0.9
        np.testing.assert_array_equal((density == NOISE_COLOR).all(axis=1), explorer.labels["HDBSCAN*"] < 0)


@pytest.mark.parametrize(
    "X", [None, make_mixture(0, 5), np.ones((30, 1)), np.eye(2)], ids=["star", "own", "same", "two"]
)
@pytest.mark.integration
def test_every_view_draws_points_at_control_extremes(X, tmp_path):
    explorer, rng = bl.Explorer(X, folder=tmp_path), np.random.default_rng(0)
    extreme_values = {
        name: getattr(item, "options", None) or (item.min, item.max)
        for name, item in explorer.controls.items()
    }
    for _ in range(8):
        values = {name: options[rng.integers(len(options))] for name, options in extreme_values.items()}
        for view in extreme_values["view"]:
            explorer.set(**values | {"view": view})
            assert explorer.message.value == "", values
            if view != "Study":  # without a stored study, that view has only a message
                first_panel = np.asarray(Image.open(io.BytesIO(explorer.picture.value)))[:, :500] / 255
                assert has_point_color(first_panel, is_blended=view == "Membership"), (view, values)


def test_error_is_escaped_and_then_cleared(explorer, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(dataset, "make_star", lambda *_, **__: int("<b>"))
        explorer.controls["noise_ratio"].value = 0.9
    assert "ValueError" in explorer.message.value
    assert "&lt;b&gt;" in explorer.message.value
    explorer.controls["noise_ratio"].value = 0.8
    assert explorer.message.value == ""


@pytest.mark.integration
def test_redraws_leak_no_figures_or_objects(explorer):
    counts, figures = [], plt.get_fignums()
    for _ in range(3):
        for step in range(18):
            explorer.set(noise_ratio=step / 100, view=("Methods", "Branch tree", "ARI by size")[step % 3])
        gc.collect()
        counts.append(len(gc.get_objects()))
    assert counts[2] - counts[1] < 18
    assert plt.get_fignums() == figures


def test_heatmap_shows_stored_study_and_names_what_it_does_not_cover(explorer, tmp_path):
    explorer.set(view="Study")
    assert "mean ARI" not in explorer.captions.value
    results = bl.Study(lengths=[2, 50], noise_ratios=[0, 0.5], repeats=1).run(tmp_path, n_jobs=1)
    explorer.set(branch_length=45, noise_ratio=0.4, min_branch_size=4, branch_selection_method="eom")
    cell = results.query("branch_length == 50 and noise_ratio == 0.5")
    flasc_query = (
        "min_branch_size == 4 and branch_selection_method == 'eom' and branch_detection_method == 'core'"
    )
    for name, query in (("k-means", "algorithm == 'k-means'"), ("FLASC", flasc_query)):
        (ari,) = cell.query(query)["ari"]
        assert f"{name} in the stored study</b><br>mean ARI {ari:.2f}" in explorer.captions.value
    assert "does not cover" not in explorer.notes.value

    explorer.set(n_arms=5, min_samples=9, min_branch_size=40, branch_length=80)
    assert "mean ARI" not in explorer.captions.value
    for text in (
        "does not cover",
        "3 arms, not 5",
        "branch length is 2 to 50, not 80",
        "min_samples=5 instead of 9, min_branch_size=24 instead of 40",
        "k-means has n_clusters=3 instead of 5",
    ):
        assert text in explorer.notes.value


@pytest.mark.parametrize("values", [{"n_arms": 4}, {"sample": 7, "n_clusters": 5, "min_samples": 8}])
def test_batch_command_scores_the_samples_of_the_spread_view(values, tmp_path):
    explorer = bl.Explorer(view="Spread", noise_ratio=0.3, **values)
    arguments = shlex.split(explorer.command)
    parameters = StudyParameters(
        **{
            name: json.loads(text) if text.startswith("{") else text
            for name, text in zip(arguments[3::3], arguments[4::3], strict=True)
        }
    )
    assert {"repeats", "executed_directory"} <= parameters.model_fields_set
    results = parameters.study.run(tmp_path, n_jobs=1)
    np.testing.assert_array_equal(bl.load_datasets(tmp_path)["X"][0], explorer.X)
    summary = bl.summarize(select_compared_fits(results), "algorithm")
    assert len(summary) == 3
    for row in summary.itertuples():
        scores = f"mean ARI {row.ari:.2f}, 95% spread {row.spread_p95:.3f}"
        assert f"{row.algorithm}, 10 samples</b><br>{scores}" in explorer.captions.value


def test_cluster_count_follows_arms_until_it_is_moved(explorer):
    cluster_counts = []
    for name, value in (("n_arms", 4), ("n_clusters", 6), ("n_arms", 6), ("n_arms", 7)):
        explorer.controls[name].value = value
        cluster_counts.append(explorer.parameters["n_clusters"])
    assert cluster_counts == [4, 6, 6, 6]


def test_every_view_explains_a_single_group(explorer):
    explorer.set(noise_ratio=1, branch_length=2, min_branch_size=60, n_clusters=1, alpha=0.001)
    assert explorer.labels[["FLASC", "k-means", "BranchFinder"]].nunique().tolist() == [1, 1, 1]
    for view in ("Methods", "Spread", "Branch tree", "ARI by size", "Membership"):
        explorer.set(view=view)
        assert "FLASC finds one group" in explorer.notes.value
    explorer.set(view="BranchFinder")
    assert "No branch at alpha = 0.001" in explorer.notes.value
    assert "No branch" in explorer.figure().legends[0].get_texts()[0].get_text()


def test_own_table_keeps_its_index_and_unknown_labels_are_not_scored():
    X, y = bl.make_star(18, 0.1, random_state=0)
    frame = pd.DataFrame(X, [f"cell {row}" for row in range(len(X))])
    known = pd.Series(np.array(["<b>$a_$", "b", "c"])[y], frame.index).mask(np.arange(len(X)) % 3 > 0)
    explorer = bl.Explorer(frame, known.iloc[::-1])
    assert explorer.labels.index.equals(frame.index)
    ari = adjusted_rand_score(y[::3], explorer.labels["FLASC"][::3])
    assert f"FLASC</b><br>ARI {ari:.2f}" in explorer.captions.value
    assert "&lt;b&gt;$a_$" in explorer.notes.value
    assert "unknown" in explorer.notes.value
    explorer.figure().draw_without_rendering()


def test_save_writes_figure(explorer, tmp_path):
    explorer.save(tmp_path / "star.pdf")
    assert (tmp_path / "star.pdf").read_bytes().startswith(b"%PDF")
    with pytest.raises(bl.InputError, match="figure format 'docx'"):
        explorer.save(tmp_path / "star.docx")


@pytest.mark.parametrize(
    ("values", "message"),
    [({"noise": 0.1}, "noise_ratio"), ({"noise_ratio": 2}, "from 0.0 to 1.0"), ({"view": "x"}, "'Methods'")],
)
def test_invalid_control_value_raises(values, message):
    with pytest.raises(bl.InputError, match=message):
        bl.Explorer(**values)


def test_batched_markers_match_matplotlib(monkeypatch):
    def render_downsampled():
        image = Image.open(io.BytesIO(bl.Explorer().picture.value))
        return 255 - np.asarray(image.reduce(8), float)

    batched = render_downsampled()
    monkeypatch.setattr(
        "branchlab.explorer.renderer._draw_artist", lambda artist, renderer: artist.draw(renderer)
    )
    reference = render_downsampled()
    assert 0 < np.abs(batched - reference).sum() < 0.2 * reference.sum()


def test_image_shows_each_point_in_its_true_color(explorer):
    explorer.set(noise_ratio=0.05, branch_length=3)
    pixels = np.asarray(Image.open(io.BytesIO(explorer.picture.value))) / 255
    truth_panel = pixels[::-1, : pixels.shape[1] // 4]
    pixel_centers = [
        np.argwhere(np.abs(truth_panel - color[:3]).max(axis=2) < 0.01).mean(axis=0)[::-1]
        for color in PALETTE[:3]
    ]
    arm_centers = [explorer.X[explorer.y == arm].mean(axis=0) for arm in range(3)]
    drawn, expected = (
        np.array(centers) - np.mean(centers, axis=0) for centers in (pixel_centers, arm_centers)
    )
    np.testing.assert_allclose(drawn / np.linalg.norm(drawn), expected / np.linalg.norm(expected), atol=0.05)
