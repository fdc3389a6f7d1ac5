"""In a first ``branchlab analyze``, compile the comparison's numba kernels in a second process.

The notebook meanwhile compiles those of the finder, and then loads the comparison's from numba's cache.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from branchlab._utils.tuning import raise_collection_threshold


@contextmanager
def precompile_comparison() -> Iterator[None]:
    """Run this module in a subprocess for the duration of the context, if that shortens the analysis."""
    if not _needs_precompilation():
        yield
        return
    # -P keeps the current directory off sys.path. The notebook reports any error when it runs the same code.
    with subprocess.Popen([sys.executable, "-P", "-m", __name__], stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()


def _needs_precompilation() -> bool:
    """Return whether a kernel that every comparison calls is missing from the cache, and a second core exists."""
    from branchlab._utils.numba import is_missing_from_cache
    from branchlab.hierarchy.roots import find_branch_roots

    if not is_missing_from_cache(find_branch_roots):
        return False
    import joblib

    return joblib.cpu_count() > 1


def _run_sample_comparison() -> None:
    """Call the kernels of ``compare_methods``, except the finder's, on a small star."""
    from branchlab.baselines.presets import COMPARED_SETTINGS
    from branchlab.baselines.selection import StabilitySelector
    from branchlab.baselines.trees import compute_tree_scores
    from branchlab.datasets.star import make_star

    X, y = make_star(18, 0.2, random_state=0)
    for name in COMPARED_SETTINGS:
        StabilitySelector(name, n_resamples=2).fit(X)
    compute_tree_scores(X, y, n_neighbors=10, settings=None, max_points=len(X), seed=0)


if __name__ == "__main__":
    raise_collection_threshold()
    _run_sample_comparison()
