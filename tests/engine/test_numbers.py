"""Values that have broken other k-means programs."""

import numpy as np
import pytest
import reference

import kmeans_jit as kj

EIGHT = [(1, 2), (2, 1), (3, 2), (2, 3), (5, 6), (6, 5), (7, 6), (6, 7)]


@pytest.fixture(params=["lloyd", "hamerly", "elkan"])
def fit(request):
    def fit(X, k, **options):
        X = np.asarray(X)
        options = {"random_state": 0, "algorithm": request.param, **options}
        return kj.kmeans(X[:, None] if X.ndim == 1 else X, k, **options)

    return fit


def column(*values):
    return np.array(values, float)[:, None]


def test_eight_points_by_hand():
    result = kj.kmeans(EIGHT, 2, random_state=0)
    assert sorted(result.centers.tolist()) == [[2, 2], [6, 6]]
    assert (result.inertia, result.converged) == (8, True)
    assert sorted(result.groups(EIGHT)) == [EIGHT[:4], EIGHT[4:]]


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_eight_points_make_three_groups_with_every_seed(init):
    for seed in range(200):
        assert all(kj.kmeans(EIGHT, 3, init=init, n_init=1, random_state=seed).groups(EIGHT))


def test_float32_points_between_two_large_centers(fit):
    centers = np.float32([[100000], [100001]])
    X = np.linspace(100000, 100001, 100, dtype=np.float32)[:, None]
    assert np.array_equal(kj.Model(centers).predict(X), X[:, 0] > 100000.5)
    result = fit(X, 2, init=centers)
    assert np.array_equal(result.labels, reference.nearest(X, result.centers))


def test_small_float32_inertia_is_not_lost(fit):
    assert fit(np.float32([-1.0001, -0.9999, 0.9999, 1.0001]), 2).inertia == pytest.approx(
        4e-8, rel=1e-3
    )


def test_twenty_million_float32_rows():
    X = np.full((20_000_001, 1), 1.001, np.float32)
    X[::2] = 1.003
    X[-1] = 5
    result = kj.kmeans(X, 2, init=column(1, 5))
    assert result.sizes.tolist() == [20_000_000, 1]
    assert result.centers[0, 0] == pytest.approx(1.002, rel=2e-7)


@pytest.mark.parametrize(("dtype", "values"), [(np.uint8, [10, 250]), (np.float16, [100, 60000])])
def test_sums_that_overflow_the_type(dtype, values):
    result = kj.kmeans(np.repeat(np.array(values, dtype), 1000)[:, None], 2, random_state=0)
    assert sorted(result.centers.ravel()) == values


@pytest.mark.parametrize(
    ("dtype", "scale"),
    [("f4", 1e20), ("f4", 1e-30), ("f4", 1e37), ("f4", 1e-41), ("f8", 1e140), ("f8", 1e-100)],
)
def test_scale_does_not_matter(fit, dtype, scale):
    X = reference.blobs(400, 3, 4, seed=1)
    assert np.array_equal(fit((X * scale).astype(dtype), 4).labels, fit(X, 4).labels)


@pytest.mark.parametrize(("scale", "cause"), [(1e164, "overflow"), (1e-170, "underflow")])
def test_values_beyond_float64_squares_are_refused(scale, cause):
    with pytest.raises(ValueError, match=cause):
        kj.kmeans(reference.blobs(50, 2, 3) * scale, 3)


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_an_outlier_does_not_end_the_run(fit, init):
    X = np.random.default_rng(0).random((3000, 2))
    result = fit(np.vstack([X, [999999999, 999999999]]), 21, init=init, n_init=1)
    onward = fit(X, 20, init=result.centers[result.centers[:, 0] < 2])
    assert result.n_iter > 5
    assert onward.inertia == pytest.approx(result.inertia, rel=1e-3)


def test_an_outlier_with_its_own_center_changes_nothing(fit):
    X = np.random.default_rng(0).random((3000, 2))
    spoiled = np.vstack([[999999999, 999999999], X])
    result, plain = fit(spoiled, 21, init=spoiled[:21]), fit(X, 20, init=X[:20])
    assert (result.n_iter, result.inertia) == (plain.n_iter, pytest.approx(plain.inertia))


def test_an_outlier_that_leaves_a_cluster_leaves_no_trace(fit):
    result = fit([0.1, 0.2, 0.3, 1e30], 2, init=column(0, -1), tol=0)
    assert sorted(result.centers.ravel()) == pytest.approx([0.2, 1e30], rel=1e-15)
    assert result.inertia == pytest.approx(0.02)


@pytest.mark.parametrize(
    ("value", "word"), [(np.nan, "NaN"), (np.inf, "infinity"), (-np.inf, "infinity")]
)
@pytest.mark.parametrize("row", [0, 77])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_value_that_is_not_finite_is_named(value, word, row, metric):
    X = reference.blobs(100, 3, 2)
    model = kj.kmeans(X, 2, metric=metric)
    X[row, 2] = value
    weights = np.arange(100) != row
    calls = [
        lambda X: kj.kmeans(X, 2, metric=metric, sample_weight=weights),
        lambda X: kj.kmeans_plusplus(X, 2),
        *(model.predict, model.transform, model.score),
    ]
    for call in calls:
        with pytest.raises(ValueError, match=f"{word} at row {row}, column 2"):
            call(X)


