"""Greedy k-means++, with the random numbers that scikit-learn draws."""

import math
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from .._kernels.box_trials import Nearest, adopt_in_boxes, weigh_in_boxes
from .._kernels.boxes import BOX, CRATE, boxes_of, crate_grain
from .._kernels.centers import Centers, round_up
from .._kernels.codes import for_tiles
from .._kernels.rows import CHUNK, Array, DenseRows, add_up, frozen, read_cost
from .._kernels.tiles import tile_bytes, tile_cost
from .._kernels.trials import adopt_trial, find_safe_radii, sum_marked_chunks, weigh_trials
from .._kernels.vectors import TILE
from .._sources.base import Block, Source
from .._strategies.filtering import BYTES_PER_ROW
from .progress import tracked
from .sampling import SEEDING_STATE, chunk_of, draw, random_rows
from .survey import Problem

_NO_RADII = np.empty(0)
_TIE = 1e-13  # potentials this close differ only by rounding, and the first trial wins
_LEAST_ROWS_TO_PRUNE = 4096


def greedy_kmeans_plusplus(
    problem: Problem,
    k: int,
    rng: np.random.RandomState,
    n_trials: int | None = None,
    verbose: int = 0,
) -> tuple[Array, Array]:
    """k seeds and their row numbers. Each is the best of a few rows drawn by squared distance."""
    source, frame, shape = problem.source, problem.frame(), problem.shape
    n_trials = n_trials or 2 + int(math.log(k))
    indices = random_rows(problem, 1, rng).repeat(k)
    seeds = source.fetch(indices[:1]).repeat(k, axis=0)
    uniforms = rng.random_sample((k - 1, n_trials))
    trials = Centers.of(seeds[:1].repeat(n_trials, axis=0), frame)
    in_boxes, coded = shape.prefers_boxes(k) and shape.fits_boxes(8), shape.keeps_codes()
    prunes = source.n >= _LEAST_ROWS_TO_PRUNE and not source.sparse
    adopt: Any = _adopt
    if in_boxes:
        adopt = partial(_adopt_in_boxes, copy=shape.fits_sorted_copy(BYTES_PER_ROW))
    potentials = source.map(adopt, trials, 0, 0)

    for seed in tracked(range(1, k), "Seeding", verbose):
        if not any(map(itemgetter(1), potentials)):
            break  # every row is a seed already, so the rest repeat the first
        drawn = draw(source, potentials, uniforms[seed - 1])
        trials.move_to(source.fetch(drawn), frame)
        if in_boxes:
            gains = source.map(_weigh_in_boxes, trials, problem.weight)
        else:
            radii = _safe_radii(seeds[:seed], trials) if prunes else _NO_RADII
            gains = source.map(_weigh, trials, radii, problem.weight, coded)
        best = _best_trial(source, trials, sum(gains[1:], gains[0]).tolist())
        potentials = source.map(adopt, trials, best, seed)
        indices[seed], seeds[seed] = drawn[best], trials.exact[best]
    source.forget(*SEEDING_STATE)
    return seeds, indices


def _safe_radii(seeds: Array, trials: Centers) -> Array:
    rows, radii = DenseRows(frozen(seeds)), np.empty(round_up(len(seeds), TILE))
    cost, scratch = tile_cost(rows, trials), tile_bytes(rows, trials)
    find_safe_radii(len(seeds), cost, scratch, rows, trials, radii, grain=TILE)
    return radii


def _best_trial(source: Source, trials: Centers, gains: list[float]) -> int:
    """The trial that leaves the lowest potential, from the most and the least that each gains."""
    floor = max(gains[1::2]) * (1 - 1e-4) - 1e-9  # covers float32 sums and their underflow
    close = [trial for trial, most in enumerate(gains[::2]) if not most < floor]
    if len(close) > 1:
        close = sorted({trials.exact[trial].tobytes(): trial for trial in reversed(close)}.values())
    if len(close) == 1:
        return close[0]
    exact = [sum(part for _, part in source.map(_adopt, trials, t, -1)) for t in close]
    ceiling = min(exact) * (1 + _TIE)
    return next(t for t, potential in zip(close, exact, strict=True) if potential <= ceiling)


def _weigh(block: Block, trials: Centers, radii: Array, weight: float, coded: bool) -> Array:
    rows, state, chunk, count = block.rows, block.state, chunk_of(block), len(trials.squares)
    if coded:
        rows, trials = for_tiles(rows, trials, state)
    gains = np.empty((len(state["potentials"]), 2 * count))
    cost = min(chunk, block.size) * tile_cost(rows, trials)
    scratch = tile_bytes(rows, trials) + 8 * chunk + 8 * (count + 4) * TILE
    per_row = (state["nearest"], state["owners"], state["masks"])
    weigh_trials(len(gains), cost, scratch, rows, trials, chunk, *per_row, radii, weight, gains)
    return gains[0] if len(gains) == 1 else np.add.reduce(gains)


def _adopt(block: Block, trials: Centers, trial: int, seed: int) -> tuple[int, float]:
    """Adopt a trial as a seed, or with `seed` -1 only find the potential that it would leave."""
    rows, chunk = block.rows, chunk_of(block)
    sums = block.state["potentials"] if seed > 0 else np.empty(-(-block.size // chunk))
    if seed == 0:
        block.state["potentials"] = sums
    nearest, owners = block.array("nearest", np.float64), block.array("owners", np.int32)
    masks = block.array("masks", np.uint8)
    if "farthest" in block.state:  # boxes mark no rows
        masks.fill(255)
    adopt_trial(
        len(sums),
        min(chunk, block.size) * (1 + (8 + read_cost(rows)) / (1 + abs(seed))),
        16 * chunk,
        *(rows, trials.exact, trials.squares, trial, seed, chunk, nearest, owners),
        *(masks, sums),
    )
    return block.start, add_up(sums)


def _nearest_in_boxes(block: Block) -> Nearest:
    names = ("nearest", "placed nearest", "farthest", "potentials")
    return Nearest(*(block.state[name] for name in names))


def _weigh_in_boxes(block: Block, trials: Centers, weight: float) -> Array:
    boxes, count = block.state["boxes"], len(trials.squares)
    gains = np.empty((count, len(boxes.box_corners)))
    arguments = (block.rows, boxes, _nearest_in_boxes(block), trials.exact, gains)
    weigh_in_boxes(gains.shape[1], 100 * count, 8 * block.width * TILE, *arguments, grain=8)
    return (np.add.reduce(gains, axis=1) / weight * trials.scale**2).repeat(2)


def _adopt_in_boxes(
    block: Block, trials: Centers, trial: int, seed: int, *, copy: bool
) -> tuple[int, float]:
    assert isinstance(block.rows, DenseRows)
    boxes, state = boxes_of(block.rows, block.state, copy=copy), block.state
    if seed == 0:
        block.array("nearest", np.float64)
        state["placed nearest"] = np.empty(len(boxes.order))
        state["farthest"] = np.full(len(boxes.order) // BOX, np.inf)
        state["potentials"] = np.empty(-(-block.size // CHUNK))
    nearest, share = _nearest_in_boxes(block), 0.05 + 4 / (1 + seed)
    arguments = (block.rows, boxes, nearest, trials.exact, trial, seed == 0)
    adopt_in_boxes(
        len(boxes.box_corners),
        CRATE * share,
        8 * block.width * TILE,
        *arguments,
        grain=crate_grain(boxes),
    )
    sums = nearest.potentials
    sum_marked_chunks(len(sums), CHUNK / 2, 0, CHUNK, nearest.by_row, block.weights, sums, grain=8)
    return block.start, add_up(sums)
