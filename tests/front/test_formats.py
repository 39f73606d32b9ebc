"""Workbooks, Parquet and arrays."""

import datetime
import io
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import zarr

from kmeans_jit.cli.reading import arrays, read
from kmeans_jit.cli.reading.dataset import Request

X = np.array([[1, 2], [2, 1], [3, 2], [2, 3], [5, 6], [6, 5], [7, 6], [6, 7]], float)


def opened(name, **options):
    return read(Request(Path(name), **options))


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save("in.xlsx")
    return "in.xlsx"


def test_a_table_anywhere_in_a_workbook():
    day = datetime.date(2024, 1, 5)
    rows = [["Title"], [], [None, "day", "a", "b"], [None, day, 1.5, "2"], [], [None, day, 3, 4]]
    path = workbook(cover=[["Read me"]], data=rows, other=[["c"], [9]])
    dataset = opened(path)
    assert (dataset.columns, dataset.X.tolist()) == (["a", "b"], [[1.5, 2], [3, 4]])
    assert "'data'" in dataset.notes[-1]
    assert opened(path, part="OTHER").X.tolist() == [[9]]
    with pytest.raises(ValueError, match="no sheet 'x': cover, data, other"):
        opened(path, part="x")


def test_a_typo_in_a_sheet_names_its_row():
    with pytest.raises(ValueError, match="row 4, column 'b': '#DIV/0!'"):
        opened(workbook(data=[["a", "b"], [1, 2], [], [3, "#DIV/0!"], [5, 6]]))


@pytest.mark.parametrize("kind", [pl.List(pl.Float32), pl.Array(pl.Float32, 2)])
def test_a_list_column_of_embeddings(kind):
    vectors = pl.Series([*X.tolist(), None], dtype=kind)
    pl.DataFrame({"doc_id": range(9), "text": "a", "vector": vectors}).write_parquet("in.parquet")
    dataset = opened("in.parquet")
    assert dataset.columns == ["vector[0]", "vector[1]"]
    assert dataset.left_out == {"doc_id": "identifier", "text": "text"}
    assert (dataset.X.dtype, dataset.X.tolist(), dataset.skipped) == ("f4", X.tolist(), 1)


def test_lists_of_different_lengths():
    pl.DataFrame({"v": [[1.0, 2.0], [3.0]]}).write_parquet("in.parquet")
    with pytest.raises(ValueError, match="row 2, column 'v': a list of 1 numbers"):
        opened("in.parquet")


def test_a_folder_of_parquet_from_pandas():
    Path("parts").mkdir()
    frame = pd.DataFrame(X, [9, 4, 70, 1, 3, 22, 8, 5], ["a", "b"])
    frame = frame.assign(when=pd.Timestamp(0), flag=True, zip="01234")
    frame[:5].to_parquet("parts/0.parquet")
    frame[5:].to_parquet("parts/1.parquet")
    assert opened("parts").X.tolist() == X.tolist()
    assert opened("parts", columns=("flag,zip",)).X[0].tolist() == [1, 1234]
    with pytest.raises(ValueError, match="'when' holds Datetime"):
        opened("parts", columns=("when",))


ARRAYS = {
    "in.npy": lambda name: np.save(name, X),
    "big-endian.npy": lambda name: np.save(name, np.asfortranarray(X.astype(">i4"))),
    "fields.npy": lambda name: np.save(name, np.rec.fromarrays(X.T, names="a,b")),
    "one.npz": lambda name: np.savez_compressed(name, points=X),
    "with-labels.npz": lambda name: np.savez(name, labels=np.arange(8), points=X),
    "in.zarr": lambda name: zarr.save_array(name, X),
}


@pytest.mark.parametrize("name", ARRAYS)
def test_arrays(command, name):
    ARRAYS[name](name)
    result = command.json("fit", name, "-k", 2)
    assert (sorted(result["centers"]), result["inertia"]) == ([[2, 2], [6, 6]], 8)


def test_a_sparse_matrix_stays_sparse():
    scipy.sparse.save_npz("in.npz", scipy.sparse.csr_array(X))
    assert opened("in.npz").X.toarray().tolist() == X.tolist()
    with pytest.raises(ValueError, match="--columns does not apply to a sparse matrix"):
        opened("in.npz", columns=("1",))


def test_npy_files_are_mapped_and_only_small_ones_count_as_in_memory(monkeypatch):
    np.save("in.npy", X)
    small = opened("in.npy")
    assert small.in_memory
    assert isinstance(small.X.base, np.memmap)
    monkeypatch.setattr(arrays, "SMALL_FILE_BYTES", 64)
    large = opened("in.npy")
    assert not large.in_memory
    assert isinstance(large.X, np.memmap)


def test_array_columns_and_missing_values():
    np.save("in.npy", np.array([[1, 2, 3], [4, np.nan, 6], [7, 8, 9]], np.float16))
    assert opened("in.npy").kept.tolist() == [True, False, True]
    dataset = opened("in.npy", columns=("1",), weights="3")
    assert (dataset.X.tolist(), dataset.weights.tolist()) == ([[1], [4], [7]], [3, 6, 9])


def test_several_arrays_need_a_name():
    np.savez("in.npz", train=X, test=X[:2])
    with pytest.raises(ValueError, match=r"--array.*train, test"):
        opened("in.npz")
    assert len(opened("in.npz", part="test").X) == 2


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.zeros((2, 2, 2)), r"shape \(2, 2, 2\)"),
        (np.zeros((0, 2)), r"shape \(0, 2\)"),
        (np.array([["a"]]), "must hold numbers"),
        (np.array([[{}]]), "not an .npy array of numbers"),
        (np.array([[1, 2], [3, np.inf]]), "row 2, column 'x2'"),
    ],
)
def test_unusable_arrays(array, message):
    np.save("in.npy", array)
    with pytest.raises(ValueError, match=message):
        opened("in.npy")


@pytest.mark.parametrize("shape", [(10**12, 10**3), (2**62, 2**62), (0, 10**15)])
def test_absurd_sizes_are_refused(command, file, shape):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": shape}
    )
    assert "in.npy" in command.error("fit", file(header.getvalue(), "in.npy"), "-k", 2)


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.xlsx", "a.parquet", "a.xls"])
def test_a_file_that_is_not_what_its_name_says(command, file, name):
    assert name in command.error("fit", file("a,b\n1,2\n", name), "-k", 1)
