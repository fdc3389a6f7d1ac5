"""How ``sweep`` scales from 10,000 to 100,000 rows on FLASC's default ``full`` graph, in CPU time and memory."""

import resource
import sys
import time
import timeit
from concurrent.futures import ProcessPoolExecutor

from flasc import FLASC

import branchlab as bl

GRID = {"min_branch_size": list(range(2, 25, 2)), "branch_selection_method": ["eom", "leaf"]}
BYTES_PER_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


def measure_sweep(row_count: int, column_count: int, assign_centers: bool) -> tuple[float, float]:
    """Return the least CPU seconds of three sweeps, and this process's peak memory in GB."""
    X, _ = bl.make_branches(n_arms=5, points_per_arm=row_count // 5, n_features=column_count, random_state=0)
    model = FLASC(min_samples=5, min_cluster_size=row_count // 4, allow_single_cluster=True)
    seconds = timeit.repeat(
        lambda: bl.sweep(model, GRID, X, assign_centers=assign_centers),
        timer=time.process_time,
        repeat=3,
        number=1,
    )
    return min(seconds), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * BYTES_PER_RSS_UNIT / 1e9


if __name__ == "__main__":
    print("| 24 settings | 10,000 rows | 100,000 rows | ratio | peak memory |\n|---|---|---|---|---|")
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as executor:
        for column_count, assign_centers in ((2, False), (2, True), (5, False)):
            (small, _), (large, memory) = (
                executor.submit(measure_sweep, row_count, column_count, assign_centers).result()
                for row_count in (10_000, 100_000)
            )
            name = f"{column_count} columns" + ", centres assigned" * assign_centers
            print(
                f"| {name} | {small:.2g} s | {large:.3g} s | {large / small:.0f} | {memory:.2f} GB |",
                flush=True,
            )
