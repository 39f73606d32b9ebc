"""The one iteration loop: assign, refill, average, and decide whether to stop."""

import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._kernels.centers import Centers
from .._kernels.rows import Array, add_up
from .._kernels.sums import NO_LABELS, plan_accumulating
from .._sources.base import Block
from .._strategies import BOUNDS, choose_strategy
from .._strategies.base import Pass, Strategy
from .options import Options
from .progress import tracked
from .refill import refill
from .survey import Problem
from .totals import Totals


class Iteration(NamedTuple):
    """What happened in one iteration, or in one step of a mini-batch fit."""

    iteration: int  #: counted from 1
    shift: float  #: the centres' summed Euclidean movement
    moved: int  #: points that changed cluster; all of them in the first iteration
    seconds: float
    inertia: float  #: of this iteration's labels, before the centres moved
    distances: int  #: point-to-centre distances computed
    centers: Array | None = None  #: after the move; given to `callback`, not kept in the history


class Outcome(NamedTuple):
    centers: Array
    labels: Any
    sizes: Array
    inertia: float
    n_iter: int
    converged: bool
    history: list[Iteration]


def reported_inertia(squares: float, *, cosine: bool) -> float:
    """Between unit vectors, half the squared distance is 1 - cosine."""
    return squares / 2 if cosine else squares


def notify(options: Options, record: Iteration, centers: Array) -> bool:
    """Pass a record to the callback, and return whether it asks to stop."""
    return options.callback is not None and bool(
        options.callback(record._replace(centers=centers.copy()))
    )


class Run:
    """Centres, the labels and sums that go with them, and a strategy's bounds."""

    def __init__(
        self, problem: Problem, start: Array, options: Options, strategy: Strategy | None = None
    ) -> None:
        source = problem.source
        self.problem, self.options, self.frame = problem, options, problem.frame(start)
        self.centers = Centers.of(start, self.frame)
        self.totals = Totals(source, self.centers.exact)
        self.history: list[Iteration] = []
        self.converged = False
        self.labels, self._spare = "labels", "spare labels"
        self._strategy = strategy or choose_strategy(options.algorithm, problem.shape, len(start))
        if options.algorithm not in ("auto", "boxes"):
            source.forget("boxes")  # seeding's, whose room the bounds need
        self._shifts: Array | None = None  # since the last assignment
        self._still = np.zeros(len(start))
        # By the name of the labels that each starts from: the two arrays take turns.
        self._kept_passes: dict[str | None, Callable[[], list[tuple[int, int]]]] = {}
        self._empty, self.inertia = 0, math.inf

    def assign(self) -> tuple[int, int]:
        """Give each row its nearest centre. Returns the rows moved and the distances computed."""
        totals, old = self.totals, None if self._shifts is None else self.labels
        spread = math.sqrt(self.inertia / self.problem.weight)
        step = self._strategy.next_pass(self.centers, self._shifts, spread)
        self.labels, self._spare = self._spare, self.labels
        advance = self._kept_passes.get(old) or self.problem.source.planned(
            _plan_advance, step, totals.anchors, old, self.labels, lanes=totals.lanes
        )
        if self._strategy.steady and old:
            self._kept_passes[old] = advance
        counts = advance()
        self._empty, self._shifts = totals.settle(self.labels), self._still
        self.inertia = totals.inertia
        distances, moved = counts[0] if len(counts) == 1 else map(sum, zip(*counts, strict=True))
        return moved, distances

    def move(self, points: Array) -> None:
        """Move the centres, after an assignment."""
        self._shifts = self.centers.move_to(points, self.frame)

    def converge(self) -> None:
        """Iterate until a stopping rule holds. The labels then belong to the centres."""
        options, source, clusters = self.options, self.problem.source, self.totals.clusters
        self.converged, shifts = False, np.empty(len(clusters.means))
        move_to_means = self.centers.plan_move(clusters.means, self.frame, clusters.changed, shifts)
        for _ in tracked(range(options.max_iter), "Iterating", options.verbose, open_ended=True):
            began = time.perf_counter()
            moved, distances = self.assign()
            if self._empty:
                refill(source, self.centers, self.totals, self.labels)
            move_to_means()
            self._shifts, movement = shifts, add_up(shifts)
            self.converged = moved == 0 or self._has_settled(shifts, movement)
            inertia = reported_inertia(self.inertia, cosine=source.cosine)
            seconds = time.perf_counter() - began
            record = Iteration(len(self.history) + 1, movement, moved, seconds, inertia, distances)
            self.history.append(record)
            if notify(options, record, self.centers.exact) or self.converged:
                break
        if movement > 0 or self._empty:
            self.assign()

    def _has_settled(self, shifts: Array, movement: float) -> bool:
        tol, epsilon = self.options.tol, self.options.epsilon
        if epsilon is not None:
            return movement < epsilon
        if movement * movement > tol * self.problem.variance * len(shifts):
            return False  # most iterations end here, cheaply
        squares = shifts * shifts
        # Far rows inflate the variance, so the update must also have gained little.
        square, gain = add_up(squares), add_up(squares * self.totals.clusters.weights)
        if square > tol * self.problem.variance or gain > 10 * tol * self.inertia:
            return False
        return bool(square <= tol * self._variance_without_outliers())

    def _variance_without_outliers(self) -> float:
        """Leaves out light clusters that lie a thousand times farther out than the rest spread."""
        problem, clusters = self.problem, self.totals.clusters
        if problem.variance * problem.weight * problem.source.d < 100 * self.inertia:
            return problem.variance  # no cluster can be that far
        offsets = clusters.means - clusters.means[clusters.weights.argmax()]
        remoteness = np.einsum("ij,ij->i", offsets, offsets)
        order = remoteness.argsort()
        weights = clusters.weights[order].cumsum()
        squares = (clusters.scatters + clusters.weights * remoteness)[order].cumsum()
        breaks = (remoteness[order[1:]] * weights[:-1] > 1e6 * squares[:-1]) & (
            weights[:-1] > 0.9 * problem.weight
        )
        if not breaks.any():
            return problem.variance
        last = breaks.argmax()
        kept = order[: last + 1]
        mean = np.average(offsets[kept], axis=0, weights=clusters.weights[kept])
        return (squares[last] / weights[last] - (mean * mean).sum()) / problem.source.d

    def finish(self) -> Outcome:
        """Hand over the result, and free the per-row state."""
        source = self.problem.source
        labels = source.collect(self.labels)
        source.forget(self._spare, *BOUNDS)
        self._kept_passes.clear()
        return Outcome(
            self.centers.exact,
            labels,
            self.totals.clusters.sizes,
            reported_inertia(self.inertia, cosine=source.cosine),
            len(self.history),
            self.converged,
            self.history,
        )


def _plan_advance(
    block: Block, lanes: Array, plan: Pass, anchors: Array, old_name: str | None, new_name: str
) -> Callable[[], tuple[int, int]]:
    """The call returns the distances that it computed, and the rows that moved."""
    old = NO_LABELS if old_name is None else block.peek(old_name)
    new = block.blank(new_name, np.int32)
    assign = plan(block, old, new)
    add = plan_accumulating(block.rows, block.start, old, new, anchors, lanes)
    return lambda: (assign(), add())
