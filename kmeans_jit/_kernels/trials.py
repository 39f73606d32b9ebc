"""Kernels for k-means++: weigh trial centres, adopt one, and draw rows by squared distance.

`nearest` holds each row's exact squared distance to its closest seed, and `owners` that seed.
These kernels work on whole chunks of `chunk` rows, so their sums ignore the thread count.
"""

import numpy as np

from .centers import Centers
from .compiling import compiled, helper
from .launch import Kernel
from .rows import Array, Rows, exact_distance, prefetch_row
from .tiles import UNDERFLOW, carve_tile, lowered, score_tile, take_listed, take_run
from .vectors import (
    TILE,
    at,
    bits,
    carve,
    convert,
    count_from,
    gather,
    load,
    lowest_bit,
    maximum,
    minimum,
    multiply_add,
    put,
    splat,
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
    radii: Array,
    weight_unit: float,
    masks: Array,
    gains: Array,
) -> int:
    """Bound how much each trial would lower the potential, and mark the rows that it may take.

    `gains[c]` gets an upper bound for each trial over chunk c, then how far below it the truth
    can lie. Its units are the frame's, with weights divided by `weight_unit`.
    """
    count = len(trials.squares)
    tile, scratch = carve_tile(scratch, rows, trials)
    listed, scratch = carve(scratch, chunk + 2 * TILE, np.int64)
    sums, scratch = carve(scratch, count * TILE, np.float32)
    zeros = splat(np.float32(0), TILE)
    for c in range(start, stop):
        exposed = 0
        for row in range(c * chunk, min((c + 1) * chunk, len(nearest))):
            put(masks, row, 0)
            put(listed, exposed, row)
            exposed += at(nearest, row) > (at(radii, at(owners, row)) if len(radii) else 0.0)
        for trial in range(count):
            store(sums, trial * TILE, zeros)
        doubt = zeros
        for first in range(0, exposed, TILE):
            take_listed(tile, listed, first, exposed)
            norms = score_tile(rows, trials, tile)
            current = gather(nearest, tile.ids, 0, 1, 0) * (trials.scale**2 * (1 + 2.0**-21))
            current = convert(current, np.float32)
            weights = splat(1 / weight_unit, TILE)
            if len(rows.weights):
                weights = gather(rows.weights, tile.ids, 0, 1, 0) / weight_unit
            shares = where(
                count_from(np.int32(0), TILE) < exposed - first, convert(weights, np.float32), 0
            )
            offsets = lowered(norms, trials)
            marks = where(norms < np.inf, splat(np.int32(0), TILE), 255)  # a row out of the frame
            for trial in range(count):
                gain = current - (load(tile.scores, trial * TILE, TILE) + offsets)
                marks = marks | where(gain > 0, splat(np.int32(trial_bit(trial)), TILE), 0)
                so_far = load(sums, trial * TILE, TILE)
                store(sums, trial * TILE, multiply_add(maximum(gain, 0), shares, so_far))
            error = norms * (6 * trials.error) + current * (4 * trials.error + 1e-5)
            doubt = doubt + where(marks != 0, error * (shares + UNDERFLOW) + 4 * UNDERFLOW, 0)
            store(tile.labels, 0, marks)
            for lane in range(TILE):
                put(masks, at(tile.ids, lane), at(tile.labels, lane))
        for trial in range(count):
            gains[c, trial] = total(load(sums, trial * TILE, TILE))
        gains[c, count] = total(doubt)
    return 0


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
def adopt_trial(
    start: int,
    stop: int,
    scratch: Array,
    rows: Rows,
    centers: Array,
    squares: Array,
    trial: int,
    seed: int,
    chunk: int,
    nearest: Array,
    owners: Array,
    masks: Array,
    sums: Array,
) -> int:
    """Make a trial seed number `seed`, and write each chunk's exact potential to `sums`.

    With a negative `seed` only the sums are written. The first seed takes every row.
    """
    listed, scratch = carve(scratch, chunk, np.int64)
    spare, scratch = carve(scratch, chunk, np.float64)
    bit = trial_bit(trial)
    for c in range(start, stop):
        first, last = c * chunk, min((c + 1) * chunk, len(nearest))
        count, whole = 0, (last - (last - first) % 32 if seed else first)
        for index in range(first, whole, 32):
            marked = bits((load(masks, index, 32) & bit) != 0)
            while marked:
                put(listed, count, index + lowest_bit(marked))
                marked &= marked - 1
                count += 1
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
            if seed and index + 4 < count:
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
