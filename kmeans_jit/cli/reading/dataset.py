"""What the user asked to read, and what came of it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from .table import Table


@dataclass(frozen=True)
class Request:
    """The file, and the command's options on how to read it."""

    path: Path
    columns: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    weights: str | None = None
    missing: tuple[str, ...] = ()
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: int | None = None  # its line number, or 0 for none
    part: str | None = None  # the sheet or array
    scheduler: str | None = None
    model_columns: tuple[str, ...] | None = None
    first_byte: int = 0  # of the part that a worker reads

    @property
    def is_stdin(self) -> bool:
        return str(self.path) == "-"

    @property
    def name(self) -> str:
        if self.first_byte:
            return f"{self.path} (the part from byte {self.first_byte:,})"
        return "standard input" if self.is_stdin else str(self.path)

    def refuse(self, kind: str, *options: str) -> None:
        """An option that cannot apply is an error, so that it is never ignored."""
        for option in options:
            if getattr(self, option) not in (None, ()):
                flag = {"part": "--sheet or --array", "header": "--header or --no-header"}
                raise ValueError(f"{flag.get(option, '--' + option)} does not apply to {kind}.")


TEXT_OPTIONS = ("separator", "decimal", "encoding", "header")
COLUMN_OPTIONS = ("columns", "exclude", "weights", "missing")


@dataclass
class Dataset:
    """The rows to cluster, and the way back from them to the file."""

    X: Any
    columns: list[str]
    named: bool = False  # whether a model should look for these names in other files
    weights: Any = None
    kept: np.ndarray | None = None  # which of the file's rows are in X; None for all
    in_memory: bool = True
    k: int | None = None  # if the file states it
    left_out: dict[str, str] = field(default_factory=dict)  # the reason for each column
    notes: list[str] = field(default_factory=list)
    table: "Table | None" = None  # what --out repeats
    parts: "Callable[[], Iterator[Dataset]] | None" = None  # of a table that workers read
    skipped: int = 0  # rows of the file that are not in X

    @property
    def n_rows(self) -> int:
        return int(self.X.shape[0]) + self.skipped
