"""Measure what leaving out unrelated columns does to the labels, and to the rate of false branches.

Usage: python benchmarks/column_selection.py [DIRECTORY]

DIRECTORY is as in ``public_datasets.py``.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from public_datasets import list_datasets
from sklearn.metrics import adjusted_rand_score

import branchlab as bl
from branchlab.analysis.result import Analysis
from branchlab.preprocessing.relevance import find_unrelated_columns

REPEAT_COUNT = 40
ROW_COUNT = 300


def analyze_with_and_without_selection(X: np.ndarray) -> dict[str, Analysis]:
    selected = bl.analyze(X, missing="none")
    if not find_unrelated_columns(X, 0).any():
        return {"all columns": selected, "selected": selected}
    return {
        "all columns": bl.analyze(X, columns=f"column_1:column_{X.shape[1]}", missing="none"),
        "selected": selected,
    }


def score_datasets(directory: Path) -> pd.DataFrame:
    """Return the ARI on each table and tree. On a tree, only the rows with a tip label count."""
    scores = {}
    for dataset, kind, X, (reference, *_) in list_datasets(directory):
        if kind == "shape":
            continue
        mask, rng = reference >= 0, np.random.default_rng(0)
        extended = np.column_stack([X, rng.uniform(0, 900, len(X)), rng.integers(1, 4, len(X))])
        scores[dataset] = {
            (variant, name): adjusted_rand_score(reference[mask], analysis.finder.labels_[mask])
            for variant, values in (("as published", X), ("with time and site", extended))
            for name, analysis in analyze_with_and_without_selection(values).items()
        }
    table = pd.DataFrame(scores).T
    return pd.concat([table, table.mean().to_frame("mean").T])


def count_false_branches() -> pd.DataFrame:
    """Return the fraction of unbranched tables, each with four columns of noise, in which branches are found."""
    rows = []
    for seed in range(REPEAT_COUNT):
        rng = np.random.default_rng(seed)
        noise, positions = rng.normal(size=(ROW_COUNT, 6)), rng.uniform(0, np.pi, ROW_COUNT)
        pairs = {
            "independent": noise[:, :2],
            "correlated": noise[:, :2] @ [[1, 1], [0, 1]],
            "log-normal": np.exp(0.5 * noise[:, :2] @ [[1, 1], [0, 1]]),
            "arc": 8 * np.column_stack([np.cos(positions), np.sin(positions)]) + noise[:, :2],
        }
        for shape, pair in pairs.items():
            results = analyze_with_and_without_selection(np.hstack([pair, noise[:, 2:]]))
            rows.append(
                {"shape": shape} | {name: len(result.branches) > 0 for name, result in results.items()}
            )
    return pd.DataFrame(rows).groupby("shape").mean()


if __name__ == "__main__":
    for directory in sys.argv[1:]:
        print(score_datasets(Path(directory)).round(3), end="\n\n", flush=True)
    print(count_false_branches())
