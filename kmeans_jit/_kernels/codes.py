"""Points rounded to 16-bit integers, which x86 multiplies twice as fast and memory holds in half.

A point x in the frame becomes `step` times a vector of integers about LENGTH long, so the dot
product of two codes is exact in int32. The step is fitted by least squares, which leaves a residual
r at right angles to the code, and no longer than ε|x| with ε = √d / (2 LENGTH).

At right angles, r meets only the part of c that is across x. A squared distance D² between codes is
therefore within 4ε D min(|x|, |c|) + |r_x - r_c|² of the true one. Kernels use this as: allow for
`error` × (|x|² + |c|²), take the root, and allow for a *slack* of `blur` × min(|x|, |c|). With
blur = 2ε × 9/8, an error of 36ε² covers the terms that this leaves out.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from .centers import Centers
from .compiling import helper
from .launch import Kernel, Launch
from .memory import aligned
from .pointers import carve
from .rows import Array, CodedRows, Codes, DenseRows, Rows, frozen, read_one, scale_of
from .vectors import (
    FAST_WORD_PRODUCTS,
    add_word_products,
    at,
    convert,
    count_from,
    decode,
    load,
    maximum,
    minimum,
    multiply_add,
    pack_words,
    prefetch,
    put,
    reinterpret,
    splat,
    square_root,
    store,
    total,
    totals,
    wider_float,
)

LENGTH = 32700
MOST_COLUMNS = 16384  # beyond this the blur outgrows what the bounds allow for
SHORTEST = 1e-12  # in the frame; a shorter point is coded as if it had this length
_ARITHMETIC_ERROR = 3e-6  # the float32 roundings in framing, fitting and scoring, whatever d is
_LEAST_CENTERS_IN_PASSING = 48
_ROUNDER = 1.5 * 2**23  # adding it leaves the nearest integer in a float32's low bits


@register_jitable
def words_per_row(d: int) -> int:
    return (d + 15) // 16 * 8


def bytes_per_row(d: int) -> int:
    return 4 * words_per_row(d) + 8


def repays_keeping(n: int, d: int) -> bool:
    """Whether a fit's tiles are faster on stored codes. Small fits are spared compiling them."""
    return FAST_WORD_PRODUCTS and 8 <= d <= MOST_COLUMNS and n * d >= 200_000


class _Kept(NamedTuple):
    codes: Codes
    origin: Array
    scale: float


