"""scikit-learn estimators. No other module imports scikit-learn, which is slow to load."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, validate_data

from ._engine import apply
from ._engine.fit import check_cluster_count
from ._engine.loop import Iteration
from ._engine.minibatch import absorb_batch
from ._engine.options import MiniBatchOptions, Options, as_random_state, flag
from ._engine.survey import require_local, survey
from ._sources.checks import as_matrix, as_weights, check_width, is_dask, is_sparse
from .api import fitted, prepared, warn_of_zero_rows
from .model import Model


class _BaseKMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    cluster_centers_: Any
    init: Any
    metric: str
    n_threads: int | None
    random_state: Any

    def _fit(self, X: Any, sample_weight: Any, options: Options, memory_limit: Any = None) -> Self:
        with prepared(X, sample_weight, self.metric, False, self.n_threads, memory_limit) as source:
            self._check_names(X, reset=True)
            result = fitted(
                source, X, options, self.random_state, self.n_threads, ConvergenceWarning
            )
        self.result_, self.n_features_in_ = result, source.d
        self.cluster_centers_, self.labels_ = result.centers, result.labels
        self.inertia_, self.n_iter_ = result.inertia, result.n_iter
        return self

    def _start(self) -> Any:
        """scikit-learn's default, "k-means++", stands for whichever form of it suits the data."""
        return "auto" if isinstance(self.init, str) and self.init == "k-means++" else self.init

    def _check_names(self, X: Any, *, reset: bool) -> None:
        if is_dask(X) and hasattr(X, "columns"):
            X = X._meta  # an empty pandas frame with the same columns
        if hasattr(X, "columns") or hasattr(self, "feature_names_in_"):
            validate_data(self, X, reset=reset, skip_check_array=True, ensure_2d=False)

    def _checked(self, X: Any) -> Any:
        self._check_names(X, reset=False)
        if not is_dask(X):
            if not (is_sparse(X) and X.ndim == 2):  # checking its indices twice would be slow
                X = as_matrix(X)
            check_width(X.shape[1], np.shape(self.cluster_centers_)[1], type(self).__name__)
        return X

    def _model(self) -> Model:
        if not hasattr(self, "cluster_centers_"):
            check_is_fitted(self, "cluster_centers_")
        # From the attribute, which programs written for scikit-learn reorder or replace.
        return Model(np.asarray(self.cluster_centers_), self.metric, n_threads=self.n_threads)

    def predict(self, X: Any) -> Any:
        """The number of each row's nearest centre."""
        return self._model().predict(self._checked(X))

    def transform(self, X: Any) -> Any:
        """The (n, k) distances from rows to centres: Euclidean, or 1 - cosine."""
        return self._model().transform(self._checked(X))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia of X about the centres."""
        return self._model().score(self._checked(X), sample_weight)

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Fit, and return `labels_`."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Fit, and return the distances from rows to centres."""
        return self.fit(X, sample_weight=sample_weight)._model().transform(X)

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class KMeans(_BaseKMeans):
    """A drop-in for `sklearn.cluster.KMeans`. `kmeans_jit.kmeans` describes the parameters.

    After `fit` it has `cluster_centers_`, `labels_`, `inertia_`, `n_iter_`, `n_features_in_`,
    `feature_names_in_` where X had names, and `result_`, the `KMeansResult`.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
        algorithm: str = "auto",
        n_threads: int | None = None,
        memory_limit: int | str | None = None,
        epsilon: float | None = None,
        metric: str = "euclidean",
        refine: bool = False,
        callback: Callable[[Iteration], Any] | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.n_threads = n_threads
        self.memory_limit = memory_limit
        self.epsilon = epsilon
        self.metric = metric
        self.refine = refine
        self.callback = callback

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X. `y` is ignored."""
        flag("copy_x", self.copy_x)
        options = Options(
            self.n_clusters,
            self._start(),
            self.n_init,
            self.max_iter,
            self.tol,
            self.epsilon,
            self.algorithm,
            self.refine,
            self.verbose,
            self.callback,
        )
        return self._fit(X, sample_weight, options, self.memory_limit)


