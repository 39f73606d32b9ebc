"""k-means|| seeds as well as k-means++ does, in a few passes."""

import numpy as np
import pytest
import reference
import scipy.sparse

import kmeans_jit as kj
from kmeans_jit._sources.local import LocalSource


def fit(X, k, seed=0, **options):
    return kj.kmeans(X, k, **{"init": "k-means||", "random_state": seed, **options})


def sparse_blobs():
    X = reference.blobs(3000, 200, 20)
    return scipy.sparse.csr_array(X * (X > 5))


PROBLEMS = {
    "separate": (lambda: reference.blobs(20_000, 16, 40), 40, {}),
    "overlapping": (lambda: reference.blobs(10_000, 2, 30), 30, {}),
    "heavy tails": (lambda: np.random.default_rng(0).standard_normal((5000, 2)) ** 7, 30, {}),
    "weighted": (lambda: reference.blobs(5000, 8, 20), 20, {"sample_weight": np.arange(5000) % 9}),
    "cosine": (lambda: reference.blobs(5000, 30, 20), 20, {"metric": "cosine"}),
    "sparse": (sparse_blobs, 20, {}),
}


@pytest.mark.parametrize("name", PROBLEMS)
def test_as_good_as_kmeans_plusplus(name):
    make, k, options = PROBLEMS[name]
    X = make()
    ours, theirs = (
        sum(fit(X, k, seed, init=init, **options).inertia for seed in range(8))
        for init in ("k-means||", "k-means++")
    )
    assert ours < 1.02 * theirs


def test_the_passes_do_not_grow_with_k(monkeypatch):
    X, passes, original = reference.blobs(20_000, 4, 10), [], LocalSource.map

    def counted(source, step, *args):
        passes[-1] += source.n == len(X)
        return original(source, step, *args)

    monkeypatch.setattr(LocalSource, "map", counted)
    for k in (5, 200):
        passes.append(0)
        fit(X, k, max_iter=1)
    assert 0 < passes[0] == passes[1] < 15


def test_one_seed_gives_the_same_bits_at_any_thread_count():
    X = reference.blobs(30_000, 11, 20)
    results = [fit(X, 25, n_threads=n_threads).centers for n_threads in (1, 2, 7)]
    assert np.array_equal(results[0], results[1])
    assert np.array_equal(results[0], results[2])


@pytest.mark.parametrize("convert", [np.asarray, scipy.sparse.csr_array])
def test_as_many_clusters_as_distinct_rows_or_more(convert):
    X = convert(np.random.default_rng(0).random((9, 3)).repeat(50, axis=0))
    assert fit(X, 9).inertia == 0
    with pytest.warns(kj.ConvergenceWarning, match=r"distinct clusters \(9\)"):
        assert fit(X, 12).inertia == 0


def test_one_cluster():
    X = reference.blobs(500, 3, 4)
    np.testing.assert_allclose(fit(X, 1).centers[0], X.mean(axis=0))


def test_rows_without_weight_are_never_seeds():
    result = fit([[0], [1], [10], [11], [1e6]], 2, sample_weight=[1, 1, 1, 1, 0])
    assert sorted(result.centers.ravel()) == [0.5, 10.5]


def test_rows_that_each_take_a_whole_round():
    far = 1e3 ** np.arange(1, 13)
    X = np.concatenate([far, np.random.default_rng(0).normal([0, 20, 40], 1, (500, 3)).ravel()])
    assert sorted(fit(X[:, None], 15).sizes) == [1] * 12 + [500] * 3
