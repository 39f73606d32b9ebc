"""Kernels for k-means++: weigh trial centres, adopt one, and draw rows by squared distance.

`nearest` holds each row's exact squared distance to its closest seed, and `owners` that seed.
These kernels work on whole chunks of `chunk` rows, so their sums ignore the thread count.
"""

import numpy as np

from .centers import Centers
from .compiling import compiled, helper
from .launch import Kernel, Launch
from .pointers import carve
from .rows import Array, Rows, add_up, append_marked, exact_distance, prefetch_row, read_cost
from .scores import UNDERFLOW, lowered, score_tile, slack_of
from .sums import NO_LABELS
from .tiles import carve_tile, is_coded, read_lanes, take_listed, take_run, write_lanes
from .vectors import (
    TILE,
    at,
    bits,
    convert,
    count_from,
    gather,
    load,
    maximum,
    minimum,
    multiply_add,
    put,
    splat,
    square_root,
    store,
    total,
    where,
)


@helper
def trial_bit(trial: int) -> int:
    return 1 << min(trial, 7)  # later trials share the last bit of the mask


@Kernel
def find_safe_radii(
    start: int, stop: int, scratch: Array, seeds: Rows, trials: Centers, radii: Array
) -> int:
    """No trial can take a row from its seed if the row's squared distance is within this."""
    tile, scratch = carve_tile(scratch, seeds, trials)
    for first in range(start, stop, TILE):
        take_run(tile, first, stop)
        offsets = lowered(score_tile(seeds, trials, tile), trials)
        closest = load(tile.scores, 0, TILE)
        for trial in range(1, len(trials.squares)):
            closest = minimum(closest, load(tile.scores, trial * TILE, TILE))
        half_way = convert(maximum(closest + offsets, 0), np.float64) * (0.25 / trials.scale**2)
        store(radii, first, half_way)
    return 0


@Kernel
def weigh_trials(
    start: int,
    stop: int,
    scratch: Array,
    rows: Rows,
    trials: Centers,
    chunk: int,
    nearest: Array,
    owners: Array,
    masks: Array,
    radii: Array,
    weight_unit: float,
    gains: Array,
) -> int:
    """Bound how much each trial would lower the potential, and mark the rows that it may take.

    `gains[c]` gets an upper bound for each trial over chunk c, then a lower one. Its units are
    the frame's, with weights divided by `weight_unit`.
    """
    count = len(trials.squares)
    tile, scratch = carve_tile(scratch, rows, trials)
    listed, scratch = carve(scratch, chunk + 2 * TILE, np.int64)
    sums, scratch = carve(scratch, 2 * count * TILE, np.float32)
    for c in range(start, stop):
        exposed = _list_exposed(
            nearest, owners, radii, c * chunk, min((c + 1) * chunk, len(nearest)), masks, listed
        )
        for line in range(2 * count):
            store(sums, line * TILE, splat(np.float32(0), TILE))
        for first in range(0, exposed, TILE):
            take_listed(tile, listed, first, exposed)
            norms = score_tile(rows, trials, tile)
            current = read_lanes(tile, nearest) * (trials.scale**2 * (1 + 2.0**-21))
            current = convert(current, np.float32)
            shares = splat(np.float32(1 / weight_unit), TILE)
            if len(rows.weights):
                shares = convert(read_lanes(tile, rows.weights) / weight_unit, np.float32)
            shares = where(count_from(np.int32(0), TILE) < exposed - first, shares, 0)
            error = norms * (6 * trials.error) + current * (4 * trials.error + 1e-6) + 4 * UNDERFLOW
            if is_coded(rows):
                blurred = square_root(current) * (1 + 1e-6) + slack_of(rows, norms)
                blurred = blurred * blurred
                current, error = blurred, error + (blurred - current) * 2
            current = current - lowered(norms, trials)
            marks = where(norms < np.inf, splat(np.int32(0), TILE), 255)  # a row out of the frame
            for trial in range(count):
                gain, line = current - load(tile.scores, trial * TILE, TILE), 2 * trial * TILE
                marks = marks | where(gain > 0, splat(np.int32(trial_bit(trial)), TILE), 0)
                store(sums, line, multiply_add(maximum(0, gain), shares, load(sums, line, TILE)))
                least_gain, line = maximum(gain - error, 0), line + TILE
                store(sums, line, multiply_add(least_gain, shares, load(sums, line, TILE)))
            store(tile.labels, 0, marks)
            write_lanes(tile, masks, tile.labels, 0)
        for line in range(2 * count):
            gains[c, line] = total(load(sums, line * TILE, TILE))
    return 0


@helper
def _list_exposed(
    nearest: Array, owners: Array, radii: Array, start: int, stop: int, masks: Array, listed: Array
) -> int:
    """List the rows that lie outside their seed's safe radius, and clear every mask."""
    count, whole = 0, stop - (stop - start) % TILE
    for first in range(start, whole, TILE):
        store(masks, first, splat(np.uint8(0), TILE))
        safe = gather(radii, owners, first, 1, 0) if len(radii) else splat(0.0, TILE)
        count = append_marked(listed, count, first, bits(load(nearest, first, TILE) > safe))
    for row in range(whole, stop):
        put(masks, row, 0)
        put(listed, count, row)
        count += at(nearest, row) > 0
    return count


