"""Measures files, k-means|| and Dask against fits in memory and against dask-ml."""

import itertools
import multiprocessing
import os
import shutil
import statistics
import tempfile
import time
import warnings
import zlib
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import click
import joblib
import numpy as np

import kmeans_jit as kj

from .contenders import ITERATIONS
from .report import duration, full_inertia, hardware, table
from .workloads import STANDARD, blobs

D, K = 16, 100
_PAUSE = 0.25  # lets the last contender's threads stop spinning


class Setting(NamedTuple):
    folder: Path
    scale: float
    rounds: int

    def rows(self, n: int) -> int:
        return max(int(n * self.scale), 10 * K)


def write_blobs(path: Path, n: int) -> Any:
    """Overlapping blobs in a mapped .npy file, which are never all in memory."""
    if shutil.disk_usage(path.parent).free < 1.5 * n * D * 8:
        raise click.ClickException(f"{path.parent} has no room for {n:,} rows. See --folder.")
    rng = np.random.default_rng(0)
    means, X = rng.normal(0, 2, (K, D)), np.lib.format.open_memmap(path, "w+", np.float64, (n, D))
    for first in range(0, n, 2**18):
        part = rng.standard_normal(out=X[first : first + 2**18])
        part += means[rng.integers(K, size=len(part))]
    X.flush()
    return np.load(path, mmap_mode="r")


def options_for(X: Any, init: str) -> dict[str, dict[str, Any]]:
    start = np.array(X[np.random.default_rng(0).choice(len(X), K, replace=False)])
    return {
        f"{ITERATIONS} iterations": {"init": start, "max_iter": ITERATIONS, "tol": 0},
        f"whole fit from {init}".replace("|", "\\|"): {"init": init, "random_state": 0},
    }


def race(
    X: Any, contenders: Mapping[str, tuple[Any, Any]], init: str, rounds: int, title: str
) -> None:
    """Print each contender's best time, over the first one's. Each is an estimator and its X."""
    lines = []
    for work, options in options_for(X, init).items():
        times: dict[str, list[float]] = {name: [] for name in contenders}
        models = {}
        for turn in range(1 + rounds):  # the first turn compiles
            for name, (estimator, data) in contenders.items():
                if turn < 2 or sum(times[name]) < 60:
                    warm_up = {"max_iter": 3, "init": X[:K].copy()}
                    slow = turn == 0 and name == "dask-ml"
                    time.sleep(_PAUSE)
                    began = time.perf_counter()
                    models[name] = estimator(n_clusters=K, **(warm_up if slow else options)).fit(
                        data
                    )
                    times[name] += [time.perf_counter() - began] * (turn > 0)
        first = min(next(iter(times.values())))
        for name, model in models.items():
            seconds, inertia = min(times[name]), full_inertia(X, model.cluster_centers_)
            ratio = f"{seconds / first:.2f}x"
            lines.append([work, name, duration(seconds), ratio, model.n_iter_, f"{inertia:.7g}"])
    click.echo(f"### {title}: {len(X):,}×{D} float64, k={K}\n")
    click.echo(table(["Work", "Fit", "Time", "Over the first", "Iterations", "Inertia"], lines))


def mapped_file(setting: Setting) -> None:
    mapped = write_blobs(setting.folder / "rows.npy", setting.rows(10_000_000))
    X = np.array(mapped)
    contenders = {"in memory": (kj.KMeans, X), "mapped file": (kj.KMeans, mapped)}
    race(X, contenders, "k-means++", setting.rounds, "A file in the page cache")


def _fit_file(path: Path, mmap_mode: Any, options: Mapping[str, Any]) -> tuple[float, int, int]:
    X = np.load(path, mmap_mode=mmap_mode)
    began = time.perf_counter()
    result = kj.kmeans(X, K, **options)
    return time.perf_counter() - began, result.n_iter, zlib.crc32(result.labels)


