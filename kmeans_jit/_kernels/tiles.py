"""The distance tile: TILE rows against every centre, with one row in each vector lane.

`score_tile` writes `scores[j * TILE + lane] = |c_j|² - 2 x·c_j`, in the frame, and returns |x|².
Their sum is a squared distance with a known error, so it is only a filter: `nearest_in_tile`
gives the rows that it cannot decide to `exact_distance`. For coded rows it is the squared distance
between the codes, and its root is within `slack_of` of the true one.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from .centers import PANEL, Centers
from .codes import SHORTEST, encode_eight, prefetch_code
from .compiling import helper
from .rows import (
    Array,
    CodedRows,
    Codes,
    DenseRows,
    Rows,
    SparseRows,
    by_layout,
    exact_distance,
    prefetch_row,
    read_cost,
    read_eight,
    read_one,
    scale_of,
    span,
)
from .vectors import (
    FAST_WORD_PRODUCTS,
    TILE,
    add_word_products,
    at,
    bits,
    carve,
    convert,
    count_from,
    decode,
    gather,
    load,
    lowest_bit,
    maximum,
    minimum,
    multiply_add,
    prefetch,
    put,
    reinterpret,
    shaped,
    splat,
    splat_registers,
    square_root,
    store,
    total,
    totals,
    transpose,
    where,
    wider_float,
    width,
)

UNDERFLOW = 1e-30  # in the frame, covers all that flushing to zero can lose
ALL_LANES = 2**TILE - 1
_MOST_ALONG_ROWS = 24  # centres; with more, transposing the rows repays itself
_RUN = 64  # centres that the low bits of a score can tell apart
_INFINITY_BITS = 0x7F800000


class Tile(NamedTuple):
    """A thread's working space."""

    ids: Array  # the row in each lane, then the rows of the next tile
    multipliers: Array
    columns: Array  # dense: the rows transposed, in the frame, times -2. Sparse: one row's scores
    scores: Array
    labels: Array
    limits: Array
    listed: Array  # centres to check exactly
    coding: Array  # bytes for coding rows in passing


def tile_bytes(rows: Rows, centers: Centers) -> int:
    k, d, layout = len(centers.norms), len(centers.origin), type(rows)
    size = 8 * (TILE * k + k + 5 * TILE + (k if layout is SparseRows else TILE * (d + 8)))
    return size + _coding_bytes(d) if layout is CodedRows else size


@register_jitable
def _coding_bytes(d: int) -> int:
    return (2 * TILE + 32) * (d + 16) + 8 * TILE + 512


def tile_cost(rows: Rows, centers: Centers) -> float:
    """Rough cycles to score one row."""
    values = read_cost(rows)
    return 6 + values + len(centers.squares) * (values + 4) / 16


is_coded = by_layout(lambda rows: False, lambda rows: False, lambda rows: True)


@helper
def carve_tile(scratch: Array, rows: Rows, centers: Centers) -> tuple[Tile, Array]:
    dtype, k = centers.norms.dtype, len(centers.norms)
    ids, scratch = carve(scratch, 2 * TILE, np.int64)
    multipliers, scratch = carve(scratch, TILE, wider_float(rows.values, centers.norms))
    columns, scratch = carve(
        scratch, TILE * (len(centers.origin) + 8) if rows.values.ndim == 2 else k, dtype
    )
    scores, scratch = carve(scratch, TILE * k, dtype)
    labels, scratch = carve(scratch, TILE, np.int32)
    limits, scratch = carve(scratch, 2 * TILE, np.float32)
    listed, scratch = carve(scratch, k, np.int32)
    coding, scratch = carve(
        scratch, _coding_bytes(len(centers.origin)) if is_coded(rows) else 0, np.uint8
    )
    return Tile(ids, multipliers, columns, scores, labels, limits, listed, coding), scratch


@helper
def take_run(tile: Tile, first: int, stop: int) -> None:
    """Put consecutive rows in the lanes. Spare lanes repeat the last row."""
    store(tile.ids, 0, minimum(count_from(first, TILE), stop - 1))
    store(tile.ids, TILE, minimum(count_from(first + TILE, TILE), stop - 1))


@helper
def take_listed(tile: Tile, listed: Array, first: int, stop: int) -> None:
    """Put listed rows in the lanes. The list needs room for two tiles past `stop`."""
    last = at(listed, stop - 1)
    for lane in (0, TILE):
        wanted = count_from(first + lane, TILE) < stop
        store(tile.ids, lane, where(wanted, load(listed, first + lane, TILE), last))


