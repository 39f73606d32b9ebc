"""What the engine asks of the place where rows live."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial, update_wrapper
from typing import Any, Self, TypeVar

import numpy as np

from .._kernels.memory import aligned
from .._kernels.rows import Array, Rows
from .convert import Reading

Result = TypeVar("Result")

LEAST_MEMORY_LIMIT = 256 * 2**20
FILE_MEMORY_LIMIT = 512 * 2**20


class Block:
    """Consecutive rows, and the per-row arrays that stay beside them."""

    def __init__(self, start: int, shape: tuple[int, int], rows: Rows | None = None) -> None:
        self.start, (self.size, self.width) = start, shape
        self.state: dict[str, Any] = {}
        self._rows = rows

    @property
    def rows(self) -> Rows:
        assert self._rows is not None
        return self._rows

    @property
    def weights(self) -> Array:
        """The rows' weights, or an empty array if all are 1."""
        return self.rows.weights

    def holds(self, indices: Array) -> Array:
        return (indices >= self.start) & (indices < self.start + self.size)

    def own(self, indices: Array) -> Array:
        """Those of the data's row numbers that fall in this block, counted from its start."""
        return indices[self.holds(indices)] - self.start

    def array(self, name: str, dtype: Any, width: int = 0) -> Array:
        """The array of this name, with an entry or a line for each row. It starts unwritten."""
        if name not in self.state:
            self.state[name] = self._allocate(name, dtype, (width,) if width else ())
        return self.state[name]

    def blank(self, name: str, dtype: Any) -> Array:
        """`array`, for a step that writes all of it and reads none first."""
        return self.array(name, dtype)

    def peek(self, name: str) -> Array:
        """An array that the step will not write to."""
        return self.state[name]

    def _allocate(self, name: str, dtype: Any, line: tuple[int, ...]) -> Array:
        return aligned(np.empty, (self.size, *line), dtype) if line else np.empty(self.size, dtype)


class Source(ABC):
    """Rows in blocks. Steps run beside each block, and only small results come back.

    A step may run in another process, on a copy of its arguments, and more than once. It may
    write into the arrays of `block.state`, but must replace any other entry rather than alter it.
    """

    n: int
    d: int
    dtype: Any  # of the centres
    sparse: bool
    item_size: int  # of the values, as the kernels are given them
    reading: Reading
    cosine: bool
    weighted: bool
    room: float  # bytes that bounds may take
    memory: float  # bytes that a per-row result may take
    costly_passes = False  # k passes for seeding would be too many

    @property
    def narrow(self) -> bool:
        """Whether kernels read the values as float32."""
        return self.item_size < 8

    @abstractmethod
    def map(self, step: Callable[..., Result], *args: Any) -> list[Result]:
        """`step(block, *args)` for each block, in row order."""

    @abstractmethod
    def fold(self, step: Callable[..., Result], lanes: Array, *args: Any) -> list[Result]:
        """Like `map`, for a `step(block, lanes, *args)` that adds into `lanes`."""

    def planned(
        self, plan: Callable[..., Callable[[], Result]], *args: Any, lanes: Array | None = None
    ) -> Callable[[], list[Result]]:
        """A `map`, or with `lanes` a `fold`, to run again as the arrays in `args` change in place.

        `plan` takes a step's arguments and returns the call that does the work. It may be kept.
        """
        step = update_wrapper(partial(_plan_and_run, plan), plan)
        if lanes is None:
            return partial(self.map, step, *args)
        return partial(self.fold, step, lanes, *args)

    @abstractmethod
    def fetch(self, indices: Array) -> Array:
        """These rows, dense and in float64, as the kernels see them."""

    @abstractmethod
    def collect(self, name: str) -> Any:
        """Take a per-row array away from the blocks, joined into one."""

    @abstractmethod
    def forget(self, *names: str) -> None:
        """Free these per-row arrays."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:  # noqa: B027
        """Release whatever is held for later passes."""


def _plan_and_run(plan: Callable[..., Callable[[], Result]], *args: Any) -> Result:
    return plan(*args)()
