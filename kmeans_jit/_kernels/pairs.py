"""Silhouettes, from the distance between every two rows. No distance outlives its tile."""

from typing import NamedTuple

import numpy as np

from .centers import Centers
from .compiling import helper
from .launch import Kernel
from .rows import Array, DenseRows, Rows, SparseRows, by_layout, exact_distance, span
from .tiles import ALL_LANES, UNDERFLOW, carve_tile, score_tile, take_run
from .vectors import (
    TILE,
    at,
    bits,
    carve,
    load,
    lowest_bit,
    minimum,
    multiply_add,
    put,
    splat,
    square_root,
    store,
)

BAND = 4 * TILE  # rows that meet each panel while it is in cache
PANEL_ROWS = 512

# A squared distance below this share of a squared length has lost digits, and is computed afresh.
_TRUSTED_SHARE = 1e-6


class Labelings(NamedTuple):
    """Several ways to cluster the same rows, with their clusters numbered in one sequence.

    A *run* is a stretch of rows, inside one panel, that every labeling keeps together.
    """

    firsts: Array  # each labeling's first cluster, and the end of the last
    weights: Array  # of each cluster
    run_stops: Array
    run_clusters: Array  # (runs, labelings)
    row_runs: Array


def _dense_squares(
    rows: DenseRows, others: Centers, norms: Array, first: int, begin: int, end: int, scratch: Array
) -> tuple[Array]:
    padded = end + -end % 8
    panel = Centers(
        others.exact[begin:end],
        others.squares[begin:end],
        others.packed[begin:padded],
        others.norms[begin:padded],
        others.origin,
        others.scale,
        others.error,
    )
    tile, scratch = carve_tile(scratch, rows, panel)
    take_run(tile, first, len(rows.weights))
    own_norms = score_tile(rows, panel, tile)
    floor = own_norms * _TRUSTED_SHARE + UNDERFLOW
    for j in range(end - begin):
        squares = load(tile.scores, j * TILE, TILE) + own_norms
        store(tile.scores, j * TILE, squares)
        doubtful = ALL_LANES & ~bits(squares > floor)
        while doubtful:
            lane = lowest_bit(doubtful)
            doubtful &= doubtful - 1
            square = exact_distance(rows, at(tile.ids, lane), panel.exact, panel.squares, j)
            put(tile.scores, j * TILE + lane, square * panel.scale * panel.scale)
    return (tile.scores,)


@helper
def _merged_distance(rows: SparseRows, row: int, other: int) -> float:
    (a, a_stop), (b, b_stop) = span(rows, row), span(rows, other)
    square = 0.0
    while a < a_stop or b < b_stop:
        in_a = b == b_stop or (a < a_stop and at(rows.columns, a) <= at(rows.columns, b))
        in_b = a == a_stop or (b < b_stop and at(rows.columns, b) <= at(rows.columns, a))
        offset = (at(rows.values, a) if in_a else 0.0) - (at(rows.values, b) if in_b else 0.0)
        square += offset * offset
        a, b = a + in_a, b + in_b
    return square


def _sparse_squares(
    rows: SparseRows, others: int, norms: Array, first: int, begin: int, end: int, scratch: Array
) -> tuple[Array]:
    """`others` is the number of columns. Those that the tile's rows use get a line in a table."""
    count = min(TILE, len(rows.weights) - first)
    most_lines = min(others, at(rows.starts, first + count) - at(rows.starts, first))
    scores, scratch = carve(scratch, PANEL_ROWS * TILE, np.float64)
    # `lines` is never cleared: an entry counts only if that line's owner points back to it.
    lines, scratch = carve(scratch, others, np.uint32)
    owners, scratch = carve(scratch, most_lines + 1, np.int32)
    table, scratch = carve(scratch, (most_lines + 1) * TILE, np.float64)
    zeros, used = splat(0.0, TILE), 0
    put(owners, 0, -1)
    for lane in range(count):
        start, stop = span(rows, first + lane)
        for index in range(start, stop):
            column = at(rows.columns, index)
            line = min(np.int64(at(lines, column)), used)
            if at(owners, line) != column:
                line = used = used + 1
                put(owners, line, column)
                put(lines, column, line)
                store(table, line * TILE, zeros)
            put(table, line * TILE + lane, -2 * at(rows.values, index))

    store(table, 0, zeros)
    own_norms = load(norms, first, TILE)
    floor = own_norms * _TRUSTED_SHARE
    for other in range(begin, end):
        squares = own_norms + at(norms, other)
        start, stop = span(rows, other)
        for index in range(start, stop):
            column = at(rows.columns, index)
            line = min(np.int64(at(lines, column)), used)
            line *= at(owners, line) == column
            squares = multiply_add(load(table, line * TILE, TILE), at(rows.values, index), squares)
        store(scores, (other - begin) * TILE, squares)
        doubtful = ALL_LANES & bits(squares < floor)
        while doubtful:
            lane = lowest_bit(doubtful)
            doubtful &= doubtful - 1
            put(scores, (other - begin) * TILE + lane, _merged_distance(rows, first + lane, other))
    return (scores,)


