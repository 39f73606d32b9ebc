"""Stopping, history, results, standardizing and the cosine metric."""

import numpy as np
import pandas as pd
import pytest
import reference
import scipy.sparse

import kmeans_jit as kj

X = reference.blobs(600, 3, 5, spread=1.5)


def test_history_and_callback_tell_each_iteration():
    seen = []
    result = kj.kmeans(X, 4, init=X[:4], tol=0, callback=seen.append)
    assert [record._replace(centers=None) for record in seen] == result.history
    assert [record.iteration for record in seen] == list(range(1, result.n_iter + 1))
    centers, labels = X[:4], np.full(len(X), -1)
    for record in seen:
        assert record.moved == (reference.nearest(X, centers) != labels).sum()
        assert record.inertia == pytest.approx(reference.inertia(X, centers))
        assert record.shift == pytest.approx(np.linalg.norm(record.centers - centers, axis=1).sum())
        centers, labels = record.centers, reference.nearest(X, centers)


def test_a_callback_can_stop_the_run():
    result = kj.kmeans(X, 4, init=X[:4], callback=lambda record: record.iteration == 2)
    assert (result.n_iter, result.converged) == (2, False)
    assert np.array_equal(result.labels, reference.nearest(X, result.centers))


def test_a_callback_may_itself_fit():
    def fit_another(_):
        kj.kmeans(X, 2, random_state=5)

    plain, nested = (
        kj.kmeans(X, 9, n_init=3, random_state=1, callback=c) for c in (None, fit_another)
    )
    assert np.array_equal(plain.centers, nested.centers)


def test_epsilon_replaces_tol():
    result = kj.kmeans(X, 4, init=X[:4], epsilon=0.1, tol=1e9)
    *earlier, last = (record.shift for record in result.history)
    assert result.converged
    assert 0 < last < 0.1 <= min(earlier)


def test_a_callable_init_sees_the_users_rows():
    frame = pd.DataFrame(X)

    def init(given, k, random_state):
        assert given is frame
        return given.sample(k, random_state=random_state)

    assert kj.kmeans(frame, 3, init=init, random_state=0).sizes.all()


def test_groups_keep_their_kind():
    frame = pd.DataFrame(X, columns=list("abc"), index=np.arange(600) * 7)
    result = kj.kmeans(frame, 3, random_state=0)
    for j in range(3):
        pd.testing.assert_frame_equal(result.groups(frame)[j], frame[result.labels == j])
        assert np.array_equal(result.groups(X)[j], X[result.labels == j])
        assert np.array_equal(
            result.groups(scipy.sparse.coo_array(X))[j].toarray(), X[result.labels == j]
        )
    with pytest.raises(ValueError, match="5 rows, but 600"):
        result.groups(X[:5])


def test_predict_matches_columns_by_name():
    frame = pd.DataFrame(X, columns=list("abc"))
    result = kj.kmeans(frame, 3, random_state=0)
    assert np.array_equal(result.predict(frame[list("cab")].assign(note="x")), result.labels)
    with pytest.raises(ValueError, match=r"lacks columns.*'b'"):
        result.predict(frame[list("ac")])


def test_text_and_html_forms():
    result = kj.kmeans(pd.DataFrame({"<b>": [0.0, 2, 10]}), 2, init=[[0], [10]])
    assert (
        repr(result)
        == "<KMeansResult: 2 clusters of 3 × 1 points, inertia 2, converged after 2 iterations>"
    )
    assert "&lt;b&gt;" in result._repr_html_()
    assert "<b>" not in result._repr_html_()


