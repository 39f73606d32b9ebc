"""The tile: TILE rows at a time, one in each vector lane, and a thread's space to work on them."""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from .centers import Centers
from .codes import encoding_bytes, words_per_row
from .compiling import helper
from .pointers import carve
from .rows import (
    Array,
    CodedRows,
    Rows,
    SparseRows,
    by_layout,
    read_cost,
)
from .vectors import (
    TILE,
    at,
    count_from,
    gather,
    load,
    minimum,
    put,
    store,
    transpose,
    where,
    wider_float,
)

ALL_LANES = 2**TILE - 1


class Tile(NamedTuple):
    """A thread's working space."""

    ids: Array  # the row in each lane, then the rows of the next tile
    multipliers: Array
    columns: Array  # dense: the rows transposed, in the frame, times -2. Sparse: one row's scores
    scores: Array
    labels: Array
    limits: Array
    listed: Array  # centres to check exactly
    coding: Array  # bytes for coding rows in passing


def tile_bytes(rows: Rows | CodedRows, centers: Centers) -> int:
    k, d, layout = len(centers.norms), len(centers.origin), type(rows)
    size = 8 * (TILE * k + k + 5 * TILE + (k if layout is SparseRows else TILE * (d + 8)))
    return size + _coding_bytes(d) if layout is CodedRows else size


@register_jitable
def _coding_bytes(d: int) -> int:
    return encoding_bytes(d) + TILE * (4 * words_per_row(d) + 16)


def tile_cost(rows: Rows, centers: Centers) -> float:
    """Rough cycles to score one row."""
    values = read_cost(rows)
    return 6 + values + len(centers.squares) * (values + 4) / 16


is_coded = by_layout(lambda rows: False, lambda rows: False, lambda rows: True)


@helper
def carve_tile(scratch: Array, rows: Rows, centers: Centers) -> tuple[Tile, Array]:
    dtype, k = centers.norms.dtype, len(centers.norms)
    ids, scratch = carve(scratch, 2 * TILE, np.int64)
    multipliers, scratch = carve(scratch, TILE, wider_float(rows.values, centers.norms))
    columns, scratch = carve(
        scratch, TILE * (len(centers.origin) + 8) if rows.values.ndim == 2 else k, dtype
    )
    scores, scratch = carve(scratch, TILE * k, dtype)
    labels, scratch = carve(scratch, TILE, np.int32)
    limits, scratch = carve(scratch, 2 * TILE, np.float32)
    listed, scratch = carve(scratch, k, np.int32)
    coding, scratch = carve(
        scratch, _coding_bytes(len(centers.origin)) if is_coded(rows) else 0, np.uint8
    )
    return Tile(ids, multipliers, columns, scores, labels, limits, listed, coding), scratch


@helper
def take_run(tile: Tile, first: int, stop: int) -> None:
    """Put consecutive rows in the lanes. Spare lanes repeat the last row."""
    store(tile.ids, 0, minimum(count_from(first, TILE), stop - 1))
    store(tile.ids, TILE, minimum(count_from(first + TILE, TILE), stop - 1))


@helper
def take_listed(tile: Tile, listed: Array, first: int, stop: int) -> None:
    """Put listed rows in the lanes. The list needs room for two tiles past `stop`."""
    last = at(listed, stop - 1)
    for lane in (0, TILE):
        wanted = count_from(first + lane, TILE) < stop
        store(tile.ids, lane, where(wanted, load(listed, first + lane, TILE), last))


@helper
def _in_a_run(tile: Tile) -> bool:
    return at(tile.ids, TILE - 1) - at(tile.ids, 0) == TILE - 1 and at(tile.ids, TILE - 2) != at(
        tile.ids, TILE - 1
    )


@helper
def read_lanes(tile: Tile, array: Array) -> Any:
    """Each lane's entry of a per-row array. Here and below, the lanes' rows must ascend."""
    if _in_a_run(tile):
        return load(array, at(tile.ids, 0), TILE)
    return gather(array, tile.ids, 0, 1, 0)


@helper
def write_lanes(tile: Tile, array: Array, lanes: Array, first: int) -> None:
    """Copy `lanes[first:first + TILE]` to each lane's entry of a per-row array."""
    if _in_a_run(tile):
        store(array, at(tile.ids, 0), load(lanes, first, TILE))
    else:
        for lane in range(TILE):
            put(array, at(tile.ids, lane), at(lanes, first + lane))


@helper
def load_eight(scores: Array, index: int) -> Any:
    """Eight lanes of eight consecutive lines of a tile."""
    return (
        load(scores, index, 8),
        load(scores, index + TILE, 8),
        load(scores, index + 2 * TILE, 8),
        load(scores, index + 3 * TILE, 8),
        load(scores, index + 4 * TILE, 8),
        load(scores, index + 5 * TILE, 8),
        load(scores, index + 6 * TILE, 8),
        load(scores, index + 7 * TILE, 8),
    )


@helper
def store_transposed(target: Array, index: int, stride: int, eight: Any) -> None:
    """Store the transpose of eight 8-lane vectors, with `stride` between its lines."""
    lines = transpose(eight)
    store(target, index, lines[0])
    store(target, index + stride, lines[1])
    store(target, index + 2 * stride, lines[2])
    store(target, index + 3 * stride, lines[3])
    store(target, index + 4 * stride, lines[4])
    store(target, index + 5 * stride, lines[5])
    store(target, index + 6 * stride, lines[6])
    store(target, index + 7 * stride, lines[7])
