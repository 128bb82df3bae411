"""Predictions as CSV or Arrow, for clients that ask for them with `Accept`."""

import re
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..tables.payload import ARROW, CSV, JSON
from .answers import Answer

_QUALITY = re.compile(r";\s*q=([01](?:\.\d*)?)")
_OFFERED = {JSON: JSON, CSV: CSV, ARROW: ARROW, "text/*": CSV, "application/*": JSON, "*/*": JSON}
# What a spreadsheet would run. A signed amount or a phone number calls nothing, and must stay as it is.
_FORMULA = r"^([\t\r]|\s*[=+\-@])"
_NUMBER = (
    r"^[+-]?[$€£¥₹]?[0-9.,' ]*[0-9]([eE][+-]?[0-9]+)? ?[%$€£¥₹]?$"
    r"|^\+[0-9(][0-9 ()./-]{5,}[0-9]$"
)


def choose_media_type(accept: str) -> str:
    """JSON, unless the client prefers one of the other two."""
    if CSV not in accept and ARROW not in accept:
        return JSON
    ranked = []
    for place, item in enumerate(accept.lower().split(",")):
        name, quality = item.partition(";")[0].strip(), _QUALITY.search(item)
        if name in _OFFERED and (weight := float(quality[1]) if quality else 1.0):
            ranked.append((-weight, "*" in name, place, _OFFERED[name]))
    return min(ranked)[-1] if ranked else JSON


def render(answer: Answer, media_type: str) -> bytes:
    """A predict or predict_proba answer as a table: the kept columns, then `prediction` or one a class."""
    if "probabilities" in answer:
        names = [label if isinstance(label, str) else str(label).lower() for label in answer["classes"]]
        results = dict(zip(names, np.ascontiguousarray(answer["probabilities"].T), strict=True))
    else:
        results = {"prediction": answer["predictions"]}
    kept = {
        f"{name}_input" if name in results else name: cells for name, cells in answer.get("kept", {}).items()
    }
    table = pa.table({name: _array(cells) for name, cells in (kept | results).items()})

    sink = pa.BufferOutputStream()
    if media_type == ARROW:
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
    else:
        names = _as_text(pa.array(table.column_names)).to_pylist()
        columns = [_as_text(column) if column.type == pa.string() else column for column in table.columns]
        pyarrow.csv.write_csv(pa.table(columns, names), sink)
    return bytes(sink.getvalue())


def _array(cells: Any) -> pa.Array:
    """A column of mixed types is written as text."""
    with suppress(OverflowError, pa.ArrowException):
        return pa.array(cells, from_pandas=True)
    return pa.array([None if cell is None or cell != cell else str(cell) for cell in cells], pa.string())


def _as_text(texts: pa.Array) -> pa.Array:
    """An apostrophe in front makes a spreadsheet show a cell instead of running it."""
    risky = pc.and_not(pc.match_substring_regex(texts, _FORMULA), pc.match_substring_regex(texts, _NUMBER))
    return pc.if_else(risky, pc.binary_join_element_wise("'", texts, ""), texts)
