"""Rows in a Dask array or DataFrame.

Chunks are joined into *blocks*, by the chunking alone. Blocks that share a worker are grouped into
*shards*, and a step over the data is one task for each shard.
"""

from .groups import split_by_label
from .source import DaskSource

__all__ = ["DaskSource", "split_by_label"]
