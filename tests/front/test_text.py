"""Text files as people save them give the clean file's numbers, or an error that says why not."""

import gzip
import re

import numpy as np
import pytest

CLEAN = "name,age,income\nAda,36,1500.5\nBo,21,980.25\nCy,58,12000\nDi,44,0.5\n"
NUMBERS = [[36, 1500.5], [21, 980.25], [58, 12000], [44, 0.5]]
SEMICOLONS = CLEAN.replace(",", ";")
GERMAN = SEMICOLONS.replace(".", ",")

FORMS = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "aligned": CLEAN.replace(",", " \t  ").replace("\n", " \n  "),
    "decimal commas": GERMAN,
    "decimal commas and tabs": GERMAN.replace(";", "\t"),
    "decimal commas and spaces": GERMAN.replace(";", " "),
    "quoted decimal commas": re.sub(r"(\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    "thousands commas": CLEAN.replace("1500.5", '"1,500.5"').replace("12000", '"12,000"'),
    "thousands points": GERMAN.replace("1500", "1.500").replace("12000", "12.000"),
    "thousands spaces": GERMAN.replace("1500", "1\xa0500").replace("12000", "12 000"),
    "currency": re.sub(r",([\d.]+)\n", r",$\1\n", CLEAN),
    "exponents": CLEAN.replace("12000", "1.2E+4"),
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "padding": CLEAN.replace(",", " , "),
    "all quoted": re.sub(r"([^,\n]+)", r'"\1"', CLEAN),
    "quoted and padded": re.sub(r"([^,\n]+)", r' "\1" ', CLEAN),
    "inches": CLEAN.replace("Bo", 'Bo 5" tall').replace("Di", 'Di 6" tall'),
    "line break in a cell": CLEAN.replace("Bo", '"B\no, jr"'),
    "blank rows": "\n" + CLEAN.replace("\nCy", "\n\n  \n,,\nCy") + ",,\n\n",
    "empty trailing columns": CLEAN.replace("\n", ",,\n"),
    "stray commas": GERMAN.replace("\n", ";;,,\n") + ";;;;,,\n",
    "title": "Survey 2024\n\n" + CLEAN,
    "title like a size": "n=4 people\n" + CLEAN,
    "padded title": "Survey,,\n,,\n" + CLEAN,
    "title with a comma": "Survey, spring\n" + CLEAN,
    "title over spaces": "Results of the survey in spring\n" + CLEAN.replace(",", " "),
    "export details": "Exported,2024-01-05\nRows,4\n\n" + CLEAN,
    "group names": ",Facts,\n" + CLEAN,
    "units": CLEAN.replace("\nAda", "\n,(years),[EUR]\nAda"),
    "separator hint": "sep=;\n" + SEMICOLONS,
    "total row": CLEAN + "Total,159,14481.25\n",
    "notes beside": CLEAN.replace("\n", ",,\n").replace("980.25,,", "980.25,,see 2"),
    "saved index": ",name,age,income\n"
    + "".join(f"{i},{row}\n" for i, row in enumerate(CLEAN.split()[1:])),
    "row names from R": CLEAN.removeprefix("name,"),
    "comment header": "# age income\n36 1500.5\n21 980.25\n58 12000\n44 0.5\n",
    "latin-1": CLEAN.replace("Ada", "Adé").encode("latin-1"),
    "gzipped": gzip.compress(CLEAN.encode(), mtime=0),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_numbers(parse, form):
    dataset = parse(FORMS[form])
    assert dataset.columns == ["age", "income"]
    assert dataset.X.tolist() == NUMBERS


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("1,2\n3,5\n", [[1, 2], [3, 5]]),
        ("0,1\n2,3\n", [[0, 1], [2, 3]]),
        ("1,2,3\n4,5,6\n", [[1, 2, 3], [4, 5, 6]]),
        ("7\n8.5\n", [[7], [8.5]]),
        ("1.234,5.678\n2.345,6.789\n", [[1.234, 5.678], [2.345, 6.789]]),
        ("1,5;2,5\n3,5;4,5\n", [[1.5, 2.5], [3.5, 4.5]]),
        ("1\t\t2\n10\t3\n4\t\t5\n", [[1, 2], [10, 3], [4, 5]]),
        ("My points\n1,2,9\n3,4,1\n", [[1, 2, 9], [3, 4, 1]]),
        ("5.1,3.5,setosa\n4.9,3.0,setosa\n", [[5.1, 3.5], [4.9, 3]]),
        ("2001,2002\n2003,2010\n", [[2001, 2002], [2003, 2010]]),
    ],
)
def test_without_a_header_no_row_is_lost(parse, text, numbers):
    dataset = parse(text)
    assert dataset.X.tolist() == numbers
    assert dataset.table.header is None


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("0,1,2\n.5,.2,.1\n.3,.7,.9\n", ["0", "1", "2"]),
        (",0,1\n0,5,6\n1,9,3\n", ["0", "1"]),
        ("country,2019,2020\nA,5,6\nB,9,3\n", ["2019", "2020"]),
        ("sample,400,402,404\nA,.1,.2,.4\nB,.3,.2,.1\n", ["400", "402", "404"]),
        ("a,a,\n1.5,2,3\n4,5,6\n", ["a", "a (2)", "column 3"]),
        ("annual income\n1.5\n2\n", ["annual income"]),
        ("# of rooms,area\n3,70\n2,45\n", ["# of rooms", "area"]),
    ],
)
def test_unusual_headers(parse, text, columns):
    dataset = parse(text)
    assert dataset.columns == columns
    assert len(dataset.X) == 2


