"""JSON bodies, and the tables in them: rows, records, one record, or an object of columns.

A large `X` never exists whole as Python objects. Pieces of it are cut from the text, parsed and packed into
arrays one at a time, and what remains of the body is parsed in the ordinary way. A cut is only a guess at
where an item ends, but a wrong one leaves a piece that is not valid JSON, and then the cutting just stops.
"""

import json
import re
import threading
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain, islice
from operator import itemgetter
from typing import Any

import numpy as np
import orjson
import pydantic_core
import simdjson

from ...core.dtypes import Floats
from ...errors import InvalidData, UnreadableBody, quote
from ..columns import Column, is_exact, join, pack
from ..spelling import counted
from ..table import Table, check_size, most_cells

_SMALL = 4096  # Bytes.
_PIECE = 2**17  # So small that the allocator reuses each buffer. Fresh pages cost more than parsing.
_LARGE_PIECE = 2**20  # A body up to this size is quickest in one piece.
_MISSING = b"-7e293"  # Stands in for null and NaN, which simdjson cannot put in an array.
_X = re.compile(rb'"X"\s*:\s*([\[{])\s*')
_BETWEEN = {b"[": re.compile(rb"\]\s*,\s*\["), b"{": re.compile(rb"\}\s*,\s*\{")}
_COLUMN = re.compile(rb'("[^"\\]*(?:\\.[^"\\]*)*")\s*:\s*(?=\[)')
_COMMA = re.compile(rb'\s*,\s*(?=")|\s*(?=\})')
_FORMS = "a list of rows, a list of records, one record, or an object of columns"


class _Scratch(threading.local):
    """A parser keeps its buffers, and setting them up takes a fifth as long as parsing a batch."""

    def __init__(self) -> None:
        self.parser = simdjson.Parser()


_scratch = _Scratch()


def read_json(body: bytes) -> dict[str, Any]:
    """The members of a body. If `X` is large it comes back as a `Table`; `to_table` takes either."""
    start = _start_of_table(body) if len(body) > _SMALL else None
    if start is None:
        return _read_object(body, body)
    if start[1] == b"{":
        columns, end = _cut_columns(body, start.end())
        members = _read_object(body[: start.end()] + body[end:], body)
        if columns:
            _refuse_doubles([*(name for name, _ in columns), *members["X"]])
            members["X"] = _from_columns(dict(columns) | members["X"])
        return members
    if len(body) <= _LARGE_PIECE:
        end = end_of_numbers(body, start.start(1))
        if (matrix := number_array(body[start.start(1) : end], 2)) is None or not matrix.size:
            return _read_object(body, body)
        return _read_object(body[: start.end()] + body[end - 1 :], body) | {"X": Table.from_matrix(matrix)}
    pieces, end = _cut_rows(body, start.end())
    members = _read_object(body[: start.end()] + body[end:], body)
    if pieces:
        pieces.append(_from_items(members["X"], pieces, most_cells(len(body))))
        members["X"] = _stack(pieces, most_cells(len(body)))
    return members


def to_table(value: Any, body_bytes: int) -> Table:
    if isinstance(value, Table):
        return value
    if isinstance(value, list):
        return _from_items(value, (), most_cells(body_bytes))
    if not isinstance(value, dict):
        raise InvalidData(f"X must be {_FORMS}.")
    cells = list(value.values())
    if cells and isinstance(cells[0], list) and all(isinstance(cell, list) for cell in cells):
        return _from_columns(value)
    if (
        cells
        and type(cells[0]) is dict
        and all(type(c) is dict and c.keys() == cells[0].keys() for c in cells)
    ):
        # What pandas writes by default: each column is an object, keyed by the rows' labels.
        return _from_columns({name: [column[label] for label in cells[0]] for name, column in value.items()})
    return Table.from_rows([cells], list(value))


def parse_json(text: bytes) -> Any:
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError:  # Slower, but it knows the NaN and Infinity that Python writes.
        value = pydantic_core.from_json(text)
    # Parsers let the last of two equal keys win. Only the slowest can tell, so count the keys first.
    n_colons = _count(text, b":")
    if (
        n_colons > 1
        and n_colons > (n_keys := _count_keys(value))
        and text.count(b'":') + text.count(b'" :') > n_keys
    ):
        with suppress(RecursionError):
            json.loads(text, object_pairs_hook=lambda pairs: _refuse_doubles([key for key, _ in pairs]))
    return value


def _count(text: bytes, byte: bytes) -> int:
    """NumPy is ten times as quick, once the text is long enough to pay for the call."""
    if len(text) < _SMALL:
        return text.count(byte)
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord(byte)))


