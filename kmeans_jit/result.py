"""What a fit returns."""

import html
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._engine.loop import Iteration, Outcome
from ._kernels.rows import Array
from ._sources.checks import is_dask, is_sparse, is_stored
from ._sources.convert import Scaling
from .model import Model, default_names

_SHOWN_CLUSTERS, _SHOWN_COLUMNS = 20, 12


class KMeansResult(Model):
    """A `Model`, with how the fitted rows fell out.

    Attributes:
        labels: each row's nearest centre, as int32.
        sizes: the number of rows in each cluster.
        inertia: the weighted sum of squared distances to those centres, or of 1 - cosine.
        n_iter: iterations run, or passes over the data in a mini-batch fit.
        converged: False if `max_iter` or the callback ended the run.
        history: an `Iteration` for each iteration or mini-batch step.
    """

    def __init__(
        self,
        outcome: Outcome,
        metric: str,
        columns: Sequence[str] | None,
        scaling: Scaling | None,
        n_threads: int | None,
    ) -> None:
        super().__init__(outcome.centers, metric, columns, scaling, n_threads)
        self.labels: Any = outcome.labels
        self.sizes: Array = outcome.sizes
        self.inertia: float = outcome.inertia
        self.n_iter: int = outcome.n_iter
        self.converged: bool = outcome.converged
        self.history: list[Iteration] = outcome.history

    def groups(self, X: Any) -> list[Any]:
        """Split X, or anything with an entry for each fitted row, into a list of clusters.

        Arrays, DataFrames and sparse matrices give their own kind, and lists give lists.
        """
        if is_dask(X):
            from ._sources.dask import split_by_label

            return split_by_label(X, self.labels, len(self.sizes))
        n = X.shape[0] if hasattr(X, "shape") else len(X)
        if n != len(self.labels):
            raise ValueError(f"X has {n} rows, but {len(self.labels)} were fitted.")
        order = np.argsort(np.asarray(self.labels), kind="stable")
        members = np.split(order, np.cumsum(self.sizes)[:-1])
        if not hasattr(X, "shape"):
            return [[X[row] for row in rows.tolist()] for rows in members]
        if hasattr(X, "take") and not is_stored(X):
            return [X[rows] if isinstance(X, np.ndarray) else X.take(rows) for rows in members]
        X = X.tocsr() if is_sparse(X) else X
        return [X[rows] for rows in members]

    def _headline(self) -> str:
        k, d = self.centers.shape
        ending = "converged" if self.converged else "stopped"
        return (
            f"{k} clusters of {int(self.sizes.sum()):,} × {d} points, inertia {self.inertia:.6g}, "
            f"{ending} after {self.n_iter} iteration{'s' * (self.n_iter != 1)}"
        )

    def __repr__(self) -> str:
        return f"<KMeansResult: {self._headline()}>"

    def _repr_html_(self) -> str:
        k, d = self.centers.shape
        names = (self.columns or default_names(min(d, _SHOWN_COLUMNS)))[:_SHOWN_COLUMNS]
        more = ["…"] * (d > _SHOWN_COLUMNS)
        lines = [
            [j, f"{self.sizes[j]:,}", *(f"{x:.5g}" for x in center[:_SHOWN_COLUMNS]), *more]
            for j, center in enumerate(self.centers[:_SHOWN_CLUSTERS])
        ]
        lines += [["…"]] * (k > _SHOWN_CLUSTERS)
        return html_table(self._headline(), ["cluster", "size", *names, *more], lines)


def html_table(caption: str, header: Sequence[object], lines: Sequence[Sequence[object]]) -> str:
    def row(tag: str, cells: Sequence[object]) -> str:
        return f"<tr>{''.join(f'<{tag}>{html.escape(str(cell))}</{tag}>' for cell in cells)}</tr>"

    body = "".join(row("td", line) for line in lines)
    table = f"<table><thead>{row('th', header)}</thead><tbody>{body}</tbody></table>"
    return f"<p>{html.escape(caption)}</p>{table}"
