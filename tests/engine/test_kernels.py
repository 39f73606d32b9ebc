"""Each kernel, through the smallest public call that reaches it, against the naive reference."""

import tracemalloc

import numpy as np
import pytest
import reference
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import kmeans_jit as kj

SEEDS = st.integers(0, 2**32 - 1)
WIDTHS = st.sampled_from([1, 2, 3, 7, 8, 9, 16, 17, 33, 100])


@st.composite
def rows_and_centers(draw, dtypes=(np.float64, np.float32)):
    """Awkward sizes, with ties, near ties, large offsets and extreme scales."""
    rng, d = np.random.default_rng(draw(SEEDS)), draw(WIDTHS)
    n, k = draw(st.integers(1, 150)), draw(st.sampled_from([1, 2, 3, 5, 8, 13, 64, 65, 130]))
    kind = draw(st.sampled_from(["normal", "lattice", "near ties", "heavy tails"]))
    points = rng.standard_normal((n + k, d))
    if kind == "lattice":
        points = rng.integers(-2, 3, (n + k, d)) / 3
    elif kind == "near ties":
        pairs = points[n + rng.integers(k, size=(2, n))]
        points[:n] = pairs.mean(axis=0) + points[:n] * 10.0 ** rng.integers(-15, -3, (n, 1))
    elif kind == "heavy tails":
        points **= 7
    points = (points + draw(st.sampled_from([0, 0, 1e3, 1e8]))) * draw(
        st.sampled_from([1, 1, 1e-25, 1e20])
    )
    points = points.astype(draw(st.sampled_from(dtypes)))
    return points[:n], points[n:]


@given(rows_and_centers())
def test_labels_are_those_of_float64_differences(case):
    X, centers = case
    assert kj.Model(centers).predict(X).tolist() == reference.nearest(X, centers).tolist()


@given(rows_and_centers(dtypes=[np.float64]))
def test_sparse_labels_are_the_dense_ones(case):
    X, centers = case
    X = X * (np.random.default_rng(0).random(X.shape) < 0.4)
    labels = kj.Model(centers).predict(scipy.sparse.csr_array(X))
    assert labels.tolist() == reference.nearest(X, centers).tolist()


@given(rows_and_centers())
def test_every_distance_keeps_its_digits(case):
    X, centers = case
    distances = kj.Model(centers).transform(X)
    assert distances.dtype == X.dtype
    expected = np.sqrt(reference.squared_distances(X, centers))
    np.testing.assert_allclose(distances, expected, rtol=3e-5 if X.dtype == np.float32 else 1e-10)


@given(rows_and_centers(), SEEDS)
def test_score_is_minus_the_weighted_inertia(case, seed):
    X, centers = case
    weights = np.random.default_rng(seed).random(len(X))
    expected = -reference.inertia(X, centers, weights)
    assert kj.Model(centers).score(X, weights) == pytest.approx(expected, rel=1e-12, abs=0)


@given(rows_and_centers(), SEEDS)
def test_one_iteration_gives_the_weighted_means(case, seed):
    X = np.concatenate(case)
    centers = np.unique(case[1], axis=0)
    weights = np.random.default_rng(seed).random(len(X)) + 0.01
    result = kj.kmeans(X, len(centers), init=centers, max_iter=1, sample_weight=weights)
    expected, _, _ = reference.lloyd(X, centers, weights, max_iter=1)
    tolerance = 16 * np.finfo(X.dtype).eps * np.abs(X).max()
    np.testing.assert_allclose(result.centers, expected, rtol=0, atol=tolerance)


@given(
    SEEDS,
    WIDTHS,
    st.integers(1, 20),
    st.sampled_from([30, 700, 5000, 13_001]),
    st.sampled_from([1, 3, 11]),
)
def test_seeding_is_greedy_kmeans_plusplus(seed, d, k, n, trials):
    X = reference.blobs(n, d, 10, seed)
    weights = np.random.default_rng(seed).integers(0, 4, n).astype(float)
    k = min(k, np.count_nonzero(weights))
    rng = np.random.RandomState(seed)
    expected = [rng.choice(n, p=weights / weights.sum())]
    nearest = reference.squared_distances(X, X[expected])[:, 0]
    while len(expected) < k:
        running = np.cumsum(weights * nearest)
        drawn = running.searchsorted(rng.random_sample(trials) * running[-1])
        after = np.minimum(nearest, reference.squared_distances(X, X[drawn]).T)
        potentials = after @ weights
        best = np.flatnonzero(potentials <= potentials.min() * (1 + 1e-13))[0]
        expected.append(drawn[best])
        nearest = after[best]
    centers, indices = kj.kmeans_plusplus(
        X, k, sample_weight=weights, random_state=seed, n_local_trials=trials
    )
    assert indices.tolist() == expected
    assert np.array_equal(centers, X[expected])


@pytest.mark.parametrize("n", [1, 2, 4, 5, 33, 36])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_few_rows_against_centres_that_are_edited_between_calls(n, dtype):
    rng = np.random.default_rng(n)
    X, model = rng.random((n, 101)).astype(dtype), kj.Model(rng.random((203, 101)).astype(dtype))
    for edited in (7, 3):
        for rows in (X, X.astype(np.float32), scipy.sparse.csr_array(X)):
            assert np.array_equal(model.predict(rows), reference.nearest(X, model.centers))
        expected = np.sqrt(reference.squared_distances(X, model.centers))
        np.testing.assert_allclose(model.transform(X), expected, rtol=3e-5)
        model.centers[edited] = X[0]


def test_what_is_kept_for_the_next_call_goes_with_the_centres():
    kj.Model(np.eye(200)).predict(np.eye(200))
    tracemalloc.start()
    models = [kj.Model(np.eye(200)) for _ in range(10)]
    assert all(model.predict(np.eye(200)[5:6]) == [5] for model in models)
    del models
    left, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert left < np.eye(200).nbytes


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.float16])
@pytest.mark.parametrize("d", [3, 19])
def test_compact_types_are_read_as_they_are_stored(dtype, d):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 256, (300, d * np.dtype(dtype).itemsize), np.uint8).view(dtype)
    X = np.where(np.isfinite(X), X, 0).astype(dtype)  # every bit pattern: subnormals, -0, extremes
    assert np.array_equal(kj.Model(X[:9].astype(float)).predict(X), reference.nearest(X, X[:9]))


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_float16_that_is_not_finite_is_seen(value):
    X = np.ones((40, 9), np.float16)
    X[33, 4] = value
    with pytest.raises(ValueError, match="row 33, column 4"):
        kj.Model(np.eye(9)).predict(X)
