"""Silhouettes of chosen rows, under any number of labelings that share one pass over the pairs."""

from functools import partial

import numpy as np

from .._kernels.centers import round_up
from .._kernels.launch import share_numpy_work
from .._kernels.pairs import BLOCK, Labelings, Points, pair_bytes, sum_distances, write_silhouettes
from .._kernels.rows import NOTHING, Array, DenseRows, Rows, SparseRows, frozen, read_cost
from .._kernels.vectors import TILE
from .sketch import Sketch, copy_rows
from .survey import Problem

_TABLE_BYTES = 32 * 2**20
_SLAB = 512  # the most columns in one


def silhouettes(problem: Problem, indices: Array, weights: Array, labels: Array) -> Array:
    """The silhouettes of these rows among themselves, with a line for each line of `labels`.

    Labels are whole numbers, and weights are positive.
    """
    order = np.lexsort(labels[::-1])
    labels, sketch = (
        labels[:, order],
        copy_rows(problem, indices[order], weights[order], np.float64),
    )
    starts_run = np.append(True, (labels[:, 1:] != labels[:, :-1]).any(axis=0))
    starts_run[::BLOCK] |= not sketch.spherical
    run_starts, runs = np.flatnonzero(starts_run), starts_run.cumsum() - 1
    run_weights = np.add.reduceat(sketch.rows.weights, run_starts)
    labelings = _as_labelings(labels[:, run_starts], run_weights)
    parts = [(sketch.rows, sketch.norms, runs)]
    if sketch.spherical:  # the cosine is linear, so a run's mean can stand for all its rows
        parts.append((*_run_means(sketch, runs, run_weights), np.arange(len(run_starts))))
    rows, points = _lay_out(parts, len(sketch.columns), cosine=sketch.spherical)
    del sketch, parts

    sorted_scores = np.empty(labels.shape)
    _score_in_groups(rows, points, labelings, sorted_scores)
    scores = np.empty_like(sorted_scores)
    scores[:, order] = sorted_scores
    return scores


def _score_in_groups(rows: Rows, points: Points, labelings: Labelings, out: Array) -> None:
    """As many rows at a time as the table has room for. Within a group, each pair counts twice."""
    n, (count, runs) = round_up(out.shape[1], TILE), labelings.clusters.shape
    group = max(_TABLE_BYTES // (8 * runs * BLOCK), 1) * BLOCK
    table = np.empty((min(group, n) // TILE, runs, TILE))
    stop = len(points.norms)
    others = np.arange(n if points.cosine else 0, stop, BLOCK)
    if isinstance(rows, SparseRows):
        most_values = int(np.diff(rows.starts[: n + 1 : TILE]).max())
        values, scratch = read_cost(rows), pair_bytes(points, most_values)
    else:
        values, scratch = rows.values.size / stop, pair_bytes(points, _SLAB)
    task_cost = min(BLOCK, n) * (min(BLOCK, stop - others[0]) * (2 + values / 8) + values)

    for offset in range(0, n, group):
        end = min(offset + group, n)
        low, begin = np.meshgrid(np.arange(offset, end, BLOCK), others, indexing="ij")
        inside = (begin >= offset) & (begin < end)
        bounds = low, np.minimum(low + BLOCK, n), begin, np.minimum(begin + BLOCK, stop)
        tasks = np.stack([*bounds, inside & (begin > low)], axis=-1)[~inside | (begin >= low)]
        sum_distances(len(tasks), task_cost, scratch, rows, points, tasks, offset, table)
        write_silhouettes(
            (end - offset) // TILE,
            TILE * (count * (runs + 80) + len(labelings.weights)) / 4,
            8 * TILE * (len(labelings.weights) + 2),
            *(table, offset, rows.weights, points, labelings, out),
        )


def _as_labelings(run_labels: Array, run_weights: Array) -> Labelings:
    firsts, clusters = [0], np.empty(run_labels.shape, np.int64)
    for line, labels in enumerate(run_labels):
        names, numbers = np.unique(labels, return_inverse=True)
        clusters[line] = firsts[-1] + numbers
        firsts.append(firsts[-1] + len(names))
    weights = np.bincount(clusters.ravel(), np.tile(run_weights, len(clusters)))
    return Labelings(np.array(firsts), weights, clusters)


def _run_means(sketch: Sketch, runs: Array, run_weights: Array) -> tuple[Rows, Array]:
    """Each run's mean, with the run's weight, and the squared lengths of these."""
    from scipy.sparse import csr_array

    rows, n = sketch.rows, len(runs)
    averaging = csr_array((rows.weights / run_weights[runs], (runs, np.arange(n))))
    if not isinstance(rows, SparseRows):
        means = averaging @ rows.values
        return DenseRows(means, run_weights), np.einsum("ij,ij->i", means, means)
    means = averaging @ csr_array(
        (rows.values, rows.columns, rows.starts), (n, len(sketch.columns))
    )
    means.sort_indices()
    norms = means.multiply(means).sum(axis=1)
    return SparseRows(means.data, means.indices, means.indptr, run_weights), norms


def _lay_out(
    parts: list[tuple[Rows, Array, Array]], d: int, *, cosine: bool
) -> tuple[Rows, Points]:
    """Join sets of rows, with their norms and runs, each padded to whole tiles."""

    def joined(arrays: list[Array], *, repeat_last: bool = False) -> Array:
        pieces = []
        for array in arrays:
            filling = array[-1] if repeat_last else 0
            pieces += [array, np.full(-len(array) % TILE, filling, array.dtype)]
        return np.concatenate(pieces)

    sets = [rows for rows, _, _ in parts]
    weights = frozen(joined([rows.weights for rows in sets]))
    norms = joined([norms for _, norms, _ in parts])
    runs = joined([runs for _, _, runs in parts], repeat_last=True)
    if sparse := [rows for rows in sets if isinstance(rows, SparseRows)]:
        starts = np.append(0, joined([np.diff(rows.starts) for rows in sparse])).cumsum()
        values = np.concatenate([rows.values for rows in sparse])
        columns = np.concatenate([rows.columns for rows in sparse], dtype=np.int32)
        stored = SparseRows(frozen(values), frozen(columns), frozen(starts), weights)
        return stored, Points(norms, runs, NOTHING.copy(), np.zeros(d), cosine)

    count = -(-d // _SLAB)
    width = d if count == 1 else round_up(-(-d // count), 8)
    slabs, first = np.zeros((count, len(norms), width)), 0
    slab_norms = np.zeros(slabs.shape[:2])
    for rows in sets:
        cut = partial(_cut_into_slabs, rows.values, slabs[:, first:], slab_norms[:, first:])
        share_numpy_work(cut, len(rows.values), 6 * d)
        first += round_up(len(rows.values), TILE)
    points = Points(norms, runs, slab_norms.ravel(), np.zeros(width), cosine)
    return DenseRows(frozen(slabs.reshape(-1, width)), weights), points


def _cut_into_slabs(values: Array, slabs: Array, norms: Array, start: int, stop: int) -> None:
    width = slabs.shape[2]
    for slab, column in enumerate(range(0, values.shape[1], width)):
        piece = values[start:stop, column : column + width]
        slabs[slab, start:stop, : piece.shape[1]] = piece
        norms[slab, start:stop] = np.einsum("ij,ij->i", piece, piece)
