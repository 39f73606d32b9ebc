"""KMeans is a drop-in for scikit-learn's."""

import numpy as np
import pandas as pd
import pytest
import reference
import sklearn.cluster
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import kmeans_jit as kj

ESTIMATORS = [kj.KMeans(2, n_init=2, max_iter=5), kj.MiniBatchKMeans(2, max_iter=5, batch_size=10)]


def excused(_):
    reason = "Weights change the random draws, as in scikit-learn's own KMeans."
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


@estimator_checks.parametrize_with_checks(ESTIMATORS, expected_failed_checks=excused)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X.*feature names")
@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize(
    "check",
    [
        "check_dataframe_column_names_consistency",
        "check_get_feature_names_out_error",
        "check_transformer_get_feature_names_out_pandas",
        "check_set_output_transform_pandas",
        "check_global_output_transform_pandas",
    ],
)
def test_dataframe_checks(estimator, check):
    getattr(estimator_checks, check)(type(estimator).__name__, estimator)


def first_rows(X, k, random_state):
    return X[random_state.permutation(len(X))[:k]]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("shape", [(300, 2, 4), (2000, 17, 12), (6000, 5, 40)])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"init": "random"},
        {"n_init": 3, "tol": 1e-2},
        {"init": first_rows, "n_init": 2},
        {"max_iter": 3},
    ],
)
def test_a_seed_gives_scikit_learns_clustering(seed, shape, options):
    n, d, k = shape
    X = reference.blobs(n, d, 8, seed, spread=1.5) + 100 * seed
    options = {"tol": 1e-4, **options}
    if options["tol"] > 1e-4:
        X = np.random.default_rng(seed).standard_normal((n, d))
    ours = kj.KMeans(k, random_state=seed, **options).fit(X)
    theirs = sklearn.cluster.KMeans(k, random_state=seed, **options).fit(X)
    assert (ours.labels_.tolist(), ours.n_iter_) == (theirs.labels_.tolist(), theirs.n_iter_)
    np.testing.assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-10)
    assert ours.inertia_ == pytest.approx(theirs.inertia_)
    assert ours.score(X[::3]) == pytest.approx(theirs.score(X[::3]))
    np.testing.assert_allclose(ours.transform(X), theirs.transform(X), atol=1e-4)


@pytest.mark.parametrize("init", ["k-means++", "random"])
@pytest.mark.parametrize("k", [5, 60])
def test_weights_give_scikit_learns_clustering(init, k):
    X, weights = reference.blobs(2500, 3, 8), np.random.default_rng(0).random(2500) ** 4
    options = {"init": init, "random_state": 1, "tol": 0, "n_init": 2}
    ours = kj.KMeans(k, **options).fit(X, sample_weight=weights)
    theirs = sklearn.cluster.KMeans(k, **options).fit(X, sample_weight=weights)
    assert (ours.labels_.tolist(), ours.n_iter_) == (theirs.labels_.tolist(), theirs.n_iter_)


def test_a_random_start_of_nearly_every_row_is_scikit_learns():
    X = reference.blobs(50, 2, 3)
    options = {"init": "random", "random_state": 0, "n_init": 1}
    assert np.array_equal(
        kj.KMeans(45, **options).fit_predict(X),
        sklearn.cluster.KMeans(45, **options).fit_predict(X),
    )


def test_a_generator_is_left_where_scikit_learn_leaves_it():
    X, ours, theirs = reference.blobs(200, 2, 3), np.random.RandomState(0), np.random.RandomState(0)
    assert np.array_equal(
        kj.kmeans_plusplus(X, 9, random_state=ours)[1],
        sklearn.cluster.kmeans_plusplus(X, 9, random_state=theirs)[1],
    )
    assert ours.random_sample() == theirs.random_sample()


def test_pipeline_and_grid_search():
    X = np.repeat(np.eye(3) * 50, 40, axis=0) + reference.blobs(120, 3, 1)
    pipeline = make_pipeline(StandardScaler(), kj.KMeans(random_state=0))
    search = GridSearchCV(
        pipeline, {"kmeans__n_clusters": [1, 3]}, cv=[(np.arange(0, 120, 2), np.arange(1, 120, 2))]
    ).fit(X)
    assert search.best_params_ == {"kmeans__n_clusters": 3}
    assert np.bincount(search.predict(X)).tolist() == [40] * 3


def test_warnings_are_scikit_learns():
    with pytest.warns(ConvergenceWarning, match="distinct clusters"):
        kj.KMeans(3).fit([[0], [0], [1], [1]])
    with pytest.warns(RuntimeWarning, match="only one init"):
        kj.KMeans(1, init=[[0]], n_init=5).fit([[0], [1]])
    with pytest.raises(NotFittedError):
        kj.KMeans().predict([[0]])


def test_predict_follows_replaced_centers():
    model = kj.KMeans(2, init=[[0], [9]]).fit([[0], [9]])
    model.cluster_centers_ = model.cluster_centers_[::-1]
    assert model.predict([[1]]).tolist() == [1]


def test_a_refit_forgets_old_names():
    model = kj.KMeans(1).fit(pd.DataFrame({"a": [1.0]})).fit([[1, 2]])
    assert not hasattr(model, "feature_names_in_")
    assert model.n_features_in_ == 2
