"""Print the standings of docs/benchmark.md: ``python benchmarks/standings.py [DIRECTORY] --store STORE``.

The algorithms are those of ``notebooks/leaderboard.yaml``. Without DIRECTORY, so are the families. With it,
each dataset in DIRECTORY (see ``public_datasets.py``) is a table family, scored against its first labelling.
"""

import argparse
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from public_datasets import list_datasets

import branchlab as bl
from branchlab._utils.config import read_yaml
from branchlab.study.figures.ranking import format_algorithm_names
from branchlab.study.leaderboard import Leaderboard, find_significant_losses

FINDER = "BranchFinder"
PUBLIC_REPEATS = 6
PUBLIC_MAX_ROWS = 2000


def write_public_tables(directory: Path, table_directory: Path) -> tuple[dict[str, dict], dict[str, str]]:
    """Convert each dataset to Parquet, and return its family and its kind by name."""
    table_directory.mkdir(parents=True, exist_ok=True)
    families, kinds = {}, {}
    for name, kinds[name], X, (y, *_) in list_datasets(directory):
        frame, path = pd.DataFrame(X).add_prefix("x"), table_directory / f"{name}.parquet"
        frame.assign(label=np.where(y < 0, None, y.astype(str))).to_parquet(path)
        families[name] = {
            "table": path,
            "labels": "label",
            "columns": list(frame),
            "max_rows": PUBLIC_MAX_ROWS,
        }
    return families, kinds


def delete_fits(store: Path, algorithm: str) -> None:
    """Delete an algorithm's fits. The store would reuse them, because it does not hash branchlab's source."""
    results = bl.load_results(store)
    for recipe in results.loc[results["algorithm"] == algorithm, "recipe"].unique():
        shutil.rmtree(store / "fits" / recipe)
    (store / "results.parquet").unlink()


def format_interval(row: pd.Series, score: str, format_spec: str) -> str:
    mean, low, high = (row[score + suffix] for suffix in ("", "_low", "_high"))
    interval = "" if pd.isna(low) else f" ({low:{format_spec}} to {high:{format_spec}})"
    return "" if pd.isna(mean) else f"{mean:{format_spec}}{interval}"


def print_table(table: pd.DataFrame) -> None:
    header, *rows = (
        "| " + " | ".join(row).replace("*", "\\*") + " |" for row in [table.columns, *table.to_numpy()]
    )
    print(header, "|---" * table.shape[1] + "|", *rows, "", sep="\n")


def print_standings(board: Leaderboard, kinds: dict[str, str]) -> None:
    overall = board.overall
    table = pd.DataFrame({"method": format_algorithm_names(overall)})
    table["mean ARI"] = [format_interval(row, "ari", ".2f") for _, row in overall.iterrows()]
    for kind, rows in board.families.groupby(board.families["family"].map(kinds), sort=False):
        means = overall["algorithm"].map(rows.groupby("algorithm")["ari"].mean())
        table[f"{rows['family'].nunique()} {kind}s"] = means.map("{:.2f}".format)
    if not kinds:
        table["spread"] = overall["spread"].map("{:.3f}".format)
        table["controls split"] = [format_interval(row, "false_rate", ".0%") for _, row in overall.iterrows()]
    if overall["seconds"].notna().any():
        table["time of a fit"] = (1000 * overall["seconds"]).map("{:,.0f} ms".format)
    if overall["n_failed"].any():
        table["failed fits"] = overall["n_failed"].astype(str)
    print_table(table)


def print_losses(board: Leaderboard, min_lead: float = 0.1) -> None:
    """List the families on which a method that is not told the number of groups clearly leads the finder."""
    losses = find_significant_losses(board, FINDER).query("not told").sort_values("lead", ascending=False)
    losses = losses.drop_duplicates("family")
    family_count = board.families.query("not control")["family"].nunique()
    print(f"`{FINDER}` clearly loses to a method without † on {len(losses)} of {family_count} families.")
    aris = board.families.set_index(["family", "algorithm"])["ari"].map("{:z.2f}".format)
    rows = [
        (row.family, aris[row.family, FINDER], row.algorithm, aris[row.family, row.algorithm])
        for row in losses[losses["lead"] >= min_lead].itertuples()
    ]
    if rows:
        print(f"These are the losses of {min_lead} or more.\n")
        print_table(pd.DataFrame(rows, columns=["family", f"ARI of {FINDER}", "leader", "its ARI"]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, nargs="?")
    parser.add_argument("--store", type=Path, required=True, help="the store, whose fits are reused")
    parser.add_argument(
        "--refit", metavar="ALGORITHM", help="fit this algorithm again, after a change to its code"
    )
    parser.add_argument("--n-jobs", type=int, default=-1)
    parser.add_argument("--timed-fits", type=int, default=1, help="per family and method; 0 omits the times")
    arguments = parser.parse_args()
    design = read_yaml((Path(__file__).parents[1] / "notebooks" / "leaderboard.yaml").read_bytes())
    del design["notebooks"]
    kinds = {}
    if arguments.directory:
        design["families"], kinds = write_public_tables(arguments.directory, arguments.store / "tables")
        design["repeats"] = PUBLIC_REPEATS
    if arguments.refit:
        delete_fits(arguments.store, arguments.refit)
    bl.Study(**design).run(arguments.store, arguments.n_jobs)
    board = bl.leaderboard(arguments.store, timed_fits=arguments.timed_fits)
    print_standings(board, kinds)
    print_losses(board)
