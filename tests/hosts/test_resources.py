"""Ctrl-C, and the memory budget."""

import signal
import sys
import time

import pytest


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
@pytest.mark.parametrize("init", ["k-means++", "k-means||", "given"])
def test_ctrl_c(host, init):
    # Even one pass over these rows would take minutes, so kernels must return in the midst of it.
    script = """
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        X = np.random.default_rng(0).random((2_000_000, 11))

        def fit(n, k):
            init = X[:k] if sys.argv[1] == "given" else sys.argv[1]
            kj.kmeans(X[:n], k, init=init, algorithm="lloyd", max_iter=2, n_threads=2)

        before = fingerprint()
        fit(100_000, 50)
        try:
            answer("fitting")
            fit(len(X), 500_000)
        except KeyboardInterrupt:
            answer([before, fingerprint()])
    """
    process = host.start(script, init)
    assert "fitting" in process.stdout.readline()
    time.sleep(1.5)
    process.send_signal(signal.SIGINT)
    before, after = host.finish(process, deadline=30)
    assert before == after


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_while_compiling(host):
    script = """
        import signal, threading, time
        from numba.core.codegen import JITCodeLibrary
        signal.signal(signal.SIGINT, signal.default_int_handler)

        def press_ctrl_c(*arguments):
            if not pressed:
                pressed.append(True)
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
                time.sleep(0.2)
            return callback(*arguments)

        # LLVM calls this back, and Python discards any exception that is raised meanwhile.
        pressed, callback = [], JITCodeLibrary._object_compiled_hook
        JITCodeLibrary._object_compiled_hook = staticmethod(press_ctrl_c)
        model, X = kj.Model(np.eye(3)), np.eye(3)[::-1].copy()
        try:
            answer(model.predict(X).tolist())
        except KeyboardInterrupt:
            answer(["interrupted", model.predict(X).tolist()])
    """
    assert host.run(script, NUMBA_CACHE_DIR=str(host.folder)) == ["interrupted", [2, 1, 0]]


def test_elkans_bounds_stay_within_the_budget(host):
    script = """
        import tracemalloc
        X = np.random.default_rng(0).random((250_000, 2))
        options = {"init": X[:6000], "max_iter": 4, "tol": 0}
        kj.kmeans(X[:20_000], 6000, algorithm="elkan", **options)
        tracemalloc.start()
        result = kj.kmeans(X, 6000, algorithm="elkan", **options)
        peak = tracemalloc.get_traced_memory()[1]
        answer([peak, np.array_equal(result.labels, result.predict(X))])
    """
    peak, is_exact = host.run(script)
    assert is_exact
    assert peak < 256 * 2**20  # a float32 bound for each row and centre would take 6 GB
