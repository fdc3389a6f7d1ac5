"""The parameters of the notebook ``single-cell``."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, Field

from branchlab._utils.config import ConfigModel, Integer, PathValue
from branchlab._utils.paths import find_workspace
from branchlab.analysis.root import list_annotation_columns
from branchlab.datasets.cells import make_cells
from branchlab.errors import ParameterError
from branchlab.plots.style import save_figure
from branchlab.preprocessing.counts import select_target_sum
from branchlab.preprocessing.reduction import fit_reduction
from branchlab.report.output_directory import publish_outputs
from branchlab.tables.annotated import AnnotatedMatrix, import_anndata
from branchlab.tables.read import open_annotated_matrix
from branchlab.tl.trajectory import create_cell_selector
from branchlab.workspace.cells import collect_parameters

SIMULATED_COMPONENT_COUNT = 10


class SingleCellParameters(ConfigModel):
    """An ``.h5ad`` file, or None for simulated cells, and how to analyse it. Paths are relative to the workspace."""

    # papermill parses a cell or a column named 7 as an integer.
    model_config = ConfigDict(coerce_numbers_to_str=True)

    h5ad: PathValue | None = None
    use_rep: str | None = None
    n_pcs: Integer | None = None
    root: str | None = None
    tips: str | list[str] | dict[str, str | list[str]] | None = None
    labels: str | None = None
    clusters: str | None = None
    layer: str | None = None
    basis: str | None = None
    seed: Integer = Field(0, ge=0, lt=2**32)
    out: PathValue = Path("data/generated/single-cell")

    @property
    def output_directory(self) -> Path:
        return find_workspace() / self.out.expanduser()

    @property
    def plot_basis(self) -> str | None:
        """The ``basis`` of the figures. Two principal components would superimpose two of the simulated fates."""
        return self.basis or ("isomap" if self.h5ad is None else None)

    def load_cells(self) -> Any:
        """Read ``h5ad``, or simulate the counts of three fates."""
        anndata = import_anndata()
        if self.h5ad is None:
            return _simulate_cells(self.seed)
        path = find_workspace() / self.h5ad.expanduser()
        if path.suffix.lower() != ".h5ad":
            raise ParameterError(f"h5ad must name an .h5ad file, got {path.name!r}.")
        with open_annotated_matrix(path):  # translates the errors of a missing or corrupt file
            return anndata.read_h5ad(path)

    def select_labels(self, adata: Any) -> str | None:
        """Return the column of cell types: ``labels``, the root's column, one named like a type, or ``clusters``."""
        type_names = (name for name in list_annotation_columns(adata.obs) if "type" in name.casefold())
        root_column = create_cell_selector(adata).select_label_column(self.root)
        return self.labels or root_column or next(type_names, self.clusters)

    def save_cells(self, adata: Any, figure: Any = None) -> None:
        """Write ``annotated-cells.h5ad``, and ``figure`` as ``trajectory.pdf`` and ``.png``, all or none.

        Only the unedited results of the same ``h5ad`` are replaced. Otherwise the new files are numbered.
        """

        def write_files(staging_directory: Path) -> None:
            with import_anndata().settings.override(allow_write_nullable_strings=True):
                adata.write_h5ad(staging_directory / "annotated-cells.h5ad")
            if figure is not None:
                save_figure(figure, "trajectory", staging_directory, prefix="")

        path = None if self.h5ad is None else find_workspace() / self.h5ad.expanduser()
        publish_outputs(write_files, self.output_directory, path, keep_other_inputs=True)

    def describe_source(self) -> str:
        """Say whether the cells are simulated, or which file they come from."""
        return "Simulated counts, not measurements." if self.h5ad is None else f"Read from {self.h5ad.name}."


def _simulate_cells(seed: int) -> Any:
    """Simulate counts, and add the principal components and the two-dimensional layout of a usual AnnData."""
    from sklearn.manifold import Isomap

    adata = make_cells(3, random_state=seed)
    counts = AnnotatedMatrix.from_anndata(adata).read_layer("X")
    reduction = fit_reduction(counts, [], select_target_sum(counts), SIMULATED_COMPONENT_COUNT)
    adata.obsm["X_pca"] = reduction.transform(counts)
    adata.obsm["X_isomap"] = Isomap(n_neighbors=15, eigen_solver="dense").fit_transform(adata.obsm["X_pca"])
    return adata


def read_single_cell_parameters(namespace: Mapping[str, Any]) -> SingleCellParameters:
    """Validate and convert the parameters of the notebook ``single-cell``.

    Parameters
    ----------
    namespace : dict
        The notebook's ``globals()``.

    Returns
    -------
    SingleCellParameters
        The parameters, with ``output_directory`` and the methods ``load_cells``, ``select_labels`` and ``save_cells``.

    Examples
    --------
    >>> import branchlab as bl
    >>> bl.workspace.read_single_cell_parameters({"n_pcs": "20"}).n_pcs
    20
    """
    return SingleCellParameters(**collect_parameters(namespace, SingleCellParameters.model_fields))
