"""Elkan's pruning (2003): a lower bound from every row to every centre, or group of centres.

It is the simplified form of Newling and Fleuret (2016), with no centre-to-centre distances. With
groups it is simplified Yinyang (Ding et al. 2015). What makes it win on the clock:

- Hamerly's gap comes first, so a settled row's bounds are not even read.
- A bound is a 16-bit count of `unit`s, stored plus the distance that its group has travelled so
  far. Subtracting today's travel updates it, so a pass reads bounds and rarely writes them.
- A row with many surviving centres goes through the tile, which is faster for each distance.

A bound leaves out the row's own centre.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._kernels.centers import Centers, round_up
from .._kernels.compiling import helper
from .._kernels.launch import Kernel
from .._kernels.rows import CHUNK, Array, DenseRows, prefetch_row, scale_of
from .._kernels.tiles import (
    UNDERFLOW,
    Tile,
    carve_tile,
    decide_exactly,
    load_eight,
    nearest_in_tile,
    take_listed,
    tile_bytes,
    tile_cost,
)
from .._kernels.vectors import (
    TILE,
    at,
    bits,
    carve,
    convert,
    decode,
    least,
    load,
    lowest_bit,
    maximum,
    minimum,
    multiply_add,
    prefetch,
    put,
    splat,
    square_root,
    store,
    subtract_or_zero,
    total,
    totals,
    transpose,
    wider_float,
)
from .base import Pass, RowState
from .hamerly import NO_WEAR, ROUND_DOWN, ROUND_UP, Hamerly, gap_between, list_unsettled, wear_of

SWEEP = 16  # bounds are swept this many at a time, and padded to match
_FAR = 65535
_UNITS_PER_SPREAD = 4096  # so bounds hold 8 times the typical distance, plus as much travel
_MOST_TRAVEL = 32768


def bytes_per_row(groups: int) -> int:
    return 8 + 2 * round_up(groups, SWEEP)


class _Plan(NamedTuple):
    size: int  # centres in a group
    order: Array  # the centres, group by group
    group_of: Array
    unit: float  # in the frame
    travel: Array  # each group's, in units, rounded down
    travel_up: Array  # rounded up
    rebate: Array  # to take off every stored bound first; usually empty
    shifts: Array  # in the frame, rounded up
    wear: Array  # empty when the bounds must be made afresh
    most_pairs: int  # with more survivors than this, the tile is faster


class Elkan:
    def __init__(self, group_size: int) -> None:
        self._size = group_size
        self._plan: _Plan | None = None
        self._travel = np.empty(0)

    def next_pass(self, centers: Centers, shifts: Array | None, spread: float) -> Pass:
        k, d = centers.exact.shape
        if shifts is None or (self._plan is None and not _worth_bounding(shifts, spread)):
            self._plan = None
            return Hamerly().next_pass(centers, shifts, spread)
        width = round_up(-(-k // self._size), SWEEP)
        rebate = np.empty(0, np.uint16)
        if self._plan is None:
            order = _order_by_nearness(centers.exact, self._size)
            group_of = (np.argsort(order) // self._size).astype(np.int32)
            unit, wear = spread * centers.scale / _UNITS_PER_SPREAD, NO_WEAR
            self._travel = np.zeros(width)
        else:
            order, group_of, unit = self._plan.order, self._plan.group_of, self._plan.unit
            wear = wear_of(centers, shifts)
            steps = np.maximum.reduceat(shifts[order], np.arange(0, k, self._size))
            self._travel[: len(steps)] += steps * (centers.scale / unit * ROUND_UP)
            if self._travel.max() > _MOST_TRAVEL:
                rebate = np.minimum(np.ceil(self._travel), _FAR).astype(np.uint16)
                self._travel[:] = 0
        self._plan = _Plan(
            self._size,
            order,
            group_of,
            unit,
            np.floor(self._travel).astype(np.float32),
            np.ceil(self._travel).astype(np.uint16),
            rebate,
            (shifts * (centers.scale * ROUND_UP)).astype(np.float32),
            wear,
            most_pairs=int(k * (d + 24) / (3 * d + 200)),
        )
        return partial(_run, centers, self._plan)


def _worth_bounding(shifts: Array, spread: float) -> bool:
    """While the centres still leap, bounds would be worn out before they were used."""
    return bool(shifts.mean() < 9 * spread)


def _order_by_nearness(centers: Array, size: int) -> Array:
    """Order the centres so that each run of `size` lies close together, by halving space."""

    def split(members: Array) -> list[Array]:
        if size == 1 or len(members) <= size:
            return [members]
        points = centers[members] - centers[members].mean(axis=0)
        outermost = points[np.einsum("ij,ij->i", points, points).argmax()]
        members = members[np.argsort(np.einsum("ij,j->i", points, outermost), kind="stable")]
        half = round_up(len(members) // 2, size)
        return split(members[:half]) + split(members[half:])

    return np.concatenate(split(np.arange(len(centers), dtype=np.int32)))


def _run(centers: Centers, plan: _Plan, block: RowState, old: Array, new: Array) -> int:
    rows, width = block.rows, len(plan.travel)
    state = _Bounds(
        block.array("gaps", np.float32),
        block.array("uppers", np.float32),
        block.array("lowers", np.uint16, width),
    )
    k, d = centers.packed.shape
    scratch = tile_bytes(rows, centers) + 16 * CHUNK + 4 * (d + 3 * k + width + 8 * TILE)
    arguments = (rows, centers, plan, state, old, new)
    return _assign(len(new), tile_cost(rows, centers), scratch, *arguments, grain=16 * TILE)


class _Bounds(NamedTuple):
    gaps: Array
    uppers: Array  # on the distance to the row's own centre
    lowers: Array  # (n, groups)


@helper
def _lowest_bound(lowers: Array, row: int, plan: _Plan) -> float:
    width, lowest = len(plan.travel), splat(np.uint16(_FAR), SWEEP)
    for g in range(0, width, SWEEP):
        bounds = subtract_or_zero(
            load(lowers, row * width + g, SWEEP), load(plan.travel_up, g, SWEEP)
        )
        lowest = minimum(lowest, bounds)
    return least(lowest) * plan.unit * ROUND_DOWN


@helper
def _list_survivors(lowers: Array, row: int, plan: _Plan, upper: float, groups: Array) -> int:
    width, count = len(plan.travel), 0
    limit = np.uint16(min(upper / plan.unit + 1, _FAR))
    for g in range(0, width, SWEEP):
        bounds = subtract_or_zero(
            load(lowers, row * width + g, SWEEP), load(plan.travel_up, g, SWEEP)
        )
        alive = bits(bounds <= limit)
        while alive:
            put(groups, count, g + lowest_bit(alive))
            alive &= alive - 1
            count += 1
    while count and at(groups, count - 1) * plan.size >= len(plan.order):  # padding
        count -= 1
    return count


@helper
def _frame_row(rows: DenseRows, row: int, centers: Centers, point: Array) -> float:
    """Write a row in the frame, and return how far rounding can have moved it."""
    d, working = len(centers.origin), wider_float(rows.values, point)
    multiplier, squares = centers.scale * scale_of(rows, row), splat(np.float32(0), 8)
    for t in range(0, d - d % 8, 8):
        values = convert(decode(load(rows.values, row * d + t, 8)), working)
        framed = convert(
            (values - convert(load(centers.origin, t, 8), working)) * multiplier, point
        )
        store(point, t, framed)
        squares = multiply_add(framed, framed, squares)
    square = total(squares)
    for t in range(d - d % 8, d):
        value = convert(decode(load(rows.values, row * d + t, 1)), working)
        store(point, t, (value - at(centers.origin, t)) * multiplier)
        square += at(point, t) * at(point, t)
    return np.sqrt(square) * 2.0**-21 + np.sqrt(UNDERFLOW)


@helper
def _add_square(point: Any, packed: Array, index: int, sums: Any) -> Any:
    offsets = point - load(packed, index, 8)
    return multiply_add(offsets, offsets, sums)


@helper
def _measure(point: Array, packed: Array, members: Array, count: int, found: Array) -> None:
    """Write the distances from a point to `count` centres, four at a time."""
    stride = packed.shape[1]
    for first in range(0, count, 4):
        a, b = at(members, first) * stride, at(members, min(first + 1, count - 1)) * stride
        c = at(members, min(first + 2, count - 1)) * stride
        e = at(members, min(first + 3, count - 1)) * stride
        s0 = s1 = s2 = s3 = splat(np.float32(0), 8)
        for t in range(0, stride, 8):
            x = load(point, t, 8)
            s0, s1 = _add_square(x, packed, a + t, s0), _add_square(x, packed, b + t, s1)
            s2, s3 = _add_square(x, packed, c + t, s2), _add_square(x, packed, e + t, s3)
        store(found, first, square_root(totals((s0, s1, s2, s3))))


@helper
def _measure_one(point: Array, packed: Array, j: int) -> float:
    even = odd = splat(np.float32(0), 8)
    for t in range(0, packed.shape[1], 8):
        even, odd = odd, _add_square(load(point, t, 8), packed, j * packed.shape[1] + t, even)
    return np.sqrt(total(even + odd))


@helper
def _stored(lower: float, plan: _Plan, g: int) -> int:
    return np.uint16(min(max(lower, 0.0) * (1 / plan.unit) + at(plan.travel, g), _FAR))  # type: ignore[return-value]


@helper
def _score_in_tile(
    rows: DenseRows,
    centers: Centers,
    plan: _Plan,
    state: _Bounds,
    new: Array,
    tile: Tile,
    lines: Array,
) -> None:
    """Label a tile of rows, and make all their bounds afresh."""
    upper, lower, offsets = nearest_in_tile(rows, centers, tile)
    store(tile.limits, 0, gap_between(upper, lower))
    store(tile.limits, TILE, square_root(upper) * ROUND_UP)
    for lane in range(TILE):
        row, label = at(tile.ids, lane), at(tile.labels, lane)
        put(new, row, label)
        put(state.gaps, row, at(tile.limits, lane))
        put(state.uppers, row, at(tile.limits, TILE + lane))
        put(tile.scores, label * TILE + lane, np.inf)
    k, width = len(plan.order), len(plan.travel)
    for first in range(0, width, 8):
        for g in range(first, first + 8):
            closest = splat(np.float32(np.inf), TILE)
            for place in range(g * plan.size, min((g + 1) * plan.size, k)):
                closest = minimum(closest, load(tile.scores, at(plan.order, place) * TILE, TILE))
            units = square_root(maximum(closest + offsets, 0)) * (ROUND_DOWN / plan.unit)
            # The 0.01 covers the rounding of this sum, before it is truncated.
            units = maximum(units + (at(plan.travel, g) - np.float32(0.01)), 0)
            store(lines, (g - first) * TILE, minimum(units, _FAR))
        for lane in range(0, TILE, 8):
            for index, bounds in enumerate(transpose(load_eight(lines, lane))):
                store(state.lowers, at(tile.ids, lane + index) * width + first, bounds)


@helper
def _score_survivors(
    rows: DenseRows,
    centers: Centers,
    plan: _Plan,
    state: _Bounds,
    new: Array,
    row: int,
    work: tuple[Array, Array, Array, Array],
) -> int:
    """Label a row from the centres that its bounds cannot rule out.

    Returns how many distances that took, or -1 if the row is better left to the tile.
    """
    point, groups, members, found = work
    label, width, size = np.int64(at(new, row)), len(plan.travel), plan.size
    slack = _frame_row(rows, row, centers, point)
    if not slack < 1e9:  # out of the frame
        return -1
    low, high = 1 - centers.error, 1 + centers.error
    own = _measure_one(point, centers.packed, label)
    upper = own * high + slack
    survivors = _list_survivors(state.lowers, row, plan, upper, groups)
    if survivors * size > plan.most_pairs:
        return -1

    count = 0
    for index in range(survivors):
        first = at(groups, index) * size
        for place in range(first, min(first + size, len(plan.order))):
            put(members, count, at(plan.order, place))
            count += 1
    _measure(point, centers.packed, members, count, found)
    winner, best, second = label, own, np.float32(np.inf)
    for index in range(count):
        distance, j = at(found, index), at(members, index)
        if distance < second and j != label:
            winner = j if distance < best else winner
            best, second = min(best, distance), max(best, distance)
    upper = best * high + slack
    if not second * low - slack > upper:
        close = 0
        for index in range(count):
            put(groups, survivors + close, at(members, index))
            close += not at(found, index) * low - slack > upper
        put(groups, survivors + close, label)
        winner = decide_exactly(rows, centers, row, groups[survivors:], close + 1)

    for index in range(survivors):
        closest, g = np.float32(np.inf), at(groups, index)
        for place in range(index * size, min((index + 1) * size, count)):
            closest = min(
                closest, at(found, place) if at(members, place) != winner else np.float32(np.inf)
            )
        put(state.lowers, row * width + g, _stored(closest * low - slack, plan, g))
    if winner != label:
        g = at(plan.group_of, label)
        bound = min(at(state.lowers, row * width + g), _stored(own * low - slack, plan, g))
        put(state.lowers, row * width + g, bound)
        put(new, row, winner)
    put(state.uppers, row, upper * ROUND_UP)
    put(state.gaps, row, _lowest_bound(state.lowers, row, plan) - upper * ROUND_UP)
    return 1 + count


@Kernel
def _assign(
    start: int,
    stop: int,
    scratch: Array,
    rows: DenseRows,
    centers: Centers,
    plan: _Plan,
    state: _Bounds,
    old: Array,
    new: Array,
) -> int:
    k, width = len(plan.order), len(plan.travel)
    tile, scratch = carve_tile(scratch, rows, centers)
    listed, scratch = carve(scratch, CHUNK + 2 * TILE, np.int64)
    lines, scratch = carve(scratch, 8 * TILE, np.float32)
    point, scratch = carve(scratch, centers.packed.shape[1], np.float32)
    groups, scratch = carve(scratch, width + k + 2, np.int32)
    members, scratch = carve(scratch, k, np.int32)
    found, scratch = carve(scratch, k + 8, np.float32)
    store(point, len(point) - 8, splat(np.float32(0), 8))

    if len(plan.rebate):
        for index in range(start * width, stop * width, SWEEP):
            rebate = load(plan.rebate, index % width, SWEEP)
            store(state.lowers, index, subtract_or_zero(load(state.lowers, index, SWEEP), rebate))

    distances = 0
    for chunk in range(start, stop, CHUNK):
        end = min(chunk + CHUNK, stop)
        count = list_unsettled(chunk, end, plan.wear, state.gaps, old, new, listed, 0)
        if len(plan.wear):
            for row in range(chunk, end):
                put(
                    state.uppers,
                    row,
                    (at(state.uppers, row) + at(plan.shifts, at(old, row))) * ROUND_UP,
                )

            unsettled, count = count, 0
            for index in range(unsettled):  # most are settled by their bounds, without their values
                ahead = at(listed, min(index + 4, unsettled - 1)) * width
                for g in range(0, min(width, 512), 32):
                    prefetch(state.lowers, ahead + g)
                row = at(listed, index)
                gap = _lowest_bound(state.lowers, row, plan) - at(state.uppers, row)
                put(state.gaps, row, gap * ROUND_DOWN)
                put(listed, count, row)
                count += not gap > 0

            unsettled, count = count, 0
            for index in range(unsettled):
                prefetch_row(rows, at(listed, min(index + 2, unsettled - 1)))
                row = at(listed, index)
                used = _score_survivors(
                    rows, centers, plan, state, new, row, (point, groups, members, found)
                )
                distances += abs(used)
                put(listed, count, row)
                count += used < 0

        for first in range(0, count, TILE):
            take_listed(tile, listed, first, count)
            _score_in_tile(rows, centers, plan, state, new, tile, lines)
        distances += count * k
    return distances
