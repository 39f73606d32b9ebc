"""Uses fitted centres on any rows: their labels, distances and inertia."""

import weakref
from typing import Any

import numpy as np

from .._kernels.centers import Centers
from .._kernels.distances import write_distances
from .._kernels.memory import check_memory
from .._kernels.rows import Array, squared_distances
from .._kernels.tiles import tile_bytes, tile_cost
from .._kernels.vectors import TILE
from .._sources.base import Block, Source
from .._strategies.lloyd import plan_labelling
from .loop import reported_inertia
from .survey import frame_for, origin_among, refuse_values

# Packing many centres takes longer than labelling a few rows, as a service does call after call.
_LEAST_VALUES_KEPT, _MOST_ROWS_KEEPING = 10_000, 4096
_kept: dict[tuple[Any, ...], tuple[Array, Centers]] = {}


def pack(source: Source, centers: Array, estimates: type | None = None) -> Centers:
    """Centres for the tiles. The result may be kept for as long as the array lives."""
    if centers.size < _LEAST_VALUES_KEPT or source.n > _MOST_ROWS_KEEPING:
        return _packed(source, centers, estimates)
    key = id(centers), source.sparse, source.cosine, source.narrow, estimates
    if (kept := _kept.get(key)) is None:
        weakref.finalize(centers, _kept.pop, key, None)
    if kept is None or not np.array_equal(kept[0], centers):  # users may edit centres in place
        kept = _kept[key] = centers.copy(), _packed(source, centers, estimates)
    return kept[1]


def _packed(source: Source, centers: Array, estimates: type | None) -> Centers:
    points = np.require(centers, np.float64, ["C", "A", "W", "E"])
    frame = frame_for(source, origin_among(source, points), 0.0, points)
    return Centers.of(points, frame, estimates=estimates)


def label(source: Source, centers: Centers) -> None:
    """Leave each row's nearest centre in the source's "labels"."""
    if not all(source.map(_label, centers)):
        refuse_values(source)


def _label(block: Block, centers: Centers) -> bool:
    labels = block.blank("labels", np.int32)
    plan_labelling(block.rows, centers, labels)()
    return bool(labels.min() >= 0)


def predict(source: Source, centers: Array) -> Any:
    label(source, pack(source, centers))
    return source.collect("labels")


def nearest(source: Source, centers: Array) -> tuple[Any, Any]:
    """Each row's label, and its distance to that centre."""
    packed = pack(source, centers)
    label(source, packed)
    source.map(_own_distance, packed)
    return source.collect("labels"), source.collect("distance")


def _own_squares(block: Block, centers: Centers) -> Array:
    return squared_distances(block.rows, centers.exact, centers.squares, block.peek("labels"))


def _own_distance(block: Block, centers: Centers) -> None:
    squares, scales = _own_squares(block, centers), block.rows.scales
    distance = np.where(scales, squares / 2, 1.0) if len(scales) else np.sqrt(squares)
    block.array("distance", np.float64)[:] = distance


def inertia(source: Source, centers: Array) -> float:
    return packed_inertia(source, pack(source, centers))


def packed_inertia(source: Source, packed: Centers) -> float:
    label(source, packed)
    return reported_inertia(sum(source.map(_weighted_squares, packed)), cosine=source.cosine)


def _weighted_squares(block: Block, centers: Centers) -> float:
    squares = _own_squares(block, centers)
    if len(block.weights):
        squares *= block.weights
    return float(squares.sum())


def transform(source: Source, centers: Array) -> Any:
    size = source.n * len(centers) * source.dtype.itemsize
    check_memory(size, f"{source.n} × {len(centers)} distances", source.memory)
    if any(source.map(_distances, pack(source, centers, source.dtype.type))):
        refuse_values(source)
    return source.collect("distances")


def _distances(block: Block, centers: Centers) -> int:
    rows, k = block.rows, len(centers.squares)
    out = block.array("distances", centers.norms.dtype, k)
    cost = tile_cost(rows, centers) + 2 * k
    return write_distances(
        block.size, cost, tile_bytes(rows, centers), rows, centers, out, grain=TILE
    )
