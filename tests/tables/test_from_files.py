"""What is settled by all the rows of a file together, and what a refit keeps of how the last was read."""

import numpy as np
import pytest

from boostd.errors import BoostdError, InvalidData
from boostd.modeling.reading import read_rows
from boostd.modeling.requests import RowsRequest
from tests.tables.helpers import as_csv, as_workbook, table_of, typed

LENGTHS = pytest.mark.parametrize("n_rows", [12, 3000])


def text_of(rows, separator=";"):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def rents(n_rows):
    rng = np.random.default_rng(n_rows)
    return [
        [k, rng.choice(["Köln", "Oslo"]), rng.integers(20, 90), rng.integers(400, 999)] for k in range(n_rows)
    ]


HEADER = ["id", "city", "area", "rent"]


@LENGTHS
@pytest.mark.parametrize("place", [0, 7, -1])
@pytest.mark.parametrize("witness", ["47,5", "1.200.300", "1.682,49 €"])
def test_one_cell_anywhere_shows_the_decimal_mark(n_rows, place, witness):
    rows = [[f"{k % 12 + 1:02}.2022", "v1.5", "47", "1.682"] for k in range(n_rows)]
    rows[place][2] = witness
    assert set(typed(as_csv(text_of([HEADER, *rows])), [0, 1, 2])[1][:, 3]) == {1682}


def test_columns_that_show_both_marks_settle_nothing():
    with pytest.raises(InvalidData, match="decimal="):
        typed(as_csv("a;b;c\n1,5;2.5;1.682\n2,5;3.5;1.076\n"))


@LENGTHS
@pytest.mark.parametrize("place", [0, 7, 3000])
@pytest.mark.parametrize(
    "total",
    ["Ergebnis;;;{rent}", "合計;;{area};{rent}", ";;;{rent}", "0;Razem;55;{rent}", "0;Oslo;{area};{rent}"],
)
def test_a_total_is_left_out_wherever_it_is_and_whatever_its_label(n_rows, place, total):
    rows = rents(n_rows)
    if total == "0;Razem;55;{rent}" and n_rows < 20:
        rows += rents(20)
    kept = [row[3] for row in rows]
    rows.insert(place, [total.format(area=sum(row[2] for row in rows), rent=sum(kept))])
    _, X, warnings = typed(as_csv(text_of([HEADER, *rows])))
    assert X[:, 3].tolist() == kept
    assert warnings[0].startswith("The totals in row")


