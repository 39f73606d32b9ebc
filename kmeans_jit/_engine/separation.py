"""Two scores of how far apart clusters lie, that need only each one's mean and spread."""

import math

import numpy as np

from .._kernels.rows import Array
from .._sources.base import Block
from .loop import Outcome
from .pieces import measured_pieces
from .survey import Problem
from .totals import Totals


def separation_scores(problem: Problem, fit: Outcome) -> tuple[float, float]:
    """The Calinski-Harabasz and Davies-Bouldin scores of a fit's labels. NaN where undefined."""
    source = problem.local
    # They are defined by the means, which a fit's centres only approach.
    totals = Totals(source, fit.centers, rounded=False)
    source.map(_set_labels, fit.labels)
    totals.add_all("labels")
    totals.settle("labels")
    source.forget("labels")
    clusters = totals.clusters
    filled = clusters.weights > 0
    k, n = np.count_nonzero(filled), problem.weighted_rows
    if not 1 < k < n:
        return math.nan, math.nan

    radii = np.zeros(len(filled))
    for piece, squares in measured_pieces(source, clusters.means, fit.labels):
        radii += np.bincount(fit.labels[piece.span], np.sqrt(squares) * piece.weights, len(radii))
    means, cluster_weights = clusters.means[filled] - problem.origin, clusters.weights[filled]
    means -= np.average(means, axis=0, weights=cluster_weights)
    between = float(np.einsum("i,ij,ij->", cluster_weights, means, means))
    within = float(clusters.scatters.sum())
    calinski_harabasz = between / within * (n - k) / (k - 1) if within else math.inf
    return calinski_harabasz, _davies_bouldin(means, radii[filled] / cluster_weights)


def _set_labels(block: Block, labels: Array) -> None:
    block.array("labels", np.int32)[:] = labels[block.start : block.start + block.size]


def _davies_bouldin(means: Array, radii: Array) -> float:
    worst, step = np.empty(len(means)), 2**18 // means.size + 1
    for first in range(0, len(means), step):
        part = slice(first, first + step)
        offsets = means[part, None] - means
        apart = np.sqrt(np.einsum("ijk,ijk->ij", offsets, offsets))
        worst[part] = ((radii[part, None] + radii) / np.where(apart > 0, apart, np.inf)).max(axis=1)
    return float(worst.mean())