@pytest.mark.parametrize(
    ("text", "message", "options", "numbers"),
    [
        ("a;b\n1.234;5\n2.345;6\n", "line 2.*--decimal", {"decimal": ","}, [[1234, 5], [2345, 6]]),
        ("a;b\n1,234;5\n2,345;6\n", "line 2.*--decimal", {"decimal": "."}, [[1234, 5], [2345, 6]]),
        ("a\n1,5\n2,5\n", "--decimal , or --separator", {"decimal": ","}, [[1.5], [2.5]]),
        ("a\n1,5\n2,5\n", "one number or two", {"separator": ","}, [[1, 5], [2, 5]]),
        ("0,1,2\n5,3,9\n", "--header 1 or --no-header", {"header": 1}, [[5, 3, 9]]),
        ("0,1,2\n5,3,9\n", "line 1", {"header": 0}, [[0, 1, 2], [5, 3, 9]]),
        ("w,h\ncm,cm\n1,2\n3,4\n", "--header 2", {"header": 2}, [[1, 2], [3, 4]]),
        ("a,b\n1,2\n".encode("utf-16"), "--encoding utf-16", {"encoding": "utf-16"}, [[1, 2]]),
        ("a\n1\n2\nlost\n", "--missing lost", {"missing": ("LOST",)}, [[1], [2]]),
    ],
)
def test_the_option_that_an_error_names_settles_it(parse, text, message, options, numbers):
    with pytest.raises(ValueError, match=message):
        parse(text)
    assert parse(text, **options).X.tolist() == numbers


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("58", "5B"), "line 4, column 'age': '5B'"),
        (CLEAN.replace("36", "3b"), "line 2, column 'age': '3b'"),
        ("\nTitle\n" + FORMS["line break in a cell"].replace("58", "x"), "line 7, column 'age'"),
        (FORMS["inches"].replace("Ada", '"A\nda"').replace("58", "x"), "line 5, column 'age'"),
        ("x\nabc\n1\n2\n", "line 2, column 'x': 'abc'"),
        ("name,score\nAda,l2\nBo,3\nCy,4\n", "line 2, column 'score': 'l2'"),
        (",score\nAda,l2\nBo,3\nCy,4\n", "line 2, column 'score': 'l2'"),
        ("x,y\n1o,2o\n1,2\n3,4\n", "line 2, column 'x': '1o'"),
        ("1.0,2.o\n3,4\n5,6\n", "line 1, column 'x2'"),
        ("one,2,3\n3,4,1\n5,6,2\n", "line 1, column 'x1'"),
        (CLEAN.replace(",0.5", ",inf"), "line 5, column 'income'"),
        (CLEAN.replace("36,1500.5", "3b,15oo"), "line 2, column 'age'"),
        (CLEAN.replace("12000", "1e999"), "line 4, column 'income'"),
        (CLEAN.replace("12000", '"12,5"'), "line 4, column 'income'.*\n.*--decimal"),
        ("a,b\n1%,1\n2%,2\n0.03,3\n", "line 4, column 'a'"),
        (CLEAN.replace("21,", "21,5,"), "line 3, has more values"),
        ("a,b\n" + "1,2\n" * 999 + "1,2,,3\n", "line 1001, has more values"),
        (CLEAN.replace("21,", ""), "line 3, has only 2 of the table's 3"),
        ("1,2\n3,4\n5\n6,7\n", "line 3, has only 1"),
        ("1 2 3\n4 5\n6 7 8\n", "line 2, has only 2"),
        (CLEAN.replace("Bo", '"Bo'), "line 3, has a quotation mark"),
        (CLEAN + CLEAN, "line 6, column 'age'"),
        ("", "is empty"),
        ("a,b\n", "a header but no rows"),
        ("a,b\nx,y\n", "no numeric column"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "damaged"),
        ("," * 200_000 + "1\n", "The limit is 100,000"),
        ("a" + "," * 50_000 + "\n" + "1,2\n" * 50_000, "far more than the others"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_faults_are_located(parse, text, message):
    with pytest.raises(ValueError, match=message):
        parse(text)


@pytest.mark.parametrize(
    "text",
    [
        "K=2,D=2,N=3\n1 2\n3 4.5\n5 6\n",
        "n = 3, k = 2, d = 2\n1,2\n3, 4.5\n5\t6",
        "\ufeff\r\nD=2 N=3 K=2\r\n\r\n 1 2 \r\n3 4.5\r\n5 6\r\n\r\n",
        "K=2;D=2;N=3\n1;2\n3;4,5\n5;6\n",
    ],
)
def test_a_first_line_of_sizes(parse, text):
    dataset = parse(text)
    assert (dataset.k, dataset.X.tolist()) == (2, [[1, 2], [3, 4.5], [5, 6]])


def test_every_column_under_a_line_of_sizes_is_data(parse):
    rows = "".join(f"{i} {i % 3}\n" for i in range(30))
    assert parse("K=2,D=2,N=30\n" + rows).X.shape == (30, 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("K=2,D=2,N=3\n1 2\n3\n5 6\n", "line 3, has 1 value, but D=2"),
        ("K=2,D=2,N=3\n1 2\n\n3 4 5\n5 6\n", "line 4, has 3 values, but D=2"),
        ("K=2,D=2,N=3\n1 2\n3 4\n", "line 1, says N=3, but 2 rows follow: the last is line 3"),
        ("K=2,D=2,N=1\n1 2\n3 4\n", "first extra one is line 3"),
        ("K=2,D=2,N=2\n1 2\n3 x\n", "line 3, column 'x2'"),
        ("K=2,D=99999999999999,N=99999999999999\n1 2\n", "line 2, has 2 values"),
        ("K=0,D=1,N=1\n1\n", "line 1: expected sizes"),
        ("K=two,D=1,N=1\n1\n", "line 1: expected sizes"),
        ("K=1,K=2\n1\n", "line 1: expected sizes"),
        ("K=1,D=1,N=1\n", "no rows"),
    ],
)
def test_sizes_that_disagree_with_the_rows(parse, text, message):
    with pytest.raises(ValueError, match=message):
        parse(text)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_text_too_large_for_memory_is_refused(parse, monkeypatch, pack):
    monkeypatch.setattr("kmeans_jit.cli.reading.text.physical_memory", lambda: 8000)
    with pytest.raises(ValueError, match="too much for this machine"):
        parse(pack(b"1,2\n" * 1000))


def test_numbers_are_read_to_the_last_bit(parse):
    X = np.random.default_rng(0).normal(size=(300, 3)) * [1e-9, 1, 1e12]
    text = "".join(",".join(map(repr, row)) + "\n" for row in X.tolist())
    assert np.array_equal(parse(text).X, X)
    assert np.array_equal(parse(text.replace(",", ";").replace(".", ",")).X, X)
