"""--out repeats the input as typed, and never destroys anything."""

import csv
import datetime
import gzip
import os
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest

from kmeans_jit._atomic import replacing

TYPED = 'id,name,x,y\n007,"Doe, ""J""\njr",1.50,0\n008,=1+1,,0\n009, b ,+4.5e0,0\n010,NA,3,0\n'


def rows_of(path, **dialect):
    with open(path, newline="", encoding="utf-8") as text:
        return list(csv.reader(text, **dialect))


def test_every_cell_is_kept_as_typed(command, file):
    command.text("fit", file(TYPED), "-k", 1, "--out", "out.csv")
    rows = rows_of("out.csv")
    assert [row[:-2] for row in rows] == rows_of("in.csv")
    added = [["cluster", "distance"], ["0", "1.5"], ["", ""], ["0", "1.5"], ["0", "0.0"]]
    assert [row[-2:] for row in rows] == added


def test_the_dialect_and_foreign_bytes_survive(command, file):
    command.text("fit", file(b"caf\xe9;x\nZo\xeb;1,5\nBo;2,5\n"), "-k", 1, "--out", "out.csv")
    expected = b"caf\xe9;x;cluster;distance\nZo\xeb;1,5;0;0,5\nBo;2,5;0;0,5\n"
    assert Path("out.csv").read_bytes() == expected
    assert "--encoding" in command.error("fit", "in.csv", "-k", 1, "--out", "out.xlsx")
    command.text("fit", "in.csv", "-k", 1, "--encoding", "cp1252", "--out", "out.parquet")
    assert pl.read_parquet("out.parquet").row(0) == ("Zoë", 1.5, 0, 0.5)


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.csv.gz", "out.parquet", "OUT.XLSX"])
def test_fitting_an_output_again_gives_the_same(command, customers, name):
    first = command.json("fit", customers, "-k", 3, "--out", name)
    again = command.json("fit", name, "-k", 3, "--out", "again.csv")
    for fact in ("columns", "centers", "sizes", "n_rows"):
        assert again[fact] == first[fact]
    assert rows_of("again.csv")[0] == [*rows_of(customers)[0], "cluster", "distance"]


def test_a_distance_column_of_the_users_own_is_used_and_kept(command, file):
    trips = file("distance,fare\n1.5,2\n3.5,4\n")
    assert command.json("fit", trips, "-k", 1, "-o", "out.csv")["columns"] == ["distance", "fare"]
    assert rows_of("out.csv")[0] == ["distance", "fare", "cluster", "distance_2"]
    assert command.json("fit", "out.csv", "-k", 1)["columns"] == ["distance", "fare"]


def test_arrays_get_just_the_two_columns(command):
    np.save("in.npy", [1, np.nan, 3])
    command.text("fit", "in.npy", "-k", 1, "--out", "out.csv.gz")
    assert (
        gzip.decompress(Path("out.csv.gz").read_bytes()) == b"cluster,distance\n0,1.0\n,\n0,1.0\n"
    )


def test_text_in_a_sheet_stays_text(command, file):
    texts = ["=1+1", "{=A1}", "http://a.example", "007", "<r><t>a</t></r>", "#N/A"]
    text = "=head,x\n" + "".join(f"{text},{x}.5\n" for x, text in enumerate(texts))
    command.text("fit", file(text), "-k", 1, "--out", "out.xlsx")
    sheet = openpyxl.load_workbook("out.xlsx").active
    assert [(cell.value, cell.data_type) for cell in sheet["A"]] == [
        (text, "s") for text in ["=head", *texts]
    ]
    assert [cell.value for cell in sheet[2]] == ["=1+1", 0.5, 0, 2.5]


def test_more_rows_than_a_sheet_holds_are_refused(command):
    np.save("in.npy", np.zeros(2**20, np.uint8))
    assert "1,048,575 rows" in command.error("fit", "in.npy", "-k", 1, "--out", "out.xlsx")


def test_a_workbook_keeps_the_types_of_its_cells(command):
    book, row = openpyxl.Workbook(), [datetime.datetime(2024, 1, 5, 9), True, "12", 1.5]
    for values in (["when", "flag", "zip code", "x"], row, row):
        book.active.append(values)
    book.save("in.xlsx")
    command.text("fit", "in.xlsx", "-k", 1, "--out", "out.xlsx")
    assert [cell.value for cell in openpyxl.load_workbook("out.xlsx").active[2]] == [*row, 0, 0]


def test_list_columns_can_be_written(command):
    frame = pl.DataFrame({"v": [[1.0, 2.0], [3.0, 2.0]]})
    frame.write_parquet("in.parquet")
    command.text("fit", "in.parquet", "-k", 1, "--out", "out.parquet")
    assert pl.read_parquet("out.parquet").select("v").equals(frame)
    command.text("fit", "in.parquet", "-k", 1, "--out", "out.csv")
    assert rows_of("out.csv")[1] == ["[1.0, 2.0]", "0", "1.0"]


def test_rows_on_standard_output_leave_the_summary_to_standard_error(command, file):
    run = command("fit", file("x\n1\n3\n"), "-k", 1, "--out", "-")
    assert run.out == "x,cluster,distance\n1,0,1.0\n3,0,1.0\n"
    assert "1 cluster of 2 rows" in run.err


@pytest.mark.parametrize("option", ["--out", "--save", "--plot"])
@pytest.mark.parametrize("link", [None, os.link, os.symlink])
def test_the_input_is_never_overwritten(command, file, option, link):
    path = file(TYPED)
    if link:
        link(path, "other.csv")
    target = "other.csv" if link else path.absolute()
    assert "overwrite the input" in command.error("fit", path, "-k", 1, option, target)
    assert path.read_text() == TYPED


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--out", "a.csv", "--save", "./a.csv"], "the same file"),
        (["--out", "nowhere/a.csv"], "does not exist"),
        (["--out", "."], "is a folder"),
        (["--out", "a.docx"], ".csv, .tsv"),
        (["--plot", "a.docx"], ".png"),
        (["--out", "-", "--json"], "standard output"),
    ],
)
def test_bad_destinations_are_refused_with_nothing_written(command, file, options, message):
    assert message in command.error("fit", file(TYPED), "-k", 1, *options)
    assert os.listdir() == ["in.csv"]


def test_a_failed_write_leaves_the_old_file(file):
    def fail_halfway():
        with replacing("old") as new:
            new.write(b"half")
            raise KeyboardInterrupt

    file("whole", "old")
    with pytest.raises(KeyboardInterrupt):
        fail_halfway()
    assert (os.listdir(), Path("old").read_text()) == (["old"], "whole")


def test_replacing_keeps_links_and_permissions(file):
    file("secret", "old").chmod(0o600)
    os.symlink("old", "link")
    with replacing("link") as new:
        new.write(b"new")
    assert Path("link").is_symlink()
    assert (Path("old").read_text(), Path("old").stat().st_mode & 0o777) == ("new", 0o600)
