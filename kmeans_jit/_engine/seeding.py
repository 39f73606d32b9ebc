"""Random rows and greedy k-means++. Both draw the random numbers that scikit-learn draws."""

import math

import numpy as np

from .._kernels.centers import Centers, round_up
from .._kernels.rows import NOTHING, Array, DenseRows, frozen, read_cost
from .._kernels.tiles import tile_bytes, tile_cost
from .._kernels.trials import adopt_trial, find_safe_radii, locate, weigh_trials
from .._kernels.vectors import TILE
from .._sources.base import Block, Source
from .progress import tracked
from .survey import Problem

SEEDING_STATE = ("nearest", "owners", "masks", "potentials")
_TIE = 1e-13  # potentials this close differ only by rounding, and the first trial wins
_LEAST_ROWS_TO_PRUNE = 4096


def random_rows(problem: Problem, count: int, rng: np.random.RandomState) -> Array:
    """Distinct row numbers, drawn by weight."""
    source = problem.source
    if count > problem.weighted_rows:
        raise ValueError(
            f"A random start needs {count} rows of positive weight, but only "
            f"{problem.weighted_rows} have one."
        )
    chosen = np.empty(0, np.int64)
    while len(chosen) < count:
        uniforms = rng.random_sample(count - len(chosen))
        if problem.unweighted:
            drawn = (uniforms * (source.n - len(chosen))).astype(np.int64)
            if len(chosen):
                drawn += (np.sort(chosen) - np.arange(len(chosen))).searchsorted(drawn, "right")
        else:
            drawn = draw(source, source.map(_weigh_all_but, chosen), uniforms)
        chosen = np.array(list(dict.fromkeys(chosen.tolist() + drawn.tolist())))
    source.forget(*SEEDING_STATE)
    return chosen


def _weigh_all_but(block: Block, excluded: Array) -> tuple[int, float]:
    nearest = block.array("nearest", np.float64)
    nearest.fill(1)
    nearest[block.own(excluded)] = 0
    return sum_potentials(block)


def _chunk(block: Block) -> int:
    return 1024 if block.width < 64 else 256


def sum_potentials(block: Block) -> tuple[int, float]:
    """Prepare a block for `draw`, from its `nearest` array."""
    nearest, weights = block.array("nearest", np.float64), block.weights
    terms = nearest * weights if len(weights) else nearest
    block.state["potentials"] = np.add.reduceat(terms, np.arange(0, block.size, _chunk(block)))
    return block.start, float(block.state["potentials"].sum())


def draw(source: Source, potentials: list[tuple[int, float]], uniforms: Array) -> Array:
    """Rows drawn by weight × `nearest`, given each block's first row and sum, not all zero."""
    if len(potentials) == 1:
        return source.map(_locate, {0: uniforms * potentials[0][1]})[0]
    starts, sums = zip(*(block for block in potentials if block[1] > 0), strict=True)
    edges = np.cumsum((0, *sums))
    targets = uniforms * edges[-1]
    homes = edges[1:-1].searchsorted(targets)
    by_block = {starts[home]: targets[homes == home] - edges[home] for home in set(homes.tolist())}
    drawn = np.empty(len(uniforms), np.int64)
    drawn[np.argsort(homes, kind="stable")] = np.concatenate(source.map(_locate, by_block))
    return drawn


def _locate(block: Block, by_block: dict[int, Array]) -> Array:
    found = np.empty(len(by_block.get(block.start, ())), np.int64)
    if len(found):
        sums, nearest = block.state["potentials"], block.state["nearest"]
        locate(
            by_block[block.start], _chunk(block), sums, nearest, block.weights, block.start, found
        )
    return found


def greedy_kmeans_plusplus(
    problem: Problem,
    k: int,
    rng: np.random.RandomState,
    n_trials: int | None = None,
    verbose: int = 0,
) -> tuple[Array, Array]:
    """k seeds and their row numbers. Each is the best of a few rows drawn by squared distance."""
    source, frame = problem.source, problem.frame()
    n_trials = n_trials or 2 + int(math.log(k))
    indices = random_rows(problem, 1, rng).repeat(k)
    seeds = source.fetch(indices[:1]).repeat(k, axis=0)
    uniforms = rng.random_sample((k - 1, n_trials))
    trials = Centers.of(seeds[:1].repeat(n_trials, axis=0), frame)
    potentials = source.map(_adopt, trials, 0, 0)
    prunes = source.n >= _LEAST_ROWS_TO_PRUNE and not source.sparse

    for seed in tracked(range(1, k), "Seeding", verbose):
        if not any(potential for _, potential in potentials):
            break  # every row is a seed already, so the rest repeat the first
        drawn = draw(source, potentials, uniforms[seed - 1])
        trials.move_to(source.fetch(drawn), frame)
        radii = _safe_radii(seeds[:seed], trials) if prunes else NOTHING.copy()
        best = _best_trial(source, trials, radii, problem.weight)
        potentials = source.map(_adopt, trials, best, seed)
        indices[seed], seeds[seed] = drawn[best], trials.exact[best]
    source.forget(*SEEDING_STATE)
    return seeds, indices


def _safe_radii(seeds: Array, trials: Centers) -> Array:
    rows, radii = DenseRows(frozen(seeds)), np.empty(round_up(len(seeds), TILE))
    cost, scratch = tile_cost(rows, trials), tile_bytes(rows, trials)
    find_safe_radii(len(seeds), cost, scratch, rows, trials, radii, grain=TILE)
    return radii


def _best_trial(source: Source, trials: Centers, radii: Array, weight: float) -> int:
    """The trial that leaves the lowest potential. Tiles settle it unless the race is close."""
    first, *others = source.map(_weigh, trials, radii, weight)
    *gains, doubt = sum(others, first).tolist()
    floor = max(gains) - doubt
    contenders = [trial for trial, gain in enumerate(gains) if not gain < floor]
    if len(contenders) == 1:
        return contenders[0]
    exact = [sum(part for _, part in source.map(_adopt, trials, t, -1)) for t in contenders]
    ceiling = min(exact) * (1 + _TIE)
    return next(t for t, potential in zip(contenders, exact, strict=True) if potential <= ceiling)


def _weigh(block: Block, trials: Centers, radii: Array, weight: float) -> Array:
    rows, state, chunk, count = block.rows, block.state, _chunk(block), len(trials.squares)
    gains = np.empty((len(state["potentials"]), count + 1))
    weigh_trials(
        len(gains),
        min(chunk, block.size) * tile_cost(rows, trials),
        tile_bytes(rows, trials) + 8 * chunk + 4 * (count + 4) * TILE,
        *(
            rows,
            trials,
            chunk,
            state["nearest"],
            state["owners"],
            radii,
            weight,
            state["masks"],
            gains,
        ),
    )
    return np.add.reduce(gains)


def _adopt(block: Block, trials: Centers, trial: int, seed: int) -> tuple[int, float]:
    """Adopt a trial as a seed, or with `seed` -1 only find the potential that it would leave."""
    rows, chunk = block.rows, _chunk(block)
    sums = block.state["potentials"] if seed > 0 else np.empty(-(-block.size // chunk))
    if seed == 0:
        block.state["potentials"] = sums
    nearest, owners = block.array("nearest", np.float64), block.array("owners", np.int32)
    adopt_trial(
        len(sums),
        min(chunk, block.size) * (1 + (8 + read_cost(rows)) / (1 + abs(seed))),
        16 * chunk,
        *(rows, trials.exact, trials.squares, trial, seed, chunk, nearest, owners),
        *(block.array("masks", np.uint8), sums),
    )
    return block.start, float(np.add.reduce(sums))
