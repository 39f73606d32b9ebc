"""Finds the table in a grid of cells: past any title, under its header if it has one."""

import itertools
import re
import statistics
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from ..wording import counted
from .dataset import Request
from .numbers import is_number, is_word
from .table import Table, by_position, filled, filled_rows, is_blank

_SAMPLE_ROWS, _LEAST_SAMPLE_ROWS, _SAMPLE_CELLS = 200, 12, 20_000
_YEARS = range(1800, 2200)


class Record(NamedTuple):
    line: int
    cells: list[str]

    def at(self, columns: Iterable[int]) -> list[str]:
        return [self.cells[column] if column < len(self.cells) else "" for column in columns]


class Layout(NamedTuple):
    header: list[str] | None
    first_line: int  # of the rows
    fields: int  # that a row may fill
    titles: int  # lines above the table
    positions: list[int] | None = None  # of the columns to keep, if another part settled that


def sample(records: Iterable[Record]) -> list[Record]:
    """The first records that hold anything."""
    taken: list[Record] = []
    cells = 0
    for record in records:
        if not all(map(is_blank, record.cells)):
            taken.append(record)
            cells += len(record.cells)
        if len(taken) >= (_LEAST_SAMPLE_ROWS if cells > _SAMPLE_CELLS else _SAMPLE_ROWS):
            break
    return taken


