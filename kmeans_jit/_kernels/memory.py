"""Refuses what cannot fit, before the system kills the process for trying."""

import functools
import math
import os


@functools.cache
def physical_memory() -> float:
    if not hasattr(os, "sysconf"):
        return math.inf  # Windows does not overcommit: the allocation itself fails
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def check_memory(size: float, what: str, memory: float | None = None) -> None:
    memory = physical_memory() if memory is None else memory
    if size > memory:
        raise MemoryError(
            f"{what} would take {size / 2**30:,.0f} GB, and this machine has "
            f"{memory / 2**30:,.0f} GB."
        )