class MiniBatchKMeans(_BaseKMeans):
    """A drop-in for `sklearn.cluster.MiniBatchKMeans`: k-means from random batches of rows.

    Args:
        max_iter: the most passes over the data.
        compute_labels: whether `partial_fit` sets `labels_` and `inertia_`. `fit` always does.
        max_no_improvement: stop after this many steps without a new low in the smoothed batch
            inertia. None never stops for that.
        init_size: rows to seed on, by default three batches.
        n_init: seedings to try. "auto" is 3 for "random" or a function, and otherwise 1.
        reassignment_ratio: a centre with less than this share of the heaviest one's weight moves
            to a random row.

    `kmeans_jit.kmeans` describes the rest. It has the attributes of `KMeans`, and `n_steps_`.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        max_iter: int = 100,
        batch_size: int = 1024,
        verbose: int = 0,
        compute_labels: bool = True,
        random_state: Any = None,
        tol: float = 0.0,
        max_no_improvement: int | None = 10,
        init_size: int | None = None,
        n_init: int | str = "auto",
        reassignment_ratio: float = 0.01,
        n_threads: int | None = None,
        metric: str = "euclidean",
        callback: Callable[[Iteration], Any] | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.verbose = verbose
        self.compute_labels = compute_labels
        self.random_state = random_state
        self.tol = tol
        self.max_no_improvement = max_no_improvement
        self.init_size = init_size
        self.n_init = n_init
        self.reassignment_ratio = reassignment_ratio
        self.n_threads = n_threads
        self.metric = metric
        self.callback = callback

    def _options(self) -> Options:
        flag("compute_labels", self.compute_labels)
        batch = MiniBatchOptions(
            self.batch_size, self.max_no_improvement, self.init_size, self.reassignment_ratio
        )
        common = (self.n_clusters, self._start(), self.n_init, self.max_iter, self.tol)
        return Options(*common, verbose=self.verbose, callback=self.callback, minibatch=batch)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X. `y` is ignored."""
        self._fit(X, sample_weight, self._options())
        self.n_steps_ = len(self.result_.history)
        self._weights = self.result_.sizes.astype(np.float64)
        if (weights := as_weights(sample_weight, len(self.labels_))) is not None:
            self._weights[:] = np.bincount(self.labels_, weights, self.n_clusters)
        self._rng, self._rows_since_reassigning = as_random_state(self.random_state), 0
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Take one step, with all of X as the batch. The first call also seeds."""
        options, first = self._options(), not hasattr(self, "_weights")
        X = X if first else self._checked(X)
        with prepared(X, sample_weight, self.metric, False, self.n_threads, None) as source:
            require_local(source, "partial_fit")
            if first:
                check_cluster_count(source, options.n_clusters)
                self._check_names(X, reset=True)
                self._rng, self._rows_since_reassigning = as_random_state(self.random_state), 0
                self.n_features_in_, self.n_steps_ = source.d, 0
            elif len(self._weights) != options.n_clusters:
                raise ValueError("n_clusters has changed since the last call. Call fit instead.")
            state = None if first else (self.cluster_centers_, self._weights)
            rows = self._rows_since_reassigning + source.n
            reassign = rows >= 10 * options.n_clusters
            centers, self._weights = absorb_batch(
                survey(source), state, options, reassign, self._rng
            )
            dtype = source.dtype if first else self.cluster_centers_.dtype
            self.cluster_centers_ = centers.exact.astype(dtype)
            self._rows_since_reassigning = 0 if reassign else rows
            self.n_steps_ += 1
            for outdated in ("result_", "labels_", "inertia_"):
                self.__dict__.pop(outdated, None)
            if self.compute_labels:
                if dtype != source.dtype:  # they have been rounded again
                    centers = apply.pack(source, self.cluster_centers_)
                self.inertia_ = apply.packed_inertia(source, centers)
                self.labels_ = source.collect("labels")
            warn_of_zero_rows(source)
        return self