# Squared distances from the tile of rows at `first` to each row from `begin` to `end`. They come
# in a tuple because code without reference counts may not return a bare array.
_panel_squares = by_layout(_dense_squares, _sparse_squares)


@Kernel
def write_silhouettes(
    start: int,
    stop: int,
    scratch: Array,
    rows: Rows,
    others: Centers | int,
    norms: Array,
    blanks: Array,
    labelings: Labelings,
    out: Array,
) -> int:
    """Write each row's silhouette under each labeling.

    Under the cosine metric, `blanks` is what each row's squared length lacks of 1, in the frame.
    Otherwise it is empty. It and `norms` need a tile of padding.
    """
    n, count, clusters = len(rows.weights), len(out), len(labelings.weights)
    sums, scratch = carve(scratch, clusters * BAND, np.float64)
    zeros = splat(0.0, TILE)
    for band in range(start, stop, BAND):
        band_stop = min(band + BAND, stop)
        for index in range(0, len(sums), TILE):
            store(sums, index, zeros)
        for begin in range(0, n, PANEL_ROWS):
            end = min(begin + PANEL_ROWS, n)
            for first in range(band, band_stop, TILE):
                (scores,) = _panel_squares(rows, others, norms, first, begin, end, scratch)
                own_blanks = load(blanks, first, TILE) if len(blanks) else zeros
                other = begin
                for run in range(
                    at(labelings.row_runs, begin), at(labelings.row_runs, end - 1) + 1
                ):
                    run_sum = zeros
                    while other < at(labelings.run_stops, run):
                        squares = load(scores, (other - begin) * TILE, TILE)
                        if len(blanks):
                            distances = squares + own_blanks + at(blanks, other)
                        else:
                            distances = square_root(squares)
                        run_sum = multiply_add(distances, at(rows.weights, other), run_sum)
                        other += 1
                    for labeling in range(count):
                        cluster = at(labelings.run_clusters, run * count + labeling)
                        index = (first - band) * clusters + cluster * TILE
                        store(sums, index, load(sums, index, TILE) + run_sum)
        for first in range(band, band_stop, TILE):
            _finish_tile(rows, labelings, blanks, sums[(first - band) * clusters :], first, out)
    return 0


@helper
def _finish_tile(
    rows: Rows, labelings: Labelings, blanks: Array, sums: Array, first: int, out: Array
) -> None:
    count, n = out.shape
    for labeling in range(count):
        for row in range(first, min(first + TILE, n)):
            own = at(labelings.run_clusters, at(labelings.row_runs, row) * count + labeling)
            weight, total = at(rows.weights, row), at(sums, own * TILE + row - first)
            if len(blanks):  # a row of zeros is at distance 1 from every row but itself
                total -= 2 * at(blanks, row) * weight
            company = at(labelings.weights, own) - weight
            put(out, labeling * n + row, total / company if company > 0 else np.nan)
            put(sums, own * TILE + row - first, np.inf)
        nearest = splat(np.inf, TILE)
        for cluster in range(at(labelings.firsts, labeling), at(labelings.firsts, labeling + 1)):
            means = load(sums, cluster * TILE, TILE) / at(labelings.weights, cluster)
            nearest = minimum(nearest, means)
        spent = at(labelings.firsts, labeling) * TILE
        store(sums, spent, nearest)
        for row in range(first, min(first + TILE, n)):
            within, between = at(out, labeling * n + row), at(sums, spent + row - first)
            score = (between - within) / max(within, between)
            put(out, labeling * n + row, score if score == score else 0.0)  # alone, or 0 / 0
