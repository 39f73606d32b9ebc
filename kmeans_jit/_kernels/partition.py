"""The state of a swap search: rows grouped by cluster, and what is known of each cluster."""

from typing import NamedTuple

import numpy as np

from .compiling import compiled
from .launch import Kernel
from .pointers import carve
from .rows import Array, DenseRows, Rows, SparseRows, by_layout, span
from .vectors import (
    at,
    count_from,
    least,
    load,
    maximum,
    minimum,
    multiply_add,
    put,
    reinterpret,
    splat,
    store,
    where,
)

LANES = 16  # the clusters that one trial can change

_INDEX_BITS = 2**28 - 1
_NO_KEY = 2**63 - 1


class Partition(NamedTuple):
    norms: Array  # each row's squared length
    labels: Array
    row_costs: Array  # weight × squared distance to the row's centre
    members: Array  # row numbers, by cluster
    starts: Array  # where each cluster's members start, and the last one's end
    stale: Array  # the cluster's rows have changed since the fields below were written
    centers: Array  # transposed and padded: (d, k rounded up to LANES)
    center_norms: Array  # infinite for empty clusters and for the padding
    weights: Array
    masses: Array  # the weighted sum of its rows is this times its centre
    squares: Array  # the squared length of the weighted sum of its rows
    costs: Array
    neighbours: Array  # (k, LANES): the cluster itself, then the nearest others, then -1
    merge_costs: Array  # of joining it to the cheapest neighbour

    @classmethod
    def of(cls, norms: Array, labels: Array, k: int, d: int) -> "Partition":
        """Everything but the labels is yet to be written."""
        n, padded = len(labels), k + -k % LANES
        return cls(
            norms=norms,
            labels=labels,
            row_costs=np.empty(n),
            members=np.empty(n, np.int64),
            starts=np.empty(k + 1, np.int64),
            stale=np.ones(k, np.bool_),
            centers=np.zeros((d, padded)),
            center_norms=np.full(padded, np.inf),
            weights=np.zeros(padded),
            masses=np.empty(k),
            squares=np.empty(k),
            costs=np.empty(k),
            neighbours=np.empty((k, LANES), np.int32),
            merge_costs=np.empty(k),
        )


def _dense_column(rows: DenseRows, index: int, first: int) -> int:
    return index - first


def _sparse_column(rows: SparseRows, index: int, first: int) -> int:
    return np.int64(at(rows.columns, index))  # type: ignore[return-value]


# column_of(rows, index, first): the column of a stored value, in the row that starts at `first`.
column_of = by_layout(_dense_column, _sparse_column)


@compiled
def adopt_trials(
    partition: Partition, ranking: Array, regions: Array, lanes: Array, touched: Array
) -> None:
    """Adopt the ranked trials, then group the rows again.

    A trial that touches a cluster which an earlier one changed is dropped: `touched` becomes 0.
    """
    labels, members, starts, stale = (
        partition.labels,
        partition.members,
        partition.starts,
        partition.stale,
    )
    for rank in range(len(ranking)):
        trial = at(ranking, rank)
        for lane in range(LANES):
            if at(touched, trial) >> lane & 1 and stale[at(regions, trial * LANES + lane)]:
                put(touched, trial, 0)
        place = trial * lanes.shape[1]
        for lane in range(LANES):
            cluster = at(regions, trial * LANES + lane)
            if cluster < 0:
                break
            first, stop = at(starts, cluster), at(starts, cluster + 1)
            if at(touched, trial) >> lane & 1:
                stale[cluster] = True
                for index in range(first, stop):
                    home = at(lanes, place + index - first)
                    put(labels, at(members, index), at(regions, trial * LANES + home))
            place += stop - first

    for cluster in range(len(starts)):
        put(starts, cluster, 0)
    for row in range(len(labels)):
        put(starts, at(labels, row), at(starts, at(labels, row)) + 1)
    for cluster in range(1, len(starts)):
        put(starts, cluster, at(starts, cluster) + at(starts, cluster - 1))
    for row in range(len(labels) - 1, -1, -1):
        place = at(starts, at(labels, row)) - 1
        put(starts, at(labels, row), place)
        put(members, place, row)


