"""The result of ``analyze``, and the tables that derive from it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from branchlab._utils.sampling import sample_rows
from branchlab._utils.transforms import MAX_DIMENSION
from branchlab.analysis.comparison import Comparison, compare_methods
from branchlab.analysis.expression import Expression
from branchlab.analysis.external_validation import build_contingency_table, compute_agreement, encode_classes
from branchlab.analysis.headline import describe_lineages, format_headline
from branchlab.analysis.identifiers import collect_identifiers, restore_integers, select_row_keys
from branchlab.analysis.markers import find_markers
from branchlab.analysis.options import AnalysisOptions
from branchlab.analysis.root import RowSelector
from branchlab.analysis.series import detect_series
from branchlab.analysis.shared_embedding import check_shared_embedding
from branchlab.finder.estimator import BranchFinder
from branchlab.preprocessing.column_roles import ColumnRoles
from branchlab.preprocessing.features import extract_features
from branchlab.preprocessing.preprocessor import Preprocessor
from branchlab.preprocessing.scaling import ScaledFeatures
from branchlab.tables.grammar import NOT_AVAILABLE_TOKENS
from branchlab.tables.matrices import select_varying_columns
from branchlab.tables.read import is_annotated
from branchlab.trajectory.commitment import assign_lineages
from branchlab.trajectory.result import RowLocations, Trajectory
from branchlab.trajectory.trends import Trends, fit_trends

RESULT_COLUMNS = ["label", "cluster", "branch", "probability", "position"]
PSEUDOTIME_COLUMNS = ["pseudotime", "pseudotime_low", "pseudotime_high"]


@dataclass(frozen=True, repr=False)
class Analysis:
    """The result of ``analyze``. Derived tables are computed at first access.

    Attributes
    ----------
    source : pathlib.Path or None
        The file that was read, if any.
    options : AnalysisOptions
        The validated options.
    preprocessor : Preprocessor
        The fitted reading, column selection and scaling.
    frame : pandas.DataFrame
        The table as it was read.
    notes : list of str
        How it was read, such as which lines were skipped.
    is_complete : numpy.ndarray of shape (n_rows,)
        Whether each row of ``frame`` has all its features.
    scaled : ScaledFeatures
        The selected ``scaling``, and the scaled ``points`` of the complete rows.
    finder : BranchFinder
        The finder, fitted to ``scaled.points``. Label new rows with the method ``predict`` of the analysis.
    branch_counts : dict
        The number of branches under each scaling that was tested.
    trajectory : Trajectory or None
        The trajectory of the complete rows from ``root``, in the units of ``scaled.points``.
    genes : Expression or None
        A sample of an AnnData's expression, if the features are an embedding or ``layer`` was given.
    basis : numpy.ndarray of shape (n_complete_rows, 2) or None
        The coordinates that the option ``basis`` names.
    """

    source: Path | None
    options: AnalysisOptions
    preprocessor: Preprocessor
    frame: pd.DataFrame
    notes: list[str]
    is_complete: np.ndarray
    scaled: ScaledFeatures
    finder: BranchFinder
    branch_counts: dict[str, int]
    trajectory: Trajectory | None = None
    genes: Expression | None = None
    basis: np.ndarray | None = None

    def __repr__(self) -> str:
        return f"<Analysis: {self.answer}>"

    @property
    def columns(self) -> ColumnRoles:
        """The features, the identifiers, and the reason for each excluded column."""
        return self.preprocessor.column_roles_

    @property
    def answer(self) -> str:
        """The result in one sentence, followed by any that qualify it."""
        return " ".join(self.headline_sentences)

    @property
    def headline_sentences(self) -> list[str]:
        """The sentences of ``answer``."""
        groups = self.finder.clusters_, self.branches, self.links, self.options, self.is_series
        if (trajectory := self.trajectory) is None:
            return format_headline(*groups)
        sentences = describe_lineages(trajectory, has_given_tips=self.options.tips is not None)
        return sentences + format_headline(*groups, len(trajectory.lineages))

    @cached_property
    def is_series(self) -> bool:
        """Whether successive rows are steps of a series. All p-values and evidence are then NaN."""
        return detect_series(self.embedded_points)

    @cached_property
    def embedded_points(self) -> np.ndarray:
        """The complete rows as the comparisons, the figures and the explorer receive them."""
        return self.embed_scaled_rows(self.scaled.points)

    def embed_scaled_rows(self, rows: np.ndarray) -> np.ndarray:
        """Map scaled rows to few coordinates whose Euclidean distances are the finder's.

        Parameters
        ----------
        rows : numpy.ndarray of shape (n_rows, n_features)
            Rows in the units of ``scaled.points``.

        Returns
        -------
        numpy.ndarray of shape (n_rows, n_components)
            The finder's coordinates for a wide table or the cosine metric, and otherwise ``rows``.
        """
        if self.options.metric == "euclidean" and rows.shape[1] <= MAX_DIMENSION:
            return rows
        return self.finder.embed_rows(self._mark_scaled(rows)).astype(np.float64)

    @cached_property
    def labels(self) -> pd.DataFrame:
        """One row per input row: its identifiers, then label, cluster, branch, probability and position.

        -1 means noise, or no branch. All five are missing for a row with a missing feature. A ``root`` adds
        lineage_name, phase if ``cyclic``, pseudotime, pseudotime_low, pseudotime_high, and the probabilities
        fate_0, fate_1 and so on.
        """
        finder = self.finder
        label_arrays = finder.labels_, finder.cluster_labels_, finder.branch_labels_
        results = [*label_arrays, finder.probabilities_, finder.positions_]
        if self.trajectory is not None:
            results += _list_trajectory_columns(self.trajectory, self.trajectory)
        return self._build_label_table(self.frame, self.is_complete, results)

    def predict(self, table: Any) -> pd.DataFrame:
        """Label new rows, with the same columns, missing-value codes and scaling.

        Parameters
        ----------
        table : str, pathlib.Path, pandas.DataFrame, anndata.AnnData or array_like
            Rows in the units and orientation of the analysed table. Columns are matched by name, and only
            the features are required. An array has all the analysed table's columns in their order or, with
            fewer, just ``columns.features``. An AnnData whose embedding was computed apart from the analysed
            one is refused.

        Returns
        -------
        pandas.DataFrame
            The columns of ``labels``. A copied column that ``table`` lacks is empty.

        Examples
        --------
        >>> import branchlab as bl
        >>> X, _ = bl.make_star(18, 0.1, random_state=0)
        >>> analysis = bl.analyze(X * [1, 1000])
        >>> analysis.predict(X[:5] * [1, 1000])["label"].equals(analysis.labels["label"][:5])
        True
        """
        frame, _, is_complete, X, scaled = self.preprocessor.transform(table)
        if is_annotated(table) and self.preprocessor.reduction_ is None and len(X):
            analysed = self.frame.loc[self.is_complete, self.columns.features].astype(float)
            rows = pd.DataFrame(extract_features(frame, self.columns.features), frame.index)
            check_shared_embedding(analysed, self.genes, rows, table, self.options.embedding)
        if not len(X):
            return self._build_label_table(frame, is_complete, [np.empty(0)] * len(self._result_names))
        points = self._mark_scaled(scaled.points)
        labels, clusters, branches, positions, probabilities = self.finder.label_rows(points)[:5]
        results = [labels, clusters, branches, probabilities, positions]
        if self.trajectory is not None:
            results += _list_trajectory_columns(self.trajectory, self.trajectory.locate_rows(points))
        return self._build_label_table(frame, is_complete, results)

    @cached_property
    def branches(self) -> pd.DataFrame:
        """One row per accepted branch, with p-values corrected for the number of tested scalings."""
        return self._correct_p_values(self.finder.branches_)

    @cached_property
    def near_misses(self) -> pd.DataFrame:
        """The strongest rejected candidates, with p-values corrected in the same way."""
        return self._correct_p_values(self.finder.candidates_)

    @cached_property
    def rejected_splits(self) -> pd.DataFrame:
        """The best valley that was not significant in each cluster, with p-values corrected in the same way."""
        return self._correct_p_values(self.finder.rejected_splits_)

    @cached_property
    def links(self) -> pd.DataFrame:
        """One row per pair of adjacent clusters, with p-values corrected in the same way."""
        return self._correct_p_values(self.finder.links_)

    @cached_property
    def lineages(self) -> pd.DataFrame | None:
        """One row per lineage of ``trajectory``, with p-values corrected in the same way.

        ``tip`` is an index in ``frame``, and ``tip_name`` selects that row in ``tips``.
        """
        return self.trajectory and self._identify_tips(self._correct_p_values(self.trajectory.lineages))

    @cached_property
    def rejected_tips(self) -> pd.DataFrame | None:
        """The ``candidates`` of ``trajectory``, with ``tip`` and ``tip_name`` as in ``lineages``."""
        return self.trajectory and self._identify_tips(self.trajectory.candidates)

    @cached_property
    def row_selector(self) -> RowSelector:
        """The selector that resolves ``root`` and ``tips`` in ``frame``."""
        return RowSelector(select_row_keys(self.frame, self.columns), self.frame)

    @cached_property
    def markers(self) -> pd.DataFrame:
        """The AUC and the medians of each feature or gene for each group, the most discriminative first."""
        values, names, rows = self._get_expression()[:3]
        if self.genes is None:
            order = sample_rows(values, len(rows), 0)
        else:
            values, names = select_varying_columns(values, names)
            order = sample_rows(self.scaled.points[rows], len(rows), 0)
        return find_markers(
            values, names, self.finder.labels_[rows], self.finder.cluster_labels_[rows], order
        )

    @cached_property
    def trends(self) -> Trends | None:
        """The change of each feature or gene along the lineages of ``trajectory``, and across its forks."""
        if self.trajectory is None:
            return None
        values, names, rows = self._get_expression()[:3]
        return fit_trends(values, names, self.trajectory, rows)

    @cached_property
    def comparison(self) -> Comparison:
        """FLASC, HDBSCAN* and k-means on the same rows, and the scores of their hierarchies."""
        return compare_methods(
            self.embedded_points,
            self.finder,
            self.classes and self.classes[0],
            self.options.random_state,
            has_given_clusters=self.columns.clusters is not None,
        )

    @cached_property
    def classes(self) -> tuple[np.ndarray, list[str]] | None:
        """The codes of the complete rows' known labels (-1 if missing), and the name of each code."""
        if self.columns.labels is None:
            return None
        return encode_classes(self.frame[self.columns.labels][self.is_complete])

    @property
    def agreement(self) -> dict[str, float] | None:
        """The ``ari`` and ``purity`` of the groups against the known labels."""
        return self.classes and compute_agreement(self.classes[0], self.finder.labels_)

    @property
    def cross_table(self) -> pd.DataFrame | None:
        """The number of rows of each known label in each group."""
        return self.classes and build_contingency_table(*self.classes, self.finder.labels_)

    def _get_expression(self) -> Expression:
        """Return the values that the markers and trends describe."""
        if self.genes is not None:
            return self.genes
        if self.scaled.scaling == "counts":  # Raw counts would rank the genes by the groups' row totals.
            X = self.scaled.points
        else:
            X = extract_features(self.frame, self.columns.features)[self.is_complete]
        return Expression(X, self.columns.features, np.arange(len(X)))

    def _identify_tips(self, table: pd.DataFrame) -> pd.DataFrame:
        rows = np.flatnonzero(self.is_complete)[table["tip"].to_numpy(int)]
        return table.assign(tip=rows, tip_name=self.row_selector.format_rows(rows))

    def _correct_p_values(self, table: pd.DataFrame) -> pd.DataFrame:
        test_count = np.nan if self.is_series else len(self.branch_counts)
        names = table.columns.intersection(["p_value", "bridge_p_value"])
        table = table.assign(**{name: np.minimum(1, table[name] * test_count) for name in names})
        if "evidence" in table:
            table["evidence"] = np.maximum(0, table["evidence"] - np.log(test_count))
        return table

    def _mark_scaled(self, rows: np.ndarray) -> Any:
        """Return scaled ``rows`` in the type that ``finder`` accepts."""
        return rows if self.scaled.scaling == "raw" else self.scaled._replace(points=rows)

    @property
    def _result_names(self) -> list[str]:
        if self.trajectory is None:
            return RESULT_COLUMNS
        fate_names = [f"fate_{lineage}" for lineage in range(len(self.trajectory.lineages))]
        phase_names = ["phase"] * (self.trajectory.phase is not None)
        return [*RESULT_COLUMNS, "lineage_name", *phase_names, *PSEUDOTIME_COLUMNS, *fate_names]

    def _build_label_table(
        self, frame: pd.DataFrame, is_complete: np.ndarray, results: list[np.ndarray]
    ) -> pd.DataFrame:
        """Join the identifiers of all rows of ``frame`` with the ``results`` of its complete rows."""
        table = pd.DataFrame(dict(zip(self._result_names, results, strict=True)), np.flatnonzero(is_complete))
        table = table.astype(dict.fromkeys(RESULT_COLUMNS[:3], "Int64"))
        identifiers = collect_identifiers(frame, self.frame, self.columns, self._result_names)
        return pd.concat([identifiers, table.reindex(range(len(frame)))], axis=1)


def _list_trajectory_columns(trajectory: Trajectory, location: Trajectory | RowLocations) -> list[np.ndarray]:
    """Split ``trajectory`` itself, or a result of its ``locate_rows``, into the columns of the labels."""
    fates, phases = (
        np.asarray(location.fate_probabilities),
        [] if location.phase is None else [location.phase],
    )
    codes = assign_lineages(fates, location.segment_labels, trajectory.segments)
    names = np.array([*trajectory.lineages["name"], None], object)[codes]
    return [names, *phases, location.pseudotime, *location.pseudotime_interval.T, *fates.T]


def extract_clusters(frame: pd.DataFrame, columns: ColumnRoles, is_complete: np.ndarray) -> pd.Series | None:
    """Return the given cluster of each complete row. Integers in text are parsed, so that 10 sorts after 9."""
    if columns.clusters is None:
        return None
    cells = restore_integers(frame[columns.clusters])[is_complete]
    texts = cells.astype("string")
    is_missing = texts.isna() | texts.isin(NOT_AVAILABLE_TOKENS)
    if texts[~is_missing].str.fullmatch(r"0|-?[1-9][0-9]{0,14}").all():
        return texts.mask(is_missing).astype("Int64")
    return cells.mask(is_missing)
