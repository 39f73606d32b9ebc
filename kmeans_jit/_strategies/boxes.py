"""Filtering (Kanungo et al. 2002): drop the centres that no point of a small box can be nearest to.

The tree has two levels, crates and boxes. Nothing is carried from one pass to the next but the
boxes themselves, so it prunes as well while centres leap as when they creep.
"""

from functools import partial

import numpy as np

from .._kernels.boxes import (
    BOX,
    CRATE,
    SEGMENT,
    Boxes,
    exact_distances,
    load_columns,
    segment_count,
    sort_into_boxes,
    warm_segment,
)
from .._kernels.centers import Centers
from .._kernels.compiling import helper
from .._kernels.launch import Kernel
from .._kernels.rows import Array, DenseRows
from .._kernels.vectors import (
    TILE,
    at,
    bits,
    carve,
    count_from,
    least,
    load,
    lowest_bit,
    minimum,
    multiply_add,
    put,
    splat,
    store,
    where,
)
from .base import Pass, RowState

_LANES = 8
_MARGIN = 1e-13  # covers the rounding here and in the distances that judge


class Filtering:
    def next_pass(self, centers: Centers, shifts: Array | None, spread: float) -> Pass:
        k, d = centers.exact.shape
        everyone = np.zeros((d + 1, k + _LANES))
        everyone[:d, :k], everyone[d, :k] = centers.exact.T, np.arange(k)
        return partial(_run, centers.exact, everyone)


def boxes_of(block: RowState) -> Boxes:
    """The block's boxes, sorted on first use."""
    if "boxes" not in block.state:
        block.state["boxes"] = sort_into_boxes(block.rows)
    return block.state["boxes"]


def _run(centers: Array, everyone: Array, block: RowState, old: Array, new: Array) -> int:
    (k, d), n = centers.shape, len(new)
    cost = min(n, SEGMENT) * (6 + 2 * d + k * d / 300)
    scratch = 3 * everyone.nbytes + 8 * (d + 1) * TILE + 32 * d
    return _assign(
        segment_count(n), cost, scratch, block.rows, boxes_of(block), centers, everyone, new
    )


@helper
def _narrow(
    source: Array,
    count: int,
    stride: int,
    corners: Array,
    index: int,
    target: Array,
    gaps: Array,
    d: int,
) -> int:
    """Copy the centres that may be nearest to some point of a box, in order, and count them.

    A list of centres has a line of `stride` values for each column, then a line of their numbers.
    """
    closest = splat(np.inf, _LANES)
    for first in range(0, count, _LANES):
        squares = splat(0.0, _LANES)
        for t in range(d):
            middle = (at(corners, index + t) + at(corners, index + d + t)) / 2
            offsets = load(source, t * stride + first, _LANES) - middle
            squares = multiply_add(offsets, offsets, squares)
        squares = where(count_from(first, _LANES) < count, squares, np.inf)
        store(gaps, first, squares)
        closest = minimum(closest, squares)
    square, leader = least(closest), 0
    while not bits(load(gaps, leader, _LANES) == square):
        leader += _LANES
    leader += lowest_bit(bits(load(gaps, leader, _LANES) == square))

    # A centre is out if the leader is nearer even at the corner that favours it most.
    kept = 0
    for first in range(0, count, _LANES):
        theirs = ours = splat(0.0, _LANES)
        reach = 0.0
        for t in range(d):
            low, high = at(corners, index + t), at(corners, index + d + t)
            rivals, lead = load(source, t * stride + first, _LANES), at(source, t * stride + leader)
            corner = where(rivals > lead, splat(high, _LANES), low)
            theirs = multiply_add(corner - rivals, corner - rivals, theirs)
            ours = multiply_add(corner - lead, corner - lead, ours)
            reach += (high - low) * (high - low)
        beaten = theirs * (1 - _MARGIN) > ours + (reach * _MARGIN + 1e-300)
        alive = ~bits(beaten) & ((1 << min(count - first, _LANES)) - 1)
        while alive:
            place = first + lowest_bit(alive)
            alive &= alive - 1
            for t in range(d + 1):
                put(target, t * stride + kept, at(source, t * stride + place))
            kept += 1
    return kept


@Kernel
def _assign(
    start: int,
    stop: int,
    scratch: Array,
    rows: DenseRows,
    boxes: Boxes,
    centers: Array,
    everyone: Array,
    new: Array,
) -> int:
    (k, d), stride, order = centers.shape, everyone.shape[1], boxes.order
    in_crate, scratch = carve(scratch, everyone.size, np.float64)
    in_box, scratch = carve(scratch, everyone.size, np.float64)
    gaps, scratch = carve(scratch, stride, np.float64)
    crate, scratch = carve(scratch, 2 * d, np.float64)
    columns, scratch = carve(scratch, d * TILE, np.float64)
    labels, scratch = carve(scratch, TILE, np.int32)
    distances = 0
    for segment in range(start, stop):
        base = segment * SEGMENT
        warm_segment(rows, segment)
        for first in range(base, min(base + SEGMENT, len(order)), CRATE):
            last = min(first + CRATE, len(order))
            for t in range(d):
                low, high = np.inf, -np.inf
                for box in range(first // BOX, last // BOX):
                    low = min(low, at(boxes.corners, 2 * d * box + t))
                    high = max(high, at(boxes.corners, 2 * d * box + d + t))
                crate[t], crate[d + t] = low, high
            hopefuls = _narrow(everyone, k, stride, crate, 0, in_crate, gaps, d)
            distances += k

            for box in range(first // BOX, last // BOX):
                count = _narrow(
                    in_crate, hopefuls, stride, boxes.corners, 2 * d * box, in_box, gaps, d
                )
                distances += hopefuls
                leader = np.int64(at(in_box, d * stride))
                if count == 1:
                    for place in range(box * BOX, (box + 1) * BOX):
                        put(new, base + at(order, place), leader)
                    continue
                for place in range(box * BOX, (box + 1) * BOX, TILE):
                    load_columns(rows, order, place, columns)
                    best, winners = (
                        exact_distances(columns, centers, leader),
                        splat(np.float64(leader), TILE),
                    )
                    for index in range(1, count):
                        j = at(in_box, d * stride + index)
                        squares = exact_distances(columns, centers, np.int64(j))
                        winners = where(squares < best, j, winners)
                        best = minimum(squares, best)
                    store(labels, 0, winners)
                    for lane in range(TILE):
                        put(new, base + at(order, place + lane), at(labels, lane))
                distances += count * BOX
    return distances
