"""Scores a tile of rows against every centre.

`score_tile` writes `scores[j * TILE + lane] = |c_j|² - 2 x·c_j`, in the frame, and returns |x|².
Their sum is a squared distance with a known error. For coded rows it is the squared distance
between the codes, and its root is within `slack_of` of the true one.
"""

from typing import Any

import numpy as np

from .centers import PANEL, Centers
from .coded_scores import score_coded
from .codes import SHORTEST
from .compiling import helper
from .rows import (
    Array,
    CodedRows,
    DenseRows,
    Rows,
    SparseRows,
    by_layout,
    prefetch_row,
    read_eight,
    read_one,
    scale_of,
    span,
)
from .tiles import Tile, load_eight, store_transposed
from .vectors import (
    FAST_WORD_PRODUCTS,
    TILE,
    at,
    convert,
    count_from,
    decode,
    gather,
    item_size,
    load,
    load_some,
    minimum,
    multiply_add,
    prefetch,
    put,
    splat,
    splat_registers,
    square_root,
    store,
    total,
    totals,
    where,
    width,
)

UNDERFLOW = 1e-30  # in the frame, covers all that flushing to zero can lose


@helper
def _framed(values: Array, t: int, origin: Any, tile: Tile, lane: int) -> Any:
    stored = decode(load(values, at(tile.ids, lane) * values.shape[1] + t, 8))
    return convert((convert(stored, origin) - origin) * at(tile.multipliers, lane), tile.columns)