@helper
def _in_a_run(tile: Tile) -> bool:
    return at(tile.ids, TILE - 1) - at(tile.ids, 0) == TILE - 1 and at(tile.ids, TILE - 2) != at(
        tile.ids, TILE - 1
    )


@helper
def read_lanes(tile: Tile, array: Array) -> Any:
    """Each lane's entry of a per-row array. Here and below, the lanes' rows must ascend."""
    if _in_a_run(tile):
        return load(array, at(tile.ids, 0), TILE)
    return gather(array, tile.ids, 0, 1, 0)


@helper
def write_lanes(tile: Tile, array: Array, lanes: Array, first: int) -> None:
    """Copy `lanes[first:first + TILE]` to each lane's entry of a per-row array."""
    if _in_a_run(tile):
        store(array, at(tile.ids, 0), load(lanes, first, TILE))
    else:
        for lane in range(TILE):
            put(array, at(tile.ids, lane), at(lanes, first + lane))


@helper
def load_eight(scores: Array, index: int) -> Any:
    """Eight lanes of eight consecutive lines of a tile."""
    return (
        load(scores, index, 8),
        load(scores, index + TILE, 8),
        load(scores, index + 2 * TILE, 8),
        load(scores, index + 3 * TILE, 8),
        load(scores, index + 4 * TILE, 8),
        load(scores, index + 5 * TILE, 8),
        load(scores, index + 6 * TILE, 8),
        load(scores, index + 7 * TILE, 8),
    )


@helper
def store_transposed(target: Array, index: int, stride: int, eight: Any) -> None:
    """Store the transpose of eight 8-lane vectors, with `stride` between its lines."""
    lines = transpose(eight)
    store(target, index, lines[0])
    store(target, index + stride, lines[1])
    store(target, index + 2 * stride, lines[2])
    store(target, index + 3 * stride, lines[3])
    store(target, index + 4 * stride, lines[4])
    store(target, index + 5 * stride, lines[5])
    store(target, index + 6 * stride, lines[6])
    store(target, index + 7 * stride, lines[7])


@helper
def _framed(values: Array, t: int, origin: Any, tile: Tile, lane: int) -> Any:
    stored = decode(load(values, at(tile.ids, lane) * values.shape[1] + t, 8))
    return convert((convert(stored, origin) - origin) * at(tile.multipliers, lane), tile.columns)


