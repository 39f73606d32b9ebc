"""Knows when this process is a fork in which starting threads would be fatal.

GNU OpenMP does not survive a fork. Numba kills a child that uses it after the parent did, and if
another library used it in the parent, the child hangs.
"""

import contextlib
import ctypes
import os
from pathlib import Path

import numba

_FORKED_WITHOUT_EXEC = 0x40  # among the flags in Linux's /proc/self/stat


def _threads_may_have_started() -> bool:
    with contextlib.suppress(ValueError):
        return bool(numba.threading_layer())
    with contextlib.suppress(OSError):
        return bool(ctypes.CDLL("libgomp.so.1", os.RTLD_NOLOAD))
    return False


def _is_fork() -> bool:
    try:
        fields = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return False
    return bool(int(fields[6]) & _FORKED_WITHOUT_EXEC)


def _note_fork() -> None:
    global _unsafe
    _unsafe = _threads_may_have_started()


_unsafe = _is_fork() and _threads_may_have_started()  # the fork may have come before this import
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


def threads_are_unsafe() -> bool:
    return _unsafe
