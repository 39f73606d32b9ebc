import itertools
import warnings

import numpy as np
import pytest
import reference
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import kmeans_jit as kj
from kmeans_jit._engine import search


def grid(side, each, seed=0):
    """Blobs so close that k-means++ usually misses one, and their centres."""
    truth = 6.0 * np.array(list(itertools.product(range(side), repeat=2)))
    noise = np.random.default_rng(seed).standard_normal((len(truth) * each, 2))
    return np.tile(truth, (each, 1)) + noise, truth


def finds_all(centers, truth):
    return len(set(reference.nearest(truth, centers))) == len(truth)


def assert_same(a, b):
    np.testing.assert_array_equal(a.centers, b.centers)
    np.testing.assert_array_equal(a.labels, b.labels)
    assert a.inertia == b.inertia


@pytest.mark.parametrize("each", [20, 400])  # all rows, and a sample
def test_finds_the_clusters_that_plain_fits_miss(each):
    X, truth = grid(12, each)
    for refine, least, most in [(False, 0, 1), (True, 4, 4)]:
        fits = [kj.kmeans(X, 144, refine=refine, random_state=s, n_threads=1) for s in range(4)]
        assert least <= sum(finds_all(fit.centers, truth) for fit in fits) <= most


def test_recovers_from_the_worst_start():
    X, truth = grid(12, 20)
    X = np.concatenate([X[:, :1] * 3, X[:, 1:]], axis=1)
    start = X[np.argsort(X.sum(axis=1))[:144]]
    fit = kj.kmeans(X, 144, init=start, refine=True, random_state=0, n_threads=1)
    assert fit.inertia <= reference.inertia(X, truth * [3, 1])


@pytest.mark.parametrize("seed", range(8))
def test_reaches_the_optimum_of_a_tiny_problem(seed):
    rng = np.random.default_rng(seed)
    X, weights = rng.standard_normal((9, 2)), rng.uniform(0.5, 2, 9)
    members = np.array(list(itertools.product(range(3), repeat=9)))[:, None] == np.c_[:3]
    sums, totals = (members * weights) @ X, (members * weights).sum(axis=2)
    explained = ((sums**2).sum(axis=2) / np.where(totals > 0, totals, 1)).sum(axis=1)
    optimum = weights @ (X**2).sum(axis=1) - explained.max()
    fit = kj.kmeans(X, 3, sample_weight=weights, refine=True, random_state=seed)
    assert fit.inertia == pytest.approx(optimum)


@given(
    n=st.integers(1, 120),
    d=st.sampled_from([1, 2, 5, 12]),
    k=st.integers(1, 24),
    metric=st.sampled_from(["euclidean", "cosine"]),
    sparse=st.booleans(),
    weighted=st.booleans(),
    whole=st.booleans(),
    seed=st.integers(0, 99),
)
def test_is_exact_honest_and_never_worse(n, d, k, metric, sparse, weighted, whole, seed):
    rng = np.random.default_rng(seed)
    X = reference.blobs(n, d, 5, seed, spread=2)
    X = X.round() if whole else X
    weights = rng.integers(3, size=n) * 10.0 ** rng.integers(-6, 6, n) if weighted else np.ones(n)
    X[0], weights[0] = 1, 1
    options = {"metric": metric, "sample_weight": weights, "random_state": seed}
    matrix = scipy.sparse.csr_array(X) if sparse else X
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        plain = kj.kmeans(matrix, min(k, n), **options)
        fit = kj.kmeans(matrix, min(k, n), refine=True, **options)
    assert fit.inertia <= plain.inertia

    if metric == "cosine":
        X, weights = reference.unit_rows(X), weights * X.any(axis=1) / 2
    distances = reference.squared_distances(X, fit.centers)
    np.testing.assert_allclose(distances[np.arange(n), fit.labels], distances.min(1), atol=1e-12)
    expected = reference.inertia(X, fit.centers, weights)
    assert fit.inertia == pytest.approx(expected, rel=1e-7, abs=1e-12 * weights.sum())
    np.testing.assert_array_equal(fit.sizes, np.bincount(fit.labels, minlength=len(fit.sizes)))


def test_threads_and_algorithms_change_no_bit(monkeypatch):
    X = np.random.default_rng(0).random((3000, 3))
    expected = kj.kmeans(X, 40, refine=True, random_state=0, n_threads=1)
    assert expected.inertia < kj.kmeans(X, 40, random_state=0, n_threads=1).inertia
    for algorithm in ("lloyd", "hamerly"):
        found = kj.kmeans(X, 40, refine=True, random_state=0, n_threads=1, algorithm=algorithm)
        assert_same(found, expected)
    monkeypatch.setattr(search, "_THREADED_WORK", 0)
    assert_same(kj.kmeans(X, 40, refine=True, random_state=0, n_threads=3), expected)


