"""The first pass over the data: is it usable, where does it lie, and how widely does it vary?"""

import math
from typing import NamedTuple, NoReturn

import numpy as np

from .._kernels.centers import Frame, middle_of
from .._kernels.rows import Array
from .._kernels.sums import GROSS_SQUARES, REACH, STATISTICS, WEIGHT, WEIGHTED_ROWS
from .._sources.base import Block, Source
from .._sources.convert import stored_values
from .._sources.local import LocalSource
from .._strategies.base import Shape
from .totals import Totals

# Squared distances, and their sums, must stay well inside float64.
_LARGEST_SQUARES = 1e304
_SMALLEST_SPREAD = 1e-120


class Problem(NamedTuple):
    """A source whose values are known to be usable."""

    source: Source
    origin: Array
    reach: float  # no row is farther than this from the origin
    variance: float  # the mean over columns, weighted
    weight: float
    weighted_rows: int  # rows whose weight is not zero

    @property
    def unweighted(self) -> bool:
        return not self.source.weighted and self.weighted_rows == self.source.n

    @property
    def local(self) -> LocalSource:
        """The source, once `require_local` has passed it."""
        assert isinstance(self.source, LocalSource)
        return self.source

    @property
    def shape(self) -> Shape:
        source = self.source
        size = source.item_size
        return Shape(source.n, source.d, size, source.sparse, source.cosine, source.room / source.n)

    def frame(self, centers: Array | None = None) -> Frame:
        """A frame that holds every row, and these centres too."""
        return frame_for(self.source, self.origin, self.reach, centers)


def require_local(source: Source, what: str) -> None:
    """For a method that must pick rows at will."""
    if not isinstance(source, LocalSource):
        raise ValueError(f"{what} does not work on Dask. Leave it out, or compute X first.")


def frame_for(source: Source, origin: Array, reach: float, centers: Array | None) -> Frame:
    if centers is not None:
        offsets = centers if source.sparse else centers - origin
        reach = max(reach, float(offsets.max()), -float(offsets.min()))
    return Frame.around(origin, reach, sparse=source.sparse, narrow=source.narrow)


def origin_among(source: Source, points: Array) -> Array:
    if source.sparse or source.cosine:  # their rows are scaled, never shifted
        return np.zeros(source.d, np.float32 if source.narrow else np.float64)
    return middle_of(points, narrow=source.narrow)


def survey(source: Source) -> Problem:
    sample = source.fetch(np.arange(0, 0 if source.sparse else source.n, source.n // 15 + 1))
    origin = origin_among(source, sample)
    totals = Totals(source, origin[None].astype(np.float64), rounded=False)
    totals.add_all(None)
    sums = np.add.reduce(totals.lanes[:, 0, :STATISTICS]).tolist()
    if not sums[REACH] < _LARGEST_SQUARES:
        refuse_values(source)
    if not sums[WEIGHTED_ROWS]:
        cause = "is all zeros or has" if source.cosine else "has"
        raise ValueError(f"Every row {cause} a sample weight of zero: there is nothing to cluster.")
    if not (1e-150 < sums[WEIGHT] < 1e150 and sums[GROSS_SQUARES] < _LARGEST_SQUARES):
        raise ValueError(
            f"sample_weight sums to {sums[WEIGHT]:.3g}, too extreme to use. Rescale it."
        )
    if sums[REACH] < _SMALLEST_SPREAD**2 and not source.narrow:
        _refuse_if_too_close(source)

    totals.settle(None)
    variance = float(totals.clusters.scatters[0]) / (sums[WEIGHT] * source.d)
    origin, moved = _recentred(source, origin, sample, totals.clusters.means[0])
    return Problem(
        source,
        origin,
        math.sqrt(sums[REACH]) + moved,
        variance,
        sums[WEIGHT],
        int(sums[WEIGHTED_ROWS]),
    )


def _recentred(source: Source, origin: Array, sample: Array, mean: Array) -> tuple[Array, float]:
    """The mean, unless outliers have dragged it off, and how far it is from the old origin.

    With many columns the centres crowd around the mean, and codes are most precise from there.
    """
    if source.d < 32 or source.sparse or source.cosine:
        return origin, 0.0
    offset = float(np.sqrt(((mean - origin) ** 2).sum()))
    sample -= origin
    if not offset**2 < np.sort(np.einsum("ij,ij->i", sample, sample))[(len(sample) - 1) // 2]:
        return origin, 0.0
    return mean.astype(origin.dtype), offset


def refuse_values(source: Source) -> NoReturn:
    """Explain why some distance was not finite."""
    for fault in source.map(_first_fault):
        if fault is not None:
            row, column, value = fault
            raise ValueError(
                f"X contains {'NaN' if math.isnan(value) else 'infinity'} at row {row}, column "
                f"{column} (counting from 0). Drop that row or fill the value in."
            )
    raise ValueError(
        "X has values so large that squared distances overflow float64 (about 1e150 and above). "
        "Rescale it."
    )


def _first_fault(block: Block) -> tuple[int, int, float] | None:
    values, position_of = stored_values(block.rows)
    for first in range(0, len(values), 2**20):
        finite = np.isfinite(values[first : first + 2**20])
        if not finite.all():
            index = first + int(finite.argmin())
            row, column = position_of(index)
            return block.start + row, column, float(values[index])
    return None


def _refuse_if_too_close(source: Source) -> None:
    def extremes(block: Block) -> Array:
        values = block.rows.values
        return np.array([values.min(axis=0, initial=np.inf), values.max(axis=0, initial=-np.inf)])

    found = np.array(source.map(extremes))
    low, high = found[:, 0].min(axis=0), found[:, 1].max(axis=0)
    if (high > low).any():
        raise ValueError(
            f"X's rows differ by less than {_SMALLEST_SPREAD:g}, so squared distances underflow "
            "float64. Rescale it."
        )
