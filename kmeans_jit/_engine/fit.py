"""A whole fit: survey the data, run each restart, and keep the best."""

from typing import Any

import numpy as np

from .._sources.base import Source
from .loop import Outcome, Run
from .minibatch import fit_in_batches, local_rows
from .options import Options
from .starts import count_restarts, starting_centers
from .survey import Problem, survey


def check_enough_rows(n: int, k: int) -> None:
    if k > n:
        raise ValueError(f"n_samples={n} should be >= n_clusters={k}: ask for fewer clusters.")


def fit(source: Source, X: Any, options: Options, rng: np.random.RandomState) -> Outcome:
    check_enough_rows(source.n, options.n_clusters)
    problem = survey(source)
    if options.minibatch is not None:
        return fit_in_batches(problem, options, rng)
    if not options.refine:
        return best_of_restarts(problem, X, options, rng)
    from .refine import refine

    local_rows(problem, "refine")
    return refine(problem, best_of_restarts(problem, X, options, rng), options, rng)


def best_of_restarts(
    problem: Problem, X: Any, options: Options, rng: np.random.RandomState
) -> Outcome:
    best = None
    for _ in range(count_restarts(options, when_unguided=10)):
        run = Run(problem, starting_centers(problem, X, options, rng), options)
        run.converge()
        outcome = run.finish()
        if best is None or (outcome.inertia < best.inertia and not _same_partition(outcome, best)):
            best = outcome
    assert best is not None
    return best


def _same_partition(a: Outcome, b: Outcome) -> bool:
    if not np.array_equal(np.sort(a.sizes), np.sort(b.sizes)):
        return False
    pairs = np.unique(a.labels.astype(np.int64) * len(a.sizes) + b.labels)
    return len(np.asarray(pairs)) == np.count_nonzero(a.sizes)
