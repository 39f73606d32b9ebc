"""Rows on this machine: read in place where kernels can, and block by block where they cannot."""

import math
import os
import tempfile
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from .._kernels.launch import thread_limit
from .._kernels.memory import physical_memory
from .._kernels.rows import NOTHING, Array, Rows, frozen
from .base import FILE_MEMORY_LIMIT, LEAST_MEMORY_LIMIT, Block, Result, Source
from .checks import is_sparse, is_stored, output_dtype
from .convert import Reading, as_floats

_BLOCK_BYTES = 64 * 2**20
_MOST_BLOCK_ROWS = 2**21  # steps make a few temporary numbers for each row of a block
_STATE_BYTES = 24  # for each row, while seeding or iterating
_PAGE = 4096


class LocalSource(Source):
    def __init__(
        self, X: Any, weights: Array | None, reading: Reading, memory_limit: int | None
    ) -> None:
        self.matrix, self.weights, self.reading = X, weights, reading
        self.n, self.d = X.shape
        self.dtype = output_dtype(X.dtype)
        self.sparse, self.cosine, self.weighted = is_sparse(X), reading.cosine, weights is not None
        self.item_size = reading.stored_as(X.dtype).itemsize
        size = (
            X.data.nbytes + X.indices.nbytes if self.sparse else self.n * self.d * X.dtype.itemsize
        )
        self.room = self._default_limit(size) if memory_limit is None else memory_limit
        self.memory = math.inf if is_stored(X) else physical_memory()
        self.blocks = self._split(size)

    def _default_limit(self, size: int) -> int:
        return max(size, LEAST_MEMORY_LIMIT)

    def _split(self, size: int) -> list[Block]:
        return [Block(0, (self.n, self.d), self.reading.rows(self.matrix, self.weights))]

    def map(self, step: Callable[..., Result], *args: Any) -> list[Result]:
        return [step(block, *args) for block in self.blocks]

    def fold(self, step: Callable[..., Result], lanes: Array, *args: Any) -> list[Result]:
        return [step(block, lanes, *args) for block in self.blocks]

    def planned(
        self, plan: Callable[..., Callable[[], Result]], *args: Any, lanes: Array | None = None
    ) -> Callable[[], list[Result]]:
        if len(self.blocks) > 1:  # a kept call would keep its block's rows in memory
            return super().planned(plan, *args, lanes=lanes)
        call = plan(self.blocks[0], *args) if lanes is None else plan(self.blocks[0], lanes, *args)
        return lambda: [call()]

    def fetch(self, indices: Array) -> Array:
        return as_floats(self.blocks[0].rows, indices, self.d)

    def batch(self, indices: Array) -> Block:
        """These rows, unweighted, as a block of their own."""
        return Block(0, (len(indices), self.d), self.reading.rows(self.take(indices), None))

    def take(self, indices: Array) -> Any:
        if self.sparse:
            return self.matrix[indices]
        if isinstance(self.matrix, np.ndarray):
            contiguous = self.matrix.flags.c_contiguous  # else `take` would copy it all first
            return self.matrix.take(indices, axis=0) if contiguous else self.matrix[indices]
        ascending, places = np.unique(indices, return_inverse=True)  # as HDF5 requires
        return np.asarray(self.matrix[ascending])[places]

    def collect(self, name: str) -> Array:
        return self.blocks[0].state.pop(name)

    def forget(self, *names: str) -> None:
        for block in self.blocks:
            for name in names:
                block.state.pop(name, None)


