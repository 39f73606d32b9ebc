"""How good the clusterings are, and at what cost: `python -m benchmarks.quality FOLDER`."""

import csv
import importlib.util
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
from sklearn import cluster, metrics

import kmeans_jit as kj

from .contenders import OURS, SKLEARN, whole_fit
from .report import duration, full_inertia, hardware, table

# The labels of these sets are their true clusters. Those of others are mere classes.
SMALL_TRUE_SETS = ("s1", "s2", "s3", "s4", "a1", "a2", "a3", "unbalance", "d31")
TRUE_SETS = (*SMALL_TRUE_SETS, "birch1", "birch2")

REFINED, BREATHING = "kmeans_jit, refine=True", "bkmeans"
FITS = {
    REFINED: whole_fit(OURS, refine=True),
    "kmeans_jit": whole_fit(OURS),
    "scikit-learn": whole_fit(SKLEARN),
    "scikit-learn, n_init=10": whole_fit(SKLEARN, n_init=10),
    BREATHING: whole_fit("bkmeans", "BKMeans"),
}

_PAUSE = 0.25  # lets the last contender's threads stop spinning
_SILHOUETTE_ROWS = 5000
_MOST_OTHER_ROWS = 60_000


class Case(NamedTuple):
    name: str
    X: Any
    k: int


class Fits(NamedTuple):
    seconds: Any  # (cases, seeds)
    centers: list[list[Any]]


class Sets:
    """The .npz files in a folder, or in its `sets` folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder / "sets" if (folder / "sets").is_dir() else folder
        self.names = sorted(path.stem for path in self.folder.glob("*.npz"))

    def read(self, name: str, array: str = "X") -> Any:
        with np.load(self.folder / f"{name}.npz") as file:
            return file[array]

    def true_centers(self, name: str) -> Any:
        X, labels = self.read(name), self.read(name, "labels")
        return np.array([X[labels == label].mean(axis=0) for label in np.unique(labels)])

    def published(self) -> list[tuple[str, int, float]]:
        for path in (self.folder / "published_sse.csv", self.folder.parent / "published_sse.csv"):
            if path.exists():
                rows = csv.DictReader(path.read_text().splitlines())
                found = [(row["set"], int(row["k"]), float(row["sse"])) for row in rows]
                return [row for row in found if row[0] in self.names]
        return []


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    began = time.perf_counter()
    result = call()
    return time.perf_counter() - began, result


def fit_all(cases: Sequence[Case], seeds: int, names: Sequence[str]) -> dict[str, Fits]:
    """The installed contenders take turns, a seed at a time, after ours has compiled."""
    names = [name for name in names if name != BREATHING or importlib.util.find_spec("bkmeans")]
    for name in names:
        for case in cases if name.startswith("kmeans_jit") else cases[:1]:
            FITS[name](case.X, case.k, seeds)()
    fits = {name: Fits(np.zeros((len(cases), seeds)), [[] for _ in cases]) for name in names}
    for seed in range(seeds):
        for name, (seconds, centers) in fits.items():
            time.sleep(_PAUSE)
            for place, case in enumerate(cases):
                seconds[place, seed], (found, _) = timed(FITS[name](case.X, case.k, seed))
                centers[place].append(found)
    return fits


def inertias(cases: Sequence[Case], fits: Fits) -> Any:
    """Each case's mean over the seeds."""
    pairs = zip(cases, fits.centers, strict=True)
    return np.array([np.mean([full_inertia(case.X, c) for c in found]) for case, found in pairs])


def contender_table(header: Sequence[str], fits: dict[str, Fits], cells: Callable[..., Any]) -> str:
    ours, lines = fits[REFINED].seconds.sum(), []
    for name in FITS:
        if name in fits:
            seconds = fits[name].seconds.sum()
            lines.append([name, *cells(fits[name]), duration(seconds), f"{seconds / ours:.2f}x"])
        else:
            lines.append([name, "missing", *[""] * (len(header) + 1)])
    return table(["Library", *header, "Time", "Over refine=True"], lines)


def finds_every_cluster(centers: Any, truth: Any) -> bool:
    """Whether each set of centres, mapped to the nearest of the other, leaves none unmatched."""
    distances = metrics.pairwise_distances(centers, truth)
    return all(len(set(distances.argmin(axis))) == len(truth) for axis in (0, 1))


def true_clusters(sets: Sets) -> Iterator[str]:
    truths = {name: sets.true_centers(name) for name in TRUE_SETS if name in sets.names}
    if not truths:
        return
    cases = [Case(name, sets.read(name), len(truth)) for name, truth in truths.items()]

    def cells(fits: Fits) -> list[str]:
        pairs = zip(fits.centers, truths.values(), strict=True)
        found = [finds_every_cluster(c, truth) for centers, truth in pairs for c in centers]
        return [f"{sum(found)}/{len(found)}"]

    yield f"### Finding the true clusters\n\n{len(cases)} sets, 5 seeds.\n"
    yield contender_table(["Runs that find every one"], fit_all(cases, 5, list(FITS)), cells)


def published_gaps(sets: Sets) -> Iterator[str]:
    if not (published := sets.published()):
        return
    cases = [Case(name, sets.read(name), k) for name, k, _ in published]

    def cells(fits: Fits) -> list[str]:
        gaps = inertias(cases, fits) / [sse for _, _, sse in published] - 1
        return [f"{gaps.mean():+.2%}", f"{gaps.max():+.2%}"]

    yield f"### Gap to published sums of squares\n\n{len(cases)} rows, each the mean of 3 seeds.\n"
    yield contender_table(["Mean gap", "Worst row"], fit_all(cases, 3, list(FITS)), cells)


