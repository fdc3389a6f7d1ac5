"""Labels on another instruction set, where NumPy's unstable sort orders ties differently."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

SCRIPT = """
import branchlab as bl
tables = (bl.make_tree(18, 0.3, random_state=seed)[0] for seed in range(8))
print([bl.BranchFinder(n_resamples=0).fit_predict(X).tolist() for X in tables])
"""


def compute_labels(disabled_features):
    environment = os.environ | {"NPY_DISABLE_CPU_FEATURES": " ".join(disabled_features)}
    return json.loads(subprocess.check_output([sys.executable, "-c", SCRIPT], env=environment))


@pytest.mark.integration
def test_labels_do_not_depend_on_simd_extensions():
    features = np.show_config(mode="dicts")["SIMD Extensions"].get("found", [])
    assert compute_labels(features) == compute_labels([])
