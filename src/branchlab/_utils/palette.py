"""The colours of groups and lineages, as CSS strings. Storing them in an AnnData needs no plotting library."""

from collections.abc import Iterable, Sequence

# Okabe and Ito's colour-blind-safe colours, then Matplotlib's, then 18 that a farthest-point traversal of
# the Oklab colour space selected. Grey is reserved for noise.
CSS_PALETTE = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#9467bd", "#8c564b", "#bcbd22"),
    *("#17becf", "#393b79", "#98df8a", "#ff9896", "#637939", "#c5b0d5", "#843c39", "#e7cb94", "#7b4173"),
    *("#334411", "#cc1188", "#ff77ff", "#6633cc", "#22bb00", "#33eeff", "#4488ff", "#1122bb", "#ff4466"),
    *("#cc0022", "#aa88ff", "#660077", "#006666", "#9911aa", "#999966", "#006600", "#cc55dd", "#ffaaff"),
)
CSS_NOISE_COLOR = "#c4c4c4"


def format_group_color(label: int) -> str:
    """Return the CSS colour of a label."""
    return CSS_NOISE_COLOR if label < 0 else CSS_PALETTE[label % len(CSS_PALETTE)]


def assign_lineage_colors(lineage_labels: Iterable[Sequence[int]]) -> list[int]:
    """Give each lineage the palette index of the last group that it passes or, if that is taken, an unused one.

    >>> assign_lineage_colors([(0, 2), (0, 2), (0, 1)])
    [2, 3, 1]
    """
    group_colors = [[label % len(CSS_PALETTE) for label in labels] for labels in lineage_labels]
    candidates = sorted(range(len(CSS_PALETTE)), key=set().union(*group_colors).__contains__)
    colors: list[int] = []
    for lineage, own_colors in enumerate(group_colors):
        colors.append(next((each for each in own_colors[-1:] + candidates if each not in colors), lineage))
    return colors
