"""The values that an analysis's markers and trends describe."""

from typing import NamedTuple

import numpy as np

from branchlab.preprocessing.counts import normalize_counts, select_target_sum
from branchlab.tables.annotated import AnnotatedMatrix, Matrix

MAX_EXPRESSION_ROWS = 20_000  # Markers and trends are computed from a sample of about this many rows.
MIN_GROUP_ROWS = 200  # That sample keeps about this many rows of each group, or all of a smaller one.


class Expression(NamedTuple):
    """The ``values`` of the columns ``names`` in some ``rows`` of the fitted table.

    ``layer`` is the matrix of an AnnData that they come from, or None for the features. ``target_sum`` is the
    row total to which counts were normalised before log(1 + x), or None if the values are unchanged.
    """

    values: Matrix
    names: list[str]
    rows: np.ndarray
    layer: str | None = None
    target_sum: float | None = None


def load_expression(
    data: AnnotatedMatrix, layer: str, labels: np.ndarray, positions: np.ndarray
) -> Expression:
    """Load a sample of a layer's rows, stratified by ``labels``, and normalise it if it holds raw counts.

    ``positions`` has the ascending index in ``data`` of each row of ``labels``.
    """
    rates = np.maximum(
        MAX_EXPRESSION_ROWS / len(labels), MIN_GROUP_ROWS / np.bincount(labels + 1)[labels + 1]
    )
    rows = np.flatnonzero(np.random.default_rng(0).random(len(labels)) < rates)
    matrix = data.read_layer(layer, slice(None) if len(rows) == len(data.obs) else positions[rows])
    target_sum = select_target_sum(matrix)
    return Expression(
        normalize_counts(matrix, target_sum), data.read_gene_names(layer), rows, layer, target_sum
    )
