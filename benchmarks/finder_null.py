"""Derive the constants of ``finder/calibration.py`` by simulation: ``python benchmarks/finder_null.py``.

The whole finder runs on unbranched shapes with its thresholds lowered, and the statistics that it would
have accepted are recorded. Each size has a column with the quantile of its worst shape, which the constant
should exceed, except that the valley quantiles are set for a typical shape. The last row is the power
against the smallest branch that ``clusters_`` calls detectable.
"""

from collections import defaultdict
from unittest.mock import patch

import numpy as np
from finder_calibration import HARDER, MULTIMODAL, draw_null, parse_options, print_row
from joblib import Parallel, delayed
from scipy.stats import gumbel_r

import branchlab as bl
from branchlab.datasets.unbranched import SHAPES
from branchlab.finder import calibration
from branchlab.finder.clusters import clustering
from branchlab.finder.skeleton import forks

SIZES = ["100x2", "300x2", "2000x2", "300x3", "300x5", "2000x5", "300x10", "300x20", "300x50"]
VALLEY_MARGIN = 0.5  # By which the valley thresholds are lowered.
SEARCH_ALPHA = 0.3  # Gaps are recorded down to this level.
FORK_LEVEL = 0.025  # Of each of the two fork tests, at alpha = 0.05.
COPULA_SHAPES = ("skewed", "independent t", "log-normal", "log-normal, SD 1.5", "zero-inflated")
POWER_DRAW_COUNT = 40


def record_statistics(X: np.ndarray) -> dict[str, float]:
    """Fit once. For each constant, return the value below which this draw would be split."""
    statistics: dict[str, float] = defaultdict(lambda: -np.inf)
    measure_links = clustering.measure_links

    def record_splits(*arguments):
        for split in arguments[-1]:
            if split.valley.is_significant:
                name = f"VALLEY_QUANTILES[{split.valley.family!r}]"
                statistics[name] = max(statistics[name], split.valley.score)
        return measure_links(*arguments)

    def record_star(score, dimension):
        key = min(calibration.STAR_QUANTILES, key=lambda key: abs(key - dimension))
        statistics[f"STAR_QUANTILES[{key}]"] = max(statistics[f"STAR_QUANTILES[{key}]"], score)
        return 0.0

    lowered = {family: value - VALLEY_MARGIN for family, value in calibration.VALLEY_QUANTILES.items()}
    with (
        patch.dict(calibration.VALLEY_QUANTILES, lowered),
        patch.object(clustering, "measure_links", record_splits),
        patch.object(forks, "compute_star_evidence", record_star),
    ):
        p_values = bl.BranchFinder(alpha=SEARCH_ALPHA, n_resamples=0).fit(X).branches_["p_value"]
    if len(p_values):
        excess = gumbel_r.isf(p_values.min()) - gumbel_r.isf(2 * FORK_LEVEL)
        statistics["GAP_LOCATION"] = calibration.GAP_LOCATION + excess
    return dict(statistics)


def compute_quantiles(shape: str, size: tuple[int, int], seeds: range) -> dict[str, float]:
    """Return the value of each constant that this shape exceeds at the constant's level."""
    records = [record_statistics(draw_null(shape, *size, seed)) for seed in seeds]
    if shape in COPULA_SHAPES:  # The shift must make up for the location that these shapes need without it.
        with patch.object(forks, "COPULA_SHIFT", 0):
            for record, seed in zip(records, seeds, strict=True):
                location = record_statistics(draw_null(shape, *size, seed)).get("GAP_LOCATION", -np.inf)
                record["COPULA_SHIFT"] = location - calibration.GAP_LOCATION
    quantiles = {}
    for name in set().union(*records):
        values = np.sort([record.get(name, -np.inf) for record in records])[::-1]
        level = calibration.VALLEY_LEVEL if name.startswith("VALLEY") else FORK_LEVEL
        quantiles[name] = values[min(int(np.ceil(level * len(values))), len(values) - 1)]
    return quantiles


def measure_power(row_count: int, column_count: int) -> float:
    """Return the fraction of draws in which a line of ``row_count`` rows with a side arm gets a branch."""
    size, length, found_count = calibration.DETECTABLE_ARM_SIZE, calibration.DETECTABLE_ARM_WIDTHS, 0
    for seed in range(POWER_DRAW_COUNT):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(row_count + size, column_count))
        X[:row_count, 0] += rng.uniform(-20, 20, row_count)
        X[row_count:, 1] += rng.uniform(0, length, size)
        found_count += len(bl.BranchFinder(n_resamples=0).fit(X).branches_) > 0
    return found_count / POWER_DRAW_COUNT


def main() -> None:
    _, seeds = parse_options(__doc__, SIZES, 0)
    shapes = [shape for shape in (*SHAPES, *HARDER) if shape not in MULTIMODAL]
    results = [
        Parallel(-1)(delayed(compute_quantiles)(shape, size, seeds[size]) for shape in shapes)
        for size in seeds
    ]
    constants = {"GAP_LOCATION": calibration.GAP_LOCATION, "COPULA_SHIFT": calibration.COPULA_SHIFT}
    for table in ("VALLEY_QUANTILES", "STAR_QUANTILES"):
        constants |= {f"{table}[{key!r}]": value for key, value in getattr(calibration, table).items()}
    print_row(
        "constant", ["value", *(f"{row_count:,} x {column_count}" for row_count, column_count in seeds)]
    )
    print("|---" * (len(seeds) + 2) + "|")
    for name, value in constants.items():
        worst = [
            max(
                (quantiles.get(name, -np.inf), shape) for quantiles, shape in zip(column, shapes, strict=True)
            )
            for column in results
        ]
        cells = [f"{quantile:.2f} ({shape})" if np.isfinite(quantile) else "" for quantile, shape in worst]
        print_row(name, [f"{value:g}", *cells])
    powers = Parallel(-1)(delayed(measure_power)(*size) for size in seeds)
    print_row(
        "power at DETECTABLE_ARM_SIZE and DETECTABLE_ARM_WIDTHS",
        ["80%", *(f"{power:.0%}" for power in powers)],
    )


if __name__ == "__main__":
    main()
