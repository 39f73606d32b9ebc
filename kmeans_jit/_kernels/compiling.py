"""The one compile policy."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from typing import Any

import numba
from numba._dispatcher import compute_fingerprint

from .caching import DiskCache

# No fastmath: the error bounds count every rounding, and a NaN must fail every comparison.
# No reference counting: its atomic updates would make threads fight over shared arrays. Compiled
# code therefore cannot allocate, and takes its working space from the launcher.
_OPTIONS: Any = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
HELPER_OPTIONS: Any = {**_OPTIONS, "forceinline": True, "no_cpython_wrapper": True}

_entries: dict[tuple[Any, bytes], Callable[..., Any]] = {}


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only other compiled code calls, and inline it there."""
    return numba.njit(**HELPER_OPTIONS)(function)


def compiled(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function that Python calls, on first use, and keep the code on disk."""
    dispatcher: Any = numba.njit(**_OPTIONS, **options)(function)
    dispatcher._cache = DiskCache(function)
    dispatcher.compile = partial(_sheltered, dispatcher.compile)
    return dispatcher


def bound(function: Any, *args: Any) -> Callable[[], Any]:
    """`partial` for a compiled function. It looks the types up once, which is most of a call."""
    key = function, compute_fingerprint(args)
    if key not in _entries:
        _entries[key] = function.compile(tuple(map(numba.typeof, args)))
    return partial(_entries[key], *args)


def _sheltered(compile_for: Callable[..., Any], *args: Any) -> Any:
    """Compile on another thread, because Ctrl-C inside LLVM's callbacks would be swallowed.

    This one waits and can be interrupted. The compiler finishes, and is left in a sound state.
    """
    if threading.current_thread() is not threading.main_thread():
        return compile_for(*args)
    pool = ThreadPoolExecutor(1, "kmeans-jit-compiler")
    try:
        future = pool.submit(compile_for, *args)
    except RuntimeError:  # Python is exiting, or may start no more threads
        return compile_for(*args)
    finally:
        pool.shutdown(wait=False)
    while not future.done():
        wait([future], 0.1)  # on Windows, only a wait that ends can see Ctrl-C
    return future.result()
