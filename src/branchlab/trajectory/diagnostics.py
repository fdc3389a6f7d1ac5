"""The reasons to distrust a trajectory, as sentences that name the remedy."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from branchlab._utils.formatting import format_count
from branchlab.hierarchy.neighbors import find_neighbors
from branchlab.trajectory.graph import Graph

# A rejected tip is reported from this fraction of the rows times its fraction of the longest lineage's length.
_MIN_POPULATION_WEIGHT = 0.05
_MIN_POPULATION_SUPPORT = 0.5  # A tip that fewer refits find is a chance split of a population on a lineage.
_MIN_ENTROPY_DEFICIT = 0.3  # In nats. An ellipse has this much if it is 2.2 times as long as wide.


def has_direction(points: np.ndarray, graph: Graph, rng: np.random.Generator) -> bool:
    """Return True if the points are more concentrated than isotropic Gaussian noise of the same total variance.

    That noise has the largest entropy, so a path, a fork or a ring has smaller neighbourhoods.
    """
    noise = rng.standard_normal(points.shape)
    noise *= np.sqrt(points.var(axis=0).sum() / noise.var(axis=0).sum())
    noise_radii = find_neighbors(noise, noise, graph.neighbor_count + 1).distances[:, -1]
    log_radii = np.log(np.array([noise_radii, graph.radii]) + np.finfo(float).tiny).mean(axis=1)
    return bool(points.shape[1] * (log_radii[0] - log_radii[1]) > _MIN_ENTROPY_DEFICIT)


def list_warnings(
    candidates: pd.DataFrame,
    max_length: float,
    row_count: int,
    missing_count: int,
    is_directed: bool,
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
    if not is_directed:
        yield (
            "The rows have no direction: they are spread like noise, equally in all directions. The order is "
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