def _score_dense(rows: DenseRows, centers: Centers, tile: Tile) -> Any:
    store(tile.multipliers, 0, splat(-2 * centers.scale, TILE))
    if len(rows.scales):
        store(tile.multipliers, 0, gather(rows.scales, tile.ids, 0, 1, 0) * (-2 * centers.scale))
    d, k = rows.values.shape[1], len(centers.squares)
    few_rows = d >= 32 and at(tile.ids, TILE // 8 - 1) == at(tile.ids, TILE - 1)
    if few_rows or d >= 24 * ((k + 7) // 8) ** 2:  # a transposition would not repay itself
        return _score_along_rows(rows, centers, tile)
    _transpose_rows(rows, centers, tile)
    return _score_across_rows(rows, centers, tile)


@helper
def _add_products(x: Any, packed: Array, index: int, sums: Any) -> Any:
    stride = packed.shape[1]
    return (
        multiply_add(x, load(packed, index, 8), sums[0]),
        multiply_add(x, load(packed, index + stride, 8), sums[1]),
        multiply_add(x, load(packed, index + 2 * stride, 8), sums[2]),
        multiply_add(x, load(packed, index + 3 * stride, 8), sums[3]),
        multiply_add(x, load(packed, index + 4 * stride, 8), sums[4]),
        multiply_add(x, load(packed, index + 5 * stride, 8), sums[5]),
        multiply_add(x, load(packed, index + 6 * stride, 8), sums[6]),
        multiply_add(x, load(packed, index + 7 * stride, 8), sums[7]),
    )


@helper
def _score_one_row(values: Array, centers: Centers, tile: Tile, lane: int, j: int) -> Any:
    """Its scores for eight centres from j on, and four times its squared length."""
    packed, multipliers = centers.packed, tile.multipliers
    d, first, zeros = values.shape[1], j * packed.shape[1], convert(splat(0.0, 8), tile.columns)
    ahead = at(tile.ids, lane + (2 if d >= 256 else 8)) * d
    sums, squares = (zeros, zeros, zeros, zeros, zeros, zeros, zeros, zeros), zeros
    for t in range(0, d - 7, 8):
        prefetch(values, ahead + t)
        x = _framed(values, t, convert(load(centers.origin, t, 8), multipliers), tile, lane)
        sums, squares = _add_products(x, packed, first + t, sums), multiply_add(x, x, squares)
    if d % 8:  # a last window, less the columns that it shares with the one before
        x = _framed(values, d - 8, convert(load(centers.origin, d - 8, 8), multipliers), tile, lane)
        x = where(count_from(d % 8, 8) >= 8, x, 0)
        sums, squares = _add_products(x, packed, first + d - 8, sums), multiply_add(x, x, squares)
    return totals(sums) + load(centers.norms, j, 8), total(squares)


@helper
def _score_along_rows(rows: DenseRows, centers: Centers, tile: Tile) -> Any:
    """One row against eight centres at a time, with columns in the lanes."""
    lines, zeros = tile.columns, convert(splat(0.0, 8), tile.columns)
    for j in range(0, len(centers.squares), 8):
        scores, norm = zeros, total(zeros)
        for lane in range(TILE):
            if lane == 0 or at(tile.ids, lane) != at(tile.ids, lane - 1):  # else a spare lane
                scores, norm = _score_one_row(rows.values, centers, tile, lane, j)
            store(lines, lane % 8 * TILE + lane // 8 * 8, scores)
            put(lines, 8 * TILE + lane, norm)
        for lane in range(0, TILE, 8):
            store_transposed(tile.scores, j * TILE + lane, TILE, load_eight(lines, lane))
    return load(lines, 8 * TILE, TILE) * 0.25


@helper
def _transpose_rows(rows: DenseRows, centers: Centers, tile: Tile) -> None:
    values, columns, multipliers = rows.values, tile.columns, tile.multipliers
    d = values.shape[1]
    # A short row's window runs into the next rows, whose values land in lines that nobody reads.
    if d < 3 or at(tile.ids, TILE - 1) * d + 8 > values.size:
        for t in range(d):
            column = convert(decode(gather(values, tile.ids, 0, d, t)), multipliers)
            store(columns, t * TILE, (column - at(centers.origin, t)) * load(multipliers, 0, TILE))
    else:
        short = load_some(centers.origin, 0, min(d, 8))
        for lane in range(0, TILE, 8):
            for first in range(0, d, 8):
                t = max(min(first, d - 8), 0)  # the last window overlaps the one before
                origin = convert(short if d < 8 else load(centers.origin, t, 8), multipliers)
                eight = (
                    _framed(values, t, origin, tile, lane),
                    _framed(values, t, origin, tile, lane + 1),
                    _framed(values, t, origin, tile, lane + 2),
                    _framed(values, t, origin, tile, lane + 3),
                    _framed(values, t, origin, tile, lane + 4),
                    _framed(values, t, origin, tile, lane + 5),
                    _framed(values, t, origin, tile, lane + 6),
                    _framed(values, t, origin, tile, lane + 7),
                )
                store_transposed(columns, t * TILE + lane, TILE, eight)


@helper
def _score_across_rows(rows: DenseRows, centers: Centers, tile: Tile) -> Any:
    """The register tile: all the rows against PANEL centres at a time."""
    packed, stride, columns = centers.packed, centers.packed.shape[1], tile.columns
    d, k = rows.values.shape[1], len(centers.squares)
    # The next tile's rows are fetched between panels, unless the hardware will keep up alone.
    in_a_run = at(tile.ids, 2 * TILE - 1) - at(tile.ids, TILE) < 2 * TILE
    ahead = 2 * TILE if in_a_run and d * rows.values.itemsize < 64 else TILE
    share = 1 if k >= PANEL * TILE else TILE // 4 if k > 3 * PANEL else TILE // 2
    for j in range(0, k, PANEL):
        for _ in range(min(share, 2 * TILE - ahead)):
            prefetch_row(rows, at(tile.ids, ahead))
            ahead += 1
        lanes = splat_registers(at(centers.norms, j))
        for lane in range(0, TILE, width(lanes)):
            s0, s1 = lanes, splat(at(centers.norms, j + 1), lanes)
            s2, s3 = splat(at(centers.norms, j + 2), lanes), splat(at(centers.norms, j + 3), lanes)
            for t in range(d):
                if item_size(packed) == 8:  # so many float64 centres may not stay in cache
                    prefetch(packed, (j + PANEL) * stride + PANEL * t)
                x = load(columns, t * TILE + lane, lanes)
                s0 = multiply_add(x, at(packed, j * stride + t), s0)
                s1 = multiply_add(x, at(packed, (j + 1) * stride + t), s1)
                s2 = multiply_add(x, at(packed, (j + 2) * stride + t), s2)
                s3 = multiply_add(x, at(packed, (j + 3) * stride + t), s3)
            store(tile.scores, j * TILE + lane, s0)
            store(tile.scores, (j + 1) * TILE + lane, s1)
            store(tile.scores, (j + 2) * TILE + lane, s2)
            store(tile.scores, (j + 3) * TILE + lane, s3)

    even = odd = convert(splat(0.0, TILE), columns)
    for t in range(d):
        x = load(columns, t * TILE, TILE)
        even, odd = odd, multiply_add(x, x, even)
    return (even + odd) * 0.25


@helper
def _sparse_panel(rows: SparseRows, row: int, centers: Centers, j: int, zeros: Any) -> Any:
    """One row's scores for as many centres, from j on, as `zeros` has lanes."""
    start, stop = span(rows, row)
    d, stride = centers.packed.shape
    multiplier = -2 * centers.scale * scale_of(rows, row)
    run = int(np.sqrt(d)) + 1
    scores = load(centers.norms, j, zeros)
    for first in range(start, stop, run):
        sums = zeros
        for index in range(first, min(first + run, stop)):
            line = load(centers.packed, at(rows.columns, index) * stride + j, zeros)
            sums = multiply_add(line, at(rows.values, index) * multiplier, sums)
        scores = scores + sums
    return scores


def _score_sparse(rows: SparseRows, centers: Centers, tile: Tile) -> Any:
    k = len(centers.norms)
    zero = tile.scores.dtype.type(0)
    for lane in range(TILE):
        row = at(tile.ids, lane)
        prefetch_row(rows, at(tile.ids, lane + 2))
        for j in range(0, k - k % 64, 64):
            store(tile.columns, j, _sparse_panel(rows, row, centers, j, splat(zero, 64)))
        for j in range(k - k % 64, k - k % 64 % 24, 24):
            store(tile.columns, j, _sparse_panel(rows, row, centers, j, splat(zero, 24)))
        for j in range(k - k % 64 % 24, k, 8):
            store(tile.columns, j, _sparse_panel(rows, row, centers, j, splat(zero, 8)))
        for j in range(k):
            put(tile.scores, j * TILE + lane, at(tile.columns, j))
        start, stop = span(rows, row)
        multiplier, squares = centers.scale * scale_of(rows, row), splat(0.0, 8)
        for index in range(start, stop - 7, 8):
            values = read_eight(rows.values, index) * multiplier
            squares = multiply_add(values, values, squares)
        square = total(squares)
        for index in range(stop - (stop - start) % 8, stop):
            square += (read_one(rows.values, index) * multiplier) ** 2
        put(tile.multipliers, lane, square)
    return convert(load(tile.multipliers, 0, TILE), tile.scores)


score_tile = by_layout(_score_dense, _score_sparse, score_coded if FAST_WORD_PRODUCTS else None)


def _no_slack(rows: Rows, norms: Any) -> Any:
    return splat(np.float32(0), norms)


def _coded_slack(rows: CodedRows, norms: Any) -> Any:
    return square_root(minimum(at(rows.longest, 0), norms)) * rows.blur + SHORTEST


# slack_of(rows, norms): how far coding can move the distances from rows of these squared lengths.
slack_of = by_layout(_no_slack, _no_slack, _coded_slack)


@helper
def lowered(norms: Any, centers: Centers) -> Any:
    """What to add to a score for a lower bound on the squared distance."""
    return norms * (1 - centers.error) - UNDERFLOW
