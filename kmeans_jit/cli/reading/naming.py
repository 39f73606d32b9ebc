"""Finds the columns that an option or a model names."""

import difflib
import re
import unicodedata
from collections.abc import Iterable

from ..wording import listing
from .table import Table


def _folded(name: str) -> str:
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold())


class Finder:
    """Matches a name exactly, or else whatever its letter case, spaces and underscores."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._exact = {name: column for column, name in enumerate(table.names)}
        self._loose: dict[str, list[int]] = {}
        for column, name in enumerate(table.names):
            self._loose.setdefault(_folded(name), []).append(column)

    def named(self, name: str) -> int | None:
        similar = self._loose.get(_folded(name), [])
        return self._exact.get(name, similar[0] if len(similar) == 1 else None)

    def listed(self, option: str, values: Iterable[str]) -> list[int]:
        """Each value is a name, or a comma-separated list of names, numbers and ranges like 2-5."""
        columns = [
            column
            for value in values
            for item in ([value] if self.named(value) is not None else value.split(","))
            for column in self._item(option, item.strip())
        ]
        return list(dict.fromkeys(columns))

    def _item(self, option: str, item: str) -> Iterable[int]:
        if (column := self.named(item)) is not None:
            return [column]
        names = self._table.names
        if span := re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", item):
            first, last = int(span[1]), int(span[2] or span[1])
            if 1 <= first <= last <= len(names):
                return range(first - 1, last)
        close = difflib.get_close_matches(item, names, 1)
        hint = f"Did you mean {close[0]!r}?" if close else f"It has {listing(names)}."
        raise ValueError(f"{option}: {self._table.source} has no column {item!r}. {hint}")
