"""The search's kernels, against costs worked out from the labels alone."""

import numpy as np
import pytest
import reference
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import kmeans_jit as kj
from kmeans_jit._engine.fit import fit
from kmeans_jit._engine.options import Options
from kmeans_jit._engine.search import Search
from kmeans_jit._engine.sketch import make_sketch, sketch_size
from kmeans_jit._engine.survey import survey
from kmeans_jit._kernels.partition import LANES
from kmeans_jit._kernels.swaps import run_trials, trial_bytes
from kmeans_jit.api import prepared

problems = st.fixed_dictionaries(
    {
        "d": st.sampled_from([2, 3, 8, 21]),
        "k": st.sampled_from([2, 3, 15, 16, 17, 40]),
        "metric": st.sampled_from(["euclidean", "cosine"]),
        "sparse": st.booleans(),
        "seed": st.integers(0, 99),
    }
)


class Case:
    """A search that starts from random labels, and its rows in the sketch's units."""

    def __init__(self, d, k, metric, sparse, seed):
        rng, self.k, self.spherical = np.random.RandomState(seed), k, metric == "cosine"
        X = reference.blobs(150, d, 6, seed) * (rng.random((150, d)) < 0.7)
        X[:, 0] += rng.random(150)
        matrix = scipy.sparse.csr_array(X) if sparse else X
        with prepared(matrix, rng.uniform(0.2, 3, 150), metric, False, 1, None) as source:
            self.sketch = sketch = make_sketch(survey(source), k, None, rng)
        self.X = ((reference.unit_rows(X) if self.spherical else X) - sketch.origin) * sketch.scale
        self.weights, self.rng = sketch.rows.weights, rng
        self.labels = rng.permutation(np.arange(150, dtype=np.int32) % k)
        self.search = Search(sketch, self.labels, k, rng)

    def center(self, members):
        mean = reference.mean(self.X[members], self.weights[members])
        return mean / np.linalg.norm(mean) if self.spherical else mean

    def costs(self, labels):
        return np.array(
            [
                reference.inertia(self.X[own], [self.center(own)], self.weights[own])
                for own in labels == np.unique(labels)[:, None]
            ]
        )


@given(problems)
def test_clusters_and_neighbours_are_described(problem):
    case = Case(**problem)
    partition, k = case.search.partition, case.k
    centers = np.array([case.center(case.labels == j) for j in range(k)])
    np.testing.assert_allclose(partition.centers.T[:k], centers, atol=1e-12)
    np.testing.assert_allclose(partition.costs, case.costs(case.labels), atol=1e-12)
    np.testing.assert_array_equal(partition.members, case.labels.argsort(kind="stable"))

    apart = reference.squared_distances(centers, centers)
    known = min(k, LANES)
    listed = np.take_along_axis(apart, partition.neighbours[:, :known], axis=1)
    np.testing.assert_allclose(listed, np.sort(apart)[:, :known], rtol=1e-6)
    assert (partition.neighbours[:, known:] == -1).all()
    weights = np.bincount(case.labels, case.weights)
    merges = apart / (1 / weights + 1 / weights[:, None]) + np.diag(np.full(k, np.inf))
    np.testing.assert_allclose(partition.merge_costs, merges.min(axis=1), atol=1e-12)


@given(problems)
def test_a_trial_gains_what_it_claims(problem):
    case = Case(**problem)
    search, before = case.search, case.labels.copy()
    trials = search._plan(*case.rng.randint(case.k, size=(2, 6)))
    scratch = trial_bytes(problem["d"], trials.lanes.shape[1])
    run_trials(6, 1, scratch, case.sketch.rows, search.partition, trials, case.spherical, 0.0)
    np.testing.assert_array_equal(case.labels, before)

    for region, lanes, gain in zip(trials.regions, trials.lanes, trials.gains, strict=True):
        rows = np.concatenate([np.flatnonzero(before == cluster) for cluster in region])
        after = before.copy()
        after[rows] = region[lanes[: len(rows)]]
        costs = case.costs(before).sum(), case.costs(after).sum()
        assert len(set(after)) == case.k
        assert gain == pytest.approx(costs[0] - costs[1], abs=1e-7 * costs[0])


@given(problems)
def test_a_round_gains_the_sum_of_what_it_adopts(problem):
    case = Case(**problem)
    search = case.search
    search.run(n=150, effort=0)
    case.labels[::7] = case.labels[::7][::-1].copy()
    search = Search(case.sketch, case.labels, case.k, case.rng)
    before, trials = case.costs(case.labels).sum(), search._plan(*search._propose(12))
    scratch = trial_bytes(problem["d"], trials.lanes.shape[1])
    run_trials(12, 1, scratch, case.sketch.rows, search.partition, trials, case.spherical, 0.0)
    search._adopt(trials, np.arange(12))
    gained = before - case.costs(case.labels).sum()
    assert gained == pytest.approx(trials.gains[trials.touched != 0].sum(), abs=1e-6 * before)


def test_a_single_row_moves_where_lloyd_would_leave_it():
    # 2 is nearer to 1 than to 3.2, but both centres shift when it moves.
    X, start = [[0.0], [2.0], [3.2]], [[1.0], [3.2]]
    assert kj.kmeans(X, 2, init=start).inertia == pytest.approx(2)
    assert kj.kmeans(X, 2, init=start, refine=True).inertia == pytest.approx(0.72)


def test_a_sample_keeps_rare_rows_and_estimates_inertia():
    X, rng = reference.blobs(100_000, 2, 5), np.random.RandomState(0)
    X[:3] += 500
    weights = rng.randint(3, size=len(X)).astype(float)
    weights[:4] = 1, 1, 1, 5000
    with prepared(X, weights, "euclidean", False, 1, None) as source:
        guide, problem = fit(source, X, Options(4), rng), survey(source)
        sketch = make_sketch(problem, 4, guide, rng)
        assert len(sketch.indices) < 1.05 * sketch_size(problem, 4)
    assert sketch.indices[:4].tolist() == [0, 1, 2, 3]
    assert weights[sketch.indices].all()
    centers = X[10:14]
    estimate = reference.inertia(X[sketch.indices], centers, sketch.rows.weights)
    expected = reference.inertia(X, centers, weights) / weights.sum()
    assert estimate / len(sketch.indices) == pytest.approx(expected, rel=0.03)
