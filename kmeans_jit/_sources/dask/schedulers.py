"""Hands tasks to the scheduler that Dask would use: a cluster's, or else a local one."""

import uuid
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import dask
import dask.array
import dask.threaded
import numpy as np
from dask.base import get_scheduler
from dask.optimization import cull
from dask.task_spec import Task, TaskRef

from ..._kernels.launch import requested_threads, thread_count
from ..._kernels.memory import physical_memory

_MOST_SHARD_BYTES = 2**30


class Node:
    """A call to make on Dask, some of whose arguments are other nodes.

    Once it is kept, it stands for its result instead, and that lives as long as the node does.
    """

    def __init__(self, key: Any, function: Callable[..., Any] | None = None, *args: Any) -> None:
        self.key, self.function, self.args = key, function, args
        self.reference: Any = TaskRef(key)
        self.kept = False

    def keep(self, result: Any) -> None:
        self.function, self.args, self.reference, self.kept = None, (), result, True

    def add_to(self, graph: dict[Any, Any]) -> Any:
        """Put what is still to be run in a graph, and return how a task refers to the result."""
        if self.function is not None and self.key not in graph:
            args = (arg.add_to(graph) if isinstance(arg, Node) else arg for arg in self.args)
            graph[self.key] = Task(self.key, self.function, *args)
        return self.reference


def unique_name(purpose: str) -> str:
    """Dask's dashboard, and its estimates of duration, group tasks by the words in the name."""
    return f"kmeans-{purpose.strip('_').replace('_', '-')}-{uuid.uuid4().hex}"


def _graph_of(nodes: Sequence[Node]) -> dict[Any, Any]:
    graph: dict[Any, Any] = {}
    for node in nodes:
        node.add_to(graph)
    return graph


def delayed_chunks(collection: Any) -> Any:
    if isinstance(collection, dask.array.Array):
        return collection.to_delayed()
    # Only the columns in use are read. A full optimisation would also merge partitions, and the
    # labels would then not line up with them.
    return collection.simplify().to_delayed(optimize_graph=False)


def _chunk_graph(collection: Any) -> tuple[Any, list[list[Node]]]:
    """A collection's graph, and a node for each chunk, in lines that hold the same rows."""
    parts = delayed_chunks(collection)
    lines = [list(line) if isinstance(line, np.ndarray) else [line] for line in parts]
    return lines[0][0].__dask_graph__(), [[Node(part.key) for part in line] for line in lines]


class Scheduler(ABC):
    memory: float  # the most that results can take; a cluster spills the excess to disk

    @abstractmethod
    def chunks(self, collection: Any) -> list[list[Node]]:
        """A node for each chunk, in lines that hold the same rows."""

    @abstractmethod
    def run(self, keep: Sequence[Node], want: Sequence[Node] = ()) -> list[Any]:
        """Keep some results where they are computed, and bring others back."""

    @abstractmethod
    def allot(self, blocks: Sequence[Sequence[Node]], sizes: Sequence[int]) -> list[bool]:
        """Choose a home for each block of chunks. Returns whether it is one chunk, kept there."""

    @abstractmethod
    def settle(self, blocks: Sequence[Node]) -> None:
        """Keep each block at its home."""

    @abstractmethod
    def shards(self, sizes: Sequence[int]) -> list[list[int]]:
        """The numbers of the blocks that one task handles, for each task of a step."""

    def hand_over(self, node: Node) -> Any:
        """What stands for a kept result in a collection that outlives `close`."""
        return node.reference

    def close(self) -> None:  # noqa: B027
        """Free what is kept."""


def scheduler_for(collection: Any) -> Scheduler:
    get = get_scheduler(collections=[collection])
    client = getattr(get, "__self__", None)
    return Cluster(client) if hasattr(client, "who_has") else Local(get)


class Local(Scheduler):
    """Results stay in this process. Chunks that are not kept are computed again for each pass."""

    def __init__(self, get: Callable[..., Any]) -> None:
        self._get, self._options, self._chunks = get, {}, dict[Any, Any]()
        self.memory = physical_memory()
        if get is dask.threaded.get:
            configured = dask.config.get("num_workers", None) or 2**31
            self._options["num_workers"] = min(thread_count(1e18), configured)

    def chunks(self, collection: Any) -> list[list[Node]]:
        graph, lines = _chunk_graph(collection)
        self._chunks.update(graph)
        return lines

    def run(self, keep: Sequence[Node], want: Sequence[Node] = ()) -> list[Any]:
        nodes = [*keep, *want]
        keys, graph = [node.key for node in nodes], _graph_of(nodes)
        if any(needed not in graph for task in graph.values() for needed in task.dependencies):
            graph, _ = cull({**self._chunks, **graph}, keys)
        results = self._get(graph, keys, **self._options)
        for node, result in zip(keep, results, strict=False):
            node.keep(result)
        return list(results[len(keep) :])

    def allot(self, blocks: Sequence[Sequence[Node]], sizes: Sequence[int]) -> list[bool]:
        return [False] * len(blocks)

    def settle(self, blocks: Sequence[Node]) -> None:
        self.run(blocks)

    def shards(self, sizes: Sequence[int]) -> list[list[int]]:
        return [[number] for number in range(len(sizes))]


