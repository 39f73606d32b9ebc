"""The swap search: rounds of trials that move centres from where they help least to most.

Every trial in a round starts from the same partition, and the best are adopted as long as they
change different clusters. Effort is counted in trials and rows, never in time or threads, so one
seed always gives one answer.
"""

import itertools
from typing import Any

import numpy as np

from .._kernels.launch import Kernel, thread_limit
from .._kernels.partition import LANES, Partition, adopt_trials, describe_clusters, find_neighbours
from .._kernels.rows import Array, read_cost
from .._kernels.swaps import Trials, run_trials, trial_bytes
from .._sources.base import Source
from .progress import tracked
from .sketch import Sketch
from .starts import as_start

# Shares of the stake.
_NEGLIGIBLE = 5e-3  # a sweep that gains less ends its trial
_SIGNIFICANT = 1e-2  # a round that gains no more has failed

_STRIDE = 0.01  # a round that gains this share of the whole cost is not counted against the limit
_RANK_BIAS = 2.5  # ranks are drawn as k × uniform ** this
_NEARBY_SHARE, _NEARBY = 0.2, 6  # some victims are among the target's few nearest instead

# In rough processor cycles.
_SPARE_WORK = 19_000_000  # too little to notice
_ROUND_WORK, _TRIAL_WORK = 300_000, 4_000
_THREADED_WORK = 3_000_000  # below this, threads save less than compiling for them costs

# Spare work stays between these numbers of visits to each row. The lower is about a plain fit's.
_FEWEST_VISITS, _MOST_VISITS = 100, 700

_NONE = np.empty(0, np.int64)


class Search:
    """Improves `labels` in place. They may leave some of the k clusters empty."""

    def __init__(self, sketch: Sketch, labels: Array, k: int, rng: np.random.RandomState) -> None:
        self._sketch, self._k, self._rng = sketch, k, rng
        self._row_work, self._work = 20 + read_cost(sketch.rows), 0.0
        self.partition = Partition.of(sketch.norms, labels, k, len(sketch.columns))
        self._adopt(self._plan(_NONE, _NONE), _NONE)

    def centers(self, source: Source) -> Array:
        """The present centres, as a start for the loop. An empty cluster's is just some row."""
        centers = self._sketch.restore(self.partition.centers.T[: self._k])
        if (hollow := self.partition.masses == 0).any():
            centers[hollow] = source.fetch(self._sketch.indices[:1])
        return as_start(centers, source)

    def run(self, n: int, effort: float = 1, verbose: int = 0) -> None:
        """Swap until a long stretch of trials has failed, then move single rows once more.

        Some trials are always made. Further ones need spare work, of which there is more for a
        source of many rows, n, and for a higher `effort`.
        """
        visit = n * self._row_work
        spare_work = effort * min(max(_SPARE_WORK, _FEWEST_VISITS * visit), _MOST_VISITS * visit)
        k, costs = self._k, self.partition.costs
        count, tried, failed = max(8, k // 3), 0, 0
        # Regions overlap, so those around every fourth cluster cover nearly all the borders.
        unsettled = self._sites(every=4)
        for _ in tracked(itertools.count(), "Refining", verbose, open_ended=True):
            owed = failed < k / 2 + 12 and tried < 3 * k + 30
            affordable = failed < 8 * k + 16 and self._work < spare_work
            if k == 1 or not costs.any() or not (owed or affordable):
                break
            before = costs.sum()
            victims, targets = self._propose(count)
            unsettled = self._round(
                np.append(victims, unsettled), np.append(targets, unsettled), _NEGLIGIBLE
            )
            gain = before - costs.sum()
            tried += count if gain < _STRIDE * before else 0
            failed = failed + count if gain <= _SIGNIFICANT * self._stake else 0
        unsettled = np.append(unsettled, self._sites(every=4))
        self._round(unsettled, unsettled, _NEGLIGIBLE / 100)

    def _sites(self, every: int) -> Array:
        return np.arange(self._k if self._k > LANES else 1, step=every)

    def _propose(self, count: int) -> tuple[Array, Array]:
        """Victims that would be cheap to merge away, and targets that cost the most."""
        k, partition = self._k, self.partition
        uniforms = self._rng.random_sample((4, count))
        ranks = (k * uniforms[:2] ** _RANK_BIAS).astype(np.int64)
        victims = partition.merge_costs.argsort(kind="stable")[ranks[0]]
        targets = (-partition.costs).argsort(kind="stable")[ranks[1]]
        if len(empty := np.flatnonzero(partition.weights[:k] == 0)):
            return np.resize(empty, count), targets
        places = 1 + (uniforms[2] * min(k - 1, _NEARBY)).astype(np.int64)
        nearby = partition.neighbours[targets, places]
        stays_near = ((uniforms[3] < _NEARBY_SHARE) | (victims == targets)) & (nearby >= 0)
        return np.where(stays_near, nearby, victims), targets

    def _plan(self, victims: Array, targets: Array) -> Trials:
        count, starts = len(victims), self.partition.starts
        most_rows = np.sort(starts[1:] - starts[:-1])[-LANES:].sum() if count else 0
        return Trials(
            victims,
            targets,
            draws=self._rng.random_sample(count),
            regions=np.empty((count, LANES), np.int32),
            lanes=np.empty((count, most_rows), np.uint8),
            touched=np.empty(count, np.int64),
            gains=np.empty(count),
        )

    def _round(self, victims: Array, targets: Array, negligible: float) -> Array:
        """Run trials and adopt the best. Returns clusters whose surroundings were disturbed."""
        sketch, partition, trials = self._sketch, self.partition, self._plan(victims, targets)
        most_rows = trials.lanes.shape[1]
        priced = _launch(
            run_trials,
            len(victims),
            4 * most_rows * self._row_work,
            trial_bytes(len(sketch.columns), most_rows),
            *(sketch.rows, partition, trials, sketch.spherical, negligible * self._stake),
        )
        self._work += _ROUND_WORK + _TRIAL_WORK * len(victims) + priced * self._row_work
        ranking = (-trials.gains).argsort(kind="stable")[: np.count_nonzero(trials.gains > 0)]
        if not len(ranking):
            return _NONE
        self._adopt(trials, ranking)
        if self._k <= LANES:  # every trial saw all the clusters
            return _NONE
        swapped = ranking[(trials.touched[ranking] != 0) & (victims[ranking] != targets[ranking])]
        sites = trials.regions[swapped, 1:3].ravel()  # the target, and a neighbour of the victim
        return sites[sites >= 0]

    def _adopt(self, trials: Trials, ranking: Array) -> None:
        sketch, partition, k = self._sketch, self.partition, self._k
        d, padded = partition.centers.shape
        adopt_trials(partition, ranking, trials.regions, trials.lanes, trials.touched)
        work = len(sketch.norms) / k * self._row_work + 3 * d
        _launch(describe_clusters, k, work, 8 * d, sketch.rows, partition, sketch.spherical)
        partition.stale.fill(False)
        _launch(find_neighbours, k, padded * (d + 30) / 8, 16 * padded, partition)
        # About what one well-placed centre is worth. In many dimensions most of a cluster's cost is
        # noise that no centre removes, and the cost of a merge is the better guide.
        self._stake = min(partition.costs.sum() / k, 0.4 * np.sort(partition.merge_costs)[k // 2])


def _launch(kernel: Kernel, count: int, item_work: float, *arguments: Any) -> int:
    with thread_limit(1 if count * item_work < _THREADED_WORK else None):
        return kernel(count, item_work, *arguments)
