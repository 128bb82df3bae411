import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from boostd.errors import BoostdError, InvalidData, TooLarge, UnreadableBody
from tests.tables.helpers import as_csv, encoded, table_of, typed

HEADER = "city,joined,income,age"
ROWS = ["Köln,2024-01-15,1234.5,31", "São Paulo,2024-02-03,52000.25,", "Oslo,2024-11-28,-3.5,27"]


def semicolons(text):
    return text.replace(",", ";")


def each_line(change):
    return lambda text: "".join(f"{change(line)}\n" for line in text.splitlines())


SAVED = {
    "semicolons": semicolons,
    "tabs": lambda text: text.replace(",", "\t"),
    "pipes": lambda text: text.replace(",", "|"),
    "decimal commas": lambda text: semicolons(text).replace(".", ","),
    "thousands points": lambda text: semicolons(text).replace(".", ",").replace("1234", "1.234"),
    "thousands spaces": lambda text: semicolons(text).replace(".", ",").replace("52000", "52\u00a0000"),
    "thousands commas": lambda text: text.replace("1234.5", '"1,234.5"'),
    "quoted decimal commas": lambda text: text.replace("1234.5", '"1234,5"').replace("-3.5", '"-3,5"'),
    "minus sign": lambda text: text.replace("-3.5", "\u22123.5"),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "Windows text": lambda text: text.replace("\n", "\r\n").encode("cp1252"),
    "UTF-16": lambda text: text.replace(",", "\t").encode("utf-16"),
    "old Mac line ends": lambda text: text.replace("\n", "\r"),
    "separate accents": lambda text: text.replace("ö", "o\u0308"),
    "no last line end": str.rstrip,
    "title": lambda text: f"Customers, 2024\n\n{text}",
    "padded title": lambda text: f"Customers,,,\n,,,\n{text}",
    "export notes": lambda text: f"Exported,2024-12-01\nRows,3\n{text}",
    "group names": lambda text: f"Who,,Money,Years\n{text}",
    "dashes below the header": lambda text: text.replace("age\n", "age\n----,,-,---\n"),
    "sep line": lambda text: f"sep=;\n{semicolons(text)}",
    "empty rows": lambda text: text.replace("Oslo", "\n,,,\n  \nOslo") + ",,,\n,,,\n",
    "bare separators below": lambda text: text + ",,,\n" * 3,
    "empty columns": each_line(lambda line: f",{line},,"),
    "separator after the header only": lambda text: text.replace("age", "age,"),
    "blanks": lambda text: text.replace(",", " , "),
    "quotes": each_line(lambda line: '"' + line.replace(",", '","') + '"'),
    "quotes and blanks": each_line(lambda line: '"' + line.replace(",", '" , "') + '"'),
    "NA": lambda text: text.replace(".25,", ".25,NA"),
    "question mark": lambda text: text.replace(".25,", ".25, ?"),
    "spreadsheet error": lambda text: text.replace(".25,", ".25,#DIV/0!"),
    "row index": lambda text: "".join(
        f"{index - 1 if index else ''},{line}\n" for index, line in enumerate(text.splitlines())
    ),
    "day first": lambda text: (
        text.replace("2024-01-15", "15/01/2024")
        .replace("2024-02-03", "3/2/2024")
        .replace("2024-11-28", "28/11/2024")
    ),
}


@pytest.mark.parametrize("copies", [1, 400], ids=["small", "large"])
@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(way, copies):
    clean = "\n".join([HEADER, *ROWS * copies, ""])
    schema, X, _ = typed(as_csv(clean))
    assert [feature.type for feature in schema.features] == ["categorical", "datetime", "numeric", "numeric"]
    assert X[:3, 2].tolist() == [1234.5, 52000.25, -3.5]

    saved_schema, saved_X, _ = typed(as_csv(SAVED[way](clean)))
    assert [f.describe() for f in saved_schema.features] == [f.describe() for f in schema.features]
    np.testing.assert_array_equal(saved_X, X)
    np.testing.assert_array_equal(encoded(schema, as_csv(SAVED[way](clean)))[0], X)
    np.testing.assert_array_equal(encoded(saved_schema, as_csv(clean))[0], X)


def test_what_is_left_out_is_reported():
    _, X, warnings = typed(as_csv("Sales\na,b\nx,1\n,\ny,2\nz,4\nTotal,7\n"))
    assert X[:, 1].tolist() == [1, 2, 4]
    assert [w[:24] for w in warnings] == [
        "The table was taken to s",
        "Left out 1 empty row, th",
        "The totals in row 4 (lin",
    ]


def test_a_category_named_total_is_kept():
    assert table_of(as_csv("brand,price\nShell,3\nEsso,4\nTotal,5\n")).n_rows == 3


def test_a_declared_charset_is_used():
    payload = as_csv("city,n\nŁódź,1\n".encode("cp1250"), content_type="text/csv; charset=windows-1250")
    assert typed(payload)[0].features[0].categories == ("Łódź",)


