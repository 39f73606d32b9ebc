"""Allocating: on cache lines, and never so much that the system kills the process for it."""

import contextlib
import functools
import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@functools.cache
def physical_memory() -> float:
    """In bytes: the machine's, or a container's share of it."""
    if not hasattr(os, "sysconf"):
        return math.inf  # Windows does not overcommit: the allocation itself fails
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    for path in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):  # "max" stands for no limit
            memory = min(memory, int(Path(path).read_text()))
    return memory


def check_memory(size: float, what: str, memory: float | None = None) -> None:
    memory = physical_memory() if memory is None else memory
    if size > memory:
        raise MemoryError(
            f"{what} would take {size / 2**30:,.1f} GB, and this machine has "
            f"{memory / 2**30:,.1f} GB."
        )


def aligned(make: Callable[..., Any], shape: tuple[int, ...], dtype: Any) -> Any:
    """`make(shape, dtype)`, starting on a cache line unless it is too small to gain by that."""
    size = math.prod(shape)
    if size < 256:
        return make(shape, dtype)
    spare = make(size + 64, dtype)
    first = -spare.ctypes.data % 64 // spare.itemsize
    return np.reshape(spare[first : first + size], shape)
