"""Fits for a rising series of k, each starting from the clusters of the one before."""

from collections.abc import Iterator, Sequence

import numpy as np

from .fit import best_of_restarts
from .loop import Outcome
from .options import Options
from .refine import converge_from
from .search import Search
from .sketch import make_sketch, sketch_size
from .survey import Problem

Rng = np.random.RandomState


def _plain_fit(problem: Problem, k: int, rng: Rng) -> Outcome:
    return best_of_restarts(problem, None, Options(k), rng)


def plain_fits(problem: Problem, ks: Sequence[int], rng: Rng) -> Iterator[Outcome]:
    return (_plain_fit(problem, k, rng) for k in ks)


def refined_fits(problem: Problem, ks: Sequence[int], rng: Rng) -> Iterator[Outcome]:
    """One swap search goes on through them all. A new cluster starts empty, free to be placed."""
    sampled = problem.weighted_rows > sketch_size(problem, ks[-1])
    sketch = make_sketch(
        problem, ks[-1], _plain_fit(problem, ks[-1], rng) if sampled else None, rng
    )
    labels, previous = np.zeros(len(sketch.indices), np.int32), 1
    for k in ks:
        leaps = k - previous > 2 + k // 10  # seeding afresh beats placing so many one by one
        if leaps:
            labels = _plain_fit(problem, k, rng).labels[sketch.indices]
        search = Search(sketch, labels, k, rng)
        search.run(problem.source.n, effort=1 if leaps else 1 / 4)
        yield converge_from(problem, search.centers(problem.source), Options(k), [])
        previous = k
