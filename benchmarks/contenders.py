"""What each library is asked to do.

A contender takes X, k and a seed, does any untimed preparation, and returns the call to time.
That call returns the centres and the iteration count, or None where it fits nothing.
"""

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

Timed = Callable[[], tuple[Any, int | None] | None]
Contender = Callable[[Any, int, int], Timed]

OURS, SKLEARN, INTEL = "kmeans_jit", "sklearn.cluster", "sklearnex.cluster"
ITERATIONS = 20


class Unsuited(Exception):
    """This contender is not meant for this workload."""


def _start(X: Any, k: int, seed: int) -> Any:
    rows = X[np.random.default_rng(seed).choice(X.shape[0], k, replace=False)]
    return rows.toarray() if hasattr(rows, "toarray") else np.ascontiguousarray(rows)


def _estimator(module: str, name: str, X: Any, k: int, seed: int, **options: Any) -> Timed:
    estimator = getattr(importlib.import_module(module), name)
    fit_options = {}
    if options.pop("weighted", False):
        fit_options["sample_weight"] = np.random.default_rng(0).random(X.shape[0])

    def fit() -> tuple[Any, int | None]:
        model = estimator(n_clusters=k, random_state=seed, **options).fit(X, **fit_options)
        return model.cluster_centers_, getattr(model, "n_iter_", None)

    return fit


def whole_fit(module: str, name: str = "KMeans", **options: Any) -> Contender:
    return partial(_estimator, module, name, **options)


def _from_start(module: str, X: Any, k: int, seed: int, **options: Any) -> Timed:
    return _estimator(module, "KMeans", X, k, seed, init=_start(X, k, seed), n_init=1, **options)


def iterations(module: str, **options: Any) -> Contender:
    return partial(_from_start, module, **{"max_iter": ITERATIONS, "tol": 0, **options})


def faiss(X: Any, k: int, seed: int, *, spherical: bool = False) -> Timed:
    import faiss

    X = np.ascontiguousarray(X, np.float32)
    if spherical:
        X = X / np.linalg.norm(X, axis=1, keepdims=True)
    start = _start(X, k, seed)

    def fit() -> tuple[Any, int]:
        limits = {"max_points_per_centroid": len(X), "min_points_per_centroid": 1}
        model = faiss.Kmeans(X.shape[1], k, niter=ITERATIONS, spherical=spherical, **limits)
        model.train(X, init_centroids=start)
        model.assign(X)
        return model.centroids, len(model.obj)

    return fit


def superkmeans(X: Any, k: int, seed: int) -> Timed:
    from superkmeans import SuperKMeans

    X = np.ascontiguousarray(X, np.float32)
    whole = {"hierarchical": False, "sampling_fraction": 1.0, "max_points_per_cluster": len(X)}

    def fit() -> tuple[Any, int]:
        model = SuperKMeans(
            k, X.shape[1], iters=ITERATIONS, early_termination=False, seed=seed, **whole
        )
        centers = model.train(X)
        model.assign_training_points(X, centers)
        return centers, ITERATIONS

    return fit


def mlpack(X: Any, k: int, seed: int) -> Timed:
    import mlpack

    if X.shape[1] > 5:
        raise Unsuited
    X, start = np.array(X, np.float64, order="C"), _start(X, k, seed).astype(np.float64)
    options = {"algorithm": "pelleg-moore", "max_iterations": ITERATIONS, "labels_only": True}

    def fit() -> tuple[Any, None]:
        return mlpack.kmeans(clusters=k, input_=X, initial_centroids=start.copy(), **options)[
            "centroid"
        ], None

    return fit


def seeding(module: str, X: Any, k: int, seed: int) -> Timed:
    plusplus = importlib.import_module(module).kmeans_plusplus
    return lambda: (plusplus(X, k, random_state=seed)[0], None)


def stream(module: str, X: Any, k: int, seed: int) -> Timed:
    estimator, size = importlib.import_module(module).MiniBatchKMeans, X.shape[0] // 10
    batches = [X[first : first + size] for first in range(0, 10 * size, size)]

    def fit() -> tuple[Any, None]:
        model = estimator(k, random_state=seed)
        for batch in batches:
            model.partial_fit(batch)
        return model.cluster_centers_, None

    return fit


def method(module: str, name: str, X: Any, k: int, seed: int, rows: int | None = None) -> Timed:
    estimator = importlib.import_module(module).KMeans
    bound = getattr(estimator(k, init=_start(X, k, seed), n_init=1, max_iter=2).fit(X), name)
    asked = X if rows is None else X[:rows]

    def call() -> None:
        bound(asked)

    return call
