"""What happens on the workers, and between them."""

import gc
import itertools
import math
import os
import pickle
import signal
import time

import dask
import dask.array as da
import numpy as np
import psutil
import pytest
import reference

import kmeans_jit as kj
from kmeans_jit._sources import open_source
from kmeans_jit._sources.convert import Reading
from kmeans_jit._sources.dask.steps import Sum, run_step

X = reference.blobs(40_000, 11, 30, spread=1.0)
OPTIONS = {"n_clusters": 12, "init": X[:12], "max_iter": 12, "tol": 0}


def spread():
    return da.from_array(X, chunks=(2500, 11))


def assert_same_bits(result, expected):
    assert np.array_equal(result.centers, expected.centers)
    assert (result.inertia, result.n_iter) == (expected.inertia, expected.n_iter)
    assert np.array_equal(result.labels.compute(), expected.labels.compute())


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_worker_that_is_killed_changes_nothing(own_client):
    options = {**OPTIONS, "algorithm": "elkan", "sample_weight": da.arange(len(X)) % 3}
    expected, killed = kj.kmeans(spread(), **options), []

    def kill_a_worker(record):
        if record.iteration == 6:
            held = own_client.has_what()
            victim = max(held, key=lambda worker: len(held[worker]))
            assert any("advance" in str(key) for key in held[victim])
            killed.append(own_client.run(os.getpid, workers=[victim])[victim])
            assert killed[0] in [child.pid for child in psutil.Process().children(recursive=True)]
            os.kill(killed[0], getattr(signal, "SIGKILL", signal.SIGTERM))

    assert_same_bits(kj.kmeans(spread(), callback=kill_a_worker, **options), expected)
    assert len(killed) == 1


def test_the_bits_do_not_depend_on_the_scheduler(client):
    options = {"n_clusters": 12, "random_state": 3, "max_iter": 6}
    on_the_cluster = kj.kmeans(spread(), **options)
    with dask.config.set(scheduler="synchronous"):
        alone = kj.kmeans(spread(), **options)
    assert_same_bits(on_the_cluster, alone)


def test_totals_are_the_same_in_any_order():
    terms = np.random.default_rng(0).standard_normal((5, 200)) * [[1e9], [1], [1e-3], [1e9], [7]]
    for order in itertools.permutations(terms):
        a, b, c, d, e = map(Sum, order)
        assert a.plus(b).plus(c.plus(d).plus(e)).rounded().tolist() == [*map(math.fsum, terms.T)]


def test_a_step_leaves_the_state_before_it_alone():
    kept = []

    def count(block):
        kept.append(block.array("count", np.int64))
        kept[-1][:] = 1

    def add_one(block):
        block.state["count"] += 1

    with open_source(spread(), None, Reading()) as source:
        source.map(count)
        before = source._progress
        source.map(add_one)
        assert all((state["count"] == 1).all() for p in before for state in p.reference.states)
        assert (source.collect("count") == 2).all().compute()


@pytest.mark.parametrize(("algorithm", "k"), [("auto", 5), ("boxes", 40), ("elkan", 12)])
def test_no_step_of_a_fit_writes_to_the_state_before_it(algorithm, k, monkeypatch):
    def checked(spans, order, before, *data):
        pickled = pickle.dumps(before)
        progress = run_step(spans, order, before, *data)
        assert pickle.dumps(before) == pickled
        return progress

    monkeypatch.setattr("kmeans_jit._sources.dask.steps.run_step", checked)
    rows = np.random.default_rng(0).random((20_000, 3))
    options = {"random_state": 0, "max_iter": 5, "algorithm": algorithm, "init": "k-means++"}
    with dask.config.set(scheduler="synchronous"):
        result = kj.kmeans(da.from_array(rows, (7000, 3)), k, **options)
        assert np.array_equal(result.labels.compute(), kj.kmeans(rows, k, **options).labels)


def test_a_large_order_and_a_deep_tree(client, monkeypatch):
    expected = kj.kmeans(spread(), **OPTIONS)
    monkeypatch.setattr("kmeans_jit._sources.dask.source._MOST_REPEATED_BYTES", 0)
    monkeypatch.setattr("kmeans_jit._sources.dask.source._FAN_IN", 2)
    monkeypatch.setattr("kmeans_jit._sources.dask.schedulers._MOST_SHARD_BYTES", 400_000)
    assert_same_bits(kj.kmeans(spread(), **OPTIONS), expected)


