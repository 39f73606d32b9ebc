"""What `tile_contest.py` does, for rows of few columns that are sorted into boxes."""

import numpy as np

from .._kernels.box_trials import Nearest, adopt_in_boxes, weigh_in_boxes
from .._kernels.boxes import BOX, CRATE, boxes_of, crate_grain
from .._kernels.centers import Centers
from .._kernels.rows import CHUNK, Array, DenseRows, add_up
from .._kernels.trials import potential_with, sum_marked_chunks
from .._kernels.vectors import TILE
from .._sources.base import Block
from .._strategies.filtering import BYTES_PER_ROW
from .sampling import Potentials
from .survey import Problem


class BoxContest:
    def __init__(self, problem: Problem, trials: Centers) -> None:
        self._source, self._trials, self._weight = problem.source, trials, problem.weight
        self._copy = problem.shape.fits_sorted_copy(BYTES_PER_ROW)

    def weigh(self, seeds: Array) -> list[Array]:
        return self._source.map(_weigh, self._trials, self._weight)

    def potential_with(self, trial: int) -> float:
        return sum(self._source.map(_potential_with, self._trials, trial))

    def adopt(self, trial: int, seed: int) -> Potentials:
        return self._source.map(_adopt, self._trials, trial, seed, self._copy)


_NEAREST = ("nearest", "placed nearest", "farthest", "potentials")


def _weigh(block: Block, trials: Centers, weight: float) -> Array:
    boxes, count = block.state["boxes"], len(trials.squares)
    gains = np.empty((count, len(boxes.box_corners)))
    arguments = (block.rows, boxes, Nearest(*map(block.peek, _NEAREST)), trials.exact, gains)
    weigh_in_boxes(gains.shape[1], 100 * count, 8 * block.width * TILE, *arguments, grain=8)
    return (np.add.reduce(gains, axis=1) / weight * trials.scale**2).repeat(2)


def _potential_with(block: Block, trials: Centers, trial: int) -> float:
    every_row = np.full(block.size, 255, np.uint8)
    return potential_with(block.rows, trials, trial, CHUNK, block.peek("nearest"), every_row)


def _adopt(block: Block, trials: Centers, trial: int, seed: int, copy: bool) -> tuple[int, float]:
    assert isinstance(block.rows, DenseRows)
    boxes, state = boxes_of(block.rows, block.state, copy=copy), block.state
    if seed == 0:
        block.array("nearest", np.float64)
        state["placed nearest"] = np.empty(len(boxes.order))
        state["farthest"] = np.full(len(boxes.order) // BOX, np.inf)
        state["potentials"] = np.empty(-(-block.size // CHUNK))
    nearest, share = Nearest(*(state[name] for name in _NEAREST)), 0.05 + 4 / (1 + seed)
    arguments = (block.rows, boxes, nearest, trials.exact, trial, seed == 0)
    cost, scratch = CRATE * share, 8 * block.width * TILE
    adopt_in_boxes(len(boxes.box_corners), cost, scratch, *arguments, grain=crate_grain(boxes))
    sums = nearest.potentials
    sum_marked_chunks(len(sums), CHUNK / 2, 0, CHUNK, nearest.by_row, block.weights, sums, grain=8)
    return block.start, add_up(sums)
