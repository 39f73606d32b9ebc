"""The one accumulator: per-cluster sums, kept current from the rows that change cluster.

`lanes[lane, j]` is a record of cluster j: the statistics named below, then Σ w·(x - anchor) for
each column. For sparse rows only stored values are summed, so a third part holds each column's
Σ w over those values. Chunk c of the rows always goes to lane c mod len(lanes), in row order, so
the sums have the same bits for any number of threads and any split into blocks.
"""

from typing import Any, NamedTuple

import numpy as np

from .centers import round_up
from .compiling import helper
from .launch import Kernel, Launch, thread_count
from .memory import aligned
from .pointers import carve
from .rows import (
    CHUNK,
    EVERY_CLUSTER,
    Array,
    DenseRows,
    Rows,
    SparseRows,
    append_marked,
    by_layout,
    count_rows,
    prefetch_row,
    read_cost,
    read_eight,
    read_one,
    scale_of,
    span,
    weight_of,
)
from .vectors import (
    at,
    bits,
    convert,
    count_from,
    decode,
    load,
    load_some,
    multiply_add,
    prefetch,
    put,
    splat,
    store,
    total,
    where,
)

WEIGHT, SQUARES, ROWS, WEIGHTED_ROWS = range(4)  # of the rows that are in the cluster now
GROSS_WEIGHT, GROSS_SQUARES, REACH = range(4, 7)  # of all that came or went; REACH is unweighted
TOUCHED = 7
STATISTICS = 8

NO_LABELS = np.empty(0, np.int32)

_LEAD = 16  # rows that are fetched ahead
_CANCELLATION = 1e4  # sums that have lost more than this factor to cancellation are rebuilt


