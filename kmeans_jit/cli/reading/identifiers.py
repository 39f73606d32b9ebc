"""Tells columns that number or label rows from columns that measure them."""

import re

import numpy as np

from .table import Table

_LEAST_COUNTED_ROWS = 10  # a shorter run of 1, 2, 3 may well be data
_ID_WORDS = {"id", "uuid", "guid", "uid"}
_ENGLISH_ID = re.compile(r"(aid|oid|bid|acid|fluid|liquid|lid|grid|mid|pid|vid|kid)$")
_SERIAL_ENDINGS = {"no", "nr", "num", "number", "key", "code"}
_INDEX_NAME = re.compile(r"index|idx|rows?|row ?names?|unnamed \d+|(index )?level \d+|sno|")
_AXES = {"x", "y", "z"}


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return re.findall(r"[^\W_]+", spaced.lower())


def is_named_as_identifier(name: str) -> bool:
    """CustomerID, customer_id and ID, which need no look at their values but for fractions."""
    words = _words(name)
    return bool(words) and (words[0] in _ID_WORDS or words[-1] in _ID_WORDS)


def are_whole(values: np.ndarray) -> bool:
    return all(
        bool(((part == np.rint(part)) | np.isnan(part)).all()) for part in (values[:100], values)
    )


def is_identifier(table: Table, column: int, values: np.ndarray) -> bool:
    if not are_whole(values):
        return False
    name = table.names[column]
    if is_named_as_identifier(name):
        return True
    values = values[~np.isnan(values)]
    if len(values) < 2 or any(len(np.unique(part)) < len(part) for part in (values[:1000], values)):
        return False
    words = [] if table.is_unnamed(column) and column == 0 else _words(name)
    if _INDEX_NAME.fullmatch(" ".join(words)):
        return True
    if len(words) > 1 and words[-1] in _SERIAL_ENDINGS:
        return True
    if words[-1].endswith("id") and not _ENGLISH_ID.search(words[-1]):  # customerid
        return True
    if not table.typed and table.cells.to_series(column).str.contains(r"^\s*00[0-9]").any():
        return True
    axes = _AXES & {other.lower() for other in table.names}
    counts_rows = values.min() in (0, 1) and np.ptp(values) == len(values) - 1
    if name.lower() in axes and len(axes) > 1:
        return False
    return bool(counts_rows and len(values) >= _LEAST_COUNTED_ROWS and table.cells.width > 1)


def earlier_output(table: Table) -> tuple[int, ...]:
    """The neighbouring `cluster` and `distance` columns that --out adds."""
    for column in reversed(range(table.cells.width - 1)):
        if re.fullmatch(r"cluster(_\d+)?\ndistance(_\d+)?", "\n".join(table.names[column:][:2])):
            labels = table.cells.to_series(column)
            if (
                not labels.dtype.is_nested()
                and labels.cast(str).str.contains(r"^\s*\d*(\.0)?\s*$").all()
            ):
                return column, column + 1
    return ()
