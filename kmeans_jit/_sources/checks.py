"""Turns what users pass into a matrix and weights, or says what is wrong with it."""

import sys
from typing import Any

import numpy as np

from .._kernels.rows import Array

_NUMERIC_KINDS = "biuf"


def is_sparse(X: Any) -> bool:
    module = sys.modules.get("scipy.sparse")  # whoever holds a sparse matrix has imported it
    return type(X) is not np.ndarray and module is not None and module.issparse(X)


def is_dask(X: Any) -> bool:
    # xarray has this method whatever it holds, but has no chunks in memory.
    return hasattr(type(X), "__dask_graph__") and getattr(X, "chunks", ()) is not None


def is_stored(X: Any) -> bool:
    """Whether X is an array that reads its rows from storage when sliced."""
    if isinstance(X, np.ndarray):
        return isinstance(X, np.memmap) and X.filename is not None
    return (
        hasattr(X, "chunks")
        and isinstance(getattr(X, "dtype", None), np.dtype)
        and not hasattr(X, "coords")  # xarray
    )


def column_names(X: Any) -> tuple[str, ...] | None:
    # Asked of the type, as pandas would answer with a column of that name.
    found = X.column_names if hasattr(type(X), "column_names") else getattr(X, "columns", ())
    names = tuple(found.tolist() if hasattr(found, "tolist") else found)
    return names if names and all(isinstance(name, str) for name in names) else None


def as_matrix(X: Any, name: str = "X") -> Any:
    """A 2-D numeric array, stored array or canonical CSR matrix. Copies only where it must."""
    if not (type(X) is np.ndarray or is_sparse(X) or is_stored(X)):
        X = _as_array(X, name)
    if X.dtype.kind == "O" and isinstance(X, np.ndarray):
        X = _objects_as_floats(X, name)
    check_layout(X.shape, X.dtype, name)
    return _as_csr(X) if is_sparse(X) else X


def check_layout(shape: tuple[int, ...], dtype: Any, name: str = "X") -> None:
    if dtype.kind == "c":
        raise ValueError(f"Complex data not supported: give {name} real and imaginary columns.")
    if dtype.kind not in _NUMERIC_KINDS:
        raise ValueError(f"{name} must hold numbers, not {dtype}. Convert or drop what is not.")
    if len(shape) != 2:
        advice = (
            "X.reshape(-1, 1) for a single feature, or X.reshape(1, -1) for a single sample"
            if len(shape) < 2
            else "X.reshape(-1, X.shape[-1]), for example, so that each row is one point"
        )
        raise ValueError(
            f"Expected a 2-D array, but {name} has shape {shape}. Reshape your data with {advice}."
        )
    for size, what in zip(shape, ("sample", "feature"), strict=True):
        if size == 0:
            raise ValueError(
                f"Found array with 0 {what}(s) (shape={shape}) while a minimum of 1 is required."
            )


def check_width(d: int, expected: int | None, user: str = "the model") -> None:
    if expected not in (None, d):
        raise ValueError(
            f"X has {d} features, but {user} is expecting {expected} features as input."
        )


def _as_array(X: Any, name: str) -> Array:
    if hasattr(X, "mask") and isinstance(X, np.ma.MaskedArray) and np.ma.is_masked(X):
        position = tuple(np.argwhere(np.ma.getmaskarray(X))[0].tolist())
        raise ValueError(f"{name} has masked cells, the first at {position}. Fill or drop them.")
    if hasattr(X, "iloc") and X.ndim == 2:
        dtypes = set(by_column := X.dtypes.tolist())
        if any(dtype.kind in "mM" for dtype in dtypes):
            column = X.columns.tolist()[[dtype.kind in "mM" for dtype in by_column].index(True)]
            raise ValueError(f"Column {column!r} holds times. Convert it to numbers or drop it.")
        mixed = len(dtypes) > 1 or not all(isinstance(dtype, np.dtype) for dtype in dtypes)
        if mixed and all(dtype.kind in _NUMERIC_KINDS for dtype in dtypes):
            stored = [getattr(t, "numpy_dtype", getattr(t, "subtype", t)) for t in dtypes]
            return X.to_numpy(output_dtype(np.result_type(*stored)), na_value=np.nan)
    try:
        return np.asarray(X)
    except ValueError as error:
        raise ValueError(f"{name} is not rectangular: its rows differ in length.") from error


def _objects_as_floats(X: Array, name: str) -> Array:
    try:
        return X.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{name} must hold only numbers: {error}") from None


def _as_csr(X: Any) -> Any:
    import scipy.sparse

    try:  # before any conversion, which would follow a bad index out of bounds
        if X.format in ("csr", "csc", "bsr"):
            X = type(X)((X.data, X.indices, X.indptr), shape=X.shape)  # the check may alter it
            X.check_format(full_check=True)
        elif X.format == "coo":
            X = scipy.sparse.coo_array((X.data, (X.row, X.col)), shape=X.shape)
    except ValueError as error:
        raise ValueError(f"The sparse matrix is damaged: {error}") from None
    X = X.astype(output_dtype(X.dtype), copy=False).tocsr()
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def output_dtype(dtype: Any) -> Any:
    return np.dtype(np.float32 if dtype.kind == "f" and dtype.itemsize == 4 else np.float64)


def as_weights(sample_weight: Any, n: int) -> Array | None:
    if sample_weight is None:
        return None
    weights = _as_array(sample_weight, "sample_weight")
    if weights.dtype.kind not in _NUMERIC_KINDS + "O":
        raise ValueError(f"sample_weight must hold numbers, not {weights.dtype}.")
    weights = np.full(n, weights, np.float64) if weights.ndim == 0 else weights
    if weights.shape != (n,):
        raise ValueError(f"sample_weight.shape == {weights.shape}, expected {(n,)}: one per row.")
    weights = np.require(weights, np.float64, ["C", "A"])
    check_weights(weights)
    return weights


def check_weights(weights: Array, start: int = 0) -> None:
    if len(weights) and not (weights.min() >= 0 and weights.max() < np.inf):
        row = np.flatnonzero(~((weights >= 0) & (weights < np.inf)))[0]
        raise ValueError(
            f"sample_weight must be finite and not negative, but is {weights[row]} "
            f"for row {start + row}."
        )
