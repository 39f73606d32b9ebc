"""Silhouettes, from the distances between rows. No distance outlives its block.

The rows are sorted so that they fall into *runs* which share their labels. `sum_distances` fills a
table with each row's summed distance to each run, and `write_silhouettes` turns that into scores.
Only one task ever writes a given cell, so the thread count cannot change it.
"""

from typing import Any, NamedTuple

import numpy as np

from .centers import Centers
from .compiling import helper
from .launch import Kernel
from .pointers import carve
from .rows import Array, DenseRows, Rows, SparseRows, by_layout, exact_distance, span
from .scores import score_tile
from .tiles import carve_tile, load_eight, store_transposed, take_run
from .vectors import (
    TILE,
    at,
    bits,
    load,
    lowest_bit,
    minimum,
    multiply_add,
    put,
    splat,
    square_root,
    store,
)

BLOCK = 256  # rows on each side of a task. No run of rows that it sums over crosses its edge

# A squared distance below this share of a squared length has lost digits, and is computed afresh.
_TRUSTED_SHARE = 1e-6
_COSINE_NOISE = 1e-14


class Points(NamedTuple):
    """What goes with the rows, which are padded to whole tiles with rows of no weight.

    Dense rows are cut into slabs of columns, one below the other, so that a tile fits in cache.
    """

    norms: Array  # squared lengths
    runs: Array  # the run of each row
    slab_norms: Array  # dense: the squared length of each line of the slabs
    origin: Array  # zeros, as many as a slab, or a sparse row, has columns
    cosine: bool


def pair_bytes(points: Points, most_tile_values: int) -> int:
    """Scratch for `sum_distances`, given the most values that a tile of rows stores in one slab."""
    width = len(points.origin)
    lines = min(width, most_tile_values) + 1
    return 8 * (BLOCK * BLOCK + TILE * (2 * BLOCK + lines + 8)) + 4 * (width + lines + BLOCK)


def _score_slabs(
    rows: DenseRows, points: Points, first: int, begin: int, end: int, out: Array, scratch: Array
) -> None:
    for slab in range(0, len(rows.values), len(points.norms)):
        lines = rows.values[slab + begin : slab + end]
        norms = points.slab_norms[slab + begin : slab + end]
        others = Centers(lines, norms, lines, norms, points.origin, 1.0, 0.0)
        tile, _ = carve_tile(scratch, rows, others)
        take_run(tile, slab + first, slab + first + TILE)
        own_norms = score_tile(rows, others, tile)
        for index in range(0, (end - begin) * TILE, TILE):
            so_far = load(out, index, TILE) + own_norms if slab else own_norms
            store(out, index, so_far + load(tile.scores, index, TILE))


def _score_stored(
    rows: SparseRows, points: Points, first: int, begin: int, end: int, out: Array, scratch: Array
) -> None:
    """Each column that the tile's rows use gets a line in a table. Line 0 is for all the rest."""
    d = len(points.origin)
    most_lines = min(d, at(rows.starts, first + TILE) - at(rows.starts, first)) + 1
    # `lines` is never cleared: an entry counts only if that line's owner points back to it.
    lines, scratch = carve(scratch, d, np.uint32)
    owners, scratch = carve(scratch, most_lines, np.int32)
    table, scratch = carve(scratch, most_lines * TILE, np.float64)
    zeros, used = splat(0.0, TILE), 0
    put(owners, 0, -1)
    store(table, 0, zeros)
    for lane in range(TILE):
        start, stop = span(rows, first + lane)
        for index in range(start, stop):
            column = at(rows.columns, index)
            line = _line_of(column, lines, owners, used)
            if line == 0:
                line = used = used + 1
                put(owners, line, column)
                put(lines, column, line)
                store(table, line * TILE, zeros)
            put(table, line * TILE + lane, -2 * at(rows.values, index))

    for other in range(begin, end):
        squares = load(points.norms, first, TILE) + at(points.norms, other)
        start, stop = span(rows, other)
        for index in range(start, stop):
            line = _line_of(at(rows.columns, index), lines, owners, used)
            squares = multiply_add(load(table, line * TILE, TILE), at(rows.values, index), squares)
        store(out, (other - begin) * TILE, squares)


@helper
def _line_of(column: int, lines: Array, owners: Array, used: int) -> int:
    line: Any = min(np.int64(at(lines, column)), used)
    return line * (at(owners, line) == column)


# Writes the squared distances from the tile of rows at `first` to each row from `begin` to `end`.
_score_pairs = by_layout(_score_slabs, _score_stored)


def _slab_distance(rows: DenseRows, points: Points, row: int, other: int) -> float:
    square = 0.0
    for slab in range(0, len(rows.values), len(points.norms)):
        square += exact_distance(rows, slab + row, rows.values, points.slab_norms, slab + other)
    return square


def _merged_distance(rows: SparseRows, points: Points, row: int, other: int) -> float:
    (a, a_stop), (b, b_stop) = span(rows, row), span(rows, other)
    square = 0.0
    while a < a_stop or b < b_stop:
        in_a = b == b_stop or (a < a_stop and at(rows.columns, a) <= at(rows.columns, b))
        in_b = a == a_stop or (b < b_stop and at(rows.columns, b) <= at(rows.columns, a))
        offset = (at(rows.values, a) if in_a else 0.0) - (at(rows.values, b) if in_b else 0.0)
        square += offset * offset
        a, b = a + in_a, b + in_b
    return square


