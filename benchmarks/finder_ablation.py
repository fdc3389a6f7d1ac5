"""Switch off the finder's rules one at a time: ``python benchmarks/finder_ablation.py DIRECTORY [RULE ...]``.

DIRECTORY is as in ``public_datasets.py``. Each row scores the public datasets, subsamples of them, and draws
of the null shapes, and lists the datasets whose ARI rose or fell. A rule stays if it pays on several datasets
or protects a null shape.

A RULE is a name in ``RULES``, or ``MODULE.NAME=EXPRESSION`` with a module of ``branchlab.finder``. Several
overrides are joined by semicolons. A constant that a compiled kernel reads cannot be overridden.
"""

import argparse
import hashlib
import importlib
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd
from finder_calibration import HARDER, MULTIMODAL, draw_null, print_row
from public_datasets import encode_references, read_datasets

import branchlab as bl
from branchlab.datasets.unbranched import SHAPES

RULES = {
    "clusters": {
        "shells": "clusters.merging._MAX_SHELL_CONDUCTANCE=0",
        "gap and hollowness": "clusters.valleys._score_separation=lambda *_: 0",
        "size penalty": "clusters.valleys._SIZE_WEIGHT=0",
        "fringe": "clusters.valleys._MAX_FRINGE_FRACTION=0",
        "bent shells": "clusters.valleys._MAX_CURVE_RADIUS_RATIO=np.inf",
        "ridge check": "clusters.valleys._has_ridge=lambda sides, is_in_valley: False",
        "curvature limit": "clusters.sides._is_curved=lambda points: False",
        "conductance screen": "clusters.merging._MAX_CONDUCTANCE_PER_ROW=1;clusters.merging.MAX_CONDUCTANCE=1",
        "k-means cells": "clusters.clustering._CELL_COUNT=0",
        "dither": "ties.draw_dither=lambda values, *_: 0 * values",
        "replicates": "sampling._collapse_clumps=lambda neighbors, _: np.arange(len(neighbors.indices))",
        "continua": "continua._MAX_SET_SIZE=0",
        "loose continua": "continua._LOOSE_ROUND=_TIGHT_ROUND",
        "gaps end continua": "continua._MIN_DENSITY_RATIO=0",
        "tortuosity": "continua._MAX_TORTUOSITY=np.inf",
        "tip overshoot": "model._MAX_TIP_OVERSHOOT=0",
    },
    "skeleton": {
        "background": "skeleton.background._BACKGROUND_RADIUS_RATIO=np.inf",
        "short edges": "skeleton.loops._MAX_EDGE_RATIO=np.inf",
        "loop cuts": "skeleton.loops._MAX_LOOP_COUNT=0",
        "added branches": "skeleton.search._MAX_PROPOSAL_COUNT=0",
        "tip clearance": "skeleton.search._remove_stubs=lambda fit: fit",
        "rows per dimension": "skeleton.search._MIN_ROWS_PER_DIMENSION=0",
        "fork contraction": "skeleton.search._is_short_path=lambda fit, index: False",
        "pooled test": "skeleton.search.apply_pooled_test=lambda result, test: result",
        "star plausibility": "skeleton.search._MAX_STAR_LOSS=np.inf",
        "half chords": "skeleton.forks._CHORD_SCALES=(1,)",
        "copula shift": "skeleton.forks.COPULA_SHIFT=0",
        "final fit": "skeleton.fitting.finalize_fit=lambda fit: fit",
        "fork exclusion": "skeleton.fitting._FORK_EXCLUSION_WIDTHS=0",
        "elongation": "skeleton.branching.MIN_ELONGATION=0",
        "rare branches": "skeleton.branching._add_missed_points=lambda fit, columns: fit",
    },
}
SKIP_SEARCH = "skeleton.proposals.MIN_BRANCH_SIZE=10**9"
SMALL_ROWS_PER_CLASS = 60
NULL_SIZES = ((60, 2), (300, 2), (300, 5), (300, 20))
MIN_ARI_CHANGE = 0.03
ARI_SCORES = ("shape", "table", "tree", "small", "subsample")
FALSE_RATE_SCORES = ("false branches", "calibration")


class Case(NamedTuple):
    """One input, and the score that it counts towards. A null shape has no references."""

    score: str
    name: str
    X: np.ndarray
    references: list[np.ndarray]
    is_scored_by_cluster: bool = False
    is_unbranched: bool = False

    def draw_rows(self, score: str, row_count: int, seed: int) -> "Case":
        rows = np.random.default_rng(seed).permutation(len(self.X))[:row_count]
        return self._replace(score=score, X=self.X[rows], references=[y[rows] for y in self.references])


