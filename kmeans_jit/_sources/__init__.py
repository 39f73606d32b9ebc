"""Where rows live: in memory, in a file, or on Dask."""

from typing import Any

from .base import Source
from .checks import as_matrix, as_weights, check_width, is_dask, is_sparse, is_stored
from .convert import Reading
from .local import BlockSource, LocalSource


def open_source(
    X: Any,
    sample_weight: Any,
    reading: Reading,
    memory_limit: int | None = None,
    width: int | None = None,
) -> Source:
    """Check X's shape and type and choose how to read it. Use it in a `with` block."""
    if is_dask(X):
        from .dask import DaskSource

        return DaskSource(X, sample_weight, reading, memory_limit, width)
    X = as_matrix(X)
    check_width(X.shape[1], width)
    weights = as_weights(sample_weight, X.shape[0])
    in_place = is_sparse(X) or (reading.reads_in_place(X) and not is_stored(X))
    return (LocalSource if in_place else BlockSource)(X, weights, reading, memory_limit)
