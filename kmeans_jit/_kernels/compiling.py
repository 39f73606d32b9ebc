"""The one compile policy, and a disk cache that survives upgrades and concurrent writers."""

import contextlib
import functools
import hashlib
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile

# No fastmath: the error bounds count every rounding, and a NaN must fail every comparison.
# No reference counting: its atomic updates would make threads fight over shared arrays. Compiled
# code therefore cannot allocate, and takes its working space from the launcher.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
HELPER_OPTIONS = {**_OPTIONS, "forceinline": True, "no_cpython_wrapper": True}


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only other compiled code calls, and inline it there."""
    return numba.njit(**HELPER_OPTIONS)(function)


def compiled(function: Callable[..., Any], **options: bool) -> Any:
    """Compile a function that Python calls, on first use, and keep the code on disk."""
    dispatcher = numba.njit(**{**_OPTIONS, **options})(function)
    with contextlib.suppress(RuntimeError):  # no folder is writable: compile in each process
        dispatcher._cache = _Cache(function)
    return dispatcher


@functools.cache
def _source_digest() -> str:
    """Numba checks only a function's own file, and would miss an edit to what it calls."""
    package = Path(__file__).parent.parent
    files = sorted([*package.glob("_kernels/*.py"), *package.glob("_strategies/*.py")])
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


class _Cache(FunctionCache):
    """Numba's cache with an index per signature.

    With one shared index, two processes that compile different signatures at once can both
    claim the same data file, and a later process then loads the wrong machine code.
    """

    def _file(self, key: object) -> IndexDataCacheFile:
        name = hashlib.sha256(repr((key, numba.config.BOUNDSCHECK)).encode()).hexdigest()[:16]
        stem = f"{self._impl.filename_base}.{name}"
        return IndexDataCacheFile(self._cache_path, stem, _source_digest())

    def _load_overload(self, sig: Any, target_context: Any) -> Any:
        key = self._index_key(sig, target_context.codegen())
        try:
            digest, data = self._file(key).load(key) or (None, None)
        except (OSError, EOFError, pickle.UnpicklingError):  # a damaged file is only a miss
            return None
        # The index is written first, so for a moment it can vouch for an older release's data.
        return self._impl.rebuild(target_context, data) if digest == _source_digest() else None

    def _save_overload(self, sig: Any, data: Any) -> None:
        if self._impl.check_cachable(data):
            key = self._index_key(sig, data.codegen)
            with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
                self._impl.locator.ensure_cache_path()
                self._file(key).save(key, (_source_digest(), self._impl.reduce(data)))
