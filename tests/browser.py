"""Open pages as a user does: through Chromium, and the explorer in JupyterLab on loopback."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager, nullcontext

from playwright.sync_api import sync_playwright

from branchlab.workspace.layout import initialize_workspace

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
CHROMIUM_ARGUMENTS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
]
IMAGE_SELECTOR = "img.widget-image"


@contextmanager
def start_jupyter_lab(workspace):
    """Yield the URL of the notebook ``explore`` in a new workspace, isolated from the user's settings."""
    initialize_workspace(workspace)
    jupyter_directory, token = workspace / ".jupyter", secrets.token_hex()
    directories = {f"JUPYTER_{kind}_DIR": str(jupyter_directory) for kind in ("CONFIG", "DATA", "RUNTIME")}
    options = [
        *(
            "--no-browser",
            "--allow-root",
            "--ip=127.0.0.1",
            "--port=0",
            "--LabApp.expose_app_in_browser=True",
        ),
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    with (workspace / "server.log").open("w") as log:
        command, env = (
            [sys.executable, "-m", "jupyterlab", *options],
            os.environ | directories | {"JUPYTER_TOKEN": token},
        )
        server = subprocess.Popen(command, cwd=workspace, env=env, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + 60
        while not list(
            jupyter_directory.glob("jpserver-*.html")
        ):  # written once the port is in the .json file
            assert server.poll() is None, (workspace / "server.log").read_text()
            assert time.monotonic() < deadline, "JupyterLab did not start"
            time.sleep(0.1)
        port = json.loads(next(jupyter_directory.glob("jpserver-*.json")).read_text())["port"]
        yield f"http://127.0.0.1:{port}/lab/tree/notebooks/explore.ipynb?token={token}"
    finally:
        server.terminate()
        server.wait(30)


@contextmanager
def launch_browser():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=CHROMIUM_ARGUMENTS)
        yield browser
        browser.close()


@contextmanager
def open_explorer_page(workspace, browser=None):
    """Yield a page on which all cells have run and the explorer is visible."""
    with (
        start_jupyter_lab(workspace) as url,
        nullcontext(browser) if browser else launch_browser() as browser,
    ):
        page = browser.new_page(viewport={"width": 1400, "height": 1300})
        page.set_default_timeout(120_000)
        page.goto(url)
        idle = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
        page.wait_for_function(idle)
        page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
        page.evaluate("jupyterapp.shell.currentWidget.content.scrollToItem(3, 'start')")
        page.locator(IMAGE_SELECTOR).wait_for()
        yield page
        page.close()


def list_clipped_texts(locator):
    """Return the texts in an element that extend beyond it or an ancestor, or have a font under 11 pixels."""
    return locator.evaluate(
        """root => {
        const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT), range = new Range(), texts = [];
        while (walker.nextNode()) {
            const node = walker.currentNode, parent = node.parentElement;
            range.selectNodeContents(node);
            const box = range.getBoundingClientRect();
            if (!node.data.trim() || !box.width || !parent.checkVisibility()) continue;
            let isClipped = box.right > innerWidth || parseFloat(getComputedStyle(parent).fontSize) < 11;
            for (let element = parent; root.contains(element); element = element.parentElement) {
                const bounds = element.getBoundingClientRect();
                isClipped ||= box.right > bounds.right + 1 || box.left < bounds.left - 1;
            }
            if (isClipped) texts.push(node.data);
        }
        return texts;
    }"""
    )


def locate_slider(page, description):
    return page.locator(".widget-slider", has_text=description)


def drag_slider(page, description, fraction, steps=10):
    """Drag a slider's handle to ``fraction`` of its track, and keep the button pressed."""
    locate_slider(page, description).locator(".noUi-handle").hover()
    track = locate_slider(page, description).locator(".noUi-base").bounding_box()
    page.mouse.down()
    page.mouse.move(track["x"] + fraction * track["width"], track["y"], steps=steps)
