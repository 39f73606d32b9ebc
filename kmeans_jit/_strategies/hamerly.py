"""Hamerly's pruning (2010), with its two bounds folded into one number for each row.

A row's *gap* is a lower bound on how much farther its second nearest centre is than its own.
Each move of the centres wears it down, and the row is scored again only when none is left.
"""

from functools import partial
from typing import Any

import numpy as np

from .._kernels.centers import Centers
from .._kernels.codes import for_tiles
from .._kernels.compiling import compiled, helper
from .._kernels.launch import Kernel, Launch, after
from .._kernels.nearest import nearest_in_tile
from .._kernels.pointers import carve
from .._kernels.rows import CHUNK, NOTHING, Array, Rows, append_marked
from .._kernels.tiles import ALL_LANES, carve_tile, take_listed, tile_bytes, tile_cost, write_lanes
from .._kernels.vectors import TILE, at, bits, gather, load, put, square_root, store
from .base import Pass, RowState

BYTES_PER_ROW = 4
ROUND_DOWN = 1 - 2.0**-21
ROUND_UP = 1 + 2.0**-21
NO_WEAR = NOTHING.astype(np.float32)


class Hamerly:
    steady = True

    def __init__(self, k: int, keep_codes: bool) -> None:
        self._keep_codes = keep_codes
        self._wear = np.empty(k, np.float32)

    def next_pass(self, centers: Centers, shifts: Array | None, spread: float) -> Pass:
        if shifts is not None:
            write_wear(shifts, centers.scale, self._wear)
        return partial(_plan, centers, NO_WEAR if shifts is None else self._wear, self._keep_codes)


@compiled
def write_wear(shifts: Array, scale: float, wear: Array) -> None:
    """For each cluster, the most that its rows' gaps can have lost, in the frame."""
    first = second = 0.0
    for shift in shifts:
        first, second = max(first, shift), max(second, min(first, shift))
    for j in range(len(shifts)):
        wear[j] = (shifts[j] + (second if shifts[j] == first else first)) * scale * ROUND_UP


def _plan(
    centers: Centers, wear: Array, keep_codes: bool, block: RowState, old: Array, new: Array
) -> Launch:
    rows, centers, code = for_tiles(block.rows, centers, block.state if keep_codes else None)
    gaps = block.array("gaps", np.float32)
    scratch = tile_bytes(rows, centers) + 8 * (CHUNK + 3 * TILE)
    arguments = (rows, centers, wear, gaps, old, new)
    cost = tile_cost(rows, centers)
    return after(code, _assign.plan(len(new), cost, scratch, *arguments, grain=TILE))


@helper
def list_unsettled(
    start: int,
    stop: int,
    wear: Array,
    gaps: Array,
    old: Array,
    new: Array,
    listed: Array,
    count: int,
) -> int:
    """Wear the gaps down, and append the rows that have none left. The rest keep their label."""
    if len(wear) == 0:
        for row in range(start, stop):
            put(listed, count + row - start, row)
        return count + stop - start
    whole = stop - (stop - start) % TILE
    for first in range(start, whole, TILE):
        store(new, first, load(old, first, TILE))
        worn = (load(gaps, first, TILE) - gather(wear, old, first, 1, 0)) * ROUND_DOWN
        store(gaps, first, worn)
        count = append_marked(listed, count, first, ALL_LANES & ~bits(worn > 0))
    for row in range(whole, stop):
        put(new, row, at(old, row))
        gap = (at(gaps, row) - at(wear, at(old, row))) * np.float32(ROUND_DOWN)
        put(gaps, row, gap)
        put(listed, count, row)
        count += not gap > 0
    return count


@helper
def gap_between(upper: Any, lower: Any) -> Any:
    """The gap, from bounds on the squared distances to the nearest and to the next."""
    return square_root(lower) * ROUND_DOWN - square_root(upper) * ROUND_UP


@Kernel
def _assign(
    start: int,
    stop: int,
    scratch: Array,
    rows: Rows,
    centers: Centers,
    wear: Array,
    gaps: Array,
    old: Array,
    new: Array,
) -> int:
    tile, scratch = carve_tile(scratch, rows, centers)
    listed, scratch = carve(scratch, CHUNK + 3 * TILE, np.int64)
    waiting = scored = 0
    for chunk in range(start, stop, CHUNK):
        end = min(chunk + CHUNK, stop)
        count = list_unsettled(chunk, end, wear, gaps, old, new, listed, waiting)
        # Rows short of a whole tile wait for the next chunk.
        ready = count if end == stop else count - count % TILE
        for first in range(0, ready, TILE):
            take_listed(tile, listed, first, ready)
            upper, lower, _ = nearest_in_tile(rows, centers, tile)
            store(tile.limits, 0, gap_between(upper, lower))
            write_lanes(tile, new, tile.labels, 0)
            write_lanes(tile, gaps, tile.limits, 0)
        waiting = count - ready
        for index in range(waiting):
            put(listed, index, at(listed, ready + index))
        scored += ready
    return scored * len(centers.squares)
