"""Reduces any amount of data to what a picture can show: some rows, on two axes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ._kernels.rows import Array
from ._sources.checks import as_matrix, check_width, is_dask, is_sparse
from .model import Model
from .result import KMeansResult

_MOST_SAMPLED_VALUES = 30_000_000
_LEAST_ROWS_PER_CLUSTER = 30
_MOST_EXACT_COLUMNS = 64


class Sample(NamedTuple):
    rows: Any  # an array or a CSR matrix, in the units of the data
    labels: Array
    n: int  # rows in all


class View(NamedTuple):
    points: Array
    centers: Array
    axis_names: Sequence[str]


def sample(X: Any, model: Model, size: int, *, every_cluster: bool) -> Sample:
    """The same rows each time. `every_cluster` adds some from clusters that chance would miss."""
    X = model._fitted_columns(X)
    if is_dask(X):
        X = X.to_dask_array(lengths=True) if hasattr(X, "to_dask_array") else X
        X = X.compute_chunk_sizes() if np.isnan(X.shape[0]) else X
    else:
        X = as_matrix(X)
    n, d = X.shape
    check_width(d, model.centers.shape[1])
    size = size if is_sparse(X) else min(size, max(1000, _MOST_SAMPLED_VALUES // d))
    rng = np.random.default_rng(0)
    chosen = np.arange(n) if n <= size else np.sort(rng.choice(n, size, replace=False))
    if every_cluster and n > size and _was_fitted_on(model, n):
        chosen = _with_small_clusters(chosen, model)
    rows = X[chosen].compute() if is_dask(X) else X[chosen]
    rows = as_matrix(rows) if is_sparse(rows) else np.asarray(rows)
    return Sample(rows, model.predict(rows), n)


def _was_fitted_on(model: Any, n: int) -> bool:
    return isinstance(model, KMeansResult) and not is_dask(model.labels) and len(model.labels) == n


def _with_small_clusters(chosen: Array, result: Any) -> Array:
    k, labels = len(result.sizes), result.labels
    least = max(1, min(_LEAST_ROWS_PER_CLUSTER, len(chosen) // k))
    rare = np.bincount(labels[chosen], minlength=k) < least
    rows = np.flatnonzero(rare[labels])
    rows = rows[np.argsort(labels[rows], kind="stable")]
    ranks = np.arange(len(rows)) - labels[rows].searchsorted(labels[rows])
    return np.union1d(chosen, rows[ranks < least])


def as_fitted(rows: Any, model: Model) -> Any:
    """Rows in the space where the model measures: standardized, then of unit length for cosine."""
    rows, sparse = rows.astype(np.float64), is_sparse(rows)
    if model.scaling is not None:
        mean, scale = model.scaling
        rows = rows.multiply(1 / scale).tocsr() if sparse else (rows - mean) / scale
    if model.metric == "cosine":
        squares = (rows.multiply(rows) if sparse else rows * rows).sum(axis=1)
        lengths = np.sqrt(np.asarray(squares)).reshape(-1, 1)
        factors = 1 / np.where(lengths > 0, lengths, 1)
        rows = rows.multiply(factors).tocsr() if sparse else rows * factors
    return rows


def flatten(found: Sample, model: Model, names: Sequence[str]) -> View:
    """One column goes against the cluster, two as they are, and more on principal components."""
    rows, (k, d) = found.rows, model.centers.shape
    if d <= 2 and is_sparse(rows):
        rows = rows.toarray()
    if d == 1:
        heights = found.labels + np.random.default_rng(0).uniform(-0.3, 0.3, len(rows))
        centers = np.column_stack([model.centers, np.arange(k)])
        return View(np.column_stack([rows, heights]), centers, [names[0], "cluster"])
    if d == 2 and model.metric != "cosine":
        return View(rows, model.centers, names)
    rows, centers = as_fitted(rows, model), model._fitted_centers.astype(np.float64)
    if d == 2:
        return View(rows, centers, [f"{name} (rows at unit length)" for name in names])

    mean = np.asarray(rows.mean(axis=0)).ravel()
    if is_sparse(rows):
        variance = rows.multiply(rows).sum() / rows.shape[0] - mean @ mean
    else:
        variance = rows.var(axis=0).sum()
    basis = np.eye(d) if d <= _MOST_EXACT_COLUMNS else _leading_directions(rows, mean)
    points, centers = rows @ basis - mean @ basis, (centers - mean) @ basis
    spreads, axes = np.linalg.eigh(points.T @ points / len(points))
    spreads, axes = spreads[:-3:-1], axes[:, :-3:-1]
    axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), [0, 1]])  # LAPACK's signs are arbitrary
    shares = spreads.clip(0) / (variance or 1)
    titles = [f"component {i} ({share:.0%} of variance)" for i, share in enumerate(shares, 1)]
    return View(points @ axes, centers @ axes, titles)


def _leading_directions(rows: Any, mean: Array) -> Array:
    """A small basis that nearly holds the first components, by subspace iteration."""
    basis = np.random.default_rng(0).normal(size=(len(mean), 12))
    for _ in range(6):
        scores = rows @ basis - mean @ basis  # their mean is 0, so the way back needs no centring
        basis = np.linalg.qr(rows.T @ scores)[0]
    return basis
