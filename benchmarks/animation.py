"""Record images/explorer.gif from a real JupyterLab."""

import io
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "tests"))
from browser import drag_slider, open_explorer_page  # noqa: E402

MOVES = [
    ("noise ratio", 0.47, 0.1),
    ("branch length", 0.16, 0),
    ("branch length", 0, 0.16),
    ("noise ratio", 0.1, 0.47),
]

if __name__ == "__main__":
    frames = []
    with tempfile.TemporaryDirectory() as directory, open_explorer_page(Path(directory)) as page:
        box = page.locator(".jp-OutputArea-output .widget-vbox").first.bounding_box()
        slider = page.locator(".widget-slider", has_text="noise ratio").first.bounding_box()
        box["height"] = slider["y"] + slider["height"] - box["y"]
        for description, start, end in MOVES:
            for fraction in np.linspace(start, end, 7)[1:]:
                drag_slider(page, description, fraction, steps=1)
                page.wait_for_timeout(400)
                frames.append(Image.open(io.BytesIO(page.screenshot(clip=box))).convert("RGB").quantize(64))
                page.mouse.up()
    frames[0].save(
        ROOT / "images/explorer.gif", save_all=True, append_images=frames[1:], duration=280, loop=0
    )
