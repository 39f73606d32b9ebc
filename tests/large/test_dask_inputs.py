"""On any scheduler and for any chunking, a Dask collection gives the result of the plain array."""

import dask
import dask.array as da
import dask.bag
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import reference
import scipy.sparse

import kmeans_jit as kj

pytestmark = pytest.mark.usefixtures("scheduler")

X = reference.blobs(6000, 11, 6)
START = np.vstack([X[:6], X[:1]])  # one cluster starts empty
WEIGHTS = np.arange(6000.0) % 4
NAMES = [f"x{t}" for t in range(11)]
UNEVEN = ((0, 2000, 1, 0, 1499, 2500, 0), (11,))


def spread(array=X, chunks=1500):
    return da.from_array(array, chunks=chunks)


def frame():
    return dd.from_pandas(pd.DataFrame(X, columns=NAMES), npartitions=5)


def fit(data, **options):
    return kj.kmeans(data, 7, **{"init": START, "max_iter": 5, "random_state": 0, **options})


def assert_same(result, expected):
    assert isinstance(result.labels, da.Array)
    assert np.array_equal(result.labels.compute(), expected.labels)
    assert result.centers.dtype == expected.centers.dtype
    tolerance = 1e-12 if expected.centers.dtype == np.float64 else 1e-6
    np.testing.assert_allclose(result.centers, expected.centers, tolerance, tolerance)
    assert result.inertia == pytest.approx(expected.inertia, rel=tolerance)
    assert (result.n_iter, result.sizes.tolist()) == (expected.n_iter, expected.sizes.tolist())


def of_unknown_size():
    padded = spread(np.vstack([X[:100], np.full((2000, 11), np.nan), X[100:]]), 900)
    return padded[~da.isnan(padded[:, 0])]


CHUNKINGS = {
    "one chunk": lambda: spread(chunks=-1),
    "persisted": lambda: spread().persist(),
    "uneven and empty": lambda: spread(chunks=UNEVEN),
    "tiny": lambda: spread(chunks=70),
    "by columns": lambda: spread(chunks=(2500, (4, 0, 7))),
    "transposed": lambda: spread(X.T.copy(), (11, 1500)).T,
    "of unknown size": of_unknown_size,
    "DataFrame": frame,
}


@pytest.mark.parametrize("name", CHUNKINGS)
def test_chunkings(name):
    data = CHUNKINGS[name]()
    result = fit(data)
    assert_same(result, fit(X))
    assert np.array_equal(result.predict(data).compute(), result.labels.compute())


@pytest.mark.parametrize("algorithm", ["lloyd", "hamerly", "elkan", "boxes"])
def test_each_algorithm_keeps_its_state_between_tasks(algorithm):
    few = X[:, :3].copy()
    options = {"init": few[:7], "max_iter": 12, "tol": 0}
    assert_same(fit(spread(few), algorithm=algorithm, **options), fit(few, **options))


def test_seeding_in_boxes():
    rows, options = reference.blobs(9000, 2, 6), {"init": "k-means++"}
    assert_same(fit(spread(rows, 3000), **options), fit(rows, **options))


@pytest.mark.parametrize("algorithm", ["hamerly", "elkan"])
def test_wide_rows(algorithm):
    rows = reference.blobs(6000, 80, 9, spread=0.4)
    options = {"init": "k-means++", "algorithm": algorithm, "max_iter": 8}
    assert_same(fit(spread(rows), **options), fit(rows, **options))


@pytest.mark.parametrize("dtype", ["f4", "i8"])
def test_types(dtype):
    assert_same(fit(spread(X.astype(dtype))), fit(X.astype(dtype)))


def test_chunks_are_believed_over_the_declared_type():
    assert_same(fit(spread().map_blocks(np.copy, meta=np.empty((0, 0), int))), fit(X))


def test_parquet(tmp_path):
    table = pd.DataFrame(X, columns=NAMES).assign(x0=X[:, 0].round().astype(int), weight=WEIGHTS)
    dd.from_pandas(table, npartitions=4).to_parquet(tmp_path)
    stored = dd.read_parquet(tmp_path)
    stored, table = stored[stored.x1 > -3], table[table.x1 > -3]
    result = fit(stored[NAMES], sample_weight=stored.weight)
    assert_same(result, fit(table[NAMES], sample_weight=table.weight))
    assert result.columns == tuple(NAMES)
    labelled = stored.assign(cluster=result.predict(stored)).compute()
    assert np.array_equal(labelled.cluster, result.predict(table))


@pytest.mark.parametrize("kind", ["array", "Dask array", "number"])
def test_weights(kind):
    plain = 2.5 if kind == "number" else WEIGHTS
    weights = spread(WEIGHTS.astype(int), ((7, 0, 3993, 2000),)) if kind == "Dask array" else plain
    assert_same(fit(spread(chunks=UNEVEN), sample_weight=weights), fit(X, sample_weight=plain))


