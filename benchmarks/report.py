"""Prints what was measured as Markdown."""

import importlib.metadata
import os
import platform
from collections.abc import Sequence
from typing import Any

import numpy as np

_PACKAGES = [
    "kmeans-jit",
    "numba",
    "numpy",
    "scikit-learn",
    "scikit-learn-intelex",
    "faiss-cpu",
    "mlpack",
    "superkmeans",
    "bkmeans",
    "dask-ml",
]


def hardware() -> str:
    import cpuinfo
    import psutil

    def version(package: str) -> str:
        try:
            return importlib.metadata.version(package)
        except importlib.metadata.PackageNotFoundError:
            return "missing"

    cpu = cpuinfo.get_cpu_info()
    vectors = next((v for v in ("avx512f", "avx2", "asimd") if v in cpu.get("flags", ())), "")
    return (
        f"{cpu.get('brand_raw', platform.machine())} {vectors.upper()}, {os.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GB, {platform.system()}, Python "
        f"{platform.python_version()}. {', '.join(f'{p} {version(p)}' for p in _PACKAGES)}."
    )


def table(header: Sequence[str], lines: Sequence[Sequence[object]]) -> str:
    rows = [header, ["---"] * len(header), *lines]
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in rows) + "\n"


def duration(seconds: float) -> str:
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def full_inertia(X: Any, centers: Any, *, cosine: bool = False) -> float:
    """Recomputed in float64 over all rows, by none of the contenders."""
    from sklearn.metrics import pairwise_distances_argmin_min
    from sklearn.preprocessing import normalize

    centers, result = np.asarray(centers, np.float64), 0.0
    for first in range(0, X.shape[0], 500_000):
        rows = X[first : first + 500_000].astype(np.float64)
        pair = (normalize(rows), normalize(centers)) if cosine else (rows, centers)
        result += (pairwise_distances_argmin_min(*pair)[1] ** 2).sum()
    return result / 2 if cosine else result
