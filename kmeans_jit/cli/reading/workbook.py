"""Reads one sheet of an .xlsx workbook."""

import datetime
import itertools
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import openpyxl
import polars as pl

from ..._archive import check_unpacked_size, parsing
from ..._kernels.memory import check_memory
from .dataset import Request
from .layout import Record, cut_out, find_layout, sample
from .numbers import is_number
from .table import Table

_LAST_ROW = 2**20

Rows = dict[int, tuple[Any, ...]]  # by their number in the sheet


def read_workbook(request: Request) -> Table:
    request.refuse("a workbook", "separator", "encoding")
    with request.path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions, which are not read
        with parsing(request.name, "an .xlsx workbook"):
            check_unpacked_size(file)
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            titles = [sheet.title for sheet in book.worksheets]
            wanted = [
                sheet
                for sheet in book.worksheets
                if sheet.title.casefold() == (request.part or sheet.title).casefold()
                and (request.part or sheet.sheet_state == "visible")
            ]
            found = ((sheet.title, dict(_filled_rows(sheet))) for sheet in wanted)
            title, rows = _first_with_numbers(found)
    if request.part and not wanted:
        raise ValueError(f"{request.name} has no sheet {request.part!r}: {', '.join(titles)}.")

    rows = {line: row for line, row in rows.items() if line >= (request.header or 0)}
    width = max(map(len, rows.values()), default=0)
    check_memory(64 * width * len(rows), f"The {len(rows):,} × {width:,} cells of {request.name}")
    rows = {line: row + (None,) * (width - len(row)) for line, row in rows.items()}
    texts = [[_as_text(value) for value in row] for row in rows.values()]
    layout = find_layout(sample(map(Record, rows, texts)), request)
    schema = {str(position): pl.String for position in range(width)}
    grid = pl.DataFrame(texts, schema, orient="row").select(pl.all().replace("", None))
    table = cut_out(request, grid, np.array(list(rows)), layout)
    assert table.lines is not None
    table.line_word = "row"
    table.sheet_rows = [tuple(rows[line][at] for at in table.positions) for line in table.lines]
    if len(titles) > 1 and not request.part:
        table.notes.append(f"Read the sheet {title!r}. --sheet picks from: {', '.join(titles)}.")
    return table


def _first_with_numbers(sheets: Iterable[tuple[str, Rows]]) -> tuple[str, Rows]:
    """Passes over a cover or a sheet of notes."""
    first = None
    for title, rows in sheets:
        numeric = (row for row in rows.values() if any(is_number(str(value)) for value in row))
        if rows and 2 * len(list(itertools.islice(numeric, 20))) >= min(len(rows), 20):
            return title, rows
        first = first or ((title, rows) if rows else None)
    return first or ("", {})


def _filled_rows(sheet: Any) -> Iterator[tuple[int, tuple[Any, ...]]]:
    sheet.reset_dimensions()  # the stated ones are often wrong
    for line, row in enumerate(sheet.iter_rows(values_only=True), 1):
        if line > _LAST_ROW:
            raise ValueError(f"it has more than {_LAST_ROW:,} rows")
        if used := [position for position, value in enumerate(row) if value is not None]:
            yield line, tuple(row[: used[-1] + 1])


def _as_text(value: Any) -> str:
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    return "" if value is None else str(value)
