"""A file is clustered in blocks, within the memory limit."""

import threading
import tracemalloc

import h5py
import numpy as np
import pytest
import reference
import zarr

import kmeans_jit as kj
from kmeans_jit._kernels import memory
from kmeans_jit._sources import open_source
from kmeans_jit._sources.convert import Reading

X = reference.blobs(400_000, 11, 6)
LIMIT = 2 * 2**20  # less than the labels, the spare labels and the bounds


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stores")
    np.save(folder / "rows.npy", X)
    np.save(folder / "columns.npy", np.asfortranarray(X))
    with h5py.File(folder / "rows.h5", "w") as file:
        yield {
            "mapped": np.load(folder / "rows.npy", mmap_mode="r"),
            "mapped by columns": np.load(folder / "columns.npy", mmap_mode="r"),
            "Zarr": zarr.create_array(folder / "z", data=X, chunks=(2900, 11), compressors=None),
            "HDF5": file.create_dataset("rows", data=X),
        }


class Watched:
    """A stored array that notes who reads what."""

    shape, dtype, chunks = X.shape, X.dtype, (1000, 11)

    def __init__(self):
        self.reads = []

    def __getitem__(self, rows):
        self.reads.append((rows, threading.current_thread()))
        return X[rows].copy()


@pytest.mark.parametrize(
    ("name", "metric"),
    [
        ("mapped", "euclidean"),
        ("mapped", "cosine"),
        ("mapped by columns", "euclidean"),
        ("Zarr", "euclidean"),
        ("HDF5", "cosine"),
    ],
)
def test_the_bits_of_memory_within_the_limit(stores, name, metric, monkeypatch):
    monkeypatch.setattr("kmeans_jit._sources.local._MOST_BLOCK_ROWS", 10_000)
    options = {"init": "k-means||", "metric": metric, "random_state": 0, "max_iter": 3}
    expected = kj.kmeans(X, 8, **options)
    kj.kmeans(X[:3000], 8, **options)  # so that no compiling is traced
    tracemalloc.start()
    try:
        result = kj.kmeans(stores[name], 8, memory_limit=LIMIT, n_threads=1, **options)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 2 * LIMIT
    assert np.array_equal(result.labels, expected.labels)
    assert np.array_equal(result.centers, expected.centers)


def test_blocks_are_whole_chunks_and_are_read_ahead():
    stored = Watched()
    with open_source(stored, None, Reading(), LIMIT) as source:
        assert sum(source.map(lambda block: len(block.rows.values))) == len(X)
    assert all(rows.start % 1000 == 0 for rows, _ in stored.reads)
    assert [thread for _, thread in stored.reads].count(threading.current_thread()) == 1
    assert not any(thread.is_alive() for _, thread in stored.reads[1:])


def test_a_store_that_fits_is_read_once():
    stored = Watched()
    kj.kmeans(stored, 8, random_state=0, max_iter=3)
    assert [rows for rows, _ in stored.reads] == [slice(None)]


def test_a_failed_read_is_raised():
    class Failing(Watched):
        def __getitem__(self, rows):
            if isinstance(rows, slice) and rows.start > 300_000:
                raise OSError("the disk is gone")
            return X[rows]

    with pytest.raises(OSError, match="the disk is gone"):
        kj.kmeans(Failing(), 3, memory_limit=LIMIT)


@pytest.mark.parametrize(
    ("name", "machine", "memory_limit", "init"),
    [
        ("mapped", 2**40, LIMIT, "k-means++"),
        ("mapped", X.nbytes, None, "k-means||"),
        ("HDF5", 2**40, None, "k-means++"),
        ("HDF5", 2**40, X.nbytes // 2, "k-means||"),
    ],
)
def test_the_default_seeding(stores, name, machine, memory_limit, init, monkeypatch):
    monkeypatch.setattr("kmeans_jit._sources.local.physical_memory", lambda: machine)
    result = kj.kmeans(stores[name], 8, random_state=0, max_iter=1, memory_limit=memory_limit)
    expected = kj.kmeans(X, 8, random_state=0, max_iter=1, init=init)
    assert np.array_equal(result.centers, expected.centers)


@pytest.mark.parametrize(("limit", "applies"), [("1048576\n", True), ("max\n", False)])
def test_a_containers_memory_limit_counts(limit, applies, tmp_path, monkeypatch):
    (tmp_path / "memory.max").write_text(limit)
    monkeypatch.setattr(memory, "_CONTAINER_LIMITS", [tmp_path / "memory.max", tmp_path / "none"])
    assert (memory.physical_memory.__wrapped__() == 2**20) == applies
