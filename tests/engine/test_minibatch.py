"""Mini-batch fits and partial_fit."""

import pickle

import numpy as np
import pytest
import reference
import scipy.sparse
import sklearn.cluster

import kmeans_jit as kj

X = reference.blobs(30_000, 9, 12, spread=2)


@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, scipy.sparse.csr_array])
def test_labels_and_inertia_are_those_of_all_rows(layout):
    weights = np.random.default_rng(0).random(len(X))
    result = kj.kmeans(layout(X), 12, batch_size=256, random_state=0, sample_weight=weights)
    assert np.array_equal(result.labels, reference.nearest(X, result.centers))
    assert result.inertia == pytest.approx(reference.inertia(X, result.centers, weights))
    full = kj.kmeans(X, 12, init=result.centers, sample_weight=weights)
    assert result.inertia < 1.01 * full.inertia
    assert result.converged
    assert {record.distances for record in result.history} == {256 * 12}


def test_it_is_as_good_as_scikit_learns():
    def mean_inertia(library):
        fits = [library.MiniBatchKMeans(40, random_state=seed).fit(X) for seed in range(6)]
        return np.mean([reference.inertia(X, fit.cluster_centers_) for fit in fits])

    assert mean_inertia(kj) < 1.002 * mean_inertia(sklearn.cluster)


def test_its_seeds_miss_fewer_clusters_than_scikit_learns():
    separate = reference.blobs(20_000, 16, 100, spread=3)

    def mean_inertia(library):
        return np.mean(
            [library.MiniBatchKMeans(100, random_state=s).fit(separate).inertia_ for s in range(4)]
        )

    assert mean_inertia(kj) < 0.98 * mean_inertia(sklearn.cluster)


@pytest.mark.parametrize("types", [("f4", "f4"), ("f4", "f8"), ("f8", "f4")])
def test_partial_fit_reports_on_the_centres_that_it_returns(types):
    model = kj.MiniBatchKMeans(12, random_state=0)
    for batch, dtype in zip((X[:500] + 1e5, X[500:900] + 1e5), types, strict=True):
        model.partial_fit(batch := batch.astype(dtype))
        assert model.cluster_centers_.dtype == types[0]
        assert np.array_equal(model.labels_, reference.nearest(batch, model.cluster_centers_))
        expected = reference.inertia(batch, model.cluster_centers_)
        assert model.inertia_ == pytest.approx(expected, rel=1e-12)


def test_thread_count_changes_no_bit():
    options = {"batch_size": 9000, "max_iter": 3, "random_state": 0}
    fits = [kj.MiniBatchKMeans(30, n_threads=t, **options).fit(X) for t in (1, 2, 7)]
    assert len({(fit.cluster_centers_.tobytes(), fit.inertia_) for fit in fits}) == 1


@pytest.mark.parametrize("seed", range(8))
def test_sixteen_distinct_points_give_eleven_clusters(seed):
    points = np.random.default_rng(0).random((16, 2)).repeat([2000] * 4 + [1] * 12, axis=0)
    model = kj.MiniBatchKMeans(11, random_state=seed).fit(points)
    assert len(set(model.labels_)) == 11
    assert np.array_equal(model.labels_, reference.nearest(points, model.cluster_centers_))


def test_integer_weights_are_as_good_as_repeated_rows():
    points = X[:3000]
    weights = np.where(points[:, 0] > 2, 40, 1)

    def mean_inertia(rows, **weighting):
        fits = [kj.kmeans(rows, 20, batch_size=500, random_state=s, **weighting) for s in range(8)]
        return np.mean([fit.inertia for fit in fits])

    repeated = mean_inertia(points.repeat(weights, axis=0))
    assert mean_inertia(points, sample_weight=weights) < 1.02 * repeated


def test_rows_of_zero_weight_are_never_drawn():
    result = kj.kmeans([[0], [1e6], [2]], 1, batch_size=2, sample_weight=[1, 0, 1], random_state=0)
    assert 0 <= result.centers[0, 0] <= 2


def test_cosine_centers_have_unit_length():
    result = kj.kmeans(X, 5, batch_size=300, metric="cosine", random_state=0)
    np.testing.assert_allclose(np.linalg.norm(result.centers, axis=1), 1)
    assert np.array_equal(result.labels, reference.nearest(reference.unit_rows(X), result.centers))


def test_each_stopping_rule():
    def steps(**options):
        options = {"max_no_improvement": None, "max_iter": 2, "batch_size": 1000, **options}
        model = kj.MiniBatchKMeans(12, random_state=0, **options).fit(X)
        assert model.n_iter_ == -(-model.n_steps_ // 30)
        return model.n_steps_

    assert steps() == 60
    assert steps(tol=100) == 2
    assert steps(callback=lambda record: record.iteration == 7) == 7
    assert steps(max_iter=100, max_no_improvement=2) < steps(max_iter=100, max_no_improvement=30)


@pytest.mark.parametrize(("ratio", "stays"), [(0, True), (0.01, False)])
def test_a_center_that_wins_nothing_is_reassigned(ratio, stays):
    start = np.vstack([X[:3], np.full(9, 1e3)])
    model = kj.MiniBatchKMeans(4, init=start, reassignment_ratio=ratio, random_state=0)
    assert (model.partial_fit(X[:100]).cluster_centers_[3, 0] == 1e3) == stays


@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.csr_array])
def test_partial_fit_keeps_scikit_learns_running_means(layout):
    options = {"n_clusters": 6, "init": X[:6], "n_init": 1, "reassignment_ratio": 0}
    ours, theirs = kj.MiniBatchKMeans(**options), sklearn.cluster.MiniBatchKMeans(**options)
    for batch in (X[:50], X[50:51], X[51:900], X[900:903]):
        batch = np.where(batch > -1, batch, 0)
        weights = np.arange(1.0, len(batch) + 1)
        ours = pickle.loads(pickle.dumps(ours.partial_fit(layout(batch), sample_weight=weights)))
        theirs.partial_fit(batch, sample_weight=weights)
        np.testing.assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-12)
        assert ours.labels_.tolist() == theirs.labels_.tolist()
        assert ours.inertia_ == pytest.approx(theirs.inertia_)
    assert ours.n_steps_ == 4


def test_partial_fit_goes_on_from_a_fit():
    model = kj.MiniBatchKMeans(1, random_state=0).fit([[1.0]] * 9)
    assert model.partial_fit([[11.0]]).cluster_centers_.tolist() == [[2.0]]


def test_a_bad_batch_leaves_the_model_as_it_was():
    model = kj.MiniBatchKMeans(2, random_state=0)
    with pytest.raises(ValueError, match="NaN"):
        model.partial_fit([[0], [np.nan]])
    before = model.partial_fit([[0], [4]]).cluster_centers_.copy()
    for batch, cause in [([[np.inf]], "infinity"), ([[1, 2]], "2 features")]:
        with pytest.raises(ValueError, match=cause):
            model.partial_fit(batch)
    assert np.array_equal(model.cluster_centers_, before)
    assert model.n_steps_ == 1


def test_refine_is_refused_by_name():
    with pytest.raises(ValueError, match=r"refine .* batch_size"):
        kj.kmeans(X, 2, batch_size=10, refine=True)
