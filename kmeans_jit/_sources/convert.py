"""From a piece of the user's matrix to the rows that kernels read, and back."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._kernels.launch import share_numpy_work
from .._kernels.rows import (
    Array,
    DenseRows,
    Rows,
    SparseRows,
    frozen,
    invert_lengths,
    read_cost,
)
from .checks import is_sparse, output_dtype

_READ_AS_STORED = {np.dtype(name) for name in ("f8", "f4", "f2", "u1", "i1")}


class Scaling(NamedTuple):
    """Rows are clustered as `(x - mean) / scale`."""

    mean: Array
    scale: Array

    def undo(self, points: Array) -> Array:
        return (points * self.scale + self.mean).astype(points.dtype)


class Reading(NamedTuple):
    """How to read every piece of one matrix."""

    cosine: bool = False
    scaling: Scaling | None = None

    def stored_as(self, dtype: Any) -> Any:
        dtype = dtype.newbyteorder("=")
        if self.scaling is not None:
            return output_dtype(dtype)
        if dtype in _READ_AS_STORED:
            return dtype
        return np.dtype({1: np.uint8, 2: np.float32}.get(dtype.itemsize, np.float64))

    def reads_in_place(self, X: Any) -> bool:
        if not isinstance(X, np.ndarray) or self.scaling is not None:
            return False
        return X.flags.c_contiguous and X.flags.aligned and X.dtype == self.stored_as(X.dtype)

    def rows(self, piece: Any, weights: Array | None) -> Rows:
        rows = self._sparse(piece) if is_sparse(piece) else self._dense(piece)
        if self.cosine:
            scales = np.empty(piece.shape[0])
            invert_lengths(len(scales), 10 + read_cost(rows), 0, rows, scales)
            rows = rows._replace(scales=frozen(scales))
            if not scales.all():  # a row of zeros has no direction, so it moves no centre
                weights = (scales != 0) * (1.0 if weights is None else weights)
        return rows if weights is None else rows._replace(weights=frozen(weights))

    def _dense(self, piece: Any) -> Rows:
        values = piece if self.reads_in_place(piece) else self._converted(np.asarray(piece))
        values = values.view(np.uint16 if values.dtype == np.float16 else values.dtype, np.ndarray)
        return DenseRows(frozen(values))

    def _converted(self, piece: Array) -> Array:
        values = np.empty(piece.shape, self.stored_as(piece.dtype))
        step = max(16, 2**15 // piece.shape[1])  # in cache, whatever the order in memory

        def convert(start: int, stop: int) -> None:
            for first in range(start, stop, step):
                span = slice(first, min(first + step, stop))
                part = piece[span]
                if self.scaling is not None:
                    part = (part - self.scaling.mean) / self.scaling.scale
                values[span] = part

        share_numpy_work(convert, len(piece), 4 * piece.shape[1] + 20)
        return values

    def _sparse(self, piece: Any) -> Rows:
        values = piece.data
        if self.scaling is not None:
            if self.scaling.mean.any():
                raise ValueError("This model centres its columns, so it needs dense rows.")
            values = (values / self.scaling.scale[piece.indices]).astype(values.dtype)
        columns = np.ascontiguousarray(piece.indices)
        starts = np.ascontiguousarray(piece.indptr, np.int64)
        return SparseRows(frozen(np.ascontiguousarray(values)), frozen(columns), frozen(starts))


def _numbers(rows: Rows) -> Array:
    return rows.values.view(np.float16) if rows.values.itemsize == 2 else rows.values


def stored_values(rows: Rows) -> tuple[Array, Callable[[int], tuple[int, int]]]:
    """All stored values in row order, and a function from an index there to its row and column."""
    if isinstance(rows, DenseRows):
        return _numbers(rows).ravel(), lambda index: divmod(index, rows.values.shape[1])
    starts, columns = rows.starts, rows.columns
    return rows.values, lambda index: (
        int(starts.searchsorted(index, "right")) - 1,
        int(columns[index]),
    )


def as_floats(rows: Rows, indices: Array, d: int) -> Array:
    """Some rows as the kernels see them, in a dense float64 array."""
    if isinstance(rows, DenseRows):
        points = _numbers(rows).take(indices, axis=0).astype(np.float64, copy=False)
    else:
        points = np.zeros((len(indices), d))
        for point, row in zip(points, indices.tolist(), strict=True):
            stored = slice(rows.starts[row], rows.starts[row + 1])
            point[rows.columns[stored]] = rows.values[stored]
    if len(rows.scales):
        points *= rows.scales[indices, None]
    return points
