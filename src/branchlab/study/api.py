"""The public ``Study``: a configuration with the methods that run it."""

from pathlib import Path
from typing import Any

import pandas as pd

from branchlab.study import runner
from branchlab.study.config import StudyConfig
from branchlab.study.results import load_datasets
from branchlab.study.store.store import Store


class Study(StudyConfig):
    """Every setting of every algorithm on every dataset. The default is the published design.

    Parameters
    ----------
    lengths : list of float, default [2, 3, 5, 7, 11, 18, 27, 42, 65, 100]
        The branch lengths, each above 1.
    noise_ratios : list of float, default ``geomspace(1, 2, 10) - 1``
        The noise levels relative to the length, each at least 0.
    repeats : int, default 10
        The number of datasets for each length and noise ratio.
    seed : int, default 0
        A dataset depends only on the seed and on its own family, length, noise ratio and repeat, so a
        smaller study is a subset of a larger one.
    families : dict or list of str, default ["star"]
        Maps each name to ``{"generator": "module:function", "fixed": {...}}``, to a labelled file as
        ``{"table": "cells.csv", "labels": "cell_type"}``, or to ``"built-in"``. A list selects built-in
        families. A table's repeats are subsamples, and it ignores ``lengths`` and ``noise_ratios``.
    algorithms : dict or list of str, default ["FLASC", "HDBSCAN*", "k-means"]
        Maps each name to ``{"estimator": "module:object", "fixed": {...}, "grid": {...}}`` or to
        ``"built-in"``. A list selects built-in algorithms.

    Examples
    --------
    >>> import branchlab as bl
    >>> bl.Study().n_fits, bl.Study(lengths=[2, 18], noise_ratios=[0, 0.47], repeats=3).n_fits
    (73000, 876)
    >>> bl.Study(algorithms=["k-means", "Ward"], families=["star", "tree"]).n_fits
    4000
    """

    def check(self) -> None:
        """Import and validate each estimator and generator, as ``run`` does before any fit."""
        runner.check_study(self)

    def write_datasets(self, folder: str | Path) -> pd.DataFrame:
        """Generate and store the datasets that are missing from a store.

        Parameters
        ----------
        folder : str or pathlib.Path
            The directory of the store.

        Returns
        -------
        pandas.DataFrame
            All datasets of the study, as from ``load_datasets``.
        """
        runner.write_datasets(self, Store(folder))
        return load_datasets(folder, self)

    def run(self, folder: str | Path, n_jobs: int = -1, *, scheduler: Any = None) -> pd.DataFrame:
        """Run and store the fits that are missing from a store.

        Parameters
        ----------
        folder : str or pathlib.Path
            The directory of the store.
        n_jobs : int, default -1
            The number of processes, or -1 for one per core. It does not affect the results.
        scheduler : str or distributed.Client, optional
            A Dask scheduler to use instead of local processes.

        Returns
        -------
        pandas.DataFrame
            All results of the study, as from ``load_results``.
        """
        return runner.run_study(self, Store(folder), n_jobs, scheduler)
