"""The functions that fit: `kmeans` and `kmeans_plusplus`."""

import contextlib
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ._engine.fit import check_cluster_count, fit
from ._engine.loop import Iteration, Outcome
from ._engine.options import (
    METRICS,
    MiniBatchOptions,
    Options,
    as_bytes,
    as_random_state,
    as_thread_count,
    flag,
    one_of,
    whole_number,
)
from ._engine.scaling import standard_scaling
from ._engine.seeding import greedy_kmeans_plusplus
from ._engine.survey import survey
from ._kernels.launch import thread_limit
from ._kernels.rows import Array
from ._sources import open_source
from ._sources.base import Block, Source
from ._sources.checks import column_names
from ._sources.convert import Reading
from .result import KMeansResult


class ConvergenceWarning(UserWarning):
    """A fit ended with fewer distinct clusters than were asked for."""


def kmeans(
    X: Any,
    n_clusters: int,
    *,
    init: Any = "auto",
    n_init: int | str = "auto",
    max_iter: int | None = None,
    tol: float | None = None,
    epsilon: float | None = None,
    algorithm: str = "auto",
    metric: str = "euclidean",
    refine: bool = False,
    batch_size: int | None = None,
    sample_weight: Any = None,
    standardize: bool = False,
    random_state: Any = None,
    n_threads: int | None = None,
    memory_limit: int | str | None = None,
    verbose: int = 0,
    callback: Callable[[Iteration], Any] | None = None,
    copy_x: bool = True,
) -> KMeansResult:
    """Cluster the rows of X.

    Args:
        X: an array, list of points, DataFrame, SciPy sparse matrix, memmap, Zarr array, HDF5
            dataset, or Dask array or DataFrame.
        n_clusters: k.
        init: "k-means++", "k-means||", "random", a (k, d) array, or a function called as
            `init(X, k, random_state=rng)`. "auto" is k-means++, or k-means|| on Dask and for files
            too large to stay in memory.
        n_init: restarts. "auto" is 10 for "random" or a function, and otherwise 1.
        max_iter: the most iterations in a run: 300, or 100 passes with `batch_size`.
        tol: stop once the centres' summed squared movement is within `tol` times the mean column
            variance: 1e-4, or 0 with `batch_size`.
        epsilon: in place of `tol`, stop once the centres' summed movement is below this.
        algorithm: "auto", "lloyd", "hamerly" or "elkan". It changes the time, never the answer.
        metric: "euclidean", or "cosine" for spherical k-means.
        refine: after converging, search for a better local minimum.
        batch_size: fit on random batches of this many rows.
        sample_weight: a weight for each row, none negative.
        standardize: give each column mean 0 and deviation 1 first. Centres keep X's units.
        random_state: a seed, or a NumPy generator.
        n_threads: the most threads to use. It changes the time, never the answer.
        memory_limit: for bounds and working copies, in bytes or as text such as "2GB".
        verbose: show progress on a terminal or in Jupyter.
        callback: called with each `Iteration`. Returning True ends the run.
        copy_x: accepted for scikit-learn's sake. X is never written to.
    """
    full = batch_size is None
    options = Options(
        n_clusters,
        init,
        n_init,
        (300 if full else 100) if max_iter is None else max_iter,
        (1e-4 if full else 0.0) if tol is None else tol,
        epsilon,
        algorithm,
        refine,
        verbose,
        callback,
        None if batch_size is None else MiniBatchOptions(batch_size),
    )
    with prepared(X, sample_weight, metric, standardize, n_threads, memory_limit) as source:
        return fitted(source, X, options, random_state, n_threads, ConvergenceWarning)


def kmeans_plusplus(
    X: Any,
    n_clusters: int,
    *,
    sample_weight: Any = None,
    x_squared_norms: Any = None,
    random_state: Any = None,
    n_local_trials: int | None = None,
    metric: str = "euclidean",
    n_threads: int | None = None,
) -> tuple[Array, Array]:
    """Choose starting centres by greedy k-means++. Returns them and their row numbers.

    Each is the best of `n_local_trials` rows, by default 2 + ln k. `x_squared_norms` is accepted
    for scikit-learn's sake and not needed.
    """
    k = whole_number("n_clusters", n_clusters, 1)
    if n_local_trials is not None:
        n_local_trials = whole_number("n_local_trials", n_local_trials, 1)
    with prepared(X, sample_weight, metric, False, n_threads, None) as source:
        check_cluster_count(source, k)
        rng = as_random_state(random_state, borrowed=True)
        centers, indices = greedy_kmeans_plusplus(survey(source), k, rng, n_local_trials)
        return centers.astype(source.dtype, copy=False), indices


@contextlib.contextmanager
def prepared(
    X: Any, sample_weight: Any, metric: str, standardize: bool, n_threads: Any, memory_limit: Any
) -> Iterator[Source]:
    """X as a source that reads as the options ask, under the thread limit."""
    cosine, limit = one_of("metric", metric, METRICS) == "cosine", as_bytes(memory_limit)
    with thread_limit(as_thread_count(n_threads)):
        scaling = None
        if flag("standardize", standardize):
            with open_source(X, sample_weight, Reading(), limit) as raw:
                if raw.sparse and cosine:
                    raise ValueError(
                        "standardize with metric='cosine' would make sparse rows dense."
                    )
                scaling = standard_scaling(raw)
        with open_source(X, sample_weight, Reading(cosine, scaling), limit) as source:
            yield source


def fitted(
    source: Source,
    X: Any,
    options: Options,
    random_state: Any,
    n_threads: int | None,
    warning: type[Warning],
) -> KMeansResult:
    """Fit, and warn of what the result alone would hide."""
    runs_user_code = options.callback is not None or callable(options.init)
    outcome = fit(source, X, options, as_random_state(random_state, borrowed=not runs_user_code))
    warn_of_zero_rows(source)
    if (found := np.count_nonzero(outcome.sizes)) < options.n_clusters:
        message = (
            f"Number of distinct clusters ({found}) found smaller than n_clusters "
            f"({options.n_clusters}). Possibly due to duplicate points in X."
        )
        warnings.warn(message, warning, stacklevel=3)
    return as_result(outcome, source, X, n_threads)


def as_result(outcome: Outcome, source: Source, X: Any, n_threads: int | None) -> KMeansResult:
    outcome = outcome._replace(centers=outcome.centers.astype(source.dtype, copy=False))
    metric = "cosine" if source.cosine else "euclidean"
    return KMeansResult(outcome, metric, column_names(X), source.reading.scaling, n_threads)


def warn_of_zero_rows(source: Source) -> None:
    if source.cosine and (count := sum(source.map(_count_zero_rows))):
        message = (
            f"{count} of {source.n} rows are all zeros and have no direction. They move no centre "
            "and are labelled 0."
        )
        warnings.warn(message, UserWarning, stacklevel=4)


def _count_zero_rows(block: Block) -> int:
    return block.size - int(np.count_nonzero(block.rows.scales))
