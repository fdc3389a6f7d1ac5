"""Time a trajectory beside scanpy's: ``python benchmarks/trajectory_speed.py``. It needs the extra ``benchmark``.

Both start from an AnnData with ``X_pca``, and are timed after a first call. Ours gives pseudotime, fates and
support from 20 refits. scanpy runs neighbours, Leiden, PAGA, the diffusion map and DPT.
"""

import sys
import warnings

import anndata
import numpy as np
import scanpy as sc
from timing import measure_command, measure_median_time, print_header, print_row

import branchlab as bl

LARGE_SCRIPT = """
import branchlab as bl
X = bl.make_tree(points_per_arm=142_858, n_features=10, random_state=0)[0]
bl.BranchFinder().fit(X).infer_trajectory(0)
"""


def create_cells(cell_count: int) -> anndata.AnnData:
    """Return a noisy tree of seven arms in 30 components, with a root at the start of the first arm."""
    points, arms = bl.make_tree(
        noise_ratio=0.3, points_per_arm=cell_count // 7, n_features=30, random_state=0
    )
    adata = anndata.AnnData(np.zeros((len(points), 1), np.float32), obsm={"X_pca": points.astype(np.float32)})
    adata.uns["iroot"] = int(np.where(arms == 0, np.linalg.norm(points, axis=1), np.inf).argmin())
    return adata


def run_scanpy(adata: anndata.AnnData) -> None:
    sc.pp.neighbors(adata, use_rep="X_pca")
    sc.tl.leiden(adata, flavor="igraph", n_iterations=2)
    sc.tl.paga(adata)
    sc.tl.diffmap(adata)
    sc.tl.dpt(adata)


def main() -> None:
    warnings.simplefilter("ignore")
    print_header()
    for cell_count, repeats in ((700, 7), (21_000, 1)):
        adata = create_cells(cell_count)
        ours = measure_median_time(lambda adata=adata: bl.tl.infer_trajectory(adata.copy()), max(repeats, 3))
        theirs = measure_median_time(lambda adata=adata: run_scanpy(adata.copy()), repeats)
        print_row(f"trajectory, {cell_count:,} cells", ours, "scanpy", theirs)
    seconds, gigabytes = measure_command(sys.executable, "-c", LARGE_SCRIPT)
    print(
        f"A million rows in 10 columns, with the finder, in a new process: {seconds:.1f} s, {gigabytes:.2f} GB"
    )


if __name__ == "__main__":
    main()