def test_progress_never_goes_into_a_pipe(capsys):
    kj.kmeans(X, 3, verbose=1)
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("convert", [np.asarray, scipy.sparse.csr_array])
def test_standardize_takes_and_reports_raw_units(convert):
    raw = np.column_stack([np.where(X > 0, X, 0) * [1, 1e3, 1e-3], np.full(600, 0.1)])
    weights = np.arange(600) % 3 / 7
    mean = np.average(raw, axis=0, weights=weights)
    scale = np.append(np.sqrt(np.average((raw - mean) ** 2, axis=0, weights=weights))[:3], 1)
    result = kj.kmeans(convert(raw), 4, standardize=True, sample_weight=weights, init=raw[:4])
    expected = kj.kmeans(
        (raw - mean) / scale, 4, sample_weight=weights, init=(raw[:4] - mean) / scale
    )
    assert np.array_equal(result.labels, expected.labels)
    np.testing.assert_allclose(result.centers, expected.centers * scale + mean, atol=1e-12)
    assert result.inertia == pytest.approx(expected.inertia)
    assert np.array_equal(result.predict(convert(raw)), result.labels)


@pytest.mark.parametrize("algorithm", ["lloyd", "hamerly", "elkan"])
@pytest.mark.parametrize("convert", [np.asarray, scipy.sparse.csr_array])
def test_cosine_is_spherical_kmeans(algorithm, convert):
    rows = reference.blobs(900, 35, 6, spread=0.5)
    centers, labels, n_iter = reference.lloyd(rows, rows[:8], spherical=True)
    result = kj.kmeans(convert(rows), 8, init=rows[:8], metric="cosine", tol=0, algorithm=algorithm)
    assert (result.labels.tolist(), result.n_iter) == (labels.tolist(), n_iter)
    np.testing.assert_allclose(result.centers, centers, atol=1e-12)
    distances = 1 - reference.unit_rows(rows) @ centers.T
    np.testing.assert_allclose(result.transform(convert(rows)), distances, atol=1e-12)
    np.testing.assert_allclose(result.nearest(convert(rows))[1], distances.min(axis=1), atol=1e-12)
    assert result.inertia == pytest.approx(distances.min(axis=1).sum())


@pytest.mark.parametrize(("dtype", "most"), [("f8", 900), ("f4", 110)])
def test_cosine_ignores_the_length_of_rows(dtype, most):
    rows = X.astype(dtype)
    scaled = (rows * 2.0 ** np.random.default_rng(0).integers(-most, most, (600, 1))).astype(dtype)
    plain, result = (kj.kmeans(data, 5, metric="cosine", random_state=0) for data in (rows, scaled))
    assert (result.labels.tolist(), result.n_iter) == (plain.labels.tolist(), plain.n_iter)
    assert np.array_equal(result.centers, plain.centers)


@pytest.mark.parametrize("algorithm", ["lloyd", "hamerly", "elkan"])
@pytest.mark.parametrize("convert", [np.asarray, scipy.sparse.csr_array])
def test_rows_of_zeros_move_no_center(algorithm, convert):
    padded = convert(np.vstack([np.zeros((2, 3)), X]))
    options = {"metric": "cosine", "random_state": 0, "algorithm": algorithm}
    with pytest.warns(UserWarning, match="2 of 602 rows are all zeros") as caught:
        result = kj.kmeans(padded, 4, **options)
    plain = kj.kmeans(X, 4, **options)
    assert len(caught) == 1
    np.testing.assert_allclose(result.centers, plain.centers)
    assert result.inertia == pytest.approx(plain.inertia)
    assert result.labels[:2].tolist() == result.predict(padded)[:2].tolist() == [0, 0]
    assert result.transform(padded)[0].tolist() == [1] * 4


def test_cosine_refuses_what_has_no_direction():
    with pytest.raises(ValueError, match="all zeros"):
        kj.kmeans(np.zeros((4, 2)), 2, metric="cosine")
    with pytest.raises(ValueError, match="init has a centre of all zeros"):
        kj.kmeans(X, 1, metric="cosine", init=[[0, 0, 0]])
    opposite = kj.kmeans([[1, 0], [-1, 0]], 1, metric="cosine", init=[[0, 2]])
    assert opposite.centers.tolist() == [[0, 1]]
