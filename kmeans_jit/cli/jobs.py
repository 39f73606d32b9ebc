"""What `fit`, `predict` and `choose-k` do, once their options are parsed."""

import contextlib
import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from .._engine.options import INITS
from .._extras import needing
from .._sources.checks import is_dask
from ..api import kmeans
from ..model import load
from . import summary
from .advice import advise
from .delivery import Delivery, computing
from .display import Screen, number
from .options import take_request
from .reading import read
from .reading.dataset import Dataset, Request
from .wording import counted, listing

_CONNECT_SECONDS = 10
_DEFAULT_LARGEST_K = 10


def fit(path: Path, k: int | None, init: str, verbose: bool, **options: Any) -> None:
    request = take_request(path, options)
    start_file = None if init.lower() in INITS else Path(init)
    if start_file is not None and not start_file.is_file():
        raise ValueError(f"--init takes {', '.join(INITS)} or a file of centres, not {init!r}.")
    delivery = Delivery.taken_from(options, [path, start_file])
    with _cluster(request):
        dataset = read(request)
        start: Any = init.lower() if start_file is None else _read_start(start_file, dataset)
        k = k or (dataset.k if start_file is None else len(start))
        if k is None:
            raise ValueError("Say how many clusters with -k, or let `kmeans-jit choose-k` suggest.")
        _check_enough_rows(dataset, k)
        delivery.prepare(dataset)
        with computing(dataset.notes):
            full = options["batch_size"] is None
            result = kmeans(dataset.X, k, init=start, **_fitting(dataset, options, full=full))
            dataset.notes += advise(dataset, standardized=options["standardize"])
            delivery.write_files(result)
            if delivery.plot is not None:
                from .pictures import draw_fit

                draw_fit(delivery.plot, dataset, result)
        if verbose:
            summary.show_history(delivery.screen, result)
        delivery.report(
            result.labels,
            summary.fit_facts(result),
            lambda screen: summary.show_fit(screen, dataset, result),
        )


def _fitting(dataset: Dataset, options: dict[str, Any], *, full: bool = True) -> dict[str, Any]:
    """The command's options under the library's names."""
    options = {name: value for name, value in options.items() if value is not None}
    return {
        "refine": dataset.in_memory and full,
        "random_state": options.pop("seed"),
        "n_threads": options.pop("threads", None),
        "sample_weight": dataset.weights,
        "verbose": True,
        **options,
    }


def _check_enough_rows(dataset: Dataset, k: int) -> None:
    if k > dataset.X.shape[0]:
        rows = counted(dataset.X.shape[0], "row")
        raise ValueError(f"Cannot make {k:,} clusters of {rows}. Ask for fewer with -k.")


def _read_start(path: Path, dataset: Dataset) -> Any:
    columns = tuple(dataset.columns) if dataset.named else None
    start = read(Request(path, model_columns=columns))
    if start.skipped:
        raise ValueError(f"--init {path} has a row with a missing value.")
    return start.X


@contextlib.contextmanager
def _cluster(request: Request) -> Iterator[None]:
    if request.scheduler is None:
        yield
        return
    with needing('"dask[array,distributed]"', "--scheduler"):
        from dask.distributed import Client
    try:
        client = Client(request.scheduler, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise ValueError(f"No Dask scheduler answers at {request.scheduler}: {error}") from None
    with client:
        yield


def predict(model_path: Path, path: Path, threads: int | None, **options: Any) -> None:
    delivery = Delivery.taken_from(options, [path, model_path])
    model = load(model_path)
    model.n_threads = threads
    request = dataclasses.replace(take_request(path, options), model_columns=model.columns)
    with _cluster(request):
        dataset = read(request)
        if len(dataset.columns) != (d := model.centers.shape[1]):
            raise ValueError(
                f"The model has {counted(d, 'column')}, but {request.name} gives "
                f"{len(dataset.columns):,}: {listing(dataset.columns)}. Pick with --columns."
            )
        by_name = request.columns or (dataset.table and dataset.table.header)
        if model.columns and not by_name and model.columns != tuple(dataset.columns):
            dataset.notes.append(f"Took the columns in order as {listing(model.columns)}.")
        delivery.prepare(dataset)
        with computing(dataset.notes):
            labels, distances = model.nearest(dataset.X)
            sizes = _count_labels(labels, len(model.centers))
            dataset.notes += advise(dataset, standardized=True)
            delivery.write_files(model, (labels, distances))
            if delivery.plot is not None:
                from .pictures import draw_prediction

                draw_prediction(delivery.plot, dataset, model)

        def show(screen: Screen) -> None:
            clusters = counted(len(sizes), "cluster")
            screen.say(f"Placed {summary.rows_clustered(dataset)} in {clusters}", "bold")
            summary.show_columns(screen, dataset, standardized=model.scaling is not None)
            summary.show_centers(screen, dataset, model, sizes)

        delivery.report(labels, summary.model_facts(model, sizes), show)


def _count_labels(labels: Any, k: int) -> np.ndarray:
    if is_dask(labels):
        import dask.array

        return dask.array.bincount(labels, minlength=k).compute()
    return np.bincount(labels, minlength=k)


def choose_k(path: Path, ks: list[int] | None, **options: Any) -> None:
    from .. import selection as library

    request = take_request(path, options)
    delivery = Delivery.taken_from(options, [path])
    dataset = read(request)
    ks = ks or list(range(2, max(2, min(_DEFAULT_LARGEST_K, dataset.X.shape[0] - 1)) + 1))
    _check_enough_rows(dataset, max(ks))
    delivery.prepare(dataset)
    with computing(dataset.notes):
        selection = library.choose_k(dataset.X, ks, **_fitting(dataset, options))
        best = selection[selection.best_k]
        dataset.notes += advise(dataset, standardized=options["standardize"])
        if selection.best_k == max(ks) and len(ks) > 1:
            dataset.notes.append("The best k is the largest tried. Try a wider range with -k.")
        if selection.silhouette_rows < dataset.X.shape[0]:
            dataset.notes.append(f"Silhouettes are of {selection.silhouette_rows:,} sampled rows.")
        delivery.write_files(best)
        if delivery.plot is not None:
            from .pictures import draw_selection

            draw_selection(delivery.plot, dataset, selection)

    measures = [name for name in selection.table if name != "k"]
    table = [
        {"k": int(k)} | {name: summary.finite(selection.table[name][at]) for name in measures}
        for at, k in enumerate(selection.ks)
    ]

    def show(screen: Screen) -> None:
        clustered = summary.rows_clustered(dataset)
        screen.say(f"Best k for {clustered}: {selection.best_k}, by {selection.rule}", "bold")
        summary.show_columns(screen, dataset, standardized=best.scaling is not None)
        rows = [
            [f"{row['k']}{' *' * (row['k'] == selection.best_k)}"]
            + ["-" if (value := row[name]) is None else number(value) for name in measures]
            for row in table
        ]
        screen.table([["k", "inertia", "silhouette", "Calinski-Harabasz", "Davies-Bouldin"], *rows])
        summary.show_centers(screen, dataset, best, best.sizes)

    facts = {"best_k": int(selection.best_k), "rule": selection.rule, "table": table}
    delivery.report(best.labels, facts | summary.fit_facts(best), show)
