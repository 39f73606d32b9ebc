"""Splits a Dask collection by cluster, lazily."""

from typing import Any

import dask
import dask.array

from ..._kernels.rows import Array
from .schedulers import delayed_chunks


def split_by_label(X: Any, labels: Any, k: int) -> list[Any]:
    """Each cluster's rows, as a collection of X's kind. Only the chunks' heights are computed."""
    labels = dask.array.asarray(labels)
    if isinstance(X, dask.array.Array):
        X = X if all(isinstance(size, int) for size in X.shape) else X.copy().compute_chunk_sizes()
        labels = _lined_up(labels, X.chunks[0])
        return [X[labels == j] for j in range(k)]
    from dask.dataframe import from_delayed

    parts = delayed_chunks(X)
    heights = dask.compute(*map(dask.delayed(len), parts))
    pairs = list(zip(parts, _lined_up(labels, heights).to_delayed(), strict=True))
    members = dask.delayed(_members)
    return [from_delayed([members(*pair, j) for pair in pairs], X._meta) for j in range(k)]


def _lined_up(labels: Any, heights: tuple[int, ...]) -> Any:
    if sum(heights) != len(labels):
        raise ValueError(f"X has {sum(heights)} rows, but {len(labels)} were fitted.")
    return labels.rechunk((heights,))


def _members(part: Any, labels: Array, j: int) -> Any:
    return part[labels == j]
