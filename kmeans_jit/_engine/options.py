"""The options of a fit, checked once."""

import math
import numbers
import re
import threading
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._strategies import ALGORITHMS

INITS = ("auto", "k-means++", "k-means||", "random")
METRICS = ("euclidean", "cosine")

_SIZE = re.compile(r"\s*(\d+\.?\d*)\s*([kmgt]?)(?:i?b)?\s*", re.IGNORECASE)
_generators = threading.local()


@dataclass(slots=True)
class MiniBatchOptions:
    batch_size: int = 1024
    max_no_improvement: int | None = 10
    init_size: int | None = None
    reassignment_ratio: float = 0.01

    def __post_init__(self) -> None:
        self.batch_size = whole_number("batch_size", self.batch_size, 1)
        if self.max_no_improvement is not None:
            whole_number("max_no_improvement", self.max_no_improvement, 0)
        if self.init_size is not None:
            self.init_size = whole_number("init_size", self.init_size, 1)
        _non_negative("reassignment_ratio", self.reassignment_ratio)


@dataclass(slots=True)
class Options:
    n_clusters: int
    init: Any = "auto"
    n_init: int | str = "auto"
    max_iter: int = 300
    tol: float = 1e-4
    epsilon: float | None = None
    algorithm: str = "auto"
    refine: bool = False
    verbose: int = 0
    callback: Callable[[Any], Any] | None = None
    minibatch: MiniBatchOptions | None = None

    def __post_init__(self) -> None:
        self.n_clusters = whole_number("n_clusters", self.n_clusters, 1)
        self.max_iter = whole_number("max_iter", self.max_iter, 1)
        if isinstance(self.init, str):
            one_of("init", self.init, INITS)
        if self.n_init != "auto":
            self.n_init = whole_number("n_init", self.n_init, 1, "'auto' or ")
        _non_negative("tol", self.tol)
        if self.epsilon is not None:
            _non_negative("epsilon", self.epsilon)
        one_of("algorithm", self.algorithm, ALGORITHMS)
        flag("refine", self.refine)
        if not isinstance(self.verbose, bool | np.bool_):
            whole_number("verbose", self.verbose, 0)
        if not (self.callback is None or callable(self.callback)):
            raise TypeError(f"callback must be a function or None, not {self.callback!r}.")
        if self.minibatch is not None and self.refine:
            raise ValueError("refine needs a full fit, so it cannot be used with batch_size.")


def whole_number(name: str, value: Any, least: int, other: str = "") -> int:
    if (
        not (
            type(value) is int
            or (isinstance(value, numbers.Integral) and not isinstance(value, bool))
        )
        or value < least
    ):
        raise ValueError(f"{name} must be {other}an integer of at least {least}, not {value!r}.")
    return int(value)


def _non_negative(name: str, value: Any) -> None:
    if not (isinstance(value, float | numbers.Real) and 0 <= float(value) < math.inf):
        raise ValueError(f"{name} must be a finite number of at least 0, not {value!r}.")


def one_of(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return value


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def as_thread_count(n_threads: Any) -> int | None:
    return None if n_threads is None else whole_number("n_threads", n_threads, 1, "None or ")


def as_bytes(memory_limit: Any) -> int | None:
    """A number of bytes from a number, or from text such as "2GB"."""
    if memory_limit is None:
        return None
    if isinstance(memory_limit, str) and (size := _SIZE.fullmatch(memory_limit)):
        return int(float(size[1]) * 1024 ** " kmgt".index(size[2].lower() or " "))
    if isinstance(memory_limit, numbers.Real) and 0 <= float(memory_limit) < math.inf:
        return int(float(memory_limit))
    raise ValueError(
        f"memory_limit must be a number of bytes or a size such as '2GB', not {memory_limit!r}."
    )


def as_random_state(random_state: Any, *, borrowed: bool = False) -> np.random.RandomState:
    """The generator that scikit-learn would use.

    Making one takes longer than a small fit, so a caller that will run no user code while it
    holds the generator can borrow this thread's.
    """
    if isinstance(random_state, np.random.RandomState):
        return random_state
    if random_state is None or random_state is np.random:
        return np.random.mtrand._rand  # follows np.random.seed
    if isinstance(random_state, np.random.Generator):
        return np.random.RandomState(random_state.bit_generator)
    if not (isinstance(random_state, numbers.Integral) and 0 <= int(random_state) < 2**32):
        raise ValueError(
            "random_state must be None, an integer from 0 to 2**32 - 1 or a NumPy generator, "
            f"not {random_state!r}."
        )
    if not borrowed:
        return np.random.RandomState(int(random_state))
    if not hasattr(_generators, "own"):
        _generators.own = np.random.RandomState()
    _generators.own.seed(int(random_state))
    return _generators.own
