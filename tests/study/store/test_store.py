"""The store's files and format versions."""

import errno
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from sklearn.metrics import adjusted_rand_score

import branchlab as bl
from branchlab.study.store import parquet


def test_pandas_reads_every_file_and_metadata_is_complete(small_study):
    paths = list(small_study[0].rglob("*.parquet"))
    assert {path.relative_to(small_study[0]).parts[0] for path in paths} == {
        "results.parquet",
        "datasets",
        "fits",
    }
    for path in paths:
        metadata = json.loads(pq.read_schema(path).metadata[b"branchlab"])
        assert len(pd.read_parquet(path))
        assert (metadata["format_version"], metadata["versions"]["numpy"]) == (1, np.__version__)
        assert metadata["parameters"]


def test_results_load_without_partitions(small_study, tmp_path):
    shutil.copy(small_study[0] / "results.parquet", tmp_path)
    assert len(bl.load_results(tmp_path)) == 876
    with pytest.raises(bl.InputError, match="Run the study again"):
        bl.load_fit(tmp_path, small_study[1].iloc[0])


def test_format_version_1_loads_completely():
    directory = Path(__file__).parents[2] / "store_v1"
    studies = bl.list_studies(directory)
    assert studies["seed"].tolist() == [1, 0]
    assert len(bl.load_datasets(directory)) == 2
    for name in studies["study"]:
        results = bl.load_results(directory, name)
        assert len(results) == 4
        for _, row in results.iterrows():
            fit = bl.load_fit(directory, row)
            assert row["ari"] == pytest.approx(adjusted_rand_score(fit.y, fit.labels))
        assert len(bl.centroid_spread(results)) == results["n_groups"].sum()


def test_newer_format_is_neither_read_nor_overwritten(tmp_path, monkeypatch):
    study = bl.Study(lengths=2, noise_ratios=0, repeats=1)
    with monkeypatch.context() as patch:
        patch.setattr(parquet, "FORMAT_VERSION", 2)
        study.run(tmp_path, n_jobs=1)
    for action in (bl.load_results, study.run):
        with pytest.raises(bl.errors.StoreError, match="Upgrade branchlab"):
            action(tmp_path)


def test_unwritable_directory_is_reported(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(bl.errors.OutputError, match="Cannot write to the directory"):
        bl.Study().run(tmp_path / "file" / "below")


def test_full_disk_during_a_run_says_that_completed_tasks_are_kept(tmp_path, monkeypatch):
    def fail_to_write(path, content):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fail_to_write)
    with pytest.raises(bl.errors.OutputError, match=r"No space left on device\. Completed tasks are kept"):
        bl.Study(lengths=5, noise_ratios=0.2, repeats=1, algorithms=["Ward"]).run(tmp_path, n_jobs=1)
    assert list(tmp_path.rglob("*.partial")) == []
