"""Options that several commands share."""

import codecs
import dataclasses
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from .reading.dataset import Request

Command = Callable[..., Any]

INPUT = click.Path(exists=True, allow_dash=True, path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT = click.Path(allow_dash=True, readable=False, path_type=Path)

_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_MOST_KS = 10_000


def _all_of(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def whole_number(least: int, most: int) -> Callable[[str], int]:
    """Like `click.IntRange`, which would print its bounds after every option's help."""

    def parse(text: str) -> int:
        if not (text.strip().isdecimal() and least <= int(text) <= most):
            raise click.BadParameter(f"{text!r} is not a whole number from {least} to {most:,}.")
        return int(text)

    return parse


POSITIVE = whole_number(1, 2**31 - 1)


def _separator(text: str) -> str:
    separator = _SEPARATORS.get(text.lower(), text)
    if not re.fullmatch(r"[\t !#-*,/:-@\[-`{-~]", separator):
        raise click.BadParameter("give 'tab', 'space' or one punctuation mark.")
    return separator


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise click.BadParameter(f"{name!r} is unknown. Try cp1252, latin-1 or utf-16.") from None
    return codecs.lookup(name).name


def k_values(text: str) -> list[int]:
    """From 2-10, 2..10 or 2,4,8, or from 10 alone, which means 2-10."""
    spans = []
    for item in (f"2-{text}" if text.strip().isdecimal() else text).split(","):
        span = re.fullmatch(r"\s*([0-9]{1,9})\s*(?:(?:-|\.\.|:)\s*([0-9]{1,9})\s*)?", item)
        if not span or not 1 <= int(span[1]) <= int(span[2] or span[1]):
            raise click.BadParameter("give a rising range such as 2-10, or a list such as 2,4,8.")
        spans.append(range(int(span[1]), int(span[2] or span[1]) + 1))
    if sum(map(len, spans)) > _MOST_KS:
        raise click.BadParameter(f"give at most {_MOST_KS:,} values.")
    return sorted({k for span in spans for k in span})


reading = _all_of(
    click.option(
        "--columns",
        metavar="LIST",
        multiple=True,
        help="Use only these: names, numbers or ranges, as in age,4-6.",
    ),
    click.option("--exclude", metavar="LIST", multiple=True, help="Leave these columns out."),
    click.option(
        "--missing", metavar="VALUE", multiple=True, help="A number or word that means no value."
    ),
    click.option(
        "--separator", type=_separator, metavar="MARK", help="Between cells: , ; | tab or space."
    ),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option("--encoding", type=_encoding, metavar="NAME", help="If the text is not UTF-8."),
    click.option("--header", type=POSITIVE, metavar="LINE", help="Where the column names are."),
    click.option("--no-header", is_flag=True, help="The columns have no names."),
    click.option("--sheet", "--array", "part", metavar="NAME", help="Which one of the file."),
)

measuring = _all_of(
    click.option("--weights", metavar="COLUMN", help="Weigh each row by this column."),
    click.option("--standardize", is_flag=True, help="Put all columns on one scale first."),
    click.option("--metric", default="euclidean", metavar="NAME", help="euclidean or cosine."),
)

searching = _all_of(
    click.option(
        "--refine/--no-refine",
        default=None,
        help="Search on for a better minimum.  [default: for full fits in memory]",
    ),
    click.option(
        "--seed",
        type=whole_number(0, 2**32 - 1),
        metavar="N",
        default="0",
        help="The same seed gives the same result.  [default: 0]",
    ),
)

threads = click.option("--threads", type=POSITIVE, metavar="N", help="The most threads to use.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
plot = click.option("--plot", type=OUTPUT, metavar="FILE", help="Draw to a .png, .svg or .pdf.")
save = click.option("--save", type=OUTPUT, metavar="FILE", help="Save the model for `predict`.")
scheduler = click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")

results = _all_of(
    click.option(
        "-o",
        "--out",
        type=OUTPUT,
        metavar="FILE",
        help="Write the rows with their cluster and distance: .csv, .tsv, .parquet, .xlsx or -.",
    ),
    click.option("--labels", is_flag=True, help="Print each row's cluster."),
    as_json,
    plot,
)


def take_request(path: Path, options: dict[str, Any]) -> Request:
    """Remove the options that concern reading from those of a command."""
    if options.pop("no_header"):
        if options["header"]:
            raise click.UsageError("--header and --no-header contradict each other.")
        options["header"] = 0
    names = {field.name for field in dataclasses.fields(Request)} & options.keys()
    return Request(path, **{name: options.pop(name) for name in names})
