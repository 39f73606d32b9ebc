"""Greedy k-means++, with the random numbers that scikit-learn draws."""

import math
from operator import itemgetter

import numpy as np

from .._kernels.centers import Centers
from .._kernels.rows import EVERY_CLUSTER, Array
from .box_contest import BoxContest
from .progress import tracked
from .sampling import SEEDING_STATE, draw, random_rows
from .survey import Problem
from .tile_contest import TileContest

_TIE = 1e-13  # potentials this close differ only by rounding, and the first trial wins


def usual_trials(k: int) -> int:
    return 2 + int(math.log(k))


def greedy_kmeans_plusplus(
    problem: Problem,
    k: int,
    rng: np.random.RandomState,
    n_trials: int | None = None,
    verbose: int = 0,
) -> tuple[Array, Array]:
    """k seeds and their row numbers. Each is the best of a few rows drawn by squared distance."""
    source, frame, shape = problem.source, problem.frame(), problem.shape
    n_trials = n_trials or usual_trials(k)
    indices = random_rows(problem, 1, rng).repeat(k)
    seeds = source.fetch(indices[:1]).repeat(k, axis=0)
    uniforms = rng.random_sample((k - 1, n_trials))
    points, trials = seeds[:1].repeat(n_trials, axis=0), Centers.empty(n_trials, frame)
    move_trials = trials.plan_move(points, frame, EVERY_CLUSTER, np.empty(n_trials))
    move_trials()
    in_boxes = shape.prefers_boxes(k) and shape.fits_boxes(8)
    contest = BoxContest(problem, trials) if in_boxes else TileContest(problem, trials, k)
    potentials = contest.adopt(0, 0)

    for seed in tracked(range(1, k), "Seeding", verbose):
        if not any(map(itemgetter(1), potentials)):
            break  # every row is a seed already, so the rest repeat the first
        drawn = draw(source, potentials, uniforms[seed - 1])
        points[:] = source.fetch(drawn)
        move_trials()
        gains = contest.weigh(seeds[:seed])
        best = _best_trial(contest, points, sum(gains[1:], gains[0]).tolist())
        indices[seed], seeds[seed] = drawn[best], points[best]
        if seed < k - 1:  # nothing is drawn after the last
            potentials = contest.adopt(best, seed)
    source.forget(*SEEDING_STATE)
    return seeds, indices


def _best_trial(contest: BoxContest | TileContest, points: Array, gains: list[float]) -> int:
    """The trial that leaves the lowest potential, from the most and the least that each gains."""
    floor = max(gains[1::2]) * (1 - 1e-4) - 1e-9  # covers float32 sums and their underflow
    close = [trial for trial, most in enumerate(gains[::2]) if not most < floor]
    if len(close) > 1:
        close = sorted({points[trial].tobytes(): trial for trial in reversed(close)}.values())
    if len(close) == 1:
        return close[0]
    exact = [contest.potential_with(trial) for trial in close]
    ceiling = min(exact) * (1 + _TIE)
    return next(t for t, potential in zip(close, exact, strict=True) if potential <= ceiling)
