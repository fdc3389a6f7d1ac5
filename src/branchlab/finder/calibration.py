"""The simulated constants of both tests, and the conversion of their statistics to evidence.

*Evidence* is ``-log(p_value)``. ``benchmarks/finder_null.py`` simulates the quantiles below:
run it after any change to the search or the tests.
"""

import numpy as np
from scipy.special import log_ndtr

# The level of the valley test. It does not follow ``alpha``: a false cluster also hides forks.
VALLEY_LEVEL = 0.01
MIN_VALLEY_EVIDENCE = -np.log(VALLEY_LEVEL)

# The scan score that the worst null shape exceeds with the probability VALLEY_LEVEL, by window family.
VALLEY_QUANTILES = {"slab": 1.4, "shell": 3.25}
# The scan penalty of a valley that would hold a tenth of the rows. It sets the slope of the Gaussian tail.
_TYPICAL_PENALTY = np.sqrt(2 + 2 * np.log(10))


def compute_valley_evidence(score: float, family: str) -> float:
    """Convert a scan score to evidence, by a Gaussian tail through the family's simulated quantile."""
    critical_root = VALLEY_QUANTILES[family] + _TYPICAL_PENALTY
    return max(0.0, MIN_VALLEY_EVIDENCE + (max(score + _TYPICAL_PENALTY, 0) ** 2 - critical_root**2) / 2)


# The location of the Gumbel law of a gap's best contrast.
GAP_LOCATION = 1.8
# Upper bounds on the pooled score that the worst null shape exceeds in 2.5% of draws, by dimension.
STAR_QUANTILES = {2: 1.33, 3: 2.0, 5: 2.3, 10: 2.5, 20: 2.65}
_STAR_CRITICAL_Z = 1.7  # The z-score at that quantile, whose p-value of 0.045 just passes the default alpha.
# Subtracted from a contrast that the copula sample explains for the most part, since its cap is then the test.
COPULA_SHIFT = 1.5


def compute_gap_evidence(contrast: float) -> float:
    """Convert the best contrast of a gap to evidence, by the Gumbel law of a maximum."""
    excess = contrast - GAP_LOCATION
    return excess if excess > 30 else float(-np.log(-np.expm1(-np.exp(-excess))))


def compute_star_evidence(score: float, dimension: int) -> float:
    """Convert the pooled score of three gaps to evidence, by a Gaussian tail through its quantile."""
    excess = score - np.interp(dimension, list(STAR_QUANTILES), list(STAR_QUANTILES.values()))
    # A mean of three scores varies less than one score, but far in the tail the weakest decides alone.
    return float(-log_ndtr(-_STAR_CRITICAL_Z - min(excess, 2 * excess)))


# A side arm with this many rows, spread over this many widths, is found in at least 80% of draws.
DETECTABLE_ARM_SIZE, DETECTABLE_ARM_WIDTHS = 40, 12
