"""Runs a kernel over a range of items, on one thread or on many.

A kernel is a serial function `kernel(start, stop, scratch, *args) -> int`. It handles the items
from `start` to `stop`, may use the bytes in `scratch` freely, and must give the same result
however the range is cut up. The launcher returns the sum of the integers, which are never negative.
"""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import Any

import numba
import numpy as np

from .compiling import bound, compiled
from .forking import threads_are_unsafe
from .threads import plan_on_threads

# Costs are rough counts of processor cycles. They steer the scheduling, never a result.
_PARALLEL_COST = 200_000  # below this, waking threads costs more than it saves
_TASK_COST = 40_000  # enough to hide the atomic claim
_CALL_COST = 500_000_000  # per thread: compiled code cannot see Ctrl-C, so calls stay short
_TASKS_PER_THREAD = 32
_PYTHON_TASK_COST = 3_000_000
_MOST_PYTHON_THREADS = 8  # more would only queue for the interpreter lock
_SCRATCH_PADDING = 2048  # for aligning each array that a kernel carves, and parting the threads

Launch = Callable[[], int]

_requested_threads: ContextVar[int | None] = ContextVar("requested_threads", default=None)
_workqueue = threading.Lock()
_config: Any = numba.config
_BYTE = np.dtype(np.uint8)


@contextlib.contextmanager
def thread_limit(n_threads: int | None) -> Iterator[None]:
    """Use at most `n_threads` inside the block. None leaves the current limit in force."""
    token = _requested_threads.set(n_threads or _requested_threads.get())
    try:
        yield
    finally:
        _requested_threads.reset(token)


def requested_threads() -> int | None:
    return _requested_threads.get()


@functools.cache
def _usable_cores() -> int:
    import joblib  # knows about container quotas, which Numba ignores

    return joblib.cpu_count()


def useful_threads(cost: float) -> int:
    return int(2 * cost // _PARALLEL_COST)


def thread_count(cost: float) -> int:
    """How many threads a job of this cost gets."""
    if (
        cost < _PARALLEL_COST
        or (requested := _requested_threads.get()) == 1
        or threads_are_unsafe()
    ):
        return 1
    if requested is None:
        outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
        requested = min(_usable_cores(), (outermost.isdigit() and int(outermost)) or 2**31)
        requested = requested if requested == 1 else min(requested, numba.get_num_threads())
    return min(requested, _config.NUMBA_NUM_THREADS, useful_threads(cost))


def share_numpy_work(work: Callable[[int, int], None], count: int, item_cost: float) -> None:
    """Call `work(start, stop)` over all items on Python threads, which NumPy lets run at once."""
    step = int(_PYTHON_TASK_COST / item_cost) + 1
    if count < 2 * step or (threads := thread_count(count * item_cost)) == 1:
        return work(0, count)
    with ThreadPoolExecutor(min(threads, _MOST_PYTHON_THREADS)) as pool:
        list(pool.map(lambda start: work(start, min(start + step, count)), range(0, count, step)))


class Kernel:
    """Decorator that compiles a kernel, and launches it when called."""

    def __init__(self, function: Callable[..., int]) -> None:
        self._function = function
        self.__doc__ = function.__doc__

    @functools.cached_property
    def serial(self) -> Any:
        return compiled(self._function)

    def __call__(
        self, count: int, item_cost: float, scratch_bytes: int, *args: Any, grain: int = 1
    ) -> int:
        """Run items 0 to `count`, in pieces that start at multiples of `grain`."""
        return self.plan(count, item_cost, scratch_bytes, *args, grain=grain)()

    def plan(
        self, count: int, item_cost: float, scratch_bytes: int, *args: Any, grain: int = 1
    ) -> Launch:
        """The same call, to be made any number of times as the contents of the arrays change."""
        scratch_bytes += _SCRATCH_PADDING
        if count * item_cost < _PARALLEL_COST:
            return bound(self.serial, 0, count, np.empty(scratch_bytes, _BYTE), *args)
        threads = min(thread_count(count * item_cost), -(-count // grain))
        scratch = np.empty((threads, scratch_bytes), _BYTE)
        per_call = (int(_CALL_COST / item_cost) // grain + 1) * grain * threads
        step = max(_TASK_COST / item_cost, min(count, per_call) / (threads * _TASKS_PER_THREAD))
        step = (int(step) // grain + 1) * grain if step > grain else grain
        calls = [
            self._plan_call(start, min(start + per_call, count), step, scratch, args)
            for start in range(0, count, per_call)
        ]
        return calls[0] if len(calls) == 1 else lambda: sum(call() for call in calls)

    def _plan_call(self, start: int, stop: int, step: int, scratch: Any, args: Any) -> Launch:
        alone = (self.serial, start, stop, scratch[0], *args)
        if (threads := len(scratch)) == 1:
            return bound(*alone)
        together = plan_on_threads(self.serial, start, stop, step, scratch, args)

        def call() -> int:
            before = numba.get_num_threads()
            exclusive = numba.threading_layer() == "workqueue"  # aborts if entered twice
            if exclusive and not _workqueue.acquire(blocking=False):
                return bound(*alone)()
            try:
                if threads != before:
                    numba.set_num_threads(threads)
                return together()
            finally:
                if exclusive:
                    _workqueue.release()
                if threads != before:
                    numba.set_num_threads(before)

        return call


def after(prepare: Callable[[], object] | None, launch: Launch) -> Launch:
    """A launch that first calls `prepare`, if there is one."""
    if prepare is None:
        return launch

    def both() -> int:
        prepare()
        return launch()

    return both
