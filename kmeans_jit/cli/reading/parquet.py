"""Reads a Parquet file, or a folder of them."""

import polars as pl

from ..._archive import parsing
from ..._kernels.memory import check_memory
from .dataset import TEXT_OPTIONS, Request
from .table import Table, by_position


def scan_parquet(request: Request) -> tuple[pl.LazyFrame, int]:
    """The unread rows, and how many there are."""
    request.refuse("Parquet", "part", *TEXT_OPTIONS)
    path = request.path.absolute()
    files = sorted(path.rglob("*.parquet")) if path.is_dir() else [path]
    if not files:
        raise ValueError(f"{request.name} is a folder that holds no .parquet files.")
    with parsing(request.name, "a Parquet file"):
        rows = pl.scan_parquet(files, glob=False, hive_partitioning=path.is_dir())
        n = rows.select(pl.len()).collect().item()
    if not n:
        raise ValueError(f"{request.name} has no rows.")
    return rows, n


def read_parquet(request: Request, span: slice | None = None) -> Table:
    rows, n = scan_parquet(request)
    first, last, _ = (span or slice(None)).indices(n)
    check_memory(8 * (last - first), f"The {last - first:,} rows of {request.name}")
    with parsing(request.name, "a Parquet file"):
        frame = rows.slice(first, last - first).collect()
    return Table(request.name, by_position(frame), frame.columns, typed=True, first_row=first)
