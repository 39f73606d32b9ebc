"""A whole fit: survey the data, run each restart, and keep the best."""

from typing import Any

import numpy as np

from .._kernels.memory import check_memory
from .._sources.base import Source
from .loop import Outcome, Run
from .minibatch import fit_in_batches
from .options import Options
from .starts import count_restarts, starting_centers
from .survey import Problem, require_local, survey


def check_cluster_count(source: Source, k: int) -> None:
    n, d = source.n, source.d
    if k > n:
        raise ValueError(f"n_samples={n} should be >= n_clusters={k}: ask for fewer clusters.")
    # Centres are dense even if rows are not, and are held in five forms beside a sample of rows.
    check_memory(8 * d * (5 * k + 32), f"{k:,} centres of {d:,} columns")


def fit(source: Source, X: Any, options: Options, rng: np.random.RandomState) -> Outcome:
    check_cluster_count(source, options.n_clusters)
    if options.refine or options.minibatch:
        require_local(source, "refine" if options.refine else "A mini-batch fit (batch_size)")
    problem = survey(source)
    if options.minibatch is not None:
        return fit_in_batches(problem, options, rng)
    if not options.refine:
        return best_of_restarts(problem, X, options, rng)
    from .refine import refine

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
