"""Selecting the feature columns."""

import numpy as np
import pandas as pd
import pytest

from branchlab.errors import InputError
from branchlab.preprocessing.column_roles import select_columns

TABLE = pd.DataFrame(
    {"id": ["a", "b", "c"], "site": ["x", "y", "x"], "length": [1.25, -0.5, 3.0], "count": [3, 12, 1500]}
)


def test_only_measurements_are_features():
    rng, n = np.random.default_rng(0), 200
    measurements = {
        "age": np.sort(rng.integers(20, 80, n)),
        "lipid": rng.normal(size=n),
        "Id2": rng.poisson(2, n),
        "cell_number": rng.integers(1000, 90000, n),
        "NO": rng.integers(5, 90, n),
        "Days since index date": rng.normal(400, 90, n),
        "FSC-A": np.sort(rng.choice(900_000, n, replace=False)) + 100_000,
        "width_mm": rng.normal(5000, 900, n).round(),
    }
    others = {
        "PatientID": rng.integers(0, 30, n),
        "subject": np.repeat(np.arange(50), 4),
        "X": np.arange(n) + 1,
        "step": np.tile(np.arange(50), 4),
        "RNA_snn_res.0.5": rng.integers(0, 9, n),
        "leiden_0.8": rng.integers(0, 9, n),
        "batch": rng.integers(0, 4, n),
        "sex": rng.integers(1, 3, n),
        "dose": np.ones(n),
        "rare": np.where(rng.random(n) < 0.9, np.nan, rng.random(n)),
        "truth": rng.integers(0, 4, n),
    }
    frame = pd.DataFrame(others | measurements)
    assert select_columns(frame, labels="truth").features == list(measurements)
    assert select_columns(frame[["FSC-A", "NO"]]).features == ["FSC-A", "NO"]
    assert select_columns(frame, "SEX, age:lipid").features == ["sex", "age", "lipid"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": "lenght"}, "Unknown column 'lenght'. Did you mean 'length'"),
        ({"labels": "zzz"}, "Choose from: id, site"),
        ({"columns": "site,length"}, "'site' does not hold numbers"),
        ({"columns": "count,length", "labels": "count"}, "both a feature and"),
        ({"ids": "length:count"}, "no numeric column"),
    ],
)
def test_invalid_column_selection_is_named(options, message):
    with pytest.raises(InputError, match=message):
        select_columns(TABLE, **options)


def test_consecutive_integers_are_a_feature_if_only_one_other_remains():
    frame = pd.DataFrame({"n": np.arange(20), "rate": np.arange(10.0, 30), "y": np.sin(np.arange(20))})
    assert select_columns(frame).features == ["rate", "y"]
    assert select_columns(frame.assign(z=frame["y"] ** 2)).features == ["y", "z"]
