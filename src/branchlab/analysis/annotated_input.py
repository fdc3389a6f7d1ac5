"""What ``analyze`` takes from an AnnData besides its table: the genes, and a basis to draw on."""

from typing import Any, NamedTuple

import numpy as np

from branchlab._utils.validation import check_real_array
from branchlab.analysis.expression import Expression, load_expression
from branchlab.analysis.options import AnalysisOptions
from branchlab.errors import ParameterError, TableError
from branchlab.preprocessing.preprocessor import Preprocessor
from branchlab.tables.annotated import AnnotatedMatrix
from branchlab.tables.read import is_annotated, open_annotated_matrix


class AnnotatedInput(NamedTuple):
    """The ``layer`` of the markers and trends, and the ``basis`` of all rows.

    Each is None if it does not apply. Without a layer, the markers and trends are of the features.
    """

    layer: str | None = None
    basis: np.ndarray | None = None

    def load_expression(self, table: Any, labels: np.ndarray, is_complete: np.ndarray) -> Expression | None:
        """Load the genes of a sample of the complete rows, whose groups are ``labels``."""
        if self.layer is None:
            return None
        with open_annotated_matrix(table) as data:
            return load_expression(data, self.layer, labels, np.flatnonzero(is_complete))


def inspect_annotated_input(
    table: Any, options: AnalysisOptions, preprocessor: Preprocessor
) -> AnnotatedInput:
    """Validate the options that refer to an AnnData's elements."""
    if not is_annotated(table) or options.transpose:
        for name in ("layer", "basis"):
            if getattr(options, name) is not None:
                raise ParameterError(
                    f"`{name}` applies only to an AnnData or .h5ad file, without `transpose`."
                )
        return AnnotatedInput()
    with open_annotated_matrix(table) as data:
        is_matrix, basis = data.select_embedding(options.embedding) == "X", None
        layer = data.select_layer(options.layer)
        if options.basis is not None:
            basis = read_basis(data, options.basis)
        has_genes_as_features = is_matrix and options.layer is None and not preprocessor.needs_reduction(data)
    return AnnotatedInput(None if has_genes_as_features else layer, basis)


def read_basis(data: AnnotatedMatrix, name: str) -> np.ndarray:
    """Return the two columns of ``obsm[name]`` to draw on."""
    basis = check_real_array(data.read_embedding(name, "basis"), "basis")
    start = int(name.casefold().removeprefix("x_") == "diffmap")  # scanpy's column 0 is the steady state
    if basis.ndim != 2 or basis.shape[1] < start + 2:
        raise TableError(
            f"basis must have at least {start + 2} columns, but {name} has the shape {basis.shape}."
        )
    return basis[:, start : start + 2].astype(float)
