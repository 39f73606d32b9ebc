"""Weighs k-means++ trials in tiles, and keeps each row's distance to its closest seed."""

from collections.abc import Callable

import numpy as np

from .._kernels.centers import Centers, round_up
from .._kernels.codes import for_tiles
from .._kernels.launch import after
from .._kernels.rows import Array, DenseRows, add_up, frozen
from .._kernels.tiles import tile_bytes, tile_cost
from .._kernels.trials import find_safe_radii, plan_adopting, potential_with, weigh_trials
from .._kernels.vectors import TILE
from .._sources.base import Block
from .sampling import Potentials, chunk_of
from .survey import Problem

_LEAST_ROWS_TO_PRUNE = 4096


class TileContest:
    """For `trials`, which the caller moves."""

    def __init__(self, problem: Problem, trials: Centers, k: int) -> None:
        source = self._source = problem.source
        prunes = source.n >= _LEAST_ROWS_TO_PRUNE and not source.sparse
        self._trials, self._radii = trials, np.zeros(round_up(k, TILE) if prunes else 0)
        self._choice = np.zeros(2, np.int64)  # a trial, and the number of the seed that it becomes
        self._adopt = source.planned(_plan_adopting, trials, self._choice)
        self._weighing = (trials, self._radii, problem.weight, problem.shape.keeps_codes())
        self._weigh: Callable[[], list[Array]] | None = None  # a single seed needs no codes

    def weigh(self, seeds: Array) -> list[Array]:
        """For each block, the most and the least that each trial would gain."""
        trials, radii = self._trials, self._radii
        if len(radii):
            rows = DenseRows(frozen(seeds))
            cost, scratch = tile_cost(rows, trials), tile_bytes(rows, trials)
            find_safe_radii(len(seeds), cost, scratch, rows, trials, radii, grain=TILE)
        if self._weigh is None:
            self._weigh = self._source.planned(_plan_weighing, *self._weighing)
        return self._weigh()

    def potential_with(self, trial: int) -> float:
        return sum(self._source.map(_potential_with, self._trials, trial))

    def adopt(self, trial: int, seed: int) -> Potentials:
        self._choice[0], self._choice[1] = trial, seed
        return self._adopt()


def _plan_weighing(
    block: Block, trials: Centers, radii: Array, weight: float, coded: bool
) -> Callable[[], Array]:
    rows, chunk, count = block.rows, chunk_of(block), len(trials.squares)
    rows, trials, code = for_tiles(rows, trials, block.state) if coded else (rows, trials, None)
    gains = np.empty((-(-block.size // chunk), 2 * count))
    cost = min(chunk, block.size) * tile_cost(rows, trials)
    scratch = tile_bytes(rows, trials) + 8 * chunk + 8 * (count + 4) * TILE
    per_row = (block.peek("nearest"), block.peek("owners"), block.blank("masks", np.uint8))
    launch = weigh_trials.plan(
        len(gains), cost, scratch, rows, trials, chunk, *per_row, radii, weight, gains
    )
    launch = after(code, launch)

    def weigh() -> Array:
        launch()
        return gains[0] if len(gains) == 1 else np.add.reduce(gains)

    return weigh


def _potential_with(block: Block, trials: Centers, trial: int) -> float:
    nearest, masks = block.peek("nearest"), block.peek("masks")
    return potential_with(block.rows, trials, trial, chunk_of(block), nearest, masks)


def _plan_adopting(block: Block, trials: Centers, choice: Array) -> Callable[[], tuple[int, float]]:
    chunk = chunk_of(block)
    if choice[1] == 0:
        block.state["potentials"] = np.empty(-(-block.size // chunk))
    sums, nearest = block.state["potentials"], block.array("nearest", np.float64)
    owners, masks = block.array("owners", np.int32), block.array("masks", np.uint8)
    launch = plan_adopting(block.rows, trials, choice, chunk, nearest, owners, masks, sums)

    def adopt() -> tuple[int, float]:
        launch()
        return block.start, add_up(sums)

    return adopt
