"""Where each restart begins."""

import warnings
from typing import Any

import numpy as np

from .._kernels.rows import Array
from .._sources.base import Source
from .._sources.checks import as_matrix, is_sparse
from .._sources.convert import as_floats
from .options import Options
from .sampling import random_rows
from .seeding import greedy_kmeans_plusplus
from .survey import Problem


def count_restarts(options: Options, when_unguided: int) -> int:
    init = options.init
    if not (isinstance(init, str) or callable(init)):
        if options.n_init not in ("auto", 1):
            message = (
                "Explicit initial center position passed: performing only one init instead of "
                f"n_init={options.n_init}."
            )
            warnings.warn(message, RuntimeWarning, stacklevel=5)
        return 1
    if options.n_init == "auto":
        return when_unguided if callable(init) or init == "random" else 1
    return int(options.n_init)


def starting_centers(
    problem: Problem,
    X: Any,
    options: Options,
    rng: np.random.RandomState,
    n_trials: int | None = None,
) -> Array:
    """k centres. A callable `init` is shown X."""
    source, init, k = problem.source, options.init, options.n_clusters
    if not isinstance(init, str):
        centers = _checked(init(X, k, random_state=rng) if callable(init) else init, problem, k)
    elif init == "random":
        centers = source.fetch(random_rows(problem, k, rng))
    elif init == "k-means||" or (init == "auto" and source.costly_passes):
        from .oversampling import kmeans_parallel

        centers = kmeans_parallel(problem, k, rng, options.verbose)
    else:
        centers, _ = greedy_kmeans_plusplus(problem, k, rng, n_trials, options.verbose)
    return as_start(centers, source)


def as_start(centers: Array, source: Source) -> Array:
    """Rounded to what the output type can hold, in the float64 that the loop works in."""
    return centers.astype(source.dtype, copy=False).astype(np.float64, copy=False)


def _checked(init: Any, problem: Problem, k: int) -> Array:
    source = problem.source
    init = as_matrix(init.toarray() if is_sparse(init) else init, "init")
    if init.shape != (k, source.d):
        what = f"clusters {k}" if len(init) != k else f"features of the data {source.d}"
        raise ValueError(
            f"The shape of the initial centers {init.shape} does not match the number of {what}."
        )
    centers = np.array(init, np.float64, order="C")
    if not np.abs(centers).max() < (3e38 if source.dtype == np.float32 else 1e150):
        raise ValueError("init contains NaN, infinity or a value too large for the data's type.")
    if source.reading.scaling or source.cosine:
        centers = as_floats(source.reading.rows(centers, None), np.arange(k), source.d)
        if source.cosine and not centers.any(axis=1).all():
            raise ValueError(
                "init has a centre of all zeros, which has no direction for metric='cosine'."
            )
    return centers
