"""Times contenders in turn, each in its own process, so that their thread pools never meet."""

import ctypes
import multiprocessing
import os
import pickle
import statistics
import tempfile
import time
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .contenders import Contender, Unsuited

_PAUSE = 0.2  # lets the last contender's threads stop spinning
_SHORTEST_TURN = 0.2
_PATIENCE = 5.0  # a contender that has run this long on one seed gets no more rounds

_data: Any = None


@dataclass
class Timing:
    seconds: float = 0.0  # the sum over seeds of the best round
    first_call: float = 0.0  # of the warm-up, which includes any compiling
    peak_bytes: int | None = None  # above what the process held before the call
    fits: list[tuple[Any, int | None]] = field(default_factory=list)


def _memory(name: str) -> int:
    line = next(line for line in Path("/proc/self/status").read_text().splitlines() if name in line)
    return int(line.split()[1]) * 1024


def _quieten() -> None:
    warnings.simplefilter("ignore")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # some peers print from C++


def _load(path: Path) -> None:
    global _data
    _data = None  # frees the last workload first
    with path.open("rb") as file:
        _data = pickle.load(file)


def _release_memory() -> None:
    """Or what the allocator kept from earlier calls would hide some of the next one's memory."""
    with suppress(OSError):
        ctypes.CDLL("libc.so.6").malloc_trim(0)


def _turn(
    contender: Contender, k: int, seed: int, rows: int | None
) -> tuple[float, int | None, Any]:
    call = contender(_data if rows is None else _data[:rows], k, seed)
    reset = Path("/proc/self/clear_refs")  # Linux only
    if reset.exists():
        reset.write_text("5")
    before, times = _memory("VmRSS") if reset.exists() else None, []
    while sum(times) < _SHORTEST_TURN:
        began = time.perf_counter()
        fit = call()
        times.append(time.perf_counter() - began)
    peak = None if before is None else _memory("VmHWM") - before
    return times[0] if rows else statistics.median(times), peak, fit


@contextmanager
def processes(names: Iterable[str]) -> Iterator[dict[str, ProcessPoolExecutor]]:
    context = multiprocessing.get_context("spawn")
    with ExitStack() as stack:
        yield {n: stack.enter_context(ProcessPoolExecutor(1, context, _quieten)) for n in names}


def race(
    X: Any,
    k: int,
    contenders: Mapping[str, Contender],
    homes: Mapping[str, ProcessPoolExecutor],
    seeds: Sequence[int],
    rounds: int,
    seed_patience: float,
) -> dict[str, Timing | None]:
    """Each contender's timing, or None if it is not installed. The first must be ours."""
    timings: dict[str, Timing | None] = {}
    with tempfile.TemporaryDirectory() as folder:
        path, workers = Path(folder) / "rows", {}
        path.write_bytes(pickle.dumps(X, protocol=5))
        for name, contender in contenders.items():
            (worker := homes[name]).submit(_load, path).result()
            warm_rows = X.shape[0] if name.startswith("kmeans_jit") else max(2 * k, 2000)
            try:
                first_call, _, _ = worker.submit(_turn, contender, k, seeds[0], warm_rows).result()
            except ImportError:
                timings[name] = None
            except Unsuited:
                pass
            else:
                workers[name], timings[name] = worker, Timing(first_call=first_call)

        for seed in seeds:
            turns: dict[str, list[Any]] = {name: [] for name in workers}
            for worker in workers.values():
                worker.submit(_release_memory).result()
            for _ in range(rounds):
                for name, worker in workers.items():
                    if sum(turn[0] for turn in turns[name]) < _PATIENCE:
                        time.sleep(_PAUSE)
                        turns[name].append(
                            worker.submit(_turn, contenders[name], k, seed, None).result()
                        )
            for name, taken in turns.items():
                timing = timings[name]
                timing.seconds += min(seconds for seconds, _, _ in taken)
                peaks = [peak for _, peak, _ in taken if peak is not None]
                timing.peak_bytes = max([*peaks, timing.peak_bytes or 0]) if peaks else None
                timing.fits += [taken[0][2]] if taken[0][2] else []
            if any(timings[name].seconds > seed_patience for name in workers):
                break
    return timings
