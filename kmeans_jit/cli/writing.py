"""Writes the input's rows again, each with its cluster and distance."""

import contextlib
import csv
import datetime
import gzip
import io
import itertools
import math
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from .._atomic import replacing
from .destinations import STANDARD_STREAM
from .reading.dataset import Dataset
from .reading.encoding import encode
from .reading.identifiers import earlier_output
from .reading.numbers import read_numbers
from .reading.table import Table, by_position

_STREAMED_ROWS = 2**20
_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CHARACTERS, _SHEET_DIGITS = 2**20 - 1, 2**14, 2**15 - 1, 15
_SEPARATORS = {".csv": ",", ".tsv": "\t", ".tab": "\t", ".txt": ",", "": ","}
_TIME_FORMATS = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}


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
            dataset.notes.append(f"To spare the file's own, the new columns are {self._added}.")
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
        if self._suffix == ".xlsx" and (
            dataset.n_rows > _SHEET_ROWS or len(self._columns) + 2 > _SHEET_COLUMNS
        ):
            raise ValueError(
                f"A sheet holds {_SHEET_ROWS:,} rows of {_SHEET_COLUMNS:,} columns at most. "
                "Write a .csv or .parquet file."
            )

    def write(self, labels: Any, distances: Any) -> None:
        pieces = labelled_pieces(self._dataset, labels, distances)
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

    def _joined(self, piece: Piece, convert: Any) -> pl.DataFrame:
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
        header = io.StringIO("\ufeff" * (table is not None and table.byte_order_mark))
        header.seek(0, io.SEEK_END)
        csv.writer(header, delimiter=separator, lineterminator="\n").writerow(self._header())
        file.write(encode(header.getvalue()))
        style: Any = {
            "include_header": False,
            "separator": separator,
            "decimal_comma": decimal_comma,
        }
        for piece in pieces:
            for frame in self._joined(piece, _flat).iter_slices(_STREAMED_ROWS // 8):
                if piece.table is not None and piece.table.stray_bytes:
                    file.write(encode(frame.write_csv(**style)))
                else:
                    buffer = io.BytesIO()
                    frame.write_csv(buffer, **style)
                    file.write(buffer.getbuffer())

    def _write_sheet(self, file: Any, frame: pl.DataFrame) -> None:
        import xlsxwriter

        table = self._dataset.table
        rows: Iterable[tuple[Any, ...]] = frame.iter_rows()
        if table is not None and table.sheet_rows is not None:
            pairs = zip(table.sheet_rows, frame[:, -2:].iter_rows(), strict=True)
            rows = ((*(own[at] for at in self._columns), *added) for own, added in pairs)
        buffer = io.BytesIO()
        with xlsxwriter.Workbook(
            buffer, {"constant_memory": True, "remove_timezone": True}
        ) as book:
            sheet = book.add_worksheet("clusters")
            sheet.freeze_panes(1, 0)
            times = {kind: book.add_format({"num_format": f}) for kind, f in _TIME_FORMATS.items()}
            for line, row in enumerate(itertools.chain([self._header()], rows)):
                for column, value in enumerate(row):
                    _write_cell(sheet, line, column, value, times)
        file.write(buffer.getbuffer())


def _write_cell(sheet: Any, line: int, column: int, value: Any, times: dict[Any, Any]) -> None:
    """Each kind has its own call, so that no text is taken for a formula or a link."""
    if value is None or value == "" or (isinstance(value, float) and math.isnan(value)):
        return
    if isinstance(value, bool):
        sheet.write_boolean(line, column, value)
    elif type(value) in times:
        midnight = isinstance(value, datetime.datetime) and value.time() == datetime.time()
        sheet.write_datetime(line, column, value, times[datetime.date if midnight else type(value)])
    elif (isinstance(value, float) and math.isfinite(value)) or (
        isinstance(value, int) and abs(value) < 10**_SHEET_DIGITS
    ):
        sheet.write_number(line, column, value)
    elif len(text := str(value)) > _SHEET_CHARACTERS:
        raise ValueError(f"Row {line} has a cell too long for a sheet. Write a .csv file.")
    elif text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would copy it as markup
        sheet.write_rich_string(line, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(line, column, text)


def labelled_pieces(dataset: Dataset, labels: Any, distances: Any) -> Iterator[Piece]:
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
    return cells if cells.str.contains(r"^\s*0[0-9]|[^-+0-9.,eE\s]*[$€£¥₹%]").any() else numbers
