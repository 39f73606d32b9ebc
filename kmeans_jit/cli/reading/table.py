"""A file's cells under their names, before any is taken for a number."""

import collections
import functools
import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from ...model import default_names
from .encoding import readable

BLANK = r"[\s,;]*"  # spreadsheets leave stray separators in cells that look empty


@dataclass
class Table:
    source: str
    cells: pl.DataFrame  # its columns are named by position, as a header may repeat a name
    header: list[str] | None  # as typed
    lines: np.ndarray | None = None  # where each row starts; None if rows are only counted
    line_word: str = "line"
    first_row: int = 0  # of a part of a file
    typed: bool = False  # whether the file itself says which columns hold numbers
    only_measurements: bool = False  # whether the format rules out identifiers and text
    separator: str | None = None
    decimal: str = "."
    byte_order_mark: bool = False
    stray_bytes: bool = False
    positions: list[int] = field(default_factory=list)  # of the columns, counting empty ones
    sheet_rows: list[tuple[Any, ...]] | None = None  # a workbook's cells, with their own types
    k: int | None = None
    notes: list[str] = field(default_factory=list)
    measured: set[int] = field(default_factory=set)  # the columns that were read as numbers

    @functools.cached_property
    def names(self) -> list[str]:
        """A different name for each column."""
        names, seen = default_names(self.cells.width), collections.Counter[str]()
        for position, typed in enumerate(self.header or ()):
            name = " ".join(readable(typed).split()) or f"column {position + 1}"
            while seen[name]:
                seen[name] += 1
                name = f"{name} ({seen[name]})"
            seen[name] += 1
            names[position] = name
        return names

    def is_unnamed(self, column: int) -> bool:
        return self.header is not None and not self.header[column].strip()

    def place(self, row: int, column: int | None = None) -> str:
        line = (
            f"row {self.first_row + row + 1}"
            if self.lines is None
            else f"{self.line_word} {self.lines[row]}"
        )
        return f"{self.source}, {line}" + (
            "" if column is None else f", column {self.names[column]!r}"
        )


def by_position(frame: pl.DataFrame) -> pl.DataFrame:
    frame = frame.clone()
    frame.columns = [str(position) for position in range(frame.width)]
    return frame


def is_blank(cell: str) -> bool:
    return re.fullmatch(BLANK, cell) is not None


def filled(cells: pl.Series) -> pl.Series:
    return cells.str.contains(f"^{BLANK}$").not_().fill_null(False)


def filled_rows(cells: pl.DataFrame) -> np.ndarray:
    """Which rows hold anything. Most are settled by their first cell."""
    blank = np.arange(cells.height)
    for column in cells:
        if not len(blank):
            break
        unsettled = column if len(blank) == len(column) else column.gather(blank)
        blank = blank[~filled(unsettled).to_numpy()]
    mask = np.ones(cells.height, bool)
    mask[blank] = False
    return mask
