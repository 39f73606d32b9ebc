"""Writes an .xlsx workbook in which text stays text."""

import datetime
import io
import math
from collections.abc import Iterable, Sequence
from typing import Any, BinaryIO

import xlsxwriter

_MOST_ROWS, _MOST_COLUMNS, _MOST_CHARACTERS = 2**20 - 1, 2**14, 2**15 - 1
_EXACT_DIGITS = 15
_TIME_FORMATS = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}


def check_sheet_size(rows: int, columns: int) -> None:
    if rows > _MOST_ROWS or columns > _MOST_COLUMNS:
        raise ValueError(
            f"A sheet holds {_MOST_ROWS:,} rows of {_MOST_COLUMNS:,} columns at most. "
            "Write a .csv or .parquet file."
        )


def write_sheet(file: BinaryIO, rows: Iterable[Sequence[Any]]) -> None:
    """The first row is the header."""
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"constant_memory": True, "remove_timezone": True}) as book:
        sheet = book.add_worksheet("clusters")
        sheet.freeze_panes(1, 0)
        times = {kind: book.add_format({"num_format": f}) for kind, f in _TIME_FORMATS.items()}
        for line, row in enumerate(rows):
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
        isinstance(value, int) and abs(value) < 10**_EXACT_DIGITS
    ):
        sheet.write_number(line, column, value)
    elif len(text := str(value)) > _MOST_CHARACTERS:
        raise ValueError(f"Row {line} has a cell too long for a sheet. Write a .csv file.")
    elif text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would copy it as markup
        sheet.write_rich_string(line, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(line, column, text)
