"""k-means|| (Bahmani et al. 2012): seeds from a few passes, where k-means++ takes k of them.

Each pass draws many candidates by squared distance. The candidates then stand in for the rows
nearest to them, and are few enough to be clustered in memory.
"""

import itertools
from typing import Any

import numpy as np

from .._kernels.centers import Centers
from .._kernels.rows import Array, squared_distances
from .._sources import open_source
from .._sources.base import Block, Source
from .._sources.convert import Reading
from .._strategies.lloyd import plan_labelling
from .loop import Outcome, Run
from .options import Options
from .progress import tracked
from .sampling import SEEDING_STATE, draw, random_rows, sum_potentials
from .seeding import greedy_kmeans_plusplus
from .survey import Problem, survey
from .totals import Totals

_ROUNDS = 5
_DRAWS_PER_CLUSTER = 2  # in each round
_LEAST_DRAWS = 16  # a pass against fewer candidates is no faster
_RESTARTS = 3


def kmeans_parallel(
    problem: Problem, k: int, rng: np.random.RandomState, verbose: int = 0
) -> Array:
    """k starting centres. If there are fewer distinct rows, the rest repeat the first."""
    source = problem.source
    points, weights = _stand_ins(source, _oversample(problem, k, rng, verbose))
    source.forget(*SEEDING_STATE)
    with open_source(points, weights, Reading(source.cosine)) as summary:
        if summary.n <= k:
            return summary.fetch(np.pad(np.arange(summary.n), (0, k - summary.n)))
        reduced = survey(summary)
        outcomes = (_cluster(reduced, k, rng) for _ in range(_RESTARTS))
        return min(outcomes, key=lambda outcome: outcome.inertia).centers


def _oversample(problem: Problem, k: int, rng: np.random.RandomState, verbose: int) -> list[Any]:
    """Each round's candidates. Every row's nearest one is left in the source's "owners"."""
    source, frame = problem.source, problem.frame()
    drawn, count, batches = random_rows(problem, 1, rng), 0, []
    for rounds in tracked(itertools.count(), "Seeding", verbose, open_ended=True):
        fetched = source.fetch(np.unique(drawn))
        batch = np.array(list({(row + 0.0).tobytes(): row for row in fetched}.values()))
        potentials = source.map(_absorb, Centers.of(batch, frame), count)
        batches.append(_compressed(batch) if source.sparse else batch)
        count += len(batch)
        # A few far rows can take all of a round's draws, and then more rounds are needed.
        enough = rounds >= _ROUNDS and count >= 2 * _DRAWS_PER_CLUSTER * k
        if enough or not any(potential for _, potential in potentials):
            break
        uniforms = rng.random_sample(max(_DRAWS_PER_CLUSTER * k, _LEAST_DRAWS))
        drawn = draw(source, potentials, np.sort(uniforms))
    return batches


def _compressed(batch: Array) -> Any:
    import scipy.sparse

    return scipy.sparse.csr_array(batch)


def _absorb(block: Block, batch: Centers, earlier: int) -> tuple[int, float]:
    """Let a batch of candidates, numbered from `earlier`, take the rows that they are nearest."""
    labels = np.empty(block.size, np.int32)
    plan_labelling(block.rows, batch, labels)()
    distances = squared_distances(block.rows, batch.exact, batch.squares, labels)
    nearest, owners = block.array("nearest", np.float64), block.array("owners", np.int32)
    taken = np.flatnonzero(distances < nearest) if earlier else slice(None)
    nearest[taken], owners[taken] = distances[taken], labels[taken] + earlier
    return sum_potentials(block)


def _stand_ins(source: Source, batches: list[Any]) -> tuple[Any, Array]:
    """A point and a weight for the rows of each candidate."""
    if source.sparse:  # means would be dense, and ten times the size of the centres
        import scipy.sparse

        points = scipy.sparse.vstack(batches, "csr")
        lanes = np.zeros((1, points.shape[0]))
        source.fold(_weigh_owners, lanes)
        weights = lanes[0]
    else:  # a mean is free of the noise that any one row carries
        totals = Totals(source, np.concatenate(batches))
        totals.add_all("owners")
        totals.settle("owners")
        points, weights = totals.clusters.means, totals.clusters.weights
    used = np.flatnonzero(weights)
    return points[used].astype(source.dtype), weights[used]


def _weigh_owners(block: Block, lanes: Array) -> None:
    weights = block.weights if len(block.weights) else None
    lanes[0] += np.bincount(block.state["owners"], weights, lanes.shape[1])


def _cluster(problem: Problem, k: int, rng: np.random.RandomState) -> Outcome:
    seeds, _ = greedy_kmeans_plusplus(problem, k, rng)
    run = Run(problem, seeds, Options(k))
    run.converge()
    return run.finish()
