"""Turns labels into means, weights and inertia, by way of the accumulator."""

import numpy as np

from .._kernels.launch import Launch
from .._kernels.rows import EVERY_CLUSTER, Array, add_up
from .._kernels.sums import (
    NO_LABELS,
    STALE_UNIT,
    Clusters,
    empty_lanes,
    hold_anchors,
    plan_accumulating,
    summarize,
)
from .._sources.base import Block, Source

_MOST_REBUILDS = 24  # each one gains up to 16 digits, and float64 spans about 300


class Totals:
    """Running sums for each of the clusters around `centers`, an array that the caller moves."""

    def __init__(self, source: Source, centers: Array, *, n: int = 0, rounded: bool = True) -> None:
        k, d = centers.shape
        self._source, self._centers = source, centers
        self._output = (rounded and source.dtype == np.float32, rounded and source.cosine)
        # Sums of offsets from a nearby anchor lose no digits to data that is far from zero.
        self.anchors = np.zeros((k, d)) if source.sparse else centers.copy()
        self.lanes = empty_lanes(n or source.n, k, d, sparse=source.sparse)
        self.clusters = Clusters(
            means=centers.copy(),
            weights=np.zeros(k),
            sizes=np.zeros(k, np.int64),
            inertias=np.zeros(k),
            scatters=np.zeros(k),
            changed=np.zeros(k, np.bool_),
            stale=np.zeros(k, np.bool_),
        )
        self._summaries: dict[bool, Launch] = {}

    def add_all(self, labels: str | None) -> None:
        """Add every row to the cluster that the named labels give it, or else to cluster 0."""
        self._source.fold(add_block, self.lanes, self.anchors, labels, EVERY_CLUSTER)

    def restart(self, clusters: Array, points: Array, weights: Array) -> None:
        """Make each of these clusters hold just one point, of the given weight."""
        self.anchors[clusters] = points
        hold_anchors(self.lanes, clusters, weights, points.shape[1])

    def settle(self, labels: str | None, *, rebuilds: int = _MOST_REBUILDS) -> int:
        """Bring `clusters` up to date with the sums, and return how many are empty."""
        while (status := self._summarize(may_clear=rebuilds > 0)) >= STALE_UNIT:
            self._source.fold(add_block, self.lanes, self.anchors, labels, self.clusters.stale)
            rebuilds -= 1
        return status

    def _summarize(self, may_clear: bool) -> int:
        if may_clear not in self._summaries:
            count, _, record = self.lanes.shape
            arrays = (self.lanes, self.anchors, self._centers, self.clusters)
            self._summaries[may_clear] = summarize.plan(
                len(self.anchors),
                record * (count + 20),
                8 * record,
                *arrays,
                *self._output,
                may_clear,
            )
        return self._summaries[may_clear]()

    @property
    def inertia(self) -> float:
        return add_up(self.clusters.inertias)


def add_block(block: Block, lanes: Array, anchors: Array, labels: str | None, only: Array) -> None:
    new = NO_LABELS if labels is None else block.peek(labels)
    plan_accumulating(block.rows, block.start, NO_LABELS, new, anchors, lanes, only)()
