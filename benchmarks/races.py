"""The table of races: who runs, and on what."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from . import contenders as c
from . import workloads as w
from .contenders import INTEL, OURS, SKLEARN, Contender, iterations, whole_fit
from .workloads import Workload


class Race(NamedTuple):
    title: str
    workloads: list[Workload]
    contenders: dict[str, Contender]  # the first is ours; the fastest of the rest is its rival
    seeds: tuple[int, ...] = (0,)
    aside: tuple[str, ...] = ()  # timed and compared, but never the rival
    cosine: bool = False
    against_peers: bool = True
    seed_patience: float = 30.0  # once any has run this many seconds, nobody gets another seed


def _beside_estimators(make: Contender) -> dict[str, Contender]:
    return {"kmeans_jit": make(OURS), "scikit-learn": make(SKLEARN), "Intel": make(INTEL)}


def _beside_scikit_learn(make: Contender) -> dict[str, Contender]:
    return {"kmeans_jit": make(OURS), "scikit-learn": make(SKLEARN)}


def _method(name: str) -> Race:
    return Race(
        name, w.STANDARD, _beside_estimators(lambda module: partial(c.method, module, name))
    )


_TWO_MILLION = Workload("2M×16 blobs", 100, partial(w.blobs, 2_000_000, 16, 100, 3))
_TEN_MILLION = Workload("10M×16 overlapping", 100, partial(w.blobs, 10_000_000, 16, 100, 1))
_CLUSTERED = [
    Workload("200k×32 blobs", 100, partial(w.blobs, 200_000, 32, 100, 1)),
    Workload("100k×128 blobs", 200, partial(w.blobs, 100_000, 128, 200, 0.5, np.float32)),
    w.STANDARD[1],
]
_FEW_DOCUMENTS = Workload("documents", 8, partial(w.documents, 3000, 8000, 20))
_VOCABULARY = Workload("vocabulary", 1000, partial(w.blobs, 2000, 768, 5, 2, np.float32))

RACES = {
    "iterations": Race(
        "20 iterations",
        w.STANDARD,
        {
            **_beside_estimators(iterations),
            "scikit-learn Elkan": iterations(SKLEARN, algorithm="elkan"),
            "FAISS": c.faiss,
            "mlpack": c.mlpack,
            "SuperKMeans": c.superkmeans,
        },
        aside=("SuperKMeans",),
    ),
    "fit": Race("Whole default fit", w.STANDARD, _beside_estimators(whole_fit), seeds=(0, 1)),
    "seeding": Race(
        "kmeans_plusplus",
        w.STANDARD,
        _beside_scikit_learn(lambda module: partial(c.seeding, module)),
    ),
    "predict": _method("predict"),
    "transform": _method("transform"),
    "score": _method("score"),
    "one-row": Race(
        "predict on one row",
        [w.STANDARD[0], _VOCABULARY, _FEW_DOCUMENTS],
        _beside_estimators(lambda module: partial(c.method, module, "predict", rows=1)),
    ),
    "lloyd": Race(
        '20 iterations with algorithm="lloyd"',
        w.STANDARD,
        _beside_scikit_learn(partial(iterations, algorithm="lloyd")),
    ),
    "auto": Race(
        '"auto" against the best fixed algorithm, 20 iterations',
        w.STANDARD[:-1] + w.SHAPES,
        {
            f"kmeans_jit {name}": iterations(OURS, algorithm=name)
            for name in ("auto", "lloyd", "boxes", "hamerly", "elkan")
        },
        against_peers=False,
    ),
    "elkan": Race(
        "To convergence on clustered data, against scikit-learn's Elkan",
        _CLUSTERED,
        {
            "kmeans_jit": iterations(OURS, max_iter=1000),
            "scikit-learn Elkan": iterations(SKLEARN, algorithm="elkan", max_iter=1000),
        },
    ),
    "threads": Race(
        "All threads against one, 20 iterations",
        w.STANDARD[1:],
        {"kmeans_jit": iterations(OURS), "kmeans_jit, one thread": iterations(OURS, n_threads=1)},
        against_peers=False,
    ),
    "shapes": Race("Whole default fit, other shapes", w.SHAPES, _beside_estimators(whole_fit)),
    "shape-iterations": Race(
        "20 iterations, other shapes",
        w.SHAPES,
        {**_beside_estimators(iterations), "FAISS": c.faiss},
    ),
    "growth": Race(
        "20 iterations, as the rows grow",
        [Workload("blobs", 30, partial(w.blobs, 10**p, 12, 30, 1, np.float32)) for p in (5, 6, 7)],
        _beside_scikit_learn(iterations),
    ),
    "weights": Race(
        "Whole fit with weights and n_init=10",
        [w.STANDARD[0], w.STANDARD[3], w.SHAPES[8]],
        _beside_estimators(partial(whole_fit, weighted=True, n_init=10)),
    ),
    "minibatch": Race(
        "MiniBatchKMeans",
        [w.STANDARD[5], _TWO_MILLION],
        _beside_scikit_learn(partial(whole_fit, name="MiniBatchKMeans")),
        seeds=(0, 1, 2),
        seed_patience=math.inf,  # one seed's inertia is mostly luck
    ),
    "minibatch-full": Race(
        "MiniBatchKMeans against our full fit",
        [_TEN_MILLION],
        {"kmeans_jit": whole_fit(OURS, "MiniBatchKMeans"), "kmeans_jit, full": whole_fit(OURS)},
        against_peers=False,
    ),
    "stream": Race(
        "partial_fit on ten batches",
        [w.STANDARD[0], w.SHAPES[5], _FEW_DOCUMENTS],
        _beside_scikit_learn(lambda module: partial(c.stream, module)),
        seeds=(0, 1, 2),
    ),
    "sparse": Race(
        "Whole fit of sparse TF-IDF rows",
        [_FEW_DOCUMENTS, *(Workload("documents", k, w.documents) for k in (20, 200))],
        _beside_scikit_learn(whole_fit),
    ),
    "cosine": Race(
        "20 spherical iterations",
        w.EMBEDDINGS,
        {
            "kmeans_jit": iterations(OURS, metric="cosine"),
            "FAISS": partial(c.faiss, spherical=True),
        },
        cosine=True,
    ),
    "photograph": Race(
        "Whole fit of a 24-megapixel uint8 photograph",
        [Workload("photograph", 64, w.photograph)],
        _beside_scikit_learn(whole_fit),
    ),
}
