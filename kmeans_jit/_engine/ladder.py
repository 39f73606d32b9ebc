"""Fits for a rising series of k, each starting from the clusters of the one before."""

from collections.abc import Iterator, Sequence

import numpy as np

from .fit import best_of_restarts
from .loop import Outcome
from .options import Options
from .refine import converge_from
from .search import SPARE_WORK, Search
from .sketch import make_sketch, sketch_size
from .survey import Problem


def plain_fits(
    problem: Problem, ks: Sequence[int], rng: np.random.RandomState
) -> Iterator[Outcome]:
    return (best_of_restarts(problem, None, Options(k), rng) for k in ks)


def refined_fits(
    problem: Problem, ks: Sequence[int], rng: np.random.RandomState
) -> Iterator[Outcome]:
    """One swap search goes on through them all: a new cluster starts empty, so it is free to move."""
    sampled = problem.weighted_rows > sketch_size(problem, ks[-1])
    guide = next(plain_fits(problem, ks[-1:], rng)) if sampled else None
    sketch = make_sketch(problem, ks[-1], guide, rng)
    del guide
    labels = np.zeros(len(sketch.indices), np.int32)
    for k in ks:
        search = Search(sketch, labels, k, rng)
        search.run(SPARE_WORK / 4)  # there is little left to find
        yield converge_from(problem, search.centers(), Options(k), [])
