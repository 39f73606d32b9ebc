"""Writes the input's rows again, each with its cluster and distance."""

import contextlib
import csv
import gzip
import io
import itertools
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from .._atomic import replacing
from .destinations import STANDARD_STREAM
from .reading.dataset import Dataset
from .reading.encoding import encode
from .reading.identifiers import earlier_output
from .reading.numbers import UNIT, read_numbers
from .reading.table import Table, by_position

_STREAMED_ROWS, _ENCODED_ROWS = 2**20, 2**17
_SEPARATORS = {".csv": ",", ".tsv": "\t", ".tab": "\t", ".txt": ",", "": ","}


class Piece(NamedTuple):
    """Consecutive rows of the output."""

    table: Table | None
    added: pl.DataFrame  # cluster and distance


class Writer:
    """Made before the fit, so that what cannot be written is refused before the wait."""

    def __init__(self, path: Path, dataset: Dataset) -> None:
        self._path, self._dataset, table = path, dataset, dataset.table
        name = path.name.lower()
        self._gzipped, self._suffix = name.endswith(".gz"), Path(name.removesuffix(".gz")).suffix
        replaced = earlier_output(table) if table else ()
        self._columns = [
            at for at in range(table.cells.width if table else 0) if at not in replaced
        ]
        self._names = [table.names[at] for at in self._columns] if table else []
        self._added = [self._free_name("cluster"), self._free_name("distance")]
        if replaced:
            dataset.notes.append("The output replaces the earlier cluster and distance columns.")
        if self._added != ["cluster", "distance"]:
            added = " and ".join(self._added)
            dataset.notes.append(f"To spare the file's own, the new columns are called {added}.")
        if self._suffix not in _SEPARATORS:
            self._check_typed_output()

    def _free_name(self, name: str) -> str:
        taken = {other.casefold() for other in self._names}
        numbered = (f"{name}_{number}" for number in itertools.count(2))
        return next(free for free in itertools.chain([name], numbered) if free not in taken)

    def _check_typed_output(self) -> None:
        dataset, table = self._dataset, self._dataset.table
        if self._gzipped or self._suffix not in (".xlsx", ".parquet"):
            raise ValueError(
                f"--out {self._path}: end the name in .csv, .tsv, .csv.gz, .parquet or .xlsx."
            )
        if dataset.parts is not None:
            raise ValueError("With --scheduler, a table is written as text: use .csv or .tsv.")
        if table is not None and table.stray_bytes:
            raise ValueError(
                f"{table.source} is not all UTF-8, so its text cannot go into {self._suffix}. "
                "Name its encoding, as in --encoding cp1252, or write a .csv file."
            )
        if self._suffix == ".xlsx":
            from .sheets import check_sheet_size

            check_sheet_size(dataset.n_rows, len(self._columns) + 2)

    def write(self, labels: Any, distances: Any) -> None:
        pieces = _labelled_pieces(self._dataset, labels, distances)
        with contextlib.ExitStack() as stack:
            file: Any = sys.stdout.buffer
            if self._path != STANDARD_STREAM:
                file = stack.enter_context(replacing(self._path))
            if self._gzipped:
                file = stack.enter_context(gzip.GzipFile("", "wb", 6, file, mtime=0))
            if self._suffix in _SEPARATORS:
                self._write_text(file, pieces)
                return
            frame = pl.concat(self._joined(piece, _typed) for piece in pieces)
            frame.columns = self._names + self._added
            if self._suffix == ".parquet":
                frame.write_parquet(file)
            else:
                self._write_sheet(file, frame)

    def _joined(self, piece: Piece, convert: Callable[[Any, int], pl.Series]) -> pl.DataFrame:
        cells = [convert(piece.table, column) for column in self._columns]
        return by_position(pl.DataFrame([*cells, *piece.added]))

    def _header(self) -> list[str]:
        table = self._dataset.table
        typed = [table.header[at] for at in self._columns] if table and table.header else None
        return (typed or self._names) + self._added

    def _write_text(self, file: Any, pieces: Iterable[Piece]) -> None:
        table, separator = self._dataset.table, _SEPARATORS[self._suffix]
        decimal_comma = table is not None and table.decimal == "," and table.sheet_rows is None
        # The spreadsheet that saved semicolons will expect them back.
        if table is not None and separator == ",":
            own = ";" if self._suffix == ".csv" else ";\t|"
            separator = next((mark for mark in own if mark == table.separator), separator)
        header = io.StringIO()
        header.write("\ufeff" * (table is not None and table.byte_order_mark))
        csv.writer(header, delimiter=separator, lineterminator="\n").writerow(self._header())
        file.write(encode(header.getvalue()))
        style: Any = {
            "include_header": False,
            "separator": separator,
            "decimal_comma": decimal_comma,
        }
        for piece in pieces:
            for frame in self._joined(piece, _flat).iter_slices(_ENCODED_ROWS):
                if piece.table is not None and piece.table.stray_bytes:
                    file.write(encode(frame.write_csv(**style)))
                else:
                    buffer = io.BytesIO()
                    frame.write_csv(buffer, **style)
                    file.write(buffer.getbuffer())

    def _write_sheet(self, file: Any, frame: pl.DataFrame) -> None:
        from .sheets import write_sheet

        table = self._dataset.table
        rows: Iterable[tuple[Any, ...]] = frame.iter_rows()
        if table is not None and table.sheet_rows is not None:
            pairs = zip(table.sheet_rows, frame[:, -2:].iter_rows(), strict=True)
            rows = ((*(own[at] for at in self._columns), *added) for own, added in pairs)
        write_sheet(file, itertools.chain([self._header()], rows))


def _labelled_pieces(dataset: Dataset, labels: Any, distances: Any) -> Iterator[Piece]:
    """Labels and distances beside the file's rows, with nulls for the rows that have none."""
    if dataset.parts is not None:
        spans = ((part.table, part.kept, len(part.X)) for part in dataset.parts())
    elif dataset.table is not None or dataset.kept is not None:
        spans = (span for span in [(dataset.table, dataset.kept, len(labels))])
    else:
        spans = ((None, None, _STREAMED_ROWS) for _ in range(0, len(labels), _STREAMED_ROWS))
    first = 0
    for table, kept, count in spans:
        span, first = slice(first, first + count), first + count
        added = pl.DataFrame(
            {"cluster": np.asarray(labels[span]), "distance": np.asarray(distances[span])}
        )
        if kept is not None:
            places = pl.Series(kept.cumsum() - 1).set(pl.Series(~kept), None)
            added = added.select(pl.all().gather(places))
        yield Piece(table, added)


def _flat(table: Table, column: int) -> pl.Series:
    """A column that text can hold."""
    cells = table.cells.to_series(column)
    if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Duration, pl.Object):
        values = [None if value is None else str(value) for value in cells.to_list()]
        return pl.Series(cells.name, values, pl.String)
    return cells


def _typed(table: Table, column: int) -> pl.Series:
    """A column of text as numbers, where that loses nothing, such as the zeros of 007."""
    cells = table.cells.to_series(column)
    if table.typed:
        return cells
    integers = cells.cast(pl.Int64, strict=False)
    if integers.cast(pl.String).equals(cells):
        return integers
    values, unreadable = read_numbers(cells, table.decimal)
    numbers = pl.Series(cells.name, values, nan_to_null=True)
    if len(unreadable) or not (column in table.measured or numbers.cast(pl.String).equals(cells)):
        return cells
    return cells if cells.str.contains(rf"^\s*0[0-9]|{UNIT}").any() else numbers
