"""Load the results, fits and datasets of stored studies."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from branchlab.errors import ParameterError, StoreError
from branchlab.study.config import DatasetConfig
from branchlab.study.recipes import create_dataset_recipes
from branchlab.study.store import parquet
from branchlab.study.store.partitions import Partition
from branchlab.study.store.schema import KEY_COLUMNS, DatasetKey, convert_results
from branchlab.study.store.store import Store


@dataclass(frozen=True)
class StoredFit:
    """One fit of a study, with its dataset.

    Attributes
    ----------
    X : numpy.ndarray of shape (n_samples, n_features)
        The points.
    y : numpy.ndarray of shape (n_samples,)
        The true groups.
    labels : numpy.ndarray of shape (n_samples,)
        The predicted groups, with -1 for noise.
    probabilities : numpy.ndarray of shape (n_samples,)
        Each point's membership strength in its group.
    centroids : numpy.ndarray of shape (n_groups, n_features)
        The weighted centroid of each predicted group.
    """

    X: np.ndarray
    y: np.ndarray
    labels: np.ndarray
    probabilities: np.ndarray
    centroids: np.ndarray


def load_results(folder: str | Path, study: str | None = None) -> pd.DataFrame:
    """Load the scores of a stored study, without reading any labels.

    Parameters
    ----------
    folder : str or pathlib.Path
        The directory of the store.
    study : str, optional
        A name from ``list_studies``. By default, the latest study.

    Returns
    -------
    pandas.DataFrame
        One row per fit, with ``algorithm``, ``setting`` (its parameters as text), ``family``, ``seed``,
        ``branch_length``, ``noise_ratio``, ``repeat``, each grid parameter, ``n_groups``, ``n_true``, ``ari``,
        ``ceiling`` (the Bayes classifier's ARI on a star), ``error`` (the message of a failed fit),
        ``centroids`` (flattened), ``centroid_arms`` (their matched true groups) and ``recipe`` (the partition
        under ``fits/`` that holds the labels).

    Examples
    --------
    >>> import branchlab as bl
    >>> _ = bl.Study(lengths=5, noise_ratios=0.2, repeats=2, algorithms=["Ward"]).run("study", n_jobs=1)
    >>> bl.load_results("study")["n_groups"].tolist()
    [3, 3]
    """
    return convert_results(parquet.read_columns(Store(folder).get_results_path(study)))


def list_studies(folder: str | Path) -> pd.DataFrame:
    """List the studies in a store, the latest first.

    Parameters
    ----------
    folder : str or pathlib.Path
        The directory of the store.

    Returns
    -------
    pandas.DataFrame
        One row per study, with ``study`` (its name), ``saved``, its parameters and the library ``versions``.

    Examples
    --------
    >>> import branchlab as bl
    >>> _ = bl.Study(lengths=5, noise_ratios=0.2, repeats=2, algorithms=["Ward"]).run("study", n_jobs=1)
    >>> bl.list_studies("study")["repeats"].tolist()
    [2]
    """
    rows = []
    for name, path in Store(folder).list_results().items():
        metadata = parquet.read_metadata(path)
        saved = pd.Timestamp(path.stat().st_mtime, unit="s", tz="UTC").floor("s")
        rows.append(
            {"study": name, "saved": saved, **metadata["parameters"], "versions": metadata["versions"]}
        )
    return pd.DataFrame(rows, columns=None if rows else ["study", "saved"])


def load_fit(folder: str | Path, row: Mapping[str, Any] | pd.Series) -> StoredFit:
    """Load the points and labels of one fit of any study in a store.

    Parameters
    ----------
    folder : str or pathlib.Path
        The directory of the store.
    row : pandas.Series or dict
        One row of the results.

    Returns
    -------
    StoredFit
        The arrays ``X``, ``y``, ``labels``, ``probabilities`` and ``centroids``.

    Examples
    --------
    >>> import branchlab as bl
    >>> study = bl.Study(lengths=5, noise_ratios=0.2, repeats=2, algorithms=["Ward"])
    >>> bl.load_fit("study", study.run("study", n_jobs=1).iloc[0]).centroids.shape
    (3, 2)
    """
    if isinstance(row, pd.DataFrame) or any(name not in row for name in ("recipe", "setting", *KEY_COLUMNS)):
        raise ParameterError("row must be one complete row of the results, such as results.iloc[0].")
    store, key = Store(folder), DatasetKey(*(row[name] for name in KEY_COLUMNS))
    path = store.locate_records(Partition("fits", row["recipe"]), [key])[key].path
    fits = parquet.read_columns(path)
    for name in ("setting", *KEY_COLUMNS):
        fits = fits.filter(pc.field(name) == row[name])
    if not len(fits):
        raise StoreError(f"{store.directory} has no fit with the setting {row['setting']!r}.")
    labels, probabilities, centroids = (
        np.array(fits[name][0].values) for name in ("labels", "probabilities", "centroids")
    )
    partition = Partition("datasets", parquet.read_metadata(path)["parameters"]["datasets"])
    ((_, X, y),) = store.read_datasets(partition, [key])
    return StoredFit(X, y, labels.astype(np.int64), probabilities, centroids.reshape(-1, X.shape[1]))


def load_datasets(folder: str | Path, design: DatasetConfig | None = None) -> pd.DataFrame:
    """Load the datasets of a stored study.

    Parameters
    ----------
    folder : str or pathlib.Path
        The directory of the store.
    design : Study, optional
        The study whose datasets to load. By default, the latest study.

    Returns
    -------
    pandas.DataFrame
        One row per dataset, with ``family``, the key columns, and the arrays ``X`` and ``y``.

    Examples
    --------
    >>> import branchlab as bl
    >>> _ = bl.Study(lengths=5, noise_ratios=0.2, repeats=2, algorithms=["Ward"]).run("study", n_jobs=1)
    >>> bl.load_datasets("study")["X"][0].shape
    (300, 2)
    """
    store = Store(folder)
    if design is None:
        metadata = store.read_latest_metadata()
        design = DatasetConfig(**{name: metadata["parameters"][name] for name in DatasetConfig.model_fields})
        partitions = {family: Partition("datasets", name) for family, name in metadata["shelves"].items()}
    else:
        partitions = {family: recipe.partition for family, recipe in create_dataset_recipes(design).items()}
    rows = []
    for family, partition in partitions.items():
        keys = design.list_dataset_keys(family)
        arrays_by_key = {key: arrays for key, *arrays in store.read_datasets(partition, keys)}
        rows += [(family, *key, *arrays_by_key[key]) for key in keys]
    return pd.DataFrame(rows, columns=["family", *KEY_COLUMNS, "X", "y"])
