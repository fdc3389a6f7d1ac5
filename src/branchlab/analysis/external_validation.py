"""Compare predicted groups with known labels. In ``classes``, -1 marks a row without a known label."""

import numpy as np
import pandas as pd

from branchlab.analysis.identifiers import restore_integers
from branchlab.metrics.ari import adjusted_rand_index
from branchlab.tables.grammar import NOT_AVAILABLE_TOKENS


def compute_agreement(classes: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """Return the ARI, and the purity: the fraction of rows in their group's majority class. Noise is a group.

    >>> compute_agreement(np.array([0, 0, 1, 1, -1]), np.array([0, 0, 0, 1, 1]))
    {'ari': 0.0, 'purity': 0.75}
    """
    classes, labels = classes[classes >= 0], labels[classes >= 0]
    if len(classes) < 2:
        return {"ari": np.nan, "purity": np.nan}
    majority_counts = pd.crosstab(classes, labels).max()
    return {
        "ari": adjusted_rand_index(classes, labels),
        "purity": float(majority_counts.sum() / len(classes)),
    }


def build_contingency_table(classes: np.ndarray, names: list[str], labels: np.ndarray) -> pd.DataFrame:
    """Count the rows of each class (rows, the largest first) in each group (columns)."""
    is_labelled = classes >= 0
    counts = pd.crosstab(classes[is_labelled], labels[is_labelled])
    counts = counts.iloc[np.argsort(-counts.sum(axis=1).to_numpy(), kind="stable")]
    return counts.rename(index=names.__getitem__).rename_axis(index=None, columns="label")


def clean_labels(cells: pd.Series) -> pd.Series:
    """Convert known labels to text, in which a token such as NA is missing."""
    texts = restore_integers(cells).astype("string")
    return texts.mask(texts.isin(NOT_AVAILABLE_TOKENS))


def encode_classes(cells: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Return the code of each known label, which is -1 if it is missing, and the name of each code."""
    codes, names = pd.factorize(clean_labels(cells), sort=True)
    return codes, [str(name) for name in names]
