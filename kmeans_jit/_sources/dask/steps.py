"""The tasks that run a step beside its blocks. None changes its inputs, so any can run twice."""

import pickle
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._kernels.launch import thread_limit
from ..._kernels.rows import Array, Rows, frozen
from ..base import Block
from ..convert import Reading, as_floats


class Order(NamedTuple):
    """What the driver sends out."""

    step: Callable[..., Any]
    args: tuple[Any, ...]
    lane: Any  # the shape and type of the totals, if the step adds any up
    forgotten: frozenset[str]


class Sum(NamedTuple):
    """Totals, and what rounding has taken from them.

    Together they are exact unless the terms span 15 orders of magnitude, so the rounded result
    does not depend on how the blocks were spread over workers.
    """

    high: Array
    low: Array | float = 0.0

    def plus(self, other: "Sum") -> "Sum":
        with np.errstate(invalid="ignore", over="ignore"):  # the survey reports such values
            high = self.high + other.high
            theirs = high - self.high
            lost = (self.high - (high - theirs)) + (other.high - theirs)  # Knuth's two-sum
            return Sum(high, self.low + other.low + lost)

    def rounded(self) -> Array:
        return np.where(np.isfinite(self.high), self.high + self.low, self.high)


class Report(NamedTuple):
    """What comes back."""

    results: dict[int, Any]  # by each block's first row
    totals: Sum | None


def merge(*reports: Report) -> Report:
    results, totals = {}, None
    for report in reports:
        results.update(report.results)
        if report.totals is not None:
            totals = report.totals if totals is None else totals.plus(report.totals)
    return Report(results, totals)


class Progress(NamedTuple):
    """A shard after a step. It stays on its worker."""

    states: list[dict[str, Any]]
    report: Report


class _CopyOnUse(dict[str, Any]):
    """A block's state that shares the last step's arrays, until the new step asks for one."""

    def __init__(self, before: dict[str, Any]) -> None:
        super().__init__(before)
        self._before = before

    def __getitem__(self, name: str) -> Any:
        value = super().__getitem__(name)
        shared = value is self._before.get(name)
        if shared and isinstance(value, np.ndarray) and value.flags.writeable:
            value = self[name] = value.copy()
        return value

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401

    def pop(self, name: str, *default: Any) -> Any:
        self.get(name)
        return super().pop(name, *default)


class _WorkerBlock(Block):
    """Spares the copies that a step says it does not need."""

    def blank(self, name: str, dtype: Any) -> Array:
        dict.pop(self.state, name, None)
        return self.array(name, dtype)

    def peek(self, name: str) -> Array:
        return dict.__getitem__(self.state, name)


def _restored(rows: Any, chunk: Any) -> Rows:
    if chunk is not None:
        rows = rows._replace(values=Reading().rows(chunk, None).values)
    # A journey between workers can change the flags, for which Numba would compile again.
    return type(rows)(*(frozen(np.require(part, requirements=["C", "A"])) for part in rows))


def run_step(
    spans: Sequence[tuple[int, tuple[int, int]]],
    pickled: bytes,
    before: Progress | None,
    *data: Any,
) -> Progress:
    """`data` has two entries for each block: its rows, and the chunk that they borrow or None."""
    order: Order = pickle.loads(pickled)
    states, report = [], Report({}, None)
    for place, (start, shape) in enumerate(spans):
        block = _WorkerBlock(start, shape, _restored(*data[2 * place : 2 * place + 2]))
        state = {} if before is None else before.states[place]
        block.state = _CopyOnUse({name: state[name] for name in state.keys() - order.forgotten})
        lanes = () if order.lane is None else (np.zeros(*order.lane),)
        with thread_limit(1):  # the worker has a task for each of its threads
            result = order.step(block, *lanes, *order.args)
        states.append(dict(block.state.items()))
        report = merge(report, Report({start: result}, Sum(lanes[0][0]) if lanes else None))
    return Progress(states, report)


def report_of(progress: Progress) -> Report:
    return progress.report


def fetch_rows(d: int, indices: Sequence[Array], *data: Any) -> Array:
    blocks = zip(indices, data[::2], data[1::2], strict=True)
    return np.concatenate([as_floats(_restored(*block), own, d) for own, *block in blocks])


def take(progress: Progress, place: int, name: str) -> Array:
    return progress.states[place][name]


def cut(array: Array, start: int, size: int) -> Array:
    return array[start : start + size]
