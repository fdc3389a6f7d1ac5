"""The scikit-learn estimator that finds clusters and their branches."""

from collections.abc import Mapping
from copy import copy
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from branchlab._utils.sampling import draw_rows, find_distinct_rows, sort_by_radius
from branchlab._utils.threads import limit_native_threads, limit_threads
from branchlab._utils.transforms import fit_table_transform, normalize_rows
from branchlab._utils.validation import check_alpha, check_choice, check_integer, check_nonzero_rows
from branchlab.errors import InputError, ParameterError
from branchlab.finder import tables
from branchlab.finder.clusters.clustering import create_fixed_clustering, create_single_cluster, find_clusters
from branchlab.finder.continua import fit_model
from branchlab.finder.graph import SEARCH_SAMPLE_SIZE
from branchlab.finder.landmarks import group_rows
from branchlab.finder.model import Labelling
from branchlab.finder.ties import dither_rows
from branchlab.trajectory.inference import Embedding, order_rows
from branchlab.trajectory.result import Grouping, Trajectory

MAX_BRANCH_COUNT = 100
MAX_CLUSTER_COUNT = 2000  # Of given clusters. More are nearly always identifiers or measurements.
METRICS = ("euclidean", "cosine")


class BranchFinder(ClusterMixin, BaseEstimator):
    """Find clusters, and within each the branches that pass a test. It needs no labels and no tuning.

    Clusters are separated by significant density valleys. A branch is a stretch of a cluster from one
    fork or tip to the next, and is accepted if the space between it and its neighbours at the fork is
    significantly emptier than they are. A cluster without a fork stays one group.

    Parameters
    ----------
    alpha : float, default=0.05
        A branch is accepted if its p-value is at most this. Valleys are always tested at 0.01.
    n_branches : int or None, default=None
        Treat the data as one cluster with this many arms at one junction. They are reported with their
        evidence, whether or not they pass.
    n_resamples : int, default=20
        How often to search each branched cluster again, in 80% of its rows, for ``support``.
    random_state : int, Generator, RandomState or None, default=0
        Seeds the resamples, the dithering of discrete columns, and the samples of a large table.
    metric : {"euclidean", "cosine"}, default="euclidean"
        Euclidean distances need columns in comparable units. ``"cosine"`` scales each row to unit length.
    n_jobs : int or None, default=None
        The number of threads. None and -1 mean one per core, up to 8. The results do not depend on it.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Each row's group, which is a branch or an unbranched cluster. Noise has -1.
    cluster_labels_ : ndarray of shape (n_samples,)
        Each row's cluster: the largest first, or in the sorted order of the given labels. Noise has -1.
    branch_labels_ : ndarray of shape (n_samples,)
        Each row's branch within its cluster, or -1.
    memberships_ : ndarray of shape (n_samples, n_groups)
        A row's memberships sum to 1 within its cluster, and to 0 for noise.
    probabilities_ : ndarray of shape (n_samples,)
        Each row's membership of its branch. In an unbranched cluster it is 1, except in the sparse fringe.
    positions_ : ndarray of shape (n_samples,)
        From 0 at the ``start`` of the row's branch to 1 at its ``end``. NaN off a branch.
    clusters_ : DataFrame
        A row per cluster: ``cluster``, ``name``, ``size``, ``n_branches``, ``width`` (the noise SD around
        its skeleton), and the ``detectable_size`` and ``detectable_length`` of a side branch.
    links_ : DataFrame
        A row per pair of adjacent clusters: ``cluster_a``, ``cluster_b``, ``density_ratio`` (of the valley
        to the lower peak), ``p_value`` and ``is_touching``.
    branches_ : DataFrame
        A row per accepted branch: ``cluster``, ``branch``, ``label``, ``size``, ``p_value``, ``support``
        (NaN without resamples), ``evidence`` (``-log(p_value)``), ``start`` and ``end`` (forks and tips,
        numbered outwards from the main fork, 0) and ``meets`` (the labels that share a fork with it).
    candidates_ : DataFrame
        Up to three rejected branches per cluster: ``cluster``, ``size``, ``p_value`` and ``evidence``.
    rejected_splits_ : DataFrame
        The best valley that was not significant in each ``cluster``: the ``size`` of its smaller side, its
        ``density_ratio`` and its ``p_value``. A cluster with no sign of a valley has no row.
    loops_ : DataFrame
        A row per loop: its ``cluster``, and the groups ``label_a`` and ``label_b`` on the two sides of its cut.
    skeleton_ : dict of int to ndarray
        For each branch's label, the vertices of its line from start to end.
    candidate_lines_ : list of ndarray
        The line of each row of ``candidates_``, from fork to tip.

    Examples
    --------
    >>> import branchlab as bl
    >>> X, _ = bl.make_star(18, 0.2, random_state=0)
    >>> finder = bl.BranchFinder().fit(X)
    >>> finder.branches_[["label", "support", "meets"]]
       label  support   meets
    0      0      1.0  (1, 2)
    1      1      1.0  (0, 2)
    2      2      1.0  (0, 1)
    >>> finder.predict([[500, 500]]).tolist()
    [-1]
    """

    def __init__(
        self,
        alpha: float = 0.05,
        n_branches: int | None = None,
        n_resamples: int = 20,
        random_state: int | np.random.Generator | np.random.RandomState | None = 0,
        metric: Literal["euclidean", "cosine"] = "euclidean",
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.n_branches = n_branches
        self.n_resamples = n_resamples
        self.random_state = random_state
        self.metric = metric
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: Any = None, *, clusters: ArrayLike | None = None) -> "BranchFinder":
        """Find the clusters and branches of a table.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Finite values, in at least two columns.
        y : None
            Ignored.
        clusters : array-like of shape (n_samples,) or None, default=None
            Labels to use as the clusters. They are searched for branches, and ``links_`` tests the valleys
            between them. A missing or negative label is noise.

        Returns
        -------
        BranchFinder
            The fitted estimator.
        """
        self._check_parameters(clusters)
        table = self._check_table(X, ensure_min_features=2)
        rng = self._create_generator()
        rows, inverse = find_distinct_rows(table)
        fixed, names = (None, None) if clusters is None else _encode_clusters(clusters, len(table))
        if fixed is not None:  # Equal rows in different clusters stay apart.
            rows, inverse = find_distinct_rows(np.column_stack([inverse, fixed]))
        order = sort_by_radius(table, rows)
        rows, inverse = rows[order], np.argsort(order)[inverse]
        self._transform = fit_table_transform(table[draw_rows(rows, SEARCH_SAMPLE_SIZE, rng)].astype(float))
        distinct = self._transform.transform(table)[rows]
        # The remaining matrices are small, and BLAS threads would compete with the search's own.
        with limit_native_threads(), limit_threads(self.n_jobs or -1):
            labelling = self._fit_model(
                distinct, np.bincount(inverse), None if fixed is None else fixed[rows], rng
            )
        self._rows = distinct, inverse
        self._fit_parameters = (
            self.n_resamples,
            self.random_state if isinstance(self.random_state, int) else int(rng.integers(2**31)),
        )
        self._set_attributes(Labelling(*(values[inverse] for values in labelling)), names)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Assign new rows to the fitted groups.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows in the columns and units of the fitted table.

        Returns
        -------
        ndarray of shape (n_samples,)
            Each row's group, or -1 for a row that is far from all groups.
        """
        return self.label_rows(X).labels

    def label_rows(self, X: ArrayLike) -> Labelling:
        """Assign new rows to the fitted groups, clusters and branches.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows in the columns and units of the fitted table.

        Returns
        -------
        Labelling
            A named tuple whose ``labels``, ``clusters``, ``branches``, ``positions`` and ``probabilities``
            correspond to the fitted attributes.
        """
        points = self.embed_rows(X)
        with limit_threads(self.n_jobs or -1):
            return self._model.label_points(points)

    def infer_trajectory(
        self,
        root: int | ArrayLike,
        *,
        tips: Mapping[str, int | ArrayLike] | None = None,
        labels: ArrayLike | None = None,
        cyclic: bool = False,
    ) -> Trajectory:
        """Order the fitted rows from a root on their neighbour graph, and assign them to lineages.

        The clusters and branches annotate the result, and do not change it. The graph and the tips are fitted
        again ``n_resamples`` times, which gives the support and the intervals.

        Parameters
        ----------
        root : int or array-like of shape (n_samples,)
            The index of the first row of the process, or a boolean mask of its start rows.
        tips : dict or None, default=None
            The name of each lineage, with the index of a row or a boolean mask of the rows at its end. The result
            has exactly these lineages, in this order. By default it has the tips that most refits find.
        labels : array-like of shape (n_samples,) or None, default=None
            Known labels, such as cell types. They name the tips that are found, and change nothing else.
        cyclic : bool, default=False
            Treat the rows as one cycle, and give each a phase.

        Returns
        -------
        Trajectory
            Pseudotime, lineages and fate probabilities.

        Examples
        --------
        >>> import branchlab as bl
        >>> X, _ = bl.make_star(18, 0.2, random_state=0)
        >>> len(bl.BranchFinder().fit(X).infer_trajectory(root=int(X[:, 0].argmax())).lineages)
        2
        """
        check_is_fitted(self)
        (distinct, inverse), (refit_count, seed) = self._rows, self._fit_parameters
        fitted = copy(self)  # A later fit must not change the trajectory.
        embedding = Embedding(
            distinct[inverse], fitted.embed_rows, fitted._restore_line, self._transform.scale
        )
        grouping = Grouping(self.labels_, self.cluster_labels_, self.branches_, self.links_)
        with limit_threads(self.n_jobs or -1):
            return order_rows(embedding, root, tips, labels, cyclic, grouping, refit_count, seed)

    def embed_rows(self, X: ArrayLike) -> np.ndarray:
        """Map rows to the coordinates in which the finder measures distances.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows in the columns and units of the fitted table.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            The rows, centred and on one scale. Over 50 columns are reduced to 50 principal components.
        """
        check_is_fitted(self)
        return self._transform.transform(self._check_table(X, reset=False)) * self._column_factors

    @property
    def memberships_(self) -> np.ndarray:
        """Rows by groups. It is built at each access, since with many groups it is far larger than the table."""
        first_labels = self._model.first_labels
        memberships = np.zeros((len(self.labels_), first_labels[-1]), np.float32)
        for index, rows in enumerate(group_rows(self.cluster_labels_, len(first_labels) - 1)):
            start, end = first_labels[index : index + 2]
            memberships[rows, start:end] = self._branch_weights[rows, : end - start]
        return memberships

    def _fit_model(
        self, distinct: np.ndarray, counts: np.ndarray, fixed: np.ndarray | None, rng: np.random.Generator
    ) -> Labelling:
        """Fit both layers, apply the column factors to the ``distinct`` rows in place, and label them."""
        points, origins, self._column_factors = dither_rows(distinct, counts, rng.spawn(1)[0])
        if fixed is not None:
            clustering = create_fixed_clustering(points, fixed[origins], rng)
        else:
            clustering = (create_single_cluster if self.n_branches else find_clusters)(points, rng)
        self._model, clusters = fit_model(
            points, clustering, -np.log(self.alpha), self.n_branches, self.n_resamples, rng, fixed is not None
        )
        sparsity = clustering.sparsity
        if points is not distinct:
            distinct *= self._column_factors
            clusters, sparsity = self._model.landmarks.classify_points(distinct)
        return self._model.label_points(
            distinct, clusters if fixed is None else fixed, sparsity, fixed is None
        )

    def _set_attributes(self, labelling: Labelling, names: np.ndarray | None) -> None:
        self.labels_, self.cluster_labels_, self.branch_labels_ = labelling[:3]
        self.positions_, self.probabilities_, self._branch_weights = labelling[3:]
        model = self._model
        self.clusters_ = tables.create_cluster_table(
            model, self.cluster_labels_, names, self._transform.scale
        )
        self.links_ = tables.create_link_table(model.links)
        self.branches_ = tables.create_branch_table(model, self.labels_)
        self.candidates_ = tables.create_candidate_table(model, self.cluster_labels_)
        self.rejected_splits_ = tables.create_split_table(model, self.cluster_labels_)
        self.loops_ = tables.create_loop_table(model)
        lines, self.candidate_lines_ = [], []
        for cluster in model.clusters:
            lines += [self._restore_line(cluster.transform.inverse_transform(line)) for line in cluster.lines]
            self.candidate_lines_ += [
                self._restore_line(cluster.transform.inverse_transform(candidate.line))
                for candidate in cluster.rejected
            ]
        self.skeleton_ = dict(zip(self.branches_["label"].tolist(), lines, strict=True))

    def _restore_line(self, line: np.ndarray) -> np.ndarray:
        return self._transform.inverse_transform(line / self._column_factors)

    def _check_table(self, X: ArrayLike, **options: Any) -> np.ndarray:
        if hasattr(X, "obsm"):
            raise InputError(
                "X is an AnnData. Use branchlab.tl.find_branches(adata), or pass adata.obsm[...]."
            )
        if issparse(X):
            raise InputError(
                "X is a sparse matrix. Reduce it first, for instance with sklearn.decomposition.PCA(50), "
                "which does not make it dense."
            )
        table = validate_data(self, X, dtype=[np.float64, np.float32], **options)
        return table if self.metric == "euclidean" else normalize_rows(check_nonzero_rows(table))

    def _check_parameters(self, clusters: ArrayLike | None) -> None:
        check_alpha(self.alpha)
        check_integer(self.n_resamples, "n_resamples", 0)
        check_choice(self.metric, "metric", METRICS)
        if self.n_jobs is not None and check_integer(self.n_jobs, "n_jobs", -1) == 0:
            raise ParameterError("n_jobs must be positive, -1 or None, got 0.")
        if self.n_branches is not None and check_integer(self.n_branches, "n_branches", 1) > MAX_BRANCH_COUNT:
            raise ParameterError(f"n_branches must be at most {MAX_BRANCH_COUNT}, got {self.n_branches!r}.")
        if self.n_branches is not None and clusters is not None:
            raise ParameterError(
                "`n_branches` treats the data as one cluster, so it cannot be combined with `clusters`."
            )

    def _create_generator(self) -> np.random.Generator:
        if isinstance(self.random_state, np.random.Generator):
            return np.random.default_rng(self.random_state.integers(2**31))
        return np.random.default_rng(check_random_state(self.random_state).randint(2**31))


def _encode_clusters(clusters: Any, row_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Number the labels in sorted order, and return their names. A missing or negative label becomes -1."""
    if np.shape(clusters) != (row_count,):
        raise ParameterError(
            f"clusters must hold one label for each of {row_count:,} rows, got the shape {np.shape(clusters)}."
        )
    labels = pd.Series(clusters)
    is_noise = (pd.to_numeric(labels.astype(object), errors="coerce") < 0).to_numpy()
    codes, names = pd.factorize(labels.mask(is_noise).convert_dtypes(), sort=True)
    if not 0 < len(names) <= MAX_CLUSTER_COUNT:
        raise ParameterError(
            f"clusters must hold 1 to {MAX_CLUSTER_COUNT:,} distinct labels besides noise, got {len(names):,}."
        )
    return codes, np.asarray(names)
