"""What the commands report: a summary for people, and the same facts as JSON."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..model import Model
from ..result import KMeansResult
from .display import Screen, number
from .reading.dataset import Dataset
from .wording import counted, listing

_SHOWN_CLUSTERS, _SHOWN_COLUMNS = 100, 32


def rows_clustered(dataset: Dataset) -> str:
    return f"{dataset.X.shape[0]:,} of " * bool(dataset.skipped) + counted(dataset.n_rows, "row")


def show_columns(screen: Screen, dataset: Dataset, *, standardized: bool) -> None:
    screen.say(f"Used{', standardized' * standardized}: {listing(dataset.columns)}")
    if dataset.left_out:
        reasons = [f"{name} ({reason})" for name, reason in dataset.left_out.items()]
        screen.say(f"Left out: {listing(reasons, 40)}")


def show_fit(screen: Screen, dataset: Dataset, result: KMeansResult) -> None:
    ending = "converged after" if result.converged else "not converged after"
    screen.say(
        f"{counted(len(result.centers), 'cluster')} of {rows_clustered(dataset)}: inertia "
        f"{number(result.inertia)}, {ending} {counted(result.n_iter, 'iteration')}",
        "bold",
    )
    show_columns(screen, dataset, standardized=result.scaling is not None)
    show_centers(screen, dataset, result, result.sizes)


def show_centers(screen: Screen, dataset: Dataset, model: Model, sizes: np.ndarray) -> None:
    shown = model.centers[:_SHOWN_CLUSTERS, :_SHOWN_COLUMNS]
    rows: list[Any] = [["cluster", "size", *dataset.columns[:_SHOWN_COLUMNS]]]
    rows += [[str(j), f"{sizes[j]:,}", *map(number, center)] for j, center in enumerate(shown)]
    if not screen.fits(rows) and screen.fits(sideways := list(zip(*rows, strict=True))):
        rows = sideways
    screen.table(rows)
    if shown.shape != model.centers.shape:
        screen.say("Shown in part: --json gives all {} × {} values.".format(*model.centers.shape))


def show_history(screen: Screen, result: KMeansResult) -> None:
    steps = [
        [str(step.iteration), number(step.shift), f"{step.moved:,}", number(step.inertia)]
        for step in result.history
    ]
    screen.table([["iteration", "centre shift", "rows moved", "inertia"], *steps])
    screen.say()


def each_label(dataset: Dataset, labels: Any) -> Iterator[int | None]:
    """A label for each of the file's rows, or None for one that was not clustered."""
    first = 0
    for part in dataset.parts() if dataset.parts else [dataset]:
        found = iter(np.asarray(labels[first : first + part.X.shape[0]]).tolist())
        first += part.X.shape[0]
        yield from found if part.kept is None else (next(found) if k else None for k in part.kept)


def print_labels(dataset: Dataset, labels: Any) -> None:
    print("\nrow cluster")
    for row, label in enumerate(each_label(dataset, labels), 1):
        print(row, "" if label is None else label)


def data_facts(dataset: Dataset) -> dict[str, Any]:
    return {
        "columns": dataset.columns,
        "left_out": dataset.left_out,
        "n_rows": dataset.n_rows,
        "n_clustered": int(dataset.X.shape[0]),
        "notes": dataset.notes,
    }


def model_facts(model: Model, sizes: np.ndarray) -> dict[str, Any]:
    return {
        "centers": model.centers.tolist(),
        "sizes": sizes.tolist(),
        "metric": model.metric,
        "standardized": model.scaling is not None,
    }


def fit_facts(result: KMeansResult) -> dict[str, Any]:
    return model_facts(result, result.sizes) | {
        "inertia": finite(result.inertia),
        "n_iter": int(result.n_iter),
        "converged": bool(result.converged),
    }


def finite(value: float) -> float | None:
    """JSON has no NaN or infinity."""
    return float(value) if math.isfinite(value) else None