def iterate_cases(options: argparse.Namespace) -> Iterator[Case]:
    for entry, arrays in read_datasets(options.directory):
        references = [] if entry.kind == "path" else encode_references(entry, arrays)
        case = Case(
            entry.kind, entry.name, arrays["X"], references, entry.kind == "shape", entry.branched == "no"
        )
        row_count = min(len(case.X), options.max_rows)
        yield case.draw_rows(entry.kind, row_count, 0)
        for seed in range(options.samples):
            yield case.draw_rows("subsample", row_count * 2 // 3, 1 + seed)
            if entry.kind in ("shape", "table"):
                small_count = min(SMALL_ROWS_PER_CLASS * (references[0].max() + 1), 9 * len(case.X) // 10)
                yield case.draw_rows("small", small_count, seed)._replace(is_scored_by_cluster=False)
    for shape in (*SHAPES, *HARDER):
        for size in NULL_SIZES:
            for seed in range(options.draws):
                yield Case("calibration", shape, draw_null(shape, *size, seed), [], is_unbranched=True)


def score_case(case: Case) -> dict:
    finder = bl.BranchFinder(n_resamples=0).fit(case.X)
    labels = finder.cluster_labels_ if case.is_scored_by_cluster else finder.labels_
    aris = [bl.adjusted_rand_index(y[y >= 0], labels[y >= 0]) for y in case.references]
    is_one_group = case.score == "calibration" and case.name not in MULTIMODAL
    is_false = finder.labels_.max() > 0 if is_one_group else len(finder.branches_) > 0
    return {
        "score": case.score,
        "name": case.name,
        "ari": max(aris, default=np.nan),
        "is_false": float(is_false) if case.is_unbranched else np.nan,
    }


@contextmanager
def apply_overrides(overrides: str) -> Iterator[None]:
    """Replace each name in its own module, and in every module that has imported it."""
    with ExitStack() as stack:
        for override in filter(None, overrides.split(";")):
            target, expression = override.strip().split("=", 1)
            module_name, name = target.rsplit(".", 1)
            module = importlib.import_module(f"branchlab.finder.{module_name}")
            original, value = getattr(module, name), eval(expression, dict(vars(module)))
            for other_name, other in list(sys.modules.items()):
                if other_name.startswith("branchlab.finder") and vars(other).get(name) is original:
                    stack.enter_context(patch.object(other, name, value))
        yield


def score_cases(cases: list[Case], overrides: str, cache_directory: Path) -> pd.DataFrame:
    """Score every case. The result is cached under a hash of the cases, the overrides and the finder's source."""
    digest = hashlib.sha256(overrides.encode())
    for path in sorted(Path(bl.__file__).with_name("finder").rglob("*.py")):
        digest.update(path.read_bytes())
    for case in cases:
        digest.update(case.X.tobytes())
    path = cache_directory / f"{digest.hexdigest()[:16]}.csv"
    if not path.exists():
        cache_directory.mkdir(parents=True, exist_ok=True)
        with apply_overrides(overrides):
            pd.DataFrame(map(score_case, cases)).to_csv(path, index=False)
    return pd.read_csv(path)


def summarize_scores(scores: pd.DataFrame, baseline: pd.DataFrame) -> list[str]:
    aris, is_null = scores.groupby("score")["ari"].mean(), scores["score"] == "calibration"
    rates = scores["is_false"][~is_null].mean(), scores["is_false"][is_null].mean()
    changes = (scores["ari"] - baseline["ari"]).groupby(scores["name"]).mean()
    null_changes = (scores["is_false"] - baseline["is_false"])[is_null].groupby(scores["name"]).sum()
    return [
        *(f"{value:.3f}" for value in (*aris.reindex(ARI_SCORES), *rates)),
        ", ".join(
            f"{name} {change:+.2f}" for name, change in changes.items() if abs(change) > MIN_ARI_CHANGE
        ),
        ", ".join(f"{name} {change:+.0f}" for name, change in null_changes.items() if change),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("rules", nargs="*", help="by default, all rules of the layer")
    parser.add_argument("--layer", choices=list(RULES), help="ablate the rules of this layer only")
    parser.add_argument("--skip-search", action="store_true", help="score the clusters without any skeleton")
    parser.add_argument(
        "--scores", nargs="+", choices=[*ARI_SCORES, "path", "calibration"], help="by default, all"
    )
    parser.add_argument("--max-rows", type=int, default=10_000, help="a larger dataset is subsampled")
    parser.add_argument("--samples", type=int, default=3, help="subsamples of each size per dataset")
    parser.add_argument("--draws", type=int, default=12, help="of each null shape at each size")
    parser.add_argument("--cache", type=Path, default=Path("build/ablation"))
    options = parser.parse_intermixed_args()
    cases = [case for case in iterate_cases(options) if not options.scores or case.score in options.scores]
    rules = {
        name: rule for layer in RULES for name, rule in RULES[layer].items() if options.layer in (None, layer)
    }
    common = f"{SKIP_SEARCH};" if options.skip_search else ""
    importlib.import_module("branchlab.finder.estimator")
    baseline = score_cases(cases, common, options.cache)
    columns = [*ARI_SCORES, *FALSE_RATE_SCORES, "mean change of ARI", "change of false null draws"]
    print_row("without", columns)
    print("|---" * (len(columns) + 1) + "|")
    print_row("nothing", summarize_scores(baseline, baseline))
    for name in options.rules or rules:
        scores = score_cases(cases, common + rules.get(name, name), options.cache)
        print_row(name, summarize_scores(scores, baseline))


if __name__ == "__main__":
    main()
