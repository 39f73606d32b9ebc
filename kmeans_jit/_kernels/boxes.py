"""Sorts rows of few columns into small boxes, so that most centres can be ruled out per box.

Each segment of SEGMENT consecutive rows is sorted alone, by one thread and within its cache. FAN
boxes make a crate, and FAN crates a pallet. With so few columns the exact distance is as cheap as
a filter, so tiles here compute it directly.
"""

from typing import Any, NamedTuple

import numpy as np

from .compiling import helper
from .launch import Kernel, thread_count
from .pointers import carve
from .rows import Array, DenseRows, frozen, read_one
from .vectors import (
    TILE,
    at,
    convert,
    decode,
    gather,
    greatest,
    least,
    load,
    maximum,
    minimum,
    put,
    splat,
    store,
)

MOST_COLUMNS = 7  # up to here, `exact_distance` adds the columns one by one, as tiles do
FAN = 16
BOX = 64
CRATE = FAN * BOX
SEGMENT = 64 * CRATE
_CUTS = 4
_BINS = 1024
_SAMPLE = 24


class Boxes(NamedTuple):
    """A *place* is a position in the sorted order. The last row fills the last crate."""

    order: Array  # uint16: the row at each place, counted from the start of its segment
    values: Array  # (boxes, d, BOX): the rows in that order. Empty if there is no room for a copy
    box_corners: Array  # (crates, 2, d, FAN): each box's lowest and highest value in each column
    crate_corners: Array  # (pallets, 2, d, FAN)
    columns: tuple[int, ...]  # 0 to d - 1. A tuple's length is compiled in, and unrolls the loops


def bytes_per_row(d: int) -> float:
    """Without the copy of the rows."""
    return 2 + 17 * d / BOX


