import numpy as np
import pytest

from boostd.errors import BoostdError
from boostd.tables.payload import JSON_LINES, Payload
from tests.tables.helpers import as_json, as_lines, table_of, typed


@pytest.mark.parametrize("copies", [1, 20_000], ids=["small", "large"])
def test_lines_read_as_the_same_records_in_json(copies):
    records = [{"n": 1.5, "t": "a\u2028\nb"}, {"t": "c", "n": None}, {"n": 3}] * copies
    (schema, X, _), (json_schema, json_X, _) = typed(as_lines(records)), typed(as_json(X=records))
    assert schema == json_schema
    np.testing.assert_array_equal(X, json_X)


def test_a_byte_order_mark_and_empty_lines_are_passed_over():
    table = table_of(Payload(b"\xef\xbb\xbf[1, 2]\r\n\r\n[3, 4]", JSON_LINES))
    assert (table.n_rows, table.place(1)) == (2, "row 2 (line 3)")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"\n", "no rows"),
        (b'{"a": 1}\n{"a": 2\n', "Line 2"),
        (b'{"a": 1},\n{"a": 2}\n', "Line 1"),
        (b'{"a": 1}\n{"a": 2},{"a": 3}\n', "Line 2"),
        (b'{"a": 1}],"y":[1', "Line 1"),
        (b'{"a": 1}\n7\n', "row 2"),
    ],
)
def test_a_bad_line_is_named(body, cause):
    with pytest.raises(BoostdError, match=cause):
        table_of(Payload(body, JSON_LINES))
