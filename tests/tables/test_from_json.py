import json

import numpy as np
import pytest

from boostd.errors import InvalidData, TooLarge, UnreadableBody
from boostd.tables.payload import Payload
from boostd.tables.readers.json import read_json
from boostd.tables.table import Table
from tests.tables.helpers import as_form, as_json, encoded, table_of, typed

SIZES = pytest.mark.parametrize("n_rows", [4, 400, 40_000], ids=["small", "one piece", "many pieces"])


def numbers(n_rows):
    return np.random.default_rng(0).normal(size=(n_rows, 3))


@SIZES
@pytest.mark.parametrize("style", [{}, {"separators": (",", ":")}, {"indent": 2}])
@pytest.mark.parametrize("hole", [None, np.nan, np.inf, ""])
def test_rows_of_numbers_are_read_exactly(n_rows, style, hole):
    X = numbers(n_rows)
    rows = X.tolist()
    rows[1][2] = rows[-1][0] = hole
    X[1, 2] = X[-1, 0] = np.inf if hole == np.inf else np.nan
    payload = Payload(json.dumps({"y": [1, 2], "X": rows, "z": [[1], [2]]}, **style).encode())
    np.testing.assert_array_equal(typed(payload)[1], X)
    assert read_json(payload.body)["z"] == [[1], [2]]


@SIZES
@pytest.mark.parametrize("form", ["rows", "records", "columns"])
def test_text_that_looks_like_json_stays_text(n_rows, form):
    texts = ["null", "], [", '}, {"X": [', "NaN"]
    values = numbers(n_rows)[:, 0]
    schema, X, _ = typed(as_form(form, {"n": values.tolist(), "t": texts * (n_rows // 4)}))
    assert [schema.features[1].categories[int(code)] for code in X[:, 1]] == texts * (n_rows // 4)
    np.testing.assert_array_equal(X[:, 0], values)


@pytest.mark.parametrize("form", ["rows", "records", "columns"])
def test_a_large_table_is_never_held_as_python_cells(form):
    table = read_json(as_form(form, dict(zip("abc", numbers(40_000).T.tolist(), strict=True))).body)["X"]
    assert isinstance(table, Table)
    assert table.rows is None


@SIZES
def test_a_list_in_the_place_of_a_number_is_not_flattened(n_rows):
    rows = numbers(n_rows).tolist()
    rows[2][1] = [0.5]
    with pytest.raises(InvalidData, match=r"row 3 .* not a single value"):
        typed(as_json(X=rows))


def test_the_default_json_of_pandas_is_read():
    assert typed(as_json(X={"a": {"0": 1, "1": 2}, "b": {"1": 4, "0": 3}}))[1].tolist() == [[1, 3], [2, 4]]


def test_the_validation_table_is_not_mistaken_for_the_main_one():
    members = read_json(as_json(validation={"X": numbers(500).tolist()}, X=numbers(300).tolist()).body)
    assert (members["X"].n_rows, len(members["validation"]["X"])) == (300, 500)


@SIZES
@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([[1, 2], [3, 4, 5, 6]], "has 2 columns"),
        ([[1, [2], 3], [4, 5, 6]], "column 1.*not a single value"),
        ([7, [4, 5, 6]], "not a list of cells"),
        ([[1, "1_0", 3], [4, 5, 6]], "column 1.*'1_0' is not a number"),
        ([[1, 2, "abc"], [4, 5, 6]], "column 2.*'abc' is not a number"),
    ],
)
def test_a_bad_row_is_named(n_rows, rows, cause):
    good = numbers(n_rows).tolist()
    at = n_rows * 3 // 4
    with pytest.raises(InvalidData, match=cause) as caught:
        typed(as_json(X=good[:at] + rows + good[at:]))
    assert f"row {at + 1} (index {at})" in caught.value.detail


@SIZES
def test_records_are_matched_by_name_and_must_be_whole(n_rows):
    X = numbers(n_rows)
    schema, _, _ = typed(as_json(X=dict(zip("abc", X.T.tolist(), strict=True))))
    records = [{"c": c, "a": a, "b": b} for a, b, c in X.tolist()]
    records[2] = {"extra": {"any": ["thing"]}, **dict(sorted(records[2].items()))}
    np.testing.assert_array_equal(encoded(schema, as_json(X=records))[0], X)
    del records[-2]["b"]
    with pytest.raises(InvalidData, match=rf"index {n_rows - 2}\) lacks the model's column 'b'"):
        encoded(schema, as_json(X=records))


@SIZES
@pytest.mark.parametrize("form", ["rows", "records", "columns"])
def test_long_ids_keep_every_digit(n_rows, form):
    ids = [2**60 + k for k in range(4)]
    schema, _, _ = typed(as_form(form, {"id": ids * (n_rows // 4), "n": [0.5] * n_rows}), categorical=[0])
    assert schema.features[0].categories == tuple(map(str, ids))


@pytest.mark.parametrize(
    "body",
    [
        '{"X": {"a": 1, "a": 2}}',
        '{"X": [{"a": 1, "t": "12:00", "a" : 2}]}',
        '{"X": {"a": [%s1], "a": [%s2]}}' % ("1," * 3000, "1," * 3000),  # noqa: UP031
        '{"X": [[1]], "X": [[2]]}',
    ],
    ids=["record", "records", "columns", "body"],
)
def test_a_doubled_name_is_refused(body):
    with pytest.raises(InvalidData, match="appears twice"):
        table_of(Payload(body.encode()))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_windows_text_is_read(encoding):
    assert table_of(Payload('{"X": {"größe": 1}}'.encode(encoding))).labels == ["größe"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "empty"),
        (b'{"X": [[1, 2],]}', "line 1 column 15"),
        (b"a,b,y1,2,03,4,1", "--data-binary"),
        (b'{"X":' + b"[" * 100_000, "too deep"),
    ],
    ids=["empty", "comma", "csv", "nesting"],
)
def test_an_unreadable_body_says_why(body, cause):
    with pytest.raises(UnreadableBody, match=cause):
        table_of(Payload(body))


@pytest.mark.parametrize("X", [[], [[]], {}, [{}], 3, [1, 2], {"a": [1], "b": [1, 2]}, {"a": []}])
def test_what_is_no_table_is_refused(X):
    with pytest.raises(InvalidData):
        table_of(as_json(X=X))


def test_records_that_share_no_names_cannot_unfold_without_limit():
    with pytest.raises(TooLarge):
        table_of(as_json(X=[{f"k{index}": 1} for index in range(15_000)]))
