"""The one `prange` loop. It shares any kernel's items out among threads.

A `prange` wrapper around each kernel would take twice as long to compile as the kernel itself. This
one is compiled once, and reaches the kernel's serial machine code by its address.
"""

import functools
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import prange, types
from numba._dispatcher import compute_fingerprint

from .compiling import bound, compiled
from .pointers import FAILED, Pointer, address_of, call_at, claim, follow

_INTEGER = types.int64
_BYTES = types.uint8[::1]
_routes: dict[tuple[Any, bytes], tuple[int, int, int]] = {}


@functools.partial(compiled, parallel=True)
def _share_out(
    unpack: int, kernel: int, args: int, start: int, stop: int, step: int, tally: Any, scratch: Any
) -> int:
    threads, tasks = len(scratch), -((start - stop) // step)
    for thread in prange(threads):
        # Each thread begins on the same share in every pass, which its cache may still hold.
        # Pruning makes the work uneven, so it then helps with what the others have left.
        count = 0
        for turn in range(threads):
            owner = (np.intp(thread) + turn) % threads
            while count >= 0:
                task = tasks * owner // threads + claim(tally[owner])
                if task >= tasks * (owner + 1) // threads:
                    break
                first = start + task * step
                count += call_at(
                    unpack, (kernel, first, min(first + step, stop), scratch[thread], args)
                )
        tally[thread, 1] = count
    return 0


@compiled
def _unpack(kernel: int, start: int, stop: int, scratch: Any, args: Any) -> int:
    return call_at(kernel, (start, stop, scratch) + follow(args))  # noqa: RUF005


@compiled
def _enter(
    route: Any, start: int, stop: int, step: int, tally: Any, scratch: Any, args: Any
) -> int:
    share_out, unpack, kernel = route
    return call_at(share_out, (unpack, kernel, address_of(args), start, stop, step, tally, scratch))


def _address(function: Any, *signature: Any) -> int:
    function.compile(signature)
    result = function.overloads[signature]
    assert types.unliteral(result.signature.return_type) == _INTEGER
    return result.library.get_pointer_to_function(result.fndesc.llvm_func_name)


def plan_on_threads(
    kernel: Any, start: int, stop: int, step: int, scratch: Any, args: Any
) -> Callable[[], int]:
    """A call that runs a kernel on a thread for each line of `scratch`, and sums the results."""
    key = kernel, compute_fingerprint(args)
    if key not in _routes:
        kinds = numba.typeof(args)
        _routes[key] = (
            _address(_share_out, *[_INTEGER] * 6, _INTEGER[:, ::1], types.uint8[:, ::1]),
            _address(_unpack, *[_INTEGER] * 3, _BYTES, Pointer(kinds)),
            _address(kernel, _INTEGER, _INTEGER, _BYTES, *kinds),
        )
    tally = np.empty((len(scratch), 16), np.int64)  # a pair of cache lines each
    enter = bound(_enter, _routes[key], start, stop, step, tally, scratch, args)

    def run() -> int:
        tally.fill(0)
        status, counts = enter(), tally[:, 1].tolist()
        if status == FAILED or min(counts) < 0:
            raise RuntimeError(f"{kernel.__name__} failed. Use n_threads=1 to see why.")
        return sum(counts)

    return run
