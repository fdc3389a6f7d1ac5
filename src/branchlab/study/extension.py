"""Run ``BranchFinder`` on a subset of a study's datasets, for comparison with the study's fits."""

from pathlib import Path

import pandas as pd

from branchlab.baselines.presets import BUILT_IN_ALGORITHMS
from branchlab.study.api import Study
from branchlab.study.store.schema import KEY_COLUMNS
from branchlab.study.summary import select_evenly_spaced

FINDER_ALGORITHM = BUILT_IN_ALGORITHMS["BranchFinder"]
FINDER_VARIANTS = {
    "BranchFinder": FINDER_ALGORITHM,
    "BranchFinder, told": FINDER_ALGORITHM.model_copy(update={"told": "n_branches"}),
}
MAX_LENGTHS, MAX_RATIOS = 5, 10


def add_finder_fits(study: Study, compared: pd.DataFrame, directory: Path, n_jobs: int = -1) -> pd.DataFrame:
    """Run the finder on the first repeat, stored in ``directory``, and append the matching ``compared`` fits."""
    subset = Study(
        lengths=select_evenly_spaced(study.lengths, MAX_LENGTHS),
        noise_ratios=select_evenly_spaced(study.noise_ratios, MAX_RATIOS),
        repeats=1,
        seed=study.seed,
        families=dict([*study.families.items()][:1]),
        algorithms=FINDER_VARIANTS,
    )
    finder_fits = subset.run(directory, n_jobs)
    other_fits = compared[~compared["algorithm"].isin(list(FINDER_VARIANTS))].merge(
        finder_fits[KEY_COLUMNS].drop_duplicates()
    )
    return pd.concat([finder_fits, other_fits[finder_fits.columns]], ignore_index=True)
