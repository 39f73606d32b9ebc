"""`fit`, `predict` and `choose-k`, from the command line to what they print."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import kmeans_jit as kj
from kmeans_jit.cli.display import compile_notice
from kmeans_jit.cli.reading import arrays

POINTS = "K=2,D=2,N=8\n1 2\n2 1\n3 2\n2 3\n5 6\n6 5\n7 6\n6 7\n"
MEASURES = ["age", "income", "visits", "basket"]
CLOUD = np.random.default_rng(0).uniform(size=(400, 3))


def test_the_summary(command, file):
    start = file("1 1\n7 7\n", "start.txt")
    assert command.text("fit", file(POINTS), "--init", start, "--no-refine").splitlines() == [
        "2 clusters of 8 rows: inertia 8, converged after 2 iterations",
        "Used: x1, x2",
        "",
        "cluster  size  x1  x2",
        "─────────────────────",
        "0           4   2   2",
        "1           4   6   6",
    ]


def test_iterations_and_labels(command, file):
    start = file("1 1\n7 7\n", "start.txt")
    lines = command.text("fit", file(POINTS), "--init", start, "-v", "--labels").splitlines()
    assert ["1", "2.82843", "8", "24"] in [line.split() for line in lines]
    assert lines[-8:] == [f"{row} {int(row > 4)}" for row in range(1, 9)]


def test_json_is_alone_on_standard_output(command, file):
    run = command("fit", file("x\n1\nNA\n3\n"), "-k", 1, "--json", "-v", "--labels", "-o", "o.csv")
    facts = json.loads(run.out)
    assert facts.items() >= {"centers": [[2]], "sizes": [2], "labels": [0, None, 0]}.items()
    assert (facts["inertia"], facts["converged"], facts["n_rows"]) == (2, True, 3)
    assert "centre shift" in run.err


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("", {"refine": True}),
        ("--no-refine --seed 5 --threads 1 --algorithm elkan", {"random_state": 5}),
        ("--no-refine --init Random --n-init 3 --tol 0", {"init": "random", "n_init": 3, "tol": 0}),
        ("--no-refine --max-iter 2 --memory-limit 1MB", {"max_iter": 2}),
        ("--no-refine --epsilon 0.3 --standardize", {"epsilon": 0.3, "standardize": True}),
        ("--no-refine --metric cosine", {"metric": "cosine"}),
        ("--batch-size 64", {"batch_size": 64}),
    ],
)
def test_options_reach_the_library(command, flags, options):
    np.save("in.npy", CLOUD)
    expected = kj.kmeans(CLOUD, 12, **{"random_state": 0} | options)
    assert command.json("fit", "in.npy", "-k", 12, *flags.split())["centers"] == (
        expected.centers.tolist()
    )


def test_a_large_file_is_not_refined_by_default(command, monkeypatch):
    np.save("in.npy", CLOUD)
    refined = command.json("fit", "in.npy", "-k", 12)["inertia"]
    monkeypatch.setattr(arrays, "SMALL_FILE_BYTES", 64)
    plain = command.json("fit", "in.npy", "-k", 12, "--out", "out.csv")["inertia"]
    assert refined < plain == kj.kmeans(CLOUD, 12, random_state=0).inertia
    assert (pd.read_csv("out.csv")["distance"] ** 2).sum() == pytest.approx(plain)


def test_sparse_rows(command):
    scipy.sparse.save_npz("in.npz", scipy.sparse.csr_array(np.repeat(np.eye(2), 3, axis=0)))
    result = command.json("fit", "in.npz", "-k", 2, "--no-refine")
    assert sorted(result["centers"]) == [[0, 1], [1, 0]]


def test_weights(command, file):
    assert command.json("fit", file("x,w\n0,1\n4,3\n"), "-k", 1, "--weights", "w")["centers"] == [
        [3]
    ]


def test_the_library_s_warnings_become_notes(command, file):
    assert "Note: Number of distinct" in command.text("fit", file("1\n1\n2\n"), "-k", 3)


def test_names_cannot_steer_the_terminal(command, file):
    out = command.text("fit", file("[red]a[/],\x1b[2Jb\n1.5,2\n"), "-k", 1)
    assert "\x1b" not in out
    assert out.count("[red]a[/]") == out.count("\\x1b[2Jb") == 2


def test_wide_tables_lose_no_digits(command):
    X = np.random.default_rng(0).normal(size=(30, 30))
    np.save("in.npy", X)
    words = command.text("fit", "in.npy", "-k", 30, "--no-refine").split()
    assert {f"{value:.6g}" for value in X.ravel()} <= set(words)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit absent.csv -k 2", "does not exist"),
        ("fit in.csv", "-k"),
        ("fit in.csv -k 0", "-k"),
        ("fit in.csv -k 3", "3 clusters of 2 rows"),
        ("fit in.csv -k 1 --algorithm fast", "'elkan'"),
        ("fit in.csv -k 1 --init best", "k-means++"),
        ("fit in.csv -k 1 --n-init few", "--n-init"),
        ("fit in.csv -k 1 --tol nan", "tol"),
        ("fit in.csv -k 1 --memory-limit lots", "2GB"),
        ("fit in.csv -k 1 --batch-size 9 --refine", "refine"),
        ("fit in.csv -k 1 --encoding klingon", "unknown"),
        ("fit in.csv -k 1 --separator ab", "punctuation"),
        ("fit in.csv -k 1 --header 1 --no-header", "contradict"),
        ("fit in.csv -k 1 --header 99999999999999999999", "--header"),
        ("predict in.csv in.csv", "not a kmeans-jit model"),
        ("choose-k in.csv -k 9-2", "rising range"),
        ("choose-k in.csv -k 2-999999999", "at most"),
        ("cluster in.csv", "No such command"),
    ],
)
def test_errors_are_short(command, file, arguments, message):
    file("x\n1\n2\n")
    assert message in command.error(*arguments.split())


def test_predict_matches_columns_by_name_in_raw_units(command, customers):
    fit = ["fit", customers, "-k", 5, "--standardize", "--save", "m.npz", "--out", "fit.csv"]
    centers = command.json(*fit)["centers"]
    frame = pd.read_csv(customers).assign(extra=1)
    frame[frame.columns[::-1]].rename(columns=str.upper).to_csv("new.csv", index=False)
    assert command.json("predict", "m.npz", "new.csv", "--out", "out.csv")["centers"] == centers
    fitted, added = pd.read_csv("fit.csv"), ["cluster", "distance"]
    pd.testing.assert_frame_equal(pd.read_csv("out.csv")[added], fitted[added])
    means = fitted.groupby("cluster")[MEASURES].mean()
    np.testing.assert_allclose(centers, means)
    assert kj.load("m.npz").predict(frame.dropna()).tolist() == fitted["cluster"].dropna().tolist()

    frame.drop(columns="visits").to_csv("less.csv")
    assert "'visits'" in command.error("predict", "m.npz", "less.csv")
    assert "overwrite" in command.error("predict", "m.npz", "new.csv", "--out", "m.npz")


def test_predict_without_names_goes_by_order(command, file):
    command.text("fit", file("a,b\n0,0\n9,9\n"), "-k", 2, "--init", "in.csv", "--save", "m.npz")
    result = command.json("predict", "m.npz", file("8,8\n1,2\n", "new.csv"), "--labels")
    assert (result["labels"], result["notes"]) == ([1, 0], ["Took the columns in order as a, b."])
    assert "2 columns" in command.error("predict", "m.npz", file("1,2,3\n", "wide.csv"))


def test_predict_finds_the_columns_that_were_picked_from_an_array(command):
    np.save("in.npy", CLOUD)
    fit = command.json("fit", "in.npy", "-k", 3, "--columns", "3,1,2", "--save", "m", "--labels")
    assert command.json("predict", "m", "in.npy", "--labels")["labels"] == fit["labels"]


def test_predict_uses_a_column_that_fit_would_take_for_an_identifier(command, file):
    command.text("fit", file("a,b\n0.5,0\n20,0\n"), "-k", 2, "--save", "m.npz")
    counting = file("a,b\n" + "".join(f"{i},0\n" for i in range(20)), "new.csv")
    assert sorted(command.json("predict", "m.npz", counting)["sizes"]) == [9, 11]


def test_choose_k(command, customers):
    arguments = ["choose-k", customers, "--standardize", "-k", "3-7"]
    result = command.json(*arguments, "--save", "m.npz", "--out", "out.csv")
    assert result["best_k"] == len(kj.load("m.npz").centers) == 5
    assert [row["k"] for row in result["table"]] == [3, 4, 5, 6, 7]
    assert pd.read_csv("out.csv")["cluster"].nunique() == 5
    assert "5 *" in command.text(*arguments)


def run_alone(root, *arguments, **options):
    environment = os.environ | {"PYTHONPATH": str(root)}
    return subprocess.run(
        [sys.executable, *arguments], capture_output=True, text=True, env=environment, **options
    )


def test_a_process_reads_a_pipe_and_imports_only_what_it_needs(root):
    arguments = ["-X", "importtime", "-m", "kmeans_jit", "fit", "-", "--json"]
    run = run_alone(root, *arguments, input=POINTS)
    assert json.loads(run.stdout)["inertia"] == 8
    lines = run.stderr.splitlines()
    assert all(line.startswith("import time:") for line in lines)
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert not imported & {"sklearn", "pandas", "matplotlib", "dask", "PIL", "openpyxl", "tqdm"}


def test_redirected_input_is_not_overwritten(root, file):
    with file(POINTS).open() as points:
        run = run_alone(root, "-m", "kmeans_jit", "fit", "-", "-o", "in.csv", stdin=points)
    assert "overwrite the input" in run.stderr
    assert Path("in.csv").read_text() == POINTS


def test_a_missing_extra_gives_the_command_to_install_it(root, file):
    script = "import sys; sys.modules['matplotlib'] = None; import kmeans_jit.__main__"
    run = run_alone(root, "-c", script, "fit", file(POINTS), "--plot", "a.png")
    assert (run.returncode, run.stderr.partition("Run: ")[2]) == (1, "pip install matplotlib\n")


@pytest.mark.parametrize("terminal", [True, False])
def test_compiling_is_announced_once_and_only_on_a_terminal(capsys, monkeypatch, terminal):
    import numba

    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    with compile_notice():
        assert numba.njit(lambda: 1)() + numba.njit(lambda: 2)() == 3
    assert capsys.readouterr().err.count("Compiling") == terminal
