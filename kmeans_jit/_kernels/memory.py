"""Refuses what cannot fit, before the system kills the process for trying."""

import functools
import math
import os


@functools.cache
def physical_memory() -> float:
    if not hasattr(os, "sysconf"):
        return math.inf  # Windows does not overcommit: the allocation itself fails
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def check_memory(size: float, what: str) -> None:
    if size > physical_memory():
        raise MemoryError(
            f"{what} would take {size / 2**30:,.0f} GB, and this machine has "
            f"{physical_memory() / 2**30:,.0f} GB."
        )
