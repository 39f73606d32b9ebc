"""Times the kernels alone: `pytest benchmarks`. These are measurements, and never fail on time."""

import numpy as np
import pytest

from kmeans_jit._kernels.centers import Centers, Frame
from kmeans_jit._kernels.rows import DenseRows, frozen
from kmeans_jit._kernels.sums import NO_LABELS, ROWS, empty_lanes, plan_accumulating
from kmeans_jit._strategies.lloyd import plan_labelling

SHAPES = [(500_000, 3, 64), (200_000, 16, 10), (100_000, 64, 256), (10_000, 768, 256)]


@pytest.fixture(params=SHAPES, ids=lambda shape: "n={} d={} k={}".format(*shape))
def case(request):
    n, d, k = request.param
    X = np.random.default_rng(0).standard_normal((n, d), np.float32)
    frame = Frame.around(np.zeros(d, np.float32), 10 * d**0.5, sparse=False, narrow=True)
    return DenseRows(frozen(X)), Centers.of(X[:k].astype(np.float64), frame), np.empty(n, np.int32)


@pytest.mark.parametrize("codes", ["in passing, if at all", "kept"])
def test_assignment(benchmark, case, codes):
    rows, centers, labels = case
    state = {} if codes == "kept" else None
    launch = plan_labelling(rows, centers, labels, state)
    launch()
    benchmark(launch)
    k = len(centers.exact)
    assert labels[:k].tolist() == list(range(k))


def test_accumulation(benchmark, case):
    rows, centers, labels = case
    plan_labelling(rows, centers, labels)()

    def add_every_row():
        lanes = empty_lanes(len(labels), *centers.exact.shape, sparse=False)
        plan_accumulating(rows, 0, NO_LABELS, labels, centers.exact, lanes)()
        return lanes

    add_every_row()
    assert benchmark(add_every_row)[:, :, ROWS].sum() == len(labels)
