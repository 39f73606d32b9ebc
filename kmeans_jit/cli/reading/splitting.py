"""Splits text into a grid of cells, and finds the separator to split it at."""

import contextlib
import csv
import itertools
import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from .dataset import Request
from .layout import Record, sample, too_many_values, usual_width
from .numbers import is_number
from .table import is_blank

SPACES = " "  # stands for any run of spaces and tabs
UNIT_SEPARATOR = "\x1f"  # takes the place of such runs
MAX_COLUMNS = 100_000

_QUOTED = '"(?:[^"]|"")*"'
_HEAD_LINES, _BATCH_ROWS = 500, 20_000


def lines_of(text: str) -> Iterator[str]:
    return (line[0] for line in re.finditer(".*\n", text))


def records(text: str, separator: str, name: str, *, strict: bool = True) -> Iterator[Record]:
    csv.field_size_limit(2**31 - 1)
    padding = re.compile(f'(?<=[^"]") +(?=[{re.escape(separator)}\n])')
    lines = (padding.sub("", line) if '" ' in line else line for line in lines_of(text))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            yield Record(line, cells)
            line = reader.line_num + 1
    except csv.Error:
        raise ValueError(
            f"{name}, line {line}, has a quotation mark that does not close at the end of its cell."
        ) from None


def find_separator(text: str, decimal: str | None) -> str:
    """The separator that leaves the most digits in well-formed numbers, in rows of one width."""
    filled_lines = (line for line in lines_of(text) if not line.isspace())
    head = "".join(itertools.islice(filled_lines, _HEAD_LINES))
    head = head[: head.find("\n", 2**20) + 1 or None]

    def score(separator: str) -> float:
        spaced = separator == SPACES
        split = (respace(head), UNIT_SEPARATOR) if spaced else (head, separator)
        rows = sample(records(*split, "", strict=False))
        if not rows or ((width := usual_width(rows)) == 1 and not spaced):
            return -1
        if width == 1 and decimal != ",":
            return -0.5  # 1,2 is two numbers, if most lines are like it
        digits = 0
        for row in rows:
            words = "".join(cell for cell in row.cells if not is_number(cell))
            stray = re.search("[,;|]", words) or any(cell.endswith(",") for cell in row.cells)
            if len(row.cells) == width and not (spaced and stray):
                digits += sum(map(str.isdigit, "".join(row.cells))) - sum(map(str.isdigit, words))
        return digits / len(rows)

    preferred = "\t;| ," if decimal == "," else "\t;|, "
    return max((mark for mark in preferred if mark == SPACES or mark in head), key=score)


def respace(text: str, also: str = "") -> str:
    """Turn each run of whitespace, or of the `also` characters, into one UNIT_SEPARATOR."""
    words = _split_lines(text).str.extract_all(rf"{_QUOTED}|[^\s{also}]+")
    return str(words.list.join(UNIT_SEPARATOR).str.join("\n").item())


def _split_lines(text: str) -> pl.Series:
    return pl.Series([text]).str.split("\n")[0]


def split(
    text: str, separator: str, width: int, request: Request
) -> tuple[pl.DataFrame, np.ndarray]:
    """`width` cells for each record, and the line where each starts."""
    n_lines = text.count("\n")
    if width > MAX_COLUMNS:
        raise ValueError(f"{request.name} has {width:,} columns. The limit is {MAX_COLUMNS:,}.")
    if n_lines * width > 16 * len(text) + 10**7:
        raise ValueError(f"{request.name} has a line of {width:,} cells, far more than the others.")
    schema = {str(position): pl.String for position in range(width)}
    grid = None
    if _is_regularly_quoted(text, separator):
        with contextlib.suppress(pl.exceptions.PolarsError):  # a long row: find it below
            # The added header gives Polars the width, whatever the first line holds.
            data = f"{separator.join(schema)}\n{text}".encode()
            grid = pl.read_csv(data, separator=separator, schema=schema)
    if grid is None:
        rows = (_fitted(row, width, request) for row in records(text, separator, request.name))
        batches = iter(lambda: list(itertools.islice(rows, _BATCH_ROWS)), [])
        grid = pl.concat([pl.DataFrame(batch, schema, orient="row") for batch in batches])
    lines = np.arange(1, grid.height + 1)
    if grid.height < n_lines:
        breaks = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))
        lines[1:] += grid.select(breaks).to_series().to_numpy()[:-1].cumsum(dtype=np.int64)
    return grid, lines


def _is_regularly_quoted(text: str, separator: str) -> bool:
    """Polars is the faster parser by far, but misreads a quotation mark inside or after padding."""
    if '"' not in text:
        return True
    ends = rf"\x{ord(separator):02x}\n"
    return bool(pl.Series([text]).str.contains(rf'\A(?:(?:{_QUOTED}|[^"{ends}]*)[{ends}])*\z')[0])


def _fitted(record: Record, width: int, request: Request) -> list[str | None]:
    if not all(map(is_blank, record.cells[width:])):
        raise too_many_values(request, record.line, width)
    return [cell or None for cell in record.at(range(width))]


def count_fields(text: str, separator: str, starts: np.ndarray) -> np.ndarray:
    """At least the number of fields in each record. A grid shows empty and absent ones alike."""
    per_line = _split_lines(text).str.count_matches(separator, literal=True).to_numpy()
    return np.add.reduceat(per_line.astype(np.int64), starts - 1) + 1
