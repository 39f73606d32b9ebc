"""Reads CSV, TSV and whitespace-separated text, gzipped or not."""

import gzip
import io
import re
import sys
from typing import Any, NamedTuple

import numpy as np

from ..._archive import parsing
from ..._kernels.memory import physical_memory
from .dataset import Request
from .encoding import decode, has_stray_bytes
from .layout import Layout, Record, cut_out, find_layout, sample, usual_width
from .sized import sized_table, states_sizes
from .splitting import (
    SPACES,
    UNIT_SEPARATOR,
    count_fields,
    find_separator,
    records,
    respace,
    split,
)
from .table import Table

_SEPARATOR_LINE = re.compile(r'"?sep=([^\w"\n])"?[,;]*(?=\n)', re.IGNORECASE)  # Excel's hint
_PIECE_BYTES = 2**22
_BYTES_PER_BYTE = 8  # of memory, for the text, its cells and their numbers


class Dialect(NamedTuple):
    separator: str
    spaced: bool  # whether runs of whitespace are to become separators first
    width: int  # of the longest record
    layout: Layout


def read_text(request: Request) -> Table:
    request.refuse("a text file", "part")
    return parse_text(_read_bytes(request), request)[0]


def _read_bytes(request: Request) -> bytes:
    limit = int(min(physical_memory() / _BYTES_PER_BYTE, 2**40))
    if request.is_stdin:
        data = _read_up_to(sys.stdin.buffer, limit)
    elif (size := request.path.stat().st_size) > limit:
        raise _too_large(request, limit)
    else:
        with request.path.open("rb") as file:
            data = file.read() if size else _read_up_to(file, limit)  # a pipe has no size
    if data.startswith(b"\x1f\x8b"):
        with parsing(request.name, "gzipped text"), gzip.open(io.BytesIO(data)) as unpacked:
            data = _read_up_to(unpacked, limit)
    if len(data) > limit:
        raise _too_large(request, limit)
    return data


def _read_up_to(stream: Any, limit: int) -> bytes:
    """Stops just past the limit. One `read(limit)` would reserve that much memory at once."""
    buffer = io.BytesIO()
    while buffer.tell() <= limit and (piece := stream.read(_PIECE_BYTES)):
        buffer.write(piece)
    return buffer.getvalue()


def _too_large(request: Request, limit: int) -> ValueError:
    return ValueError(
        f"{request.name} holds over {limit / 2**30:.1f} GB of text, too much for this machine's "
        "memory. Convert it to .npy, which is read from disk as needed, or use --scheduler."
    )


def parse_text(
    data: bytes, request: Request, known: Dialect | None = None
) -> tuple[Table, Dialect | None]:
    """The table, and the dialect of any later part of its file. K=,D=,N= files have no parts."""
    text = decode(data, request.encoding or "utf-8")
    if text.count("\0", 0, 1000) > 1 + min(len(text), 1000) // 20:
        raise ValueError(
            f"{request.name} is not UTF-8 text. If it is UTF-16, add --encoding utf-16. The other "
            "formats are known by their endings: .xlsx, .parquet, .npy, .npz and .zarr."
        )
    marked = text.startswith("\ufeff")
    text = text.removeprefix("\ufeff")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    text += "\n" * (not text.endswith("\n"))
    dialect = known
    if known is not None:
        table = _cut(respace(text) if known.spaced else text, known, request)
    elif sizes := states_sizes(text):
        table = sized_table(text, sizes, request)
    else:
        table, dialect = _delimited_table(text, request)
    table.byte_order_mark, table.stray_bytes = marked, has_stray_bytes(text)
    return table, dialect


def _delimited_table(text: str, request: Request) -> tuple[Table, Dialect]:
    separator = request.separator
    if hint := _SEPARATOR_LINE.match(text):
        separator, text = separator or hint[1], text[hint.end() :]
    if request.header:
        *above, rest = text.split("\n", request.header - 1)
        text = "\n" * len(above) + rest
    separator = separator or find_separator(text, request.decimal)
    spaced, mark = separator == SPACES, UNIT_SEPARATOR if separator == SPACES else separator
    if spaced:
        respaced = respace(text)
        head = sample(records(respaced, mark, request.name))
        spaced = bool(head) and usual_width(head) > 1  # a lone column keeps its spaces
        text = respaced if spaced else text
    head = sample(records(text, mark, request.name))
    layout = find_layout(head, request, spaced=spaced)
    if separator == "," and request.separator is None:
        _check_not_one_column(head, request)
    width = max(layout.fields, *(len(record.cells) for record in head))
    dialect = Dialect(mark, spaced, width, layout)
    table = _cut(text, dialect, request)
    later = layout._replace(first_line=1, titles=0, positions=table.positions)
    return table, dialect._replace(layout=later)


def _cut(text: str, dialect: Dialect, request: Request) -> Table:
    grid, lines = split(text, dialect.separator, dialect.width, request)
    table = cut_out(request, grid, lines, dialect.layout)
    table.separator = dialect.separator
    _check_no_row_is_short(table, text, dialect.separator, lines)
    return table


def _check_not_one_column(head: list[Record], request: Request) -> None:
    rows = [",".join(record.cells) for record in head[1:]]
    titled = len(head) > 1 and len(head[0].cells) == 1 and head[0].line + 1 == head[1].line
    if titled and all(re.fullmatch(r"-?\d+(,\d+)?", row) for row in rows):
        raise ValueError(
            f"{request.name}, line {head[1].line}: {rows[0]!r} could be one number or two. "
            "Say which with --decimal , or --separator ,"
        )


def _check_no_row_is_short(table: Table, text: str, separator: str, lines: np.ndarray) -> None:
    """Nothing tells which of a short row's values is the absent one."""
    width = table.cells.width
    last = max((at for at in range(width) if not table.is_unnamed(at)), default=0)
    if table.cells.to_series(last).has_nulls():
        assert table.lines is not None
        fields = count_fields(text, separator, lines)[lines.searchsorted(table.lines)]
        needed = table.positions[last] + 1
        if len(short := np.flatnonzero(fields < needed)):
            raise ValueError(
                f"{table.place(short[0])}, has only {fields[short[0]]} of the table's {needed} "
                "values. Complete or remove that line."
            )
