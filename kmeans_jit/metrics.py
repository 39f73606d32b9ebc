"""Silhouettes: how much nearer each row is to its own cluster than to the next."""

from typing import Any

import numpy as np

from ._engine.options import as_random_state, whole_number
from ._engine.silhouettes import silhouettes
from ._engine.survey import require_local, survey
from ._kernels.rows import Array
from .api import prepared


def silhouette_samples(
    X: Any, labels: Any, *, metric: str = "euclidean", n_threads: int | None = None
) -> Array:
    """Each row's silhouette, (b - a) / max(a, b), from -1 to 1.

    a is its mean distance to the rest of its cluster, and b its mean distance to the nearest other
    cluster. A row that is alone in its cluster scores 0.

    Args:
        X: an array, list of points, DataFrame, SciPy sparse matrix, or array in a file.
        labels: each row's cluster, as numbers or text.
        metric: "euclidean" or "cosine".
        n_threads: the most threads to use. It changes the time, never the answer.
    """
    scores, dtype = _scores(X, labels, metric, None, None, n_threads)
    return scores.astype(dtype, copy=False)


def silhouette_score(
    X: Any,
    labels: Any,
    *,
    metric: str = "euclidean",
    sample_size: int | None = None,
    random_state: Any = None,
    n_threads: int | None = None,
) -> float:
    """The mean of `silhouette_samples`.

    Its time grows as the square of the rows. With `sample_size`, only that many are used: the ones
    that scikit-learn draws for the same `random_state`.
    """
    if sample_size is not None:
        sample_size = whole_number("sample_size", sample_size, 3, "None or ")
    return float(_scores(X, labels, metric, sample_size, random_state, n_threads)[0].mean())


def _scores(
    X: Any, labels: Any, metric: str, sample_size: int | None, random_state: Any, n_threads: Any
) -> tuple[Array, Any]:
    with prepared(X, None, metric, False, n_threads, None) as source:
        require_local(source, "A silhouette")
        numbers, indices = _numbered(labels, source.n), np.arange(source.n)
        if sample_size is not None:
            indices = as_random_state(random_state).permutation(source.n)[:sample_size]
            numbers = numbers[indices]
        if not 1 < (found := np.count_nonzero(np.bincount(numbers))) < len(indices):
            where = "" if sample_size is None else f" in the sample of {len(indices)} rows"
            raise ValueError(
                f"Number of labels is {found}{where}. Valid values are 2 to n_samples - 1 "
                "(inclusive): a silhouette compares a row's cluster with another."
            )
        problem = survey(source)
        return silhouettes(problem, indices, np.ones(len(indices)), numbers[None])[0], source.dtype


def _numbered(labels: Any, n: int) -> Array:
    labels = np.asarray(labels)
    if labels.shape not in ((n,), (n, 1)):
        raise ValueError(f"labels has shape {labels.shape}, but X has {n} rows: give one for each.")
    try:
        names, numbers = np.unique(labels.ravel(), return_inverse=True)
    except TypeError:
        raise ValueError("labels must be all numbers or all text, with none missing.") from None
    if (names != names).any():
        raise ValueError("labels contains NaN. Drop the rows that have no cluster.")
    return numbers