class Cluster(Scheduler):
    """Results stay on the workers. If one is lost, Dask computes it again from its inputs."""

    memory = np.inf

    def __init__(self, client: Any) -> None:
        self._client = client
        self._threads: dict[str, int] = {}
        self._workers: list[str] = []  # of each block
        self._kept: weakref.WeakSet[Node] = weakref.WeakSet()

    def chunks(self, collection: Any) -> list[list[Node]]:
        graph, lines = _chunk_graph(collection)
        self._submit(graph, [node for line in lines for node in line])
        return lines

    def _submit(self, graph: Any, nodes: Sequence[Node], **options: Any) -> None:
        futures = self._client.get(graph, [node.key for node in nodes], sync=False, **options)
        for node, future in zip(nodes, futures, strict=True):
            node.keep(future)
        self._kept.update(nodes)

    def run(self, keep: Sequence[Node], want: Sequence[Node] = ()) -> list[Any]:
        nodes = [node for node in (*keep, *want) if not node.kept]  # chunks are kept already
        self._submit(_graph_of(nodes), nodes)
        return self._client.gather([node.reference for node in want])

    def allot(self, blocks: Sequence[Sequence[Node]], sizes: Sequence[int]) -> list[bool]:
        holders = self._client.who_has([node.reference for nodes in blocks for node in nodes])
        self._threads = threads = self._count_threads()
        share = sum(sizes) / sum(threads.values())
        spare = {worker: share * count for worker, count in threads.items()}
        staying: dict[int, str] = {}
        for number, nodes in enumerate(blocks):
            for worker in holders.get(nodes[0].key, ()):
                if number not in staying and spare.get(worker, 0) >= sizes[number] / 2:
                    staying[number] = worker
                    spare[worker] -= sizes[number]
        for number, size in enumerate(sizes):
            self._workers.append(staying.get(number) or max(spare, key=spare.__getitem__))
            if number not in staying:
                spare[self._workers[-1]] -= size
        return [number in staying and len(nodes) == 1 for number, nodes in enumerate(blocks)]

    def _count_threads(self) -> dict[str, int]:
        while not (threads := self._client.nthreads()):
            self._client.wait_for_workers(1)
        if (limit := requested_threads()) and limit < max(threads.values()):
            raise ValueError(
                f"n_threads={limit} cannot be kept on this Dask cluster, whose workers run up to "
                f"{max(threads.values())} threads. Leave it out, or start workers with fewer."
            )
        return threads

    def settle(self, blocks: Sequence[Node]) -> None:
        for worker, numbers in self._by_worker().items():
            nodes = [blocks[number] for number in numbers]
            self._submit(_graph_of(nodes), nodes, workers=[worker], allow_other_workers=True)

    def _by_worker(self) -> dict[str, list[int]]:
        numbers: dict[str, list[int]] = {}
        for number, worker in enumerate(self._workers):
            numbers.setdefault(worker, []).append(number)
        return numbers

    def shards(self, sizes: Sequence[int]) -> list[list[int]]:
        """One for each thread, since tasks are costly, unless that would not fit in memory."""
        workers = self._client.scheduler_info()["workers"].values()
        most = min(
            [_MOST_SHARD_BYTES]
            + [w["memory_limit"] // (8 * w["nthreads"]) for w in workers if w["memory_limit"]]
        )
        shards = []
        for worker, numbers in self._by_worker().items():
            own, threads = np.array([sizes[number] for number in numbers]), self._threads[worker]
            count = threads * -(-int(own.sum()) // (threads * most))
            places = ((own.cumsum() - own / 2) / own.sum() * count).astype(int)
            shards += np.split(np.array(numbers), np.flatnonzero(np.diff(places)) + 1)
        return [shard.tolist() for shard in shards]

    def hand_over(self, node: Node) -> Any:
        self._kept.discard(node)
        return node.reference

    def close(self) -> None:
        # The client holds a failed task's error, and through its traceback all of these.
        for node in list(self._kept):
            node.reference.release()
