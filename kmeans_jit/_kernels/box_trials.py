"""k-means++ on boxes: a trial visits only the boxes that it can take a row from."""

from typing import NamedTuple

import numpy as np

from .boxes import (
    BOX,
    CRATE,
    FAN,
    Boxes,
    corner,
    exact_distances,
    gather_places,
    load_columns,
    row_at,
)
from .compiling import helper
from .launch import Kernel
from .pointers import carve
from .rows import CHUNK, Array, DenseRows
from .vectors import (
    TILE,
    at,
    bits,
    count_from,
    greatest,
    load,
    lowest_bit,
    maximum,
    minimum,
    put,
    splat,
    store,
    total,
    where,
)


class Nearest(NamedTuple):
    """The squared distances to the closest seed."""

    by_row: Array
    by_place: Array  # 0 in the filling of the last crate
    farthest: Array  # the largest in each box
    potentials: Array  # their weighted sum over each CHUNK of rows, or -1 if that is out of date


@helper
def _exposed(boxes: Boxes, nearest: Nearest, crate: int, trials: Array, trial: int) -> int:
    """A bit for each box of a crate that may hold a row nearer to the trial than to its seed."""
    d, squares = len(boxes.columns), splat(0.0, FAN)
    for t in range(d):  # the steps of `exact_distances`, and rounding keeps their order
        low, high = corner(boxes.box_corners, boxes, crate, t)
        value = at(trials, trial * d + t)
        offsets = maximum(maximum(low - value, value - high), 0)
        squares = squares + offsets * offsets
    return bits(squares < load(nearest.farthest, crate * FAN, FAN))


@Kernel
def weigh_in_boxes(
    start: int,
    stop: int,
    scratch: Array,
    rows: DenseRows,
    boxes: Boxes,
    nearest: Nearest,
    trials: Array,
    gains: Array,
) -> int:
    """Write how much each trial would lower each crate's potential."""
    columns, scratch = carve(scratch, len(boxes.columns) * TILE, np.float64)
    for crate in range(start, stop):
        for trial in range(len(trials)):
            exposed, sums = _exposed(boxes, nearest, crate, trials, trial), splat(0.0, TILE)
            while exposed:
                first = crate * CRATE + lowest_bit(exposed) * BOX
                exposed &= exposed - 1
                for place in range(first, first + BOX, TILE):
                    load_columns(rows, boxes, place, columns)
                    squares = exact_distances(boxes, columns, trials, trial)
                    gain = maximum(load(nearest.by_place, place, TILE) - squares, 0)
                    if len(rows.weights):
                        gain = gain * gather_places(rows.weights, boxes, place, 1, 0)
                    sums = sums + gain
            gains[trial, crate] = total(sums)
    return 0


@Kernel
def adopt_in_boxes(
    start: int,
    stop: int,
    scratch: Array,
    rows: DenseRows,
    boxes: Boxes,
    nearest: Nearest,
    trials: Array,
    trial: int,
    is_first: bool,
) -> int:
    """Make a trial a seed."""
    columns, scratch = carve(scratch, len(boxes.columns) * TILE, np.float64)
    for crate in range(start, stop):
        exposed = _exposed(boxes, nearest, crate, trials, trial)
        while exposed:
            box, farthest = crate * FAN + lowest_bit(exposed), splat(0.0, TILE)
            exposed &= exposed - 1
            for first in range(box * BOX, (box + 1) * BOX, TILE):
                load_columns(rows, boxes, first, columns)
                if is_first:
                    real = count_from(first, TILE) < len(rows.values)
                    before = where(real, splat(np.inf, TILE), 0)
                else:
                    before = load(nearest.by_place, first, TILE)
                after = minimum(exact_distances(boxes, columns, trials, trial), before)
                store(nearest.by_place, first, after)
                farthest, taken = maximum(farthest, after), bits(after < before)
                while taken:
                    place = first + lowest_bit(taken)
                    taken &= taken - 1
                    row = row_at(boxes, place)
                    put(nearest.by_row, row, at(nearest.by_place, place))
                    put(nearest.potentials, row // CHUNK, -1.0)
            put(nearest.farthest, box, greatest(farthest))
    return 0
