"""Working copies for algorithms that visit rows in any order: all rows, or a weighted sample."""

import math
from typing import Any, NamedTuple

import numpy as np

from .._kernels.rows import Array, DenseRows, Rows, SparseRows, frozen, read_cost
from .loop import Outcome
from .pieces import measured_pieces, weighted_rows
from .survey import Problem

_LEAST_ROWS, _ROWS_PER_CLUSTER = 2**15, 256
_FEWEST_ROWS, _FEWEST_PER_CLUSTER = 1024, 8  # whatever the memory limit
_STATE_BYTES = 48  # for each row, beside its values
_PIECE = 2**16  # values converted at a time


class Sketch(NamedTuple):
    """Rows as `(x - origin) * scale`, with positive weights whose mean is 1."""

    indices: Array  # in the source
    rows: Rows
    norms: Array  # squared lengths
    columns: Array  # of the source. Sparse rows leave out those that none of them uses
    origin: Array
    scale: float
    spherical: bool

    def restore(self, points: Array) -> Array:
        """These points, in the source's own columns and units."""
        restored = np.zeros((len(points), len(self.origin)))
        restored[:, self.columns] = points / self.scale
        return restored + self.origin


def sketch_size(problem: Problem, k: int) -> int:
    """About the most rows that a search for k clusters works on."""
    source = problem.local
    values = read_cost(source.blocks[0].rows) if source.sparse else source.d
    affordable = int(source.room // (values * (4 if source.narrow else 8) + _STATE_BYTES))
    wanted = max(_LEAST_ROWS, _ROWS_PER_CLUSTER * k)
    return max(min(wanted, affordable), _FEWEST_PER_CLUSTER * k, _FEWEST_ROWS)


def make_sketch(
    problem: Problem, k: int, guide: Outcome | None, rng: np.random.RandomState
) -> Sketch:
    """A sketch to find k clusters in. Past `sketch_size`, a `guide` fit says which rows matter."""
    source, size = problem.local, sketch_size(problem, k)
    if guide is None or problem.weighted_rows <= size:
        indices, weights = weighted_rows(source)
    else:
        indices, weights = _sample(problem, guide, size, rng)
    return copy_rows(problem, indices, weights, np.float32 if source.narrow else np.float64)


def copy_rows(problem: Problem, indices: Array, weights: Array, dtype: Any) -> Sketch:
    """These rows, scaled by a power of two so that products of their sums cannot overflow."""
    source, weights = problem.local, frozen(weights / weights.mean())
    origin = problem.origin.astype(np.float64)
    scale = 1.0 if source.cosine else 2.0 ** -math.frexp(problem.reach)[1]

    rows: Rows
    if source.sparse:
        stored = source.batch(indices).rows
        assert isinstance(stored, SparseRows)
        owners = np.repeat(np.arange(len(indices)), np.diff(stored.starts))
        factors = stored.scales[owners] if source.cosine else scale
        values = (stored.values.astype(np.float64) * factors).astype(dtype, copy=False)
        used = np.bincount(stored.columns, minlength=source.d) > 0
        columns, places = np.flatnonzero(used), (used.cumsum() - 1).astype(np.int32)
        rows = SparseRows(frozen(values), frozen(places[stored.columns]), stored.starts, weights)
        norms = np.bincount(owners, np.square(values, dtype=np.float64), len(indices))
    else:
        values, step = np.empty((len(indices), source.d), dtype), _PIECE // source.d + 1
        for first in range(0, len(indices), step):
            points = source.fetch(indices[first : first + step])
            points -= origin
            np.multiply(points, scale, out=values[first : first + step])
        rows, columns = DenseRows(frozen(values), weights), np.arange(source.d)
        norms = np.einsum("ij,ij->i", values, values, dtype=np.float64)
    return Sketch(indices, rows, norms, columns, origin, scale, source.cosine)


def _sample(
    problem: Problem, guide: Outcome, size: int, rng: np.random.RandomState
) -> tuple[Array, Array]:
    """Rows and weights that estimate the inertia of any centres without bias.

    A row's chance follows its shares of the inertia, of the weight and of its cluster, so that
    neither far rows, heavy rows nor small clusters are missed.
    """
    source, indices, weights = problem.local, [], []
    total = guide.inertia * (2 if source.cosine else 1) or math.inf
    cluster_shares = 1 / (np.count_nonzero(guide.sizes) * np.maximum(guide.sizes, 1))
    for piece, squares in measured_pieces(source, guide.centers, guide.labels):
        chances = (2 * squares / total + 1 / problem.weight) * piece.weights
        chances += cluster_shares[guide.labels[piece.span]] * (piece.weights > 0)
        chances *= size / 4
        drawn = np.flatnonzero(rng.random_sample(len(chances)) < chances)
        indices.append(piece.span.start + drawn)
        weights.append(piece.weights[drawn] / np.minimum(chances[drawn], 1))
    return np.concatenate(indices), np.concatenate(weights)
