"""Lloyd's assignment: every row against every centre."""

from functools import partial
from typing import Any

from .._kernels.centers import Centers
from .._kernels.codes import for_tiles
from .._kernels.launch import Kernel, Launch, after
from .._kernels.nearest import nearest_in_tile
from .._kernels.rows import Array, Rows
from .._kernels.tiles import carve_tile, take_run, tile_bytes, tile_cost, write_lanes
from .._kernels.vectors import TILE
from .base import Pass, RowState


class Lloyd:
    steady = True

    def __init__(self, keep_codes: bool) -> None:
        self._keep_codes = keep_codes

    def next_pass(self, centers: Centers, shifts: Array | None, spread: float) -> Pass:
        return partial(_plan, centers, self._keep_codes)


def _plan(centers: Centers, keep_codes: bool, block: RowState, old: Array, new: Array) -> Launch:
    return plan_labelling(block.rows, centers, new, block.state if keep_codes else None)


def plan_labelling(
    rows: Rows, centers: Centers, labels: Array, state: dict[str, Any] | None = None
) -> Launch:
    """Write each row's nearest centre, or -1 if none is at a finite distance."""
    rows, centers, code = for_tiles(rows, centers, state)
    cost, scratch = tile_cost(rows, centers), tile_bytes(rows, centers)
    return after(code, _assign.plan(len(labels), cost, scratch, rows, centers, labels, grain=TILE))


@Kernel
def _assign(start: int, stop: int, scratch: Array, rows: Rows, centers: Centers, new: Array) -> int:
    tile, scratch = carve_tile(scratch, rows, centers)
    for first in range(start, stop, TILE):
        take_run(tile, first, stop)
        nearest_in_tile(rows, centers, tile)
        write_lanes(tile, new, tile.labels, 0)
    return (stop - start) * len(centers.squares)
