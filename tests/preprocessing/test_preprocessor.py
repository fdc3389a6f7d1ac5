"""The fitted preprocessor, and its transformation of new rows."""

import numpy as np
import pandas as pd
import pytest
from reference import THREE_ARMS

import branchlab as bl
from branchlab.preprocessing.preprocessor import Preprocessor

X = THREE_ARMS[0] * [1, 1000]


def is_plain_data(value):
    if isinstance(value, dict):
        return is_plain_data(list(value.items()))
    if isinstance(value, list | tuple):
        return all(map(is_plain_data, value))
    if isinstance(value, np.ndarray):
        return value.dtype.kind in "biuf"
    return isinstance(value, str | int | float | None)


def test_fitted_state_is_plain_data(table):
    for source in (table, bl.make_cells(2, random_state=0)):
        preprocessor = Preprocessor()
        preprocessor.fit_transform(source)
        assert is_plain_data(vars(preprocessor))


def test_new_rows_get_the_fitted_scaling():
    preprocessor = Preprocessor(scaling="standard")
    preprocessor.fit_transform(X)
    np.testing.assert_allclose(preprocessor.transform(X[:3] * 2).scaled.points, X[:3] * 2 / X.std(axis=0))


@pytest.mark.parametrize(
    "table",
    [
        X,
        X.tolist(),
        pd.DataFrame(X, columns=["column_1", "column_2"]),
        np.rec.fromarrays(X.T[::-1], names="column_2,column_1"),
    ],
    ids=["array", "list", "frame", "records"],
)
def test_reordered_columns_are_not_swapped(table):
    preprocessor = Preprocessor(columns=["column_2", "column_1"])
    preprocessor.fit_transform(X)
    np.testing.assert_array_equal(preprocessor.transform(table).features, X[:, ::-1])


def test_array_has_all_columns_or_just_the_features():
    wide = np.column_stack([X, X.sum(axis=1), X.prod(axis=1)])
    preprocessor = Preprocessor(columns=["column_3", "column_1"])
    preprocessor.fit_transform(wide)
    for table in (wide, wide[:, [2, 0]]):
        np.testing.assert_array_equal(preprocessor.transform(table).features, wide[:, [2, 0]])
    with pytest.raises(bl.InputError, match=r"has 3 columns, but needs the 4 .* its 2 features"):
        preprocessor.transform(wide[:, 1:])


def test_notes_of_a_frame_are_neither_read_nor_changed():
    frame = pd.DataFrame(X)
    frame.attrs["notes"] = "from the user"
    assert Preprocessor(missing=[-999]).fit_transform(frame).notes == ["Emptied 0 cells that held -999."]
    assert frame.attrs == {"notes": "from the user"}
