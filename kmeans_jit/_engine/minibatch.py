"""Mini-batch k-means (Sculley 2010): each centre is a running mean of the rows that it has won."""

import math
import time
from collections.abc import Callable

import numpy as np

from .._kernels.centers import Centers
from .._kernels.rows import Array, add_up, frozen, squared_distances, weights_or_ones
from .._kernels.sums import NO_LABELS, plan_accumulating
from .._sources import open_source
from .._sources.base import Block
from .._sources.local import LocalSource
from .._strategies.lloyd import Lloyd, plan_labelling
from . import apply
from .loop import Iteration, Outcome, Run, notify, reported_inertia
from .options import MiniBatchOptions, Options
from .progress import tracked
from .refill import farthest_rows
from .seeding import usual_trials
from .starts import count_restarts, starting_centers
from .survey import Problem, survey
from .totals import Totals

Draw = Callable[[int], Array]

_TRIALS_FACTOR = 4
_ROWS_SMOOTHED_PER_CLUSTER = 250  # a longer memory makes a longer run, for very little gain


def _sampler(source: LocalSource, rng: np.random.RandomState) -> Draw:
    """Draws row numbers by weight, with replacement, at a cost that does not grow with n."""
    if not (source.weighted or source.cosine):
        return lambda count: rng.randint(source.n, size=count, dtype=np.int64)
    edges = np.concatenate(source.map(lambda block: weights_or_ones(block.rows)))
    edges = np.cumsum(edges, out=edges) / edges[-1]
    return lambda count: edges.searchsorted(np.sort(rng.random_sample(count)), "right")


