"""Assign rows to the lineage that they are committed to, and name a lineage by its number."""

import numpy as np
import pandas as pd

# A row is committed to a lineage from this probability on, which is halfway between an even fork and certainty.
MIN_COMMITTED_PROBABILITY = 0.75


def assign_lineages(fates: np.ndarray, segment_labels: np.ndarray, segments: pd.DataFrame) -> np.ndarray:
    """Return the lineage to which each row is committed, or -1. A row before a fork is committed to none.

    >>> fates = np.array([[0.9, 0.1], [0.4, 0.6], [0.1, 0.9], [np.nan, np.nan]])
    >>> segments = pd.DataFrame({"lineages": [(0, 1), (0,), (1,)]})
    >>> assign_lineages(fates, np.array([0, 2, 2, -1]), segments).tolist()
    [-1, -1, 1, -1]
    """
    own_lineages = [lineages[0] if len(lineages) == 1 else -1 for lineages in segments["lineages"]]
    codes = np.append(own_lineages, -1)[segment_labels]
    return np.where(fates[np.arange(len(codes)), codes] >= MIN_COMMITTED_PROBABILITY, codes, -1)


def format_lineage(lineage: int) -> str:
    """Return the default name of a lineage. A bare number would read as a group's label."""
    return f"L{lineage}"
