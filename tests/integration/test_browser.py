"""The explorer in a real JupyterLab, and the layout of the report."""

import os
import re

import pytest
from browser import (
    CHROMIUM,
    IMAGE_SELECTOR,
    drag_slider,
    launch_browser,
    list_clipped_texts,
    locate_slider,
    open_explorer_page,
)
from playwright.sync_api import expect
from sample_analyses import analyze_many_groups

import branchlab as bl

pytestmark = pytest.mark.skipif(
    not CHROMIUM and "BRANCHLAB_REQUIRE_BROWSER" not in os.environ,
    reason="needs chromium or google-chrome on the PATH",
)
A4_TEXT_WIDTH = 718  # CSS pixels, within margins of 1 cm


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=30_000)
    with launch_browser() as browser:
        yield browser


@pytest.fixture(scope="module")
def page(browser, tmp_path_factory):
    with open_explorer_page(tmp_path_factory.mktemp("workspace"), browser) as page:
        yield page


def test_dragging_sliders_updates_image_scores_and_command(page):
    captions, values = page.locator(".widget-html", has_text="Bayes ceiling"), {}
    for description, fraction in (("noise ratio", 0.1), ("branch length", 0.04)):
        image, scores = page.locator(IMAGE_SELECTOR).screenshot(), captions.inner_text()
        drag_slider(page, description, fraction)
        expect(captions).not_to_have_text(scores, use_inner_text=True)  # while the button is still pressed
        page.mouse.up()
        assert page.locator(IMAGE_SELECTOR).screenshot() != image
        readout = locate_slider(page, description).locator(".widget-readout").inner_text()
        values[description.replace(" ", "_")] = float(readout) if "." in readout else int(readout)

    reference_explorer = bl.Explorer(**values)
    expect(captions).to_contain_text(
        f"Bayes ceiling {bl.bayes_ceiling(reference_explorer.X, reference_explorer.y):.2f}"
    )
    expect(captions).to_contain_text(
        f"ARI {bl.adjusted_rand_index(reference_explorer.y, reference_explorer.labels['FLASC']):.2f}"
    )
    command = page.get_by_text("branchlab run").locator("xpath=ancestor-or-self::code")
    expect(command).to_have_text(reference_explorer.command)  # the only copy in the notebook
    command.click()
    assert page.evaluate("getSelection().toString()").strip() == reference_explorer.command
    page.get_by_role("button", name="Study").click()
    expect(page.get_by_text("The stored study")).to_be_visible()
    expect(page.locator(".widget-html [role=alert]")).to_have_count(0)


@pytest.mark.parametrize("width", [800, 420])
def test_explorer_controls_and_p_values_fit_narrow_window(page, width):
    page.set_viewport_size({"width": width, "height": 2000})
    if width < 600:  # The file browser would leave the notebook 50 pixels.
        page.evaluate("jupyterapp.shell.collapseLeft()")
    explorer = page.locator(".branchlab-explorer")
    explorer.get_by_role("button", name="BranchFinder").click()
    expect(explorer.locator(".notes")).to_contain_text(re.compile("points, p [=<]"))
    page.wait_for_function(
        "document.querySelector('.branchlab-explorer').getBoundingClientRect().right <= innerWidth"
    )
    track_widths = [track.bounding_box()["width"] for track in explorer.locator(".noUi-base").all()]
    assert len(track_widths) == 8
    assert min(track_widths) >= 70
    assert list_clipped_texts(explorer) == []

    explorer.get_by_role("button", name="ARI by size").click()
    expect(explorer.locator("img.stacked")).to_be_visible()
    expect(explorer.locator(IMAGE_SELECTOR)).to_be_hidden()
    assert explorer.locator("img.stacked").evaluate("image => image.width / image.naturalWidth") > 0.85


@pytest.mark.parametrize("group_count", [3, 30])
def test_report_is_complete_on_desktop_phone_and_paper(browser, analysis, group_count):
    page = browser.new_page()
    page.set_content(bl.Report(analysis if group_count == 3 else analyze_many_groups()).render_html())
    for media, width in (("screen", 1000), ("screen", 390), ("print", A4_TEXT_WIDTH)):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert list_clipped_texts(page.locator("body")) == []
        assert [image.bounding_box()["width"] > 300 for image in page.locator("img").all()[:2]] == [True] * 2
        # A value is titled by its table's header or, in a stacked table, by its own.
        assert page.locator("td[data-title]").evaluate_all(
            """cells => cells.every(cell => (getComputedStyle(cell.closest("table").tHead).display === "none")
                === getComputedStyle(cell, "::before").content.includes(": "))"""
        )
    assert page.locator("td").evaluate_all("cells => cells.every(cell => cell.checkVisibility())")
    colored = page.locator(".swatch, td[style]")
    assert set(
        colored.evaluate_all("items => items.map(item => getComputedStyle(item).printColorAdjust)")
    ) == {"exact"}
    page.close()
