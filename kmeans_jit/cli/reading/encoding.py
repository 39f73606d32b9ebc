"""Bytes to text and back, without losing the bytes that the encoding does not know.

This is Python's "surrogateescape" with private-use characters, as Polars cannot hold surrogates.
"""

import codecs
import re
from typing import Any

_BASE = 0x10FF00
_STRAY = re.compile("[\U0010ff00-\U0010ffff]")


def _set_aside(error: Any) -> tuple[str, int]:
    return chr(_BASE + error.object[error.start]), error.start + 1


codecs.register_error("kmeans_jit.set_aside", _set_aside)


def decode(data: bytes, encoding: str) -> str:
    return data.decode(encoding, "kmeans_jit.set_aside")


def encode(text: str) -> bytes:
    """UTF-8, with the stray bytes as they were."""
    escaped = _STRAY.sub(lambda stray: chr(0xDC00 + (ord(stray[0]) - _BASE | 0x80)), text)
    return escaped.encode("utf-8", "surrogateescape")


def has_stray_bytes(text: str) -> bool:
    return not text.isascii() and _STRAY.search(text) is not None


def readable(text: str) -> str:
    return _STRAY.sub("\N{REPLACEMENT CHARACTER}", text)