_pair_distance = by_layout(_slab_distance, _merged_distance)


@helper
def _make_distances(
    rows: Rows, points: Points, first: int, begin: int, end: int, squares: Array
) -> None:
    own_norms = load(points.norms, first, TILE)
    for other in range(begin, end):
        index = (other - begin) * TILE
        found = load(squares, index, TILE)
        if points.cosine:  # 2 - 2 x·y, which also holds for a mean of unit rows, or for zeros
            store(squares, index, found - own_norms + (2 - at(points.norms, other)))
            continue
        store(squares, index, square_root(found))
        doubtful = bits(found < own_norms * _TRUSTED_SHARE)
        while doubtful:
            lane = lowest_bit(doubtful)
            doubtful &= doubtful - 1
            put(squares, index + lane, np.sqrt(_pair_distance(rows, points, first + lane, other)))


@helper
def _sum_runs(
    distances: Array, weights: Array, runs: Array, begin: int, end: int, table: Array
) -> None:
    total = splat(0.0, TILE)
    for other in range(begin, end):
        line = load(distances, (other - begin) * TILE, TILE)
        total = multiply_add(line, at(weights, other), total)
        if other + 1 == end or at(runs, other + 1) != at(runs, other):
            store(table, at(runs, other) * TILE, total)
            total = splat(0.0, TILE)


@Kernel
def sum_distances(
    start: int,
    stop: int,
    scratch: Array,
    rows: Rows,
    points: Points,
    tasks: Array,
    offset: int,
    table: Array,
) -> int:
    """Fill `table[(row - offset) // TILE, run, lane]`.

    A task is a block of rows, a block to measure them against, and whether the same distances
    should serve the second block too.
    """
    distances, scratch = carve(scratch, BLOCK * TILE, np.float64)
    mirror, scratch = carve(scratch, BLOCK * BLOCK, np.float64)
    for task in range(start, stop):
        low, high = at(tasks, 5 * task), at(tasks, 5 * task + 1)
        begin, end = at(tasks, 5 * task + 2), at(tasks, 5 * task + 3)
        mirrored = end - begin if at(tasks, 5 * task + 4) else 0
        for first in range(low, high, TILE):
            _score_pairs(rows, points, first, begin, end, distances, scratch)
            _make_distances(rows, points, first, begin, end, distances)
            sums = table[(first - offset) // TILE]
            _sum_runs(distances, rows.weights, points.runs, begin, end, sums)
            for j in range(0, mirrored, 8):
                for lane in range(0, TILE, 8):
                    corner = (j - j % TILE) * BLOCK + (first - low + lane) * TILE + j % TILE
                    store_transposed(mirror, corner, TILE, load_eight(distances, j * TILE + lane))
        for j in range(0, mirrored, TILE):
            sums = table[(begin + j - offset) // TILE]
            _sum_runs(mirror[j * BLOCK :], rows.weights, points.runs, low, high, sums)
    return 0


class Labelings(NamedTuple):
    """Several ways to cluster the same runs, with their clusters numbered in one sequence."""

    firsts: Array  # each labeling's first cluster, and the end of the last
    weights: Array  # of each cluster
    clusters: Array  # (labelings, runs)


@Kernel
def write_silhouettes(
    start: int,
    stop: int,
    scratch: Array,
    table: Array,
    offset: int,
    weights: Array,
    points: Points,
    labelings: Labelings,
    out: Array,
) -> int:
    """Write the silhouettes of the table's tiles of rows, a line for each labeling."""
    sums, scratch = carve(scratch, len(labelings.weights) * TILE, np.float64)
    spare, scratch = carve(scratch, 2 * TILE, np.float64)
    (count, n), runs = out.shape, table.shape[1]
    noise = _COSINE_NOISE if points.cosine else 0.0
    for tile in range(start, stop):
        first = offset + tile * TILE
        lanes = min(TILE, n - first)
        for labeling in range(count):
            low, high = at(labelings.firsts, labeling), at(labelings.firsts, labeling + 1)
            for cluster in range(low, high):
                store(sums, cluster * TILE, splat(0.0, TILE))
            for run in range(runs):
                index = at(labelings.clusters, labeling * runs + run) * TILE
                line = load(table, (tile * runs + run) * TILE, TILE)
                store(sums, index, load(sums, index, TILE) + line)
            for lane in range(lanes):
                own = at(labelings.clusters, labeling * runs + at(points.runs, first + lane))
                weight, total = at(weights, first + lane), at(sums, own * TILE + lane)
                if points.cosine and at(points.norms, first + lane) == 0:
                    total -= 2 * weight  # a row of zeros was counted as far from itself
                company = at(labelings.weights, own) - weight
                put(spare, lane, total / company if company > 0 else np.inf)
                put(sums, own * TILE + lane, np.inf)
            nearest = splat(np.inf, TILE)
            for cluster in range(low, high):
                means = load(sums, cluster * TILE, TILE) * (1 / at(labelings.weights, cluster))
                nearest = minimum(nearest, means)
            store(spare, TILE, nearest)
            for lane in range(lanes):
                within, between = at(spare, lane), at(spare, TILE + lane)
                larger = max(within, between)
                score = (between - within) / larger if noise < larger < np.inf else 0.0
                put(out, labeling * n + first + lane, min(max(score, -1.0), 1.0))
    return 0
