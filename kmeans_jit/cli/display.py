"""Prints to the terminal. Names come from files, so nothing in them is markup or a control code."""

import contextlib
import json
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_PIPE_WIDTH = 120


def harmless(text: str) -> str:
    return _CONTROL.sub(lambda control: repr(control[0])[1:-1], text)


def number(value: float) -> str:
    """Six significant digits, but every digit before the point of a year or a price."""
    return f"{value:.0f}" if 1e5 <= abs(value) < 1e15 else f"{value + 0.0:.6g}"


def print_json(document: Mapping[str, Any]) -> None:
    print(json.dumps(document, allow_nan=False))


class Screen:
    def __init__(self, *, stderr: bool = False) -> None:
        self._console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
        if not self._console.is_terminal:
            self._console.width = _PIPE_WIDTH

    def say(self, text: str = "", style: str = "") -> None:
        self._console.print(Text(harmless(text), style), soft_wrap=True)

    def fits(self, rows: Sequence[Sequence[str]]) -> bool:
        return sum(_widths(rows)) <= self._console.width

    def table(self, rows: Sequence[Sequence[str]], styles: Sequence[str] = ()) -> None:
        """The first row is the header. A wide table goes on below, with its first column again."""
        rows = [[harmless(cell) for cell in row] for row in rows]
        widths, groups = _widths(rows), [[0]]
        for column, width in list(enumerate(widths))[1:]:
            used = sum(widths[at] for at in groups[-1])
            if len(groups[-1]) > 1 and used + width > self._console.width:
                groups.append([0])
            groups[-1].append(column)
        for group in groups:
            table = Table(
                box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
            )
            for column in group:
                table.add_column(
                    rows[0][column], justify="right" if column else "left", overflow="fold"
                )
            for index, row in enumerate(rows[1:]):
                first, *rest = (Text(row[column]) for column in group)
                first.style = styles[index] if styles else ""
                table.add_row(first, *rest)
            self._console.print()
            self._console.print(table)

    def notes(self, notes: Sequence[str]) -> None:
        if notes:
            self.say()
        for note in notes:
            self.say(f"Note: {note}", "yellow")


def _widths(rows: Sequence[Sequence[str]]) -> list[int]:
    return [max(map(cell_len, column)) + 2 for column in zip(*rows, strict=True)]


@contextlib.contextmanager
def compile_notice() -> Iterator[None]:
    """Explain the first run's wait, on a terminal. Loading cached code raises no such event."""
    from numba.core import event

    class Notice(event.Listener):
        pending = sys.stderr.isatty()

        def on_start(self, _: event.Event) -> None:
            if self.pending:
                self.pending = False
                print("Compiling for this processor. Later runs will not wait.", file=sys.stderr)

        def on_end(self, _: event.Event) -> None:
            return

    with event.install_listener("numba:compile", Notice()):
        yield
