"""How kernels see a block of rows, dense or sparse, and the distance that defines "nearest"."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from .compiling import HELPER_OPTIONS, helper
from .launch import Kernel, Launch
from .vectors import (
    at,
    convert,
    count_bits,
    decode,
    item_size,
    load,
    lowest_bit,
    prefetch,
    put,
    splat,
    total,
    total_as_numpy,
)

Array = np.ndarray[Any, Any]

CHUNK = 1024  # rows that are summed together, whatever the thread count
NOTHING = np.empty(0)
NOTHING.flags.writeable = False
EVERY_CLUSTER = np.empty(0, np.bool_)  # in place of a mask that is all true


class DenseRows(NamedTuple):
    values: Array  # (n, d) float64, float32, uint8, int8, or float16 viewed as uint16
    weights: Array = NOTHING  # empty when all are 1
    scales: Array = NOTHING  # each row's multiplier under the cosine metric, else empty


class SparseRows(NamedTuple):
    values: Array  # CSR, with each row's columns ascending and distinct
    columns: Array
    starts: Array
    weights: Array = NOTHING
    scales: Array = NOTHING


class Codes(NamedTuple):
    """Points as 16-bit integers, which `codes.py` makes."""

    words: Array  # (n, w) int32: two columns in each, padded with zeros to a multiple of 16 columns
    sizes: Array  # (n, 2) float32: the step, and the squared length of what the code stands for


class CodedRows(NamedTuple):
    """Dense rows, with codes for them and for the centres of one pass."""

    values: Array
    weights: Array
    scales: Array
    codes: Codes  # empty if tiles are to make them in passing
    targets: Codes
    blur: float
    error: float
    longest: Array  # one number: the greatest squared length of a centre


Rows = DenseRows | SparseRows


def frozen(array: Array) -> Array:
    """A read-only view. Numba would compile everything again for the other flag."""
    view = array.view()
    view.flags.writeable = False
    return view


def add_up(values: Array) -> float:
    """The sum of a vector. For a short one, NumPy's call would cost more than the adding."""
    return sum(values.tolist(), 0.0) if len(values) < 50 else float(np.add.reduce(values))


def count_rows(rows: Rows) -> int:
    return len(rows.starts) - 1 if isinstance(rows, SparseRows) else len(rows.values)


def weights_or_ones(rows: Rows) -> Array:
    return rows.weights if len(rows.weights) else np.ones(count_rows(rows))


def read_cost(rows: Rows | CodedRows) -> float:
    """The number of values stored for an average row."""
    if type(rows) is not SparseRows:
        return rows.values.shape[1]
    return 2 * int(rows.starts[-1] - rows.starts[0]) / max(len(rows.starts) - 1, 1)


def by_layout(
    dense: Callable[..., Any], sparse: Callable[..., Any], coded: Callable[..., Any] | None = None
) -> Any:
    """A helper that is compiled as one of these functions, by its first argument's type."""

    def either(rows: Rows, *args: Any) -> Any:
        raise TypeError("only compiled code can call this")

    @overload(either, jit_options=HELPER_OPTIONS, strict=False)
    def choose(rows: Any, *args: Any) -> Any:
        return {DenseRows: dense, SparseRows: sparse, CodedRows: coded or dense}[
            rows.instance_class
        ]

    return either


@helper
def weight_of(rows: Rows, row: int) -> float:
    return at(rows.weights, row) if len(rows.weights) else 1.0


@helper
def scale_of(rows: Rows, row: int) -> float:
    return at(rows.scales, row) if len(rows.scales) else 1.0


@helper
def read_one(values: Array, index: int) -> float:
    return total(convert(decode(load(values, index, 1)), np.float64))


@helper
def read_eight(values: Array, index: int) -> Any:
    return convert(decode(load(values, index, 8)), np.float64)


def _dense_span(rows: DenseRows, row: int) -> tuple[int, int]:
    d = rows.values.shape[1]
    return row * d, row * d + d


def _sparse_span(rows: SparseRows, row: int) -> tuple[int, int]:
    return np.int64(at(rows.starts, row)), np.int64(at(rows.starts, row + 1))  # type: ignore[return-value]


span = by_layout(_dense_span, _sparse_span)


@helper
def append_marked(listed: Array, count: int, first: int, marks: int) -> int:
    """Append `first` plus the place of each set bit. The list needs room for 4 more."""
    end = count + count_bits(marks)
    while True:  # in fours, since a loop of unpredictable length costs more than a few stores
        for spare in range(4):
            put(listed, count + spare, first + lowest_bit(marks))
            marks &= marks - 1
        count += 4
        if not marks:
            return end


