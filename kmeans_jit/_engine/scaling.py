"""Finds the column means and deviations that `standardize` uses."""

import numpy as np

from .._kernels.rows import Array, DenseRows
from .._sources.base import Block, Source
from .._sources.convert import Scaling, as_floats
from .survey import survey
from .totals import Totals


def standard_scaling(source: Source) -> Scaling:
    """Weighted means and deviations. Sparse rows keep their zeros, so they are only scaled."""
    problem = survey(source)
    totals = Totals(source, problem.origin[None].astype(np.float64), rounded=False)
    totals.add_all(None)
    totals.settle(None)
    mean = totals.clusters.means[0]
    deviation = np.sqrt(sum(source.map(_column_squares, mean)) / problem.weight)
    deviation[deviation == 0] = 1  # a constant column
    return Scaling(np.zeros_like(mean) if source.sparse else mean, deviation)


def _column_squares(block: Block, mean: Array) -> Array:
    rows, d = block.rows, len(mean)
    weights = rows.weights if len(rows.weights) else np.broadcast_to(1.0, block.size)
    if not isinstance(rows, DenseRows):
        spread = np.repeat(weights, np.diff(rows.starts))
        stored = np.bincount(rows.columns, spread * (rows.values - mean[rows.columns]) ** 2, d)
        unstored = np.maximum(weights.cumsum()[-1] - np.bincount(rows.columns, spread, d), 0)
        return stored + unstored * mean**2
    squares, step = np.zeros(d), max(16, 2**15 // d)
    for first in range(0, block.size, step):
        indices = np.arange(first, min(first + step, block.size))
        offsets = as_floats(rows, indices, d) - mean
        squares += np.einsum("i,ij,ij->j", weights[indices], offsets, offsets)
    return squares
