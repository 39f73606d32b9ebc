"""Distances from every row to every centre, as a result in themselves."""

import numpy as np

from .centers import Centers
from .launch import Kernel
from .rows import Array, Rows, exact_distance, scale_of
from .scores import UNDERFLOW, score_tile
from .tiles import ALL_LANES, carve_tile, load_eight, store_transposed, take_run
from .vectors import TILE, at, bits, load, lowest_bit, put, square_root, store


@Kernel
def write_distances(
    start: int, stop: int, scratch: Array, rows: Rows, centers: Centers, out: Array
) -> int:
    """Write Euclidean distances, or cosine ones for scaled rows. Counts the non-finite."""
    tile, scratch = carve_tile(scratch, rows, centers)
    scores, k, faults = tile.scores, len(centers.squares), 0
    cosine = len(rows.scales) > 0
    # A distance far below the row's own length has lost its digits, and is computed afresh.
    trusted_share = 1 / 32 if scores.itemsize == 4 else 1e-4
    for first in range(start, stop, TILE):
        take_run(tile, first, stop)
        norms = score_tile(rows, centers, tile)
        floor = norms * trusted_share + UNDERFLOW * 1e8
        for j in range(k):
            squares = load(scores, j * TILE, TILE) + norms
            if cosine:
                store(scores, j * TILE, squares * (0.5 / centers.scale**2))
            else:
                store(scores, j * TILE, square_root(squares) * (1 / centers.scale))
            doubtful = ALL_LANES & ~bits(
                (squares > floor) & (norms > 0) if cosine else squares > floor
            )
            while doubtful:
                lane = lowest_bit(doubtful)
                doubtful &= doubtful - 1
                row = at(tile.ids, lane)
                square = exact_distance(rows, row, centers.exact, centers.squares, j)
                faults += not square < np.inf
                if cosine:
                    put(scores, j * TILE + lane, square / 2 if scale_of(rows, row) else 1.0)
                else:
                    put(scores, j * TILE + lane, np.sqrt(square))

        if k < 8 or first + TILE > stop:
            for lane in range(min(TILE, stop - first)):
                for j in range(k):
                    put(out, (first + lane) * k + j, at(scores, j * TILE + lane))
            continue
        for lane in range(0, TILE, 8):
            for window in range(0, k, 8):
                j = min(window, k - 8)
                store_transposed(
                    out, (first + lane) * k + j, k, load_eight(scores, j * TILE + lane)
                )
    return faults
