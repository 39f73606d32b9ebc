"""Turns a table's columns into numbers, or says which cell is in the way."""

import functools
import shlex

import numpy as np
import polars as pl

from .dataset import Request
from .encoding import readable
from .numbers import (
    Numbers,
    decimal_mark,
    first_ambiguous,
    is_number,
    is_numeric,
    is_word,
    plain_columns,
    read_numbers,
)
from .table import Table

_NO_ROWS = np.empty(0, int)
_MOST_TITLE_ROWS = 20


class Features:
    """Reads each column once. A list column, such as embeddings, gives a 2-D array."""

    def __init__(self, table: Table, request: Request) -> None:
        self._table, self._request = table, request
        self._columns = table.cells.get_columns()
        plain = {} if table.typed else plain_columns(table.cells)
        self.mark = request.decimal or (
            "." if table.typed else decimal_mark(table.cells, table.separator, plain)
        )
        table.decimal = self.mark or "."
        self._read = {} if self.mark == "," else plain

    def numbers(self, column: int) -> Numbers:
        if column not in self._read:
            cells = self._columns[column]
            if cells.dtype == pl.String:
                self._read[column] = read_numbers(cells, self._table.decimal, self._request.missing)
            else:
                self._read[column] = Numbers(self._stored_numbers(column), _NO_ROWS)
        return self._read[column]

    def holds_numbers(self, column: int) -> bool:
        cells = self._columns[column]
        if self._table.typed:
            return bool(getattr(cells.dtype, "inner", cells.dtype).is_numeric())
        if column not in self._read and not cells.str.contains("[0-9]").any():
            return False
        return is_numeric(cells, self.numbers(column))

    def is_empty(self, column: int) -> bool:
        cells = self._columns[column]
        if cells.dtype == pl.String and is_word(cells[0] or "") and not self._request.missing:
            return False  # spares parsing a column of text
        values, unreadable = self.numbers(column)
        return not len(unreadable) and bool(np.isnan(values[:1]).all() and np.isnan(values).all())

    def values(self, column: int, total_row: int | None) -> np.ndarray:
        """The numbers of a column that will be used, with NaN for the missing ones."""
        table, cells = self._table, self._columns[column]
        values, unreadable = self.numbers(column)
        if len(unreadable := unreadable[unreadable != total_row]):
            raise self._not_a_number(column, unreadable)
        if self.mark is None and (row := first_ambiguous(cells)) is not None:
            raise ValueError(
                f"{table.place(row, column)}: the mark in {cells[row]!r} could stand before "
                "decimals or thousands. Name the decimal mark with --decimal . or --decimal ,"
            )
        if len(self._codes):
            values = np.where(np.isin(values, self._codes.astype(values.dtype)), np.nan, values)
        if np.isinf(values).any():
            raise self._not_a_number(column, np.nonzero(np.isinf(values))[0])
        table.measured.add(column)
        return values

    @functools.cached_property
    def _codes(self) -> np.ndarray:
        typed = pl.Series(self._request.missing, dtype=pl.String)
        codes = typed.str.replace(",", ".").cast(pl.Float64, strict=False)
        return codes.drop_nulls().to_numpy()

    def _stored_numbers(self, column: int) -> np.ndarray:
        cells, table = self._columns[column], self._table
        item = getattr(cells.dtype, "inner", cells.dtype)
        if not (item.is_numeric() or item in (pl.Boolean, pl.Null)):
            raise ValueError(f"Column {table.names[column]!r} holds {cells.dtype}, not numbers.")
        dtype = pl.Float32 if item == pl.Float32 else pl.Float64
        if not cells.dtype.is_nested():
            return cells.cast(dtype).to_numpy()
        lists = cells.cast(pl.List(dtype))
        lengths = lists.list.len().fill_null(0).to_numpy()
        present = lengths > 0
        width = int(lengths[present.argmax()])
        if len(odd := np.flatnonzero(present & (lengths != width))):
            raise ValueError(
                f"{table.place(odd[0], column)}: a list of {lengths[odd[0]]} numbers, where "
                f"earlier ones have {width}. {self._exclusion(column)}"
            )
        if not width:
            return np.full(len(cells), np.nan)
        found = lists.filter(present).list.to_array(width).to_numpy()
        if present.all():
            return found
        values = np.full((len(cells), width), np.nan, found.dtype)
        values[present] = found
        return values

    def _not_a_number(self, column: int, rows: np.ndarray) -> ValueError:
        table, row = self._table, int(rows[0])
        cell = self._columns[column][row]
        text = readable(cell).strip()[:40] if isinstance(cell, str) else "inf"
        others = f" ({len(rows) - 1:,} more like it)" * (len(rows) > 1)
        if table.lines is not None and self._could_be_header(row):
            advice = f"If that line names columns or units, add --header {table.lines[row]}."
        elif is_number(text) and {".": ",", ",": "."}[table.decimal] in text:
            advice = f"The file's decimal mark was taken to be {table.decimal!r}; see --decimal."
        else:
            advice = f"If it means no value, add --missing {shlex.quote(text)}."
        return ValueError(
            f"{table.place(row, column)}: {text!r} is not a finite number{others}.\n"
            f"{advice} {self._exclusion(column)}"
        )

    def _could_be_header(self, row: int) -> bool:
        has_numbers = any(is_number(cell or "") for cell in self._table.cells.row(row))
        if self._table.header is None and not self._table.only_measurements:
            return row == 0 or (
                row < _MOST_TITLE_ROWS and not has_numbers and len(self._columns) > 1
            )
        return row == 0 and not has_numbers

    def _exclusion(self, column: int) -> str:
        return f"To do without the column, add --exclude {shlex.quote(self._table.names[column])}"
