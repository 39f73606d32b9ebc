import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from matplotlib import pyplot
from matplotlib.figure import Figure
from PIL import Image
from sklearn.decomposition import PCA

import kmeans_jit as kj


@pytest.fixture
def ax():
    return Figure().subplots()


def blobs(d, n=200):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n, d)) + 8 * rng.normal(size=(4, d))[np.arange(n) % 4]


def drawn(ax):
    """The points and the centres."""
    return [np.asarray(collection.get_offsets()) for collection in ax.collections]


def test_two_columns_are_drawn_in_their_units_under_their_names(ax):
    frame = pd.DataFrame(blobs(2), columns=[r"$\bad$", "cost ($) in k$"])
    result = kj.kmeans(frame, 4, standardize=True, random_state=0)
    assert kj.plot.clusters(frame.iloc[:, ::-1], result, ax=ax) is ax
    points, centers = drawn(ax)
    assert sorted(points.tolist()) == sorted(frame.to_numpy().tolist())
    assert np.array_equal(centers, result.centers)
    assert len(np.unique(ax.collections[0].get_facecolors(), axis=0)) == 4
    ax.figure.savefig("plot.png")  # would fail if the names were read as mathematics
    assert ax.get_xlabel() == r"$\bad$"


@pytest.mark.parametrize(
    ("d", "form"), [(5, np.array), (300, np.array), (9, scipy.sparse.csr_array)]
)
def test_more_columns_are_projected_on_principal_components(ax, d, form):
    X = blobs(d)
    result = kj.kmeans(X, 4, random_state=0)
    kj.plot.clusters(form(X), result, ax=ax)
    pca = PCA(2, svd_solver="full").fit(X)
    np.testing.assert_allclose(abs(drawn(ax)[1]), abs(pca.transform(result.centers)), atol=1e-6)
    assert f"{pca.explained_variance_ratio_[0]:.0%}" in ax.get_xlabel()


def test_a_sample_of_many_rows_keeps_the_smallest_cluster(ax):
    X = np.vstack([blobs(2, 20_000), [[1000, 1000]]])
    kj.plot.clusters(X, kj.kmeans(X, 5, random_state=0), max_points=200, ax=ax)
    points = drawn(ax)[0]
    assert len(points) < 300
    assert [1000, 1000] in points.tolist()


def test_one_column_and_an_estimator_on_new_axes():
    X = blobs(1)
    ax = kj.plot.clusters(X, kj.KMeans(3, random_state=0).fit(X))
    assert drawn(ax)[1][:, 1].tolist() == [0, 1, 2]
    pyplot.close(ax.figure)


def test_convergence(ax):
    result = kj.kmeans(blobs(2), 9, random_state=0)
    shifts = kj.plot.convergence(result, ax=ax).lines[0].get_ydata()
    assert shifts.tolist() == [step.shift for step in result.history]


def test_silhouettes_are_measured_where_the_fit_was(ax):
    X = blobs(2) * [1, 1000]
    result = kj.kmeans(X, 4, standardize=True, random_state=0)
    mean = kj.plot.silhouettes(X, result, ax=ax).lines[0].get_xdata()[0]
    assert mean == pytest.approx(kj.silhouette_score((X - X.mean(0)) / X.std(0), result.labels))


def test_choice_of_k(ax):
    selection = kj.choose_k(blobs(3), range(2, 7), random_state=0)
    curve, best = kj.plot.choice_of_k(selection, "inertia", ax=ax).lines
    assert np.array_equal(curve.get_ydata(), selection.inertia)
    assert best.get_xdata()[0] == selection.best_k
    with pytest.raises(ValueError, match="davies_bouldin"):
        kj.plot.choice_of_k(selection, "elbow", ax=ax)


@pytest.mark.parametrize("arguments", ["fit -k 1", "fit -k 4", "choose-k -k 2-4"])
def test_the_command_draws(command, customers, arguments):
    command.text(*arguments.split(), customers, "--plot", "plot.png")
    with Image.open("plot.png") as picture:
        assert len(picture.getcolors(2**24)) > 100
