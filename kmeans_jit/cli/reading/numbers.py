"""Numbers as people type them: 1234.5, 1,234.5, 1.234,5, 1 234,5, $12 and 12%."""

import re
from collections.abc import Container, Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

MISSING_WORDS = frozenset(
    ["", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "?", "-", "--", ".", "\\n"]
)

_MINUS, UNIT = "\N{MINUS SIGN}", "[$€£¥₹%]"
_SPACES = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
_GROUPING = {".": f"[,{_SPACES}]", ",": f"[.{_SPACES}]"}
_NUMBER = {
    mark: (
        f"[-+{_MINUS}]?(?:(?:[1-9][0-9]{{0,2}}(?:{grouping}[0-9]{{3}})+|[0-9]+)(?:[{mark}][0-9]*)?"
        f"|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?"
    )
    for mark, grouping in _GROUPING.items()
}
_ANY_NUMBER = rf"\s*-?(?:{UNIT}\s*)?(?:{_NUMBER['.']}|{_NUMBER[',']}|\+?inf)(?:\s*{UNIT})?\s*"
_AMBIGUOUS = r"^[^0-9.,]*[1-9][0-9]{0,2}[.,][0-9]{3}[^0-9.,]*$"
_VOTERS_PER_COLUMN = 1000

is_number = re.compile(_ANY_NUMBER).fullmatch


def is_word(cell: str) -> bool:
    return not is_number(cell) and cell.strip().lower() not in MISSING_WORDS


class Numbers(NamedTuple):
    values: np.ndarray  # NaN where a cell is missing or unreadable
    unreadable: np.ndarray  # row numbers


def decimal_mark(cells: pl.DataFrame, separator: str | None, plain: Container[int]) -> str | None:
    """The mark that the file's numbers show, or None if one like 1,234 could be read both ways."""
    others = cells.select(name for column, name in enumerate(cells.columns) if column not in plain)
    with_comma = _numbers_with(others, ",")
    if separator != ";" and not len(with_comma):
        return "."
    voters = pl.concat([with_comma, _numbers_with(cells, ".")])
    voters = voters.str.replace_all(UNIT, "").str.strip_chars()
    point, comma = (voters.str.contains(f"^{_NUMBER[mark]}$") for mark in ".,")
    for_point, for_comma = (point & ~comma).sum(), (comma & ~point).sum()
    if for_point >= max(for_comma, 1):
        return "."
    # One decimal comma may be a slip, which must not turn every 1.234 into a thousand.
    return "," if for_comma > 1 or (for_comma and not (point & comma).any()) else None


def _numbers_with(cells: pl.DataFrame, mark: str) -> pl.Series:
    marked = pl.all().filter(pl.all().str.contains(mark, literal=True))
    found = cells.select(marked.head(_VOTERS_PER_COLUMN).implode())
    voters = pl.concat([pl.Series(dtype=pl.String), *(column[0] for column in found)])
    return voters.filter(voters.str.contains(f"^{_ANY_NUMBER}$"))


def first_ambiguous(cells: pl.Series) -> int | None:
    rows = cells.str.contains(_AMBIGUOUS).arg_true()
    return int(rows[0]) if len(rows) else None


def plain_columns(cells: pl.DataFrame) -> dict[int, Numbers]:
    """The columns that hold nothing but numbers like 12.5, read all at once on every core."""
    pairs = zip(cells, cells.select(pl.all().cast(pl.Float64, strict=False)), strict=True)
    return {
        column: Numbers(values.to_numpy(), np.empty(0, int))
        for column, (text, values) in enumerate(pairs)
        if text.count() == values.count() > 0
    }


def read_numbers(cells: pl.Series, mark: str, missing: Iterable[str] = ()) -> Numbers:
    text = cells.str.strip_chars()
    words = [*MISSING_WORDS, *(word.strip().lower() for word in missing)]
    absent = text.str.to_lowercase().is_in(words).fill_null(True)
    values = _parse(_without_unit(text.set(absent, None)), mark)
    return Numbers(values.to_numpy(), (values.is_null() & ~absent).arg_true().to_numpy())


def _parse(text: pl.Series, mark: str) -> pl.Series:
    plain = text.cast(pl.Float64, strict=False)
    if mark == "." and plain.null_count() == text.null_count():
        return plain
    digits = text.str.replace_all(_GROUPING[mark], "").str.replace_many([mark, _MINUS], [".", "-"])
    well_formed = text.str.contains(f"^{_NUMBER[mark]}$").fill_null(False)
    return digits.cast(pl.Float64, strict=False).set(~well_formed, None)


def _without_unit(text: pl.Series) -> pl.Series:
    """Remove a sign such as $ or % that most cells share. The rest are on another scale."""
    units = text.str.extract(f"({UNIT})").drop_nulls()
    if 2 * len(units) <= text.count():
        return text
    unit = re.escape(units.mode().sort()[0])
    pattern = rf"^(-?){unit}\s*|\s*{unit}$"
    return text.str.replace(pattern, "${1}").set(~text.str.contains(pattern).fill_null(False), None)


def is_numeric(cells: pl.Series, numbers: Numbers) -> bool:
    """Whether unreadable cells are slips in a column of numbers, and not a column of text."""
    if not len(numbers.unreadable):
        return True
    odd = cells.gather(numbers.unreadable)
    words = odd.filter(~odd.str.contains(f"^{_ANY_NUMBER}$"))
    read = numbers.values[~np.isnan(numbers.values)]
    count = len(read) + len(odd) - len(words)
    return count >= len(words) or len(np.unique(read)) > words.n_unique()
