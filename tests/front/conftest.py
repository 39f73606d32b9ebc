import json
from pathlib import Path
from typing import NamedTuple

import matplotlib
import pytest

from kmeans_jit.cli import main
from kmeans_jit.cli.reading import read
from kmeans_jit.cli.reading.dataset import Request

matplotlib.use("agg")


class Run(NamedTuple):
    status: int
    out: str
    err: str


class Command:
    """Runs `kmeans-jit` in this process."""

    def __init__(self, capture):
        self._capture = capture

    def __call__(self, *arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Run(stop.value.code, *self._capture.readouterr())

    def text(self, *arguments):
        run = self(*arguments)
        assert (run.status, run.err) == (0, "")
        return run.out

    def json(self, *arguments):
        return json.loads(self.text(*arguments, "--json"))

    def error(self, *arguments):
        run = self(*arguments)
        assert run.status != 0
        assert run.out == ""
        assert run.err.startswith("Error: ")
        assert run.err.count("\n") <= 2
        return run.err


@pytest.fixture(autouse=True)
def _in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command(capfd):
    return Command(capfd)


@pytest.fixture(scope="session")
def root():
    return Path(__file__).parents[2]


@pytest.fixture
def customers(root):
    return root / "examples" / "customers.csv"


@pytest.fixture
def file():
    def write(content, name="in.csv"):
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        return Path(name)

    return write


@pytest.fixture
def parse(file):
    return lambda content, **options: read(Request(file(content), **options))
