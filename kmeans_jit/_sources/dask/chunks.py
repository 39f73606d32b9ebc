"""From the chunks of a Dask collection to the rows that kernels read. Workers run most of this."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._kernels.launch import thread_limit
from ..._kernels.rows import NOTHING, Array, Rows
from ..checks import as_matrix, as_weights, check_weights, is_sparse
from ..convert import Reading

_LEAST_BLOCK_BYTES = 16 * 2**20  # smaller blocks spend their time in Python
_LEAST_BLOCKS = 32  # but small data should still spread over the cores
_LEAST_BYTES_PER_COLUMN = 4096  # or a block's k × d totals would outweigh its rows


class Chunk(NamedTuple):
    """What a chunk turned out to be. Dask's own shapes may be unknown, and its types a guess."""

    shape: tuple[int, int]
    dtype: Any = None
    size: int = 0  # in bytes
    sparse: bool = False
    in_place: bool = False


def _matrix(chunk: Any) -> Any:
    return as_matrix(chunk.to_scipy_sparse() if hasattr(chunk, "to_scipy_sparse") else chunk)


def describe(chunk: Any, reading: Reading) -> Chunk:
    if len(chunk.shape) == 2 and 0 in chunk.shape:
        return Chunk(chunk.shape)
    X = _matrix(chunk)
    size = X.data.nbytes + X.indices.nbytes + X.indptr.nbytes if is_sparse(X) else X.nbytes
    in_place = type(chunk) is np.ndarray and reading.reads_in_place(chunk)
    return Chunk(X.shape, X.dtype, size, is_sparse(X), in_place)


def fuse(sizes: Sequence[int], d: int) -> list[list[int]]:
    """Group lines of chunks, of these many bytes, into blocks. Empty lines are left out."""
    least = max(min(_LEAST_BLOCK_BYTES, sum(sizes) // _LEAST_BLOCKS), _LEAST_BYTES_PER_COLUMN * d)
    blocks: list[list[int]] = []
    held = least
    for line, size in enumerate(sizes):
        if size and (held >= least or size >= least):
            blocks.append([line])
            held = size
        elif size:
            blocks[-1].append(line)
            held += size
    return blocks


class Recipe(NamedTuple):
    """How one block is made."""

    reading: Reading
    dtype: Any
    sparse: bool
    start: int
    shape: tuple[int, int]
    borrowed: bool  # its values are those of one chunk, which Dask must not count twice


def join_weights(start: int, size: int, skip: int, *chunks: Any) -> Array:
    """A block's weights, from the chunks that overlap it."""
    parts = [np.ma.filled(_as_floats(chunk), np.nan) for chunk in chunks]
    weights = np.concatenate(parts)[skip : skip + size]
    check_weights(weights, start)
    return weights


def _as_floats(weights: Any) -> Array:
    if weights.dtype.kind not in "biuf":
        raise ValueError(f"sample_weight must hold numbers, not {weights.dtype}.")
    if hasattr(weights, "iloc"):
        return weights.to_numpy(np.float64, na_value=np.nan)
    return weights.astype(np.float64, copy=False)


def make_rows(recipe: Recipe, weights: Any, per_line: int, *chunks: Any) -> Rows:
    if weights is not None:
        weights = as_weights(weights, recipe.shape[0])
    matrices = [_matrix(chunk) for chunk in chunks]
    X = _join([matrices[i : i + per_line] for i in range(0, len(chunks), per_line)], recipe)
    if X.shape != recipe.shape:
        raise ValueError("X's chunks change each time Dask computes them. Call X.persist() first.")
    with thread_limit(1):
        rows = recipe.reading.rows(X, weights)
    return rows._replace(values=NOTHING) if recipe.borrowed else rows


def _join(lines: list[list[Any]], recipe: Recipe) -> Any:
    if len(lines) == len(lines[0]) == 1 and is_sparse(lines[0][0]) == recipe.sparse:
        return lines[0][0].astype(recipe.dtype, copy=False)
    if recipe.sparse:
        import scipy.sparse

        parts = [[scipy.sparse.csr_array(X.astype(recipe.dtype)) for X in line] for line in lines]
        return as_matrix(scipy.sparse.bmat(parts, "csr"))
    heights = [len(line[0]) for line in lines]
    joined = np.empty((sum(heights), recipe.shape[1]), recipe.dtype)
    for line, stop, height in zip(lines, itertools.accumulate(heights), heights, strict=True):
        np.concatenate(line, axis=1, out=joined[stop - height : stop])
    return joined
