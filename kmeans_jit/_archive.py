"""Opens files that others wrote, which may be damaged or far larger than they look."""

import contextlib
import os
import zipfile
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from ._kernels.memory import check_memory


@contextlib.contextmanager
def parsing(path: str | os.PathLike[str], kind: str) -> Iterator[None]:
    """Report a library's failure on a damaged file, which can be of any type, as a ValueError."""
    try:
        yield
    except (FileNotFoundError, PermissionError, IsADirectoryError, ImportError, KeyboardInterrupt):
        raise
    except BaseException as error:  # a panic in Rust is no Exception
        reason = str(error).partition("\n")[0][:200] or type(error).__name__
        raise ValueError(f"{path} is damaged or is not {kind}: {reason}") from error


def check_unpacked_size(file: BinaryIO) -> None:
    with zipfile.ZipFile(file) as archive:
        check_memory(sum(member.file_size for member in archive.infolist()), "Its contents")
    file.seek(0)


def read_member(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    """One array of an .npz file, with its checksum verified. Nothing is unpickled."""
    with archive.open(f"{name}.npy") as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        if member.read(1):  # reaching the end is what checks the sum
            raise ValueError(f"{name} is longer than its header says")
    return array
