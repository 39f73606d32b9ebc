"""Chooses the columns and rows of a table to cluster."""

import re
import shlex
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..wording import counted, listing
from .dataset import Dataset, Request
from .features import Features
from .identifiers import are_whole, earlier_output, is_identifier, is_named_as_identifier
from .naming import Finder
from .table import Table, filled

_TOTAL = re.compile(r"\W*((grand|sub) ?)?(totals?|sum|summe|gesamt|totale|somme|totaal)\W*", re.I)
_LEAST_ROWS_FOR_BARE_TOTAL = 10
_TRANSPOSED_ROWS = 4096


class Choice(NamedTuple):
    used: list[int]
    weighing: list[int]  # the column of weights, if there is one
    left_out: dict[str, str]
    total_row: int | None


class Gaps(NamedTuple):
    """How many rows there are, how many lack a value, and how many do so in each column."""

    rows: int
    incomplete: int
    by_column: Counter[str]


def choose_columns(table: Table, request: Request) -> Dataset:
    features = Features(table, request)
    dataset, gaps = extract(table, features, choose(table, features, request), request)
    dataset.notes += judge_gaps(gaps)
    return dataset


def choose(table: Table, features: Features, request: Request) -> Choice:
    finder = Finder(table)
    reasons = dict.fromkeys(finder.listed("--exclude", request.exclude), "excluded")
    weighing = finder.listed("--weights", [request.weights] if request.weights else [])
    if len(weighing) > 1:
        raise ValueError("--weights takes one column.")
    reasons |= dict.fromkeys(weighing, "weights")
    total_row = None if table.typed else _total_row(table, features)

    asked = finder.listed("--columns", request.columns) or _model_columns(table, finder, request)
    others = set(range(table.cells.width)) - reasons.keys()
    if asked:
        reasons |= dict.fromkeys(others - set(asked), "not asked for")
    elif not table.only_measurements:
        earlier = earlier_output(table)
        for column in others:
            reason = _reason_to_leave_out(table, features, column, total_row)
            if reason or column in earlier:
                reasons[column] = reason or "earlier result"
    used = [column for column in asked or range(table.cells.width) if column not in reasons]
    left_out = {table.names[column]: reasons[column] for column in sorted(reasons)}
    if not used:
        found = listing([f"{name} ({reason})" for name, reason in left_out.items()], 6)
        raise ValueError(
            f"{table.source} has no numeric column to cluster: {found}. "
            "--columns picks columns, and --separator says what parts them."
        )
    return Choice(used, weighing, left_out, total_row)


def extract(
    table: Table, features: Features, choice: Choice, request: Request
) -> tuple[Dataset, Gaps]:
    """The chosen columns of the rows that have all of them."""
    used, weighing, left_out, total_row = choice
    values = {column: features.values(column, total_row) for column in used + weighing}
    kept, notes = np.ones(table.cells.height, bool), list(table.notes)
    n, by_column = total_row or len(kept), Counter[str]()
    for column, numbers in values.items():
        if (gap := np.isnan(numbers[:n]).reshape(n, -1).any(axis=1)).any():
            by_column[table.names[column]] = int(gap.sum())
            kept[:n] &= ~gap
    gaps = Gaps(n, int((~kept).sum()), by_column)
    if total_row is not None:
        notes.append("No label for the last row, which is the total of the others.")
        kept[total_row] = False
    dataset = Dataset(
        _side_by_side([values[column] for column in used], kept),
        [name for column in used for name in _feature_names(table, column, values[column])],
        named=table.header is not None or used != list(range(table.cells.width)),
        weights=_weights(table, weighing[0], values[weighing[0]], kept) if weighing else None,
        kept=None if kept.all() else kept,
        skipped=int((~kept).sum()),
        k=table.k,
        left_out=left_out,
        notes=notes,
        table=table,
    )
    return dataset, gaps


