"""Time the command, and ``read_table`` against pandas: ``python benchmarks/analyze.py [ROWSxCOLUMNS ...]``.

Each table is a tree with three forks, saved as CSV with an identifier and a label column. The command
is run once beforehand, so that compiling is not timed. Its memory is the peak sum over its processes.
pandas is told the separator and the decimal mark, which ``read_table`` has to find.
The start-up table compares runs on a 300-row star, with an empty and a full numba cache, with the libraries' import.
``--startup`` prints only that table, in about a minute.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from timeit import repeat

import numpy as np
import pandas as pd
from timing import measure_command, measure_process_time, measure_time

import branchlab as bl

SHAPES = ["2000x10", "2000x50", "100000x50"]
COMMAND = Path(sys.executable).with_name("branchlab")
REFERENCE_IMPORT = "import sklearn, pandas, matplotlib, numba"
# Writes the bytecode, as installing with pip does, and calls no kernel.
BYTECODE_IMPORT = "import branchlab.cli, branchlab.tables.text, branchlab.workspace.analysis_run"
STARTUP_ROUND_COUNT = 5


def make_table(shape: str) -> pd.DataFrame:
    n_rows, n_columns = map(int, shape.split("x"))
    X, y = bl.make_tree(points_per_arm=n_rows // 7 + 1, n_features=n_columns, random_state=0)
    frame = pd.DataFrame(X[:n_rows].round(5)).add_prefix("v")
    return frame.assign(cell=[f"c{row}" for row in range(n_rows)], arm=y[:n_rows])


def run_command(table: Path) -> tuple[float, float]:
    """Return the run time in seconds and the peak memory in GB."""
    return measure_command(COMMAND, "analyze", table, "--labels", "arm", "--out", table.with_name("out"))


def print_startup_table(directory: Path) -> None:
    table = directory / "star.csv"
    pd.DataFrame(bl.make_star(18, 0.2, random_state=0)[0], columns=["x", "y"]).to_csv(table, index=False)
    analyze = partial(
        subprocess.run,
        [COMMAND, "analyze", table, "--out", directory / "star"],
        env=os.environ | {"NUMBA_CACHE_DIR": str(directory / "numba")},
        capture_output=True,
        check=True,
    )
    subprocess.run([sys.executable, "-c", BYTECODE_IMPORT], check=True)
    first_seconds = measure_time(analyze)
    # Interleaved, because the speed of a shared machine drifts.
    timings = [
        (measure_time(analyze), measure_process_time(REFERENCE_IMPORT)) for _ in range(STARTUP_ROUND_COUNT)
    ]
    later_seconds, import_seconds = np.median(timings, axis=0)
    print(
        f"| `branchlab analyze` on 300 rows | time (s) | times as long as `{REFERENCE_IMPORT}` |\n|---|---|---|"
    )
    for run, seconds in (("a first run", first_seconds), ("a later run", later_seconds)):
        print(f"| {run} | {seconds:.1f} | {seconds / import_seconds:.2f} |")
    print()


def main() -> None:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has bytecode
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=SHAPES)
    parser.add_argument("--startup", action="store_true", help="print only the start-up table")
    arguments = parser.parse_args()
    commands, reads = [], []
    with tempfile.TemporaryDirectory() as directory:
        print_startup_table(Path(directory))
        if arguments.startup:
            return
        table = Path(directory) / "table.csv"
        make_table("700x5").to_csv(table, index=False)
        run_command(table)
        for shape in arguments.shapes:
            frame = make_table(shape)
            for style, marks in (("decimal commas", {"sep": ";", "decimal": ","}), ("plain", {})):
                frame.to_csv(table, index=False, **marks)
                pd.testing.assert_frame_equal(bl.read_table(table), pd.read_csv(table, **marks))
                ours = min(repeat(partial(bl.read_table, table), number=1, repeat=5))
                theirs = min(repeat(partial(pd.read_csv, table, **marks), number=1, repeat=5))
                reads.append(f"| {shape} | {style} | {ours:.3f} | {theirs:.3f} | {theirs / ours:.2f} |")
            seconds, gigabytes = run_command(table)
            ari = bl.adjusted_rand_index(
                frame["arm"], pd.read_csv(table.with_name("out") / "labels.csv")["label"]
            )
            commands.append(f"| {shape} | {seconds:.1f} | {gigabytes:.2f} | {ari:.2f} |")
    print("| table | command (s) | peak memory (GB) | ARI |", "|---|---|---|---|", *commands, sep="\n")
    print(
        "\n| table | CSV | read_table (s) | pandas (s) | speed-up |",
        "|---|---|---|---|---|",
        *reads,
        sep="\n",
    )


if __name__ == "__main__":
    main()