class RunningMeans:
    """Centres, and the weight behind each."""

    def __init__(self, problem: Problem, start: Array, batch: MiniBatchOptions) -> None:
        self.source, self.frame = problem.local, problem.frame(start)
        self.centers = Centers.of(start, self.frame)
        rows = min(batch.batch_size, self.source.n)
        self.totals = Totals(self.source, self.centers.exact, n=rows)
        self._ratio = batch.reassignment_ratio

    def update(self) -> Array:
        """Move to the means of all that has been added, and return how far each centre went."""
        self.totals.settle(None, rebuilds=0)
        clusters = self.totals.clusters
        return self.centers.move_to(clusters.means, self.frame, clusters.changed)

    def reassign(self, draw: Draw, batch_size: int) -> None:
        """Move centres that win too little to random rows, at most half a batch of them."""
        weights = self.totals.clusters.weights
        starved = int(np.count_nonzero(weights < self._ratio * weights.max()))
        if count := min(starved, batch_size // 2, len(weights) - 1):
            order = weights.argsort(kind="stable")
            # They get the least weight that any other has, so as not to be moved again at once.
            weight = np.full(count, weights[order[min(starved, len(order) - 1)]])
            self.totals.restart(order[:count], self.source.fetch(draw(count)), weight)
            self.update()


def _absorb(block: Block, lanes: Array, centers: Centers, anchors: Array, emphasis: int) -> Array:
    """Add rows to their nearest centres, and return their labels."""
    rows, labels = block.rows, np.empty(block.size, np.int32)
    plan_labelling(rows, centers, labels)()
    rows = rows._replace(weights=frozen(weights_or_ones(rows) * emphasis))
    plan_accumulating(rows, block.start, NO_LABELS, labels, anchors, lanes)()
    return labels


def _best_start(
    problem: Problem, options: Options, draw: Draw, rng: np.random.RandomState
) -> Array:
    """Seed on samples. Only this is repeated by `n_init`."""
    assert options.minibatch is not None
    source, k = problem.local, options.n_clusters
    size = options.minibatch.init_size or 3 * min(options.minibatch.batch_size, source.n)
    size = size if size >= k else 3 * k
    # Small steps never carry a centre to a cluster that was missed, and trials here are cheap.
    trials, starts = _TRIALS_FACTOR * usual_trials(k), []
    for _ in range(count_restarts(options, when_unguided=3)):
        if size >= source.n or not (isinstance(options.init, str) or callable(options.init)):
            starts.append(starting_centers(problem, source.matrix, options, rng, trials))
            continue
        rows = source.take(draw(size))
        with open_source(rows, None, source.reading) as sample:
            starts.append(starting_centers(survey(sample), rows, options, rng, trials))
    if len(starts) == 1:
        return starts[0]
    with open_source(source.take(draw(min(size, 2**20))), None, source.reading) as sample:
        return min(starts, key=lambda start: apply.inertia(sample, start))


def fit_in_batches(problem: Problem, options: Options, rng: np.random.RandomState) -> Outcome:
    batch, k = options.minibatch, options.n_clusters
    assert batch is not None
    source = problem.local
    size, draw = min(batch.batch_size, source.n), _sampler(source, rng)
    means = RunningMeans(problem, _best_start(problem, options, draw, rng), batch)
    totals, centers = means.totals, means.centers
    smoothing = min(size / min(source.n / 2, _ROWS_SMOOTHED_PER_CLUSTER * k), 1)
    smoothed, lowest, idle, converged = math.nan, math.inf, 0, False
    history: list[Iteration] = []

    steps = range(1, options.max_iter * source.n // size + 1)
    for step in tracked(steps, "Batches", options.verbose, open_ended=True):
        began = time.perf_counter()
        # Later batches count for more, because early ones were labelled by worse centres.
        block = source.batch(draw(size))
        labels = _absorb(block, totals.lanes, centers, totals.anchors, step)
        squares = add_up(squared_distances(block.rows, centers.exact, centers.squares, labels))
        shifts = means.update()
        if step % -(-10 * k // size) == 0:
            means.reassign(draw, size)

        movement = add_up(shifts)
        smoothed = squares if step == 1 else smoothed + smoothing * (squares - smoothed)
        lowest, idle = (smoothed, 0) if smoothed < lowest else (lowest, idle + 1)
        if step > 1:
            converged = batch.max_no_improvement is not None and idle >= batch.max_no_improvement
            if options.epsilon is not None:
                converged |= movement < options.epsilon
            elif options.tol:
                converged |= bool((shifts * shifts).sum() <= options.tol * problem.variance)
        inertia = reported_inertia(squares * problem.weight / size, cosine=source.cosine)
        seconds = time.perf_counter() - began
        history.append(Iteration(step, movement, size, seconds, inertia, size * k))
        if notify(options, history[-1], centers.exact) or converged:
            break

    outcome = _label_all(problem, centers.exact, options)
    n_iter = -(-len(history) * size // source.n)
    return outcome._replace(n_iter=n_iter, converged=converged, history=history)


def _label_all(problem: Problem, centers: Array, options: Options) -> Outcome:
    """Assign every row, and move centres that get none to the farthest rows."""
    run = Run(problem, centers, options, Lloyd(keep_codes=False))
    source, before = problem.source, math.inf
    while True:
        run.assign()
        empty = np.flatnonzero(run.totals.clusters.weights == 0)
        if not len(empty) or not 0 < run.inertia < before:
            return run.finish()
        far, _ = farthest_rows(source, run.centers, run.labels, len(empty))
        before, points = run.inertia, run.centers.exact.copy()
        points[empty[: len(far)]] = source.fetch(far).astype(source.dtype)
        run.move(points)


def absorb_batch(
    problem: Problem,
    state: tuple[Array, Array] | None,
    options: Options,
    reassign: bool,
    rng: np.random.RandomState,
) -> tuple[Centers, Array]:
    """One step on all of these rows, from centres and their weights to new ones."""
    assert options.minibatch is not None
    source, k = problem.local, options.n_clusters
    draw = _sampler(source, rng)
    start, weights = state or (_best_start(problem, options, draw, rng), np.zeros(k))
    means = RunningMeans(problem, np.require(start, np.float64, ["C", "A", "W"]), options.minibatch)
    totals = means.totals
    totals.restart(np.arange(k), means.centers.exact, weights)
    source.fold(_absorb, totals.lanes, means.centers, totals.anchors, 1)
    means.update()
    if reassign:
        means.reassign(draw, source.n)
    return means.centers, totals.clusters.weights