def boxes_of(rows: DenseRows, state: dict[str, Any], *, copy: bool) -> Boxes:
    """The rows' boxes, which are sorted on first use and then kept in `state`."""
    if "boxes" not in state:
        n, d = rows.values.shape
        crates = -(-n // CRATE)
        arrays = (
            np.empty(crates * CRATE, np.uint16),
            np.empty((crates * FAN if copy else 0, d, BOX), rows.values.dtype),
            np.empty((crates, 2, d, FAN)),
            np.zeros((-(-crates // FAN), 2, d, FAN)),
        )
        boxes = Boxes(*arrays, tuple(range(d)))
        _sort(-(-n // SEGMENT), 40 * min(n, SEGMENT), 4 * SEGMENT + 4 * _BINS, rows, boxes)
        state["boxes"] = Boxes(*map(frozen, arrays), boxes.columns)  # type: ignore[call-arg, arg-type]
    return state["boxes"]


def crate_grain(boxes: Boxes) -> int:
    """Threads that write to rows of one segment fight over cache lines, so prefer whole ones."""
    crates = len(boxes.box_corners)
    share = max(crates // (3 * thread_count(crates * CRATE * 1000)), 1)
    return min(1 << share.bit_length() - 1, SEGMENT // CRATE)


@helper
def row_at(boxes: Boxes, place: int) -> int:
    return place // SEGMENT * SEGMENT + at(boxes.order, place)


@helper
def gather_places(array: Array, boxes: Boxes, first: int, stride: int, offset: int) -> Any:
    """`array[row * stride + offset]` for the tile of rows from place `first` on."""
    return gather(array, boxes.order, first, stride, first // SEGMENT * SEGMENT * stride + offset)


@helper
def _in_copy(boxes: Boxes, place: int, t: int) -> int:
    return (place // BOX * len(boxes.columns) + t) * BOX + place % BOX


@helper
def load_columns(rows: DenseRows, boxes: Boxes, first: int, columns: Array) -> None:
    """Write the tile of rows from place `first` on, a column at a time."""
    d = len(boxes.columns)
    for t in range(d):
        if len(boxes.values):
            store(columns, t * TILE, decode(load(boxes.values, _in_copy(boxes, first, t), TILE)))
        else:
            store(columns, t * TILE, decode(gather_places(rows.values, boxes, first, d, t)))


@helper
def corner(corners: Array, boxes: Boxes, group: int, t: int) -> tuple[Any, Any]:
    """The lowest and highest values in column t, for each member of a crate or pallet."""
    d = len(boxes.columns)
    index = (2 * group * d + t) * FAN
    return load(corners, index, FAN), load(corners, index + d * FAN, FAN)


@helper
def exact_distances(boxes: Boxes, columns: Array, centers: Array, j: int) -> Any:
    """What `exact_distance` gives, bit for bit, for each row of a tile."""
    d = len(boxes.columns)
    offsets = load(columns, 0, TILE) - at(centers, j * d)
    squares = offsets * offsets
    for t in range(1, d):
        offsets = load(columns, t * TILE, TILE) - at(centers, j * d + t)
        squares = squares + offsets * offsets
    return squares


@helper
def _widest_column(
    rows: DenseRows, order: Array, first: int, count: int
) -> tuple[int, float, float]:
    """By a sample, which also keeps rare outliers from squeezing the rest into one bin."""
    d, base = rows.values.shape[1], first // SEGMENT * SEGMENT
    widest, start, extent = 0, 0.0, -1.0
    for t in range(d):
        low, high = np.inf, -np.inf
        for index in range(_SAMPLE):
            value = read_one(
                rows.values, (base + at(order, first + index * count // _SAMPLE)) * d + t
            )
            low, high = min(low, value), max(high, value)
        if high - low > extent:
            widest, start, extent = t, low, high - low
    return widest, start, extent


@helper
def _sort_part(rows: DenseRows, boxes: Boxes, first: int, count: int, scratch: Array) -> None:
    """A counting sort of some places, along their widest column."""
    keys, scratch = carve(scratch, SEGMENT, np.uint16)
    spare, scratch = carve(scratch, SEGMENT, np.uint16)
    places, scratch = carve(scratch, _BINS, np.int32)
    t, low, extent = _widest_column(rows, boxes.order, first, count)
    bins = min(count // 4, _BINS)
    stretch = bins / extent if extent > 1e-300 else 0.0
    for index in range(0, count, TILE):
        column = decode(gather_places(rows.values, boxes, first + index, len(boxes.columns), t))
        key = (convert(column, np.float64) - low) * stretch
        store(keys, index, minimum(maximum(key, 0), bins - 1))
        store(spare, index, load(boxes.order, first + index, TILE))
    for key in range(bins):
        put(places, key, 0)
    for index in range(count):
        put(places, at(keys, index), at(places, at(keys, index)) + 1)
    place = 0
    for key in range(bins):
        members = at(places, key)
        put(places, key, place)
        place += members
    for index in range(count):
        key = at(keys, index)
        place = at(places, key)
        put(places, key, place + 1)
        put(boxes.order, first + place, at(spare, index))


@helper
def _fill_crate(rows: DenseRows, boxes: Boxes, crate: int) -> None:
    """Copy a crate's rows, and find its corners and those of its boxes."""
    d = len(boxes.columns)
    for box in range(FAN):
        first = crate * CRATE + box * BOX
        for t in range(d):
            lows, highs = splat(np.inf, TILE), splat(-np.inf, TILE)
            for place in range(first, first + BOX, TILE):
                stored = gather_places(rows.values, boxes, place, d, t)
                if len(boxes.values):
                    store(boxes.values, _in_copy(boxes, place, t), stored)
                column = convert(decode(stored), np.float64)
                lows, highs = minimum(lows, column), maximum(highs, column)
            boxes.box_corners[crate, 0, t, box] = least(lows)
            boxes.box_corners[crate, 1, t, box] = greatest(highs)
    for t in range(d):
        low, high = corner(boxes.box_corners, boxes, crate, t)
        boxes.crate_corners[crate // FAN, 0, t, crate % FAN] = least(low)
        boxes.crate_corners[crate // FAN, 1, t, crate % FAN] = greatest(high)


@Kernel
def _sort(start: int, stop: int, scratch: Array, rows: DenseRows, boxes: Boxes) -> int:
    n, order = len(rows.values), boxes.order
    for segment in range(start, stop):
        base = segment * SEGMENT
        end = min(base + SEGMENT, len(order))
        for place in range(base, end):
            put(order, place, min(place, n - 1) - base)
        size = SEGMENT
        while size > BOX:
            for first in range(base, min(end, n), size):
                count = min(size, n - first)
                if count * _CUTS > size:
                    _sort_part(rows, boxes, first, count, scratch)
            size //= _CUTS
        for place in range(n, end):
            put(order, place, at(order, n - 1))
        for crate in range(base // CRATE, end // CRATE):
            _fill_crate(rows, boxes, crate)
    return 0