def usual_width(records: Sequence[Record]) -> int:
    """The commonest number of cells, counting the rows past any title twice."""
    widths = [len(record.cells) for record in records]
    return max(statistics.multimode(widths + widths[len(widths) // 3 :]))


def find_layout(records: Sequence[Record], request: Request, *, spaced: bool = False) -> Layout:
    """In a `spaced` file a title falls into cells too, so a header must have a row's width."""
    if request.header and not (records and records[0].line == request.header):
        raise ValueError(f"--header {request.header}: {request.name} has nothing on that line.")
    if not records:
        raise ValueError(f"{request.name} is empty.")
    width = usual_width(records)
    if request.header:
        return _under_header(records, 0, width)
    numeric = _numeric_columns(records, width)
    start = next(
        (
            index
            for index, record in enumerate(records)
            if 2 * _count(is_number, record.at(numeric)) > len(numeric)
        ),
        1 if request.header is None and not numeric else 0,
    )
    if request.header is None:
        if _has_numbers_for_names(records[start:], numeric, request):
            return _under_header(records, start, width)
        candidates = [
            index
            for index, record in enumerate(records[:start])
            if ((names := _names(records, index, width)) or not spaced)
            and _could_be_header(
                Record(record.line, names or record.cells), numeric or range(width)
            )
        ]
        if candidates:
            return _under_header(records, _likeliest_header(records, candidates, width), width)
    titles = len(list(itertools.takewhile(lambda row: _is_title(row, width), records[:start])))
    return Layout(None, records[min(titles, len(records) - 1)].line, width, titles)


def _count(test: Callable[[str], object], cells: Iterable[str]) -> int:
    return sum(1 for cell in cells if test(cell))


def _numeric_columns(records: Sequence[Record], width: int) -> list[int]:
    body = [record.at(range(width)) for record in records[len(records) // 3 :]]
    return [
        column
        for column, cells in enumerate(zip(*body, strict=True))
        if _count(is_number, cells) >= max(_count(is_word, cells), len(cells) / 10)
    ]


def _could_be_header(record: Record, numeric: Sequence[int]) -> bool:
    cells = record.at(numeric)
    names = sum(not (is_number(cell) or is_blank(cell)) for cell in cells)
    names += is_blank(record.cells[0]) and 0 in numeric  # a saved index has no name
    return 2 * names > len(cells) and any(map(is_word, cells)) and not _is_units(record)


def _likeliest_header(records: Sequence[Record], candidates: list[int], width: int) -> int:
    """The last with the most different names, or the first of several such lines in a row.

    The later ones might be rows with a typo, which must be reported and not skipped.
    """

    def names(index: int) -> int:
        first, *rest = records[index].at(range(width))
        return len({first, *filter(None, rest)})

    best = max(reversed(candidates), key=names)
    while (
        best - 1 in candidates
        and names(best - 1) == names(best)
        and records[best - 1].line + 1 == records[best].line
    ):
        best -= 1
    return best


def _is_units(record: Record) -> bool:
    """A row like ,(kg),[m/s] under a header."""
    cells = [cell.strip() for cell in record.cells if cell.strip(" -")]
    return bool(cells) and all(re.fullmatch(r"[(\[]\d*[^\d.,)\]].*[)\]]", cell) for cell in cells)


def _is_title(record: Record, width: int) -> bool:
    cells = [cell for cell in record.cells if not is_blank(cell)]
    wordy = re.search(r"^[^\W\d]|[^\W\d]{2}|^#", cells[0]) is not None and is_word(cells[0])
    return wordy and width > 1 and (len(cells) == 1 or len(record.cells) != width)


def _has_numbers_for_names(
    records: Sequence[Record], numeric: Sequence[int], request: Request
) -> bool:
    """Whether the first of these rows is a header like 0,1,2 or country,2019,2020."""

    def steps(record: Record) -> list[int]:
        cells = [cell.strip() for cell in record.at(numeric) if is_number(cell)]
        if not all(re.fullmatch("[0-9]{1,9}", cell) for cell in cells):
            return []
        values = [int(cell) for cell in cells]
        gaps = set(np.diff(values).tolist())
        return values if len(gaps) == 1 and min(gaps) > 0 else []

    if len(records) < 2 or not (names := steps(records[0])):
        return False
    first, *rest = records
    body = [[cell for cell in record.at(numeric) if is_number(cell)] for record in rest]
    if names[0] in _YEARS and names[-1] in _YEARS:
        return not any(re.fullmatch(r"\s*(1[89]|2[01])\d\d\s*", row[-1]) for row in body if row)
    counts_from_zero = names == list(range(len(names)))
    if not (counts_from_zero or (len(names) > 2 and any(map(is_word, first.cells)))):
        return False
    if is_blank(first.cells[0]) or not any(
        row and all(cell.strip().isdecimal() for cell in row) for row in body
    ):
        return True
    if len(names) < 3 or any(map(steps, rest)):
        return False
    raise ValueError(
        f"{request.name}, line {first.line}, could be column names or a row of data. "
        f"Say which with --header {first.line} or --no-header."
    )


def _names(records: Sequence[Record], index: int, width: int) -> list[str] | None:
    """A header's names, one to a field, or None if they do not match the rows."""
    names, rows = list(records[index].cells), records[index + 1 :]
    if names[0] == "#" and len(names) == width + 1:  # NumPy writes its header as a comment
        del names[0]
    names[0] = names[0].removeprefix("# ") if not names[0].startswith("# of") else names[0]
    if len(names) == width - 1 > 1 and rows and all(len(row.cells) == width for row in rows):
        labels = [row.cells[0] for row in rows]  # R writes no name over its row names
        numbered = labels == [str(number + 1) for number in range(len(rows))]
        named = all(map(is_word, labels)) and len(set(labels)) == len(labels)
        if (numbered or named) and not is_blank(rows[0].cells[-1]):
            return ["", *names]
    return names if len(names) == width else None


def _under_header(records: Sequence[Record], index: int, width: int) -> Layout:
    names = _names(records, index, width) or records[index].cells
    units = list(filter(_is_units, records[index + 1 : index + 2]))
    first_line = (units or [records[index]])[0].line + 1
    return Layout(["" if is_blank(name) else name for name in names], first_line, len(names), index)


def cut_out(request: Request, grid: pl.DataFrame, lines: np.ndarray, layout: Layout) -> Table:
    """The table alone, with no blank rows and no columns that lack both a name and values."""
    start = int(lines.searchsorted(layout.first_line))
    grid, lines = grid[start:], lines[start:]
    if not (mask := filled_rows(grid)).all():
        grid, lines = grid.filter(mask), lines[mask]
    if not grid.height and layout.positions is None:
        raise ValueError(f"{request.name} has a header but no rows.")
    for column in grid.get_columns()[layout.fields :]:
        if len(rows := filled(column).arg_true()):
            raise too_many_values(request, lines[rows[0]], layout.fields)
    header = layout.header or [""] * layout.fields
    columns = grid.get_columns()
    kept = layout.positions or [
        position
        for position, name in enumerate(header)
        if name or filled(columns[position].head(1))[0] or filled(columns[position]).any()
    ]
    cells = by_position(pl.DataFrame([columns[position] for position in kept]))
    table = Table(request.name, cells, layout.header and [header[at] for at in kept], lines)
    table.positions = kept
    if layout.titles:
        table.notes.append(f"Skipped {counted(layout.titles, 'line')} above the table.")
    return table


def too_many_values(request: Request, line: int, fields: int) -> ValueError:
    return ValueError(
        f"{request.name}, line {line}, has more values than the table's {fields} columns. "
        "Look there for a stray separator, or settle the layout with --separator or --header."
    )
