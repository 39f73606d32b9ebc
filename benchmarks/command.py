"""Races whole processes: `python -m benchmarks.command`.

Start-up with a warm and an empty compile cache, and a large CSV file to a labelled one.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from .report import duration, hardware, table

_K, _COLUMNS, _SMALL_ROWS = 10, 16, 1000
_LOAD = "import numpy as np; X = np.load('small.npy'); "
_SCIKIT_LEARN = "from sklearn.cluster import KMeans; "
_SMALL_PEER = ["-c", f"{_LOAD}{_SCIKIT_LEARN}KMeans({_K}, random_state=0).fit(X)"]
_FUNCTION = ["-c", f"{_LOAD}import kmeans_jit; kmeans_jit.kmeans(X, {_K}, random_state=0)"]
_FIT = ["-m", "kmeans_jit", "fit", "-k", str(_K)]
_LARGE_PEER = [
    "-c",
    f"import pandas as pd; {_SCIKIT_LEARN}frame = pd.read_csv('large.csv'); "
    f"distances = KMeans({_K}, random_state=0).fit_transform(frame); "
    "frame.assign(cluster=distances.argmin(1), distance=distances.min(1))"
    ".to_csv('theirs.csv', index=False)",
]


def write_data(folder: Path, rows: int) -> None:
    rng = np.random.default_rng(0)
    X = 3 * rng.normal(size=(_K, _COLUMNS))[rng.integers(_K, size=rows)]
    X += rng.normal(size=X.shape)
    np.save(folder / "small.npy", X[:_SMALL_ROWS])
    frame = pl.DataFrame(X, orient="row")
    frame.head(_SMALL_ROWS).write_csv(folder / "small.csv", float_precision=6)
    frame.write_csv(folder / "large.csv", float_precision=6)


def seconds(arguments: Sequence[str], folder: Path, *, cold: bool = False) -> float:
    # Bytecode is cached on both sides, as it is after an ordinary installation.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder)}
    if cold:
        environment["NUMBA_CACHE_DIR"] = tempfile.mkdtemp(dir=folder)
    began = time.perf_counter()
    command = [sys.executable, *arguments]
    subprocess.run(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - began


def race(ours: Sequence[str], theirs: Sequence[str], folder: Path, rounds: int) -> list[float]:
    """The best time of each, taking turns."""
    turns = [(seconds(ours, folder), seconds(theirs, folder)) for _ in range(rounds)]
    return [min(times) for times in zip(*turns, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.command", description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the large file")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--warm-only", action="store_true", help="skip the empty compile cache")
    options = parser.parse_args()
    starts = {
        "`kmeans()`": _FUNCTION,
        "`fit small.npy`": [*_FIT, "small.npy"],
        "`fit small.csv`": [*_FIT, "small.csv"],
    }
    timed = []
    with tempfile.TemporaryDirectory() as name:
        write_data(folder := Path(name), options.rows)
        for title, arguments in starts.items():
            race(arguments, _SMALL_PEER, folder, 1)  # fills the caches
            ours, theirs = race(arguments, _SMALL_PEER, folder, options.rounds)
            timed.append((f"{title}, {_SMALL_ROWS:,} rows", ours, theirs))
            if not options.warm_only:
                cold = seconds(arguments, folder, cold=True)
                timed.append((f"{title}, empty compile cache", cold, theirs))
        large = [*_FIT, "large.csv", "--no-refine", "--out", "ours.csv"]
        seconds(large, folder)
        title = f"{options.rows:,} × {_COLUMNS} CSV to a labelled file, against pandas too"
        timed.append((title, *race(large, _LARGE_PEER, folder, options.rounds)))
    lines = [[what, duration(a), duration(b), f"{b / a:.2f}x"] for what, a, b in timed]
    print(table(["whole process", "kmeans_jit", "scikit-learn", "speed-up"], lines))
    print(hardware())


if __name__ == "__main__":
    main()
