"""Elkan's pruning (2003): a lower bound from every row to every centre, or group of centres.

It is the simplified form of Newling and Fleuret (2016), with no centre-to-centre distances. With
groups it is simplified Yinyang (Ding et al. 2015). What makes it win on the clock:

- Hamerly's gap comes first, so a settled row's bounds are not even read.
- A bound is a 16-bit count of `unit`s, stored plus the distance that its group has travelled so
  far. Subtracting today's travel updates it, so a pass reads bounds and rarely writes them.
- Rows go through each stage in batches, on their codes, so that the stages hardly branch.
- A row with many surviving centres goes through the tile, which is faster for each distance.

A bound leaves out the row's own centre.
"""

from functools import partial

import numpy as np

from .._kernels.centers import Centers, round_up
from .._kernels.codes import for_tiles
from .._kernels.launch import Launch, after
from .._kernels.rows import CHUNK, Array
from .._kernels.tiles import tile_bytes, tile_cost
from .._kernels.vectors import TILE
from .base import Pass, RowState
from .elkan_pass import BATCH, FAR, SWEEP, Bounds, Plan, assign_within_bounds
from .hamerly import NO_WEAR, ROUND_UP, Hamerly, write_wear

BYTES_PER_ROW = 8  # beside the bounds to the centres
_UNITS_PER_SPREAD = 4096  # so bounds hold 8 times the typical distance, plus as much travel
_MOST_TRAVEL = 32768


class Elkan:
    steady = False

    def __init__(self, group_size: int) -> None:
        self._size = group_size
        self._plan: Plan | None = None
        self._travel = np.empty(0)

    def next_pass(self, centers: Centers, shifts: Array | None, spread: float) -> Pass:
        k, d = centers.exact.shape
        if shifts is None or (self._plan is None and not 0 < spread * centers.scale < np.inf):
            self._plan = None  # a start's first move is a leap that would wear any bound out
            return Hamerly(k, keep_codes=True).next_pass(centers, shifts, spread)
        width = round_up(-(-k // self._size), SWEEP)
        rebate = np.empty(0, np.uint16)
        if self._plan is None:
            order = _order_by_nearness(centers.exact, self._size)
            group_of = (np.argsort(order) // self._size).astype(np.int32)
            unit, wear = spread * centers.scale / _UNITS_PER_SPREAD, NO_WEAR
            self._travel = np.zeros(width)
        else:
            order, group_of, unit = self._plan.order, self._plan.group_of, self._plan.unit
            write_wear(shifts, centers.scale, wear := np.empty(k, np.float32))
            steps = np.maximum.reduceat(shifts[order], np.arange(0, k, self._size))
            self._travel[: len(steps)] += steps * (centers.scale / unit * ROUND_UP)
            if self._travel.max() > _MOST_TRAVEL:
                rebate = np.minimum(np.ceil(self._travel), FAR).astype(np.uint16)
                self._travel[:] = 0
        self._plan = Plan(
            self._size,
            order,
            group_of,
            unit,
            np.floor(self._travel).astype(np.float32),
            np.ceil(self._travel).astype(np.uint16),
            rebate,
            (shifts * (centers.scale * ROUND_UP)).astype(np.float32),
            wear,
            margin=min(12 * float(shifts.mean()), 0.1 * spread / d**0.5) * centers.scale,
            most_pairs=int(k * (d + 40) / (3 * d + 500)),
        )
        return partial(_plan_pass, centers, self._plan)


def _order_by_nearness(centers: Array, size: int) -> Array:
    """Order the centres so that each run of `size` lies close together, by halving space."""

    def split(members: Array) -> list[Array]:
        if size == 1 or len(members) <= size:
            return [members]
        points = centers[members] - centers[members].mean(axis=0)
        outermost = points[np.einsum("ij,ij->i", points, points).argmax()]
        members = members[np.argsort(np.einsum("ij,j->i", points, outermost), kind="stable")]
        half = round_up(len(members) // 2, size)
        return split(members[:half]) + split(members[half:])

    return np.concatenate(split(np.arange(len(centers), dtype=np.int32)))


def _plan_pass(centers: Centers, plan: Plan, block: RowState, old: Array, new: Array) -> Launch:
    rows, centers, code = for_tiles(block.rows, centers, block.state)
    k, width = len(plan.order), len(plan.travel)
    state = Bounds(
        block.array("gaps", np.float32),
        block.array("uppers", np.float32),
        block.array("lowers", np.uint16, width),
    )
    pairs = BATCH * plan.most_pairs + 2 * width * plan.size + BATCH + TILE
    scratch = tile_bytes(rows, centers) + 16 * CHUNK + 24 * pairs + 4 * k + 64 * (BATCH + TILE)
    arguments = (rows, centers, plan, state, pairs, old, new)
    launch = assign_within_bounds.plan(
        len(new), tile_cost(rows, centers), scratch, *arguments, grain=BATCH
    )
    return after(code, launch)
