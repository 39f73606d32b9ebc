"""Sorts rows of few columns into small boxes, so that most centres can be ruled out per box.

Each segment of SEGMENT consecutive rows is sorted alone, by one thread and within its cache. The
rows stay where they are: `order` lists each segment's rows box by box, counted from its start.
With so few columns the exact distance is as cheap as a filter, so tiles here compute it directly.
"""

from typing import Any, NamedTuple

import numpy as np

from .compiling import helper
from .launch import Kernel
from .rows import Array, DenseRows, read_one
from .vectors import (
    TILE,
    at,
    carve,
    convert,
    decode,
    gather,
    greatest,
    item_size,
    least,
    load,
    maximum,
    minimum,
    prefetch,
    put,
    splat,
    store,
)

MOST_COLUMNS = 7  # up to here, `exact_distance` adds the columns one by one, as tiles do
BOX = 64
CRATE = 16 * BOX  # boxes are ruled on by the crate first
SEGMENT = 64 * CRATE
_FAN_OUT = 4
_BINS = 1024
_SAMPLE = 24


class Boxes(NamedTuple):
    order: Array  # uint16, padded to whole boxes with the last row
    corners: Array  # (boxes, 2, d): the lowest and the highest value in each column


def bytes_per_row(d: int) -> float:
    return 2 + 16 * d / BOX


def segment_count(n: int) -> int:
    return -(-n // SEGMENT)


def sort_into_boxes(rows: DenseRows) -> Boxes:
    n, d = rows.values.shape
    count = -(-n // BOX)
    boxes = Boxes(np.empty(count * BOX, np.uint16), np.empty((count, 2, d)))
    _sort(segment_count(n), 40 * min(n, SEGMENT), 4 * SEGMENT + 4 * _BINS, rows, boxes)
    return boxes


@helper
def warm_segment(rows: DenseRows, segment: int) -> None:
    """Fetch a segment in order, which is faster than missing the cache at random."""
    n, d = rows.values.shape
    for index in range(
        segment * SEGMENT * d, min((segment + 1) * SEGMENT, n) * d, 64 // item_size(rows.values)
    ):
        prefetch(rows.values, index)


@helper
def column_of(rows: DenseRows, order: Array, first: int, t: int) -> Any:
    """Column t of the tile of rows that starts at place `first` in the order."""
    d = rows.values.shape[1]
    stored = gather(rows.values, order, first, d, first // SEGMENT * SEGMENT * d + t)
    return convert(decode(stored), np.float64)


@helper
def load_columns(rows: DenseRows, order: Array, first: int, columns: Array) -> None:
    for t in range(rows.values.shape[1]):
        store(columns, t * TILE, column_of(rows, order, first, t))


@helper
def exact_distances(columns: Array, centers: Array, j: int) -> Any:
    """What `exact_distance` gives, bit for bit, for each row of a tile."""
    d = centers.shape[1]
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


@Kernel
def _sort(start: int, stop: int, scratch: Array, rows: DenseRows, boxes: Boxes) -> int:
    n, d = rows.values.shape
    order = boxes.order
    keys, scratch = carve(scratch, SEGMENT, np.uint16)
    spare, scratch = carve(scratch, SEGMENT, np.uint16)
    places, scratch = carve(scratch, _BINS, np.int32)
    for segment in range(start, stop):
        base = segment * SEGMENT
        end = min(base + SEGMENT, len(order))
        for place in range(base, end):
            put(order, place, min(place, n - 1) - base)

        size = SEGMENT
        while size > BOX:  # a counting sort along one column cuts each part into _FAN_OUT
            for first in range(base, end, size):
                count = min(size, end - first)
                if count * _FAN_OUT <= size:
                    continue
                t, low, extent = _widest_column(rows, order, first, count)
                bins = min(count // 4, _BINS)
                stretch = bins / extent if extent > 1e-300 else 0.0
                for index in range(0, count, TILE):
                    key = (column_of(rows, order, first + index, t) - low) * stretch
                    store(keys, index, minimum(maximum(key, 0), bins - 1))
                    store(spare, index, load(order, first + index, TILE))
                for key in range(bins):
                    put(places, key, 0)
                for index in range(count):
                    put(places, at(keys, index), at(places, at(keys, index)) + 1)
                place = first - base
                for key in range(bins):
                    members = at(places, key)
                    put(places, key, place)
                    place += members
                for index in range(count):
                    key = at(keys, index)
                    place = at(places, key)
                    put(places, key, place + 1)
                    put(order, base + place, at(spare, index))
            size //= _FAN_OUT

        for first in range(base, end, BOX):
            for t in range(d):
                lows, highs = splat(np.inf, TILE), splat(-np.inf, TILE)
                for place in range(first, first + BOX, TILE):
                    column = column_of(rows, order, place, t)
                    lows, highs = minimum(lows, column), maximum(highs, column)
                boxes.corners[first // BOX, 0, t] = least(lows)
                boxes.corners[first // BOX, 1, t] = greatest(highs)
    return 0
