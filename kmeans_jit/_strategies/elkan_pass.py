"""The kernel for one pass of `elkan.py`, which describes the bounds."""

from typing import Any, NamedTuple

import numpy as np

from .._kernels.centers import Centers
from .._kernels.codes import multiply_pairs, prefetch_code
from .._kernels.compiling import helper
from .._kernels.launch import Kernel
from .._kernels.nearest import decide_exactly, nearest_in_tile
from .._kernels.pointers import carve
from .._kernels.rows import CHUNK, Array, CodedRows, append_marked
from .._kernels.scores import UNDERFLOW, lowered, slack_of
from .._kernels.tiles import Tile, carve_tile, load_eight, take_listed, write_lanes
from .._kernels.vectors import (
    TILE,
    at,
    bits,
    convert,
    gather,
    least,
    load,
    maximum,
    minimum,
    prefetch,
    put,
    reinterpret,
    splat,
    square_root,
    store,
    subtract_or_zero,
    transpose,
    where,
)
from .hamerly import ROUND_DOWN, ROUND_UP, gap_between, list_unsettled

SWEEP = 64  # bounds are swept this many at a time, and padded to match
BATCH = 64
FAR = 65535


class Plan(NamedTuple):
    size: int  # centres in a group
    order: Array  # the centres, group by group
    group_of: Array
    unit: float  # in the frame
    travel: Array  # each group's, in units, rounded down
    travel_up: Array  # rounded up
    rebate: Array  # to take off every stored bound first; usually empty
    shifts: Array  # in the frame, rounded up
    wear: Array  # empty when the bounds must be made afresh
    margin: float  # bounds this close to failing are renewed too, to spare the row a later visit
    most_pairs: int  # with more survivors than this, the tile is faster


class Bounds(NamedTuple):
    gaps: Array
    uppers: Array  # on the distance to the row's own centre
    lowers: Array  # (n, groups)


class _Batch(NamedTuple):
    """Rows whose bounds leave doubt, and the pairs of a row and a centre to measure for them."""

    rows: Array
    own: Array  # a lower bound on the distance to the row's own centre
    lowest: Array  # of the bounds that did not survive
    ends: Array  # of each row's pairs
    pair_rows: Array
    pair_centers: Array
    dots: Array
    lowers: Array
    uppers: Array


@helper
def _current(lowers: Array, row: int, plan: Plan, g: int) -> Any:
    stored = load(lowers, row * len(plan.travel) + g, SWEEP)
    return subtract_or_zero(stored, load(plan.travel_up, g, SWEEP))


@helper
def _as_distance(bounds: Any, plan: Plan) -> Any:
    return np.float32(least(bounds)) * np.float32(plan.unit * ROUND_DOWN)


@helper
def _stored(lower: float, plan: Plan, g: int) -> int:
    # The 0.01 covers the rounding of this sum, before it is truncated.
    units = lower * np.float32(ROUND_DOWN / plan.unit) + (at(plan.travel, g) - np.float32(0.01))
    return np.uint16(min(max(units, np.float32(0)), np.float32(FAR)))  # type: ignore[return-value]


@helper
def _measure(rows: CodedRows, batch: _Batch, count: int) -> None:
    """Bound the distance of each of the first `count` pairs from both sides."""
    if count == 0:
        return
    ids, targets = batch.pair_rows, batch.pair_centers
    store(ids, count, splat(at(ids, count - 1), TILE))
    store(targets, count, splat(at(targets, count - 1), TILE))
    multiply_pairs(rows, ids, targets, count, batch.dots)
    ours, theirs = rows.codes.sizes, rows.targets.sizes
    for first in range(0, count, TILE):
        steps = gather(ours, ids, first, 2, 0) * gather(theirs, targets, first, 2, 0)
        a, b = gather(ours, ids, first, 2, 1), gather(theirs, targets, first, 2, 1)
        estimates = (a + b) - convert(load(batch.dots, first, TILE), steps) * (steps * 2)
        error, slack = (a + b) * rows.error + UNDERFLOW, slack_of(rows, minimum(a, b))
        store(batch.lowers, first, square_root(maximum(estimates - error, 0)) * ROUND_DOWN - slack)
        store(batch.uppers, first, square_root(estimates + error) * ROUND_UP + slack)


