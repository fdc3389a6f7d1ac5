"""Derive the constants of ``finder/calibration.py`` by simulation: ``python benchmarks/finder_null.py``.

The whole finder runs on unbranched shapes with its thresholds lowered, and the statistics that it would
have accepted are recorded. A constant must be at least the quantile of the worst shape, which is printed
beside it. The last row is the power against the smallest branch that ``clusters_`` calls detectable.
"""

from collections import defaultdict
from unittest.mock import patch

import numpy as np
from finder_calibration import HARDER, MULTIMODAL, draw_null, parse_options, print_row
from joblib import Parallel, delayed

import branchlab as bl
from branchlab.datasets.unbranched import SHAPES
from branchlab.finder import calibration
from branchlab.finder.clusters import clustering as clusters
from branchlab.finder.skeleton import forks

VALLEY_MARGIN = 0.5  # By which the valley thresholds are lowered.
FORK_LEVEL = 0.025  # Of each of the two fork tests, at alpha = 0.05.


def record_statistics(X: np.ndarray) -> dict[str, float]:
    """Fit once, and return the largest statistic that each constant has to hold back."""
    statistics: dict[str, float] = defaultdict(lambda: -np.inf)
    measure_links, measure_star, star_scores = clusters.measure_links, forks.ForkTest.measure_star, []

    def record_splits(graph, points, labels, splits):
        for split in splits:
            name = f"VALLEY_QUANTILES[{split.valley.family!r}]"
            statistics[name] = max(statistics[name], split.valley.score)
        return measure_links(graph, points, labels, splits)

    def record_star(test, fit):
        with patch.object(
            forks, "compute_star_evidence", lambda score, _: star_scores.append(score) or np.inf
        ):
            measure_star(test, fit)
        dimension = min(calibration.STAR_QUANTILES, key=lambda key: abs(key - len(fit.columns)))
        statistics[f"STAR_QUANTILES[{dimension}]"] = star_scores[-1]
        return 0.0

    lowered = {family: value - VALLEY_MARGIN for family, value in calibration.VALLEY_QUANTILES.items()}
    with (
        patch.dict(calibration.VALLEY_QUANTILES, lowered),
        patch.object(clusters, "measure_links", record_splits),
        patch.object(forks.ForkTest, "measure_star", record_star),
    ):
        branches = bl.BranchFinder(alpha=0.2, n_resamples=0).fit(X).branches_
    if len(branches):  # In the tail, evidence is the contrast less the location.
        statistics["GAP_LOCATION"] = (
            calibration.GAP_LOCATION + branches["evidence"].max() + np.log(2 * FORK_LEVEL)
        )
    return dict(statistics)


def compute_quantiles(shape: str, size: tuple[int, int], seeds: range) -> dict[str, float]:
    records = [record_statistics(draw_null(shape, *size, seed)) for seed in seeds]
    quantiles = {}
    for name in set().union(*records):
        values = np.sort([record.get(name, -np.inf) for record in records])[::-1]
        level = calibration.VALLEY_LEVEL if name.startswith("VALLEY") else FORK_LEVEL
        quantiles[name] = values[min(int(np.ceil(level * len(values))), len(values) - 1)]
    return quantiles


def is_side_arm_found(seed: int) -> bool:
    rng, size, length = (
        np.random.default_rng(seed),
        calibration.DETECTABLE_ARM_SIZE,
        calibration.DETECTABLE_ARM_WIDTHS,
    )
    line = np.outer(rng.uniform(-20, 20, 500), [1, 0, 0])
    X = np.vstack([line, np.outer(rng.uniform(0, length, size), [0, 1, 0])]) + rng.normal(
        size=(500 + size, 3)
    )
    return len(bl.BranchFinder(n_resamples=0).fit(X).branches_) > 0


def main() -> None:
    _, seeds = parse_options(__doc__, ["300x2", "300x3", "300x5", "300x10", "300x50", "2000x2"], 0)
    cases = [(shape, size) for shape in (*SHAPES, *HARDER) if shape not in MULTIMODAL for size in seeds]
    results = Parallel(-1)(delayed(compute_quantiles)(shape, size, seeds[size]) for shape, size in cases)
    constants = {"GAP_LOCATION": calibration.GAP_LOCATION}
    for table in ("VALLEY_QUANTILES", "STAR_QUANTILES"):
        constants |= {f"{table}[{key!r}]": value for key, value in getattr(calibration, table).items()}
    print("| constant | value | simulated | worst shape |\n|---|---|---|---|")
    for name, value in constants.items():
        quantile, case = max(
            (result.get(name, -np.inf), case) for result, case in zip(results, cases, strict=True)
        )
        print_row(
            name,
            [f"{value:g}", *([f"{quantile:.2f}", str(case)] if np.isfinite(quantile) else ["lower", ""])],
        )
    power = np.mean([is_side_arm_found(seed) for seed in range(40)])
    print_row("power at DETECTABLE_ARM_SIZE and DETECTABLE_ARM_WIDTHS", ["80%", f"{power:.0%}", ""])


if __name__ == "__main__":
    main()
