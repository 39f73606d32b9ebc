"""Forks, Python threads, and limits on threads."""

import os
import sys

import joblib
import pytest

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="forks, and reads /proc")


@pytest.fixture(params=["omp", "workqueue", "tbb"])
def layered(request, host):
    """A host with one of Numba's threading layers, and threads to use even on one core."""
    libraries = [os.path.join(sys.prefix, "lib"), os.environ.get("LD_LIBRARY_PATH", "")]
    host.environment.update(NUMBA_THREADING_LAYER=request.param, NUMBA_NUM_THREADS="3")
    if request.param == "tbb":  # its wheel puts it where Numba does not look
        host.environment["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, libraries))
    script = """
        import numba
        try:
            answer(numba.get_num_threads())
        except ValueError:
            answer(0)
    """
    if not host.run(script):
        pytest.skip(f"{request.param} is not installed")
    return host


def test_four_threads_fit_at_once(layered):
    script = """
        import numba, threading
        from concurrent.futures import ThreadPoolExecutor

        def fit(seed):
            together.wait()
            return [fingerprint(random_state=seed, n_threads=3) for _ in range(3)]

        together = threading.Barrier(4)
        with ThreadPoolExecutor(4) as pool:
            at_once = list(pool.map(fit, range(4)))
        alone = [[fingerprint(random_state=seed)] * 3 for seed in range(4)]
        answer([at_once, alone, numba.threading_layer()])
    """
    at_once, alone, layer = layered.run(script)
    assert at_once == alone
    assert layer == layered.environment["NUMBA_THREADING_LAYER"]


FIT_IN_FORKS = """
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    def fit(_=None):
        return fingerprint(n_threads=2)

    {before}
    with ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as pool:
        children = list(pool.map(fit, range(2), timeout=300))
    answer(children + [fit()])
"""


@needs_linux
def test_fit_then_fork_then_fit(layered):
    assert len(set(layered.run(FIT_IN_FORKS.format(before="fit()")))) == 1


@needs_linux
def test_a_fork_before_the_kernels_are_imported(host):
    before = (
        "import numba; numba.njit(parallel=True)(lambda x: (x + x).sum())(np.ones(9999)); "
        "assert 'kmeans_jit._kernels' not in sys.modules"
    )
    assert len(set(host.run(FIT_IN_FORKS.format(before=before)))) == 1


@needs_linux
def test_a_fork_after_another_library_used_openmp(host):
    if not host.run("import ctypes.util; answer(ctypes.util.find_library('gomp'))"):
        pytest.skip("GNU OpenMP is not installed")
    before = (
        "import ctypes; work = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: None); "
        "ctypes.CDLL('libgomp.so.1').GOMP_parallel(work, None, 2, 0)"
    )
    assert len(set(host.run(FIT_IN_FORKS.format(before=before)))) == 1


COUNT_THREADS = """
    def threads_used(fit):
        fingerprint(n_threads=1)  # whatever loading the kernels starts is not counted
        before = set(os.listdir("/proc/self/task"))
        fit()
        import threading
        for thread in set(threading.enumerate()) - {threading.main_thread()}:
            before.add(str(thread.native_id))  # it compiled, and is on its way out
        fit()
        return 1 + len(set(os.listdir("/proc/self/task")) - before)
"""

QUOTA_OF_ONE_CORE = """
    import builtins, io
    quota, real_open, exists = "/sys/fs/cgroup/cpu.max", open, os.path.exists
    os.path.exists = lambda path: path == quota or exists(path)
    builtins.open = lambda path, *args, **options: (
        io.StringIO("100000 100000") if path == quota else real_open(path, *args, **options)
    )
"""

LIMITS = {
    "OMP_NUM_THREADS": ("", {"OMP_NUM_THREADS": "1"}),
    "NUMBA_NUM_THREADS": ("", {"NUMBA_NUM_THREADS": "1"}),
    "quota": (QUOTA_OF_ONE_CORE, {}),
    "affinity": ("\n    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])", {}),
}
REPORT = "\n    answer(threads_used(fingerprint))"


@needs_linux
@pytest.mark.parametrize("name", LIMITS)
def test_a_limit_of_one_thread(host, name):
    setup, variables = LIMITS[name]
    assert host.run(setup + COUNT_THREADS + REPORT, **variables) == 1


@needs_linux
@pytest.mark.skipif(joblib.cpu_count() < 2, reason="needs two cores")
def test_without_a_limit_threads_are_used(host):
    assert host.run(COUNT_THREADS + REPORT) > 1


@needs_linux
def test_a_grid_search_shares_the_cores(host):
    script = """
    import joblib
    from sklearn.model_selection import GridSearchCV

    class Counting(kj.KMeans):
        def fit(self, X, y=None):
            self.threads_ = threads_used(lambda: kj.KMeans.fit(self, X))
            return self

        def score(self, X, y=None):
            return self.threads_

    X = np.random.default_rng(0).random((80_000, 11))
    grid = {"n_clusters": [9, 20]}
    search = GridSearchCV(Counting(max_iter=5), grid, cv=2, n_jobs=2, refit=False)
    answer([search.fit(X).best_score_, max(joblib.cpu_count() // 2, 1)])
    """
    used, allowed = host.run(COUNT_THREADS + script)
    assert 1 <= used <= allowed + (allowed > 1)  # the caller sleeps while a pool works


def test_numbas_thread_count_is_left_as_it_was(host):
    script = """
        import numba
        numba.set_num_threads(2)
        fingerprint(n_threads=3)
        answer(numba.get_num_threads())
    """
    assert host.run(script, NUMBA_NUM_THREADS="4") == 2
