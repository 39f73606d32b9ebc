"""Exact, repeatable, fast k-means on Numba."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._engine.loop import Iteration
    from .api import ConvergenceWarning, kmeans, kmeans_plusplus
    from .estimators import KMeans, MiniBatchKMeans
    from .metrics import silhouette_samples, silhouette_score
    from .model import Model, load
    from .result import KMeansResult
    from .selection import Selection, choose_k

__version__ = "0.1.0"

__all__ = [
    "ConvergenceWarning",
    "Iteration",
    "KMeans",
    "KMeansResult",
    "MiniBatchKMeans",
    "Model",
    "Selection",
    "choose_k",
    "kmeans",
    "kmeans_plusplus",
    "load",
    "silhouette_samples",
    "silhouette_score",
]

# Loaded on first use, so that nobody waits for scikit-learn or matplotlib without needing them.
_HOMES = {
    "ConvergenceWarning": "api",
    "Iteration": "_engine.loop",
    "KMeans": "estimators",
    "KMeansResult": "result",
    "MiniBatchKMeans": "estimators",
    "Model": "model",
    "Selection": "selection",
    "choose_k": "selection",
    "kmeans": "api",
    "kmeans_plusplus": "api",
    "load": "model",
    "silhouette_samples": "metrics",
    "silhouette_score": "metrics",
}


def __getattr__(name: str) -> Any:
    if name == "plot":
        return importlib.import_module(".plot", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__, "plot"})