def test_light_rows_attract_no_center(fit):
    for seed in range(20):
        result = fit(
            [1, 1, 5, 5, 100, 100], 2, sample_weight=[1e8] * 4 + [1e-8] * 2, random_state=seed
        )
        assert sorted(result.centers.ravel()) == pytest.approx([1, 5])


@pytest.mark.parametrize("init", ["k-means++", "random", column(0, 1e6)])
def test_a_row_of_no_weight_moves_nothing(fit, init):
    result = fit([0, 1, 10, 11, 1e6], 2, sample_weight=[1, 1, 1, 1, 0], init=init)
    assert sorted(result.centers.ravel()) == [0.5, 10.5]


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -1, 1, 1], "not negative.*row 1"),
        ([1, 1, np.nan, 1], "finite.*row 2"),
        ([0, 0, 0, 0], "weight of zero"),
        ([1, 0, 0, 0], "only 1"),
        ([1, 1], "one per row"),
        ([1e308] * 4, "Rescale"),
    ],
)
def test_unusable_weights(weights, message):
    with pytest.raises(ValueError, match=message):
        kj.kmeans(column(0, 1, 2, 3), 2, sample_weight=weights, init="random")


@pytest.mark.parametrize("values", [[0, 0, 1, 1], [0.1] * 3 + [0.7] * 7])
def test_fewer_distinct_rows_than_clusters(fit, values):
    with pytest.warns(kj.ConvergenceWarning, match=r"distinct clusters \(2\)"):
        result = fit(values, 3)
    assert result.n_iter <= 2
    assert set(result.centers.ravel()) == set(values)
    assert result.inertia == 0


def test_empty_clusters_are_refilled(fit):
    result = fit([0, 1, 2, 10], 3, init=column(0, 100, 200))
    assert result.centers.ravel().tolist() == [0.5, 10, 2]
    assert result.sizes.tolist() == [2, 1, 1]


def test_a_run_cut_short_reports_its_own_centers(fit):
    X = reference.blobs(500, 3, 5)
    result = fit(X, 8, max_iter=1, init=X[:8])
    assert (result.n_iter, result.converged) == (1, False)
    assert np.array_equal(result.labels, reference.nearest(X, result.centers))
    assert result.inertia == pytest.approx(reference.inertia(X, result.centers))


def test_extreme_shapes(fit):
    X = reference.blobs(30, 3, 3)
    np.testing.assert_allclose(fit(X, 1).centers[0], X.mean(axis=0))
    assert fit(X, 30).inertia == 0
    assert fit(reference.blobs(5, 1000, 2), 2).sizes.all()
    assert fit(np.column_stack([X, np.full(30, 0.1)]), 3).centers[:, 3].tolist() == [0.1] * 3


@pytest.mark.parametrize(
    ("X", "k", "options", "message"),
    [
        (EIGHT, 9, {}, "n_samples=8 should be >= n_clusters=9"),
        (EIGHT, 0, {}, "n_clusters must be an integer of at least 1"),
        (EIGHT, 2.0, {}, "n_clusters must be an integer"),
        (np.empty((0, 2)), 1, {}, "0 sample"),
        ([1, 2, 3], 1, {}, "Reshape your data"),
        (np.ones((2, 2, 2)), 1, {}, "Reshape your data"),
        ([["a", "b"]], 1, {}, "must hold numbers"),
        ([[1, 2], [3]], 1, {}, "differ in length"),
        (EIGHT, 2, {"init": np.ones((2, 3))}, "number of features"),
        (EIGHT, 2, {"init": np.ones((3, 2))}, "number of clusters"),
        (EIGHT, 2, {"init": [[0, 0], [np.nan, 1]]}, "init contains NaN"),
        (EIGHT, 2, {"init": "best"}, "init must be one of"),
        (EIGHT, 2, {"algorithm": "full"}, "algorithm must be one of"),
        (EIGHT, 2, {"metric": "manhattan"}, "metric must be one of"),
        (EIGHT, 2, {"tol": -1}, "tol must be"),
        (EIGHT, 2, {"n_threads": 0}, "n_threads must be"),
        (EIGHT, 2, {"memory_limit": "lots"}, "memory_limit must be"),
        (EIGHT, 2, {"random_state": -1}, "random_state must be"),
    ],
)
def test_errors_say_what_to_change(X, k, options, message):
    with pytest.raises(ValueError, match=message):
        kj.kmeans(X, k, **options)


def test_predict_checks_the_width():
    with pytest.raises(ValueError, match=r"X has 3 features.*expecting 2"):
        kj.kmeans(EIGHT, 2).predict([[1, 2, 3]])


def test_a_result_too_large_for_memory_is_refused():
    with pytest.raises(MemoryError, match="distances would take"):
        kj.Model(np.ones((10**6, 1))).transform(np.zeros((10**7, 1)))


def test_more_than_two_billion_values():
    X = np.zeros((2**21 + 64, 1024), np.uint8)  # untouched pages take no memory
    X[-3:] = 200
    result = kj.kmeans(X, 2, init=np.array([[0], [150]]) * np.ones(1024))
    assert result.sizes.tolist() == [len(X) - 3, 3]
    assert result.centers[1].tolist() == [200] * 1024


def test_more_than_two_billion_distances():
    X = np.random.default_rng(0).random((2**19 + 9, 2), np.float32)
    result = kj.kmeans(X, 4096, init=X[:4096], max_iter=1, algorithm="lloyd")
    assert result.history[0].distances == len(X) * 4096 > 2**31
    assert np.array_equal(result.labels[-99:], reference.nearest(X[-99:], result.centers))