class BlockSource(LocalSource):
    """A file, or an array that needs converting. It keeps as many blocks as memory allows."""

    def _default_limit(self, size: int) -> int:
        return FILE_MEMORY_LIMIT if is_stored(self.matrix) else super()._default_limit(size)

    def _split(self, size: int) -> list[Block]:
        self._in_file = is_stored(self.matrix)
        self._arrays: dict[str, Array] = {}
        self._reader: ThreadPoolExecutor | None = None
        self._ahead: tuple[int, Future[Rows]] | None = None
        self._current: tuple[int, Rows] | None = None

        row_bytes = self.d * self.reading.stored_as(self.matrix.dtype).itemsize
        spare = self.room - self.n * (_STATE_BYTES if self._in_file else 4)  # state comes first
        if not isinstance(self.matrix, np.ndarray) and size + self.n * row_bytes <= spare:
            self.matrix = self.matrix[:]  # or each row that is fetched would decompress a chunk
            self.room, spare = self.room - size, spare - size
        self._in_place = self.reading.reads_in_place(self.matrix)
        cost = (0 if self._in_place else row_bytes) + 16 * self.cosine  # of keeping one row
        keeps_all = self.n * cost <= max(spare, 0)
        step = self.n if keeps_all and not self._in_file else self._block_rows(row_bytes)
        starts = range(0, self.n, step)

        if keeps_all:
            self._kept, self._unspent = len(starts), self.room - self.n * cost
        else:  # one block is in use, and the next is being read
            self._kept = max(0, int(spare // (step * cost)) - 2)
            self._unspent = self.room - (self._kept + 2) * step * cost
        self.room = max(self._unspent - 8 * self.n, 4 * self.n) if self._in_file else self._unspent
        self.costly_passes = self._in_file and (
            size > physical_memory() / 2 if self._in_place else not keeps_all
        )
        return [
            _LazyBlock(self, number, start, min(step, self.n - start))
            for number, start in enumerate(starts)
        ]

    def _block_rows(self, row_bytes: int) -> int:
        size = _BLOCK_BYTES if self._in_place else min(_BLOCK_BYTES, self.room / 8)
        count = min(max(256, int(size // row_bytes)), _MOST_BLOCK_ROWS)
        stored = (getattr(self.matrix, "chunks", None) or (1,))[0]  # decompress each chunk once
        return count - count % stored or count

    def read(self, number: int) -> Rows:
        """A block's rows. The next block is read meanwhile, on another thread."""
        if self._current is not None and self._current[0] == number:
            return self._current[1]
        self._current, ahead, self._ahead = None, self._ahead, None
        rows = ahead[1].result() if ahead and ahead[0] == number else self._load(number)
        block, following = self.blocks[number], (number + 1) % len(self.blocks)
        if number < self._kept and not (self._in_place and self.costly_passes):
            block._rows = rows
        else:
            self._current = number, rows
        if following != number and self.blocks[following]._rows is None:
            self._reader = self._reader or ThreadPoolExecutor(1)
            self._ahead = following, self._reader.submit(self._load_aside, following)
        return rows

    def _load(self, number: int) -> Rows:
        block = self.blocks[number]
        span = slice(block.start, block.start + block.size)
        return self.reading.rows(
            self.matrix[span], None if self.weights is None else self.weights[span]
        )

    def _load_aside(self, number: int) -> Rows:
        with thread_limit(1):
            rows = self._load(number)
        if self._in_place:  # touching a value on each page brings a mapped file into memory
            rows.values.ravel()[:: _PAGE // rows.values.itemsize].max()
        return rows

    def whole_array(self, name: str, dtype: Any, line: tuple[int, ...]) -> Array:
        """A per-row array for all blocks. Past the memory limit, a temporary file holds it."""
        if name not in self._arrays:
            shape, size = (self.n, *line), self.n * math.prod(line) * np.dtype(dtype).itemsize
            held = sum(array.nbytes for array in self._arrays.values() if array.base is None)
            if self._in_file and held + size > self._unspent:
                with tempfile.TemporaryFile() as file:
                    if hasattr(os, "posix_fallocate"):  # or a full disk would crash us later
                        os.posix_fallocate(file.fileno(), 0, size)
                    self._arrays[name] = np.asarray(np.memmap(file, dtype, "w+", shape=shape))
            else:
                self._arrays[name] = np.empty(shape, dtype)
        return self._arrays[name]

    def fetch(self, indices: Array) -> Array:
        return as_floats(self.batch(indices).rows, np.arange(len(indices)), self.d)

    def collect(self, name: str) -> Array:
        whole = self._arrays[name]
        self.forget(name)
        return whole

    def forget(self, *names: str) -> None:
        super().forget(*names)
        for name in names:
            self._arrays.pop(name, None)

    def __exit__(self, *_: object) -> None:
        if self._reader is not None:
            self._reader.shutdown(cancel_futures=True)
        self.blocks, self._arrays, self._ahead, self._current = [], {}, None, None


class _LazyBlock(Block):
    def __init__(self, source: BlockSource, number: int, start: int, size: int) -> None:
        super().__init__(start, (size, source.d))
        self._source, self._number = source, number

    @property
    def rows(self) -> Rows:
        return self._source.read(self._number) if self._rows is None else self._rows

    @property
    def weights(self) -> Array:
        if self._source.cosine:  # rows of zeros lose their weight
            return self.rows.weights
        weights = self._source.weights
        return NOTHING if weights is None else frozen(weights[self.start : self.start + self.size])

    def _allocate(self, name: str, dtype: Any, line: tuple[int, ...]) -> Array:
        return self._source.whole_array(name, dtype, line)[self.start : self.start + self.size]