@LENGTHS
@pytest.mark.parametrize("grand", [True, False])
@pytest.mark.parametrize("labels", [["", "Summe", ""], ["all", "Summe", "all"]])
def test_subtotals_are_left_out_too(n_rows, grand, labels):
    rows = rents(n_rows)
    parts = [rows[: n_rows // 3], rows[n_rows // 3 :]]
    total = lambda part: [*labels, sum(row[3] for row in part)]  # noqa: E731
    lines = [HEADER, *parts[0], total(parts[0]), *parts[1], total(parts[1]), *[total(rows)] * grand]
    assert typed(as_csv(text_of(lines)))[1][:, 3].tolist() == [row[3] for row in rows]


@LENGTHS
@pytest.mark.parametrize("label", ["Σ", "0"])
def test_a_total_is_found_among_plain_numbers(n_rows, label):
    rows = [[k, area, rent] for k, _, area, rent in rents(n_rows)]
    rows.insert(5, [label, *np.sum(rows, axis=0)[1:]])
    assert table_of(as_csv(text_of([list("abc"), *rows]))).n_rows == n_rows


def test_a_row_of_means_does_not_hide_the_total():
    rows = rents(12)
    total = sum(row[3] for row in rows)
    lines = [HEADER, *rows, ["", "Summe", "", total], ["", "Mittel", "", round(total / 12, 1)]]
    assert table_of(as_csv(text_of(lines))).n_rows == 12


@pytest.mark.parametrize(
    "rows",
    [
        [[1, "a"], [2, "b"], [3, "c"]] * 10,
        [[1, "a"], [2, "b"], [3, ""]] * 10,
        [[1, "a"], [2, "a"], [3, "a"], [4, "a"], [5, "a"], [15, "b"]] * 10,
        [[x, "high" if x > 14 else "low"] for x in range(1, 21)],
    ],
)
def test_a_class_that_equals_the_other_rows_is_kept(rows):
    assert table_of(as_csv(text_of([["x", "y"], *rows]))).n_rows == len(rows)


def test_rows_that_add_up_by_chance_are_kept():
    assert table_of(as_csv("name,n\nx,1\ny,2\nz,3\n")).n_rows == 3
    assert table_of(as_csv(text_of([["a", "b"], [1, 5], *([2**k, k] for k in range(12))]))).n_rows == 13
    rng = np.random.default_rng(0)
    for _ in range(150):
        n_rows = rng.integers(8, 200)
        signed, counts = rng.normal(size=n_rows).round(2), rng.poisson(0.2, (2, n_rows))
        sparse = np.where(rng.random(n_rows) < 0.1, "", rng.integers(0, 5, n_rows).astype(str))
        rows = zip((f"n{k}" for k in range(n_rows)), signed, *counts, sparse, strict=True)
        assert table_of(as_csv(text_of([list("abcde"), *rows]))).n_rows == n_rows


@LENGTHS
@pytest.mark.parametrize(
    "again", ["id;city;area;rent", '\ufeff"id";"city";"area";"rent"', "ID;City;Area;Rent"]
)
def test_the_header_of_an_appended_file_is_left_out(n_rows, again):
    rows = rents(n_rows)
    _, X, warnings = typed(as_csv(text_of([HEADER, *rows, [again], *rows])))
    assert X[:, 3].tolist() == [row[3] for row in rows] * 2
    assert f"line {n_rows + 2}" in warnings[0]


def test_an_appended_file_with_another_order_of_columns_is_refused():
    with pytest.raises(InvalidData, match="another order"):
        table_of(as_csv("a,b\nx,y\nb,a\ny,x\n"))


@pytest.mark.parametrize("copies", [1, 5000], ids=["small", "large"])
@pytest.mark.parametrize(
    ("header", "rows", "first"),
    [
        ("a,b", "1,2\n3,4\n,\n", [1, 3, np.nan]),
        ("a,b", ",\n1,2\n\n3,4\n", [np.nan, 1, 3]),
        ("a", "1\n\n3\n", [1, np.nan, 3]),
        ("a,b", "1,2\na,b\n3,4\n", [1, np.nan, 3]),
    ],
)
def test_a_prediction_has_every_row(copies, header, rows, first):
    schema = typed(as_csv(f"{header}\n{header.replace('a', '1').replace('b', '2')}\n"))[0]
    inputs, _ = schema.encode(read_rows(as_csv(f"{header}\n{rows * copies}"), schema, {}, RowsRequest)[1])
    np.testing.assert_array_equal(inputs.X[:, 0], first * copies)


def test_a_prediction_has_a_workbooks_empty_rows_and_its_total():
    schema = typed(as_csv("a,b\n1,2\n"))[0]
    payload = as_workbook([["a", "b"], [1, 2], [], [3, 4], ["Total", 6]])
    inputs, _ = schema.encode(read_rows(payload, schema, {}, RowsRequest)[1])
    np.testing.assert_array_equal(inputs.X, [[1, 2], [np.nan, np.nan], [3, 4], [np.nan, 6]])


POLISH = "city,n\nŁódź,1\n"


def test_an_assumed_encoding_is_named_and_can_be_set():
    assert "read as windows-1252" in table_of(as_csv(POLISH.encode("cp1250"))).warnings[0]
    for body in (POLISH.encode("cp1250"), POLISH.encode("utf-8-sig"), POLISH.encode("utf-16")):
        table = table_of(as_csv(body, "encoding=windows-1250"))
        assert (table.column(0)[0], table.warnings) == ("Łódź", [])
    for name in ("utf-8", "klingon", "punycode", "base64"):
        with pytest.raises(BoostdError, match=name):
            table_of(as_csv(POLISH.encode("cp1250"), f"encoding={name}"))


@pytest.mark.parametrize(
    ("encoding", "charset"),
    [("cp1250", ""), ("utf-8", ""), ("utf-16", ""), ("iso8859-2", ";charset=iso-8859-2")],
)
def test_an_inherited_encoding_gives_way_to_a_files_own(encoding, charset):
    payload = as_csv(POLISH.encode(encoding), content_type=f"text/csv{charset}")
    assert table_of(payload, inherited={"encoding": "cp1250"}).column(0)[0] == "Łódź"


@pytest.mark.parametrize(
    ("inherited", "text"),
    [
        ({"separator": "space"}, "a y\n1,5 2\n3,5 4\n"),
        ({"separator": "space"}, "a, y\n1.5, 2\n3.5, 4\n"),
        ({"separator": "comma"}, "a;y\n1,5;2\n3,5;4\n"),
        ({"separator": "semicolon"}, "a,y\n1.5,2\n3.5,4\n"),
        ({"skip_rows": 2}, "x,z\n7,8\na,y\n1.5,2\n3.5,4\n"),
        ({"skip_rows": 2}, "a,y\n1.5,2\n3.5,4\n"),
        ({"skip_rows": 1}, "y,\nx,z\n7,8\na,y\n1.5,2\n3.5,4\n"),
        ({"header": False}, "a,y\n1.5,2\n3.5,4\n"),
        ({"decimal": "comma"}, "a,y\n1.500,2\n3.5,4\n"),
        ({"encoding": "utf-16-le"}, "a,y\n1.5,2\n3.5,4\n"),
        ({"encoding": "utf-16-le"}, "a,y\n1.5,2\n3.5,4\n".encode("utf-16-le")),
        ({"sheet": "Rents"}, "a,y\n1.5,2\n3.5,4\n"),
    ],
)
def test_an_inherited_option_counts_unless_the_file_plainly_differs(inherited, text):
    table = table_of(as_csv(text), ["y"], inherited)
    assert table.labels == ["a", "y"]
    assert typed(as_csv("a,y\n1.5,2\n"))[0].encode(table)[0].X.tolist() == [[1.5, 2], [3.5, 4]]


def test_a_file_without_a_header_loses_no_rows_to_an_inherited_title():
    inherited = {"skip_rows": 1, "header": False}
    assert [table_of(as_csv(f"{top}1,2\n3,4\n"), (), inherited).n_rows for top in ("", "Jan,Feb\n")] == [2, 2]


def test_options_for_another_format_stay_remembered():
    inherited = {"separator": "space", "encoding": "cp1250", "decimal": "comma", "missing": ["-9"]}
    assert table_of(as_workbook([["a", "b"], [1, 2]]), inherited=inherited).reading == inherited


def test_a_first_row_whose_words_recur_below_it_is_data():
    table = table_of(as_csv("39,clerk,single\n50,cook,married\n38,clerk,married\n41,cook,single\n"))
    assert (table.names, table.n_rows) == (None, 4)
    with pytest.raises(InvalidData, match="could be data or"):
        table_of(as_csv("land,kind,2020\nFR,a,1\n" * 2))


def test_short_rows_that_repeat_are_neither_totals_nor_headers():
    assert table_of(as_csv("x,y\n" + "1,a\n2,b\n3,c\n" * 10)).n_rows == 30
