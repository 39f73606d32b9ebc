"""Lloyd's assignment: every row against every centre."""

from functools import partial

from .._kernels.centers import Centers
from .._kernels.launch import Kernel
from .._kernels.rows import Array, Rows
from .._kernels.tiles import carve_tile, nearest_in_tile, take_run, tile_bytes, tile_cost
from .._kernels.vectors import TILE, at, load, put, store
from .base import Pass, RowState


class Lloyd:
    def next_pass(self, centers: Centers, shifts: Array | None, spread: float) -> Pass:
        return partial(_run, centers)


def _run(centers: Centers, block: RowState, old: Array, new: Array) -> int:
    return label_rows(block.rows, centers, new)


def label_rows(rows: Rows, centers: Centers, labels: Array) -> int:
    """Write each row's nearest centre, or -1 if none is at a finite distance."""
    cost, scratch = tile_cost(rows, centers), tile_bytes(rows, centers)
    return _assign(len(labels), cost, scratch, rows, centers, labels, grain=TILE)


@Kernel
def _assign(start: int, stop: int, scratch: Array, rows: Rows, centers: Centers, new: Array) -> int:
    tile, scratch = carve_tile(scratch, rows, centers)
    for first in range(start, stop, TILE):
        take_run(tile, first, stop)
        nearest_in_tile(rows, centers, tile)
        if first + TILE <= stop:
            store(new, first, load(tile.labels, 0, TILE))
        else:
            for row in range(first, stop):
                put(new, row, at(tile.labels, row - first))
    return (stop - start) * len(centers.squares)
