"""What the iteration loop asks of a strategy."""

from collections.abc import Callable
from typing import Any, Protocol

from .._kernels.centers import Centers
from .._kernels.rows import Array, Rows


class RowState(Protocol):
    """A block of rows, with arrays that stay beside it from one pass to the next."""

    state: dict[str, Any]

    @property
    def rows(self) -> Rows: ...

    def array(self, name: str, dtype: type, width: int = 0) -> Array: ...


# Given a block, its old labels (empty at first) and room for new ones, a pass writes every new
# label and returns how many distances it computed. It must pickle, to travel to Dask workers.
Pass = Callable[[RowState, Array, Array], int]


class Strategy(Protocol):
    """A way to find every row's nearest centre. All give the same labels."""

    def next_pass(self, centers: Centers, shifts: Array | None, spread: float) -> Pass:
        """Plan a pass.

        `shifts` is how far each centre has moved since the last pass, or None if nothing from
        that pass can be trusted. `spread` is the root mean square distance that it found.
        """
        ...
