"""Assign rows to the lineage that they are committed to, and name a lineage by its number."""

import numpy as np

# A row is committed to a lineage from this probability on, which is halfway between an even fork and certainty.
MIN_COMMITTED_PROBABILITY = 0.75


def assign_lineages(fates: np.ndarray) -> np.ndarray:
    """Return the lineage to which each row of fate probabilities is committed, or -1.

    >>> assign_lineages(np.array([[0.5, 0.5], [0.1, 0.9], [np.nan, np.nan]])).tolist()
    [-1, 1, -1]
    """
    return np.where(fates.max(axis=1) >= MIN_COMMITTED_PROBABILITY, fates.argmax(axis=1), -1)


def format_lineage(lineage: int) -> str:
    """Return the default name of a lineage. A bare number would read as a group's label."""
    return f"L{lineage}"
