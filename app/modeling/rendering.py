"""Answers as CSV, Arrow or Parquet, for clients that ask for them with `Accept`."""

import re
from collections.abc import Container, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from ..core.dtypes import Floats
from ..errors import NotAcceptable
from ..tables.payload import ARROW, CSV, JSON, PARQUET
from .answers import Answer

_QUALITY = re.compile(r";\s*q\s*=\s*([01](?:\.\d*)?|\.\d+)")
_OFFERED = (JSON, CSV, ARROW, PARQUET)
_ALIASES = {"application/x-parquet": PARQUET}
# What a spreadsheet would run. A signed amount or a phone number calls nothing, and must stay as it is.
_FORMULA = r"^([\t\r]|\s*[=+\-@])"
_NUMBER = (
    r"^[+-]?[$€£¥₹]?[0-9.,' ]*[0-9]([eE][+-]?[0-9]+)? ?[%$€£¥₹]?$"
    r"|^\+[0-9(][0-9 ()./-]{5,}[0-9]$"
)


@lru_cache(64)
def choose_media_type(accept: str) -> str:
    """The offered type that the client likes best. If it asks for none, JSON, unless it refuses that."""
    ranges = {}
    for place, item in enumerate(accept.lower().split(",")):
        name, quality = item.partition(";")[0].strip(), _QUALITY.search(item)
        ranges[_ALIASES.get(name, name)] = float(quality[1]) if quality else 1.0, -name.count("*"), -place
    liked = {}
    for offered in _OFFERED:  # The most specific range that covers a type decides for it.
        covering = (offered, f"{offered.partition('/')[0]}/*", "*/*")
        liked[offered] = next((ranges[name] for name in covering if name in ranges), (-1.0, 0, 0))
    best = max(_OFFERED, key=liked.__getitem__)
    if liked[best][0] > 0:
        return best
    if liked[JSON][0] == 0:
        raise NotAcceptable(f"`Accept` allows none of this route's types: {', '.join(_OFFERED)}.")
    return JSON


def _columns(answer: Answer) -> Iterator[tuple[str, Any]]:
    """The parts of an answer that have a value for each row, as named columns."""
    classes = [label if isinstance(label, str) else str(label).lower() for label in answer.get("classes", ())]
    for key, name in (("predictions", "prediction"), ("lower", "lower"), ("upper", "upper")):
        if key in answer:
            yield name, answer[key]
    if "probabilities" in answer:
        yield from _split(answer["probabilities"], classes)
    for number, stage in enumerate(answer.get("stages", ()), 1):
        yield from _split(stage, classes, f"round_{number}.") if classes else [(f"round_{number}", stage)]
    for rank, reasons in enumerate(zip(*answer.get("top", ()), strict=True), 1):
        yield from ((f"{key}_{rank}", [each[key] for each in reasons]) for key in ("feature", "contribution"))
    if "rest" in answer:
        yield "rest", answer["rest"]
    if "raw" in answer:
        raw = answer["raw"].reshape(len(answer["raw"]), -1)
        for k, prefix in enumerate([f"{label}." for label in classes] if raw.shape[1] > 1 else [""]):
            if "contributions" in answer:
                yield from _split(
                    answer["contributions"].reshape(*raw.shape, -1)[:, k], answer["features"], prefix
                )
            yield f"{prefix}base_value", np.full(len(raw), np.ravel(answer["base_value"])[k])
            yield f"{prefix}raw", raw[:, k]


def _split(matrix: Floats, names: list[str], prefix: str = "") -> Iterator[tuple[str, Floats]]:
    return zip((prefix + name for name in names), np.ascontiguousarray(matrix.T), strict=True)


def render(answer: Answer, media_type: str) -> bytes:
    """An answer as a table: the kept columns, and then its own."""
    results: dict[str, Any] = {}
    for name, cells in _columns(answer):
        results[_unused(name, results, "_")] = cells
    kept = {_unused(name, results, "_input"): cells for name, cells in answer.get("kept", {}).items()}
    table = pa.table({name: _array(cells) for name, cells in (kept | results).items()})

    sink = pa.BufferOutputStream()
    if media_type == ARROW:
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
    elif media_type == PARQUET:
        pyarrow.parquet.write_table(table, sink)
    else:
        names = _as_text(pa.array(table.column_names)).to_pylist()
        columns = [_as_text(column) if column.type == pa.string() else column for column in table.columns]
        pyarrow.csv.write_csv(pa.table(columns, names), sink)
    return bytes(sink.getvalue())


def _unused(name: str, taken: Container[str], suffix: str) -> str:
    while name in taken:
        name += suffix
    return name


def _array(cells: Any) -> pa.Array:
    """A column of mixed types is written as text."""
    with suppress(OverflowError, pa.ArrowException):
        return pa.array(cells, from_pandas=True)
    return pa.array([None if cell is None or cell != cell else str(cell) for cell in cells], pa.string())


def _as_text(texts: pa.Array) -> pa.Array:
    """An apostrophe in front makes a spreadsheet show a cell instead of running it."""
    risky = pc.and_not(pc.match_substring_regex(texts, _FORMULA), pc.match_substring_regex(texts, _NUMBER))
    return pc.if_else(risky, pc.binary_join_element_wise("'", texts, ""), texts)