@helper
def _weighted_sum(values: Array, first: int, count: int, weights: Array, start: int) -> float:
    sums, whole = splat(0.0, 16), count - count % 16
    for index in range(0, whole, 16):
        terms = load(values, first + index, 16)
        sums = sums + (terms * load(weights, start + index, 16) if len(weights) else terms)
    result = total(sums)
    for index in range(whole, count):
        result += at(values, first + index) * (at(weights, start + index) if len(weights) else 1.0)
    return result


@Kernel
def sum_marked_chunks(
    start: int, stop: int, scratch: Array, chunk: int, nearest: Array, weights: Array, sums: Array
) -> int:
    """Write the potential of each chunk whose entry in `sums` is negative."""
    for c in range(start, stop):
        if sums[c] < 0:
            count = min(chunk, len(nearest) - c * chunk)
            sums[c] = _weighted_sum(nearest, c * chunk, count, weights, c * chunk)
    return 0


def plan_adopting(
    rows: Rows, trials: Centers, choice: Array, chunk: int, nearest: Array, *state: Array
) -> Launch:
    """`_adopt`, whose `owners`, `masks` and `sums` are the `state`."""
    cost = min(chunk, len(nearest)) * (3 + read_cost(rows) / 8)
    arguments = (rows, trials.exact, trials.squares, choice, chunk, nearest, *state)
    return _adopt.plan(len(state[-1]), cost, 16 * chunk, *arguments)


def potential_with(
    rows: Rows, trials: Centers, trial: int, chunk: int, nearest: Array, masks: Array
) -> float:
    """The exact potential that a trial would leave, if it can take only the marked rows."""
    choice, sums = np.array([trial, -1], np.int64), np.empty(-(-len(nearest) // chunk))
    plan_adopting(rows, trials, choice, chunk, nearest, NO_LABELS, masks, sums)()
    return add_up(sums)


@Kernel
def _adopt(
    start: int,
    stop: int,
    scratch: Array,
    rows: Rows,
    centers: Array,
    squares: Array,
    choice: Array,
    chunk: int,
    nearest: Array,
    owners: Array,
    masks: Array,
    sums: Array,
) -> int:
    """Make trial `choice[0]` seed number `choice[1]`, and write each chunk's potential to `sums`.

    With a negative seed only the sums are written. The first seed takes every row.
    """
    listed, scratch = carve(scratch, chunk + 4, np.int64)
    spare, scratch = carve(scratch, chunk, np.float64)
    trial, seed = choice[0], choice[1]
    bit = trial_bit(trial)
    for c in range(start, stop):
        first, last = c * chunk, min((c + 1) * chunk, len(nearest))
        count, whole = 0, (last - (last - first) % 32 if seed else first)
        for index in range(first, whole, 32):
            marked = bits((load(masks, index, 32) & bit) != 0)
            if marked:
                count = append_marked(listed, count, index, marked)
        for row in range(whole, last):
            put(listed, count, row)
            count += seed == 0 or (at(masks, row) & bit) != 0
        if count == 0 and seed > 0:
            continue

        updated = nearest[first:last]
        if seed < 0:
            updated = spare
            for row in range(first, last):
                put(spare, row - first, at(nearest, row))
        for index in range(count):
            if (seed or centers.shape[1] >= 16) and index + 4 < count:
                prefetch_row(rows, at(listed, index + 4))
            row = at(listed, index)
            distance = exact_distance(rows, row, centers, squares, trial)
            if seed == 0 or distance < at(nearest, row):
                put(updated, row - first, distance)
                if seed >= 0:
                    put(owners, row, seed)
        sums[c] = _weighted_sum(updated, 0, last - first, rows.weights, first)
    return 0


@compiled
def locate(
    targets: Array,
    chunk: int,
    sums: Array,
    nearest: Array,
    weights: Array,
    offset: int,
    found: Array,
) -> None:
    """For each target, find the row where the running sum of weight × `nearest` reaches it.

    That row's own term is never zero, even where rounding leaves the sum short of the target.
    """
    c, before, last_chunk = 0, 0.0, len(sums) - 1
    while last_chunk > 0 and sums[last_chunk] == 0:
        last_chunk -= 1
    for index in range(len(targets)):
        target = targets[index]
        if target < before:
            c, before = 0, 0.0
        while c < last_chunk and (before + sums[c] < target or sums[c] == 0):
            before += sums[c]
            c += 1
        running = before
        for row in range(c * chunk, min((c + 1) * chunk, len(nearest))):
            term = at(nearest, row) * (at(weights, row) if len(weights) else 1.0)
            if term > 0:
                found[index] = offset + row
                running += term
                if running >= target:
                    break