def _with_peak(call: Callable[[], Any]) -> tuple[Any, int]:
    """Run in a new process, and sample all of its anonymous memory. Linux only."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        status, peak = Path(f"/proc/{pool.submit(os.getpid).result()}/status"), 0
        future = pool.submit(call)
        while not future.done():
            peak = max(peak, 1024 * int(status.read_text().partition("RssAnon:")[2].split()[0]))
            time.sleep(0.01)
        return future.result(), peak


def large_file(setting: Setting) -> None:
    import psutil

    path = setting.folder / "rows.npy"
    X = write_blobs(path, setting.rows(2**33 // (8 * D)))
    (same_work, same_start), (whole, seeded) = options_for(X, "k-means||").items()
    runs = [(same_work, "mapped file", "r", same_start), (whole, "mapped file", "r", seeded)]
    if psutil.virtual_memory().available > 1.5 * X.nbytes:
        runs.insert(1, (same_work, "in memory", None, same_start))
    lines = []
    for work, where, mmap_mode, options in runs:
        kj.kmeans(X[: 2**19], K, **options)  # compiles
        (seconds, n_iter, labels), peak = _with_peak(partial(_fit_file, path, mmap_mode, options))
        lines.append([work, where, duration(seconds), n_iter, f"{peak >> 20:,}", f"{labels:08x}"])
    click.echo(f"### A file of {X.nbytes / 2**30:.2g} GB: {len(X):,}×{D} float64, k={K}\n")
    header = ["Work", "Rows", "Time", "Iterations", "Peak anonymous MB", "CRC-32 of labels"]
    click.echo(table(header, lines))


def seeding(setting: Setting) -> None:
    local = [(w.name, w.k, w.make) for w in STANDARD if w.name not in ("MiniLM", "GPT-2")]
    lines = []
    for name, k, make in [*local, ("separate", 100, partial(blobs, 200_000, 16, 100, 4))]:
        X = make()
        X = X[:: max(1, round(1 / setting.scale))] if len(X) > 1000 else X
        means = [
            statistics.mean(
                full_inertia(X, kj.kmeans(X, k, init=init, random_state=seed).centers)
                for seed in range(5)
            )
            for init in ("k-means++", "k-means||")
        ]
        shape = f"{name}: {X.shape[0]:,}×{X.shape[1]}, k={k}"
        lines.append([shape, *(f"{mean:.7g}" for mean in means), f"{means[1] / means[0] - 1:+.2%}"])
    click.echo("### Inertia after fitting, the mean of 5 seeds\n")
    click.echo(table(["Workload", "k-means++", "k-means\\|\\|", "Difference"], lines))


def _read_rows(path: Path, first: int, stop: int) -> Any:
    return np.array(np.load(path, mmap_mode="r")[first:stop])


@contextmanager
def on_a_cluster(setting: Setting, n: int) -> Iterator[tuple[Any, Any]]:
    """The same rows in this process, and held by a worker process for each core."""
    import dask
    import dask.array
    from distributed import Client, wait

    path, cores = setting.folder / "rows.npy", joblib.cpu_count()
    X = np.array(write_blobs(path, setting.rows(n)))
    count = cores * -(-X.nbytes // (cores * 2**27))  # chunks of up to Dask's default size
    edges = np.linspace(0, len(X), count + 1).astype(int).tolist()
    chunks = [
        dask.array.from_delayed(dask.delayed(_read_rows)(path, a, b), (b - a, D), X.dtype)
        for a, b in itertools.pairwise(edges)
    ]
    with Client(n_workers=cores, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
        spread = dask.array.concatenate(chunks).persist()
        wait(spread)
        yield X, spread


def dask_against_memory(setting: Setting) -> None:
    with on_a_cluster(setting, 10_000_000) as (X, spread):
        # A local cluster sets OMP_NUM_THREADS=1 in this process too.
        on_all_cores = partial(kj.KMeans, n_threads=joblib.cpu_count())
        contenders = {"in memory": (on_all_cores, X), "on Dask": (kj.KMeans, spread)}
        race(X, contenders, "k-means||", setting.rounds, "Dask on the same cores")


def dask_ml(setting: Setting) -> None:
    try:
        from dask_ml.cluster import KMeans
    except ImportError:
        click.echo("dask-ml is missing.\n")
        return
    with on_a_cluster(setting, 2_000_000) as (X, spread):
        contenders = {"kmeans_jit": (kj.KMeans, spread), "dask-ml": (KMeans, spread)}
        race(X, contenders, "k-means||", setting.rounds, "Against dask-ml")


PARTS = {
    "mapped": mapped_file,
    "8gb": large_file,
    "oversampling": seeding,
    "dask": dask_against_memory,
    "dask-ml": dask_ml,
}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(PARTS)))
@click.option(
    "--folder",
    type=click.Path(exists=True, file_okay=False),
    help="Where to write the files, which are deleted afterwards.",
)
@click.option("--scale", default=1.0, show_default=True, help="Multiplies the number of rows.")
@click.option("--rounds", default=3, show_default=True, help="Turns each; the best counts.")
def main(names: tuple[str, ...], folder: str | None, scale: float, rounds: int) -> None:
    """Run the named parts, by default all."""
    warnings.simplefilter("ignore")  # dask-ml warns in every iteration
    click.echo(f"{hardware()}\n")
    for name in names or PARTS:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            PARTS[name](Setting(Path(scratch), scale, rounds))


if __name__ == "__main__":
    main()
