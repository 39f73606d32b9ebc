"""Compiled code on disk: shared, stale, damaged, or impossible to write."""

import os
import re
import sys

import pytest

from kmeans_jit._kernels.caching import COMPILED_FOLDERS

CALLEE = """
from .compiling import helper

@helper
def worth():
    return {}
"""

CALLER = """
from .callee import worth
from .launch import Kernel

@Kernel
def count(start, stop, scratch):
    return (stop - start) * worth()
"""

# Answers with the serial result, the parallel one, and whether the kernel was compiled.
CALL = """
    from kmeans_jit._kernels.caller import count
    from kmeans_jit._kernels.launch import thread_limit
    answer("imported")
    sys.stdin.read()
    with thread_limit(2):
        results = [count(10, 1, 0), count(10, 1e6, 0)]
    answer([*results, len(count.serial.stats.cache_misses)])
"""


@pytest.fixture
def installed(host):
    """A copy of the package, with a small kernel that calls into another file."""
    host.install()
    host.environment.update(NUMBA_NUM_THREADS="2", PYTHONDONTWRITEBYTECODE="1")
    (host.package / "_kernels/caller.py").write_text(CALLER)
    (host.package / "_kernels/callee.py").write_text(CALLEE.format(1))
    return host


def upgrade(host):
    callee = host.package / "_kernels/callee.py"
    before = callee.stat()
    callee.write_text(CALLEE.format(2))
    os.utime(callee, ns=(before.st_atime_ns, before.st_mtime_ns))  # as reproducible builds do


def test_an_upgrade_of_one_file(installed):
    assert installed.run(CALL) == [10, 10, 1]
    assert installed.run(CALL) == [10, 10, 0]
    upgrade(installed)
    assert installed.run(CALL) == [20, 20, 1]


def test_an_upgrade_under_a_running_process(installed):
    old = installed.start(CALL)
    assert "imported" in old.stdout.readline()
    upgrade(installed)
    assert installed.finish(old) == [10, 10, 1]
    assert installed.run(CALL) == [20, 20, 1]


def test_damaged_files_are_replaced(installed):
    installed.run(CALL)
    [flipped] = installed.package.rglob("caller.*.nbc")
    [cut] = installed.package.rglob("threads._enter.*.nbc")
    content = bytearray(flipped.read_bytes())
    content[len(content) // 2] ^= 1
    flipped.write_bytes(content)
    cut.write_bytes(cut.read_bytes()[:100])
    assert installed.run(CALL) == [10, 10, 1]
    assert installed.run(CALL) == [10, 10, 0]


def test_all_compiled_code_is_in_the_folders_that_the_cache_watches(host):
    decorator = re.compile(r"^ *@(Kernel|compiled|helper|.*njit)\b", re.MULTILINE)
    compiling = {
        path.relative_to(host.package).parts[0]
        for path in host.package.rglob("*.py")
        if decorator.search(path.read_text("utf-8"))
    }
    assert compiling == set(COMPILED_FOLDERS)


def test_four_processes_start_on_an_empty_cache(host):
    script = "answer(fingerprint(300, sys.argv[1], init=np.eye(20, 11) / 2 + 0.3))"
    types = ["f8", "f4"]
    expected = [host.run(script, dtype) for dtype in types]
    host.environment["NUMBA_CACHE_DIR"] = str(host.folder / "cache")
    processes = [host.start(script, dtype) for dtype in types * 2]
    assert [host.finish(process) for process in processes] == expected * 2

    def written():
        return {path: path.stat().st_mtime_ns for path in (host.folder / "cache").rglob("*.*")}

    before = written()
    assert [host.run(script, dtype) for dtype in types] == expected
    assert written() == before != {}


# Root ignores permissions, so the script is started without that capability.
WITHOUT_OVERRIDE = (
    "import ctypes, os, sys; ctypes.CDLL(None).prctl(24, 1, 0, 0, 0); "
    "os.execv(sys.argv[1], sys.argv[1:])"
)


@pytest.mark.skipif(sys.platform != "linux", reason="relies on Linux's permissions")
def test_a_read_only_package_and_home(installed):
    fit = """
    assert not os.access(kj.__path__[0], os.W_OK) and not os.access(os.environ["HOME"], os.W_OK)
    answer(kj.kmeans([[0.0], [1], [10], [11]], 2, init=[[0], [1]]).centers.tolist())
    """
    installed.run(CALL)
    folders = [installed.folder / "home", installed.package, *installed.package.rglob("*/")]
    launcher = [sys.executable, "-c", WITHOUT_OVERRIDE]
    try:
        for folder in folders:
            folder.chmod(0o555)
        assert installed.run(fit, launcher=launcher) == [[0.5], [10.5]]
        assert installed.run(CALL, launcher=launcher) == [10, 10, 0]  # was compiled in advance
    finally:
        for folder in folders:
            folder.chmod(0o755)
