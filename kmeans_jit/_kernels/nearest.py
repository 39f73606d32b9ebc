"""Finds nearest centres. Scores are only a filter: what they cannot decide is measured exactly."""

from typing import Any

import numpy as np

from .centers import Centers
from .compiling import helper
from .rows import (
    Array,
    Rows,
    by_layout,
    exact_distance,
    scale_of,
)
from .scores import UNDERFLOW, lowered, score_tile, slack_of
from .tiles import ALL_LANES, Tile, is_coded
from .vectors import (
    TILE,
    at,
    bits,
    load,
    lowest_bit,
    maximum,
    minimum,
    put,
    reinterpret,
    splat,
    square_root,
    store,
    where,
)

_RUN = 64  # centres that the low bits of a score can tell apart
_INFINITY_BITS = 0x7F800000


_longest = by_layout(lambda rows: np.inf, lambda rows: np.inf, lambda rows: at(rows.longest, 0))


@helper
def _raised(rows: Rows, lower: Any, norms: Any, centers: Centers) -> Any:
    """An upper bound on a squared distance from a lower one, whose low bits may be lost."""
    lower = maximum(lower, 0) * (1 + _RUN * 2.0**-22) + 4 * UNDERFLOW
    theirs = (lower + norms) * (2 / max(1 - 6 * centers.error, 0.0))  # |c|² ≤ 2|x|² + 2|x - c|²
    return lower + (norms + minimum(_longest(rows), theirs)) * (2 * centers.error)


@helper
def decide_exactly(rows: Rows, centers: Centers, row: int, listed: Array, count: int) -> Any:
    """The nearest of the listed centres, the lowest on a tie. -1 if no distance is finite."""
    if scale_of(rows, row) == 0:
        return 0  # a row of zeros has no direction
    best, label = np.inf, np.int64(-1)
    for index in range(count):
        j = np.int64(at(listed, index))
        distance = exact_distance(rows, row, centers.exact, centers.squares, j)
        if distance < best or (distance == best and j < label):
            best, label = distance, j
    return label


@helper
def nearest_in_tile(rows: Rows, centers: Centers, tile: Tile) -> tuple[Any, Any, Any]:
    """Write each lane's nearest centre to `tile.labels`.

    Returns an upper bound on the squared distance to it, a lower bound on that to any other, and
    the rows' squared lengths.
    """
    norms = score_tile(rows, centers, tile)
    offsets = lowered(norms, centers)
    k = len(centers.squares)

    # Floats order as their bits do, so a score can carry its centre in its lowest bits, and three
    # integer instructions keep the best two. Two negative scores would swap, but count as a tie.
    best = second = splat(np.int32(_INFINITY_BITS), TILE)
    runs = splat(np.int32(0), TILE)
    for first in range(0, k, _RUN):
        before, place = best, splat(np.int32(0), TILE)
        for j in range(first, min(first + _RUN, k)):
            key = reinterpret(load(tile.scores, j * TILE, TILE) + offsets, np.int32) & -_RUN | place
            second = minimum(second, maximum(best, key))
            best = minimum(best, key)
            place = place + 1
        runs = where(best < before, splat(np.int32(first), TILE), runs)
    store(tile.labels, 0, runs + (best & (_RUN - 1)))
    upper = _raised(rows, reinterpret(best & -_RUN, np.float32), norms, centers)
    lower = reinterpret(second & -_RUN, np.float32)

    limits = upper  # a centre that scores above this is not the nearest
    sure = lower > limits
    if is_coded(rows):
        slack = slack_of(rows, norms)
        upper = square_root(upper) * (1 + 1e-6) + slack
        upper, limits = upper * upper, (upper + slack) * (upper + slack)
        sure = lower > limits
        lower = maximum(square_root(lower) * (1 - 1e-6) - slack, 0)
        lower = lower * lower

    unsure = ALL_LANES & ~bits(sure)
    if unsure:
        lower = where(sure, lower, 0)
        store(tile.limits, 0, limits)
        store(tile.limits, TILE, offsets)
        while unsure:
            lane, count = lowest_bit(unsure), 0
            unsure &= unsure - 1
            limit, offset = at(tile.limits, lane), at(tile.limits, TILE + lane)
            for j in range(k):
                put(tile.listed, count, j)
                count += not at(tile.scores, j * TILE + lane) + offset > limit
            label = decide_exactly(rows, centers, at(tile.ids, lane), tile.listed, count)
            put(tile.labels, lane, label)
    return upper, lower, norms
