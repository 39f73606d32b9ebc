"""Which columns and rows are clustered, and what the summary says of them."""

import pytest

from kmeans_jit.cli.advice import advise


def table(**columns):
    rows = zip(*columns.values(), strict=True)
    return "".join(",".join(map(str, row)) + "\n" for row in [columns, *rows])


SCORES = [5, 3, 9, 3, 7, 1, 8, 2, 6, 4, 5, 9]
SCATTERED = [104, 17, 52, 990, 31, 76, 215, 8, 63, 440, 29, 87]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("CustomerID", SCATTERED),
        ("CUSTOMERID", SCATTERED),
        ("store_id", SCORES),
        ("Order No", SCATTERED),
        ("Unnamed: 0", SCATTERED),
        ("index", SCATTERED),
        ("", SCATTERED),
        ("ID", [*SCATTERED[:-1], "A7"]),
        ("person", range(1, 13)),
        ("person", range(11, -1, -1)),
        ("person", [f"{value:05}" for value in SCATTERED]),
    ],
)
def test_identifiers_are_left_out(parse, name, values):
    dataset = parse(table(**{name: values}, score=SCORES))
    assert dataset.columns == ["score"]
    assert list(dataset.left_out.values()) == ["identifier"]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("paid", SCATTERED),
        ("citric acid", SCATTERED),
        ("NO", SCATTERED),
        ("price index", SCATTERED),
        ("number of rooms", SCATTERED),
        ("year", range(2001, 2013)),
        ("distance", SCATTERED),
        ("x", range(12)),
        ("Id", [value / 7 for value in SCATTERED]),
    ],
)
def test_measurements_that_resemble_identifiers_are_used(parse, name, values):
    assert parse(table(**{name: values}, y=SCORES)).columns == [name, "y"]


PEOPLE = table(id=[1, 2, 3], age=[30, 40, 50], town=["a", "b", "c"], **{"pay, net": [7, 8, 9]})
PEOPLE = PEOPLE.replace("pay, net", '"pay, net"')


@pytest.mark.parametrize(
    ("options", "columns"),
    [
        ({"columns": ("pay, net", "AGE")}, ["pay, net", "age"]),
        ({"columns": ("id, age",)}, ["id", "age"]),
        ({"columns": ("1-2,4",), "exclude": ("id",)}, ["age", "pay, net"]),
        ({"exclude": ("age",)}, ["pay, net"]),
        ({"weights": "age"}, ["pay, net"]),
    ],
)
def test_columns_are_picked_by_name_or_number(parse, options, columns):
    assert parse(PEOPLE, **options).columns == columns


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": ("agee",)}, "Did you mean 'age'"),
        ({"exclude": ("9",)}, "no column '9'. It has id, age"),
        ({"columns": ("town",)}, "line 2, column 'town'"),
        ({"weights": "id,age"}, "one column"),
        ({"part": "Sheet1"}, "--sheet or --array does not apply"),
    ],
)
def test_wrong_picks(parse, options, message):
    with pytest.raises(ValueError, match=message):
        parse(PEOPLE, **options)


def test_weights_follow_their_rows(parse):
    dataset = parse("x,w\n1.5,2\n,3\n4,5\n6,NA\n7,0\n", weights="w")
    assert (dataset.X.ravel().tolist(), dataset.weights.tolist()) == ([1.5, 4, 7], [2, 5, 0])
    with pytest.raises(ValueError, match="line 3, column 'w': a weight cannot be negative"):
        parse("x,w\n1.5,2\n4,-1\n", weights="w")


def test_rows_with_a_missing_value_are_counted(parse):
    text = "a;b;c\n1;2;\n3;NA;\n5;6;\n-200,0;8;\n9;1,5;\n"
    dataset = parse(text, missing=("-200",))
    assert dataset.kept.tolist() == [True, False, True, False, True]
    assert dataset.left_out == {"c": "empty"}
    assert "2 rows with a missing value" in dataset.notes[0]


def test_a_first_row_with_gaps_is_no_header(parse):
    assert parse("NA,NA\n1,2\n3,4\n").kept.tolist() == [False, True, True]
    assert parse("a,b,c\nx,,\ny,1,2\nz,3,4\n").kept.tolist() == [False, True, True]


def test_mostly_incomplete_rows_name_the_column(parse):
    with pytest.raises(ValueError, match=r"3 of 4 rows.*b c \(3\), a \(1\).*\n.*--exclude 'b c'"):
        parse("a,b c,d\n1,2,1\n,,1\n5,,1\n7,?,1\n")


def test_a_firm_called_total_is_a_row(parse):
    assert len(parse("firm,sales\nShell,380\nBP,240\nEni,130\nTotal,260\n").X) == 4


def test_a_column_of_words_with_a_stray_number_is_text(parse):
    assert parse(table(a=SCORES, b=[*"xyzxyzxyzxy", 3])).left_out == {"b": "text"}


def test_numbers_among_many_copies_of_one_word_are_not_dropped(parse):
    with pytest.raises(ValueError, match="--missing unknown"):
        parse(table(a=SCORES, b=[1.5, 2.5, 4, *["unknown"] * 9]))


@pytest.mark.parametrize(
    ("odd", "suspect"),
    [(-999, True), (9999, True), (-1, True), (-200, True), (0, False), (12, False)],
)
def test_missing_value_codes_are_pointed_out(parse, odd, suspect):
    notes = advise(parse(table(a=[*SCORES, odd])), standardized=False)
    assert [f"--missing {odd}" in note for note in notes] == [True] * suspect


def test_a_code_within_the_range_of_its_column_is_not(parse):
    assert advise(parse(table(a=[*SCATTERED, 999], b=[*SCATTERED, 99])), standardized=True) == []


def test_a_dominant_column_is_pointed_out(parse):
    dataset = parse(table(small=SCORES, large=SCATTERED))
    (note,) = advise(dataset, standardized=False)
    assert note.startswith("large dominates")
    assert "--standardize" in note
    assert advise(dataset, standardized=True) == []