def test_cosine_with_rows_of_zeros():
    rows = X * (np.arange(6000) % 1000 != 999)[:, None]
    with pytest.warns(UserWarning, match="6 of 6000 rows are all zeros"):
        results = fit(spread(rows), metric="cosine"), fit(rows, metric="cosine")
    assert_same(*results)


@pytest.mark.parametrize("chunks", [UNEVEN, (2500, 6)])
def test_sparse_blocks(chunks):
    rows = X * (np.abs(X) > 2)
    sparse = spread(rows, chunks).map_blocks(scipy.sparse.csr_matrix)
    assert_same(fit(sparse, sample_weight=WEIGHTS), fit(rows, sample_weight=WEIGHTS))


def test_blocks_of_the_sparse_package():
    rows, convert = X * (np.abs(X) > 2), pytest.importorskip("sparse").COO
    assert_same(fit(spread(rows).map_blocks(convert)), fit(rows))


@pytest.mark.parametrize(
    "options",
    [
        {"init": "k-means||", "sample_weight": WEIGHTS},
        {"init": "k-means++"},
        {"init": "random", "n_init": 3, "sample_weight": WEIGHTS},
        {"standardize": True},
        {"memory_limit": 0},
    ],
    ids=lambda options: str(next(iter(options.items()))),
)
def test_options(options):
    assert_same(fit(spread(chunks=UNEVEN), **options), fit(X, **options))


def test_the_estimator_seeds_in_a_few_passes():
    model = kj.KMeans(7, random_state=0).fit(frame())
    assert_same(model.result_, kj.kmeans(X, 7, init="k-means||", random_state=0))
    assert model.feature_names_in_.tolist() == NAMES
    assert model.score(frame()) == pytest.approx(-model.inertia_)


def test_seeding_alone():
    centers, indices = kj.kmeans_plusplus(spread(chunks=UNEVEN), 4, random_state=0)
    assert np.array_equal(indices, kj.kmeans_plusplus(X, 4, random_state=0)[1])
    assert np.array_equal(centers, X[indices])


def test_a_model_answers_in_the_chunks_of_its_input():
    model, data = fit(X), spread(chunks=UNEVEN)
    (labels, distance), distances = model.nearest(data), model.transform(data)
    assert labels.chunks[0] == distance.chunks[0] == distances.chunks[0] == UNEVEN[0]
    squares = reference.squared_distances(X, model.centers)
    assert np.array_equal(labels.compute(), squares.argmin(axis=1))
    np.testing.assert_allclose(distance.compute() ** 2, squares.min(axis=1), atol=1e-9)
    np.testing.assert_allclose(distances.compute() ** 2, squares, atol=1e-9)
    assert model.score(data, WEIGHTS) == pytest.approx(model.score(X, WEIGHTS))


@pytest.mark.parametrize("name", ["uneven and empty", "of unknown size", "DataFrame"])
def test_groups(name):
    data = CHUNKINGS[name]()
    result = fit(data)
    group, rows = result.groups(data)[2].compute(), np.flatnonzero(result.labels.compute() == 2)
    assert np.array_equal(group, X[rows])
    assert name != "DataFrame" or np.array_equal(group.index, rows)
    with pytest.raises(ValueError, match="X has 9 rows, but 6000 were fitted"):
        result.groups(spread()[:9])


def with_value(array, index, value):
    array = array.copy()
    array[index] = value
    return spread(array)


BAD_CALLS = {
    "NaN at row 4567, column 3": lambda: fit(with_value(X, (4567, 3), np.nan)),
    "infinity at row 5000, column 0": lambda: fit(X).predict(with_value(X, (5000, 0), np.inf)),
    "is -1.0 for row 4000": lambda: fit(spread(), sample_weight=with_value(WEIGHTS, 4000, -1)),
    r"shape == \(5,\), expected \(6000,\)": lambda: fit(spread(), sample_weight=da.ones(5)),
    "sample_weight has 2 dimensions": lambda: fit(spread(), sample_weight=spread()),
    "Expected a 2-D array": lambda: fit(spread(WEIGHTS)),
    "has shape": lambda: fit(frame().x0),
    r"0 sample\(s\)": lambda: fit(spread()[spread()[:, 0] > 1e9]),
    r"0 feature\(s\)": lambda: fit(spread()[:, :0]),
    "only numbers": lambda: fit(frame().assign(x0="text")),
    "masked cells": lambda: fit(da.ma.masked_greater(spread(), 3)),
    "X has 3 features": lambda: fit(X).predict(spread()[:, :3]),
    "so large": lambda: fit(spread() * 1e164),
    "underflow": lambda: fit(spread() * 1e-140),
    "must be a Dask array or DataFrame, not a Bag": lambda: fit(dask.bag.range(9, 3)),
    "refine does not work on Dask": lambda: fit(spread(), refine=True),
    "batch_size.* does not work on Dask": lambda: fit(spread(), batch_size=100),
}


@pytest.mark.parametrize("message", BAD_CALLS)
def test_bad_input_is_named(message):
    with pytest.raises((ValueError, TypeError), match=message):
        BAD_CALLS[message]()