def _score_dense(rows: DenseRows, centers: Centers, tile: Tile) -> Any:
    store(tile.multipliers, 0, splat(-2 * centers.scale, TILE))
    if len(rows.scales):
        store(tile.multipliers, 0, gather(rows.scales, tile.ids, 0, 1, 0) * (-2 * centers.scale))
    d, k = rows.values.shape[1], len(centers.squares)
    if d >= 24 * ((k + 7) // 8) ** 2:  # too few centres to repay a transposition
        return _score_along_rows(rows, centers, tile)
    _transpose_rows(rows, centers, tile)
    return _score_across_rows(rows, centers, tile)


@helper
def _add_products(x: Any, packed: Array, index: int, sums: Any) -> Any:
    stride = packed.shape[1]
    return (
        multiply_add(x, load(packed, index, 8), sums[0]),
        multiply_add(x, load(packed, index + stride, 8), sums[1]),
        multiply_add(x, load(packed, index + 2 * stride, 8), sums[2]),
        multiply_add(x, load(packed, index + 3 * stride, 8), sums[3]),
        multiply_add(x, load(packed, index + 4 * stride, 8), sums[4]),
        multiply_add(x, load(packed, index + 5 * stride, 8), sums[5]),
        multiply_add(x, load(packed, index + 6 * stride, 8), sums[6]),
        multiply_add(x, load(packed, index + 7 * stride, 8), sums[7]),
    )


@helper
def _score_along_rows(rows: DenseRows, centers: Centers, tile: Tile) -> Any:
    """One row against eight centres at a time, with columns in the lanes."""
    values, packed, lines = rows.values, centers.packed, tile.columns
    d, stride, zeros = values.shape[1], packed.shape[1], convert(splat(0.0, 8), lines)
    lead = 2 if d >= 256 else 8  # rows ahead to fetch
    for j in range(0, len(centers.squares), 8):
        for lane in range(TILE):
            ahead = at(tile.ids, lane + lead) * d
            sums, squares = (zeros, zeros, zeros, zeros, zeros, zeros, zeros, zeros), zeros
            for t in range(0, d - 7, 8):
                prefetch(values, ahead + t)
                x = _framed(
                    values, t, convert(load(centers.origin, t, 8), tile.multipliers), tile, lane
                )
                sums, squares = (
                    _add_products(x, packed, j * stride + t, sums),
                    multiply_add(x, x, squares),
                )
            if d % 8:  # a last window, less the columns that it shares with the one before
                x = _framed(
                    values,
                    d - 8,
                    convert(load(centers.origin, d - 8, 8), tile.multipliers),
                    tile,
                    lane,
                )
                x = where(count_from(d % 8, 8) >= 8, x, 0)
                sums, squares = (
                    _add_products(x, packed, j * stride + d - 8, sums),
                    multiply_add(x, x, squares),
                )
            store(lines, lane % 8 * TILE + lane // 8 * 8, totals(sums) + load(centers.norms, j, 8))
            put(lines, 8 * TILE + lane, total(squares))
        for lane in range(0, TILE, 8):
            store_transposed(tile.scores, j * TILE + lane, TILE, load_eight(lines, lane))
    return load(lines, 8 * TILE, TILE) * 0.25


@helper
def _transpose_rows(rows: DenseRows, centers: Centers, tile: Tile) -> None:
    values, columns, multipliers = rows.values, tile.columns, tile.multipliers
    d = values.shape[1]
    if d < 8:
        for t in range(d):
            column = convert(decode(gather(values, tile.ids, 0, d, t)), multipliers)
            store(columns, t * TILE, (column - at(centers.origin, t)) * load(multipliers, 0, TILE))
    else:
        for lane in range(0, TILE, 8):
            for first in range(0, d, 8):
                t = min(first, d - 8)  # the last window overlaps the one before
                origin = convert(load(centers.origin, t, 8), multipliers)
                eight = (
                    _framed(values, t, origin, tile, lane),
                    _framed(values, t, origin, tile, lane + 1),
                    _framed(values, t, origin, tile, lane + 2),
                    _framed(values, t, origin, tile, lane + 3),
                    _framed(values, t, origin, tile, lane + 4),
                    _framed(values, t, origin, tile, lane + 5),
                    _framed(values, t, origin, tile, lane + 6),
                    _framed(values, t, origin, tile, lane + 7),
                )
                store_transposed(columns, t * TILE + lane, TILE, eight)


@helper
def _score_across_rows(rows: DenseRows, centers: Centers, tile: Tile) -> Any:
    """The register tile: all the rows against PANEL centres at a time."""
    packed, stride, columns = centers.packed, centers.packed.shape[1], tile.columns
    d, k = rows.values.shape[1], len(centers.squares)
    # The next tile's rows are fetched between panels, unless the hardware will keep up alone.
    in_a_run = at(tile.ids, 2 * TILE - 1) - at(tile.ids, TILE) < 2 * TILE
    ahead = 2 * TILE if in_a_run and d * rows.values.itemsize < 64 else TILE
    share = 1 if k >= PANEL * TILE else TILE // 4 if k > 3 * PANEL else TILE // 2
    for j in range(0, k, PANEL):
        for _ in range(min(share, 2 * TILE - ahead)):
            prefetch_row(rows, at(tile.ids, ahead))
            ahead += 1
        lanes = splat_registers(at(centers.norms, j))
        for lane in range(0, TILE, width(lanes)):
            s0, s1 = lanes, splat(at(centers.norms, j + 1), lanes)
            s2, s3 = splat(at(centers.norms, j + 2), lanes), splat(at(centers.norms, j + 3), lanes)
            for t in range(d):
                x = load(columns, t * TILE + lane, lanes)
                s0 = multiply_add(x, at(packed, j * stride + t), s0)
                s1 = multiply_add(x, at(packed, (j + 1) * stride + t), s1)
                s2 = multiply_add(x, at(packed, (j + 2) * stride + t), s2)
                s3 = multiply_add(x, at(packed, (j + 3) * stride + t), s3)
            store(tile.scores, j * TILE + lane, s0)
            store(tile.scores, (j + 1) * TILE + lane, s1)
            store(tile.scores, (j + 2) * TILE + lane, s2)
            store(tile.scores, (j + 3) * TILE + lane, s3)

    even = odd = convert(splat(0.0, TILE), columns)
    for t in range(d):
        x = load(columns, t * TILE, TILE)
        even, odd = odd, multiply_add(x, x, even)
    return (even + odd) * 0.25


@helper
def _sparse_panel(rows: SparseRows, row: int, centers: Centers, j: int, zeros: Any) -> Any:
    """One row's scores for as many centres, from j on, as `zeros` has lanes."""
    start, stop = span(rows, row)
    d, stride = centers.packed.shape
    multiplier = -2 * centers.scale * scale_of(rows, row)
    run = int(np.sqrt(d)) + 1
    scores = load(centers.norms, j, zeros)
    for first in range(start, stop, run):
        sums = zeros
        for index in range(first, min(first + run, stop)):
            line = load(centers.packed, at(rows.columns, index) * stride + j, zeros)
            sums = multiply_add(line, at(rows.values, index) * multiplier, sums)
        scores = scores + sums
    return scores


def _score_sparse(rows: SparseRows, centers: Centers, tile: Tile) -> Any:
    k = len(centers.norms)
    zero = tile.scores.dtype.type(0)
    for lane in range(TILE):
        row = at(tile.ids, lane)
        prefetch_row(rows, at(tile.ids, lane + 2))
        for j in range(0, k - k % 64, 64):
            store(tile.columns, j, _sparse_panel(rows, row, centers, j, splat(zero, 64)))
        for j in range(k - k % 64, k - k % 64 % 24, 24):
            store(tile.columns, j, _sparse_panel(rows, row, centers, j, splat(zero, 24)))
        for j in range(k - k % 64 % 24, k, 8):
            store(tile.columns, j, _sparse_panel(rows, row, centers, j, splat(zero, 8)))
        for j in range(k):
            put(tile.scores, j * TILE + lane, at(tile.columns, j))
        start, stop = span(rows, row)
        multiplier, squares = centers.scale * scale_of(rows, row), splat(0.0, 8)
        for index in range(start, stop - 7, 8):
            values = read_eight(rows.values, index) * multiplier
            squares = multiply_add(values, values, squares)
        square = total(squares)
        for index in range(stop - (stop - start) % 8, stop):
            square += (read_one(rows.values, index) * multiplier) ** 2
        put(tile.multipliers, lane, square)
    return convert(load(tile.multipliers, 0, TILE), tile.scores)


@helper
def _code_line(words: Array, ids: Array, lane: int, t: int) -> Any:
    return reinterpret(load(words, at(ids, lane) * words.shape[1] + t, 8), np.float32)


@helper
def _multiply_across_rows(
    rows: CodedRows, codes: Codes, ids: Array, k: int, d: int, tile: Tile, steps: Any, norms: Array
) -> None:
    """The register tile, on codes."""
    for lane in range(0, TILE, 8):
        for t in range(0, codes.words.shape[1], 8):
            eight = (
                _code_line(codes.words, ids, lane, t),
                _code_line(codes.words, ids, lane + 1, t),
                _code_line(codes.words, ids, lane + 2, t),
                _code_line(codes.words, ids, lane + 3, t),
                _code_line(codes.words, ids, lane + 4, t),
                _code_line(codes.words, ids, lane + 5, t),
                _code_line(codes.words, ids, lane + 6, t),
                _code_line(codes.words, ids, lane + 7, t),
            )
            store_transposed(tile.columns, t * TILE + lane, TILE, eight)
    words, stride = rows.targets.words, codes.words.shape[1]
    ahead, share = TILE, 1 if k >= PANEL * TILE else TILE // 4 if k > 3 * PANEL else TILE // 2
    for j in range(0, k, PANEL):
        for _ in range(min(share, 2 * TILE - ahead)):
            if len(rows.codes.words):
                prefetch_code(codes, at(ids, ahead))
            else:
                prefetch_row(rows, at(tile.ids, ahead))
            ahead += 1
        s0 = s1 = s2 = s3 = splat(np.int32(0), TILE)
        for t in range((d + 1) // 2):
            x = reinterpret(load(tile.columns, t * TILE, TILE), np.int32)
            s0 = add_word_products(x, at(words, j * stride + t), s0)
            s1 = add_word_products(x, at(words, (j + 1) * stride + t), s1)
            s2 = add_word_products(x, at(words, (j + 2) * stride + t), s2)
            s3 = add_word_products(x, at(words, (j + 3) * stride + t), s3)
        _store_score(rows, norms, tile, j, s0, steps)
        _store_score(rows, norms, tile, j + 1, s1, steps)
        _store_score(rows, norms, tile, j + 2, s2, steps)
        _store_score(rows, norms, tile, j + 3, s3, steps)


@helper
def _add_both(x: Any, y: Any, words: Array, index: int, sums: tuple[Any, Any]) -> tuple[Any, Any]:
    center = load(words, index, 8)
    return add_word_products(x, center, sums[0]), add_word_products(y, center, sums[1])


@helper
def _multiply_along_rows(rows: CodedRows, k: int, tile: Tile, steps: Any, norms: Array) -> None:
    """Two rows against PANEL centres at a time, which reads the rows as memory streams them."""
    ours, words, stride = rows.codes.words, rows.targets.words, rows.targets.words.shape[1]
    dots, _ = carve(tile.coding, (_MOST_ALONG_ROWS + 1) * TILE, np.int32)
    zeros, spare = splat(np.int32(0), 8), _MOST_ALONG_ROWS * TILE
    for lane in range(0, TILE, 2):
        a, b = at(tile.ids, lane) * stride, at(tile.ids, lane + 1) * stride
        for j in range(0, k, PANEL):
            ahead = at(tile.ids, lane + 4 + j // PANEL % 2) * stride
            other = at(tile.ids, lane + 5) * stride if k <= PANEL else ahead
            s0 = s1 = s2 = s3 = (zeros, zeros)
            for t in range(0, stride, 8):
                prefetch(ours, (other if t & 8 else ahead) + (t & -16))
                x, y, index = load(ours, a + t, 8), load(ours, b + t, 8), j * stride + t
                s0, s1 = (
                    _add_both(x, y, words, index, s0),
                    _add_both(x, y, words, index + stride, s1),
                )
                s2 = _add_both(x, y, words, index + 2 * stride, s2)
                s3 = _add_both(x, y, words, index + 3 * stride, s3)
            store(dots, spare, totals(s0 + s1 + s2 + s3))
            for center in range(PANEL):
                store(dots, (j + center) * TILE + lane, load(dots, spare + 2 * center, 2))
    for j in range(k):
        _store_score(rows, norms, tile, j, load(dots, j * TILE, TILE), steps)


@helper
def _store_score(rows: CodedRows, norms: Array, tile: Tile, j: int, dots: Any, steps: Any) -> None:
    scales = steps * at(rows.targets.sizes, 2 * j)
    store(tile.scores, j * TILE, multiply_add(convert(dots, steps), scales, at(norms, j)))


def _score_coded(rows: CodedRows, centers: Centers, tile: Tile) -> Any:
    codes, ids, k, d = rows.codes, tile.ids, len(centers.squares), len(centers.origin)
    stride = codes.words.shape[1]
    if len(codes.words) == 0:
        ids, spare = carve(tile.coding, TILE, np.int64)
        work, spare = carve(spare, 16 * stride + 8, np.float32)
        words, spare = carve(spare, TILE * stride, np.int32)
        sizes, spare = carve(spare, 2 * TILE, np.float32)
        codes = Codes(shaped(words, stride), shaped(sizes, 2))
        store(ids, 0, count_from(0, TILE))
        for lane in range(0, TILE, 8):
            encode_eight(rows, centers, tile.ids, lane, work, codes, lane)
    steps = gather(codes.sizes, ids, 0, 2, 0) * -2
    if len(rows.codes.words) and k <= _MOST_ALONG_ROWS and d >= 48 + 6 * k:
        _multiply_along_rows(rows, k, tile, steps, centers.norms)
    else:
        _multiply_across_rows(rows, codes, ids, k, d, tile, steps, centers.norms)
    return gather(codes.sizes, ids, 0, 2, 1)


score_tile = by_layout(_score_dense, _score_sparse, _score_coded if FAST_WORD_PRODUCTS else None)


def _no_slack(rows: Rows, norms: Any) -> Any:
    return splat(np.float32(0), norms)


def _coded_slack(rows: CodedRows, norms: Any) -> Any:
    return square_root(minimum(rows.longest, norms)) * rows.blur + SHORTEST


# slack_of(rows, norms): how far coding can move the distances from rows of these squared lengths.
slack_of = by_layout(_no_slack, _no_slack, _coded_slack)


@helper
def lowered(norms: Any, centers: Centers) -> Any:
    """What to add to a score for a lower bound on the squared distance."""
    return norms * (1 - centers.error) - UNDERFLOW


_longest = by_layout(lambda rows: np.inf, lambda rows: np.inf, lambda rows: rows.longest)


@helper
def raised(rows: Rows, lower: Any, norms: Any, centers: Centers) -> Any:
    """An upper bound on a squared distance from a lower one, whose low bits may be lost."""
    lower = maximum(lower, 0) * (1 + _RUN * 2.0**-22) + 4 * UNDERFLOW
    theirs = (lower + norms) * (2 / max(1 - 6 * centers.error, 0.0))  # |c|² ≤ 2|x|² + 2|x - c|²
    return lower + (norms + minimum(_longest(rows), theirs)) * (2 * centers.error)


@helper
def decide_exactly(rows: Rows, centers: Centers, row: int, listed: Array, count: int) -> int:
    """The nearest of the listed centres, the lowest on a tie. -1 if no distance is finite."""
    if scale_of(rows, row) == 0:
        return 0  # a row of zeros has no direction
    best, label = np.inf, -1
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
    upper = raised(rows, reinterpret(best & -_RUN, np.float32), norms, centers)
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