def _count_keys(value: Any, depth: int = 3) -> int:
    """No more than there are, and all of them in a request of the usual shape."""
    if type(value) is list:
        return (
            sum(map(len, value)) if value and type(value[0]) is dict and {*map(type, value)} == {dict} else 0
        )
    if type(value) is not dict or not depth:
        return 0
    return len(value) + sum([_count_keys(v, depth - 1) for v in value.values() if type(v) in (dict, list)])


def _refuse_doubles(keys: list[str]) -> None:
    if len(set(keys)) < len(keys):
        key = Counter(keys).most_common(1)[0][0]
        raise InvalidData(f"The name {quote(key)} appears twice in one JSON object. Keep one of the two.")


def _read_object(text: bytes, body: bytes) -> dict[str, Any]:
    """Parse `text`, which is what remains of `body`."""
    try:
        members = parse_json(text)
    except ValueError:
        raise _unreadable(body) from None
    if not isinstance(members, dict):
        raise InvalidData('The JSON must be an object with the table under X, as in {"X": [[1, 2]]}.')
    return members


def _unreadable(body: bytes) -> UnreadableBody:
    start = body[:100].lstrip()
    if not start:
        return UnreadableBody("The table is empty.", 'Send a table, as in {"X": [[1, 2]]}.')
    if not start.startswith((b"{", b"[")):
        return UnreadableBody(
            f"This is not JSON: it starts with {quote(start.decode(errors='replace'), 20)}.",
            "A CSV, Parquet or Arrow file needs its Content-Type, as in: "
            "curl -H 'Content-Type: text/csv' --data-binary @FILE",
        )
    reason = "it cannot be parsed"
    try:
        pydantic_core.from_json(body)
    except ValueError as error:
        reason = str(error).replace("recursion limit exceeded", "the nesting is too deep")
    return UnreadableBody(f"This is not valid JSON: {reason}.")


def _start_of_table(body: bytes) -> re.Match[bytes] | None:
    """Where the outermost X opens: closing it, and then the body, must give valid JSON."""
    for match in islice(_X.finditer(body), 2):
        with suppress(ValueError):
            closed = body[: match.end()] + (b"]}" if match[1] == b"[" else b"}}")
            if next(reversed(parse_json(closed))) == "X":
                return match
    return None


def end_of_numbers(text: bytes, start: int) -> int:
    """Where the list that opens at `start` ends, if it holds only numbers: before the next key or brace."""
    end = len(text)
    for mark in (b'"', b"}"):
        end = at if (at := text.find(mark, start, end)) > 0 else end
    return text.rfind(b"]", start, end) + 1


def number_array(text: bytes, dimensions: int) -> Floats | None:
    """An array of nothing but numbers and missing values, without a Python object for any of them."""
    if b'"' in text:
        return None
    marked, brackets = text, _count(text, b"[")  # Now, as parsing pushes the text out of the cache.
    for word in (b"null", b"NaN"):
        if word[:1] in marked:  # Looking for one byte is many times quicker.
            marked = marked.replace(word, _MISSING)
    parser = _scratch.parser if len(text) <= _LARGE_PIECE else simdjson.Parser()
    try:
        items: Any = parser.parse(marked)
        values = np.frombuffer(items.as_buffer(of_type="d"))
        # The buffer is flat whatever the nesting was, so the shape needs proof.
        shape = (len(items), *set(map(len, items))) if dimensions == 2 else (len(items),)
        if len(shape) != dimensions or brackets != 1 + len(items) * (dimensions - 1):
            return None
        values = values.reshape(shape)
    except (ValueError, TypeError, RuntimeError):
        return None
    if marked is not text:
        values = np.where(values == float(_MISSING), np.nan, values)
    return values if is_exact(values) else None


def _cut_columns(body: bytes, position: int) -> tuple[list[tuple[str, Column]], int]:
    columns: list[tuple[str, Column]] = []
    with suppress(ValueError):
        while key := _COLUMN.match(body, position):
            end = body.index(b"]", key.end()) + 1
            if not (comma := _COMMA.match(body, end)):
                break
            text = body[key.end() : end]
            values = number_array(text, 1) if len(text) > _SMALL // 4 else None
            columns.append((orjson.loads(key[1]), pack(parse_json(text)) if values is None else values))
            check_size(0, len(columns))
            position = comma.end()
    return columns, position