def empty_lanes(n: int, k: int, d: int, *, sparse: bool) -> Array:
    """Zeroed sums, in as many lanes as can be merged for far less than a pass over n rows."""
    record = STATISTICS + round_up(d, 8) * (2 if sparse else 1)
    count = 1 << max(min(n // (4 * CHUNK), n // (3 * k * record), 64), 1).bit_length() - 1
    padding = 2 if count > 1 else 0  # keeps two lanes out of one cache line
    return aligned(np.zeros, (count, k + padding, record), np.float64)


def hold_anchors(lanes: Array, clusters: Array, weights: Array, d: int) -> None:
    """Set the sums of some clusters as if each held only its anchor, with this weight."""
    lanes[:, clusters] = 0
    lanes[0, clusters, WEIGHT] = weights
    lanes[0, clusters, WEIGHTED_ROWS] = weights > 0
    lanes[0, clusters, TOUCHED] = 1
    lanes[0, clusters, STATISTICS + d :] = weights[:, None]


def _add_dense(
    rows: DenseRows, row: int, weight: float, anchors: Array, j: int, lanes: Array, record: int
) -> float:
    d, scale = anchors.shape[1], scale_of(rows, row)
    whole, squares = d - d % 8, splat(0.0, 8)
    for t in range(0, whole, 8):
        offsets = read_eight(rows.values, row * d + t) * scale - load(anchors, j * d + t, 8)
        store(lanes, record + t, multiply_add(offsets, weight, load(lanes, record + t, 8)))
        squares = multiply_add(offsets, offsets, squares)
    if whole < d:  # the record is padded, so this may add zeros past its last column
        values = convert(decode(load_some(rows.values, row * d + whole, d - whole)), np.float64)
        offsets = values * scale - load_some(anchors, j * d + whole, d - whole)
        t = record + whole
        store(lanes, t, multiply_add(offsets, weight, load(lanes, t, 8)))
        squares = multiply_add(offsets, offsets, squares)
    return total(squares)


def _add_sparse(
    rows: SparseRows, row: int, weight: float, anchors: Array, j: int, lanes: Array, record: int
) -> float:
    d, scale = anchors.shape[1], scale_of(rows, row)
    start, stop = span(rows, row)
    square = 0.0
    for index in range(start, stop):
        t = at(rows.columns, index)
        offset = read_one(rows.values, index) * scale - at(anchors, j * d + t)
        put(lanes, record + t, at(lanes, record + t) + offset * weight)
        put(lanes, record + d + t, at(lanes, record + d + t) + weight)
        square += offset * offset
    return square


_add_values = by_layout(_add_dense, _add_sparse)


_WEIGHED = 1 << WEIGHT | 1 << SQUARES | 1 << GROSS_WEIGHT | 1 << GROSS_SQUARES
_SIGNED = 1 << WEIGHT | 1 << SQUARES | 1 << ROWS | 1 << WEIGHTED_ROWS  # counts are exact up to 2⁵³
_SQUARED = 1 << SQUARES | 1 << GROSS_SQUARES | 1 << REACH


@helper
def _only(statistics: int, factor: float) -> Any:
    """A factor for the statistics whose bits are set, and 1 for the rest."""
    chosen = (splat(np.int64(statistics), STATISTICS) >> count_from(0, STATISTICS) & 1) != 0
    return where(chosen, splat(factor, STATISTICS), 1)


@helper
def _add_row(
    rows: Rows, row: int, sign: float, anchors: Array, j: int, lanes: Array, lane: int
) -> None:
    weight = weight_of(rows, row)
    record = (lane * lanes.shape[1] + j) * lanes.shape[2]
    square = _add_values(rows, row, sign * weight, anchors, j, lanes, record + STATISTICS)
    terms = (
        _only(_WEIGHED, weight)
        * _only(1 << WEIGHTED_ROWS, 1.0 if weight else 0.0)
        * _only(_SIGNED, sign)
    )
    store(lanes, record, load(lanes, record, STATISTICS) + terms * _only(_SQUARED, square))


@helper
def _list_changes(old: Array, new: Array, start: int, stop: int, listed: Array) -> int:
    count = 0
    whole = stop - (stop - start) % 64 if len(old) else start
    for first in range(start, whole, 64):
        count = append_marked(
            listed, count, first, bits(load(old, first, 64) != load(new, first, 64))
        )
    for row in range(whole, stop):
        put(listed, count, row)
        count += at(old, row) != at(new, row) if len(old) else True
    return count


@Kernel
def _accumulate(
    start: int,
    stop: int,
    scratch: Array,
    rows: Rows,
    offset: int,
    n: int,
    old: Array,
    new: Array,
    only: Array,
    anchors: Array,
    lanes: Array,
    slices: int,
) -> int:
    listed, scratch = carve(scratch, CHUNK + 4, np.int64)
    moved, k, fetches = 0, len(anchors), len(old) > 0 or anchors.shape[1] >= 16
    for task in range(start, stop):
        lane, part = divmod(task, slices)
        low, high = k * part // slices, k * (part + 1) // slices
        chunk = offset // CHUNK + (lane - offset // CHUNK) % len(lanes)
        for first in range(chunk * CHUNK - offset, n, len(lanes) * CHUNK):
            count = _list_changes(old, new, max(first, 0), min(first + CHUNK, n), listed)
            for index in range(min(count, _LEAD) if len(old) else 0):
                prefetch_row(rows, at(listed, index))
            for index in range(count):
                if fetches and index + _LEAD < count:
                    prefetch_row(rows, at(listed, index + _LEAD))
                row = at(listed, index)
                if len(old) and low <= at(old, row) < high:
                    _add_row(rows, row, -1.0, anchors, np.int64(at(old, row)), lanes, lane)
                j = np.int64(at(new, row)) if len(new) else 0
                if low <= j < high and (len(only) == 0 or only[j]):
                    _add_row(rows, row, 1.0, anchors, j, lanes, lane)
                    moved += 1
    return moved


def plan_accumulating(
    rows: Rows,
    offset: int,
    old: Array,
    new: Array,
    anchors: Array,
    lanes: Array,
    only: Array = EVERY_CLUSTER,
) -> Launch:
    """Move a block's rows from their `old` clusters to their `new` ones, and count them.

    With no `old` labels every row is added, and with no `new` ones it is added to cluster 0.
    `offset` is the number of the block's first row in the whole data.
    """
    n = count_rows(rows)
    cost = n * (10 + read_cost(rows)) / (8 if len(old) else 1)
    threads = thread_count(cost)
    # Where there are few lanes, threads also split the clusters, which cannot change the sums.
    slices = 1 if threads == 1 else min(len(anchors), -(-2 * threads // len(lanes)))
    tasks = len(lanes) * slices
    arguments = (rows, offset, n, old, new, only, anchors, lanes, slices)
    return _accumulate.plan(tasks, cost / tasks, 8 * CHUNK, *arguments)


class Clusters(NamedTuple):
    """What `summarize` reads off the sums, one entry for each cluster."""

    means: Array  # the next centres, rounded to the output type
    weights: Array
    sizes: Array
    inertias: Array  # about the present centres
    scatters: Array  # about the means
    changed: Array  # the mean differs from the present centre
    stale: Array  # the sums were cleared, and its rows must be added again


@helper
def _clear(lanes: Array, j: int, keep_counts: bool) -> None:
    for lane in range(len(lanes)):
        for t in range(lanes.shape[2]):
            if not (keep_counts and ROWS <= t <= WEIGHTED_ROWS):
                lanes[lane, j, t] = 0


@helper
def _merge_lanes(lanes: Array, j: int, record: Array, first: int, stop: int) -> None:
    for t in range(first, stop, 8):
        store(record, t, load(lanes, j * lanes.shape[2] + t, 8))
    for lane in range(1, len(lanes)):
        source = (lane * lanes.shape[1] + j) * lanes.shape[2]
        prefetch(lanes, source + lanes.shape[2] + first)  # the next cluster's
        for t in range(first, stop, 8):
            store(record, t, load(record, t, 8) + load(lanes, source + t, 8))


STALE_UNIT = 1 << 32


@Kernel
def summarize(
    start: int,
    stop: int,
    scratch: Array,
    lanes: Array,
    anchors: Array,
    centers: Array,
    out: Clusters,
    single: bool,
    spherical: bool,
    may_clear: bool,
) -> int:
    """Bring `out` up to date. Returns the empty clusters plus STALE_UNIT times the stale ones."""
    d, status = anchors.shape[1], 0
    sparse = lanes.shape[2] > STATISTICS + d + -d % 8
    record, scratch = carve(scratch, lanes.shape[2], np.float64)
    for j in range(start, stop):
        _merge_lanes(lanes, j, record, 0, STATISTICS)
        out.stale[j] = False
        out.sizes[j] = record[ROWS]
        if record[WEIGHTED_ROWS] == 0:
            if record[TOUCHED] or out.changed[j]:
                _clear(lanes, j, True)
                for t in range(d):
                    out.means[j, t] = centers[j, t]
            out.weights[j] = out.inertias[j] = out.scatters[j] = 0.0
            out.changed[j] = False
            status += 1
            continue
        if not (record[TOUCHED] or out.changed[j]):
            continue
        _merge_lanes(lanes, j, record, STATISTICS, len(record))
        for lane in range(len(lanes)):
            lanes[lane, j, TOUCHED] = 0

        weight = record[WEIGHT]
        drifted = not record[GROSS_WEIGHT] <= _CANCELLATION * weight
        unstored = off_anchor = off_center = length = 0.0
        for t in range(d):
            anchor = at(anchors, j * d + t)
            offset = at(record, STATISTICS + t) / weight
            mean = anchor + offset
            if sparse:
                share = at(record, STATISTICS + d + t) / weight
                mean = anchor * share + offset
                unstored += (1 - share) * anchor * anchor
                offset -= (1 - share) * anchor
            put(record, STATISTICS + t, mean)
            off_anchor += offset * offset
            off_center += (at(centers, j * d + t) - anchor - offset) ** 2
            length += mean * mean
        gross = record[GROSS_SQUARES] + weight * abs(unstored)
        scatter = record[SQUARES] + weight * (unstored - off_anchor)

        # An outlier that came and went, or an anchor far from the rows, leaves only rounding noise.
        if may_clear and (drifted or gross > _CANCELLATION * (scatter + weight * length * 1e-32)):
            _clear(lanes, j, False)
            for t in range(d):
                anchors[j, t] = centers[j, t] if drifted else record[STATISTICS + t]
            out.stale[j] = True
            status += STALE_UNIT
            continue

        noise, inertia = 1e-13 * gross, scatter + weight * off_center
        out.weights[j] = weight
        out.scatters[j] = scatter if scatter > noise else 0.0
        out.inertias[j] = inertia if inertia > noise else 0.0
        divisor = np.sqrt(length) if spherical else 1.0
        changed = False
        for t in range(d):
            # Rows that point in opposite ways have no mean direction: the centre stays.
            mean = at(record, STATISTICS + t) / divisor if divisor else at(centers, j * d + t)
            mean = np.float64(np.float32(mean)) if single else mean
            changed |= mean != at(centers, j * d + t)
            put(out.means, j * d + t, mean)
        out.changed[j] = changed
    return status
