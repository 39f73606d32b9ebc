import json
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import kmeans_jit

PACKAGE = Path(kmeans_jit.__file__).parent
DEADLINE = 600  # against hangs only

PRELUDE = """
import hashlib, json, os, sys
import numpy as np
import kmeans_jit as kj

def fingerprint(n=40_000, dtype="f8", **options):
    X = np.random.default_rng(0).random((n, 11)).astype(dtype)
    result = kj.kmeans(X, 20, **{"random_state": 0, "max_iter": 10, **options})
    return hashlib.sha256(result.centers.tobytes() + result.labels.tobytes()).hexdigest()

def answer(value):
    print(json.dumps(value), flush=True)
"""


class Host:
    """Runs scripts in new processes, under default settings and with the usual compile cache."""

    def __init__(self, folder):
        self.folder, self.package, self.processes = folder, PACKAGE, []
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if name == "NUMBA_CACHE_DIR" or not name.startswith(("NUMBA_", "OMP_", "LOKY_"))
        }

    def install(self):
        """From now on use a copy of the package, with nothing compiled and a home of its own."""
        self.package = self.folder / "site" / PACKAGE.name
        shutil.copytree(PACKAGE, self.package, ignore=shutil.ignore_patterns("__pycache__"))
        (home := self.folder / "home").mkdir()
        self.environment.pop("NUMBA_CACHE_DIR", None)
        self.environment.update(HOME=str(home), XDG_CACHE_HOME=str(home / ".cache"))

    def start(self, script, *arguments, launcher=(), **variables):
        path = self.folder / f"script{len(self.processes)}.py"
        path.write_text(PRELUDE + textwrap.dedent(script))
        process = subprocess.Popen(
            [*launcher, sys.executable, path, *arguments],
            env={**self.environment, "PYTHONPATH": str(self.package.parent), **variables},
            cwd=self.folder,
            text=True,
            **dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE),
        )
        self.processes.append(process)
        return process

    def finish(self, process, deadline=DEADLINE):
        """The script's last answer."""
        output, errors = process.communicate(timeout=deadline)
        assert process.returncode == 0, errors
        return json.loads(output.splitlines()[-1])

    def run(self, script, *arguments, **options):
        return self.finish(self.start(script, *arguments, **options))


@pytest.fixture
def host(tmp_path):
    host = Host(tmp_path)
    yield host
    for process in host.processes:
        with process:
            process.kill()
