"""Algorithms, thread counts and memory limits change the time, never the answer."""

import numpy as np
import pytest
import reference
from hypothesis import given, settings
from hypothesis import strategies as st

import kmeans_jit as kj

pytestmark = pytest.mark.filterwarnings("ignore::kmeans_jit.ConvergenceWarning")
PRUNING = ["boxes", "hamerly", "elkan", "auto"]


def fingerprint(result):
    moves = [(record.moved, record.shift) for record in result.history]
    return result.centers.tobytes(), result.labels.tobytes(), result.inertia, result.n_iter, moves


@st.composite
def hard_fits(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    n, d = draw(st.sampled_from([40, 300, 1500])), draw(st.sampled_from([1, 2, 5, 8, 19, 40, 70]))
    k = draw(st.sampled_from([1, 2, 7, 16, 17, 40]))
    X = reference.blobs(n, d, 12, rng.integers(1000), spread=draw(st.sampled_from([0, 1, 5])))
    kind = draw(st.sampled_from(["plain", "ties", "duplicates", "heavy tails", "outlier"]))
    if kind == "ties":
        X = X.round()
    elif kind == "duplicates":
        X = X[rng.integers(k + 3, size=n) % n]
    elif kind == "heavy tails":
        X **= 5
    elif kind == "outlier":
        X[0] = 1e12
    X = (X + draw(st.sampled_from([0, 0, 1e4, 1e9]))).astype(draw(st.sampled_from(["f8", "f4"])))
    start = X[rng.integers(n, size=k)]  # repeats leave clusters empty
    if draw(st.booleans()):
        start[-1] += 1000
    weights = draw(st.sampled_from([None, rng.integers(0, 3, n), 10.0 ** rng.integers(-8, 9, n)]))
    return X, {"n_clusters": k, "init": start, "sample_weight": weights, "tol": 0, "max_iter": 40}


@pytest.mark.parametrize("algorithm", PRUNING)
@given(hard_fits())
def test_pruning_gives_the_bits_of_plain_lloyd(algorithm, case):
    X, options = case
    plain = kj.kmeans(X, algorithm="lloyd", **options)
    assert fingerprint(kj.kmeans(X, algorithm=algorithm, **options)) == fingerprint(plain)


@given(hard_fits())
def test_labels_sizes_and_inertia_belong_to_the_returned_centers(case):
    X, options = case
    result = kj.kmeans(X, **options)
    assert np.array_equal(result.labels, reference.nearest(X, result.centers))
    assert np.array_equal(result.sizes, np.bincount(result.labels, minlength=len(result.centers)))
    expected = reference.inertia(X, result.centers, options["sample_weight"])
    assert result.inertia == pytest.approx(expected, rel=1e-9, abs=0)


@pytest.mark.parametrize("algorithm", ["lloyd", *PRUNING])
@pytest.mark.parametrize("seed", range(3))
def test_heavy_tails_follow_the_reference(algorithm, seed):
    X = np.random.default_rng(seed).standard_normal((1200, 2)) ** 7
    centers, labels, n_iter = reference.lloyd(X, X[:100])
    result = kj.kmeans(X, 100, init=X[:100], tol=0, algorithm=algorithm)
    assert (result.labels.tolist(), result.n_iter) == (labels.tolist(), n_iter)
    np.testing.assert_allclose(result.centers, centers, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("shape", [(1000, 100, 5), (40_000, 3, 20), (9000, 70, 90)])
def test_thread_count_changes_no_bit(shape):
    n, d, k = shape
    X = np.random.default_rng(0).standard_normal((n, d))
    results = [kj.kmeans(X, k, random_state=0, max_iter=12, n_threads=t) for t in (1, 2, 7)]
    assert fingerprint(results[0]) == fingerprint(results[1]) == fingerprint(results[2])


@pytest.mark.parametrize("bytes_per_row", [0, 5, 110, 270, 1000])
def test_bounds_coarsen_to_fit_and_change_no_bit(bytes_per_row):
    X = reference.blobs(5000, 40, 30, spread=0.7)
    options = {"n_clusters": 90, "init": X[:90], "tol": 0}
    limited = kj.kmeans(X, algorithm="elkan", memory_limit=bytes_per_row * len(X), **options)
    assert fingerprint(limited) == fingerprint(kj.kmeans(X, algorithm="lloyd", **options))


def test_auto_groups_many_centers_and_changes_no_bit():
    X = reference.blobs(6000, 48, 60, spread=1)
    options = {"n_clusters": 401, "init": X[:401], "tol": 0}
    plain = kj.kmeans(X, algorithm="lloyd", **options)
    assert fingerprint(kj.kmeans(X, **options)) == fingerprint(plain)


@st.composite
def coded_fits(draw):
    """Rows and centres on which 16-bit codes are least precise."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    d, k = draw(st.sampled_from([8, 17, 70, 300])), draw(st.sampled_from([2, 7, 23, 60]))
    n = 200_000 // d + 37
    X = reference.blobs(n, d, 9, rng.integers(1000), spread=draw(st.sampled_from([0, 1, 1e3, 1e5])))
    kind = draw(st.sampled_from(["plain", "lattice", "lengths", "one column", "between"]))
    if kind == "lattice":
        X = X.round()
    elif kind == "lengths":
        X *= 10.0 ** rng.integers(-12, 6, (n, 1))
    elif kind == "one column":
        X[:, 0] *= 1e4
    elif kind == "between":
        ends = X[rng.integers(k, size=(2, n - k))]
        X[k:] = ends.mean(axis=0) + (ends[0] - ends[1]) * 10.0 ** rng.uniform(-8, -2, (n - k, 1))
    return X.astype(draw(st.sampled_from(["f8", "f4"]))), k


@pytest.mark.parametrize("algorithm", ["lloyd", "hamerly", "elkan"])
@settings(max_examples=25)
@given(coded_fits(), st.integers(1, 8))
def test_coded_rows_get_their_exact_labels(algorithm, case, max_iter):
    X, k = case
    result = kj.kmeans(X, k, init=X[:k], max_iter=max_iter, tol=0, algorithm=algorithm)
    labels = reference.nearest(X, result.centers)
    assert np.array_equal(result.labels, labels)
    assert np.array_equal(result.predict(X), labels)
    assert np.array_equal(kj.Model(X[:k]).predict(X), reference.nearest(X, X[:k]))


@pytest.mark.parametrize("dtype", ["f8", "u1"])
@pytest.mark.parametrize("memory_limit", [None, 2_000_000])
def test_boxes_span_segments_with_or_without_a_sorted_copy(dtype, memory_limit):
    X = (reference.blobs(2 * 65536 + 1077, 3, 30) * 6 + 128).clip(0, 255).astype(dtype)
    options = {"n_clusters": 50, "max_iter": 8, "random_state": 0}
    boxed = kj.kmeans(X, algorithm="boxes", memory_limit=memory_limit, **options)
    assert fingerprint(boxed) == fingerprint(kj.kmeans(X, memory_limit=0, **options))
    assert boxed.history[-1].distances < 50 * len(X) / 5


def test_centers_that_travel_far_keep_their_bounds_right():
    X = np.sort(np.random.default_rng(0).random(3000))[:, None] * np.ones(33)
    options = {"n_clusters": 40, "init": X[:40], "tol": 0, "max_iter": 400}
    plain = kj.kmeans(X, algorithm="lloyd", **options)
    assert fingerprint(kj.kmeans(X, algorithm="elkan", **options)) == fingerprint(plain)


def test_elkan_computes_a_tenth_of_the_distances():
    X = reference.blobs(50_000, 32, 100, spread=3)

    def distances(algorithm):
        result = kj.kmeans(X, 100, init=X[:100], tol=0, algorithm=algorithm)
        return [record.distances for record in result.history]

    plain = distances("lloyd")
    assert set(plain) == {50_000 * 100}
    assert sum(distances("elkan")) <= sum(plain) / 10
