"""Checks where results will go, before any work is done."""

import contextlib
import os
import stat
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

STANDARD_STREAM = Path("-")


def check_destinations(outputs: Mapping[str, Path | None], inputs: Iterable[Path | None]) -> None:
    """`outputs` maps each option to its file."""
    sources = [path for path in inputs if path is not None]
    claimed: dict[str, str] = {}
    for option, path in outputs.items():
        if path is None or (path == STANDARD_STREAM and option == "--out"):
            continue
        real = Path(os.path.realpath(path))
        if any(_is_in(real, source) for source in sources):
            raise ValueError(f"{option} {path} would overwrite the input. Choose another name.")
        if (first := claimed.setdefault(os.path.normcase(real), option)) != option:
            raise ValueError(f"{first} and {option} name the same file, {path}.")
        if path.is_dir():
            raise ValueError(f"{option} {path} is a folder. Name a file.")
        if not path.parent.is_dir():
            raise ValueError(f"{option} {path}: the folder {path.parent} does not exist.")
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise ValueError(f"{option} {path}: no permission to write there.")


def _is_in(output: Path, source: Path) -> bool:
    """Whether the output is the source under any name, or inside a source that is a folder."""
    with contextlib.suppress(OSError):
        if source == STANDARD_STREAM:
            status = os.fstat(sys.stdin.fileno())
            return stat.S_ISREG(status.st_mode) and os.path.samestat(status, output.stat())
        return output.is_relative_to(source.resolve()) or output.samefile(source)
    return False