def other_sets(sets: Sets) -> Iterator[str]:
    used = {*TRUE_SETS, *(name for name, _, _ in sets.published())}
    rows = {name: sets.read(name) for name in sets.names if name not in used}
    cases = [
        Case(name, X, k)
        for name, X in rows.items()
        for k in (10, 50)
        if k < len(X) <= _MOST_OTHER_ROWS
    ]
    if not cases:
        return
    fits = fit_all(cases, 2, [REFINED, "scikit-learn", BREATHING])
    found = {name: inertias(cases, fit) for name, fit in fits.items()}
    columns = defaultdict(list)
    for name, fit in fits.items():
        if name != "scikit-learn":
            gaps = found[name] / found["scikit-learn"] - 1
            columns[name] = [f"{gap:+.2%}" for gap in (*gaps, gaps.mean())]
        seconds = fit.seconds.mean(axis=1)
        columns[f"Time: {name}"] = [duration(part) for part in (*seconds, seconds.mean())]
    labels = [f"{name}: {len(X):,}×{X.shape[1]}, k={k}" for name, X, k in cases]
    yield "### Other sets\n\nInertia against scikit-learn's default fit, the mean of 2 seeds.\n"
    yield table(["Set", *columns], list(zip([*labels, "mean"], *columns.values(), strict=True)))


def scikit_learn_table(X: Any, ks: range) -> list[tuple[float, ...]]:
    sample = {"sample_size": _SILHOUETTE_ROWS, "random_state": 0}
    return [
        (
            fit.inertia_,
            metrics.silhouette_score(X, fit.labels_, **sample),
            metrics.calinski_harabasz_score(X, fit.labels_),
            metrics.davies_bouldin_score(X, fit.labels_),
        )
        for fit in (cluster.KMeans(k, random_state=0).fit(X) for k in ks)
    ]


def choosing_k(sets: Sets) -> Iterator[str]:
    ks, lines = range(2, 61), []
    for name in (name for name in SMALL_TRUE_SETS if name in sets.names):
        X = sets.read(name)
        choose = partial(kj.choose_k, X, ks, silhouette_size=_SILHOUETTE_ROWS, random_state=0)
        time.sleep(_PAUSE)
        choose()
        ours, selection = timed(choose)
        time.sleep(_PAUSE)
        theirs, scores = timed(partial(scikit_learn_table, X, ks))
        their_k = ks[np.argmax([silhouette * ratio for _, silhouette, ratio, _ in scores])]
        times = duration(ours), duration(theirs), f"{theirs / ours:.1f}x"
        lines.append([name, len(sets.true_centers(name)), selection.best_k, their_k, *times])
    if lines:
        yield "### Choosing k\n\nk from 2 to 60. The loop uses scikit-learn, with the same rule.\n"
        yield table(["Set", "True k", "best_k", "The loop's", "Time", "The loop's", "Ratio"], lines)


def silhouettes(sets: Sets) -> Iterator[str]:
    shapes = [(500, 4), (10_000, 2), (10_000, 32), (10_000, 128), (5000, 784), (5000, 3072)]
    workloads = [(*shape, "float64", "euclidean") for shape in shapes]
    workloads += [(10_000, 32, "float32", "euclidean"), (10_000, 384, "float32", "cosine")]
    rng, lines = np.random.default_rng(0), []
    for n, d, dtype, metric in workloads:
        labels = rng.integers(10, size=n)
        X = (rng.normal(0, 2, (10, d))[labels] + rng.standard_normal((n, d))).astype(dtype)
        best, values = [np.inf, np.inf], [None, None]
        for _ in range(3):
            for side, library in enumerate((kj, metrics)):
                time.sleep(_PAUSE)
                call = partial(library.silhouette_samples, X, labels, metric=metric)
                seconds, values[side] = timed(call)
                best[side] = min(best[side], seconds)
        ratio, difference = best[1] / best[0], np.abs(values[0] - values[1]).max()
        cells = *map(duration, best), f"{ratio:.1f}x", f"{difference:.0e}"
        lines.append([f"{n:,}×{d:,} {dtype}, {metric}", *cells])
    yield "### Silhouettes\n\nTen blobs, the best of 3 rounds.\n"
    yield table(["Rows", "Time", "scikit-learn", "Ratio", "Largest difference"], lines)


PARTS = {
    "true": true_clusters,
    "published": published_gaps,
    "other": other_sets,
    "choose-k": choosing_k,
    "silhouette": silhouettes,
}


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--part", "parts", multiple=True, type=click.Choice(list(PARTS)), help="Default: all."
)
def main(folder: Path, parts: Sequence[str]) -> None:
    """Print the quality tables for the sets in FOLDER.

    Each set is an .npz file with an array X, and `labels` if its clusters are known. A file
    published_sse.csv, with the columns set, k and sse, gives sums of squares to compare with.
    """
    sets = Sets(folder)
    if not sets.names:
        raise click.UsageError(f"{folder} holds no .npz files.")
    click.echo(f"{hardware()}\n")
    for part in parts or PARTS:
        for text in PARTS[part](sets):
            click.echo(text)


if __name__ == "__main__":
    main()