def _cut_rows(body: bytes, position: int) -> tuple[list[Table], int]:
    pieces: list[Table] = []
    pattern = _BETWEEN.get(body[position : position + 1])
    if not (between := pattern and pattern.search(body, position)):
        return pieces, position
    room, first_row = most_cells(len(body)), between.end() - position
    size = max(_PIECE, 4 * first_row)
    with suppress(ValueError):
        while (end := body.rfind(between[0], position, position + size)) > 0:
            text = b"".join((b"[", memoryview(body)[position : end + 1], b"]"))
            matrix = number_array(text, 2)
            if matrix is not None and matrix.size:
                piece = Table.from_matrix(matrix)
                _check_width(piece.width, pieces[0].width if pieces else piece.width, pieces, 0)
            else:
                piece, size = _from_items(parse_json(text), pieces, room), _mixed_piece(first_row)
                piece = Table(piece.n_rows, piece.width, piece.names, gaps=piece.gaps, packed=_packed(piece))
            pieces.append(piece)
            room -= piece.n_rows * piece.width
            position = end + len(between[0]) - 1
    return pieces, position


def _mixed_piece(row_bytes: int) -> int:
    """In bytes. Python objects are quickest while they fit the cache, but a piece pays for each column."""
    return max(_PIECE, min(1000 * row_bytes, _LARGE_PIECE), 64 * row_bytes)


def _packed(table: Table) -> list[Column]:
    return [table.column(position) for position in range(table.width)]


def _from_columns(columns: dict[str, Any]) -> Table:
    for name, column in columns.items():
        if column is None or isinstance(column, str | int | float | dict):
            raise InvalidData(f"Column {quote(name)} of X must be a list, as the other columns are.")
    return Table.from_columns(list(columns.values()), list(columns))


def _from_items(items: list[Any], before: Sequence[Table], most: int) -> Table:
    """Rows or records, which may continue the pieces `before` them."""
    kind = dict if (before[0].names is not None if before else items and type(items[0]) is dict) else list
    if set(map(type, items)) - {kind}:
        row = next(row for row, item in enumerate(items) if type(item) is not kind)
        raise InvalidData(
            f"In X, {_place(before, row)} is not a {'record' if kind is dict else 'list of cells'}. "
            f"X must be {_FORMS}; a single row is written [[1, 2]]."
        )
    if kind is dict:
        return _from_records(items, most)
    widths = set(map(len, items))
    if len(widths) > 1 or (before and widths != {before[0].width}):
        for row, item in enumerate(items):
            _check_width(len(item), before[0].width if before else len(items[0]), before, row)
    return Table.from_rows(items)


def _check_width(width: int, expected: int, before: Sequence[Table], row: int) -> None:
    if width != expected:
        raise InvalidData(
            f"In X, {_place(before, row)} has {counted(width, 'column')}, but the first row has "
            f"{expected:,}. Make the rows equally long, with null for a missing value."
        )


def _place(before: Sequence[Table], row: int) -> str:
    row += sum(piece.n_rows for piece in before)
    return f"row {row + 1} (index {row})"


def _from_records(records: list[dict[str, Any]], most: int) -> Table:
    names = list(records[0])
    if len(names) > 1 and len(set(map(len, records))) == 1:
        with suppress(KeyError):
            return Table.from_rows(list(map(itemgetter(*names), records)), names)
    counts = Counter(chain.from_iterable(records))
    names = list(counts)
    check_size(len(records), len(names), most)
    table = Table.from_rows([list(map(record.get, names)) for record in records], names)
    table.gaps = {
        position: next(row for row, record in enumerate(records) if name not in record)
        for position, name in enumerate(names)
        if counts[name] < len(records)
    }
    return table


def _stack(pieces: list[Table], most: int) -> Table:
    if pieces[0].names is None:
        if all(piece.matrix is not None for piece in pieces[:-1]):
            last = pack(list(chain.from_iterable(pieces[-1].rows or ())))
            if isinstance(last, np.ndarray):
                matrices = [piece.matrix for piece in pieces if piece.matrix is not None]
                return Table.from_matrix(np.concatenate([*matrices, last.reshape(-1, pieces[0].width)]))
        return Table.from_columns([join(parts) for parts in zip(*map(_packed, pieces), strict=True)])

    names = list(dict.fromkeys(name for piece in pieces for name in piece.names or ()))
    check_size(sum(piece.n_rows for piece in pieces), len(names), most)
    columns: list[list[Column]] = [[] for _ in names]
    gaps: dict[int, int] = {}
    first_row = 0
    for piece in pieces:
        own = {name: position for position, name in enumerate(piece.names or ())}
        for position, name in enumerate(names):
            columns[position].append(
                piece.column(own[name]) if name in own else np.full(piece.n_rows, np.nan)
            )
            if (row := piece.gaps.get(own[name]) if name in own else 0) is not None:
                gaps.setdefault(position, first_row + row)
        first_row += piece.n_rows
    table = Table.from_columns([join(parts) for parts in columns], names)
    table.gaps = gaps
    return table
