"""The scalings of the feature columns, and which of them are plausible for a table."""

from typing import NamedTuple

import numpy as np

from branchlab.preprocessing.counts import normalize_counts, select_target_sum

# Up to this ratio of standard deviations, standardising changes little, and a second test would only cost power.
MAX_SIMILAR_STD_RATIO = 1.5
_BLOCK_CELLS = 2_000_000  # Bounds the temporary arrays.


class ScaledFeatures(NamedTuple):
    """The name of a scaling, and the complete rows under it, as the finder receives them."""

    scaling: str
    points: np.ndarray


class Scaler(NamedTuple):
    """A fitted scaling. ``stds`` are the divisors of standard, and ``target_sum`` is the row total of counts."""

    name: str
    stds: np.ndarray | None = None
    target_sum: float | None = None

    def transform(self, X: np.ndarray) -> ScaledFeatures:
        """Scale complete rows that are in the units of the table."""
        if self.target_sum is not None:
            return ScaledFeatures(self.name, np.asarray(normalize_counts(X, self.target_sum)))
        return ScaledFeatures(self.name, X if self.stds is None else X / self.stds)


def fit_scalers(X: np.ndarray, scaling: str) -> list[Scaler]:
    """Fit ``scaling`` or, for auto, each plausible scaling, the more plausible first.

    Raw values fail if one column has other units. Standardising fails on principal components, because it
    inflates their noise.
    """
    if scaling in ("raw", "counts"):
        return [Scaler(scaling, target_sum=select_target_sum(X, scaling))]
    stds = compute_robust_stds(X)
    raw, standard = Scaler("raw"), Scaler("standard", stds)
    if scaling == "standard":
        return [standard]
    if stds.max() <= MAX_SIMILAR_STD_RATIO * stds.min():
        return [raw]
    return [raw, standard] if _are_principal_components(X, stds) else [standard, raw]


def compute_robust_stds(X: np.ndarray) -> np.ndarray:
    """Return each column's standard deviation, with outliers clipped so that they cannot inflate it."""
    stds, width = [], max(1, _BLOCK_CELLS // len(X))
    for start in range(0, X.shape[1], width):
        block = X[:, start : start + width]
        low, high = np.quantile(block, [0.01, 0.99], axis=0)
        margin = np.where(high > low, high - low, np.inf)
        stds.append(block.clip(low - margin, high + margin).std(axis=0))
    all_stds = np.concatenate(stds)
    return np.where(all_stds > 0, all_stds, all_stds.max() or 1)


def _are_principal_components(X: np.ndarray, stds: np.ndarray) -> bool:
    """Return True if the columns are uncorrelated and ordered by decreasing standard deviation."""
    if X.shape[1] < 3 or (stds[1:] > 1.1 * stds[:-1]).any():
        return False
    return bool(np.abs(np.triu(np.cov(X[:, :5].T) / np.outer(stds[:5], stds[:5]), 1)).max() < 0.1)
