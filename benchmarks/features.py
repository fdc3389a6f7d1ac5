"""Time the smaller features on a small and a large input: ``python benchmarks/features.py``.

The AnnData rows need scanpy, from the extra ``benchmark``. Compilation is not timed.
"""

import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import hdbscan
import numpy as np
import pandas as pd
import scanpy as sc
from timing import measure_command, measure_median_time, print_header, print_row

import branchlab as bl

Work = Callable[[], object]
GRID = {"min_cluster_size": [5, 10, 20, 40], "cluster_selection_method": ["eom", "leaf"]}
LARGE_SCRIPT = """
import branchlab as bl
X = bl.make_tree(points_per_arm=142_858, n_features=10, random_state=0)[0]
bl.BranchFinder().fit(X).infer_trajectory(0)
"""


def list_table_cases(row_count: int, directory: Path) -> Iterator[tuple[str, Work, str, Work | None]]:
    X, y = bl.make_tree(points_per_arm=row_count // 7, n_features=10, random_state=1)
    table, path = pd.DataFrame(X).add_prefix("x"), directory / f"{row_count}.csv"
    table.assign(arm=y).to_csv(path, index=False)
    estimator = hdbscan.HDBSCAN(min_samples=5)
    analysis, peer = bl.analyze(table), hdbscan.HDBSCAN(prediction_data=True).fit(X)

    def fit_resamples() -> None:
        """One fit per resample: a lower bound on a plain loop, which needs one per setting."""
        for seed in range(9):
            hdbscan.HDBSCAN(min_samples=5).fit(X[np.random.default_rng(seed).random(len(X)) < 0.8])

    def run_family() -> None:
        study = bl.Study(families={"t": {"table": path, "labels": "arm"}}, algorithms=["Ward"], repeats=4)
        study.run(tempfile.mkdtemp(dir=directory), n_jobs=1)

    yield (
        "`sweep`, 8 settings and 8 resamples",
        lambda: bl.sweep(estimator, GRID, X, n_resamples=8),
        "9 hdbscan fits",
        fit_resamples,
    )
    yield (
        "`analysis.predict`",
        lambda: analysis.predict(table),
        "hdbscan's `approximate_predict`",
        lambda: hdbscan.approximate_predict(peer, X),
    )
    yield "`fit(clusters=)`", lambda: bl.BranchFinder().fit(X, clusters=y), "", None
    yield "a table family, 4 Ward fits", run_family, "", None


def list_cell_cases(cell_count: int) -> Iterator[tuple[str, Work, str, Work | None]]:
    adata = bl.make_cells(n_fates=2, cells_per_segment=cell_count // 3, random_state=1)
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    sc.pp.pca(adata, 20)
    adata.uns["iroot"] = 0

    def run_scanpy() -> None:
        sc.pp.neighbors(adata, transformer="sklearn")
        sc.tl.leiden(adata, flavor="igraph", n_iterations=2)
        sc.tl.paga(adata)
        sc.tl.diffmap(adata)
        sc.tl.dpt(adata)

    yield (
        "`tl.infer_trajectory`",
        lambda: bl.tl.infer_trajectory(adata),
        "scanpy's Leiden, PAGA and DPT",
        run_scanpy,
    )
    yield (
        "`tl.rank_genes`",
        lambda: bl.tl.rank_genes(adata),
        "scanpy's `rank_genes_groups`",
        lambda: sc.tl.rank_genes_groups(adata, "leiden"),
    )


def main() -> None:
    print_header()
    with tempfile.TemporaryDirectory() as directory:
        for row_count in (700, 21_000):
            for cases in (list_table_cases(row_count, Path(directory)), list_cell_cases(row_count)):
                for name, ours, peer, theirs in cases:
                    times = [
                        measure_median_time(work, 3 if row_count < 1000 else 1)
                        for work in (ours, theirs)
                        if work
                    ]
                    print_row(f"{name}, {row_count:,} rows", times[0], peer, *times[1:])
    seconds, gigabytes = measure_command(sys.executable, "-c", LARGE_SCRIPT)
    print(
        f"A finder and its trajectory on a million rows, in a new process: {seconds:.1f} s, {gigabytes:.2f} GB"
    )


if __name__ == "__main__":
    main()
