import pickle

import numpy as np
import pandas as pd
import pytest
import reference
import scipy.sparse
from sklearn import metrics

import kmeans_jit as kj
from kmeans_jit import selection as module


def choose(X, ks, **options):
    return kj.choose_k(X, ks, **{"random_state": 0, "n_threads": 1, **options})


def ring(k, each):
    angles = np.tile(2 * np.pi * np.arange(k) / k, each)
    noise = np.random.default_rng(0).standard_normal((k * each, 2))
    return 1.5 * k * np.c_[np.cos(angles), np.sin(angles)] + noise


@pytest.mark.parametrize("refine", [True, False])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csr_array])
def test_the_table_is_scikit_learns_for_the_fits_it_returns(container, metric, refine):
    X = reference.blobs(400, 4, 5, spread=2)
    selection = choose(container(X), [7, 2, 3, 3, 20], metric=metric, refine=refine)
    assert selection.ks.tolist() == list(selection) == [2, 3, 7, 20]
    rows = reference.unit_rows(X) if metric == "cosine" else X
    for line in pd.DataFrame(selection.table).itertuples(index=False):
        fit = selection[line.k]
        assert fit.labels.dtype == np.int32
        np.testing.assert_array_equal(fit.labels, reference.nearest(rows, fit.centers))
        expected = (
            reference.inertia(rows, fit.centers) / (2 if metric == "cosine" else 1),
            metrics.silhouette_score(X, fit.labels, metric=metric),
            metrics.calinski_harabasz_score(rows, fit.labels),
            metrics.davies_bouldin_score(rows, fit.labels),
        )
        assert line[1:] == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("ks", [range(2, 41), [5, 29, 30, 31, 60]])
def test_finds_the_true_k_on_a_curve_that_only_falls(ks):
    X = ring(30, 30)
    selection = choose(X, ks)
    assert selection.best_k == 30
    assert (np.diff(selection.inertia) < 0).all()
    assert selection[30].inertia <= reference.inertia(X, X.reshape(30, 30, 2).mean(axis=0)) * 1.0001


def test_groups_of_clusters_do_not_hide_their_members():
    X = np.concatenate([ring(4, 100), ring(4, 100) + 60])
    selection = choose(X, range(2, 13))
    assert selection.ks[selection.silhouette.argmax()] == 2
    assert selection.best_k == 8


def test_a_large_table_is_sampled_repeatably_and_says_so():
    X = ring(6, 7000)
    selection = choose(X, range(4, 9), silhouette_size=500)
    assert (selection.best_k, selection.silhouette_rows) == (6, 500)
    assert "500 sampled rows" in repr(selection)
    assert selection[6].inertia == pytest.approx(reference.inertia(X, selection[6].centers))
    again = choose(X, range(4, 9), silhouette_size=500, n_threads=3)
    np.testing.assert_equal(again.table, selection.table)
    assert choose(X[:700], [6], silhouette_size=None).silhouette_rows == 700


def test_rows_of_no_weight_count_for_nothing_and_the_weights_have_no_unit():
    X, weights = ring(5, 40), np.random.default_rng(0).uniform(1, 2, 200)
    expected = choose(X, [5], sample_weight=weights)
    padded = choose(np.r_[X, X[:50] + 99], [5], sample_weight=np.r_[8 * weights, np.zeros(50)])
    assert padded.silhouette_rows == 200
    assert padded.inertia == pytest.approx(8 * expected.inertia)
    for name in ("silhouette", "calinski_harabasz", "davies_bouldin"):
        assert padded.table[name] == pytest.approx(expected.table[name])


def test_whole_weights_act_as_repeated_rows():
    X, counts = ring(5, 40), np.arange(200) % 3 + 1
    weighted, repeated = choose(X, [5], sample_weight=counts), choose(X.repeat(counts, axis=0), [5])
    assert weighted.inertia == pytest.approx(repeated.inertia)
    assert weighted.davies_bouldin == pytest.approx(repeated.davies_bouldin)
    assert weighted.silhouette == pytest.approx(repeated.silhouette, abs=0.01)


def test_standardize_scores_scaled_rows_and_reports_original_centres():
    X = ring(5, 40) * [1000, 1]
    selection = choose(pd.DataFrame(X, columns=["a", "b"]), range(2, 8), standardize=True)
    fit = selection[selection.best_k]
    assert (selection.best_k, fit.columns) == (5, ("a", "b"))
    np.testing.assert_allclose(fit.centers[0], X[fit.labels == 0].mean(axis=0))
    expected = metrics.silhouette_score(X / X.std(axis=0), fit.labels)
    assert selection.silhouette[3] == pytest.approx(expected)


def test_undefined_scores_are_nan_and_never_win():
    X = [[0.0], [1.0], [10.0], [11.0]]
    selection = choose(X, range(1, 5))
    assert selection.inertia == pytest.approx([101, 1, 0.5, 0])
    for scores in (selection.silhouette, selection.calinski_harabasz, selection.davies_bouldin):
        assert np.isnan(scores).tolist() == [True, False, False, True]
    assert selection.best_k == 2
    assert choose(X, [1, 4]).best_k == 1


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_more_clusters_than_distinct_rows(metric):
    with pytest.warns(kj.ConvergenceWarning, match="Only 3 distinct clusters were found for k=4"):
        selection = choose(np.eye(3).repeat(10, axis=0), range(2, 7), metric=metric)
    assert selection.best_k == 3
    assert selection.inertia[1:].tolist() == [0] * 4
    np.testing.assert_allclose(np.linalg.norm(selection[6].centers, axis=1), 1)


def test_labels_too_many_to_keep_are_worked_out_again(monkeypatch):
    X = ring(5, 40)
    kept = pickle.loads(pickle.dumps(choose(X, range(2, 7))))
    monkeypatch.setattr(module, "_KEPT_LABEL_BYTES", 0)
    dropped = choose(X, range(2, 7))
    np.testing.assert_array_equal(dropped[4].labels, kept[4].labels)
    X[:] = 0
    with pytest.raises(ValueError, match="X has changed"):
        dropped[4]


def test_text_and_html_forms():
    selection = choose(ring(3, 20), range(2, 5))
    lines = str(selection).splitlines()
    assert lines[0].split() == ["k", "inertia", "silhouette", "Calinski-Harabasz", "Davies-Bouldin"]
    assert [line.endswith("best") for line in lines[1:4]] == [False, True, False]
    assert lines[4] == f"best k = 3, by {selection.rule}"
    assert selection._repr_html_().count("<tr>") == 4
    with pytest.raises(KeyError, match=r"k=9 was not fitted.*\[2, 3, 4\]"):
        selection[9]


@pytest.mark.parametrize(
    ("ks", "options", "error", "message"),
    [
        (5, {}, TypeError, "such as range"),
        ([], {}, ValueError, "ks is empty"),
        ([0, 2], {}, ValueError, "Each of ks must be an integer of at least 1, not 0"),
        ([2.5], {}, ValueError, "not 2.5"),
        ([2, 61], {}, ValueError, "n_samples=60 should be >= n_clusters=61"),
        ([2, 20], {"silhouette_size": 10}, ValueError, "too small to score 20 clusters"),
        ([2], {"silhouette_size": 0}, ValueError, "silhouette_size must be"),
        ([2], {"refine": "yes"}, ValueError, "refine must be True or False"),
    ],
)
def test_bad_arguments_are_named(ks, options, error, message):
    with pytest.raises(error, match=message):
        choose(ring(3, 20), ks, **options)