def judge_gaps(gaps: Gaps) -> list[str]:
    """A note on the rows with a missing value, or an error if they are most."""
    worst = gaps.by_column.most_common()
    where = listing([f"{name} ({count:,})" for name, count in worst], 4)
    if 2 * gaps.incomplete > gaps.rows:
        raise ValueError(
            f"{gaps.incomplete:,} of {gaps.rows:,} rows have a missing value, in {where}.\n"
            f"Fill them, or leave out the emptiest column: --exclude {shlex.quote(worst[0][0])}"
        )
    note = f"No label for {counted(gaps.incomplete, 'row')} with a missing value, in {where}."
    return [note] if gaps.incomplete else []


def _model_columns(table: Table, finder: Finder, request: Request) -> list[int]:
    """The model's columns in its order. A file with no header is taken in its own order."""
    found: dict[int, None] = {}
    lacking = []
    for name in request.model_columns or ():
        column = finder.named(name)
        if column is None and table.typed:
            column = finder.named(re.sub(r"\[\d+\]$", "", name))
        if column is None:
            lacking.append(repr(name))
        else:
            found[column] = None
    if lacking and table.header is not None:
        raise ValueError(f"{table.source} lacks columns that the model uses: {listing(lacking)}.")
    return [] if lacking else list(found)


def _reason_to_leave_out(
    table: Table, features: Features, column: int, total_row: int | None
) -> str | None:
    name, cells = table.names[column], table.cells.to_series(column)
    if not features.holds_numbers(column):
        if table.typed:
            return str(cells.dtype.base_type()).lower().replace("string", "text")
        return "empty" if features.is_empty(column) else "text"
    if features.is_empty(column):
        return "empty"
    if table.is_unnamed(column) and not table.typed and 2 * filled(cells).sum() < len(cells):
        return "notes"
    values, unreadable = features.numbers(column)
    values = values[:total_row]
    if values.ndim > 1:
        return None
    if name.lower() == "cluster" and are_whole(values):
        return "earlier result"
    if len(unreadable) and is_named_as_identifier(name):
        return "identifier"
    return "identifier" if is_identifier(table, column, values) else None


def _total_row(table: Table, features: Features) -> int | None:
    """The last row, if it adds up the others."""
    last = table.cells.height - 1
    if last < 2 or table.only_measurements:
        return None
    cells = table.cells.row(last)
    labelled = any(_TOTAL.fullmatch(cell or "") for cell in cells)
    if not labelled and last < _LEAST_ROWS_FOR_BARE_TOTAL:
        return None
    matches = 0
    for column in range(table.cells.width):
        if cells[column] and re.search("[0-9]", cells[column]) and features.holds_numbers(column):
            values = features.numbers(column).values
            with np.errstate(all="ignore"):
                gap = abs(np.nansum(values[:last]) / values[last] - 1)
            if gap < (5e-3 if labelled else 1e-9):
                matches += 1
            elif not labelled:
                return None
    return last if matches >= (1 if labelled else 2) else None


def _weights(table: Table, column: int, values: np.ndarray, kept: np.ndarray) -> np.ndarray:
    if values.ndim > 1:
        raise ValueError(
            f"--weights needs one number a row, but {table.names[column]!r} has lists."
        )
    if len(negative := np.flatnonzero(kept & (values < 0))):
        raise ValueError(f"{table.place(negative[0], column)}: a weight cannot be negative.")
    return values[kept]


def _feature_names(table: Table, column: int, values: np.ndarray) -> list[str]:
    name = table.names[column]
    return [name] if values.ndim == 1 else [f"{name}[{at}]" for at in range(values.shape[1])]


def _side_by_side(columns: Sequence[np.ndarray], kept: np.ndarray) -> np.ndarray:
    """Row-major, as the kernels read it. Small pieces keep the transposing in cache."""
    parts = [column.reshape(len(kept), -1) for column in columns]
    width, dtype = sum(part.shape[1] for part in parts), np.result_type(*{p.dtype for p in parts})
    X, done = np.empty((int(kept.sum()), width), dtype), 0
    for first in range(0, len(kept), _TRANSPOSED_ROWS):
        span = slice(first, first + _TRANSPOSED_ROWS)
        rows = slice(None) if kept[span].all() else kept[span]
        pieces = [part[span][rows] for part in parts]
        np.concatenate(pieces, axis=1, out=X[done : done + len(pieces[0])])
        done += len(pieces[0])
    return X
