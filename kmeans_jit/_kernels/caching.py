"""Keeps compiled code on disk, safely across upgrades, concurrent writers and damage.

Numba's own cache checks only a function's own file, so it would miss an edit to what that calls.
Its index is shared by all signatures, so two processes can claim the same data file, and a later
one then loads the wrong machine code. Here each signature has one file, which vouches for itself.
"""

import contextlib
import hashlib
import os
import pickle
import sys
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

COMPILED_FOLDERS = ("_kernels", "_strategies")

_config: Any = numba.config


def _read_sources() -> bytes:
    package = Path(__file__).parent.parent
    files = sorted(file for name in COMPILED_FOLDERS for file in (package / name).rglob("*.py"))
    return b"".join(hashlib.sha256(file.read_bytes()).digest() for file in files)


# Read at import: by the time that a kernel is compiled, an upgrade may have replaced the files.
_SOURCES = _read_sources()


def _seal(payload: bytes) -> bytes:
    return hashlib.sha256(_SOURCES + numba.__version__.encode() + payload).digest()


class DiskCache(NullCache):
    """What a Numba dispatcher asks before it compiles. Any trouble with a file is only a miss."""

    def __init__(self, function: Callable[..., Any]) -> None:
        home = Path(function.__code__.co_filename)
        self._name = f"{home.stem}.{function.__qualname__}.{sys.implementation.cache_tag}"
        self._writable: list[Path] = []
        with contextlib.suppress(RuntimeError):  # no folder is writable
            self._writable.append(Path(FunctionCache(function).cache_path))
        # A read-only package may have been compiled in advance, as in a container image.
        beside = [] if _config.CACHE_DIR else [home.parent / "__pycache__"]
        self._readable = dict.fromkeys(self._writable + beside) if _SOURCES else {}

    def _file_name(self, sig: Any, codegen: Any) -> str:
        key = repr((sig, codegen.magic_tuple(), _config.BOUNDSCHECK))
        return f"{self._name}.{hashlib.sha256(key.encode()).hexdigest()[:16]}.nbc"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        for folder in self._readable:
            try:
                content = (folder / self._file_name(sig, target_context.codegen())).read_bytes()
            except OSError:
                continue
            seal, payload = content[:32], content[32:]
            if seal == _seal(payload):
                compiled_for, parts = pickle.loads(payload)
                if compiled_for == sig:
                    # Numba would first load all that its compiler needs, which takes far longer
                    # than the rest of a start. Machine code needs only the runtime.
                    rtsys.initialize(target_context)
                    return CompileResult._rebuild(target_context, *parts)
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if not self._writable or cres.library.has_dynamic_globals:
            return
        payload = dumps((sig, cres._reduce()))
        file = self._writable[0] / self._file_name(sig, cres.codegen)
        draft = file.with_suffix(f".{uuid.uuid4().hex}")
        with contextlib.suppress(OSError):
            try:
                file.parent.mkdir(parents=True, exist_ok=True)
                draft.write_bytes(_seal(payload) + payload)
                os.replace(draft, file)
            finally:
                draft.unlink(missing_ok=True)
