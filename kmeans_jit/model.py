"""Fitted centres, with all that is needed to use them on new rows."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from typing import Any

from ._engine import apply
from ._engine.options import as_thread_count
from ._kernels.launch import thread_limit
from ._kernels.rows import Array
from ._sources import open_source
from ._sources.base import Source
from ._sources.checks import column_names
from ._sources.convert import Reading, Scaling


def default_names(d: int) -> list[str]:
    """What to call columns that have no names."""
    return [f"x{position}" for position in range(1, d + 1)]


class Model:
    """Centres that can label new rows. `kmeans` returns one, and so does `load`.

    Attributes:
        centers: (k, d) array, in the units of the data.
        metric: "euclidean" or "cosine".
        columns: the names of the fitted columns, or None.
        scaling: the `mean` and `scale` of each column if the fit standardized them, else None.
        n_threads: the thread limit for this object's methods.
    """

    def __init__(
        self,
        fitted_centers: Array,
        metric: str = "euclidean",
        columns: Sequence[str] | None = None,
        scaling: Scaling | None = None,
        n_threads: int | None = None,
    ) -> None:
        self.metric, self.scaling, self.n_threads = metric, scaling, n_threads
        self.columns = None if columns is None else tuple(columns)
        self._fitted_centers = fitted_centers  # standardized, if the rows were
        self.centers = fitted_centers if scaling is None else scaling.undo(fitted_centers)

    def predict(self, X: Any) -> Any:
        """The number of each row's nearest centre. A DataFrame's columns are matched by name."""
        with self._reading(X) as source:
            return apply.predict(source, self._fitted_centers)

    def nearest(self, X: Any) -> tuple[Any, Any]:
        """What `predict` gives, and each row's distance to that centre."""
        with self._reading(X) as source:
            return apply.nearest(source, self._fitted_centers)

    def transform(self, X: Any) -> Any:
        """The (n, k) distances from rows to centres: Euclidean, or 1 - cosine."""
        with self._reading(X) as source:
            return apply.transform(source, self._fitted_centers)

    def score(self, X: Any, sample_weight: Any = None) -> float:
        """Minus the inertia of X about these centres."""
        with self._reading(X, sample_weight) as source:
            return -apply.inertia(source, self._fitted_centers)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the centres, metric, column names and scaling to a file that `load` reads."""
        from ._model_file import write_model

        write_model(path, self._fitted_centers, self.metric, self.columns, self.scaling)

    @contextlib.contextmanager
    def _reading(self, X: Any, sample_weight: Any = None) -> Iterator[Source]:
        reading = Reading(self.metric == "cosine", self.scaling)
        with (
            thread_limit(as_thread_count(self.n_threads)),
            open_source(
                self._fitted_columns(X), sample_weight, reading, width=self.centers.shape[1]
            ) as source,
        ):
            yield source

    def _fitted_columns(self, X: Any) -> Any:
        names = column_names(X)
        if self.columns is None or names is None or names == self.columns:
            return X
        if missing := [name for name in self.columns if name not in names]:
            raise ValueError(
                f"X lacks columns that the model uses: {', '.join(map(repr, missing))}."
            )
        if repeated := [
            name for name in self.columns if names.count(name) + self.columns.count(name) > 2
        ]:
            raise ValueError(f"Columns cannot be matched by name, as {repeated[0]!r} is repeated.")
        return X.select(self.columns) if hasattr(type(X), "column_names") else X[list(self.columns)]

    def __repr__(self) -> str:
        k, d = self.centers.shape
        return f"<Model: {k} centres in {d} dimensions, {self.metric}>"


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model that `save` or `kmeans-jit fit --save` wrote."""
    from ._model_file import read_model

    return Model(*read_model(path))
