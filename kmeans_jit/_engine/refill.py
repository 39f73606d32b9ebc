"""Gives empty clusters the rows that are farthest from their centres."""

import numpy as np

from .._kernels.centers import Centers
from .._kernels.rows import Array, squared_distances
from .._kernels.sums import plan_accumulating
from .._sources.base import Block, Source
from .totals import Totals


def farthest_rows(source: Source, centers: Centers, labels: str, count: int) -> tuple[Array, Array]:
    """Up to `count` rows of positive weight, the farthest first, and their labels.

    There are none if every such row lies on its centre.
    """
    found = source.map(_farthest_in_block, centers, labels, count)
    distances, indices, owners = (np.concatenate(parts) for parts in zip(*found, strict=True))
    order = np.argsort(-distances, kind="stable")[: count if distances.any() else 0]
    return indices[order], owners[order]


def _farthest_in_block(
    block: Block, centers: Centers, name: str, count: int
) -> tuple[Array, Array, Array]:
    labels = block.peek(name)
    distances = squared_distances(block.rows, centers.exact, centers.squares, labels)
    if len(block.weights):
        distances[block.weights == 0] = -1
    # A sample's threshold spares sorting them all.
    sample = np.sort(distances[:: block.size // (64 * count + 4096) + 1])
    threshold = max(sample[-min(count, len(sample))], 0)
    above = np.flatnonzero(distances > threshold)
    if len(above) < count:
        above = np.append(above, np.flatnonzero(distances == threshold)[:count])
    chosen = above[np.argsort(-distances[above], kind="stable")[:count]]
    return distances[chosen], block.start + chosen, labels[chosen]


def refill(source: Source, centers: Centers, totals: Totals, labels: str) -> None:
    """Leave in `totals` the means that follow if each empty cluster takes a far row.

    The rows are only lent. Their labels and the sums go back as they were, for the next
    assignment to decide.
    """
    empty = np.flatnonzero(totals.clusters.weights == 0)
    indices, owners = farthest_rows(source, centers, labels, len(empty))
    if len(indices):
        source.fold(relabel, totals.lanes, totals.anchors, labels, indices, empty[: len(indices)])
        totals.settle(labels)
        source.fold(relabel, totals.lanes, totals.anchors, labels, indices, owners)


def relabel(
    block: Block, lanes: Array, anchors: Array, name: str, indices: Array, targets: Array
) -> None:
    """Move some rows to other clusters, in the labels and in the sums."""
    if block.holds(indices).any():
        labels = block.array(name, np.int32)
        old = labels.copy()
        labels[block.own(indices)] = targets[block.holds(indices)]
        plan_accumulating(block.rows, block.start, old, labels, anchors, lanes)()