@pytest.mark.parametrize("copies", [1, 3000], ids=["small", "large"])
def test_quoted_cells_keep_their_separators_and_line_ends(copies):
    schema, X, _ = typed(as_csv("a,b\n" + '"x,\ny",1\n"say ""hi""",2\n5" disk,3\n' * copies))
    assert schema.features[0].categories == ('5" disk', 'say "hi"', "x,\ny")
    assert X[:, 1].tolist() == [1, 2, 3] * copies


@pytest.mark.parametrize("copies", [2, 5000], ids=["small", "large"])
@pytest.mark.parametrize(
    ("fault", "error", "cause"),
    [
        ("1,2,3", InvalidData, "has 3 columns"),
        ("1", InvalidData, "has 1 column"),
        ('1,"open', UnreadableBody, "quote"),
        ("abc,2", InvalidData, "column 'a'.*'abc' is not a number"),
    ],
)
def test_a_bad_row_is_named_by_its_line(copies, fault, error, cause):
    text = "a,b\n" + "1,2\n" * copies + f"{fault}\n" + "3,4\n" * 2
    with pytest.raises(error, match=cause) as caught:
        typed(as_csv(text))
    assert f"line {copies + 2}" in caught.value.detail


def test_a_row_of_units_is_refused_not_learnt():
    with pytest.raises(InvalidData, match=r"line 2\), 'kg' is not a number"):
        typed(as_csv("mass,height\nkg,cm\n70,180\n60,170\n"))


def test_a_file_without_line_ends_names_the_curl_option():
    with pytest.raises(InvalidData, match="--data-binary"):
        table_of(as_csv("a,b,y1,2,03,4,1"), ["y"])


def test_a_first_row_of_numbers_is_never_taken_for_names_unasked():
    with pytest.raises(InvalidData, match="header=false"):
        table_of(as_csv("1,red\n2,blue\n"))
    assert table_of(as_csv("1,red\n2,blue\n", "header=false")).n_rows == 2
    assert table_of(as_csv("1,red\n2,blue\n", "header=true")).labels == ["1", "red"]
    assert table_of(as_csv("1,red\n2,blue\n"), None).n_rows == 2
    assert table_of(as_csv("2023,2024,y\n1,2,3\n"), ["y"]).labels == ["2023", "2024", "y"]
    assert table_of(as_csv("0,1,2\n5,6,7\n")).n_rows == 1


def test_a_sparse_first_row_is_not_taken_for_a_title():
    assert table_of(as_csv("1,,,\n1,2,3,4\n5,6,7,8\n", "header=false")).n_rows == 3
    assert table_of(as_csv("1,,,\n1,2,3,4\n5,6,7,8\n"), None).n_rows == 3
    assert table_of(as_csv("a,b,c,d\nx,,,\n1,2,3,4\n")).n_rows == 2


def test_options_settle_the_layout():
    table = table_of(as_csv("one two\nthree four\na b\n1   2\n", "skip_rows=2&separator=space"))
    assert (table.labels, table.n_rows) == (["a", "b"], 1)


def test_one_column_keeps_its_missing_values():
    np.testing.assert_array_equal(typed(as_csv('a\n1\n""\n3\n\n'))[1][:, 0], [1, np.nan, 3])


def test_a_file_with_decimal_commas_shows_how_to_read_its_points():
    assert typed(as_csv("a;b\n1.234;2,5\n12.000;1,250\n"))[1].tolist() == [[1234, 2.5], [12000, 1.25]]
    assert typed(as_csv('a,b\n"1,234",2.5\n"12,000",1.250\n'))[1].tolist() == [[1234, 2.5], [12000, 1.25]]
    assert typed(as_csv('a,b\n1.234,"2,5"\n12.000,"1,250"\n'))[1].tolist() == [[1.234, 2.5], [12, 1.25]]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "no rows"),
        (b"a,b\n", "no rows"),
        (b"a,a\n1,2\n", "More than one column is named 'a'"),
        (b"PK\x03\x04 workbook", "not a readable workbook"),
        (b"<html><table>\n<tr>\n", "web page"),
        ("a,b\n1,2\n".encode("utf-16-le"), "encoding=utf-16-le"),
    ],
)
def test_unusable_files_say_why(body, cause):
    with pytest.raises(BoostdError, match=cause):
        typed(as_csv(body))


def test_too_many_columns_are_refused():
    with pytest.raises(TooLarge, match="columns"):
        table_of(as_csv("a," * 30_000 + "\n" + "1," * 30_000 + "\n"))


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*'a1,,;\t\n\n\r" .-/é\0', "Total", "2024-01-01"]), max_size=40))
def test_any_text_is_read_or_refused_cleanly(pieces):
    try:
        _, X, _ = typed(as_csv("".join(pieces)))
    except BoostdError as error:
        assert error.status < 500  # noqa: PT017
    else:
        assert len(X)
