"""The one compile policy."""

from collections.abc import Callable
from typing import Any

import numba

from .caching import DiskCache

# No fastmath: the error bounds count every rounding, and a NaN must fail every comparison.
# No reference counting: its atomic updates would make threads fight over shared arrays. Compiled
# code therefore cannot allocate, and takes its working space from the launcher.
_OPTIONS: Any = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
HELPER_OPTIONS: Any = {**_OPTIONS, "forceinline": True, "no_cpython_wrapper": True}


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only other compiled code calls, and inline it there."""
    return numba.njit(**HELPER_OPTIONS)(function)


def compiled(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function that Python calls, on first use, and keep the code on disk."""
    dispatcher: Any = numba.njit(**_OPTIONS, **options)(function)
    dispatcher._cache = DiskCache(function)
    return dispatcher
