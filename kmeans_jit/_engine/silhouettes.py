"""Silhouettes of chosen rows, under any number of labelings that share one pass over the pairs."""

import numpy as np

from .._kernels.centers import Centers, Frame
from .._kernels.pairs import BAND, PANEL_ROWS, Labelings, write_silhouettes
from .._kernels.rows import NOTHING, Array, DenseRows, Rows, frozen, read_cost
from .._kernels.vectors import TILE
from .sketch import copy_rows
from .survey import Problem


def silhouettes(problem: Problem, indices: Array, weights: Array, labels: Array) -> Array:
    """The silhouettes of these rows among themselves, with a line for each line of `labels`.

    Labels are whole numbers, and weights are positive.
    """
    order = np.lexsort(labels[::-1])
    sketch = copy_rows(problem, indices[order], weights[order], np.float64, centred=False)
    labelings = _as_labelings(labels[:, order], sketch.rows.weights)
    n, d = len(indices), len(sketch.columns)
    norms, blanks = np.append(sketch.norms, np.zeros(TILE)), NOTHING.copy()

    rows: Rows = sketch.rows
    others: Centers | int = d
    unit = 1.0
    if isinstance(rows, DenseRows):
        frame = Frame.around(
            problem.origin * np.float64(sketch.scale), 1, sparse=False, narrow=False
        )
        others = Centers.of(rows.values, frame, estimates=np.float64)
        rows, unit = rows._replace(values=frozen(others.exact)), frame.scale**2
        tile_bytes = 8 * TILE * (d + PANEL_ROWS + 8) + 4 * PANEL_ROWS
    else:
        lines = min(d, TILE * int(np.diff(rows.starts).max())) + 1
        tile_bytes = 8 * TILE * (lines + PANEL_ROWS) + 4 * (d + lines)
    if sketch.spherical:
        blanks = (norms == 0) * unit
    del sketch

    sorted_scores = np.empty(labels.shape)
    write_silhouettes(
        n,
        n * (2 + read_cost(rows) / 8) + len(labelings.run_clusters.flat) / 4,
        tile_bytes + 8 * BAND * len(labelings.weights),
        *(rows, others, norms, blanks, labelings, sorted_scores),
        grain=BAND,
    )
    scores = np.empty_like(sorted_scores)
    scores[:, order] = sorted_scores
    return scores


def _as_labelings(labels: Array, weights: Array) -> Labelings:
    starts_run = np.append(True, (labels[:, 1:] != labels[:, :-1]).any(axis=0))
    starts_run[::PANEL_ROWS] = True
    run_starts = np.flatnonzero(starts_run)
    firsts, clusters = [0], []
    for line in labels[:, run_starts]:
        names, numbers = np.unique(line, return_inverse=True)
        clusters.append(firsts[-1] + numbers)
        firsts.append(firsts[-1] + len(names))
    run_clusters = np.stack(clusters, axis=1).astype(np.int64, order="C")
    run_weights = np.add.reduceat(weights, run_starts).repeat(len(labels))
    return Labelings(
        firsts=np.array(firsts),
        weights=np.bincount(run_clusters.ravel(), run_weights),
        run_stops=np.append(run_starts[1:], len(weights)),
        run_clusters=run_clusters,
        row_runs=starts_run.cumsum() - 1,
    )