def for_tiles(
    rows: Rows, centers: Centers, state: dict[str, Any] | None = None
) -> tuple[Any, Centers, Callable[[], None] | None]:
    """Rows and centres as tiles score them fastest, and any call that must precede each pass.

    With a `state` the rows are coded, once, and kept there. Without one, tiles code the rows as
    they go if there are enough centres to repay it.
    """
    k = len(centers.squares)
    if (state is None and k < _LEAST_CENTERS_IN_PASSING) or not isinstance(rows, DenseRows):
        return rows, centers, None
    n, d = rows.values.shape
    if state is not None:
        codes = _kept_codes(rows, centers, state)
    elif d >= 16 and n >= 2 * k and repays_keeping(n * k // 64, d):
        codes = Codes(np.empty((0, words_per_row(d)), np.int32), np.empty((0, 2), np.float32))
    else:
        return rows, centers, None
    targets, encode = _plan_encoding(DenseRows(frozen(centers.exact)), centers, len(centers.norms))
    epsilon = 1.01 * math.sqrt(d) / (2 * LENGTH)
    error, squares = _ARITHMETIC_ERROR + 36 * epsilon**2, targets.sizes[:k, 1]
    norms, longest = centers.norms.copy(), np.empty(1, np.float32)

    def code_centers() -> None:
        encode()
        norms[:k], longest[0] = squares * (1 - error), np.maximum.reduce(squares)

    coded = centers._replace(norms=norms, error=error) if FAST_WORD_PRODUCTS else centers
    return CodedRows(*rows, codes, targets, 2.25 * epsilon, error, longest), coded, code_centers


def _kept_codes(rows: DenseRows, centers: Centers, state: dict[str, Any]) -> Codes:
    kept = state.get("codes")
    if not (kept and kept.scale == centers.scale and (kept.origin == centers.origin).all()):
        kept = state["codes"] = None  # frees them before more are made
        codes, encode = _plan_encoding(rows, centers, len(rows.values))
        encode()
        kept = state["codes"] = _Kept(codes, centers.origin, centers.scale)
    return kept.codes


def _plan_encoding(rows: DenseRows, centers: Centers, count: int) -> tuple[Codes, Launch]:
    """`count` codes, rounded up to eights. Those past the last row repeat it."""
    d, eights = rows.values.shape[1], -(-count // 8)
    words = aligned(np.empty, (8 * eights, words_per_row(d)), np.int32)
    codes = Codes(words, np.empty((8 * eights, 2), np.float32))
    return codes, _encode.plan(eights, 8 * (20 + d), encoding_bytes(d), rows, centers, codes)


@register_jitable
def encoding_bytes(d: int) -> int:
    return 4 * (16 * words_per_row(d) + 8) + 256


@helper
def _frame_row(rows: Rows, row: int, centers: Centers, framed: Array, place: int) -> Any:
    """Write a row in the frame, and return eight parts of its squared length."""
    d, working = len(centers.origin), wider_float(rows.values, framed)
    multiplier, squares = centers.scale * scale_of(rows, row), splat(np.float32(0), 8)
    for t in range(0, d - d % 8, 8):
        prefetch(rows.values, (row + 8) * d + t)
        values = convert(decode(load(rows.values, row * d + t, 8)), working)
        x = convert((values - convert(load(centers.origin, t, 8), working)) * multiplier, framed)
        store(framed, place + t, x)
        squares = multiply_add(x, x, squares)
    tail = np.float32(0)
    for t in range(d - d % 8, d):
        value = (read_one(rows.values, row * d + t) - at(centers.origin, t)) * multiplier
        put(framed, place + t, value)
        tail += np.float32(value * value)
    return squares + tail * np.float32(1 / 8)


@helper
def encode_eight(
    rows: Rows, centers: Centers, ids: Array, first: int, work: Array, codes: Codes, place: int
) -> None:
    """Code the rows `ids[first:first + 8]`, as numbers `place` and on. A far row gets NaN."""
    d, width = len(centers.origin), codes.words.shape[1]
    lengths = 16 * width
    for index in range(8):
        for t in range(d - d % 8, 2 * width, 8):
            store(work, 2 * width * index + t, splat(np.float32(0), 8))
        squares = _frame_row(rows, at(ids, first + index), centers, work, 2 * width * index)
        put(work, lengths + index, total(squares))
    steps = maximum(SHORTEST, square_root(load(work, lengths, 8))) * (1 / LENGTH)
    store(work, lengths, steps + steps * 0)
    for index in range(8):
        step, sums = at(work, lengths + index), splat(np.int32(0), 8)
        inverse, along = np.float32(1) / step, splat(np.float32(0), 16)
        for t in range(0, width, 8):
            x = load(work, 2 * (width * index + t), 16)
            rounded = multiply_add(x, inverse, _ROUNDER)
            code, words = rounded - _ROUNDER, pack_words(reinterpret(rounded, np.int32))
            store(codes.words, (place + index) * width + t, words)
            along = multiply_add(multiply_add(x, inverse, 0 - code), code, along)
            sums = add_word_products(words, words, sums)
        square = np.float32(total(sums))
        step += step * (total(along) / max(square, np.float32(1)))
        put(codes.sizes, 2 * (place + index), step)
        put(codes.sizes, 2 * (place + index) + 1, square * step * step)


@Kernel
def _encode(
    start: int, stop: int, scratch: Array, rows: DenseRows, centers: Centers, codes: Codes
) -> int:
    ids, scratch = carve(scratch, 8, np.int64)
    work, scratch = carve(scratch, 16 * codes.words.shape[1] + 8, np.float32)
    for first in range(8 * start, 8 * stop, 8):
        store(ids, 0, minimum(count_from(first, 8), len(rows.values) - 1))
        encode_eight(rows, centers, ids, 0, work, codes, first)
    return 0


@helper
def prefetch_code(codes: Codes, row: int) -> None:
    width = codes.words.shape[1]
    prefetch(codes.sizes, 2 * row)
    for t in range(0, min(width, 768), 16):
        prefetch(codes.words, row * width + t)


@helper
def _add_products(rows: CodedRows, a: int, b: int, sums: Any) -> Any:
    return add_word_products(load(rows.codes.words, a, 8), load(rows.targets.words, b, 8), sums)


@helper
def multiply_pairs(rows: CodedRows, ids: Array, targets: Array, count: int, dots: Array) -> None:
    """Write the dot product of each listed row and centre. It goes on to a multiple of 4."""
    width = rows.codes.words.shape[1]
    for first in range(0, count, 4):
        a0, b0 = at(ids, first) * width, at(targets, first) * width
        a1, b1 = at(ids, first + 1) * width, at(targets, first + 1) * width
        a2, b2 = at(ids, first + 2) * width, at(targets, first + 2) * width
        a3, b3 = at(ids, first + 3) * width, at(targets, first + 3) * width
        s0 = s1 = s2 = s3 = splat(np.int32(0), 8)
        for t in range(0, width, 8):
            s0, s1 = (
                _add_products(rows, a0 + t, b0 + t, s0),
                _add_products(rows, a1 + t, b1 + t, s1),
            )
            s2, s3 = (
                _add_products(rows, a2 + t, b2 + t, s2),
                _add_products(rows, a3 + t, b3 + t, s3),
            )
        store(dots, first, totals((s0, s1, s2, s3)))
