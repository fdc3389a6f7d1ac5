"""Tables whose observations are in columns."""

import numpy as np
import pandas as pd
import pytest
from reference import THREE_ARMS
from sklearn.metrics import adjusted_rand_score

import branchlab as bl
from branchlab.cli.analyze import replace_names_with_flags

X, Y = THREE_ARMS


def test_transposed_table_is_refused_and_then_read(tmp_path):
    frame = pd.DataFrame(X, [f"m{row}x" for row in range(len(X))], ["x", "y"])
    frame.T.rename_axis("measure").to_csv(tmp_path / "t.csv")
    with pytest.raises(bl.InputError, match="`transpose`"):
        bl.analyze(tmp_path / "t.csv")
    result = bl.analyze(tmp_path / "t.csv", transpose=True, columns="x,y")
    pd.testing.assert_frame_equal(result.frame, frame, check_names=False)
    assert result.labels["row_name"].tolist() == frame.index.tolist()
    assert adjusted_rand_score(Y, result.labels["label"]) > 0.8


@pytest.mark.parametrize(
    ("row_format", "column_format"), [("ENSG{:011}", "V{}"), ("gene_{}", "V{}"), ("r{}", "AAACCTGAGCAT-{}")]
)
def test_genes_by_cells_matrix_is_refused(row_format, column_format):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 30)))
    frame = frame.rename(index=row_format.format, columns=column_format.format)
    with pytest.raises(bl.InputError) as error_info:
        bl.analyze(frame)
    assert "--transpose to analyse the 30 columns, or --no-transpose" in replace_names_with_flags(
        str(error_info.value)
    )
    assert len(bl.analyze(frame, transpose=False, n_branches=1).labels) == 40
    assert len(bl.analyze(frame.T, n_branches=1).labels) == 30
