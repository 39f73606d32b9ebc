"""Any file gives finite numbers or a ValueError. The variable EXAMPLES sets the effort."""

import contextlib
import csv
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import kmeans_jit as kj
from kmeans_jit.cli.images import read_picture
from kmeans_jit.cli.reading import read
from kmeans_jit.cli.reading.dataset import Request
from kmeans_jit.cli.writing import Writer

TOKENS = [
    *["1", "23", "0", "456", "2019", "2020", ".", "-", "e", "inf", "NA", "a", "id", "Total", "é"],
    *[",", ";", "\t", " ", "|", "\n", "\r", '"', "#", "$", "%", "(", ")", "\0", "\x1f", "\ufeff"],
    *["1,2\n", "3;4,5\n", "6 7\n", "x,y\n", "K=1,D=2,N=1\n", "d=", "sep=;\n", "cluster,distance\n"],
]
OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "header": st.integers(0, 3),
        "separator": st.sampled_from(",; \t"),
        "decimal": st.sampled_from(".,"),
        "columns": st.just(("1",)),
        "missing": st.just(("1", "a")),
    },
)


def usable(path, **options):
    """The dataset, checked, or None if it was refused with a message that names the file."""
    try:
        dataset = read(Request(path, **options))
    except ValueError as error:
        if path.name not in str(error) and "--" not in str(error):
            raise
        return None
    assert dataset.X.shape[0] > 0
    assert dataset.X.shape[1] == len(dataset.columns) > 0
    assert scipy.sparse.issparse(dataset.X) or np.isfinite(dataset.X).all()
    return dataset


@given(st.lists(st.sampled_from(TOKENS), max_size=30), st.just({}) | OPTIONS)
def test_any_text(file, tokens, options):
    if dataset := usable(file("".join(tokens)), **options):
        zeros = np.zeros(len(dataset.X), int)
        Writer(Path("out.parquet"), dataset).write(zeros, zeros)
        assert len(pd.read_parquet("out.parquet")) == dataset.n_rows


@given(
    st.lists(
        st.tuples(
            st.text(st.sampled_from("ab ,;\t\"'\n|é7"), max_size=8).map("x{}".format),
            st.floats(-1e6, 1e6),
            st.integers(-999, 999).map(lambda number: number + 0.25),
        ),
        min_size=2,
        max_size=9,
    ),
    st.sampled_from(",;\t"),
    st.sampled_from(".,"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_a_csv_writer_wrote_is_read_back(file, rows, separator, mark, quoting):
    text = io.StringIO()
    cells = [[name, *(repr(x).replace(".", mark) for x in numbers)] for name, *numbers in rows]
    csv.writer(text, delimiter=separator, quoting=quoting).writerows([["n", "a", "b"], *cells])
    dataset = read(Request(file(text.getvalue())))
    assert dataset.X.tolist() == [numbers for _, *numbers in rows]
    assert dataset.table.cells.rows() == list(map(tuple, cells))


FRAME = pd.DataFrame({"a": [1.5, 2, 3], "b": [4, 5, 9]})
SAMPLES = {
    "npy": lambda file: np.save(file, FRAME.to_numpy()),
    "npz": lambda file: np.savez_compressed(file, X=FRAME.to_numpy()),
    "sparse.npz": lambda file: scipy.sparse.save_npz(file, scipy.sparse.csr_array(FRAME.values)),
    "parquet": FRAME.to_parquet,
    "xlsx": FRAME.to_excel,
    "gz": lambda file: FRAME.to_csv(file, compression="gzip"),
    "png": lambda file: Image.new("RGBA", (4, 3)).save(file, "PNG"),
    "model": lambda file: file.write(Path(__file__).with_name("model-version-1.npz").read_bytes()),
}
EDITS = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 2), st.binary(max_size=2)), max_size=3)


@pytest.mark.parametrize("kind", SAMPLES)
@given(EDITS)
def test_damaged_binary_files(file, kind, edits):
    whole = io.BytesIO()
    SAMPLES[kind](whole)
    data = bytearray(whole.getvalue())
    for where, removed, inserted in edits:
        start = int(where * len(data))
        data[start : start + removed] = inserted
    path = file(data, f"in.{kind}")
    if kind not in ("png", "model"):
        assert usable(path) or edits
        return
    with contextlib.suppress(*[ValueError] * bool(edits)):
        found = read_picture(path).colours if kind == "png" else kj.load(path).centers
        assert np.isfinite(found).all()
