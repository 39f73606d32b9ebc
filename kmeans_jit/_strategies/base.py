"""What the iteration loop asks of a strategy."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from .._kernels import boxes, codes
from .._kernels.centers import Centers
from .._kernels.launch import Launch
from .._kernels.rows import Array, Rows

_LEAST_CENTERS_FOR_BOXES = {1: 4, 2: 4, 3: 10, 4: 32, 5: 400}  # by the number of columns


class Shape(NamedTuple):
    """All that may steer a choice of method. `beside` is the bytes that a row needs for more."""

    n: int
    d: int
    item_size: int
    sparse: bool
    cosine: bool
    room: float  # bytes for each row's bounds and working copies

    def keeps_codes(self, beside: float = 0) -> bool:
        repays = codes.repays_keeping(self.n, self.d) and not self.sparse
        return repays and codes.bytes_per_row(self.d) + beside <= self.room

    def fits_boxes(self, beside: float = 0) -> bool:
        plain = self.d <= boxes.MOST_COLUMNS and not (self.sparse or self.cosine)
        return plain and boxes.bytes_per_row(self.d) + beside <= self.room

    def fits_sorted_copy(self, beside: float = 0) -> bool:
        return self.fits_boxes(beside + self.d * self.item_size)

    def prefers_boxes(self, k: int) -> bool:
        """Boxes get coarser with each column, so they need more centres to beat the tiles."""
        return (
            self.n >= 8000
            and k >= _LEAST_CENTERS_FOR_BOXES.get(self.d, math.inf)
            and self.fits_boxes()
        )


class RowState(Protocol):
    """A block of rows, with arrays that stay beside it from one pass to the next."""

    state: dict[str, Any]

    @property
    def rows(self) -> Rows: ...

    def array(self, name: str, dtype: type, width: int = 0) -> Array: ...


# Given a block, its old labels (empty at first) and room for new ones, a pass plans the
# launch that writes every new label and counts its distances. It must pickle, for Dask workers.
Pass = Callable[[RowState, Array, Array], Launch]


class Strategy(Protocol):
    """A way to find every row's nearest centre. All give the same labels."""

    steady: bool  # a launch that was planned for any pass but the first serves the later ones too

    def next_pass(self, centers: Centers, shifts: Array | None, spread: float) -> Pass:
        """Plan a pass.

        `shifts` is how far each centre has moved since the last pass, or None if nothing from
        that pass can be trusted. `spread` is the root mean square distance that it found.
        """
        ...
