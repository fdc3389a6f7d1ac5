"""Missing-value codes."""

import numpy as np
import pandas as pd
import pytest
from reference import THREE_ARMS

import branchlab as bl
from branchlab.analysis.options import AnalysisOptions
from branchlab.preprocessing.missing import check_missing_codes
from branchlab.report.prose import describe_preprocessing

X, Y = THREE_ARMS
AGES = np.arange(20.0, 80)


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([*AGES, -999, -999], "-999"),
        ([*AGES, -999, -999, 9999, 9999], "-999,9999"),
        ([*AGES, 997, 998, 999, 999], "997,998,999"),
        ([*AGES, 65535, 65535], "65535"),
        ([*AGES, -999, -999, 500], "-999"),
        ([*AGES + 100, -1, -1], "-1"),
        ([1, 2, 3, 4, 5, 99, 99], "99"),
        (np.float32([*AGES, -999.9, -999.9]), "-999.9"),
    ],
)
def test_missing_codes_are_named(values, codes):
    with pytest.raises(bl.InputError, match=f"in 'age'.*`missing` to {codes} to"):
        check_missing_codes(np.array(values, float)[:, None], ["age"])


def test_plausible_repeated_values_are_not_codes():
    for values in (
        [*AGES, 99, 99],
        [*AGES, 9999],
        [0] * 30 + [*AGES + 900],
        [0, 1, 10, 1000] * 5,
        [0, 24, 96] * 5,
    ):
        assert check_missing_codes(np.array(values, float)[:, None], ["x"]) is None


@pytest.mark.parametrize(
    ("value", "expected"), [("-999, 99", [-999, 99]), (-9, [-9]), ("[-9]", [-9]), ("none", []), (None, None)]
)
def test_missing_option_is_parsed(value, expected):
    assert AnalysisOptions(missing=value).missing == expected


def test_missing_codes_are_refused_emptied_or_kept():
    frame = pd.DataFrame({"id": np.arange(len(X)) + 900, "x": X[:, 0], "y": X[:, 1]})
    frame.loc[[3, 5], "x"] = frame.loc[[5, 8], "y"] = 999
    with pytest.raises(bl.InputError, match=r"999 \(in 'x', 'y'\).*`missing`"):
        bl.analyze(frame)
    result = bl.analyze(frame, missing=[999], n_branches=1)
    assert np.flatnonzero(~result.is_complete).tolist() == [3, 5, 8]
    assert result.labels["id"].tolist() == frame["id"].tolist()
    assert "Emptied 4 cells that held 999." in describe_preprocessing(result)["Reading"]
    assert result.predict(frame[3:5])["label"].isna().tolist() == [True, False]
    assert bl.analyze(frame, missing="none", n_branches=1).is_complete.all()
