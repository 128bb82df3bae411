import datetime as dt
import io
from dataclasses import replace
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from boostd.errors import BoostdError, InvalidData, TooLarge, UnreadableBody
from boostd.tables.payload import ARROW, PARQUET, Payload
from tests.tables.helpers import as_arrow, as_json, as_parquet, encoded, table_of, typed

SENDERS = pytest.mark.parametrize("send", [as_parquet, as_arrow])
KEY = UUID(int=2**127 + 5)
NOON = dt.datetime(2024, 3, 1, 12, tzinfo=dt.UTC)


@SENDERS
@pytest.mark.parametrize(
    ("column", "in_json"),
    [
        (pa.array([1, None], pa.int8()), [1, None]),
        (pa.array([2**63, 1], pa.uint64()), [2**63, 1]),
        (pa.array([0.5, None], pa.float32()), [0.5, None]),
        (pa.array([Decimal("0.10"), None]), [0.1, None]),
        (pa.array([True, None]), [True, None]),
        (pa.array(["a", None], pa.large_string()), ["a", None]),
        (pa.array(["a", None], pa.string_view()), ["a", None]),
        (pa.array([b"a", None]), ["a", None]),
        (pa.array(["1.5", "NA"]), [1.5, None]),
        (pa.DictionaryArray.from_arrays([1, None], ["unused", "a"]), ["a", None]),
        (pa.array([NOON.date(), None]), ["2024-03-01", None]),
        (pa.array([NOON, None], pa.timestamp("ns", "Asia/Tokyo")), ["2024-03-01T21:00:00+09:00", None]),
        (pa.array([1_999, None], pa.timestamp("ns")), ["1970-01-01T00:00:00.000001999", None]),
        (pa.array([dt.time(18, 30), None]), ["6:30 PM", None]),
        (pa.array([dt.timedelta(minutes=2), None]), [120, None]),
        (pa.nulls(2), [None, None]),
        (pa.array([KEY.bytes, None], pa.uuid()), [str(KEY), None]),
        (pa.array([1, 0, None], pa.int8()).cast(pa.bool8()), [True, False, None]),
        (pa.array([b"ab", b"\xff\x00", None], pa.binary(2)), ["ab", "ff00", None]),
    ],
    ids=lambda value: str(getattr(value, "type", "")),
)
def test_each_arrow_type_reads_as_its_json_does(send, column, in_json):
    schema, X, _ = typed(send({"a": column}))
    json_schema, json_X, _ = typed(as_json(X={"a": in_json}))
    assert schema == json_schema
    np.testing.assert_array_equal(X, json_X)


@SENDERS
def test_the_types_that_a_file_declares_are_noted(send):
    frame = pd.DataFrame({"n": [1, 2], "zone": pd.Categorical([3, 4]), "code": ["428", "V57"]})
    assert table_of(send(frame)).declared == {1: "category", 2: "text"}


@pytest.mark.parametrize("frequency", ["D", "M", "Q", "Q-MAR", "Y", "Y-JUN", "W", "W-WED", "h", "min"])
def test_a_period_is_the_moment_at_which_it_begins(frequency):
    periods = pd.Series([*pd.period_range("1969-11-20", periods=20, freq=frequency), None])
    expected = pa.array(periods.dt.start_time).to_pylist()
    assert table_of(as_parquet(pd.DataFrame({"p": periods}))).column(0).to_pylist() == expected


def test_sparks_timestamps_keep_their_year():
    end = dt.datetime(9999, 12, 31)
    payload = as_parquet({"until": [end]}, use_deprecated_int96_timestamps=True, store_schema=False)
    assert table_of(payload).column(0).to_pylist() == [end]


@pytest.mark.parametrize("cells", [["a", "a", None, "b", None], [1.5, 1.5, None, 2.5, None]])
@pytest.mark.parametrize("encode", [pc.run_end_encode, lambda part: part.dictionary_encode("encode")])
def test_runs_and_dictionaries_with_nulls_are_read_over_several_batches(cells, encode):
    column = pa.chunked_array([encode(pa.array(cells)), encode(pa.array(cells[::-1]))[1:]])
    (schema, X, _), plain = typed(as_arrow({"a": column})), typed(as_json(X={"a": cells + cells[-2::-1]}))
    assert schema == plain[0]
    np.testing.assert_array_equal(X, plain[1])


def test_batches_with_their_own_dictionaries_agree():
    column = pa.chunked_array([pa.array(texts).dictionary_encode() for texts in (["a", "b"], ["b", "c"])])
    schema, X, _ = typed(as_arrow({"t": column}))
    assert [schema.features[0].categories[int(code)] for code in X[:, 0]] == ["a", "b", "b", "c"]


@pytest.mark.parametrize("index", [pd.Index([7, 3]), pd.Index(["p", "q"], name="id")])
def test_a_saved_index_is_known(index):
    payload = Payload(pd.DataFrame({"a": [1, 2]}, index).to_parquet(), PARQUET)
    assert typed(payload)[0].names == ["a"]


def test_rows_can_be_left_out_whatever_the_other_columns_hold():
    table = table_of(as_arrow({"runs": pc.run_end_encode(pa.array([1, 1, 2])), "a": [1, 2, 3]}))
    assert table.take(np.array([0, 2])).column(1).to_pylist() == [1, 3]


def test_a_feather_file_is_read():
    file = io.BytesIO()
    pd.DataFrame({"a": [1.5, 2]}).to_feather(file)
    assert typed(Payload(file.getvalue(), ARROW))[1].tolist() == [[1.5], [2]]


@SENDERS
def test_a_nested_column_is_refused_only_when_it_is_used(send):
    payload = send({"a": [1, 2], "tags": [[1], [2, 3]]})
    assert encoded(typed(send({"a": [0, 5]}))[0], payload)[0].tolist() == [[1], [2]]
    with pytest.raises(InvalidData, match=r"column 'tags'.*not a single value"):
        typed(payload)


@SENDERS
def test_a_damaged_file_is_read_or_refused_cleanly(send):
    payload = send({"n": [1.5, 2.5, None], "t": ["a", "b", "a"]})
    with pytest.raises(UnreadableBody, match="--data-binary"):
        table_of(replace(payload, body=payload.body[:-30]))
    rng, refused = np.random.default_rng(0), 0
    for _ in range(300):
        body = bytearray(payload.body)
        body[rng.integers(len(body))] = rng.integers(256)
        try:
            typed(replace(payload, body=bytes(body)))
        except BoostdError:
            refused += 1
    assert refused > 30


def test_small_files_that_unpack_to_huge_tables_are_refused():
    zeros = pa.chunked_array([np.zeros(2**20, np.int8)] * 64)
    with pytest.raises(TooLarge, match="cells"):
        table_of(as_parquet({"a": zeros}, compression="zstd", row_group_size=2**26, max_rows_per_page=2**26))
    with pytest.raises(TooLarge, match="cells"):
        table_of(as_arrow({"a": pa.nulls(2**26)}))
    text = pa.chunked_array([["x" * 2**24]] * 24)
    with pytest.raises(TooLarge, match="unpacks"):
        table_of(as_arrow({"a": text}, compression="zstd"))