@helper
def _sift(
    rows: CodedRows,
    plan: Plan,
    state: Bounds,
    new: Array,
    listed: Array,
    first: int,
    stop: int,
    batch: _Batch,
) -> tuple[int, int]:
    """Batch those of `listed[first:stop]` that neither their bounds nor their own distance settle.

    Returns their count, and how many distances that took.
    """
    width, count = len(plan.travel), 0
    for index in range(first, min(first + BATCH, stop)):
        ahead = at(listed, min(index + 8, stop - 1)) * width
        for g in range(0, min(width, 1024), 32):
            prefetch(state.lowers, ahead + g)
        row, bounds = at(listed, index), splat(np.uint16(FAR), SWEEP)
        for g in range(0, width, SWEEP):
            bounds = minimum(bounds, _current(state.lowers, row, plan, g))
        lowest = _as_distance(bounds, plan)
        put(state.gaps, row, (lowest - at(state.uppers, row)) * np.float32(ROUND_DOWN))
        put(batch.pair_rows, count, row)
        put(batch.lowest, count, lowest)
        count += not lowest > at(state.uppers, row)

    measured, count = count, 0
    for index in range(measured):
        put(batch.pair_centers, index, at(new, at(batch.pair_rows, index)))
        prefetch_code(rows.codes, at(batch.pair_rows, index))
    _measure(rows, batch, measured)
    for index in range(measured):
        row, upper = at(batch.pair_rows, index), at(batch.uppers, index)
        put(state.uppers, row, upper)
        put(state.gaps, row, (at(batch.lowest, index) - upper) * np.float32(ROUND_DOWN))
        put(batch.rows, count, row)
        put(batch.own, count, at(batch.lowers, index))
        count += not at(batch.lowest, index) > upper + plan.margin
    return count, measured


@helper
def _list_survivors(
    plan: Plan, state: Bounds, row: int, label: int, batch: _Batch, first: int
) -> tuple[int, Any]:
    """List the centres that a row's bounds leave, from pair `first` on.

    Returns where they end, or -1 if the tile would be faster, and the lowest other bound.
    """
    units = (at(state.uppers, row) + np.float32(plan.margin)) * np.float32(
        1 / plan.unit
    ) + np.float32(1)
    if not units < FAR:
        return -1, np.float32(0)
    listed, end, others = batch.pair_centers, first, splat(np.uint16(FAR), SWEEP)
    for g in range(0, len(plan.travel), SWEEP):
        bounds = _current(state.lowers, row, plan, g)
        alive = bounds <= np.uint16(units)
        others = minimum(others, where(alive, FAR, bounds))
        end = append_marked(listed, end, g, bits(alive))
    if (end - first) * plan.size > plan.most_pairs:
        return -1, np.float32(0)
    if plan.size > 1:  # from groups to their members
        groups, end = end - first, first
        for index in range(groups):
            put(batch.dots, index, at(listed, first + index))
        for index in range(groups):
            g = at(batch.dots, index)
            put(state.lowers, row * len(plan.travel) + g, FAR)
            for place in range(g * plan.size, min((g + 1) * plan.size, len(plan.order))):
                put(listed, end, at(plan.order, place))
                end += at(plan.order, place) != label
    store(batch.pair_rows, first, splat(row, 16))
    for pair in range(first + 16, end, 16):
        store(batch.pair_rows, pair, splat(row, 16))
    return end, _as_distance(others, plan)


@helper
def _decide(
    rows: CodedRows,
    centers: Centers,
    plan: Plan,
    state: Bounds,
    new: Array,
    batch: _Batch,
    index: int,
    close: Array,
) -> None:
    """Label a row of the batch from its measured pairs, and renew their bounds."""
    row, first, end = at(batch.rows, index), at(batch.ends, index), at(batch.ends, index + 1)
    label, base = np.int64(at(new, row)), row * len(plan.travel)
    own, leader = at(batch.own, index), -1
    best, second = own, np.float32(np.inf)
    for pair in range(first, end):
        lower, g = at(batch.lowers, pair), at(batch.pair_centers, pair)
        if plan.size == 1:
            put(state.lowers, base + g, _stored(lower, plan, g))
        else:
            g = at(plan.group_of, g)
            put(state.lowers, base + g, min(_stored(lower, plan, g), at(state.lowers, base + g)))
        leader = pair if lower < best else leader
        best, second = min(best, lower), min(second, max(best, lower))

    winner, upper = label, at(state.uppers, row)
    if leader >= 0:
        winner, upper = np.int64(at(batch.pair_centers, leader)), at(batch.uppers, leader)
    if not second > upper:
        put(close, 0, label)
        count = 1
        for pair in range(first, end):
            put(close, count, at(batch.pair_centers, pair))
            count += not at(batch.lowers, pair) > upper
        winner, second = decide_exactly(rows, centers, row, close, count), best
    if winner != label:
        g = at(plan.group_of, label)
        put(state.lowers, base + g, min(at(state.lowers, base + g), _stored(own, plan, g)))
        put(new, row, winner)
    if plan.size == 1:  # a larger group keeps a bound that is too low, until it is next measured
        put(state.lowers, base + winner, FAR)
    put(state.uppers, row, upper)
    put(state.gaps, row, (min(second, at(batch.lowest, index)) - upper) * np.float32(ROUND_DOWN))