@helper
def prefetch_row(rows: Rows, row: int) -> None:
    start, stop = span(rows, row)
    step = 64 // item_size(rows.values)
    last = min(max(stop, start + 8), start + 48 * step) - 1  # a short row is read eight wide
    while start < last:
        prefetch(rows.values, start)
        start += step
    prefetch(rows.values, last)  # rows seldom start on a cache line


def _dense_distance(rows: DenseRows, row: int, centers: Array, squares: Array, j: int) -> float:
    # Unfused and in NumPy's order (up to 128 columns), so that ties fall as they do there.
    d, scale = centers.shape[1], scale_of(rows, row)
    whole = d - d % 8
    sums, first = splat(0.0, 8), d - d % 32 if d > 128 else 0
    wide = splat(0.0, 32)
    for t in range(0, first, 32):
        values = convert(decode(load(rows.values, row * d + t, 32)), np.float64)
        apart = values * scale - load(centers, j * d + t, 32)
        wide = wide + apart * apart
    for t in range(first, whole, 8):
        offsets = read_eight(rows.values, row * d + t) * scale - load(centers, j * d + t, 8)
        sums = sums + offsets * offsets
    result = total_as_numpy(sums) if whole else 0.0
    if first:
        result += total(wide)
    for t in range(whole, d):
        offset = read_one(rows.values, row * d + t) * scale - at(centers, j * d + t)
        result += offset * offset
    return result


def _sparse_distance(rows: SparseRows, row: int, centers: Array, squares: Array, j: int) -> float:
    d, scale = centers.shape[1], scale_of(rows, row)
    start, stop = span(rows, row)
    if d > 128:
        stored = covered = 0.0
        for index in range(start, stop):
            center = at(centers, j * d + at(rows.columns, index))
            offset = read_one(rows.values, index) * scale - center
            stored += offset * offset
            covered += center * center
        result = stored + (squares[j] - covered)
        if not result < squares[j] / 64:  # little has cancelled
            return result
    # Walk every column, in NumPy's order again.
    whole = d - d % 8
    sums, result = splat(0.0, 8), 0.0
    for t in range(0, whole, 8):
        offsets = load(centers, j * d + t, 8)
        while start < stop and at(rows.columns, start) < t + 8:
            value = read_one(rows.values, start) * scale
            offsets = offsets - load(_UNIT_LANES, 8 * (at(rows.columns, start) - t), 8) * value
            start += 1
        sums = sums + offsets * offsets
    result = total_as_numpy(sums)
    for t in range(whole, d):
        offset = at(centers, j * d + t)
        if start < stop and at(rows.columns, start) == t:
            offset -= read_one(rows.values, start) * scale
            start += 1
        result += offset * offset
    return result


_UNIT_LANES = np.eye(8)

# exact_distance(rows, row, centers, squares, j): the squared distance to centre j by float64
# differences. `squares` holds the centres' squared lengths, which only sparse rows need.
exact_distance = by_layout(_dense_distance, _sparse_distance)


def squared_distances(rows: Rows, centers: Array, squares: Array, labels: Array) -> Array:
    """From each row to the centre that its label names."""
    plan_measuring(rows, centers, squares, labels, out := np.empty(len(labels)))()
    return out


def plan_measuring(rows: Rows, centers: Array, squares: Array, labels: Array, out: Array) -> Launch:
    return _measure.plan(len(out), 10 + read_cost(rows), 0, rows, centers, squares, labels, out)


@Kernel
def _measure(
    start: int,
    stop: int,
    scratch: Array,
    rows: Rows,
    centers: Array,
    squares: Array,
    labels: Array,
    out: Array,
) -> int:
    for row in range(start, stop):
        out[row] = exact_distance(rows, row, centers, squares, labels[row])
    return 0


@Kernel
def invert_lengths(start: int, stop: int, scratch: Array, rows: Rows, out: Array) -> int:
    """Write the multiplier that gives each row length 1, or 0 for a row of zeros."""
    for row in range(start, stop):
        first, last = span(rows, row)
        whole = last - (last - first) % 8
        for rescale in (1.0, 2.0**-600, 2.0**600):  # the later two rescue extreme magnitudes
            sums = splat(0.0, 8)
            for index in range(first, whole, 8):
                values = read_eight(rows.values, index) * rescale
                sums = sums + values * values
            square = total(sums)
            for index in range(whole, last):
                square += (read_one(rows.values, index) * rescale) ** 2
            if 1e-270 < square < np.inf:
                break
        out[row] = 0.0 if square == 0 else rescale / np.sqrt(square) if square < np.inf else np.nan
    return 0
