"""How much of a fit is serial, and what that projects: `python -m benchmarks.scaling`."""

import time
from typing import Any
from unittest import mock

import kmeans_jit as kj
from kmeans_jit._kernels import boxes, launch

from .report import duration, hardware, table
from .workloads import STANDARD

_CORES = (16, 64)


def kernel_calls(X: Any, k: int) -> tuple[float, list[tuple[float, int]]]:
    """A one-thread fit's seconds, and each kernel call's seconds and most useful threads."""
    calls, original = [], launch.Kernel.plan

    def plan(kernel: Any, count: int, cost: float, *args: Any, grain: int = 1) -> launch.Launch:
        call = original(kernel, count, cost, *args, grain=grain)
        threads = min(-(-count // grain), launch.useful_threads(count * cost))

        def timed() -> int:
            began = time.perf_counter()
            result = call()
            calls.append((time.perf_counter() - began, threads))
            return result

        return timed

    with (
        mock.patch.object(launch.Kernel, "plan", plan),
        mock.patch.object(boxes, "thread_count", return_value=max(_CORES)),  # sizes the tasks
    ):
        began = time.perf_counter()
        kj.kmeans(X, k, random_state=0, n_threads=1)
        return time.perf_counter() - began, calls


def main() -> None:
    lines = []
    for workload in STANDARD[1:]:
        X = workload.make()
        total, calls = min(kernel_calls(X, workload.k) for _ in range(2))
        shared = [(seconds, threads) for seconds, threads in calls if threads > 1]
        serial = total - sum(seconds for seconds, _ in shared)
        projected = [serial + sum(s / min(t, cores) for s, t in shared) for cores in _CORES]
        speedups = [f"{total / seconds:.1f}x" for seconds in projected]
        lines.append([workload.name, duration(total), f"{serial / total:.1%}", *speedups])
    header = ["Workload", "One thread", "Serial share", *(f"{n} cores, projected" for n in _CORES)]
    print(f"{hardware()}\n\n{table(header, lines)}")


if __name__ == "__main__":
    main()
