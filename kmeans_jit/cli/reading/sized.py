"""Reads the text format whose first line states its sizes, as in K=3,D=2,N=15."""

import re

import numpy as np

from ..wording import counted
from .dataset import Request
from .layout import Layout, cut_out, sample
from .splitting import UNIT_SEPARATOR, count_fields, records, respace, split
from .table import Table, filled_rows

_SIZE = re.compile(r"([kdn])\s*=\s*([0-9]{1,18})", re.IGNORECASE)

states_sizes = re.compile(r'\s*("?[kdn][ \t]*=(?:.*=.*|[\d \t,;"]*(?=\n)))', re.IGNORECASE).match


def sized_table(text: str, first: re.Match[str], request: Request) -> Table:
    request.refuse("a file that starts with K=,D=,N=", "header", "separator")
    line = text.count("\n", 0, first.end()) + 1
    sizes = {name.upper(): int(value) for name, value in _SIZE.findall(first[1])}
    leftover = _SIZE.sub("", first[1]).strip(' \t,;"')
    if leftover or len(sizes) != first[1].count("=") or 0 in sizes.values():
        raise ValueError(
            f"{request.name}, line {line}: expected sizes of at least 1, as in K=3,D=2,N=15, "
            f"but found {first[1][:60]!r}."
        )
    body = "\n" * (line - 1) + text[first.end() :]
    semicolons = ";" in body
    body = respace(body, ";" if semicolons or request.decimal == "," else ",")
    fields = count_fields(body, UNIT_SEPARATOR, np.arange(1, body.count("\n") + 1))
    if not (head := sample(records(body, UNIT_SEPARATOR, request.name))):
        raise ValueError(f"{request.name} has no rows under the sizes on line {line}.")
    d = sizes.get("D", len(head[0].cells))
    grid, lines = split(body, UNIT_SEPARATOR, int(fields.max()), request)
    rows = lines[filled_rows(grid)]
    if len(wrong := rows[fields[rows - 1] != d]):
        raise ValueError(
            f"{request.name}, line {wrong[0]}, has "
            f"{counted(fields[wrong[0] - 1], 'value')}, but D={d}."
        )
    if (n := sizes.get("N", len(rows))) != len(rows):
        where = f"the first extra one is line {rows[n]}" if n < len(rows) else ""
        raise ValueError(
            f"{request.name}, line {line}, says N={n}, but {len(rows)} rows follow: "
            f"{where or f'the last is line {rows[-1]}'}."
        )
    table = cut_out(request, grid, lines, Layout(None, line + 1, d, 0))
    table.k, table.only_measurements = sizes.get("K"), True
    table.separator = ";" if semicolons else None
    return table