@helper
def _score_in_tile(
    rows: CodedRows,
    centers: Centers,
    plan: Plan,
    state: Bounds,
    new: Array,
    tile: Tile,
    lines: Array,
) -> None:
    """Label a tile of rows, and make all their bounds afresh."""
    upper, lower, norms = nearest_in_tile(rows, centers, tile)
    offsets, slack = lowered(norms, centers), slack_of(rows, norms)
    store(tile.limits, 0, gap_between(upper, lower))
    store(tile.limits, TILE, square_root(upper) * ROUND_UP)
    write_lanes(tile, new, tile.labels, 0)
    write_lanes(tile, state.gaps, tile.limits, 0)
    write_lanes(tile, state.uppers, tile.limits, TILE)
    for lane in range(TILE):
        put(tile.scores, at(tile.labels, lane) * TILE + lane, np.inf)
    k, width = len(plan.order), len(plan.travel)
    for first in range(0, width, 16):
        for g in range(first, first + 16):
            units = splat(np.float32(FAR), TILE)
            if g * plan.size < k:
                closest = load(tile.scores, at(plan.order, g * plan.size) * TILE, TILE)
                for place in range(g * plan.size + 1, min((g + 1) * plan.size, k)):
                    closest = minimum(
                        closest, load(tile.scores, at(plan.order, place) * TILE, TILE)
                    )
                lower = square_root(maximum(closest + offsets, 0)) * ROUND_DOWN - slack
                # The 0.01 covers the rounding of this sum, before it is truncated.
                units = lower * (ROUND_DOWN / plan.unit) + (at(plan.travel, g) - np.float32(0.01))
                units = minimum(maximum(units, 0), FAR)
            bounds = convert(units, np.int32)
            if g & 1:  # two bounds to a word, which halves the transposing
                bounds = bounds << 16 | load(lines, (g - first) // 2 * TILE, TILE)
            store(lines, (g - first) // 2 * TILE, bounds)
        for lane in range(0, TILE, 8):
            for index, words in enumerate(transpose(load_eight(lines, lane))):
                store(
                    state.lowers,
                    at(tile.ids, lane + index) * width + first,
                    reinterpret(words, np.uint16),
                )


@Kernel
def assign_within_bounds(
    start: int,
    stop: int,
    scratch: Array,
    rows: CodedRows,
    centers: Centers,
    plan: Plan,
    state: Bounds,
    most_pairs: int,
    old: Array,
    new: Array,
) -> int:
    k, width = len(plan.order), len(plan.travel)
    tile, scratch = carve_tile(scratch, rows, centers)
    listed, scratch = carve(scratch, CHUNK + 2 * TILE, np.int64)
    lines, scratch = carve(scratch, 8 * TILE, np.int32)
    close, scratch = carve(scratch, k + 2, np.int32)
    batch, scratch = _carve_batch(scratch, most_pairs)

    if len(plan.rebate):
        for index in range(start * width, stop * width, SWEEP):
            rebate = load(plan.rebate, index % width, SWEEP)
            store(state.lowers, index, subtract_or_zero(load(state.lowers, index, SWEEP), rebate))

    distances = 0
    for chunk in range(start, stop, CHUNK):
        end = min(chunk + CHUNK, stop)
        for_tile = unsettled = list_unsettled(
            chunk, end, plan.wear, state.gaps, old, new, listed, 0
        )
        if len(plan.wear):
            for row in range(chunk, end):
                upper = at(state.uppers, row) + at(plan.shifts, at(old, row))
                put(state.uppers, row, upper * np.float32(ROUND_UP))
            for_tile = 0
            for first in range(0, unsettled, BATCH):
                doubtful, measured = _sift(rows, plan, state, new, listed, first, unsettled, batch)
                count = pairs = 0
                for index in range(doubtful):
                    row = at(batch.rows, index)
                    last, lowest = _list_survivors(plan, state, row, at(new, row), batch, pairs)
                    if last < 0:
                        put(listed, for_tile, row)
                        for_tile += 1
                        continue
                    put(batch.rows, count, row)
                    put(batch.own, count, at(batch.own, index))
                    put(batch.lowest, count, lowest)
                    count, pairs = count + 1, last
                    put(batch.ends, count, pairs)
                _measure(rows, batch, pairs)
                for index in range(count):
                    _decide(rows, centers, plan, state, new, batch, index, close)
                distances += measured + pairs

        for first in range(0, for_tile, TILE):
            take_listed(tile, listed, first, for_tile)
            _score_in_tile(rows, centers, plan, state, new, tile, lines)
        distances += for_tile * k
    return distances


@helper
def _carve_batch(scratch: Array, pairs: int) -> tuple[_Batch, Array]:
    rows, scratch = carve(scratch, BATCH + 1, np.int64)
    own, scratch = carve(scratch, BATCH + 1, np.float32)
    lowest, scratch = carve(scratch, BATCH + 1, np.float32)
    ends, scratch = carve(scratch, BATCH + 1, np.int64)
    pair_rows, scratch = carve(scratch, pairs, np.int64)
    pair_centers, scratch = carve(scratch, pairs, np.int32)
    dots, scratch = carve(scratch, pairs, np.int32)
    lowers, scratch = carve(scratch, pairs, np.float32)
    uppers, scratch = carve(scratch, pairs, np.float32)
    put(ends, 0, 0)
    return _Batch(rows, own, lowest, ends, pair_rows, pair_centers, dots, lowers, uppers), scratch
