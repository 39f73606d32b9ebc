"""Has the workers of a Dask cluster read a file, a part each, with the readers used at home."""

import dataclasses
import functools
import itertools
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import dask
import dask.array
import numpy as np

from .arrays import open_array, whole_array
from .choosing import Choice, Gaps, choose, extract, judge_gaps
from .dataset import Dataset, Request
from .features import Features
from .parquet import read_parquet, scan_parquet
from .sized import states_sizes
from .table import Table
from .text import Dialect, parse_text

PART_BYTES = 64 * 2**20

_PROBED_ROWS = 100


def read_on_workers(request: Request, kind: str) -> Dataset:
    suffix = request.path.suffix.lower()
    if request.is_stdin or kind == "workbook" or suffix in (".npz", ".gz"):
        raise ValueError(
            f"Workers cannot each read a part of {request.name}. "
            "--scheduler takes .npy, Zarr, Parquet or uncompressed text."
        )
    request = dataclasses.replace(request, path=request.path.absolute())
    if kind == "array":
        return _array(request)
    return _table(request, _parquet_parts(request) if kind == "parquet" else _text_parts(request))


def _array(request: Request) -> Dataset:
    stored = open_array(request)
    dataset = whole_array(stored, request, "an array with --scheduler", in_memory=False)
    n, d = stored.shape
    step = max(1, PART_BYTES // (d * stored.dtype.itemsize))
    step -= step % min(step, getattr(stored, "chunks", (1,))[0])  # decompress each chunk once
    spans = [slice(first, min(first + step, n)) for first in range(0, n, step)]
    dataset.X = _stacked(
        [dask.delayed(_array_rows)(request, span) for span in spans],
        [(span.stop - span.start, d) for span in spans],
        stored.dtype,
    )
    return dataset


def _array_rows(request: Request, span: slice) -> np.ndarray:
    return np.array(open_array(request)[span])


def _stacked(pieces: list[Any], shapes: list[tuple[int, ...]], dtype: Any) -> Any:
    return dask.array.concatenate(
        [dask.array.from_delayed(*pair, dtype) for pair in zip(pieces, shapes, strict=True)]
    )


def _parquet_parts(request: Request) -> list[Callable[[], Table]]:
    n = scan_parquet(request)[1]
    probe = read_parquet(request, slice(_PROBED_ROWS)).cells
    step = max(1, int(PART_BYTES * probe.height // max(probe.estimated_size(), 1)))
    spans = [slice(first, first + step) for first in range(0, n, step)]
    return [functools.partial(read_parquet, request, span) for span in spans]


def _text_parts(request: Request) -> list[Callable[[], Table]]:
    request.refuse("a text file", "part")
    size, edges = request.path.stat().st_size, [0]
    with request.path.open("rb") as file:
        head = file.read(PART_BYTES) + file.readline()
        edges.append(len(head))
        while edges[-1] < size:
            file.seek(edges[-1] + PART_BYTES)
            file.readline()
            edges.append(min(file.tell(), size))
    if states_sizes(head.decode(errors="replace").removeprefix("\ufeff")) or b"\0" in head[:100]:
        raise ValueError("--scheduler reads neither UTF-16 nor files that start with K=,D=,N=.")
    dialect = parse_text(head, request)[1]
    return [
        functools.partial(_text_part, request, dialect if first else None, first, last)
        for first, last in itertools.pairwise(edges)
    ]


def _text_part(request: Request, dialect: Dialect | None, first: int, last: int) -> Table:
    with request.path.open("rb") as file:
        file.seek(first)
        data = file.read(last - first)
    return parse_text(data, dataclasses.replace(request, first_byte=first), dialect)[0]


def _table(request: Request, parts: list[Callable[[], Table]]) -> Dataset:
    """The first part settles the columns and the decimal mark for all."""
    table = parts[0]()
    features = Features(table, request)
    choice = choose(table, features, request)
    if len(parts) > 1:
        choice = choice._replace(total_row=None)
    dataset = extract(table, features, choice, request)[0]
    request = dataclasses.replace(request, decimal=None if table.typed else features.mark)
    readers = [functools.partial(_extract_part, part, choice, request) for part in parts]

    read = dask.persist(*(dask.delayed(_numbers, traverse=False)(reader) for reader in readers))
    counts = dask.compute(*(part[2] for part in read))
    gaps = [gap for _, gap in counts]
    by_column = sum((gap.by_column for gap in gaps), Counter[str]())
    rows, incomplete = (sum(column) for column in zip(*(gap[:2] for gap in gaps), strict=True))
    dataset.notes += judge_gaps(Gaps(rows, incomplete, by_column))

    filled = [(part, shape) for part, (shape, _) in zip(read, counts, strict=True) if shape[0]]
    shapes = [shape for _, shape in filled]
    if len({shape[1] for shape in shapes}) > 1:
        raise ValueError(f"The lists in {request.name} are not all of one length.")
    dataset.X = _stacked([part[0] for part, _ in filled], shapes, dataset.X.dtype)
    if choice.weighing:
        lengths = [shape[:1] for shape in shapes]
        dataset.weights = _stacked([part[1] for part, _ in filled], lengths, dataset.weights.dtype)
    dataset.skipped = incomplete + (choice.total_row is not None)
    dataset.kept, dataset.in_memory = None, False

    def each_part() -> Iterator[Dataset]:
        return (found[0] for reader in readers if (found := reader()))

    dataset.parts = each_part
    return dataset


def _extract_part(
    part: Callable[[], Table], choice: Choice, request: Request
) -> tuple[Dataset, Gaps] | None:
    table = part()
    return extract(table, Features(table, request), choice, request) if len(table.cells) else None


def _numbers(reader: Callable[[], tuple[Dataset, Gaps] | None]) -> tuple[Any, Any, Any]:
    """What stays on a worker: a part's rows and weights, without its text."""
    if (found := reader()) is None:
        return None, None, ((0, 0), Gaps(0, 0, Counter()))
    dataset, gaps = found
    return dataset.X, dataset.weights, (dataset.X.shape, gaps)
