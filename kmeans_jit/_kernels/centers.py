"""Centres in the two forms that kernels read: exact, and packed for the distance tiles."""

import math
from typing import NamedTuple

import numpy as np

from .launch import Kernel, Launch
from .rows import EVERY_CLUSTER, Array
from .vectors import at, convert, load, put, splat, store, total

PANEL = 4  # centres that a tile scores at once


class Frame(NamedTuple):
    """Tiles work on `(x - origin) * scale`, which keeps float32 precise and in range."""

    origin: Array  # in the type that rows are read as
    scale: float
    sparse: bool

    @classmethod
    def around(cls, origin: Array, reach: float, *, sparse: bool, narrow: bool) -> "Frame":
        """A frame for centres within `reach` of `origin`. Narrow rows are scaled in float32."""
        exponent = 30 - math.frexp(reach)[1]  # leaves room for squares, above and below
        if narrow and exponent < -126:
            return cls(origin, math.nan, sparse)  # no tile can decide, so all is done exactly
        return cls(origin, 2.0 ** min(exponent, 125 if narrow else 1000), sparse)


def middle_of(points: Array, *, narrow: bool) -> Array:
    """An origin among the points that outliers cannot drag away."""
    sample = np.sort(points[:: len(points) // 16 + 1], axis=0)
    middle = sample[len(sample) // 2]
    return np.minimum(np.maximum(middle, -3e38), 3e38).astype(np.float32) if narrow else middle


class Centers(NamedTuple):
    """`packed` holds the centres in the frame, padded with zeros.

    For dense rows it has a centre per line: (k, d), each rounded up to a multiple of 8. For sparse
    rows it is the transpose, (d, k rounded up), so that one stored value meets all the centres.
    """

    exact: Array  # (k, d) float64
    squares: Array  # squared lengths of `exact`
    packed: Array  # float32, or float64 where distances are themselves the result
    norms: Array  # squared lengths of `packed`, times 1 - error; infinite for the padding
    origin: Array
    scale: float
    error: float  # a tile's squared distance is off by at most error × (|x|² + |c|²)

    @classmethod
    def empty(cls, k: int, frame: Frame, *, estimates: type | None = None) -> "Centers":
        """Room for k centres. Tiles give lower bounds, or plain estimates in the type given."""
        d = len(frame.origin)
        shape = (d, round_up(k, 8)) if frame.sparse else (round_up(k, 8), round_up(d, 8))
        # Sparse rows are summed in runs of √d terms, so at most 2√d roundings pile up.
        roundings = (2 * math.isqrt(d) + 4 if frame.sparse else d) + 10
        error = 0.0 if estimates else 2 * math.expm1(roundings * 2.0**-24)
        packed: Array = np.zeros(shape, estimates or np.float32)
        norms = np.empty(round_up(k, 8), packed.dtype)
        norms[k:] = np.inf
        return cls(np.zeros((k, d)), np.zeros(k), packed, norms, frame.origin, frame.scale, error)

    @classmethod
    def of(cls, points: Array, frame: Frame, *, estimates: type | None = None) -> "Centers":
        centers = cls.empty(len(points), frame, estimates=estimates)
        centers.move_to(points, frame)
        return centers

    def move_to(self, points: Array, frame: Frame, changed: Array = EVERY_CLUSTER) -> Array:
        """Move the `changed` centres (by default all) and return how far each went."""
        shifts = np.empty(len(points))
        self.plan_move(points, frame, changed, shifts)()
        return shifts

    def plan_move(self, points: Array, frame: Frame, changed: Array, shifts: Array) -> Launch:
        k, d = points.shape
        cost = (8 if frame.sparse else 3) * d + 20
        return _move.plan(k, cost, 0, self, points, changed, frame.sparse, shifts, grain=16)


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


@Kernel
def _move(
    start: int,
    stop: int,
    scratch: Array,
    centers: Centers,
    points: Array,
    changed: Array,
    sparse: bool,
    shifts: Array,
) -> int:
    exact, packed, origin = centers.exact, centers.packed, centers.origin
    d = points.shape[1]
    for j in range(start, stop):
        if len(changed) and not changed[j]:
            shifts[j] = 0
            continue
        shift, square, norm = splat(0.0, 8), splat(0.0, 8), splat(0.0, 8)
        shift_tail = square_tail = norm_tail = 0.0
        whole = d - d % 8
        for t in range(0, whole, 8):
            point = load(points, j * d + t, 8)
            step = point - load(exact, j * d + t, 8)
            framed = (point - convert(load(origin, t, 8), point)) * centers.scale
            shift, square, norm = (
                shift + step * step,
                square + point * point,
                norm + framed * framed,
            )
            store(exact, j * d + t, point)
            if not sparse:
                store(packed, j * packed.shape[1] + t, framed)
        for t in range(whole, d):
            framed_one = (points[j, t] - origin[t]) * centers.scale
            shift_tail += (points[j, t] - exact[j, t]) ** 2
            square_tail += points[j, t] ** 2
            norm_tail += framed_one**2
            exact[j, t] = points[j, t]
            if not sparse:
                packed[j, t] = framed_one
        shifts[j] = np.sqrt(total(shift) + shift_tail)
        centers.squares[j] = total(square) + square_tail
        centers.norms[j] = (total(norm) + norm_tail) * (1 - centers.error)
    if sparse:
        for first in range(start, stop, 16):  # a cache line of the transpose at a time
            for t in range(d):
                for j in range(first, min(first + 16, stop)):
                    put(packed, t * packed.shape[1] + j, at(exact, j * d + t) * centers.scale)
    return 0
