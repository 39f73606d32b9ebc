"""The driver's side: lays the blocks out once, then turns each step into tasks."""

import bisect
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import cloudpickle
import dask.array
import numpy as np
from dask.task_spec import Task

from ..._kernels.rows import Array
from ..base import FILE_MEMORY_LIMIT, LEAST_MEMORY_LIMIT, Result, Source
from ..checks import as_weights, check_layout, check_width, is_dask, output_dtype
from ..convert import Reading
from . import steps
from .chunks import Chunk, Recipe, describe, fuse, join_weights, make_rows
from .schedulers import Node, scheduler_for, unique_name

_FAN_IN = 8
_MOST_REPEATED_BYTES = 2**22  # a larger order passes through the scheduler once, not once a task


class _Block(NamedTuple):
    start: int
    shape: tuple[int, int]
    data: tuple[Node, Node | None]  # its rows, and the chunk that they borrow


class DaskSource(Source):
    costly_passes = True

    def __init__(
        self,
        X: Any,
        sample_weight: Any,
        reading: Reading,
        memory_limit: int | None,
        width: int | None,
    ) -> None:
        X = _as_collection(X, "X")
        self.reading, self.cosine = reading, reading.cosine
        self.weighted = sample_weight is not None
        if X.ndim != 2:
            check_layout(X.shape if isinstance(X, dask.array.Array) else (len(X),), np.dtype(float))
        self._scheduler = scheduler_for(X)
        self.memory = self._scheduler.memory
        try:
            self._open(X, sample_weight, memory_limit, width)
        except BaseException:
            self._scheduler.close()
            raise

    def _open(
        self, X: Any, sample_weight: Any, memory_limit: int | None, width: int | None
    ) -> None:
        # A cluster always keeps the rows. This process does only if they leave room to spare.
        most_kept = self.memory / 4
        if memory_limit is not None and self.memory < np.inf:
            most_kept = memory_limit

        lines = self._scheduler.chunks(X)
        known_to_fit = isinstance(X, dask.array.Array) and X.nbytes <= most_kept
        found = self._describe(lines, keep=known_to_fit)
        stored = self._measure(found)
        check_width(self.d, width)
        size = sum(chunk.size for line in found for chunk in line)
        kept = size <= most_kept
        self._lay_out(lines, found, stored, sample_weight, keep=kept)

        if memory_limit is None:
            self.room = max(size, LEAST_MEMORY_LIMIT) if kept else FILE_MEMORY_LIMIT
        else:
            self.room = memory_limit - (size if kept and self.memory < np.inf else 0)
        self.room /= 2  # during a step, the bounds from before it exist too
        self._progress: list[Node | None] = [None] * len(self._shards)
        self._forgotten: set[str] = set()

    def _describe(self, lines: list[list[Node]], *, keep: bool) -> list[list[Chunk]]:
        nodes, name = [node for line in lines for node in line], unique_name("describe")
        tasks = [Node((name, i), describe, node, self.reading) for i, node in enumerate(nodes)]
        found = iter(self._scheduler.run(nodes if keep else [], tasks))
        return [[next(found) for _ in line] for line in lines]

    def _measure(self, found: list[list[Chunk]]) -> Any:
        """Set the shape and kind of the rows, and return the type that they are stored in."""
        self._heights = [line[0].shape[0] for line in found]
        filled = [line for line in found if line[0].shape[0]] or found
        self.n, self.d = sum(self._heights), sum(chunk.shape[1] for chunk in filled[0])
        check_layout((self.n, self.d), np.dtype(float))
        for line in filled:
            shapes = [(line[0].shape[0], chunk.shape[1]) for chunk in filled[0]]
            if (actual := [chunk.shape for chunk in line]) != shapes:
                raise ValueError(f"X's chunks do not line up: found {actual}, expected {shapes}.")
        chunks = [chunk for line in filled for chunk in line if chunk.size]
        stored = np.result_type(*{chunk.dtype for chunk in chunks})
        self.dtype, self.sparse = output_dtype(stored), any(chunk.sparse for chunk in chunks)
        stored = self.dtype if self.sparse else stored
        self.item_size = self.reading.stored_as(stored).itemsize
        return stored

    def _lay_out(
        self,
        lines: list[list[Node]],
        found: list[list[Chunk]],
        stored: Any,
        sample_weight: Any,
        *,
        keep: bool,
    ) -> None:
        """Join the chunks into blocks, and spread those evenly while moving few."""
        line_sizes = [sum(chunk.size for chunk in line) for line in found]
        starts = [0, *itertools.accumulate(self._heights)]
        groups = fuse(line_sizes, self.d)
        columns = [c for c, chunk in enumerate(found[groups[0][0]]) if chunk.size]
        members = [[lines[line][c] for line in group for c in columns] for group in groups]
        sizes = [sum(line_sizes[line] for line in group) for group in groups]
        at_home = self._scheduler.allot(members, sizes)
        weights_of, name = self._weigher(sample_weight), unique_name("rows")

        self._blocks = []
        for number, (group, nodes) in enumerate(zip(groups, members, strict=True)):
            start, first = starts[group[0]], found[group[0]][columns[0]]
            shape = (starts[group[-1] + 1] - start, self.d)
            as_is = first.in_place and first.dtype == stored and not self.sparse
            borrowed = as_is and at_home[number]
            recipe = Recipe(self.reading, stored, self.sparse, start, shape, borrowed)
            weights = weights_of(start, shape[0])
            rows = Node((name, number), make_rows, recipe, weights, len(columns), *nodes)
            self._blocks.append(_Block(start, shape, (rows, nodes[0] if borrowed else None)))
        if keep:
            self._scheduler.settle([block.data[0] for block in self._blocks])
        self._starts = np.array([block.start for block in self._blocks])
        self._shards = self._scheduler.shards(sizes)

    def _weigher(self, sample_weight: Any) -> Callable[[int, int], Any]:
        """A function from a block's first row and height to its weights, or a node for them."""
        if not is_dask(sample_weight):
            if sample_weight is None or np.isscalar(sample_weight):  # spares an array of n
                as_weights(sample_weight, 1)
                return lambda start, size: sample_weight
            weights: Any = as_weights(sample_weight, self.n)
            return lambda start, size: weights[start : start + size]

        sample_weight = _as_collection(sample_weight, "sample_weight")
        if sample_weight.ndim != 1:
            raise ValueError(f"sample_weight has {sample_weight.ndim} dimensions, expected 1.")
        nodes, name = (
            [line[0] for line in self._scheduler.chunks(sample_weight)],
            unique_name("len"),
        )
        lengths = self._scheduler.run([], [Node((name, i), len, x) for i, x in enumerate(nodes)])
        edges, name = [0, *itertools.accumulate(lengths)], unique_name("weights")
        if edges[-1] != self.n:
            raise ValueError(
                f"sample_weight.shape == {(edges[-1],)}, expected {(self.n,)}: one per row."
            )

        def overlapping(start: int, size: int) -> Node:
            first, stop = bisect.bisect(edges, start) - 1, bisect.bisect_left(edges, start + size)
            skip = start - edges[first]
            return Node((name, start), join_weights, start, size, skip, *nodes[first:stop])

        return overlapping

    def map(self, step: Callable[..., Result], *args: Any) -> list[Result]:
        return self._run(step, args, None)

    def fold(self, step: Callable[..., Result], lanes: Array, *args: Any) -> list[Result]:
        return self._run(step, args, lanes)

    def _run(
        self, step: Callable[..., Result], args: tuple[Any, ...], lanes: Array | None
    ) -> list[Result]:
        lane = None if lanes is None else ((1, *lanes.shape[1:]), lanes.dtype)
        # Pickled now, because the driver will move the centres, and a task may be run again later.
        order: Any = cloudpickle.dumps(steps.Order(step, args, lane, frozenset(self._forgotten)))
        if len(order) * len(self._shards) > _MOST_REPEATED_BYTES:
            order = Node(unique_name("order"), bytes, order)
        name, progress = unique_name(getattr(step, "__name__", "step")), []
        for number, (shard, before) in enumerate(zip(self._shards, self._progress, strict=True)):
            blocks = [self._blocks[member] for member in shard]
            spans = [(block.start, block.shape) for block in blocks]
            data = [node for block in blocks for node in block.data]
            progress.append(Node((name, number), steps.run_step, spans, order, before, *data))

        name = unique_name("report")
        reports = [Node((name, i), steps.report_of, node) for i, node in enumerate(progress)]
        while len(reports) > _FAN_IN:
            name, firsts = unique_name("merge"), range(0, len(reports), _FAN_IN)
            reports = [Node((name, i), steps.merge, *reports[i : i + _FAN_IN]) for i in firsts]
        results, totals = steps.merge(*self._scheduler.run(progress, reports))
        self._progress, self._forgotten = list(progress), set()
        if lanes is not None and totals is not None:
            lanes[0] += totals.rounded()
        return [results[block.start] for block in self._blocks]

    def fetch(self, indices: Array) -> Array:
        homes = self._starts.searchsorted(indices, "right") - 1
        places = {home: np.flatnonzero(homes == home) for home in set(homes.tolist())}
        name, tasks, order = unique_name("fetch"), [], []
        for number, shard in enumerate(self._shards):
            if members := [member for member in shard if member in places]:
                own = [indices[places[member]] - self._starts[member] for member in members]
                data = [node for member in members for node in self._blocks[member].data]
                tasks.append(Node((name, number), steps.fetch_rows, self.d, own, *data))
                order += [places[member] for member in members]
        points = np.empty((len(indices), self.d))
        if tasks:
            points[np.concatenate(order)] = np.concatenate(self._scheduler.run([], tasks))
        return points

    def collect(self, name: str) -> Any:
        """A Dask array with a chunk for each of X's chunks of rows, so that the two line up."""
        title, parts = unique_name("take"), {}
        for shard, progress in zip(self._shards, self._progress, strict=True):
            for place, member in enumerate(shard):
                parts[member] = Node((title, member), steps.take, progress, place, name)
        # Left to itself, Dask spreads such tasks about, and sends a shard's whole state after each.
        self._scheduler.settle([parts[member] for member in range(len(parts))])
        (empty,) = self._scheduler.run([], [Node(unique_name("sample"), steps.cut, parts[0], 0, 0)])
        self.forget(name)

        # The tasks below hold these too, since a DataFrame made from the array drops such entries.
        graph = {part.key: self._scheduler.hand_over(part) for part in parts.values()}
        title, start = unique_name(name.split()[-1]), 0
        for line, height in enumerate(self._heights):
            home = int(self._starts.searchsorted(start, "right")) - 1
            key, skip = (title, line, *(0,) * (empty.ndim - 1)), start - self._blocks[home].start
            graph[key] = Task(key, steps.cut, graph[parts[home].key], skip, height)
            start += height
        chunks = (tuple(self._heights), *((size,) for size in empty.shape[1:]))
        return dask.array.Array(graph, title, chunks, meta=empty)

    def forget(self, *names: str) -> None:
        self._forgotten.update(names)  # the next step leaves them out

    def __exit__(self, *_: object) -> None:
        self._scheduler.close()
        self._blocks, self._progress = [], []


def _as_collection(data: Any, name: str) -> Any:
    if hasattr(type(data), "dims"):  # xarray
        data = getattr(data, "data", data)
    if not (isinstance(data, dask.array.Array) or hasattr(type(data), "to_dask_array")):
        raise TypeError(f"{name} must be a Dask array or DataFrame, not a {type(data).__name__}.")
    return data
