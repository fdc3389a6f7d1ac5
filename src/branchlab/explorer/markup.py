"""The explorer's text as HTML, which stays legible at any width and is accessible to screen readers."""

from base64 import b64encode
from collections.abc import Sequence
from html import escape
from typing import NamedTuple

from branchlab._utils.palette import format_group_color

CSS_CLASS = "branchlab-explorer"
STYLE_SHEET = """<style>
.branchlab-explorer { container-type: inline-size; }
.branchlab-explorer .widget-html-content { line-height: 1.4; min-width: 0; overflow-wrap: anywhere; }
.branchlab-explorer .widget-toggle-buttons { width: auto; height: auto; }
.branchlab-explorer .captions { display: flex; text-align: center; margin-top: 8px; }
.branchlab-explorer .captions > div { min-width: 0; padding: 0 2px; }
.branchlab-explorer .notes { min-height: 1.4em; margin-bottom: 4px; }
.branchlab-explorer .entry { display: inline-block; margin-right: 1em; }
.branchlab-explorer .swatch { display: inline-block; border: .38em solid; border-radius: 50%; margin-right: .3em; }
.branchlab-explorer .command { margin-top: 8px; }
.branchlab-explorer .command code {
  display: block; margin-top: 2px; padding: 4px 8px; background: #8881; font-size: 13px; user-select: all;
}
.branchlab-explorer .command code span { display: inline-block; }
.branchlab-explorer img.stacked { display: none; width: 100%; max-width: 380px; margin: 8px auto 0; }
@container (width < 660px) {
  .branchlab-explorer img.stacked { display: block; }
  .branchlab-explorer:has(.stacked) :is(.captions, .widget-image) { display: none; }
}
@container (width < 480px) {
  .branchlab-explorer .captions { font-size: 11px; }
}
@container (width < 340px) {
  .branchlab-explorer .widget-slider { flex-wrap: wrap; height: auto; }
  .branchlab-explorer .widget-slider .widget-label { flex: 0 0 100%; height: auto; line-height: 1.4; text-align: left; }
}
</style>"""
# Without these classes, Jupyter typesets any of the user's text between two dollar signs.
_NO_MATH = "tex2jax_ignore mathjax_ignore"


class Note(NamedTuple):
    """A line below the picture: ``text``, followed by ``entries`` of a palette index or None, and a text."""

    text: str
    entries: Sequence[tuple[int | None, str]] = ()


def render_captions(captions: list[str], widths: tuple[int, ...]) -> str:
    """Render each caption above its panel. Its first line is the title."""
    cells = []
    for caption, width in zip(captions, widths, strict=True):
        title, _, detail = escape(caption).partition("\n")
        cells.append(f'<div style="flex: {width} 1 0"><b>{title}</b><br>{detail}&nbsp;</div>')
    return f'<div class="captions {_NO_MATH}">{"".join(cells)}</div>'


def render_stacked_image(png: bytes, captions: list[str]) -> str:
    """Render the image that replaces the captions and the row of panels in a narrow window."""
    description = escape(". ".join(captions).replace("\n", ": "))
    return f'<img class="stacked" alt="{description}" src="data:image/png;base64,{b64encode(png).decode()}">'


def render_notes(notes: list[Note]) -> str:
    """Render each note as a paragraph."""
    paragraphs = []
    for note in notes:
        entries = [
            f'<span class="entry">{_render_swatch(color)}{escape(text)}</span>'
            for color, text in note.entries
        ]
        paragraphs.append(f"<div>{' '.join([escape(note.text), *entries])}</div>")
    return f'<div class="notes {_NO_MATH}">{"".join(paragraphs)}</div>'


def render_command(parts: list[str]) -> str:
    """Render the batch command under its label. Lines break between ``parts``, and one click selects all."""
    command = " ".join(f"<span>{escape(part)}</span>" for part in parts)
    return (
        f'<div class="command {_NO_MATH}"><b>Batch command.</b> Run it in the workspace to store and score the '
        f"samples of the view Spread at these settings.<code>{command}</code></div>"
    )


def render_error(error: Exception) -> str:
    """Render an exception as an alert."""
    cause = escape(f"{type(error).__name__}: {error}")
    return f'<p role="alert" class="{_NO_MATH}" style="color: #c62828">{cause}</p>'


def _render_swatch(color: int | None) -> str:
    return (
        ""
        if color is None
        else f'<span class="swatch" style="border-color: {format_group_color(color)}"></span>'
    )
