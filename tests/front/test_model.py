"""Saved models, and how results show themselves."""

import io
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import kmeans_jit as kj
from kmeans_jit._engine.progress import tracked

VERSION_1 = Path(__file__).with_name("model-version-1.npz")
FRAME = pd.DataFrame({"größe": [1.0, 2, 8, 9], "<b>": [100.0, 300, 900, 700]})


def test_a_version_1_file_still_loads():
    model = kj.load(VERSION_1)
    assert (model.columns, model.metric) == (("age", "income"), "euclidean")
    assert model.centers.tolist() == [[30, 40_000], [50, 80_000]]
    new = pd.DataFrame({"income": [62_000, 58_000], "age": [30, 50]})
    assert model.predict(new).tolist() == [0, 1]  # unscaled, income would decide


@pytest.mark.parametrize(
    ("X", "options"),
    [(FRAME, {"standardize": True}), (FRAME.to_numpy("f4"), {}), (FRAME, {"metric": "cosine"})],
)
def test_a_round_trip_changes_no_bit(X, options):
    result = kj.kmeans(X, 2, random_state=0, **options)
    result.save("model")
    model = kj.load("model")
    assert (model.columns, model.metric) == (result.columns, result.metric)
    assert model.centers.dtype == result.centers.dtype
    assert np.array_equal(model.centers, result.centers)
    assert np.array_equal(model.predict(X), result.labels)
    model.save("again")
    assert Path("again").read_bytes() == Path("model").read_bytes()


def test_frames_are_matched_by_name():
    result = kj.kmeans(FRAME, 2, random_state=0)
    shuffled = FRAME[["<b>", "größe"]].assign(note="text")
    for frame in (shuffled, pl.DataFrame(shuffled.to_dict("list"))):
        assert np.array_equal(result.predict(frame), result.labels)
    with pytest.raises(ValueError, match="größe"):
        result.predict(shuffled.drop(columns="größe"))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 2, "centers": None}, "version 2 model.*Upgrade"),
        ({"version": "1"}, "version"),
        ({"format": None}, "not a kmeans-jit model"),
        ({"scale": None, "mean": None}, "damaged"),
        ({"centers": np.array([[1.0, np.nan]])}, "NaN"),
        ({"centers": np.ones(2)}, "k × d"),
        ({"centers": np.array([[print, print]])}, "allow_pickle"),
        ({"metric": "manhattan"}, "manhattan"),
        ({"columns": ["age"]}, "d names"),
        ({"scale": np.ones(3)}, "d numbers"),
        ({"scale": np.zeros(2)}, "not positive"),
    ],
)
def test_damaged_and_newer_files(changes, message):
    with np.load(VERSION_1) as parts:
        changed = {**parts, **changes}
    np.savez("model.npz", **{name: part for name, part in changed.items() if part is not None})
    with pytest.raises(ValueError, match=message):
        kj.load("model.npz")


def test_no_changed_byte_gives_another_model(file):
    whole, good = VERSION_1.read_bytes(), kj.load(VERSION_1)
    for position in range(0, len(whole), 3):
        damaged = bytearray(whole)
        damaged[position] ^= 1 << position % 8
        try:
            model = kj.load(file(damaged, "model.npz"))
        except ValueError:
            continue
        assert (model.columns, model.metric) == (good.columns, good.metric)
        assert np.array_equal(model.centers, good.centers)


def test_missing_files_are_named():
    with pytest.raises(FileNotFoundError, match="absent"):
        kj.load("absent")
    with pytest.raises(FileNotFoundError, match=r"absent/model\.npz"):
        kj.load(VERSION_1).save("absent/model.npz")


def test_results_show_themselves_briefly_and_escape_names():
    result = kj.kmeans(FRAME, 2, random_state=0)
    assert repr(result).startswith("<KMeansResult: 2 clusters of 4 × 2 points, inertia 40001")
    assert "<th>&lt;b&gt;</th>" in result._repr_html_()
    assert kj.kmeans(np.eye(50), 50)._repr_html_().count("<td>") < 400


@pytest.mark.parametrize(("terminal", "verbose"), [(True, 1), (True, 0), (False, 1)])
def test_progress_needs_a_terminal_and_a_request(monkeypatch, terminal, verbose):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    monkeypatch.setattr("kmeans_jit._engine.progress._QUIET_SECONDS", 0)
    assert list(tracked(range(3), "Seeding", verbose)) == [0, 1, 2]
    assert ("Seeding" in stream.getvalue()) == bool(terminal and verbose)
