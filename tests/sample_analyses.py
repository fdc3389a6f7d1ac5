"""An analysis with many groups, which the tests of the report and its figures share."""

from functools import cache
from unittest.mock import patch

import numpy as np
import pandas as pd

import branchlab as bl
from branchlab.analysis import comparison

CLASS_PREFIX = "CD4-positive, alpha-beta memory T cell of the peripheral blood, subtype"


@cache
def analyze_many_groups():
    """Analyse 27 small given clusters, then one with 3 branches, with long names and wide numbers."""
    rng = np.random.default_rng(0)
    star, arms = bl.make_star(18, 0.1, points_per_arm=60, random_state=0)
    blob_indices = np.repeat(np.arange(27), 10)
    centers = np.column_stack([30 + 3 * (blob_indices % 3), 3 * (blob_indices // 3)])
    plane = np.vstack([centers + rng.normal(0, 0.3, centers.shape), star])
    frame = pd.DataFrame(
        1e5 * np.column_stack([plane, plane.sum(axis=1) / 10 + rng.normal(0, 0.1, len(plane))]),
        [f"AAACCTGAGCGTAGTG{row:05}-1" for row in range(len(plane))],
        ["mean_fluorescence_intensity_of_the_first_channel", "second", "third"],
    )
    frame["kind"] = [f"{CLASS_PREFIX} {code:02}" for code in np.append(blob_indices, 27 + arms)]
    frame["region"] = [f"region {code:02}" for code in np.append(blob_indices, np.full(len(star), 27))]
    analysis = bl.analyze(frame, columns=list(frame)[:3], labels="kind", clusters="region", scaling="raw")
    with patch.object(comparison, "N_RESAMPLES", 2):
        assert len(analysis.comparison.methods) == 4
    return analysis
