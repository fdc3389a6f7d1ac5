"""The reasons to distrust a trajectory, as sentences that name the remedy."""

from collections.abc import Iterator

import pandas as pd

from branchlab._utils.formatting import format_count

# A rejected tip is reported from this fraction of the rows times its fraction of the longest lineage's length.
_MIN_POPULATION_WEIGHT = 0.05
_MIN_POPULATION_SUPPORT = 0.3  # A tip that fewer refits find is a chance split of a population on a lineage.


def list_warnings(
    candidates: pd.DataFrame,
    max_length: float,
    row_count: int,
    missing_count: int,
    has_direction: bool,
    is_root_outlier: bool,
) -> Iterator[str]:
    """Yield a sentence for each problem. ``missing_count`` rows have no pseudotime."""
    if is_root_outlier:
        yield (
            "The root is an outlier, far from all other rows, so the order starts at whichever rows are nearest "
            "to it. Choose a typical early row, or all rows of the earliest stage."
        )
    if missing_count:
        yield (
            f"No pseudotime was given to {format_count(missing_count, 'row')} of {row_count:,}, because a gap "
            "separates them from the root. To join a group across a gap, name it in `tips` or include it in the root."
        )
    if not has_direction:
        yield (
            "The rows have no direction: they vary about as much across the trajectory as along it. The order is "
            "little more than the distance from the root, so no lineage has support."
        )
        return
    is_large = candidates["size"] * candidates["length"] > _MIN_POPULATION_WEIGHT * row_count * max_length
    for candidate in candidates[is_large & ~(candidates["support"] < _MIN_POPULATION_SUPPORT)].itertuples():
        yield (
            f"About {format_count(candidate.size, 'row')} ({candidate.size / row_count:.0%}) lie on no lineage: they "
            f"lead to the rejected tip {candidate.name}, at the row with index {candidate.tip}. To give them a "
            "lineage, add it to `tips`."
        )
