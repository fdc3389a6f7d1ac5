"""The study, through the function and the command, against one library fit per setting.

``--command`` prints only the row of ``branchlab run`` for notebooks 1 to 4, in under two minutes.
"""

import argparse
import os
import pkgutil
import sys
import tempfile
from functools import partial
from pathlib import Path

import flasc
import numpy as np
from distributed import LocalCluster
from flasc.prediction import branch_centrality_vectors, update_labels_with_branch_centrality
from sklearn.metrics import adjusted_rand_score
from timing import (
    measure_command,
    measure_median_time,
    measure_process_time,
    measure_time,
    print_header,
    print_row,
)

import branchlab as bl
from branchlab.study.generation import generate_datasets

SEED = 2027  # not used in development
COMMAND = Path(sys.executable).with_name("branchlab")
NOTEBOOK_OPTIONS = ["-p", "notebooks", "1-data,2-sweeps,3-results,4-hierarchies"]


def run_plain_loop(study, keys):
    """Fit, assign the centres, score, and compute the centroids, one setting at a time."""
    for X, y in (dataset[1:] for dataset in generate_datasets(study.families["star"], keys)):
        for algorithm in study.algorithms.values():
            estimator_class = pkgutil.resolve_name(algorithm.estimator)
            for setting in algorithm.settings:
                model = estimator_class(
                    **algorithm.fixed, **setting, **algorithm.get_oracle_parameters(y)
                ).fit(X)
                labels = model.labels_
                if isinstance(model, flasc.FLASC):
                    labels = update_labels_with_branch_centrality(model, branch_centrality_vectors(model))[0]
                adjusted_rand_score(y, labels)
                weights = getattr(model, "probabilities_", np.ones(len(X)))
                for group in np.unique(labels[labels >= 0]):
                    np.average(X[labels == group], axis=0, weights=weights[labels == group] + 1e-300)


def format_run_code(directory, **values):
    return f"import branchlab as bl; bl.Study(seed={SEED}, **{values}).run({str(directory)!r})"


def print_command_row(temporary_directory):
    """Time notebooks 1 to 4 once, between two samples of the plain loop."""
    study = bl.Study(seed=SEED)
    keys = study.list_dataset_keys()
    samples = keys[::110], keys[90:901:90]  # the two diagonals of the 10 by 10 conditions
    run_plain_loop(study, keys[:1])
    # Fills numba's cache.
    measure_command(
        COMMAND,
        "run",
        temporary_directory / "first",
        *NOTEBOOK_OPTIONS,
        *("-p", "lengths", 5, "-p", "repeats", 1),
    )
    sample_seconds = measure_time(partial(run_plain_loop, study, samples[0]))
    duration, peak = measure_command(
        COMMAND, "run", temporary_directory / "timed", "-p", "seed", SEED, *NOTEBOOK_OPTIONS
    )
    sample_seconds += measure_time(partial(run_plain_loop, study, samples[1]))
    loop_seconds = sample_seconds * len(keys) / sum(map(len, samples))
    print_header()
    print_row(f"`branchlab run`: notebooks 1 to 4 ({peak:.1f} GB)", duration, "the plain loop", loop_seconds)


def print_all_rows(temporary_directory):
    study = bl.Study(seed=SEED)
    keys, peer = study.list_dataset_keys(), "the plain loop"
    run_plain_loop(study, keys[:1])
    print_header()
    print_row("`import branchlab`, with Python's start", measure_process_time("import branchlab"))
    cache, tiny = (
        {"NUMBA_CACHE_DIR": str(temporary_directory / "numba")},
        {"lengths": 5, "noise_ratios": 0.2, "repeats": 1},
    )
    cold, warm = (
        measure_process_time(format_run_code(temporary_directory / name, **tiny), **cache)
        for name in ("cold", "warm")
    )
    print_row("compiling the study's kernels, once ever", cold - warm)
    measure_command(
        COMMAND, "run", temporary_directory / "first", *("-p", "lengths", 5, "-p", "repeats", 1)
    )  # fills the usual cache
    # Interleaved, because the speed of a shared machine drifts. Together the loops cover one repeat of every
    # condition.
    timings = [
        (
            measure_process_time(format_run_code(temporary_directory / f"run{round_index}")),
            measure_time(partial(run_plain_loop, study, keys[10 * round_index :: 50])),
        )
        for round_index in range(5)
    ]
    study_seconds, loop_seconds = np.mean(timings, axis=0) * [1, 50]
    print_row("`Study().run`, fresh process", study_seconds, peer, loop_seconds)
    print_row(
        "the same again, with nothing to do",
        measure_process_time(format_run_code(temporary_directory / "run0")),
    )

    for title, options in (
        ("notebooks 1 to 4", NOTEBOOK_OPTIONS),
        ("all numbered notebooks", []),
    ):
        duration, peak = measure_command(
            COMMAND, "run", temporary_directory / title, "-p", "seed", SEED, *options
        )
        print_row(f"`branchlab run`: {title} ({peak:.1f} GB)", duration, peer, loop_seconds)

    large = temporary_directory / "large"
    duration, peak = measure_command(
        sys.executable, "-c", format_run_code(large / "data/generated", repeats=100)
    )
    print_row(
        f"730,000 fits ({duration / study_seconds:.1f} times as long, {peak:.1f} GB)",
        duration,
        peer,
        10 * loop_seconds,
    )
    print_row(
        "the same again, with nothing to do",
        measure_process_time(format_run_code(large / "data/generated", repeats=100)),
    )
    duration, peak = measure_command(
        COMMAND, "run", large, "-p", "seed", SEED, "-p", "repeats", 100, "-p", "notebooks", "3-results"
    )
    print_row(f"3-results on those ({peak:.1f} GB)", duration)

    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster:
        dask_seconds, local_seconds = (
            measure_median_time(
                lambda run_options=run_options: study.run(
                    tempfile.mkdtemp(dir=temporary_directory), **run_options
                ),
                3,
            )
            for run_options in ({"scheduler": cluster.scheduler_address}, {"n_jobs": 2})
        )
    print_row(
        "the study on two Dask workers that are up",
        dask_seconds,
        "two local processes that are up",
        local_seconds,
    )


if __name__ == "__main__":
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has bytecode
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--command", action="store_true", help="time only notebooks 1 to 4")
    print_rows = print_command_row if parser.parse_args().command else print_all_rows
    with tempfile.TemporaryDirectory() as directory:
        print_rows(Path(directory))
