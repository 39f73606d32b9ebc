"""However the rows are held, the result is that of the plain array."""

import pickle

import h5py
import numpy as np
import pandas as pd
import polars as pl
import pytest
import reference
import scipy.sparse
import zarr

import kmeans_jit as kj

PLAIN = (reference.blobs(700, 11, 6) * 3).round()


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def assert_same(result, expected):
    assert np.array_equal(result.labels, expected.labels)
    assert np.array_equal(result.centers, expected.centers)
    assert (result.inertia, result.n_iter) == (expected.inertia, expected.n_iter)


CONTAINERS = {
    "read-only": read_only,
    "Fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "reversed": lambda X: X[::-1].copy()[::-1],
    "big-endian": lambda X: X.astype(">f8"),
    "unaligned": lambda X: np.frombuffer(b"_" + X.tobytes(), offset=1).reshape(X.shape),
    "int64": lambda X: X.astype(np.int64),
    "int16": lambda X: X.astype(np.int16),
    "int8": lambda X: X.astype(np.int8),
    "float16": lambda X: X.astype(np.float16),
    "long double": lambda X: X.astype(np.longdouble),
    "objects": lambda X: X.astype(object),
    "tuples": lambda X: [tuple(row) for row in X.tolist()],
    "unmasked": np.ma.masked_invalid,
    "pandas": pd.DataFrame,
    "nullable pandas": lambda X: pd.DataFrame(X).convert_dtypes(),
    "mixed pandas": lambda X: pd.DataFrame(X).astype({0: int, 1: "float32"}),
    "Polars": pl.DataFrame,
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_dense_containers(name):
    X, weights = CONTAINERS[name](PLAIN), read_only(np.arange(1400.0) % 5)[::2]
    result = kj.kmeans(X, 7, random_state=0, sample_weight=weights)
    assert_same(result, kj.kmeans(PLAIN, 7, random_state=0, sample_weight=weights.copy()))
    assert np.array_equal(result.predict(X), result.labels)
    assert np.array_equal(np.asarray(X, float), PLAIN)


def test_booleans():
    assert_same(
        kj.kmeans(PLAIN > 0, 4, random_state=0), kj.kmeans((PLAIN > 0) * 1.0, 4, random_state=0)
    )


def test_hidden_or_missing_cells_are_errors():
    with pytest.raises(ValueError, match=r"masked cells, the first at \(1, 0\)"):
        kj.kmeans(np.ma.masked_equal([[1, 2], [-9, 3]], -9), 1)
    with pytest.raises(ValueError, match="NaN at row 1, column 0"):
        kj.kmeans(pd.DataFrame({"a": pd.array([1, None]), "b": [1.0, 2.0]}), 1)
    with pytest.raises(ValueError, match=r"only numbers.*'x'"):
        kj.kmeans(pd.DataFrame({"a": ["x", "y"], "b": [1.0, 2.0]}), 1)


@pytest.mark.parametrize(("fitted", "given"), [("f4", "f8"), ("f8", "f4")])
def test_predict_in_the_other_precision(fitted, given):
    result = kj.kmeans(PLAIN.astype(fitted), 5, random_state=0)
    assert (result.centers.dtype, result.labels.dtype) == (fitted, np.int32)
    assert np.array_equal(result.predict(PLAIN.astype(given)), result.labels)


def test_a_pickle_from_a_larger_machine_loaded_read_only():
    model = kj.KMeans(5, random_state=0, n_threads=512).fit(PLAIN)
    buffers = []
    data = pickle.dumps(model, protocol=5, buffer_callback=buffers.append)
    loaded = pickle.loads(data, buffers=[buffer.raw().tobytes() for buffer in buffers])
    assert not loaded.cluster_centers_.flags.writeable
    assert np.array_equal(loaded.predict(PLAIN), model.labels_)


def as_memmap(X, folder):
    np.save(folder / "rows.npy", X)
    return np.load(folder / "rows.npy", mmap_mode="r")


def as_zarr(X, folder):
    return zarr.create_array(folder / "rows.zarr", data=X, chunks=(300, 4))


def as_hdf5(X, folder):
    return h5py.File(folder / "rows.h5", "w").create_dataset("rows", data=X)


STORES = [
    as_memmap,
    as_zarr,
    as_hdf5,
    lambda X, folder: as_memmap(np.asfortranarray(X), folder),
    lambda X, folder: np.asfortranarray(X),
]


@pytest.mark.parametrize("store", STORES)
@pytest.mark.parametrize("memory_limit", [None, 700_000, 0])
def test_blocks_give_the_bits_of_memory(store, memory_limit, tmp_path, monkeypatch):
    monkeypatch.setattr("kmeans_jit._sources.local._BLOCK_BYTES", 200_000)
    X = reference.blobs(9001, 11, 6)
    stored = store(X, tmp_path)
    start = np.vstack([X[:6], X[:1]])  # one cluster starts empty
    for options in ({"init": start}, {"init": "k-means++", "sample_weight": np.arange(9001) % 3}):
        options = {"n_clusters": 7, "random_state": 0, "max_iter": 8, **options}
        result = kj.kmeans(stored, memory_limit=memory_limit, **options)
        assert_same(result, kj.kmeans(X, **options))
    assert np.array_equal(result.predict(stored), result.labels)
    assert np.array_equal(result.groups(stored)[2], X[result.labels == 2])


def test_a_fault_in_a_later_block_is_named_by_its_row_in_the_file(tmp_path):
    X = reference.blobs(3000, 4, 3)
    X[2900, 1] = np.nan
    with pytest.raises(ValueError, match="row 2900, column 1"):
        kj.kmeans(as_hdf5(X, tmp_path), 3, memory_limit=0)


def with_long_indices(X):
    X = scipy.sparse.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def unsorted_and_repeated(X):
    X = scipy.sparse.csr_array(X[:, ::-1])
    parts = (X.data.repeat(2) / 2, (X.shape[1] - 1 - X.indices).repeat(2), X.indptr * 2)
    return scipy.sparse.csr_array(parts, shape=X.shape)


SPARSE = [
    *(
        getattr(scipy.sparse, name)
        for name in ("csr_matrix", "csr_array", "csc_array", "coo_matrix", "lil_array")
    ),
    lambda X: scipy.sparse.csr_array(X.astype(int)),
    with_long_indices,
    unsorted_and_repeated,
]


@pytest.mark.parametrize("convert", SPARSE)
@pytest.mark.parametrize("d", [11, 300])
def test_sparse_rows_give_the_dense_result(convert, d):
    dense = (reference.blobs(400, d, 5) * 300).round()
    dense[np.abs(dense) < 1500] = 0
    X = convert(dense)
    before = pickle.dumps(X.tocoo(copy=True).data)
    options = {"random_state": 0, "sample_weight": np.arange(400) % 4}
    result, expected = kj.kmeans(X, 7, **options), kj.kmeans(dense, 7, **options)
    assert (result.labels.tolist(), result.n_iter) == (expected.labels.tolist(), expected.n_iter)
    np.testing.assert_allclose(result.centers, expected.centers, atol=1e-9)
    assert result.inertia == pytest.approx(expected.inertia, rel=1e-11)
    np.testing.assert_allclose(result.transform(X), expected.transform(dense), atol=1e-7)
    assert pickle.dumps(X.tocoo(copy=True).data) == before


def test_sparse_rows_are_never_made_dense():
    n, d = 200_000, 500_000  # 800 GB if they were
    X = scipy.sparse.csr_array((np.ones(n), np.arange(n) % 2 * 77, np.arange(n + 1)), shape=(n, d))
    result = kj.kmeans(X, 2, random_state=0)
    assert (result.sizes.tolist(), result.inertia) == ([n // 2] * 2, 0)


def test_sparse_labels_match_predict_after_a_refill():
    X = scipy.sparse.csr_array([[1.0], [2], [3]])
    result = kj.kmeans(X, 3, init=[[4], [0], [1]], tol=0)
    assert result.labels.tolist() == result.predict(X).tolist()
    assert result.sizes.all()


def test_sparse_rows_far_from_zero():
    dense = reference.blobs(500, 200, 4) * (np.arange(200) < 6) + 1e9 * (np.arange(200) == 0)
    result = kj.kmeans(scipy.sparse.csr_array(dense), 6, random_state=0)
    expected = kj.kmeans(dense, 6, random_state=0)
    assert np.array_equal(result.labels, expected.labels)
    assert result.inertia == pytest.approx(expected.inertia, rel=1e-9)


@pytest.mark.parametrize("layout", ["csr", "csc", "coo"])
@pytest.mark.parametrize("index", [10**6, -1])
def test_a_sparse_index_out_of_range(layout, index):
    X = scipy.sparse.eye(5, format=layout)
    (X.col if layout == "coo" else X.indices)[2] = index
    with pytest.raises(ValueError, match="damaged"):
        kj.kmeans(X, 2)


def test_sparse_nan_is_named():
    with pytest.raises(ValueError, match="NaN at row 2, column 1"):
        kj.kmeans(scipy.sparse.csr_array([[1, 0], [0, 0], [0, np.nan]]), 2)


def test_centers_that_cannot_fit_in_memory_are_refused():
    X = scipy.sparse.csr_array(([1.0, 2.0], [0, 5], [0, 1, 2]), shape=(2, 2**40))
    with pytest.raises(MemoryError, match="2 centres of 1,099,511,627,776 columns"):
        kj.kmeans(X, 2)


def test_columns_that_are_named_like_attributes():
    names = ["column_names", "chunks", "columns", "mask", "iloc", "dtype", *"abcde"]
    table = pd.DataFrame(PLAIN, columns=names)
    result = kj.kmeans(table, 7, random_state=0)
    assert result.columns == tuple(names)
    assert np.array_equal(result.predict(table[names[::-1]]), result.labels)


@pytest.mark.parametrize("standardize", [False, True])
def test_rows_that_are_converted_on_several_threads(standardize):
    X = (reference.blobs(300_001, 5, 6) * 9).round()
    options = {"random_state": 0, "max_iter": 3, "standardize": standardize}
    result = kj.kmeans(np.asfortranarray(X, np.int32), 4, n_threads=3, **options)
    assert_same(result, kj.kmeans(X, 4, n_threads=1, **options))
