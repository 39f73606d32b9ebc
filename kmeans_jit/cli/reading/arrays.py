"""Reads .npy, .npz and Zarr arrays."""

import zipfile
from typing import Any

import numpy as np

from ..._archive import check_unpacked_size, parsing, read_member
from ..._extras import needing
from ..._kernels.memory import check_memory
from ..._sources.checks import check_layout
from ...model import default_names
from .dataset import COLUMN_OPTIONS, TEXT_OPTIONS, Dataset, Request

SMALL_FILE_BYTES = 256 * 2**20  # a mapped file of this size counts as being in memory
_MAX_COLUMNS = 2**25


def open_array(request: Request) -> Any:
    """The file's array, of any shape. Only an .npz file's is loaded."""
    request.refuse("an array", *TEXT_OPTIONS)
    suffix = request.path.suffix.lower()
    if suffix == ".npz":
        return _read_npz(request)
    if suffix == ".zarr":
        with needing("zarr", "Reading Zarr"):
            import zarr
        with parsing(request.name, "a Zarr array (--array names one in a group)"):
            return zarr.open_array(str(request.path.absolute()), mode="r", path=request.part or "")
    request.refuse("an .npy file", "part")
    with parsing(request.name, "an .npy array of numbers"), np.errstate(over="raise"):
        return np.lib.format.open_memmap(request.path, "r")


def _read_npz(request: Request) -> Any:
    with request.path.open("rb") as file, parsing(request.name, "an .npz file of numbers"):
        check_unpacked_size(file)
        with zipfile.ZipFile(file) as archive:
            names = [name.removesuffix(".npy") for name in archive.namelist()]
            if {"format", "shape", "data"} <= set(names) and request.part is None:
                import scipy.sparse

                return scipy.sparse.load_npz(request.path)
            if request.part is not None:
                wanted = [name for name in names if name == request.part]
            elif len(names) > 1:
                wanted = [name for name in names if name in ("X", "x")] or [
                    name for name in names if read_member(archive, name).ndim == 2
                ]
            else:
                wanted = names
            if len(wanted) == 1:
                return read_member(archive, wanted[0])
    raise ValueError(f"Say with --array which array of {request.name} to use: {', '.join(names)}.")


def read_array(request: Request) -> Dataset:
    X = open_array(request)
    if X.ndim == 1 and isinstance(X, np.ndarray) and not X.dtype.names:
        X = X[:, None]
    sparse, loaded = hasattr(X, "nnz"), type(X) is np.ndarray
    if sparse or not (loaded or X.nbytes <= SMALL_FILE_BYTES):
        kind = "a sparse matrix" if sparse else "an array over 256 MB"
        return whole_array(X, request, kind, in_memory=sparse)
    with parsing(request.name, "an array"):
        X = np.asarray(X)
    if X.dtype.names and X.ndim == 1:
        return _by_column({name: X[name] for name in X.dtype.names}, request, named=True)
    names = _checked_names(X, request)
    if (
        any(getattr(request, option) for option in COLUMN_OPTIONS)
        or _model_picks_from(names, request)
        or (X.dtype.kind == "f" and not np.isfinite([X.min(), X.max()]).all())
    ):
        return _by_column(dict(zip(names, X.T, strict=True)), request, named=False)
    return Dataset(X, names)


def whole_array(X: Any, request: Request, kind: str, *, in_memory: bool) -> Dataset:
    """An array that is used as it is, since picking from it would mean copying it."""
    request.refuse(kind, *COLUMN_OPTIONS)
    names = _checked_names(X, request)
    if _model_picks_from(names, request):
        raise ValueError(f"The model picks columns by number, which is not possible in {kind}.")
    return Dataset(X, names, in_memory=in_memory)


def _model_picks_from(names: list[str], request: Request) -> bool:
    wanted = list(request.model_columns or names)
    return wanted != names and set(wanted) <= set(names)


def _checked_names(X: Any, request: Request) -> list[str]:
    if len(X.shape) != 2 or 0 in X.shape:
        raise ValueError(f"{request.name} has shape {X.shape}, but needs rows and columns.")
    check_layout(X.shape, X.dtype, request.name)
    if X.shape[1] > _MAX_COLUMNS:
        raise ValueError(f"{request.name} has {X.shape[1]:,} columns, over {_MAX_COLUMNS:,}.")
    if hasattr(X, "nnz"):  # its shape is a mere claim, which no data has to back
        check_memory(32 * X.shape[0], f"The {X.shape[0]:,} rows of {request.name}")
    return default_names(X.shape[1])


def _by_column(columns: dict[str, np.ndarray], request: Request, *, named: bool) -> Dataset:
    """The way of tables, which can pick columns and leave out incomplete rows."""
    import polars as pl

    from .choosing import choose_columns
    from .table import Table, by_position

    def native(values: np.ndarray) -> np.ndarray:
        if values.dtype.kind in "bf" and values.dtype.itemsize not in (4, 8):
            return values.astype(np.float64)
        return values.astype(values.dtype.newbyteorder("="))

    cells = by_position(pl.DataFrame({name: native(values) for name, values in columns.items()}))
    header = list(columns) if named else None
    table = Table(request.name, cells, header, typed=True, only_measurements=not named)
    dataset = choose_columns(table, request)
    dataset.table = None
    return dataset
