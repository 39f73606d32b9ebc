"""Filtering (Kanungo et al. 2002): drop the centres that no point of a small box can be nearest to.

The tree has two levels, crates and boxes. No bound is carried from one pass to the next, so it
prunes as well while centres leap as when they creep.
"""

from functools import partial

import numpy as np

from .._kernels.boxes import (
    BOX,
    CRATE,
    FAN,
    Boxes,
    boxes_of,
    corner,
    crate_grain,
    exact_distances,
    load_columns,
    row_at,
)
from .._kernels.centers import Centers
from .._kernels.compiling import helper
from .._kernels.launch import Kernel, Launch
from .._kernels.pointers import carve
from .._kernels.rows import Array, DenseRows
from .._kernels.vectors import (
    TILE,
    at,
    bits,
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

BYTES_PER_ROW = 4  # beside the boxes themselves
_MARGIN = 1e-13  # covers the rounding here and in the distances that judge


class Filtering:
    steady = False

    def __init__(self, copy_rows: bool) -> None:
        self._copy_rows = copy_rows

    def next_pass(self, centers: Centers, shifts: Array | None, spread: float) -> Pass:
        return partial(_plan, centers.exact, shifts is None, self._copy_rows)


def _plan(
    centers: Array, afresh: bool, copy_rows: bool, block: RowState, old: Array, new: Array
) -> Launch:
    (k, d), rows = centers.shape, block.rows
    assert isinstance(rows, DenseRows)
    boxes = boxes_of(rows, block.state, copy=copy_rows)
    # With the labels also kept in the boxes' order, only those that change need scattering.
    if afresh:
        block.state["placed labels"] = np.full(len(boxes.order), -1, np.int32)
    else:
        _copy(len(new), 0.5, 0, old, new, grain=64)
    arguments = (rows, boxes, centers, block.state["placed labels"], new)
    cost, scratch = CRATE * (d + k * d / 100), 20 * k + 8 * (d + 2) * TILE + 8 * (2 * d + 1) * FAN
    return _assign.plan(len(boxes.box_corners), cost, scratch, *arguments, grain=crate_grain(boxes))


@Kernel
def _copy(start: int, stop: int, scratch: Array, source: Array, target: Array) -> int:
    for index in range(start, stop):
        put(target, index, at(source, index))
    return 0


@helper
def _narrow(
    boxes: Boxes,
    corners: Array,
    group: int,
    centers: Array,
    listed: Array,
    count: int,
    masks: Array,
    work: Array,
) -> None:
    """Give each listed centre a bit for each member of a group that it may be nearest in."""
    d = len(boxes.columns)
    if count == 1:
        put(masks, 0, 2**FAN - 1)
        return
    reach = splat(0.0, FAN)
    for t in range(d):
        low, high = corner(corners, boxes, group, t)
        store(work, t * FAN, (low + high) * 0.5)
        reach = multiply_add(high - low, high - low, reach)
    closest, leaders = splat(np.inf, FAN), splat(np.int64(at(listed, 0)), FAN)
    for index in range(count):
        j, squares = np.int64(at(listed, index)), splat(0.0, FAN)
        for t in range(d):
            offsets = load(work, t * FAN, FAN) - at(centers, j * d + t)
            squares = multiply_add(offsets, offsets, squares)
        leaders, closest = where(squares < closest, j, leaders), minimum(squares, closest)
    store(work, d * FAN, leaders)
    for member in range(FAN):
        for t in range(d):
            put(work, t * FAN + member, at(centers, np.int64(at(work, d * FAN + member)) * d + t))

    # A centre is out if the one nearest the middle beats it even at its own best corner.
    margin = reach * _MARGIN + 1e-300
    for index in range(count):
        theirs, ours = splat(0.0, FAN), margin
        for t in range(d):
            low, high = corner(corners, boxes, group, t)
            rival, lead = at(centers, at(listed, index) * d + t), load(work, t * FAN, FAN)
            best_case = where(lead < rival, high, low)
            theirs = multiply_add(best_case - rival, best_case - rival, theirs)
            ours = multiply_add(best_case - lead, best_case - lead, ours)
        put(masks, index, ~bits(theirs * (1 - _MARGIN) > ours))


@helper
def _pick(listed: Array, count: int, masks: Array, member: int, picked: Array) -> int:
    kept = 0
    for index in range(count):
        put(picked, kept, at(listed, index))
        kept += at(masks, index) >> member & 1
    return kept


@Kernel
def _assign(
    start: int,
    stop: int,
    scratch: Array,
    rows: DenseRows,
    boxes: Boxes,
    centers: Array,
    placed: Array,
    new: Array,
) -> int:
    k, d = len(centers), len(boxes.columns)
    everyone, scratch = carve(scratch, k, np.int32)
    in_crate, scratch = carve(scratch, k + 1, np.int32)
    in_box, scratch = carve(scratch, k + 1, np.int32)
    crate_masks, scratch = carve(scratch, k, np.int32)
    box_masks, scratch = carve(scratch, k, np.int32)
    work, scratch = carve(scratch, (d + 1) * FAN, np.float64)
    columns, scratch = carve(scratch, d * TILE, np.float64)
    for j in range(k):
        put(everyone, j, j)
    distances = 0
    for crate in range(start, stop):
        if crate == start or crate % FAN == 0:
            _narrow(
                boxes, boxes.crate_corners, crate // FAN, centers, everyone, k, crate_masks, work
            )
        hopefuls = _pick(everyone, k, crate_masks, crate % FAN, in_crate)
        _narrow(boxes, boxes.box_corners, crate, centers, in_crate, hopefuls, box_masks, work)
        distances += k + FAN * hopefuls
        for box in range(FAN):
            count = _pick(in_crate, hopefuls, box_masks, box, in_box)
            distances += count * BOX if count > 1 else 0
            for first in range(crate * CRATE + box * BOX, crate * CRATE + (box + 1) * BOX, TILE):
                labels = splat(at(in_box, 0), TILE)
                if count > 1:
                    load_columns(rows, boxes, first, columns)
                    best = exact_distances(boxes, columns, centers, np.int64(at(in_box, 0)))
                    for index in range(1, count):
                        squares = exact_distances(
                            boxes, columns, centers, np.int64(at(in_box, index))
                        )
                        labels = where(squares < best, at(in_box, index), labels)
                        best = minimum(squares, best)
                changed = bits(labels != load(placed, first, TILE))
                if changed:
                    store(placed, first, labels)
                while changed:
                    place = first + lowest_bit(changed)
                    changed &= changed - 1
                    put(new, row_at(boxes, place), at(placed, place))
    return distances
