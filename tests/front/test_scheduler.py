"""--scheduler, on a real cluster on the loopback interface."""

import socket
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import zarr
from dask.distributed import LocalCluster

from kmeans_jit.cli import jobs
from kmeans_jit.cli.reading import distributed

RNG = np.random.default_rng(0)
X = (RNG.normal(size=(300, 2)) + 10 * RNG.integers(3, size=(300, 1))).round(3)
START = ["--init", "start.npy", "--no-refine", "--labels"]


@pytest.fixture(scope="module")
def address():
    with LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        yield cluster.scheduler_address


@pytest.fixture(autouse=True)
def _small_parts(monkeypatch, _in_a_fresh_folder):
    monkeypatch.setattr(distributed, "PART_BYTES", 2000)
    np.save("start.npy", [[0.0, 0], [9, 9], [19, 19]])


@pytest.mark.parametrize("name", ["in.npy", "in.zarr", "in.csv", "in.parquet"])
def test_the_cluster_gives_what_one_machine_does(command, address, name):
    frame = pd.DataFrame(X, columns=["a", "b"]).assign(text="t", w=RNG.integers(1, 4, len(X)))
    frame.loc[[5, 250], "a"] = np.nan
    np.save("in.npy", X)
    zarr.save_array("in.zarr", X)
    frame.to_parquet("in.parquet")
    Path("in.csv").write_text("Title\n" + frame.to_csv(sep=";", decimal=",") + "\n" * 5000)
    fit = ["fit", name, *START, *["--weights", "w"] * name.endswith(("csv", "parquet"))]

    here = command.json(*fit, "--out", "here.tsv")
    there = command.json(*fit, "--out", "there.tsv", "--save", "m", "--scheduler", address)
    np.testing.assert_allclose(there.pop("centers"), here.pop("centers"))
    assert there == here | {"inertia": pytest.approx(here["inertia"])}
    written = [
        pd.read_table(f"{place}.tsv", decimal=",."[name != "in.csv"]) for place in ("here", "there")
    ]
    pd.testing.assert_frame_equal(*written)
    predicted = command.json("predict", "m", name, "--labels", "--scheduler", address)
    assert (predicted["labels"], predicted["sizes"]) == (here["labels"], here["sizes"])


def test_a_plot_fetches_its_sample(command, address):
    np.save("in.npy", X)
    command.text("fit", "in.npy", "-k", 3, "--plot", "plot.svg", "--scheduler", address)
    assert "3 clusters of 300 rows" in Path("plot.svg").read_text()


def test_a_typo_in_a_later_part_is_located(command, file, address):
    path = file("a,b\n" + "1.5,2.5\n" * 400 + "1.5,x\n")
    run = command("fit", path, "-k", 1, "--scheduler", address)
    assert "(the part from byte 2,004), line 151, column 'b'" in run.err


def test_what_cannot_work_is_refused_by_name(command, file, address):
    np.save("in.npy", X)
    on_cluster = ["-k", 2, "--scheduler", address]
    assert "refine" in command.error("fit", "in.npy", "--refine", *on_cluster)
    assert "--columns" in command.error("fit", "in.npy", "--columns", 1, *on_cluster)
    assert "--scheduler takes" in command.error("fit", file("", "in.xlsx"), *on_cluster)


def test_no_scheduler_answers(command, file, monkeypatch):
    monkeypatch.setattr(jobs, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unanswered.getsockname()[1]}"
        assert "No Dask scheduler" in command.error("fit", file("1\n"), "--scheduler", address)
