"""Simulate single-cell counts along a known tree of lineages."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from branchlab._utils.validation import check_integer
from branchlab.datasets.noise import Seed

GENES_PER_PROGRAM = 30
BACKGROUND_GENE_COUNT = 150
MAX_LOG_FOLD_CHANGE = 3.0  # natural logarithm
DISPERSION = 0.1  # of the negative binomial: its variance is mean + DISPERSION * mean**2
LIBRARY_SIZE_LOG_STD = 0.3


def make_cells(n_fates: int = 3, *, cells_per_segment: int = 200, random_state: Seed = None) -> Any:
    """Simulate the counts of cells that differentiate from one stem state. It needs anndata.

    One fate leaves the path at each fork. Every segment between forks and tips has a program of 30 genes that
    rise along it and stay high beyond it. The genes ``stem_*`` fall along the first segment, and the genes
    ``background_*`` never change. Counts are negative binomial, with log-normal library sizes.

    Parameters
    ----------
    n_fates : int, default 3
        The number of lineages. With 1, the cells lie on an unbranched path.
    cells_per_segment : int, default 200
        The number of cells on each of the ``2 * n_fates - 1`` segments.
    random_state : int or numpy.random.Generator, optional
        The seed.

    Returns
    -------
    anndata.AnnData
        Sparse counts in ``X``, the true ``cell_type`` (the segment) and ``time`` in ``obs``, and the index of
        the earliest cell in ``uns["iroot"]``. A gene is named after its segment.

    Examples
    --------
    >>> import branchlab as bl
    >>> adata = bl.make_cells(2, random_state=0)
    >>> adata.shape, adata.obs["cell_type"].cat.categories.tolist()
    ((600, 270), ['progenitor1', 'fate1', 'fate2'])
    """
    import anndata

    check_integer(cells_per_segment, "cells_per_segment", 2)
    ancestors = _list_ancestors(check_integer(n_fates, "n_fates", 1))
    rng, names = np.random.default_rng(random_state), list(ancestors)
    segments = rng.permutation(np.repeat(np.arange(len(names)), cells_per_segment))
    progress = np.array([[name in ancestors[own] for name in names] for own in names], float)[segments]
    progress[np.arange(len(segments)), segments] = rng.random(len(segments))
    programs = np.repeat(np.column_stack([1 - progress[:, 0], progress]), GENES_PER_PROGRAM, axis=1)
    log_changes = MAX_LOG_FOLD_CHANGE * rng.uniform(0.4, 1, programs.shape[1]) * programs
    log_means = np.column_stack(
        [
            rng.normal(-0.5, 0.4, programs.shape[1]) + log_changes,
            np.tile(rng.normal(0, 1, BACKGROUND_GENE_COUNT), (len(segments), 1)),
        ]
    )
    means = np.exp(log_means + rng.normal(0, LIBRARY_SIZE_LOG_STD, (len(segments), 1)))
    counts = rng.poisson(rng.gamma(1 / DISPERSION, DISPERSION * means))
    gene_counts = dict.fromkeys(["stem", *names], GENES_PER_PROGRAM) | {"background": BACKGROUND_GENE_COUNT}
    genes = [f"{name}_{index + 1}" for name, count in gene_counts.items() for index in range(count)]
    obs = pd.DataFrame(
        {"cell_type": pd.Categorical.from_codes(segments, names), "time": progress.sum(axis=1)},
        [f"cell_{index}" for index in range(len(segments))],
    )
    uns = {"iroot": int(obs["time"].argmin())}
    return anndata.AnnData(sparse.csr_matrix(counts.astype(np.float32)), obs, pd.DataFrame(index=genes), uns)


def _list_ancestors(fate_count: int) -> dict[str, list[str]]:
    """Map the name of each segment to the names of the segments before it."""
    progenitors = [f"progenitor{index}" for index in range(1, fate_count)]
    return {name: progenitors[:index] for index, name in enumerate(progenitors)} | {
        f"fate{index}": progenitors[:index] for index in range(1, fate_count + 1)
    }
