"""`refine=True`: search for a better local minimum, then converge on it in the one loop."""

import numpy as np

from .._kernels.rows import Array
from .loop import Iteration, Outcome, Run
from .options import Options
from .search import Search
from .sketch import make_sketch
from .survey import Problem


def refine(
    problem: Problem, best: Outcome, options: Options, rng: np.random.RandomState
) -> Outcome:
    """A fit with less inertia than `best`, or else `best` itself."""
    k = len(best.centers)
    stopped_by_callback = not best.converged and best.n_iter < options.max_iter
    if k == 1 or best.inertia == 0 or stopped_by_callback:
        return best
    sketch = make_sketch(problem, k, best, rng)
    search = Search(sketch, best.labels[sketch.indices], k, rng)
    search.run(problem.source.n, verbose=options.verbose)
    start = search.centers(problem.source)
    del sketch, search  # the loop's bounds need their room
    refined = converge_from(problem, start, options, best.history)
    return refined if refined.inertia < best.inertia else best


def converge_from(
    problem: Problem, start: Array, options: Options, history: list[Iteration]
) -> Outcome:
    """Run the loop on all rows, as a continuation of `history`."""
    run = Run(problem, start, options)
    run.history.extend(history)
    run.converge()
    return run.finish()