@Kernel
def describe_clusters(
    start: int, stop: int, scratch: Array, rows: Rows, partition: Partition, spherical: bool
) -> int:
    """Work out the centre, weight and cost of each stale cluster afresh, so no error piles up."""
    d, stride = partition.centers.shape
    sums, scratch = carve(scratch, d, np.float64)
    for cluster in range(start, stop):
        if not partition.stale[cluster]:
            continue
        begin, end = at(partition.starts, cluster), at(partition.starts, cluster + 1)
        weight = square = cost = 0.0
        for t in range(d):
            put(sums, t, 0.0)
        for place in range(begin, end):
            row = at(partition.members, place)
            first, last = span(rows, row)
            weight += at(rows.weights, row)
            for index in range(first, last):
                t = column_of(rows, index, first)
                put(sums, t, at(sums, t) + at(rows.values, index) * at(rows.weights, row))
        for t in range(d):
            square += at(sums, t) * at(sums, t)
        divisor = np.sqrt(square) if spherical else weight
        shrink = 1 / divisor if divisor > 0 else 0.0
        center_norm = 1.0 if spherical else square * shrink * shrink
        for t in range(d):
            put(partition.centers, t * stride + cluster, at(sums, t) * shrink)
        for place in range(begin, end):
            row, product = at(partition.members, place), 0.0
            first, last = span(rows, row)
            for index in range(first, last):
                product += at(sums, column_of(rows, index, first)) * at(rows.values, index)
            distance = at(partition.norms, row) - 2 * product * shrink + center_norm
            # Below this it is rounding noise, which from one far row could swamp all real costs.
            distance = distance if distance > 1e-14 * center_norm else 0.0
            put(partition.row_costs, row, at(rows.weights, row) * distance)
            cost += at(partition.row_costs, row)
        put(partition.center_norms, cluster, center_norm if end > begin else np.inf)
        put(partition.weights, cluster, weight)
        put(partition.masses, cluster, divisor)
        put(partition.squares, cluster, square)
        put(partition.costs, cluster, cost)
    return 0


@Kernel
def find_neighbours(start: int, stop: int, scratch: Array, partition: Partition) -> int:
    """Write each cluster's neighbours and merge cost. An empty one has none, and costs nothing."""
    centers, (d, stride) = partition.centers, partition.centers.shape
    distances, scratch = carve(scratch, stride, np.float64)
    keys, scratch = carve(scratch, stride, np.int64)
    for cluster in range(start, stop):
        weight, norm = at(partition.weights, cluster), at(partition.center_norms, cluster)
        for j in range(0, stride, LANES):
            store(distances, j, load(partition.center_norms, j, LANES) + norm)
        for t in range(d):
            value = -2 * at(centers, t * stride + cluster)
            for j in range(0, stride if value else 0, LANES):
                line = load(centers, t * stride + j, LANES)
                store(distances, j, multiply_add(line, value, load(distances, j, LANES)))
        put(distances, cluster, np.inf)

        # Floats order as their bits do, so a distance can carry its cluster in its lowest bits.
        cheapest = splat(np.inf, LANES)
        for j in range(0, stride, LANES):
            apart, others = maximum(load(distances, j, LANES), 0), load(partition.weights, j, LANES)
            cheapest = minimum(apart * others * weight / (others + weight), cheapest)
            key = reinterpret(apart, np.int64) & ~_INDEX_BITS | count_from(j, LANES)
            store(keys, j, where(apart < np.inf, key, _NO_KEY))
        put(partition.merge_costs, cluster, least(cheapest) if weight > 0 else 0.0)
        put(partition.neighbours, cluster * LANES, cluster)
        last = -1
        for place in range(1, LANES):
            following = splat(_NO_KEY, LANES)
            for j in range(0, stride, LANES):
                key = load(keys, j, LANES)
                following = minimum(following, where(key > last, key, _NO_KEY))
            last = least(following)
            neighbour = last & _INDEX_BITS if last < _NO_KEY else -1
            put(partition.neighbours, cluster * LANES + place, neighbour)
    return 0