def large_and_persisted():
    data = da.random.default_rng(0).random((600_000, 11), chunks=(50_000, 11)).persist()
    data.sum().compute()
    return data


def test_an_iteration_moves_only_totals(client):
    def sent(dask_worker):
        return dask_worker.transfer_outgoing_bytes_total

    def measure(record=None):
        moved.append(sum(client.run(sent).values()))

    data, moved = large_and_persisted(), []
    kj.kmeans(data, 12, init=X[:12] / 99 + 0.5, max_iter=6, tol=0, callback=measure)
    measure()  # handing the labels over moves nothing either
    assert 0 < moved[-1] - moved[0] < 50_000 * 4  # less than one chunk's labels


@pytest.fixture
def new_keys(client):
    """A function that lists what the workers hold now, and did not hold when the test began."""

    def keys():
        return {key for held in client.has_what().values() for key in held}

    before = keys()
    return lambda: keys() - before


def test_persisted_rows_are_not_copied(client, new_keys):
    def measure(record):
        sizes = client.nbytes(summary=False)
        copies.append(sum(sizes[key] for key in new_keys() if key[0].startswith("kmeans-rows")))

    data, copies = large_and_persisted(), []
    kj.kmeans(data, 5, init="random", n_init=1, max_iter=2, callback=measure)
    assert 0 < max(copies) < data.nbytes / 2  # a few chunks may move, to even out the workers


def test_only_the_labels_are_left_and_only_while_they_are_wanted(client, new_keys):
    results = [kj.kmeans(spread(), **OPTIONS)]
    eventually(lambda: {key[0].rpartition("-")[0] for key in new_keys()} == {"kmeans-take"})
    assert np.array_equal(np.bincount(results[0].labels.compute()), results[0].sizes)
    results.clear()
    gc.collect()
    eventually(lambda: not new_keys())


@pytest.mark.parametrize("fault", ["weights", "masked"])
def test_a_failed_fit_leaves_nothing(client, new_keys, fault):
    data = da.ma.masked_greater(spread() + 1, 5) if fault == "masked" else spread() + 1
    with pytest.raises(ValueError, match=r"masked cells|not negative") as still_held:
        kj.kmeans(data, 3, sample_weight=da.arange(len(X)) - 1)
    eventually(lambda: not new_keys())
    assert still_held.traceback


def test_rows_on_one_worker_are_spread_over_all(client):
    def worker_of(block):
        return os.getpid(), block.size

    data = spread().persist(workers=next(iter(client.nthreads())))
    with open_source(data, None, Reading()) as source:
        places = source.map(worker_of)
    shares = [sum(size for pid, size in places if pid == own) for own in dict(places)]
    assert shares == [20_000, 20_000]


def test_workers_start_no_threads_of_their_own(client):
    def started_threads():
        import numba

        try:
            return numba.threading_layer()
        except ValueError:
            return None

    client.run(lambda: os.environ.pop("OMP_NUM_THREADS", None))  # which only a nanny sets
    kj.kmeans(large_and_persisted(), 40, metric="cosine", max_iter=2)
    assert list(client.run(started_threads).values()) == [None, None]


def test_a_thread_limit_that_the_workers_would_break_is_refused(client):
    with pytest.raises(ValueError, match=r"n_threads=1 cannot be kept.*up to 2 threads"):
        kj.kmeans(spread(), n_threads=1, **OPTIONS)
    assert kj.kmeans(spread(), n_threads=2, **OPTIONS).n_iter == 12


@pytest.mark.parametrize(("memory_limit", "is_kept"), [(None, True), ("1MB", False)])
def test_without_a_cluster_rows_are_kept_only_within_the_limit(memory_limit, is_kept):
    reads = []

    def read(chunk):
        reads.append(len(chunk))
        return chunk.copy()

    data = spread().map_blocks(read, meta=X[:0])
    result = kj.kmeans(data, memory_limit=memory_limit, **OPTIONS)
    assert sum(reads) == len(X) if is_kept else sum(reads) > 12 * len(X)
    assert_same_bits(result, kj.kmeans(spread(), **OPTIONS))


def test_chunks_that_change_between_passes_are_refused():
    heights = itertools.count(1000)
    data = spread().map_blocks(lambda chunk: chunk[: next(heights)], meta=X[:0])
    with pytest.raises(ValueError, match="chunks change each time"):
        kj.kmeans(data, 3, memory_limit=0)
