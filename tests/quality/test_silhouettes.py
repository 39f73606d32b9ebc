import tracemalloc

import numpy as np
import pytest
import reference
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import kmeans_jit as kj
from kmeans_jit._engine import silhouettes as engine
from kmeans_jit._engine.survey import survey
from kmeans_jit.api import prepared


def naive(X, labels, metric="euclidean", weights=None):
    if metric == "cosine":
        unit = reference.unit_rows(X)
        distances = 1 - unit @ unit.T
        np.fill_diagonal(distances, 0)
    else:
        distances = np.sqrt(reference.squared_distances(X, X))
    weights = np.ones(len(X)) if weights is None else weights
    scores = np.zeros(len(X))
    for row, own in enumerate(labels):
        mates = (labels == own) & (np.arange(len(X)) != row)
        if mates.any():
            a = np.average(distances[row, mates], weights=weights[mates])
            b = min(
                np.average(distances[row, labels == other], weights=weights[labels == other])
                for other in set(labels) - {own}
            )
            scores[row] = (b - a) / max(a, b) if max(a, b) > 1e-14 else 0
    return scores


def test_by_hand():
    scores = kj.silhouette_samples([[0], [2], [6], [10], [30]], ["a", "a", "b", "b", "c"])
    np.testing.assert_allclose(scores, [6 / 8, 4 / 6, 1 / 5, 5 / 9, 0], rtol=1e-15)


@given(
    n=st.integers(4, 90),
    d=st.sampled_from([1, 2, 7, 8, 9, 33, 100]),
    k=st.integers(2, 12),
    metric=st.sampled_from(["euclidean", "cosine"]),
    sparse=st.booleans(),
    whole=st.booleans(),
    seed=st.integers(0, 99),
)
def test_matches_the_definition(n, d, k, metric, sparse, whole, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(0, 2, (n, d)) * (rng.random((n, d)) < 0.6)
    X = X.round() if whole else X  # brings duplicates and rows of zeros
    X[0] = 1
    labels = np.append([0, 1, 1], rng.integers(k, size=n - 3))
    found = kj.silhouette_samples(scipy.sparse.csr_array(X) if sparse else X, labels, metric=metric)
    np.testing.assert_allclose(found, naive(X, labels, metric), atol=1e-9)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("container", [np.asarray, np.asfortranarray, scipy.sparse.csr_matrix])
@pytest.mark.parametrize(("n", "d", "k"), [(777, 3, 5), (600, 20, 400), (290, 1100, 3)])
def test_matches_scikit_learn_across_blocks_and_slabs(n, d, k, container, metric):
    X, labels = reference.blobs(n, d, 5), np.random.default_rng(0).integers(k, size=n)
    found = kj.silhouette_samples(container(X), labels, metric=metric, n_threads=1)
    expected = metrics.silhouette_samples(X, labels, metric=metric)
    np.testing.assert_allclose(found, expected, atol=1e-10)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_small_table_and_shared_weighted_labelings(metric, monkeypatch):
    monkeypatch.setattr(engine, "_TABLE_BYTES", 1)
    rng = np.random.default_rng(0)
    X, weights = reference.blobs(600, 4, 3), rng.uniform(0.1, 3, 600)
    labels = np.stack([rng.integers(k, size=600) for k in (2, 5, 3)])
    with prepared(X, None, metric, False, 1, None) as source:
        found = engine.silhouettes(survey(source), np.arange(600), weights, labels)
    expected = [naive(X, line, metric, weights) for line in labels]
    np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("change", ["offset", "far group", "outlier", "huge", "tiny"])
def test_keeps_its_digits_where_expanded_distances_lose_them(change, container):
    X, labels = reference.blobs(120, 3, 4), np.arange(120) % 4
    X[labels < 2] += 1e9 * (change == "far group")
    X[7] += 1e12 * (change == "outlier")
    X += 1e9 * (change == "offset")
    scale = {"huge": 2.0**400, "tiny": 2.0**-300}.get(change, 1)
    found = kj.silhouette_samples(container(X * scale), labels)
    np.testing.assert_allclose(found, naive(X, labels), atol=1e-7)


def test_float32_gives_float32():
    X, labels = reference.blobs(200, 5, 3).astype(np.float32), np.arange(200) % 3
    found = kj.silhouette_samples(X, labels)
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, naive(X, labels), atol=1e-7)


def test_a_sample_is_scikit_learns():
    X, labels = reference.blobs(500, 3, 4), np.arange(500) % 4
    options = {"sample_size": 80, "random_state": 3}
    expected = metrics.silhouette_score(X, labels, **options)
    assert kj.silhouette_score(X, labels, **options) == pytest.approx(expected, abs=1e-12)
    whole = kj.silhouette_score(X, labels, sample_size=10**6, random_state=0)
    assert whole == pytest.approx(metrics.silhouette_score(X, labels), abs=1e-12)


def test_threads_change_no_bit_and_no_square_matrix_is_made():
    X, labels = reference.blobs(6000, 2, 9), np.arange(6000) % 9
    expected = kj.silhouette_samples(X, labels, n_threads=1)
    np.testing.assert_array_equal(kj.silhouette_samples(X, labels, n_threads=3), expected)
    tracemalloc.start()
    kj.silhouette_samples(X, labels, n_threads=3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6000**2 / 4


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ([0, 0, 0, 0], {}, "Number of labels is 1"),
        ([0, 1, 2, 3], {}, "Number of labels is 4"),
        ([0, 1, 1], {}, "X has 4 rows"),
        ([0, 1, 1, np.nan], {}, "labels contains NaN"),
        (["a", "b", "b", None], {}, "none missing"),
        ([0, 0, 1, 1], {"metric": "manhattan"}, "metric must be"),
        ([0, 0, 1, 1], {"sample_size": 0.5}, "sample_size must be"),
    ],
)
def test_bad_arguments_are_named(labels, options, message):
    with pytest.raises(ValueError, match=message):
        kj.silhouette_score(np.eye(4), labels, **options)


def test_a_missing_value_is_located():
    with pytest.raises(ValueError, match="NaN at row 2, column 0"):
        kj.silhouette_score([[0], [1], [np.nan], [3]], [0, 0, 1, 1])