def test_rows_in_a_file_or_in_column_order_give_the_same_bits(tmp_path):
    X = grid(5, 3000)[0]
    np.save(tmp_path / "rows.npy", X)
    options = {"refine": True, "random_state": 1, "n_threads": 1, "init": X[:25] / 3}
    expected = kj.kmeans(X, 25, **options)
    for rows in (np.load(tmp_path / "rows.npy", mmap_mode="r"), np.asfortranarray(X)):
        assert_same(kj.kmeans(rows, 25, **options), expected)


@pytest.mark.parametrize("change", ["offset", "outlier", "huge", "tiny", "float32", "no memory"])
def test_hard_inputs_are_still_refined(change):
    X, truth = grid(12, 20)
    scale = {"huge": 1e140, "tiny": 1e-100}.get(change, 1)
    X, truth = (points * scale + 1e10 * (change == "offset") for points in (X, truth))
    if change == "outlier":
        X, truth = (np.append(points, [[1e15, 0]], axis=0) for points in (X, truth))
    X = X.astype(np.float32) if change == "float32" else X
    options = {"random_state": 0, "n_threads": 1}
    options["memory_limit"] = 0 if change == "no memory" else None
    assert not finds_all(kj.kmeans(X, len(truth), **options).centers, truth)
    assert finds_all(kj.kmeans(X, len(truth), refine=True, **options).centers, truth)


def test_sparse_directions_are_found_among_many_unused_columns():
    rng, topics = np.random.default_rng(0), np.arange(600) % 30
    columns = 1000 * topics[:, None] + rng.integers(12, size=(600, 5))
    entries = rng.uniform(1, 9, 600).repeat(5), (np.arange(600).repeat(5), columns.ravel())
    X = scipy.sparse.csr_array(entries, shape=(600, 30_000))
    options = {"metric": "cosine", "random_state": 0, "n_threads": 1}
    assert len(set(zip(kj.kmeans(X, 30, **options).labels, topics, strict=True))) > 30
    fit = kj.kmeans(X, 30, refine=True, **options)
    assert len(set(zip(fit.labels, topics, strict=True))) == 30
    np.testing.assert_allclose(np.linalg.norm(fit.centers, axis=1), 1)


def test_the_history_and_the_callback_go_on_from_the_plain_fit():
    X, seen = grid(12, 20)[0], []
    plain = kj.kmeans(X, 144, random_state=0, n_threads=1)
    fit = kj.kmeans(X, 144, refine=True, random_state=0, n_threads=1, callback=seen.append)
    assert fit.converged
    assert fit.n_iter > plain.n_iter
    assert [record.iteration for record in seen] == list(range(1, fit.n_iter + 1))
    inertias = [record.inertia for record in fit.history]
    assert inertias[: plain.n_iter] == [record.inertia for record in plain.history]
    assert inertias == sorted(inertias, reverse=True)


def test_a_callback_that_stops_the_fit_stops_the_search_but_max_iter_does_not():
    X, options = grid(8, 30)[0], {"random_state": 0, "n_threads": 1}
    plain = kj.kmeans(X, 64, max_iter=2, **options)
    stopped = kj.kmeans(X, 64, refine=True, callback=lambda step: step.iteration == 2, **options)
    assert_same(stopped, plain)
    limited = kj.kmeans(X, 64, refine=True, max_iter=2, **options)
    assert limited.inertia < plain.inertia
    assert limited.n_iter <= 4


def test_the_estimator_refines_too():
    X, options = grid(6, 20)[0], {"refine": True, "random_state": 0, "n_threads": 1}
    assert_same(kj.KMeans(36, **options).fit(X).result_, kj.kmeans(X, 36, **options))


def test_a_centre_is_taken_from_outliers_that_do_not_deserve_it():
    X = np.random.default_rng(0).standard_normal((1002, 2))
    X[:500, 0] += 10
    X[1000:, 1] += 60
    options = {"init": [[5, 0], [0, 60]], "random_state": 0}
    assert kj.kmeans(X, 2, **options).sizes.min() == 2
    assert sorted(kj.kmeans(X, 2, refine=True, **options).sizes) == [500, 502]
