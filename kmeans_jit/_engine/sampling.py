"""Draws rows by weight, or by weight × squared distance, with scikit-learn's random numbers."""

import numpy as np

from .._kernels.rows import CHUNK, Array
from .._kernels.trials import locate
from .._sources.base import Block, Source
from .survey import Problem

Potentials = list[tuple[int, float]]  # each block's first row, and its sum of weight × `nearest`

SEEDING_STATE = ("nearest", "owners", "masks", "potentials", "placed nearest", "farthest")


def random_rows(problem: Problem, count: int, rng: np.random.RandomState) -> Array:
    """Distinct row numbers, drawn by weight."""
    source = problem.source
    if count > problem.weighted_rows:
        raise ValueError(
            f"A random start needs {count} rows of positive weight, but only "
            f"{problem.weighted_rows} have one."
        )
    chosen = np.empty(0, np.int64)
    while len(chosen) < count:
        uniforms = rng.random_sample(count - len(chosen))
        if problem.unweighted:
            drawn = (uniforms * (source.n - len(chosen))).astype(np.int64)
            if len(chosen):
                drawn += (np.sort(chosen) - np.arange(len(chosen))).searchsorted(drawn, "right")
        else:
            drawn = draw(source, source.map(_weigh_all_but, chosen), uniforms)
        chosen = np.array(list(dict.fromkeys(chosen.tolist() + drawn.tolist())))
    if not problem.unweighted:
        source.forget(*SEEDING_STATE)
    return chosen


def _weigh_all_but(block: Block, excluded: Array) -> tuple[int, float]:
    nearest = block.array("nearest", np.float64)
    nearest.fill(1)
    nearest[block.own(excluded)] = 0
    return sum_potentials(block)


def chunk_of(block: Block) -> int:
    # Wide rows come in fewer, and must still make enough chunks to share out.
    return CHUNK if block.width < 64 else 256 if block.width < 1024 else 32


def sum_potentials(block: Block) -> tuple[int, float]:
    """Prepare a block for `draw`, from its `nearest` array."""
    nearest, weights = block.array("nearest", np.float64), block.weights
    terms = nearest * weights if len(weights) else nearest
    block.state["potentials"] = np.add.reduceat(terms, np.arange(0, block.size, chunk_of(block)))
    return block.start, float(block.state["potentials"].sum())


def draw(source: Source, potentials: Potentials, uniforms: Array) -> Array:
    """Rows drawn by weight × `nearest`. The potentials must not all be zero."""
    if len(potentials) == 1:
        return source.map(_locate, {0: uniforms * potentials[0][1]})[0]
    starts, sums = zip(*(block for block in potentials if block[1] > 0), strict=True)
    edges = np.cumsum((0, *sums))
    targets = uniforms * edges[-1]
    homes = edges[1:-1].searchsorted(targets)
    by_block = {starts[home]: targets[homes == home] - edges[home] for home in set(homes.tolist())}
    drawn = np.empty(len(uniforms), np.int64)
    drawn[np.argsort(homes, kind="stable")] = np.concatenate(source.map(_locate, by_block))
    return drawn


def _locate(block: Block, by_block: dict[int, Array]) -> Array:
    found = np.empty(len(by_block.get(block.start, ())), np.int64)
    if len(found):
        sums, nearest = block.peek("potentials"), block.peek("nearest")
        locate(
            by_block[block.start], chunk_of(block), sums, nearest, block.weights, block.start, found
        )
    return found
