"""Scores a tile on 16-bit codes, to the same contract as `scores.py`."""

from typing import Any

import numpy as np

from .centers import PANEL, Centers
from .codes import encode_eight, prefetch_code
from .compiling import helper
from .pointers import carve, shaped
from .rows import (
    Array,
    CodedRows,
    Codes,
    prefetch_row,
)
from .tiles import Tile, store_transposed
from .vectors import (
    TILE,
    add_word_products,
    at,
    convert,
    count_from,
    gather,
    load,
    multiply_add,
    prefetch,
    reinterpret,
    splat,
    store,
    totals,
)

_MOST_ALONG_ROWS = 24  # centres; with more, transposing the rows repays itself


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


def score_coded(rows: CodedRows, centers: Centers, tile: Tile) -> Any:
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
